"""The values of index expressions, in many rounds at once."""

import operator
from collections.abc import Callable
from typing import Any

from tedd.ir import grammar as ir
from tedd.ir.walks import inner_first

_SYMBOLIC_SIZE = 131
"""Stands for any. It is a prime, and above the usual factors of a split."""
# fmt: off
OPERATIONS: dict[str, Callable[..., Any]] = {
    "Add": operator.add, "Sub": operator.sub, "Mul": operator.mul, "Min": min, "Max": max,
    "FloorDiv": operator.floordiv, "FloorMod": operator.mod, "EQ": operator.eq, "NE": operator.ne,
    "LT": operator.lt, "LE": operator.le, "GT": operator.gt, "GE": operator.ge,
    "And": operator.and_, "Or": operator.or_, "Not": operator.not_, "Cast": int,
}
# fmt: on

Rounds = dict[ir.Expr, list[int]]
"""The value of each expression in each round."""


class UncountableError(Exception):
    """There are too many rounds, or they depend on more than integer arithmetic."""


def values_of(root: ir.Expr, table: Rounds, rounds: int) -> list[int]:
    """A variable that is not in `table` is a symbolic size. The table gains every part."""
    for expr in inner_first([root]):
        if expr in table:
            continue
        if isinstance(expr, ir.Int | ir.Var):
            table[expr] = [expr.value if isinstance(expr, ir.Int) else _SYMBOLIC_SIZE] * rounds
        elif isinstance(expr, ir.Binary | ir.Unary) and expr.op in OPERATIONS:
            columns = [table[each] for each in expr.operands]
            if expr.op in ("FloorDiv", "FloorMod") and 0 in columns[1]:
                raise UncountableError
            table[expr] = list(map(OPERATIONS[expr.op], *columns))
        else:
            raise UncountableError
    return table[root]
