"""Which loops of two schedules are the same loop, and which were made from which.

Only loops that run are compared. A snapshot's history, exact or inferred, merely explains how they
differ, so one program has no changes however it was read.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from tedd.analysis.changes.schedule.stages import StagePairs
from tedd.analysis.changes.sequences import equal_tokens
from tedd.analysis.nest import Nest
from tedd.base.groups import grouped
from tedd.model.schedule import IterVar, Path, Relation, ScheduleData

_STEPS = ("Split", "MultiSplit", "Fuse", "MultiFuse", "Singleton", "Transform", "Bind")


class LoopChange(NamedTuple):
    """Loops that became others. Each end is an itervar, with its path if it has one to show."""

    stage: int
    kind: str
    """"Split", "Fuse", "Singleton", "Transform", or "Other" where nothing tells how."""
    sources: Sequence[IterVar]
    targets: Sequence[Path]
    """In the new schedule."""
    gone: Sequence[Path] = ()
    """Those of `sources` that were loops of the old schedule."""
    relation: Relation | None = None


class Descent(NamedTuple):
    origins: frozenset[Path]
    """The old loops that a new one is, or was made from."""
    first: Path | None
    place: tuple[int, ...] = ()
    """Among the parts of `first`, where it stands unless loops were reordered."""


class LoopPairs:
    def __init__(self, stages: StagePairs) -> None:
        self.stages, self.old, self.new = stages, stages.old, stages.new
        self.share_loops = "tensorir" in (self.old.dialect, self.new.dialect)
        self.nests = {
            new: (self._nest(stages.old_nest, old), self._nest(stages.new_nest, new))
            for new in stages.new_nest.order
            if (old := stages.was.get(new)) is not None
        }
        """The old and new loops of each paired stage, owners before the stages in their loops."""
        self.was: dict[Path, Path] = {}
        self.descent: dict[Path, Descent] = {}
        self.heirs: dict[Path, list[Path]] = defaultdict(list)
        self.steps: list[LoopChange] = []
        self.moved: set[int] = set()
        self._accounted: set[Path] = set()
        self._uses: dict[Path, list[Relation]] = defaultdict(list)
        for stage in self.new.stages:
            for relation in stage.relations:
                for source in relation.sources if relation.kind in _STEPS else ():
                    self._uses[source].append(relation)
        self._pair_by(lambda loop: (loop.name, loop.extent if self.share_loops else None))
        self._pair_by(lambda loop: loop.name)
        for number in self.nests:
            self._explain(number)
        self.moved.update(filter(self._left_its_place, self.nests))

    def runs(self, old: Path) -> bool:
        """Whether an old loop is still a loop, or has become others."""
        return any(self.new.itervar(heir).index >= 0 for heir in self.heirs.get(old, ()))

    def respelled(self, number: int) -> bool:
        """Whether expressions in a stage have other loops to name."""
        old, new = self.nests[number]
        names = {self.old.itervar(loop).name for loop in old}
        return names != {self.new.itervar(loop).name for loop in new}

    def _nest(self, nest: Nest, number: int) -> list[Path]:
        """A TE stage has loops of its own; a block may have any around it."""
        if self.share_loops:
            return list(nest.outward(nest.innermost(number)))[::-1]
        return nest.loops[number]

    def _keep(self, old: Path, new: Path) -> None:
        self.was[new] = old
        self._descend(new, Descent(frozenset([old]), old))

    def _descend(self, loop: Path, descent: Descent) -> None:
        self.descent[loop] = descent
        self._accounted |= descent.origins
        for origin in descent.origins:
            self.heirs[origin].append(loop)

    def _unexplained(self, number: int) -> tuple[list[Path], list[Path]]:
        old, new = self.nests[number]
        return (
            [loop for loop in old if loop not in self._accounted],
            [loop for loop in new if loop not in self.descent],
        )

    def _pair_by(self, key: Callable[[IterVar], Hashable]) -> None:
        """Each stage votes for the pairs around it, with less weight the more loops they miss."""
        votes: dict[tuple[Path, Path], float] = defaultdict(float)
        for number in self.nests:
            gone, fresh = self._unexplained(number)
            if not self.share_loops:
                # TE keeps its itervars in the order of their making, which tells equal names apart.
                gone, fresh = sorted(gone), sorted(fresh)
            old = [key(self.old.itervar(loop)) for loop in gone]
            new = [key(self.new.itervar(loop)) for loop in fresh]
            pairs = equal_tokens(old, new)
            weight = 1 / (1 + len(old) + len(new) - 2 * len(pairs))
            for i, j in pairs:
                votes[gone[i], fresh[j]] += weight
        for was, now in sorted(votes, key=votes.__getitem__, reverse=True):
            if was not in self._accounted and now not in self.descent:
                self._keep(was, now)

    def _explain(self, number: int) -> None:
        old, new = self.nests[number]
        origins = (self.descent[loop].origins for loop in new if loop in self.descent)
        if self.share_loops and any(known and known.isdisjoint(old) for known in origins):
            self.moved.add(number)  # Which gives a block new loops of its own.
            return
        if not any(self._unexplained(number)):
            return
        if self.share_loops:
            self._explain_by_names(number)
        self._explain_by_history(number)
        gone, fresh = self._unexplained(number)
        extents = [self.old.itervar(loop).extent for loop in gone]
        if extents == [self.new.itervar(loop).extent for loop in fresh]:
            for pair in zip(gone, fresh, strict=True):
                self._keep(*pair)
        else:
            self._step(number, "Other", gone, fresh)

    def _step(self, number: int, kind: str, gone: list[Path], fresh: list[Path]) -> None:
        self.steps.append(LoopChange(number, kind, list(map(self.old.itervar, gone)), fresh, gone))
        self._accounted.update(gone)
        first = gone[0] if gone and kind != "Other" else None
        for n, loop in enumerate(fresh):
            self._descend(loop, Descent(frozenset(gone), first, (n,)))

    def _explain_by_names(self, number: int) -> None:
        """TensorIR names parts "i_0" and "i_1", and a fusion "i_j_fused". Extents must agree."""
        gone, fresh = self._unexplained(number)
        names = {loop: self.new.itervar(loop).name for loop in fresh}
        for loop in gone:
            stem = self.old.itervar(loop).name + "_"
            parts = [p for p in fresh if names[p].startswith(stem) and p not in self.descent]
            parts.sort(key=lambda part: (len(names[part]), names[part]))
            in_turn = all(names[part] == f"{stem}{n}" for n, part in enumerate(parts))
            if len(parts) > 1 and in_turn and self._covers([loop], parts):
                self._step(number, "Split", [loop], parts)
        for loop in fresh:
            parts = _spelling(self.old, self._unexplained(number)[0], names[loop])
            if parts and loop not in self.descent and self._covers(parts, [loop]):
                self._step(number, "Fuse", parts, [loop])

    def _covers(self, old: list[Path], new: list[Path]) -> bool:
        """Whether new loops run as often as old ones, but for the tail of a split."""
        was, now = rounds(map(self.old.itervar, old)), rounds(map(self.new.itervar, new))
        if was is None or now is None or len(new) == 1:
            return was == now or None in (was, now)
        first = rounds([self.new.itervar(new[0])]) or 1
        is_guarded = any(self.new.itervar(loop).guarded for loop in new)
        return was <= now and (is_guarded or now - now // first < was)

    def _explain_by_history(self, number: int) -> None:
        """Follow the new schedule's relations from the old loops. All must end in new loops."""
        gone, fresh = self._unexplained(number)
        anchors = dict(self._anchors(number, gone, fresh))
        reached = {path: Descent(frozenset([loop]), loop) for path, loop in anchors.items()}
        relations = [r for r in self.new.stages[number].relations if r.kind == "Singleton"]
        relations += [relation for path in anchors for relation in self._uses[path]]
        steps = []
        used: set[Path] = set()
        for relation in relations:  # The list grows meanwhile.
            ready = all(path in reached and path not in used for path in relation.sources)
            if not ready or any(p in reached or p in self.descent for p in relation.targets):
                continue
            used.update(relation.sources)
            sources = [reached[path] for path in relation.sources] or [Descent(frozenset(), None)]
            origins = frozenset().union(*[source.origins for source in sources])
            for n, target in enumerate(relation.targets):
                reached[target] = Descent(origins, sources[0].first, (*sources[0].place, n))
                relations += self._uses[target]
            if relation.kind != "Bind":
                steps.append(self._recorded(number, relation, anchors))
        ends = [path for path in reached if path not in used and path not in anchors]
        if all(path in fresh or self.new.itervar(path).intrin for path in ends):
            self.steps += steps
            for path in ends:
                self._descend(path, reached[path])

    def _recorded(self, number: int, relation: Relation, anchors: dict[Path, Path]) -> LoopChange:
        sources = [
            self.old.itervar(anchors[path]) if axis.binding and path in anchors else axis
            for path, axis in zip(
                relation.sources, map(self.new.itervar, relation.sources), strict=True
            )
        ]
        gone = [anchors[path] for path in relation.sources if path in anchors]
        kind = relation.kind.removeprefix("Multi")
        return LoopChange(number, kind, sources, relation.targets, gone, relation)

    def _anchors(
        self, number: int, gone: list[Path], fresh: list[Path]
    ) -> Iterator[tuple[Path, Path]]:
        """For each loop that is gone, what stands for it in the new schedule's history."""
        owners = dict.fromkeys([number, *[loop[0] for loop in fresh]])
        axes = [(s, n) for s in owners for n in range(len(self.new.stages[s].itervars))]
        former = grouped(filter(self._uses.get, axes), lambda path: self.new.itervar(path).name)
        iterators = {i.binding: i.name for i in self.old.stages[self.stages.was[number]].itervars}
        for loop in gone:
            name = self.old.itervar(loop).name
            if named := former.get(name) or former.get(iterators.get(name, "")):
                path = (number, loop[1]) if (number, loop[1]) in named else named[0]
                named.remove(path)
                # A TE extent depends on placement; in TensorIR another extent is another loop.
                if not self.share_loops or self._covers([loop], [path]):
                    yield path, loop

    def _has_left(self, old: Path, nest: set[Path]) -> bool:
        """Loops that were replaced together need not all live on in one nest."""
        heirs = {heir for heir in self.heirs.get(old, ()) if self.new.itervar(heir).index >= 0}
        if heirs and all(self.descent[heir].first is None for heir in heirs):
            return heirs.isdisjoint(nest)
        return not heirs <= nest

    def _left_its_place(self, number: int) -> bool:
        old, new = self.nests[number]
        was, now = self.old.stages[self.stages.was[number]], self.new.stages[number]
        if self.share_loops:
            return any(self._has_left(loop, set(new)) for loop in old)
        if was.attach and now.attach:
            heirs = self.heirs.get(was.attach, [])
            return now.attach != max(heirs, key=lambda p: self.descent[p].place, default=None)
        return was.placement != now.placement or bool(was.attach or now.attach)


def rounds(loops: Iterable[IterVar]) -> int | None:
    """How often the body of these loops runs, if that is a number."""
    extents = [loop.extent for loop in loops]
    numbers = [extent for extent in extents if isinstance(extent, int)]
    return math.prod(numbers) if len(numbers) == len(extents) else None


def _spelling(schedule: ScheduleData, loops: list[Path], fused: str) -> list[Path]:
    """The adjacent loops whose fusion would have this name."""
    names = [schedule.itervar(loop).name for loop in loops]
    for start in range(len(loops)):
        spelled = ""
        for end in range(start, len(loops)):
            spelled += names[end] + "_"
            if spelled + "fused" == fused:
                return loops[start : end + 1]
            if not fused.startswith(spelled):
                break
    return []
