"""The rule on producers that their placement makes compute each element many times."""

import math
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from tedd.analysis.checks.subject import Subject
from tedd.analysis.lineage import SPLITS
from tedd.analysis.nest import is_virtual
from tedd.model.finding import Finding
from tedd.model.schedule import Path, Size, Stage

_MANY_TIMES = 2


class _Rounds(NamedTuple):
    """How often the body of a loop runs; NaN where that is unknown."""

    real: float = 1
    virtual: float = 1
    """A further factor from virtual threads, which share one copy of shared memory."""
    tags: tuple[str, ...] = ()
    """The thread tags counted so far: a tag bound twice is one loop."""


def recomputation(subject: Subject) -> Iterator[Finding]:
    if subject.schedule.ranges != "exact" or subject.schedule.classic:
        return
    # Copying a tile again for each use is what a cache stage is for. An intrinsic may do so too.
    placed = [
        (number, stage, stage.attach)
        for number, stage in subject.running
        if stage.attach and stage.compute and not (stage.copy or stage.matches_buffers)
    ]
    rounds: dict[Path | None, _Rounds] = {None: _Rounds()}
    for number, stage, attach in placed:
        runs = _rounds(subject, subject.nest.innermost(number), rounds)
        done = runs.real * (1 if stage.scope.startswith("shared") else runs.virtual)
        factor = done / _needed(subject, number, stage)
        if _MANY_TIMES <= factor < math.inf:
            times = f"{factor:,.0f}" if factor >= 9.95 else f"{factor:.2g}"
            yield subject.finding(
                "note",
                "recomputed",
                [number, attach],
                f"each element is computed about {times} times",
                f"{stage.name} is computed at {subject.name(attach)}, where each of its "
                f"elements is computed about {times} times. At an outer loop it would do less "
                "work, in a larger buffer.",
            )


def _rounds(subject: Subject, innermost: Path | None, known: dict[Path | None, _Rounds]) -> _Rounds:
    """Those of a loop, which are added to the `known` with those of the loops around it."""
    nest = subject.nest
    for path in [*takewhile(lambda path: path not in known, nest.outward(innermost))][::-1]:
        loop = subject.schedule.itervar(path)
        count, virtual, tags = known[nest.parent[path]]
        if path == nest.loops[path[0]][0]:
            count *= _unmasked(subject, subject.stages[path[0]])
        if is_virtual(loop.thread):
            virtual *= _count(loop.extent)
        elif loop.thread not in tags:
            count *= _count(loop.extent)
            tags += (loop.thread,) if loop.thread else ()
        known[path] = _Rounds(count, virtual, tags)
    return known[innermost]


def _unmasked(subject: Subject, stage: Stage) -> float:
    """The share of a stage's iterations that its tails do not mask."""
    share = 1.0
    for split in stage.relations:
        if split.kind in SPLITS and split.tail:
            whole, padded = (
                _product([subject.schedule.itervar(path).extent for path in paths])
                for paths in (split.sources, split.targets)
            )
            share *= whole / padded if whole < padded else 1
    return share


def _needed(subject: Subject, number: int, stage: Stage) -> float:
    """How often the body must run to compute each element once."""
    if stage.op == "compute" and stage.outputs:
        reduced = [n for n, axis in enumerate(stage.itervars) if axis.reduces]
        axes = [n for n in reduced if (number, n) not in subject.lineage.made_by]
        return _product([*stage.outputs[0].shape, *(stage.itervars[n].extent for n in axes)])
    iterators = [axis.extent for axis in stage.itervars if axis.binding is not None]
    if iterators and stage.inside is None and not stage.predicate:
        return _product(iterators)
    return math.nan


def _product(sizes: list[Size]) -> float:
    return math.prod(map(_count, sizes))


def _count(size: Size) -> float:
    return float(size) if isinstance(size, int) and 0 < size < 2**64 else math.nan
