"""The steps of a trace, and the states of the program between them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from tedd.model.device import Device
from tedd.model.finding import Finding
from tedd.model.graph import GraphData
from tedd.model.schedule import ScheduleData

Snapshot = ScheduleData | GraphData
StepKind = Literal["primitive", "pass", "codegen", "added"]

UNRECORDED = "unrecorded"
"""The name of the step for what was done to a schedule by C++, or while nothing recorded."""

UNNAMED = "main"
"""What a state calls a TE schedule, or a function that is in no module."""


@dataclass(frozen=True, eq=False)
class CloseUp:
    """A function on both sides of a step: the loop nests that changed, and their neighbours."""

    before: ScheduleData
    after: ScheduleData
    stages: Mapping[int, int]
    """For each stage of the changed nests, its number in the whole function, on either side."""
    names: frozenset[str]
    """Every stage of the whole function."""


class State:
    """A schedule or a module at one moment.

    Recording must be cheap, so a subclass only holds what it needs, and reads it on request.
    """

    @property
    def digests(self) -> Mapping[str, str]:
        """For each function, a text that changes when it does, even where no snapshot shows it."""
        return {}

    @property
    def attributes(self) -> str:
        """The like for what a module holds beside its functions."""
        return ""

    @property
    def default(self) -> str | None:
        """The function to show when none is named."""
        return None

    @property
    def faults(self) -> tuple[Finding, ...]:
        """Why TVM holds the module to be ill-formed, which no snapshot shows."""
        return ()

    def read(self, name: str) -> Snapshot | str:
        """One function, without the kernels that it calls; or else why it cannot be read."""
        raise KeyError(name)

    def close_up(self, name: str, before: "State") -> CloseUp | None:
        """What changed since `before`, if that is much quicker to read than the whole function."""
        return None

    def is_passing(self, name: str) -> bool:
        """Whether a function is only a stop between two close-ups, which nothing else took up."""
        return False

    def lowered(self, name: str) -> ScheduleData | None:
        """One function with its lowered program, if that can be had; None for a graph."""
        if name not in self._lowered and isinstance(found := self.read(name), ScheduleData):
            self._lowered[name] = found if found.lowered else self._lower(name, found)
        return self._lowered.get(name)

    @cached_property
    def _lowered(self) -> dict[str, ScheduleData]:
        return {}

    def _lower(self, name: str, schedule: ScheduleData) -> ScheduleData:
        return schedule

    def fullest(self, name: str) -> Snapshot | str:
        """As `read`, but with the lowered program if that has been asked for."""
        return self._lowered.get(name) or self.read(name)

    def script(self, name: str) -> Sequence[str]:
        """The lines of one function as TVMScript; none once TVM's own object is gone."""
        return ()

    def snapshot(self, name: str | None) -> Snapshot | None:
        """One function, with its kernels; None if there is no such one, or it cannot be read."""
        if name is None or name not in self.digests or isinstance(found := self.fullest(name), str):
            return None
        if isinstance(found, ScheduleData):
            return found
        called = dict.fromkeys(node.callee for node in found.nodes if node.callee in self.digests)
        callees = {callee: self.read(callee) for callee in called}
        kernels = {
            callee: each for callee, each in callees.items() if isinstance(each, ScheduleData)
        }
        return replace(found, kernels={**kernels, **found.kernels}) if kernels else found


class StoredState(State):
    """A state whose functions have all been read."""

    def __init__(
        self,
        contents: Mapping[str, Snapshot | str],
        digests: Mapping[str, str],
        default: str | None,
        attributes: str = "",
        faults: tuple[Finding, ...] = (),
    ) -> None:
        self._contents, self._digests = contents, digests
        self._default, self._attributes, self._faults = default, attributes, faults

    @property
    def digests(self) -> Mapping[str, str]:
        return self._digests

    @property
    def attributes(self) -> str:
        return self._attributes

    @property
    def default(self) -> str | None:
        return self._default

    @property
    def faults(self) -> tuple[Finding, ...]:
        return self._faults

    def read(self, name: str) -> Snapshot | str:
        return self._contents[name]


@dataclass(frozen=True, slots=True)
class Source:
    """The line of Python that caused a step."""

    file: str
    line: int
    text: str = ""
    """The line itself; empty where Python no longer has it."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True, slots=True)
class Focus:
    """The nodes that stand for a followed op in a function, before and after a step."""

    function: str
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class StepData:
    """The data of a Step: a primitive, a pass, a code generator's run, or an added object."""

    name: str
    kind: StepKind
    subject: str
    """The schedule or module that it belongs to, by a name that no other in the trace has."""
    before: State | None
    """None for the first object that was added by hand."""
    after: State
    arguments: str = ""
    source: Source | None = None
    depth: int = 0
    """How many passes were running around it. A pass comes before the steps inside it."""
    duration: float | None = None
    """Seconds, without the time that tedd took; None for a step that was replayed or added."""
    error: str | None = None
    """What it raised, in one line that begins with the cause."""
    device: Device | None = None
    """The target that `findings` are for."""
    handled: bool = False
    """It raised, and the program went on."""
    code: str | None = None
    """The source that a "codegen" step generated."""
    error_in_full: str = ""
    """All that the exception said, without a stack trace."""
    built_for: Device | None = None
    """The target that TVM itself was working for, where that is known."""
    lowers: str | None = None
    """For the first pass over a TE schedule's code, the subject of that schedule."""
    number: int | None = None
    """In the life of one op or kernel, its position in the whole trace."""
    focus: tuple[Focus, ...] = ()
    """In the life of an op, only the changes that name these nodes are told."""

    @cached_property
    def changed_functions(self) -> tuple[str, ...]:
        """The functions that it changed, added or removed, the default one first."""
        old, new = self.before.digests if self.before else {}, self.after.digests
        names = [name for name in sorted({*old, *new}) if old.get(name) != new.get(name)]
        if len(names) > 1:
            names.sort(key=lambda name: name != self.after.default)
        return tuple(names)

    @property
    def changed(self) -> bool:
        """Whether TVM's own object differs after the step, even if no snapshot shows how."""
        if self.before is None or self.before.digests != self.after.digests:
            return True
        return self.before.attributes != self.after.attributes


@dataclass(frozen=True, slots=True)
class Failure:
    """The exception that left a trace's block."""

    error: str
    """In one line, as a step has it."""
    error_in_full: str = ""
    source: Source | None = None
    """The innermost line of the user's own that it passed through."""


class TraceData:
    """The data of a Trace."""

    def __init__(
        self, steps: Sequence[StepData], notes: list[str], failure: Failure | None = None
    ) -> None:
        self.steps, self.notes, self.failure = steps, notes, failure
