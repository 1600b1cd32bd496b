"""The values of index expressions, for whole arrays of their variables at once.

It imports NumPy, so import it only where it is needed.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tedd.ir import grammar as ir
from tedd.ir.dtypes import bits_of, is_integer
from tedd.ir.node import bottom_up

Array: TypeAlias = NDArray[Any]

LANE = ir.Var("lane", "int32", -1)
"""Give this a value to evaluate a vector: it says which lane of a ramp is meant."""


def _floor_quotient(a: Array, b: Array) -> Array:
    """A round that a guard masks may divide by zero, and its value does not matter."""
    return np.asarray(a // np.where(b == 0, 1, b))


def _truncated_quotient(a: Array, b: Array) -> Array:
    return np.asarray(_floor_quotient(abs(a), abs(b)) * np.sign(a) * np.sign(b))


BINARY: dict[str, Callable[[Array, Array], Array]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "FloorDiv": _floor_quotient,
    "FloorMod": lambda a, b: a - _floor_quotient(a, b) * b,
    "Div": _truncated_quotient,
    "Mod": lambda a, b: a - _truncated_quotient(a, b) * b,
    "Min": np.minimum,
    "Max": np.maximum,
    "EQ": np.equal,
    "NE": np.not_equal,
    "LT": np.less,
    "LE": np.less_equal,
    "GT": np.greater,
    "GE": np.greater_equal,
    "And": np.logical_and,
    "Or": np.logical_or,
    "BitwiseAnd": np.bitwise_and,
    "BitwiseOr": np.bitwise_or,
    "BitwiseXor": np.bitwise_xor,
    "LShift": np.left_shift,
    "RShift": np.right_shift,
}


class Values:
    """Integer and boolean expressions, given arrays that broadcast against each other.

    Every value is an array of int64, a test being 0 or 1. What depends on a load, a float or a
    variable that has no value is None.
    """

    def __init__(self, variables: Mapping[ir.Var, Array | int]) -> None:
        self._known: dict[ir.Expr, Array | None] = {
            var: np.asarray(value, np.int64) for var, value in variables.items()
        }

    def of(self, root: ir.Expr) -> Array | None:
        known = self._known
        for expr in bottom_up([root], _operands, known):
            parts = [known[part] for part in _operands(expr)]
            given = [part for part in parts if part is not None]
            found = self._value(expr, given) if len(given) == len(parts) else None
            known[expr] = None if found is None else np.asarray(found, np.int64)
        return known[root]

    def _value(self, expr: ir.Expr, parts: list[Array]) -> Any:
        match expr:
            case ir.Binary(op):
                return BINARY[op](*parts)
            case ir.Int(value):
                return value if abs(value) < 2**63 else None
            case ir.Unary("Not"):
                return parts[0] == 0
            case ir.Unary("BitwiseNot", _, dtype):
                return cast_to(~parts[0], dtype)
            case ir.Unary("Cast", _, dtype):
                return cast_to(parts[0], dtype)
            case ir.Select() | ir.Call("if_then_else"):
                return np.where(*parts)
            case ir.Call("likely" | "broadcast" | "ignore_loop_partition"):
                return parts[0]
            case ir.Call("let"):
                return parts[2]
            case ir.Ramp() if (lane := self._known.get(LANE)) is not None:
                return parts[0] + parts[1] * lane
        return None


def _operands(expr: ir.Expr) -> Sequence[ir.Expr]:
    return () if isinstance(expr, ir.Load) else expr.operands


def cast_to(value: Array, dtype: str) -> Any:
    scalar = dtype.partition("x")[0]
    if scalar in ("bool", "uint1"):
        return value != 0
    if not is_integer(scalar):
        return None
    bits = bits_of(scalar)
    if bits >= 32:
        return value  # As in `sums`, an index is taken not to overflow.
    half = 0 if scalar.startswith("u") else 1 << (bits - 1)
    return (value + half) % (1 << bits) - half
