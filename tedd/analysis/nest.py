"""How the loops and stages of a schedule sit inside each other."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import repeat

from tedd.model.schedule import IterVar, Path, ScheduleData


def is_virtual(tag: str | None) -> bool:
    return tag is not None and tag.startswith(("vthread", "cthread"))


def is_launched(itervar: IterVar) -> bool:
    """Whether the loop is spread over real GPU blocks or threads."""
    return itervar.thread is not None and itervar.thread.startswith(("blockIdx", "threadIdx"))


class LoopTree:
    """How loops nest. Stages on an attachment cycle count as attached nowhere."""

    def __init__(self, attaches: Sequence[Path | None], loops: Sequence[Sequence[int]]) -> None:
        self.loops: list[list[Path]] = [
            list(zip(repeat(number), each)) for number, each in enumerate(loops)
        ]
        """Each stage's own loops, outermost first."""
        self.cycles: list[list[int]] = []
        self.order: list[int] = []
        """Every stage, after the stages that it sits in."""
        self._sort(attaches)
        self.attach = list(attaches)
        for cycle in self.cycles:
            for number in cycle:
                self.attach[number] = None
        self.parent: dict[Path, Path | None] = {}
        """The loop directly around each loop. Outer loops come first."""
        for number in self.order:
            outer = self.attach[number]
            for loop in self.loops[number]:
                self.parent[loop] = outer
                outer = loop

    def _sort(self, attaches: Sequence[Path | None]) -> None:
        placed: set[int] = set()
        for start in range(len(attaches)):
            if start in placed:
                continue
            trail: dict[int, None] = {}
            number: int | None = start
            while number is not None and number not in placed and number not in trail:
                trail[number] = None
                attach: Path | None = attaches[number]
                number = attach[0] if attach else None
            climbed = list(trail)
            if number is not None and number in trail:
                self.cycles.append(climbed[climbed.index(number) :])
            placed.update(climbed)
            self.order += reversed(climbed)

    def innermost(self, stage: int) -> Path | None:
        """The loop directly around a stage's body."""
        return self.loops[stage][-1] if self.loops[stage] else self.attach[stage]

    def outward(self, loop: Path | None) -> Iterator[Path]:
        """`loop`, then each loop around it."""
        while loop is not None:
            yield loop
            loop = self.parent[loop]


class Nest(LoopTree):
    """The loop tree of a schedule, and how its stages bear on each other."""

    def __init__(self, schedule: ScheduleData) -> None:
        stages = schedule.stages
        super().__init__([stage.attach for stage in stages], [stage.loops for stage in stages])
        self.schedule = schedule

    @cached_property
    def launch(self) -> dict[Path | None, Path]:
        """For each loop in a GPU kernel, the outermost thread-bound loop, which launches it."""
        found: dict[Path | None, Path] = {}
        stages = self.schedule.stages
        for loop, outer in self.parent.items():
            if outer in found:
                found[loop] = found[outer]
                continue
            stage = stages[loop[0]]
            if is_launched(stage.itervars[loop[1]]) and stage.placement != "inline":
                found[loop] = loop
        return found

    @cached_property
    def consumers(self) -> dict[int, list[int]]:
        """The stages that read each stage."""
        found: dict[int, list[int]] = defaultdict(list)
        for number, stage in enumerate(self.schedule.stages):
            found[number] += stage.inlined_into
            for source in dict.fromkeys(path[0] for path in stage.inputs):
                found[source].append(number)
        return found

    def running_consumers(self, stage: int) -> list[int]:
        """The stages that read a stage once the inlined ones between them are gone."""
        seen: set[int] = set()
        todo = list(self.consumers[stage])
        while todo:
            number = todo.pop()
            if number not in seen:
                seen.add(number)
                if self.schedule.stages[number].placement == "inline":
                    todo += self.consumers[number]
        return sorted(n for n in seen if self.schedule.stages[n].placement != "inline")
