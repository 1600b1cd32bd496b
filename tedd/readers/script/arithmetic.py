"""TVMScript's operators. As in TVM, they bring their operands to one dtype, and fold constants."""

import functools
import operator
import re
from collections.abc import Callable
from typing import Any

from tedd.ir import grammar as ir
from tedd.ir.dtypes import bits_of, is_boolean
from tedd.ir.lengths import as_expr, constant, dtype_of
from tedd.ir.sums import amount, as_length, exact_quotient
from tedd.readers.script.syntax import Unreadable
from tedd.readers.script.values import Meaning, Scalar, Sliced, bounded, described, number

_TESTS = ("EQ", "NE", "LT", "LE", "GT", "GE", "And", "Or")
_FOLDS: dict[str, Callable[[Any, Any], Any]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "FloorDiv": operator.floordiv,
    "FloorMod": operator.mod,
    "Min": min,
    "Max": max,
    "EQ": operator.eq,
    "NE": operator.ne,
    "LT": operator.lt,
    "LE": operator.le,
    "GT": operator.gt,
    "GE": operator.ge,
}
_PYTHONS: dict[str, Callable[[Any, Any], Any]] = {
    **_FOLDS,
    "Div": operator.truediv,
    "And": lambda a, b: a and b,
    "Or": lambda a, b: a or b,
    "BitwiseAnd": operator.and_,
    "BitwiseOr": operator.or_,
    "BitwiseXor": operator.xor,
    "RShift": operator.rshift,
    # Anything further is refused for its size.
    "LShift": lambda a, b: a << min(b, 256),
    "Pow": lambda a, b: a ** (min(b, 256 + b % 2) if isinstance(a, int) else b),
}
_NEUTRAL = {"Add": 0, "Sub": 0, "Mul": 1, "FloorDiv": 1}
_VECTOR = re.compile(r"(.*?)(x(?:vscalex)?\d{1,5})?", re.DOTALL)


@functools.lru_cache(maxsize=256)
def split_lanes(dtype: str) -> tuple[str, str]:
    """Such as ("float32", "x4"). A scalar's lanes are empty."""
    found = _VECTOR.fullmatch(dtype)
    return (found[1], found[2] or "") if found else (dtype, "")


def lanes_of(count: ir.Expr) -> str:
    """The end of the dtype of a vector that has `count` lanes."""
    if isinstance(count, ir.Int):
        return f"x{count.value}"
    factor = next((part.value for part in count.operands if isinstance(part, ir.Int)), 1)
    return f"xvscalex{factor}"


def expression(value: Meaning, dtype: str = "int32") -> ir.Expr:
    """`value` as a node. A bare number takes `dtype`, where that fits it."""
    if isinstance(value, ir.Expr):
        return value
    match value:
        case bool():
            return ir.Int(int(value), "bool")
        case int():
            if not dtype or dtype == "handle" or is_boolean(dtype) or dtype == "int32":
                return ir.Int(value, "int32" if -(2**31) <= value < 2**31 else "int64")
            return number(value, split_lanes(dtype)[0])
        case float():
            return number(value, split_lanes(dtype)[0] if "float" in dtype else "float32")
        case str():
            return ir.Text(value)
        case Scalar(buffer):
            return load(buffer, (ir.Int(0, "int32"),))
        case Sliced(buffer, items):
            return load(buffer, indices_of(buffer, items))
    raise Unreadable(f"expected an expression, found {described(value)}")


def cast(dtype: str, value: ir.Expr) -> ir.Expr:
    scalar, lanes = split_lanes(dtype)
    if dtype_of(value) in (dtype, ""):
        return value
    if lanes and not split_lanes(dtype_of(value))[1] and "vscale" not in lanes:
        return broadcast(cast(scalar, value), ir.Int(int(lanes[1:]), "int32"))
    if isinstance(value, ir.Int) and not lanes:
        return number(value.value, dtype)
    return ir.Unary("Cast", value, dtype)


def broadcast(value: ir.Expr, lanes: ir.Expr) -> ir.Expr:
    return ir.Call("broadcast", (value, lanes), dtype_of(value) + lanes_of(lanes))


def matched(a: Meaning, b: Meaning) -> tuple[ir.Expr, ir.Expr]:
    """Two operands with one dtype."""
    if isinstance(a, int | float):
        right = expression(b, "float32" if isinstance(a, float) else "int32")
        left = expression(a, dtype_of(right))
    else:
        left = expression(a)
        right = expression(b, dtype_of(left))
    ours, theirs = dtype_of(left), dtype_of(right)
    if ours == theirs or not ours or not theirs or "handle" in (ours, theirs):
        return left, right
    (p, lanes), (q, other_lanes) = split_lanes(ours), split_lanes(theirs)
    dtype = max(p, q, key=_rank) + (lanes or other_lanes)
    return cast(dtype, left), cast(dtype, right)


def _rank(dtype: str) -> tuple[bool, bool, int, bool]:
    return "float" in dtype, not is_boolean(dtype), bits_of(dtype), dtype.startswith("u")


def binary(op: ir.BinaryOp, a: Meaning, b: Meaning) -> ir.Binary:
    """The very node, as `T.Add(a, b)` gives it."""
    return _node(op, *matched(a, b))


def _node(op: ir.BinaryOp, a: ir.Expr, b: ir.Expr) -> ir.Binary:
    dtype = dtype_of(a) or dtype_of(b)
    return ir.Binary(op, a, b, "bool" + split_lanes(dtype)[1] if op in _TESTS else dtype)


def operation(op: Any, a: Meaning, b: Meaning) -> Meaning:
    """What Python's operator gives. `op` is a BinaryOp, or "Pow"."""
    if isinstance(a, int | float) and isinstance(b, int | float) and op in _PYTHONS:
        try:
            return bounded(_PYTHONS[op](a, b))
        except (ArithmeticError, TypeError, ValueError) as error:
            raise Unreadable(str(error)) from error
    if isinstance(a, str) and isinstance(b, str) and op in ("EQ", "NE"):
        return (a == b) == (op == "EQ")
    left, right = matched(a, b)
    if op == "Pow":
        return ir.Call("pow", (left, right), dtype_of(left))
    p = left.value if type(left) is ir.Int else None
    q = right.value if type(right) is ir.Int else None
    if p is not None and q is not None and op in _FOLDS and (q or not op.startswith("Floor")):
        return number(_FOLDS[op](p, q), "bool" if op in _TESTS else dtype_of(left))
    if op in _NEUTRAL and q == _NEUTRAL[op]:
        return left
    if op in ("Add", "Mul") and p == _NEUTRAL[op]:
        return right
    if (op == "Mul" and 0 in (p, q)) or (op == "FloorMod" and q == 1):
        return ir.Int(0, dtype_of(left))
    return _node(op, left, right)


def negated(value: Meaning) -> Meaning:
    if isinstance(value, ir.Float):
        return number(-float(value.text), value.dtype)
    return -value if isinstance(value, int | float) else operation("Mul", value, -1)


def span_between(start: Meaning, stop: Meaning) -> ir.Span:
    """TVM prints the end as the sum of the start and the extent."""
    first, last = matched(start, stop)
    if constant(first) == 0:
        return ir.Span(first, last)
    if isinstance(last, ir.Binary) and last.op == "Add" and last.a is first:
        return ir.Span(first, last.b)
    return ir.Span(first, as_expr(as_length(amount(last) - amount(first)), dtype_of(first)))


def _sliced(item: slice, size: ir.Expr) -> ir.Span:
    return span_between(item.start or 0, size if item.stop is None else item.stop)


def _axes(buffer: ir.Buffer, items: tuple[Meaning, ...]) -> list[tuple[Meaning, ir.Expr]]:
    if len(items) != len(buffer.shape):
        raise Unreadable(f"{buffer.name} has rank {len(buffer.shape)}, and not {len(items)}")
    return list(zip(items, buffer.shape, strict=True))


def indices_of(buffer: ir.Buffer, items: tuple[Meaning, ...]) -> tuple[ir.Expr, ...]:
    """Those of a load or a store, in which a slice is a vector."""
    return tuple(
        [
            _ramp(item, size) if isinstance(item, slice) else expression(item)
            for item, size in _axes(buffer, items)
        ]
    )


def _ramp(item: slice, size: ir.Expr) -> ir.Expr:
    span = _sliced(item, size)
    stride = expression(item.step or 1, dtype_of(span.start))
    count = exact_quotient(amount(span.extent), amount(stride))
    if count is None:
        raise Unreadable("the step of a slice does not divide its length")
    if count == 1:
        return span.start
    lanes = as_expr(as_length(count))
    return ir.Ramp(span.start, stride, lanes, dtype_of(span.start) + lanes_of(lanes))


def load(buffer: ir.Buffer, indices: tuple[ir.Expr, ...], mask: ir.Expr | None = None) -> ir.Load:
    dtype = buffer.dtype
    if indices and (lanes := split_lanes(dtype_of(indices[-1]))[1]):
        scalar, own = split_lanes(dtype)
        is_fixed = own[1:].isdigit() and lanes[1:].isdigit()
        dtype = f"{scalar}x{int(own[1:]) * int(lanes[1:])}" if is_fixed else scalar + lanes
    return ir.Load(buffer, indices, dtype, mask)


def region(value: Meaning) -> ir.Region:
    """The part of a buffer that a subscript, or the buffer's bare name, stands for."""
    match value:
        case ir.Buffer() | Scalar():
            buffer = value if isinstance(value, ir.Buffer) else value.buffer
            return region(Sliced(buffer, ()))
        case ir.Load(buffer, items) | Sliced(buffer, items):
            rest = (slice(None),) * (len(buffer.shape) - len(items))
            axes = _axes(buffer, (*items, *rest))
            return ir.Region(buffer, tuple([_covered(*each) for each in axes]))
    raise Unreadable(f"expected a part of a buffer, found {described(value)}")


def _covered(item: Meaning, size: ir.Expr) -> ir.Span:
    if isinstance(item, slice):
        return _sliced(item, size)
    index = expression(item)
    if isinstance(index, ir.Ramp):
        return ir.Span(index.base, expression(operation("Mul", index.stride, index.lanes)))
    return ir.Span(
        index, ir.Int(1, "int64" if "int64" in map(dtype_of, (index, size)) else "int32")
    )
