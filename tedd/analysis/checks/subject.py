"""The schedule under examination, with what several rules need to know about it."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from tedd.analysis.kernels import Launch, launches
from tedd.analysis.lineage import Lineage
from tedd.analysis.nest import Nest
from tedd.analysis.wording import loop_name
from tedd.model.device import Device
from tedd.model.finding import Finding, Severity
from tedd.model.schedule import IterVar, Path, ScheduleData, Stage, itervar_id, stage_id


class Subject:
    def __init__(self, nest: Nest, device: Device | None) -> None:
        self.nest = nest
        self.schedule: ScheduleData = nest.schedule
        self.stages = nest.schedule.stages
        self.device = device

    @cached_property
    def lineage(self) -> Lineage:
        return Lineage(self.schedule)

    @cached_property
    def launches(self) -> list[Launch]:
        return launches(self.nest)

    @property
    def on_gpu(self) -> bool:
        """With no target, thread bindings imply a GPU."""
        return self.device.gpu if self.device else bool(self.launches)

    @cached_property
    def running(self) -> list[tuple[int, Stage]]:
        """The stages that become code of their own."""
        return [(n, s) for n, s in enumerate(self.stages) if s.placement in ("root", "at")]

    def loops(self) -> Iterator[tuple[Path, IterVar]]:
        for number, stage in self.running:
            for path in self.nest.loops[number]:
                yield path, stage.itervars[path[1]]

    def name(self, loop: Path) -> str:
        return loop_name(self.schedule, loop)

    def is_certain(self, path: Path) -> bool:
        """Whether an extent is the one that TVM uses, even where only declared ones are known."""
        if self.schedule.ranges != "declared":
            return self.schedule.ranges == "exact"
        itervar, made_by = self.schedule.itervar(path), self.lineage.made_by.get(path)
        if self.stages[path[0]].is_output or itervar.reduces:
            return True
        if made_by is None or made_by.kind != "Split" or not itervar.thread:
            return False
        return path == made_by.targets[0 if made_by.factor is None else -1]

    def finding(
        self,
        severity: Severity,
        code: str,
        at: Iterable[int | Path],
        summary: str,
        message: str,
    ) -> Finding:
        """`at` holds stages and itervars, the main one first; an itervar brings its stage."""
        ids = []
        for place in at:
            if isinstance(place, int):
                ids.append(stage_id(place))
            else:
                ids += [stage_id(place[0]), itervar_id(place)]
        unique = tuple(dict.fromkeys(ids))
        return Finding(severity, code, message, unique, self.schedule.function, summary)
