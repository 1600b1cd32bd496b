"""What an expression of TVMScript stands for: a node of the IR, or a plain Python value."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from tedd.base import limits
from tedd.ir import grammar as ir
from tedd.ir.dtypes import is_boolean, is_integer, shortest
from tedd.readers.script.syntax import Unreadable

Meaning = object
"""Also None, a number, a string, a slice, or a tuple or dict of values."""

T = TypeVar("T")

NONE = ir.Text("None", False)
_MOST_BITS = 128


@dataclass(frozen=True, slots=True)
class Typed:
    """A type, such as `T.int32`. Assigned to a name, `T.int32()` makes a variable of it."""

    dtype: str
    scope: str = ""
    """Where a pointer says that it points."""


@dataclass(frozen=True, slots=True)
class Sliced:
    """A buffer under a subscript with a slice: a region, or a vector load."""

    buffer: ir.Buffer
    items: tuple[Meaning, ...]


@dataclass(frozen=True, slots=True)
class Scalar:
    """A buffer of one element, which tirx writes like a variable."""

    buffer: ir.Buffer


class Arguments:
    """Those of a call, by position or by name."""

    def __init__(self, name: str, listed: Sequence[Meaning], named: Mapping[str, Meaning]) -> None:
        self.name, self.listed, self.named = name, listed, named

    def get(self, position: int | None, *names: str) -> Meaning:
        if position is not None and position < len(self.listed):
            return self.listed[position]
        return next((self.named[name] for name in names if name in self.named), None)

    def need(self, position: int, *names: str) -> Meaning:
        found = self.get(position, *names)
        if found is None:
            raise Unreadable(f"{self.name} lacks its argument {(*names, position + 1)[0]}")
        return found


def expect(value: Meaning, kind: type[T], what: str) -> T:
    if not isinstance(value, kind):
        raise Unreadable(f"expected {what}, found {described(value)}")
    return value


def described(value: Meaning) -> str:
    if isinstance(value, ir.Var | ir.Buffer):
        return f"the {'variable' if isinstance(value, ir.Var) else 'buffer'} {value.name}"
    if value is None or isinstance(value, str | int | float):
        return repr(value)[:40]
    words = {tuple: "a list", dict: "a dict", slice: "a slice", Sliced: "a region", Typed: "a type"}
    return words.get(type(value), "an expression")


def as_text(value: Meaning) -> str:
    return value.value if isinstance(value, ir.Text) else expect(value, str, "a string")


def as_dtype(value: Meaning) -> str:
    dtype = value.dtype if isinstance(value, Typed) else as_text(value)
    if len(dtype) > 64:
        raise Unreadable(f"{described(dtype)} is no dtype")
    return {"void": "", "boolean": "bool"}.get(dtype, dtype)


def as_buffer(value: Meaning) -> ir.Buffer:
    return value.buffer if isinstance(value, Scalar) else expect(value, ir.Buffer, "a buffer")


def as_number(value: Meaning) -> int:
    return value.value if isinstance(value, ir.Int) else expect(value, int, "a whole number")


def as_tuple(value: Meaning) -> tuple[Meaning, ...]:
    """A list; or one item, which TVM takes for a list of one."""
    return value if isinstance(value, tuple) else () if value is None else (value,)


def bounded(value: T) -> T:
    if isinstance(value, int) and value.bit_length() > _MOST_BITS:
        raise Unreadable(f"a number has more than {_MOST_BITS} bits")
    return value


def number(value: float, dtype: str) -> ir.Expr:
    """A constant of a scalar dtype."""
    if not is_integer(dtype) and not is_boolean(dtype):
        return ir.Float(repr(shortest(float(value), dtype)), dtype)
    if isinstance(value, float) and not value.is_integer():
        raise Unreadable(f"{value} is no {dtype}")
    return ir.Int(bounded(int(value)), dtype)


def setting(value: Meaning, whole: str, depth: int = 0) -> ir.Expr:
    """The value of an annotation or an attribute. A bare integer has the dtype `whole`."""
    limits.limit_nesting(depth, "an attribute")
    match value:
        case ir.Expr():
            return value
        case bool():
            return ir.Int(int(value), "bool")
        case int():
            return ir.Int(value, whole)
        case float():
            return ir.Float(repr(value), "float")
        case str() | None:
            return ir.Text(str(value), False)
        case Typed(dtype):
            return ir.Text(dtype, False)
        case Scalar(buffer):
            return ir.Load(buffer, (ir.Int(0, "int32"),), buffer.dtype)
        case tuple():
            return ir.Items(tuple(setting(item, whole, depth + 1) for item in value))
        case dict():
            keys = {key.name if isinstance(key, ir.Var) else str(key): key for key in value}
            held = (ir.Entry(k, setting(value[keys[k]], whole, depth + 1)) for k in sorted(keys))
            return ir.Items(tuple(held))
    raise Unreadable(f"{described(value)} cannot be the value of an attribute")


def record(kind: str, fields: Mapping[str, Meaning], text: str = "") -> ir.Opaque:
    """An object of TVM's that the IR has no node for, as the lifter gives it."""
    return ir.Opaque(kind, text, tuple(ir.Entry(k, setting(v, "int")) for k, v in fields.items()))
