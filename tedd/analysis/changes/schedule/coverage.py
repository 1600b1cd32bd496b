"""Whether a block still runs for as many values of its iterators, under other loops.

A primitive rewrites bindings and conditions so that it does. Counting tells those that merely
follow from the new loops from those that are news.
"""

import functools
import math
from collections.abc import Iterable, Sequence
from itertools import compress

from tedd.analysis.changes.schedule.integers import Rounds, UncountableError, values_of
from tedd.analysis.changes.schedule.loops import LoopPairs
from tedd.analysis.changes.schedule.rebinding import is_permuted
from tedd.analysis.loops.guards import guards_of, tests_of
from tedd.analysis.loops.sites import Site, sites_of
from tedd.base.groups import grouped
from tedd.ir import grammar as ir
from tedd.ir.lengths import constant
from tedd.ir.walks import variables

_MOST_ROUNDS = 2**15
"""Of loops that bindings or a condition tie together."""

_Loops = tuple[tuple[ir.Var, ir.Span], ...]


def differently_bound(loops: LoopPairs) -> set[int]:
    """The new stages that are known to run for other values than they did, or in another order."""
    stages = loops.stages
    if stages.old.program is None or stages.new.program is None:
        return set()
    old, new = (
        grouped(sites_of(program).sites, lambda site: site.block and site.block.name)
        for program in (stages.old.program, stages.new.program)
    )
    found = set()
    for number, former in stages.was.items():
        was, now = stages.old.stages[former], stages.new.stages[number]
        sites = old.get(was.name, []), new.get(now.name, [])
        is_known = was.op == now.op == "block" and len(sites[0]) == len(sites[1]) == 1
        if is_known and _differ(loops, number, sites[0][0], sites[1][0]):
            found.add(number)
    return found


def _differ(loops: LoopPairs, number: int, was: Site, now: Site) -> bool:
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
    if is_permuted(loops, number, was, now):
        return True
    try:
        return _reach(*old) != _reach(*new)
    except UncountableError:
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
    table: Rounds = {}
    rounds = 1
    for var, span in loops:
        starts, extents = (values_of(end, dict(table), rounds) for end in (span.start, span.extent))
        if (rounds := sum(max(extent, 0) for extent in extents)) > _MOST_ROUNDS:
            raise UncountableError
        rows = [row for row, extent in enumerate(extents) for _ in range(extent)]
        table = {outer: list(map(column.__getitem__, rows)) for outer, column in table.items()}
        table[var] = [n for a, b in zip(starts, extents, strict=True) for n in range(a, a + b)]
    runs = map(all, zip([1] * rounds, *[values_of(t, table, rounds) for t in tests], strict=True))
    columns = [values_of(domain.value or domain.var, table, rounds) for domain in domains]
    reached = set(compress(zip(*columns, strict=True) if columns else [()] * rounds, runs))
    inside = reached
    for n, domain in enumerate(domains):
        start, extent = (
            values_of(end, {}, 1)[0] for end in (domain.span.start, domain.span.extent)
        )
        inside = {point for point in inside if start <= point[n] < start + extent}
    return len(inside), len(reached)
