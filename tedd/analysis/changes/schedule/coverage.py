"""Whether a block still runs for as many values of its iterators, under other loops.

A primitive rewrites bindings and conditions so that it does. Counting tells those that merely
follow from the new loops from those that are news.
"""

import functools
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from itertools import compress
from typing import Any

from tedd.analysis.changes.schedule.stages import StagePairs
from tedd.analysis.changes.sequences import grouped
from tedd.analysis.loops.guards import guards_of, tests_of
from tedd.analysis.loops.sites import Site, find_sites
from tedd.ir import grammar as ir
from tedd.ir.lengths import constant
from tedd.ir.walks import inner_first, variables

_MOST_ROUNDS = 2**15
"""Of loops that bindings or a condition tie together."""
_SYMBOLIC_SIZE = 131
"""Stands for any. It is a prime, and above the usual factors of a split."""
# fmt: off
_OPERATIONS: dict[str, Callable[..., Any]] = {
    "Add": operator.add, "Sub": operator.sub, "Mul": operator.mul, "Min": min, "Max": max,
    "FloorDiv": operator.floordiv, "FloorMod": operator.mod, "EQ": operator.eq, "NE": operator.ne,
    "LT": operator.lt, "LE": operator.le, "GT": operator.gt, "GE": operator.ge,
    "And": operator.and_, "Or": operator.or_, "Not": operator.not_, "Cast": int,
}
# fmt: on

_Loops = tuple[tuple[ir.Var, ir.Span], ...]
_Table = dict[ir.Expr, list[int]]
"""The value of each expression in each round."""


class _UncountableError(Exception):
    """There are too many rounds, or they depend on more than integer arithmetic."""


def differently_covered(stages: StagePairs) -> set[int]:
    """The new stages that are known to run for more or fewer values than they did."""
    if stages.old.program is None or stages.new.program is None:
        return set()
    old, new = (
        grouped(find_sites(program, {}).sites, lambda site: site.block and site.block.name)
        for program in (stages.old.program, stages.new.program)
    )
    found = set()
    for number, former in stages.was.items():
        was, now = stages.old.stages[former], stages.new.stages[number]
        sites = old.get(was.name, []), new.get(now.name, [])
        is_known = was.op == now.op == "block" and len(sites[0]) == len(sites[1]) == 1
        if is_known and _differ(sites[0][0], sites[1][0]):
            found.add(number)
    return found


def _differ(was: Site, now: Site) -> bool:
    if any(site.branches or any(c.iterators for c in site.containers) for site in (was, now)):
        return False
    old, new = (
        (
            tuple(domain for _, domain in site.iterators),
            tuple(tests_of(site)),
            tuple((loop.stmt.var, loop.stmt.span) for loop in site.loops),
        )
        for site in (was, now)
    )
    if old == new or [d.span for d in old[0]] != [d.span for d in new[0]]:
        return False
    try:
        return _reach(*old) != _reach(*new)
    except (_UncountableError, ZeroDivisionError):
        runs = _runs(was), _runs(now)
        return None not in runs and runs[0] != runs[1]


def _runs(site: Site) -> int | None:
    """How often a block runs, if it is alone in its loops and each guard bounds a split of some."""
    extents: dict[ir.Expr, int] = {}
    for loop in site.loops:
        extent = constant(loop.axis.extent)
        if extent is None or constant(loop.axis.start) != 0 or loop.sites > 1:
            return None
        extents[loop.stmt.var] = extent
    runs = 1
    for guard in guards_of(site):
        if guard is None or not isinstance(guard.high, int):
            return None
        scales = {var: n for var, n in guard.terms if isinstance(n, int) and var in extents}
        if len(scales) < len(guard.terms):
            return None
        whole = 1
        for var in sorted(scales, key=scales.__getitem__):
            extent = extents.pop(var)
            if extent != 1 and scales[var] != whole:
                return None
            whole *= extent
        runs *= min(whole, guard.high)
    return runs * math.prod(extents.values())


def _reach(
    domains: Sequence[ir.Domain], tests: Sequence[ir.Expr], loops: _Loops
) -> tuple[int, int]:
    """How many distinct values the iterators take inside their domains, and how many in all."""
    inside = total = 1
    for tied, exprs in _independent([*(d.value or d.var for d in domains), *tests], loops):
        counts = _counted(
            tuple(d for d in domains if (d.value or d.var) in exprs),
            tuple(test for test in tests if test in exprs),
            tuple(loop for loop in loops if loop[0] in tied),
        )
        inside, total = inside * counts[0], total * counts[1]
    return inside, total


def _independent(exprs: Iterable[ir.Expr], loops: _Loops) -> list[tuple[set[ir.Var], set[ir.Expr]]]:
    """Groups of expressions that share no loop with another group, each with its loops."""
    groups: list[tuple[set[ir.Var], set[ir.Expr]]] = []
    for expr in exprs:
        used, members = set(variables(expr)), {expr}
        for var, span in reversed(loops):
            used.update(variables(span.start, span.extent) if var in used else ())
        used.intersection_update(var for var, _ in loops)
        for group in [each for each in groups if each[0] & used or expr in each[1]]:
            groups.remove(group)
            used, members = used | group[0], members | group[1]
        groups.append((used, members))
    return groups


@functools.lru_cache(maxsize=256)
def _counted(
    domains: tuple[ir.Domain, ...], tests: tuple[ir.Expr, ...], loops: _Loops
) -> tuple[int, int]:
    table: _Table = {}
    rounds = 1
    for var, span in loops:
        starts, extents = (_values(end, dict(table), rounds) for end in (span.start, span.extent))
        if (rounds := sum(max(extent, 0) for extent in extents)) > _MOST_ROUNDS:
            raise _UncountableError
        rows = [row for row, extent in enumerate(extents) for _ in range(extent)]
        table = {outer: list(map(column.__getitem__, rows)) for outer, column in table.items()}
        table[var] = [n for a, b in zip(starts, extents, strict=True) for n in range(a, a + b)]
    runs = map(all, zip([1] * rounds, *[_values(t, table, rounds) for t in tests], strict=True))
    columns = [_values(domain.value or domain.var, table, rounds) for domain in domains]
    reached = set(compress(zip(*columns, strict=True) if columns else [()] * rounds, runs))
    inside = reached
    for n, domain in enumerate(domains):
        start, extent = (_values(end, {}, 1)[0] for end in (domain.span.start, domain.span.extent))
        inside = {point for point in inside if start <= point[n] < start + extent}
    return len(inside), len(reached)


def _values(root: ir.Expr, table: _Table, rounds: int) -> list[int]:
    for expr in inner_first([root]):
        if expr in table:
            continue
        if isinstance(expr, ir.Int | ir.Var):
            table[expr] = [expr.value if isinstance(expr, ir.Int) else _SYMBOLIC_SIZE] * rounds
        elif isinstance(expr, ir.Binary | ir.Unary) and expr.op in _OPERATIONS:
            table[expr] = list(map(_OPERATIONS[expr.op], *[table[e] for e in expr.operands]))
        else:
            raise _UncountableError
    return table[root]
