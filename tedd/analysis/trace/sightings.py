"""Telling whether two findings, from either side of a step, are of one fault.

Ids, names, owners and figures all move from step to step, so no one of them is an identity. Within
a rule, findings are paired by what they still have in common.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tedd.analysis.checks.rules import findings_of
from tedd.analysis.nest import Nest
from tedd.model.device import Device
from tedd.model.finding import Finding
from tedd.model.schedule import Kind, ScheduleData, itervar_id, stage_id
from tedd.model.trace import Snapshot

_MARKED = (Kind.UNROLLED, Kind.VECTORIZED, Kind.PARALLELIZED, Kind.TENSORIZED)


@dataclass(frozen=True, eq=False)
class Sighting:
    """A finding in one version of a function, with the names of what it points at."""

    finding: Finding
    stages: frozenset[str] = frozenset()
    buffers: frozenset[str] = frozenset()
    """What its main stage writes."""
    loops: frozenset[str] = frozenset()
    marked: frozenset[str] = frozenset()
    """Those of its loops that are bound or annotated."""
    neighbours: frozenset[str] = frozenset()
    """Every stage of its function."""
    is_exact: bool = True
    """Its snapshot had all that the rules need."""

    @property
    def rule(self) -> tuple[str, str]:
        """A warning that becomes an error is news."""
        return self.finding.code, self.finding.severity


def is_exact(content: Snapshot | str) -> bool:
    """Whether a fault that is not found in it is not there."""
    if isinstance(content, ScheduleData):
        return content.ranges == "exact" and not (content.failure or content.doubt)
    return not isinstance(content, str)


def sightings_in(content: Snapshot | str, device: Device | None) -> list[Sighting]:
    if isinstance(content, str):
        return []
    schedules = [content] if isinstance(content, ScheduleData) else content.kernels.values()
    return [each for schedule in schedules for each in _sightings(schedule, device)]


def _sightings(schedule: ScheduleData, device: Device | None) -> Iterator[Sighting]:
    findings = findings_of(Nest(schedule), device)
    if not findings:
        return
    stages = {stage_id(n): stage for n, stage in enumerate(schedule.stages)}
    loops = {
        itervar_id((n, m)): loop
        for n, stage in enumerate(schedule.stages)
        for m, loop in enumerate(stage.itervars)
    }
    names = frozenset(stage.name for stage in schedule.stages)
    for finding in findings:
        at = [stages[each] for each in finding.ids if each in stages]
        around = [loops[each] for each in finding.ids if each in loops]
        yield Sighting(
            finding,
            frozenset(stage.name for stage in at),
            frozenset(tensor.name for stage in at[:1] for tensor in stage.outputs),
            frozenset(loop.name for loop in around),
            frozenset(loop.name for loop in around if loop.thread or loop.kind in _MARKED),
            names,
            is_exact(schedule),
        )


def paired(old: Sequence[Sighting], new: Sequence[Sighting], loosely: bool) -> dict[int, int]:
    """For each of `new` that goes on from one of `old`, by position, which one.

    Several go on from one where the step copied its loop. `loosely` is for lowering, which keeps
    few names and copies much: there any finding of the same rule will do, and an error goes on as a
    warning where the target leaves the limit open.
    """
    by_text = {(each.rule, each.finding.message): n for n, each in enumerate(old)}
    found: dict[int, int] = {}
    for m, each in enumerate(new):
        if (n := by_text.pop((each.rule, each.finding.message), None)) is not None:
            found[m] = n
    options = sorted(
        (-_likeness(one, other), m, n)
        for m, other in enumerate(new)
        if m not in found
        for n, one in enumerate(old)
        if one.rule == other.rule or (loosely and one.rule == (other.finding.code, "error"))
    )
    taken = set(found.values())
    for _, m, n in options:
        if m not in found and n not in taken and (loosely or not _are_apart(old[n], new[m])):
            found[m] = n
            taken.add(n)
    for _, m, n in options:
        if m not in found and (loosely or _is_copy(old[n], new[m])):
            found[m] = n
    return found


def _likeness(old: Sighting, new: Sighting) -> float:
    pairs = (old.stages, new.stages), (old.buffers, new.buffers), (old.loops, new.loops)
    shared = sum(len(a & b) / len(a | b) for a, b in pairs if a or b)
    return shared + (old.finding.function == new.finding.function)


def _are_apart(old: Sighting, new: Sighting) -> bool:
    """Whether they share no loop, and are in different stages that are there on both sides."""
    if not old.stages or not new.stages or old.stages & new.stages or old.loops & new.loops:
        return False
    return old.stages <= new.neighbours and new.stages <= old.neighbours


def _is_copy(old: Sighting, new: Sighting) -> bool:
    """Whether it is in a new stage that took over part of the old one's work, or its loops.

    A loop of a new stage can only have its annotation from the one that it was copied from, whose
    name it extends.
    """
    if new.stages <= old.neighbours:
        return False
    copied = any(loop.startswith(tuple(old.marked)) for loop in new.marked)
    return copied or bool(old.buffers & new.buffers)
