"""Whether a block's new bindings are those that the splits and fusions of its loops give.

The told steps are undone in some rounds of the new loops. That gives rounds of the old loops, in
which each iterator must have had the value that it has now.
"""

import random
from collections.abc import Iterator, Sequence
from itertools import compress

from tedd.analysis.changes.schedule.integers import Rounds, UncountableError, values_of
from tedd.analysis.changes.schedule.loops import LoopChange, LoopPairs
from tedd.analysis.loops.guards import tests_of
from tedd.analysis.loops.sites import Site
from tedd.ir.walks import variables
from tedd.model.schedule import Path

_REACHES = (2, 4, 16, 2**31) * 16
"""How far into each loop a round may be. Most are early, so that a guard lets them through."""

_Columns = dict[Path, list[int]]


def is_permuted(loops: LoopPairs, number: int, was: Site, now: Site) -> bool:
    """Whether an iterator is known to take its values in other rounds than the loops explain."""
    old, new = loops.nests[number]
    is_whole = (len(old), len(new)) == (len(was.loops), len(now.loops))
    if number in loops.moved or not is_whole or len(was.bindings) != len(now.bindings):
        return False
    try:
        later = _rounds(now)
        current = {path: later[loop.stmt.var] for path, loop in zip(new, now.loops, strict=True)}
        former = _undone(loops, current)
        named = {loop.stmt.var: path for path, loop in zip(old, was.loops, strict=True)}
        earlier: Rounds = {var: former[path] for var, path in named.items() if path in former}
        tests = [values_of(test, later, len(_REACHES)) for test in tests_of(now)]
        runs = list(map(all, zip(_REACHES, *tests, strict=True)))
        return any(
            list(compress(values_of(one, earlier, len(runs)), runs))
            != list(compress(values_of(other, later, len(runs)), runs))
            for (_, one), (_, other) in zip(was.bindings, now.bindings, strict=True)
            if all(var in earlier for var in variables(one) if var in named)
        )
    except UncountableError:
        return False


def _rounds(site: Site) -> Rounds:
    table: Rounds = {}
    rng = random.Random(0)
    for loop in site.loops:
        span = loop.stmt.span
        ends = (values_of(end, table, len(_REACHES)) for end in (span.start, span.extent))
        table[loop.stmt.var] = [
            start + rng.randrange(max(min(extent, reach), 1))
            for start, extent, reach in zip(*ends, _REACHES, strict=True)
        ]
    return table


def _undone(loops: LoopPairs, new: _Columns) -> _Columns:
    """The values of the old loops, as far as they follow from those of the `new` ones."""
    old = {
        was: column
        for path, column in new.items()
        if (was := loops.was.get(path))
        and loops.old.itervar(was).extent == loops.new.itervar(path).extent
    }
    made = {target for step in loops.steps for target in step.targets}
    for step in reversed(loops.steps):
        if step.kind in ("Split", "Fuse") and all(target in new for target in step.targets):
            gone = iter(step.gone)
            paths: Sequence[Path | None] = [None] * len(step.gone)
            if step.relation:
                paths = step.relation.sources
            for path, column in zip(paths, _sources(loops, step, new), strict=False):
                if path is not None and path in made:
                    new[path] = column
                elif loop := next(gone, None):
                    old[loop] = column
    return old


def _sources(loops: LoopPairs, step: LoopChange, new: _Columns) -> Iterator[list[int]]:
    """The values of a step's sources; none if an inner extent is no number."""
    parts = list(map(loops.new.itervar, step.targets))
    inner, outer = ([each.extent for each in ends[1:]] for ends in (parts, step.sources))
    scales, divisors = ([n for n in each if isinstance(n, int) and n] for each in (inner, outer))
    if (scales, divisors) != (inner, outer):
        return
    whole = new[step.targets[0]]
    for scale, target in zip(scales, step.targets[1:], strict=True):
        whole = [a * scale + b for a, b in zip(whole, new[target], strict=True)]
    digits = []
    for divisor in reversed(divisors):
        digits.append([each % divisor for each in whole])
        whole = [each // divisor for each in whole]
    yield from (whole, *reversed(digits))
