"""Extents and byte counts, kept as they were written, so that they print that way."""

import math
import operator
from collections.abc import Callable, Iterable, Sequence

from tedd.ir import grammar as ir
from tedd.ir.dtypes import bits_of

Length = int | ir.Expr

_FOLDS: dict[str, Callable[[int, int], int]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "FloorDiv": operator.floordiv,
    "FloorMod": operator.mod,
}
_NEUTRAL = {"Add": 0, "Sub": 0, "Mul": 1, "FloorDiv": 1}


def dtype_of(value: Length) -> str:
    """Empty for a bare number, and for what has no dtype."""
    return getattr(value, "dtype", "")


def length_of(value: Length) -> Length:
    """A constant as a number, and anything else as it is."""
    return value.value if isinstance(value, ir.Int) else value


def constant(value: Length) -> int | None:
    return value.value if isinstance(value, ir.Int) else value if isinstance(value, int) else None


def as_expr(value: Length, dtype: str = "int32") -> ir.Expr:
    return ir.Int(value, dtype) if isinstance(value, int) else value


def index_dtype(shape: Sequence[ir.Expr]) -> str:
    """What TVM gives the offset of a buffer of this shape, unless it is told another."""
    return dtype_of(shape[0]) if shape else "int32"


def stated_offset(offset: ir.Expr | None, shape: Sequence[ir.Expr]) -> ir.Expr | None:
    """None for the zero that a buffer has anyway. One of another dtype is another program."""
    return None if offset is ir.Int(0, index_dtype(shape)) else offset


def combined(op: ir.BinaryOp, a: Length, b: Length) -> Length:
    """An integer operation. It folds two constants, and drops a 0 or 1 that changes nothing."""
    a, b = length_of(a), length_of(b)
    if isinstance(a, int) and isinstance(b, int) and (b or op in ("Add", "Sub", "Mul")):
        return _FOLDS[op](a, b)
    if b == _NEUTRAL.get(op):
        return a
    if op in ("Add", "Mul") and a == _NEUTRAL[op]:
        return b
    dtype = dtype_of(a) or dtype_of(b) or "int32"
    return ir.Binary(op, as_expr(a, dtype), as_expr(b, dtype), dtype)


def product(factors: Iterable[Length]) -> Length:
    """The symbolic factors in their order, and then one constant."""
    symbols, number = _factored(factors)
    return combined("Mul", symbols, number) if number else 0


def byte_count(dtype: str, extents: Iterable[Length]) -> Length:
    """The bytes of a buffer that has these extents."""
    symbols, bits = _factored([*extents, bits_of(dtype)])
    if isinstance(symbols, int):
        return -(-bits // 8)
    shared = math.gcd(bits, 8)
    whole, per = product([symbols, bits // shared]), 8 // shared
    return combined("FloorDiv", combined("Add", whole, per - 1), per)


def _factored(factors: Iterable[Length]) -> tuple[Length, int]:
    symbols: Length = 1
    number = 1
    for factor in factors:
        if isinstance(factor, ir.Int):
            factor = factor.value
        while isinstance(factor, ir.Binary) and factor.op == "Mul":
            a, b = length_of(factor.a), length_of(factor.b)
            scale, rest = (b, a) if isinstance(b, int) else (a, b)
            if not isinstance(scale, int):
                break
            factor, number = rest, number * scale
        if isinstance(factor, int):
            number *= factor
        else:
            symbols = combined("Mul", symbols, factor)
    return symbols, number
