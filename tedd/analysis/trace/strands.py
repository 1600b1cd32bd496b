"""Which functions of a trace are one and the same, under whatever name and in whichever module."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from tedd.analysis.changes.steps import new_callees
from tedd.analysis.trace.outline import Outline, version_of
from tedd.model.graph import GraphData
from tedd.model.schedule import ScheduleData
from tedd.model.trace import UNNAMED, State, StepData

Strand = tuple[str, str]
"""A subject, and the name of a function in it. The first such pair stands for all the others."""


class Moment(NamedTuple):
    """The start or the end of a step."""

    number: int
    is_end: bool
    state: State


def moments(outline: Outline) -> Iterator[Moment]:
    """In the order of time: a pass ends after the steps inside it."""
    for number, step in enumerate(outline.steps):
        if step.before:
            yield Moment(number, False, step.before)
        ended: int | None = number
        while ended is not None and outline.ends[ended] == number + 1:
            yield Moment(ended, True, outline.steps[ended].after)
            ended = outline.around[ended]


class Strands:
    """A function goes on as the schedule made of it, the code that a TE schedule is lowered to,
    its device's half, and itself under a new name. Names alone link only within one subject.
    """

    def __init__(self, outline: Outline) -> None:
        self.first: dict[Strand, Strand] = {}
        """For each subject and name, its strand, in the order in which they came."""
        self.graphs: list[Strand] = []
        """The strands that began as graphs."""
        self.moments: dict[str, list[tuple[int, Moment]]] = defaultdict(list)
        """Those of each subject, each after its place in time."""
        self._holders: dict[Hashable, dict[Strand, str]] = defaultdict(dict)
        """Who has held each version, and under which `_own_name`."""
        self._unread: dict[Strand, State] = {}
        for time, moment in enumerate(moments(outline)):
            step = outline.steps[moment.number]
            earlier = self.moments[step.subject]
            if not earlier or earlier[-1][1].state is not moment.state:
                # What a pass has made may first be seen by a pass inside it.
                maker = moment.number if moment.is_end else outline.around[moment.number]
                self._meet(step, moment.state, None if maker is None else outline.steps[maker])
            earlier.append((time, moment))

    def _meet(self, step: StepData, state: State, maker: StepData | None) -> None:
        fresh = [name for name in state.digests if (step.subject, name) not in self.first]
        if fresh:
            for (subject, name), held in self._unread.items():
                self._holders[_version(held, name)][subject, name] = _own_name(held, name)
            self._unread.clear()
        hosts = _hosts(maker, state) if fresh and maker and maker.subject == step.subject else {}
        for name in fresh:
            earlier = hosts.get(name) or self._earlier(step, state, name)
            self.first[step.subject, name] = self.first.get(earlier, earlier)
            if earlier == (step.subject, name) and isinstance(state.read(name), GraphData):
                self.graphs.append(earlier)
        self._unread |= {(step.subject, name): state for name in state.digests}

    def _earlier(self, step: StepData, state: State, name: str) -> Strand:
        """What a function that is new to its subject was before; else itself."""
        if step.lowers and (step.lowers, UNNAMED) in self.first:
            return step.lowers, UNNAMED
        known, own = self._holders[_version(state, name)], _own_name(state, name)
        holders = [
            (subject, other)
            for subject, other in reversed(known)
            if subject != step.subject or other not in state.digests
        ]
        namesakes = (each for each in holders if known[each] == own != UNNAMED)
        return next(namesakes, holders[0] if holders else (step.subject, name))


def _own_name(state: State, name: str) -> str:
    """A schedule calls any kernel `main`, but its snapshot tells it from equal ones."""
    found = state.read(name)
    return found.function or name if name == UNNAMED and isinstance(found, ScheduleData) else name


def _version(state: State, name: str) -> Hashable:
    """A graph keeps its wiring when it goes into another module."""
    if isinstance(found := state.read(name), GraphData):
        return tuple((node.op, node.callee, node.inputs) for node in found.nodes)
    return version_of(state, name)


def _hosts(step: StepData, state: State) -> dict[str, Strand]:
    """For each kernel that a step has split off by `state`, the function that launches it."""
    found: dict[str, Strand] = {}
    for name, digest in step.before.digests.items() if step.before else ():
        is_changed = state.digests.get(name, digest) != digest
        if step.before and is_changed and isinstance(host := state.read(name), ScheduleData):
            found |= dict.fromkeys(new_callees(host, step.before, state), (step.subject, name))
    return found
