"""Expressions in terms of dimensions alone: no lets, no symbolic sizes and no vectors."""

from collections.abc import Mapping
from typing import cast

from tedd.analysis.checks.code import substituted
from tedd.analysis.results.actions import UnmodelledError
from tedd.ir import grammar as ir
from tedd.ir.dtypes import bits_of, lane_count
from tedd.ir.lengths import as_expr, combined, dtype_of
from tedd.ir.node import IrNode, bottom_up, replaced
from tedd.ir.walks import walk


def lanes_of(*exprs: ir.Expr) -> int:
    dtypes = [dtype_of(expr) for expr in exprs]
    if any("vscale" in dtype for dtype in dtypes):
        raise UnmodelledError("the length of its scalable vectors is not known")
    return max(map(lane_count, dtypes), default=1)


def scalar_bits(dtype: str) -> int:
    return bits_of(dtype) // lane_count(dtype)


def resolved(root: ir.Expr, meanings: Mapping[ir.Var, ir.Expr]) -> ir.Expr:
    """With each variable's meaning in its place."""
    lets = [e for e in walk(root) if isinstance(e, ir.Call) and e.name == "let"]
    for let in lets:
        meanings = {**meanings, cast(ir.Var, let.args[0]): resolved(let.args[1], meanings)}
    return substituted(root, cast(Mapping[ir.Expr, ir.Expr], meanings))


def in_lane(root: ir.Expr, lane: ir.Expr) -> ir.Expr:
    """One lane of a vector. Its parts keep their dtypes, which then mean nothing."""
    made: dict[IrNode, ir.Expr] = {}
    for expr in bottom_up([root], lambda each: each.operands):
        match new := rebuilt(expr, made):
            case ir.Ramp(base, stride):
                made[expr] = as_expr(combined("Add", base, combined("Mul", lane, stride)))
            case ir.Call("broadcast", [value, _]):
                made[expr] = value
            case _:
                made[expr] = new
    return made[root]


def rebuilt(expr: ir.Expr, made: Mapping[IrNode, ir.Expr]) -> ir.Expr:
    """`expr` with what has been `made` of its operands."""
    if all(made[part] is part for part in expr.operands):
        return expr
    return type(expr)(*replaced(expr, lambda part: made.get(part, part)))
