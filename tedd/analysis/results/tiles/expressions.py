"""The values of expressions in the threads of a crew, and the pointers among them."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from tedd.analysis.results.tiles.memories import Crew, Pointer
from tedd.analysis.results.tiles.values import (
    DATA,
    EXACT,
    MURKY,
    UNKNOWN,
    Graded,
    computed,
    digest,
    worse,
)
from tedd.ir import grammar as ir
from tedd.ir.dtypes import bits_of, is_boolean, is_integer, lane_count
from tedd.ir.lengths import constant, dtype_of
from tedd.ir.values import BINARY, cast_to
from tedd.ir.walks import walk

Result = Graded | Pointer
_QUICK: dict[str, Callable[[Any, Any], Any]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
}
_DIVISIONS: dict[str, Callable[[Any, Any], Any]] = {
    "FloorDiv": operator.floordiv,
    "FloorMod": operator.mod,
}
_POINTER_OFFSET = ir.Text("tvm_builtin_pointer_offset")
_SAME_POINTER = ("buffer_data", "cuda.cvta_generic_to_shared", "reinterpret")


@functools.lru_cache(maxsize=256)
def scalar_of(dtype: str) -> tuple[str, int]:
    """The dtype of one lane, and its bits."""
    lanes = lane_count(dtype)
    return dtype.removesuffix(f"x{lanes}"), bits_of(dtype) // lanes


@functools.lru_cache(maxsize=4096)
def _loads(expr: ir.Expr) -> bool:
    return any(type(each) is ir.Load for each in walk(expr))


class Interpreter:
    """`call` gives the result of each call that is no part of an address or a choice."""

    def __init__(self, call: Callable[[ir.Call, Crew], Graded], *, is_flat: bool) -> None:
        self._instruction, self._is_flat = call, is_flat

    def value(self, expr: ir.Expr, crew: Crew) -> Graded:
        found = self.result(expr, crew)
        if type(found) is Graded:
            return found
        assert isinstance(found, Pointer)
        found.memory.forget(crew.block.journal, "its address is used as a number")
        return UNKNOWN

    def exact(self, expr: ir.Expr, crew: Crew, use: str = "an address") -> Any:
        """Its number in each thread. None if data decides it."""
        found = self.value(expr, crew)
        if not (worst := found.worst):
            return found.number
        if crew.is_certain:
            crew.block.journal.use(worst, use)
        return None

    def result(self, expr: Any, crew: Crew) -> Result:
        kind = type(expr)
        if kind is ir.Binary:
            return self._binary(expr, crew)
        if kind is ir.Int:
            return Graded(expr.value) if abs(expr.value) < 2**63 else UNKNOWN
        if kind is ir.Var:
            return crew.names.get(expr) or Graded(digest(expr.name), DATA)
        if kind is ir.Load:
            return self._load(expr, crew)
        match expr:
            case ir.Float(text) | ir.Text(text):
                return Graded(digest(text), DATA)
            case ir.Unary():
                return self._unary(expr, crew)
            case ir.Ramp(base, stride, lanes):
                first, step = self.value(base, crew), self.value(stride, crew)
                numbers = np.arange(constant(lanes) or 1)[:, None]
                return Graded(first.number + numbers * step.number, worse(first.grade, step.grade))
            case ir.Select(test, a, b) | ir.Call("if_then_else", [test, a, b]):
                return self._chosen(test, a, b, crew)
            case ir.Call():
                return self._call(expr, crew)
            case ir.Buffer(_, pointer):
                return self.result(pointer, crew)
        return UNKNOWN

    def _binary(self, expr: ir.Binary, crew: Crew) -> Result:
        op = expr.op
        if op in ("And", "Or") and _loads(expr.b):
            a, b = (expr.b, ir.Int(0, "bool")) if op == "And" else (ir.Int(1, "bool"), expr.b)
            return self._chosen(expr.a, a, b, crew)
        left, right = self.result(expr.a, crew), self.value(expr.b, crew)
        if isinstance(left, Pointer) and op == "Add":
            return left.moved(None if right.worst else right.number)
        if isinstance(left, Pointer):
            left = self.value(expr.a, crew)
        if left.worst or right.worst:
            return computed(op, (left, right))
        x, y = left.number, right.number
        if op in _QUICK:
            number = _QUICK[op](x, y)
        elif op in _DIVISIONS and type(y) is int and y:
            number = _DIVISIONS[op](x, y)
        else:
            number = _plain(BINARY[op](x, y))
        return Graded(number & 0xFFFFFFFF if expr.dtype == "uint32" else number)

    def _unary(self, expr: ir.Unary, crew: Crew) -> Result:
        found, dtype = self.result(expr.a, crew), scalar_of(expr.dtype)[0]
        if isinstance(found, Pointer):
            return found if expr.op == "Cast" else self.value(expr.a, crew)
        if found.worst or not (is_integer(dtype) or is_boolean(dtype)):
            truncates = "float" in dtype_of(expr.a) and "float" not in dtype
            if expr.op == "Cast" and not truncates:
                return found._replace(grade=worse(found.grade, DATA))
            return computed(expr.op, (found,))
        if expr.op == "Not":
            return Graded(_plain(np.equal(found.number, 0)))
        number = cast_to(~found.number if expr.op == "BitwiseNot" else found.number, dtype)
        return Graded(_plain(number & 0xFFFFFFFF if dtype == "uint32" else number))

    def _chosen(self, test: ir.Expr, a: ir.Expr, b: ir.Expr, crew: Crew) -> Result:
        """A thread loads only what it chooses."""
        holds = self.value(test, crew)
        if holds.worst or (np.ndim(holds.number) > 1 and (_loads(a) or _loads(b))):
            unsure = crew.copy()
            unsure.is_certain = False
            options = (self.value(each, unsure) for each in (a, b))
            harmless = (Graded(n, np.minimum(grade, MURKY)) for n, grade in options)
            return computed("choice", (holds, *harmless))
        if np.all(holds.number) or not np.any(holds.number):
            return self.result(a if np.all(holds.number) else b, crew)
        if not (_loads(a) or _loads(b)):
            pairs = zip(self.value(a, crew), self.value(b, crew), strict=True)
            return Graded(*(np.where(holds.number, x, y) for x, y in pairs))
        taken = holds.number != 0
        first, second = self.value(a, crew.picked(taken)), self.value(b, crew.picked(~taken))
        lanes = max(np.shape(part)[:-1] for part in (*first, *second))
        number, grade = np.zeros((2, *lanes, len(taken)), np.int64)
        number[..., taken], grade[..., taken] = first
        number[..., ~taken], grade[..., ~taken] = second
        return Graded(number, grade)

    def _call(self, call: ir.Call, crew: Crew) -> Result:
        match call.name, call.args:
            case "broadcast" | "likely", [value, *_]:
                return self.result(value, crew)
            case "let", [var, value, body]:
                inner = crew.copy()
                inner.names[var] = self.result(value, crew)
                return self.result(body, inner)
            case "address_of", [ir.Load() as cell]:
                return self.place(cell, crew) or UNKNOWN
            case name, [start] if name in _SAME_POINTER:
                found = self.result(start, crew)
                return found if isinstance(found, Pointer) else computed(name, (found,))
            case "tvm_access_ptr", [ir.Call(_, _, dtype), start, offset, *_]:
                return self._offset(start, offset, bits_of(dtype), crew)
            case "cuda.func_call", [function, start, offset, *_] if function is _POINTER_OFFSET:
                return self._offset(start, offset, None, crew)
            case "handle_add_byte_offset", [start, offset]:
                return self._offset(start, offset, 8, crew)
        return self._instruction(call, crew)

    def _offset(self, start: ir.Expr, count: ir.Expr, bits: int | None, crew: Crew) -> Result:
        found = self.result(start, crew)
        if not isinstance(found, Pointer):
            return UNKNOWN
        return stepped(found._replace(bits=bits or found.bits), self.exact(count, crew), crew)

    def place(self, cell: ir.Load | ir.Store, crew: Crew) -> Pointer | None:
        """Where an element is; for a vector, each of its lanes. None if its memory is unknown."""
        buffer, start = cell.buffer, crew.names.get(cell.buffer.data)
        if type(start) is not Pointer:
            crew.block.journal.doubt(
                f"{buffer.name or 'a view'} (where its memory is is not known)"
            )
            return None
        index: Any = 0
        for axis, expr in enumerate(cell.indices):
            if (own := self.exact(expr, crew)) is None:
                index = None
                break
            pitch = buffer.strides[axis] if buffer.strides else buffer.shape[axis] if axis else None
            if (step := 1 if pitch is None else self.exact(pitch, crew)) is None:
                index = None
                break
            index = index + own * step if buffer.strides else index * step + own
        if buffer.offset and not self._is_flat and index is not None:
            first = self.exact(buffer.offset, crew)
            index = None if first is None else index + first
        return stepped(start._replace(bits=bits_of(buffer.dtype)), index, crew)

    def _load(self, load: ir.Load, crew: Crew) -> Graded:
        if load.mask is not None:
            crew = crew.copy()
            crew.is_certain = False
        if (at := self.place(load, crew)) is None:
            return UNKNOWN
        number, grade = at.memory.read(crew, at, max(at.bits // 8, 1))
        grade = grade[0] if len(grade) == 1 else grade.max(axis=0)
        if load.buffer.dtype != at.memory.dtype:
            return Graded(number[0], np.maximum(grade, DATA))
        return Graded(number[0], grade if grade.any() else EXACT)

    def store(self, cell: ir.Load | ir.Store, value: Graded, crew: Crew) -> None:
        if cell.mask is not None:
            crew = crew.copy()
            crew.is_certain = False
        if at := self.place(cell, crew):
            if cell.buffer.dtype != at.memory.dtype:
                value = Graded(value.number, worse(value.grade, DATA))
            if np.ndim(value.number) > 1 and np.ndim(at.offset) < 2:  # An element is a vector.
                value = Graded(value.number.sum(axis=0), _of_all_lanes(value.grade))
            at.memory.write(crew, at, max(at.bits // 8, 1), value)


def _of_all_lanes(grade: Any) -> Any:
    return worse(grade.max(axis=0) if np.ndim(grade) > 1 else grade, DATA)


def stepped(start: Pointer, count: Any, crew: Crew) -> Pointer:
    """So many elements further on."""
    if start.bits % 8:
        start.memory.forget(crew.block.journal, "its elements are smaller than a byte")
    return start.moved(None if count is None else count * start.bits // 8)


def _plain(number: Any) -> Any:
    """An int where all threads have the same, and never a bool."""
    return np.asarray(number, np.int64) if np.ndim(number) else int(number)
