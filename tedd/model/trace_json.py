"""A trace as JSON. Steps point at states and states at snapshots, so each is stored once."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from tedd import limits
from tedd.model import codec
from tedd.model.codec import Document, refuse
from tedd.model.device import Device
from tedd.model.graph_json import graph_document, graph_from
from tedd.model.schedule import Schedule
from tedd.model.schedule_json import schedule_document, schedule_from
from tedd.model.trace import Snapshot, Source, State, Step, StepKind, StoredState

T = TypeVar("T")


@dataclass(frozen=True)
class _Function:
    name: str
    revision: int
    """Equal for two functions of one name unless TVM's own objects differed."""
    snapshot: int | None = None
    problem: str = ""
    """Why there is no snapshot."""


@dataclass(frozen=True)
class _State:
    functions: tuple[int, ...]
    default: str | None = None
    attributes: int = 0
    """A revision, like a function's."""


@dataclass(frozen=True)
class _Step:
    name: str
    kind: StepKind
    subject: str
    before: int | None
    after: int
    arguments: str = ""
    source: Source | None = None
    depth: int = 0
    duration: float | None = None
    error: str | None = None
    device: Device | None = None


@dataclass(frozen=True)
class _Trace:
    steps: tuple[_Step, ...]
    states: tuple[_State, ...]
    functions: tuple[_Function, ...]
    snapshots: tuple[dict[str, Any], ...]
    notes: tuple[str, ...] = ()


_COPIED = ("name", "kind", "subject", "arguments", "source", "depth", "duration", "error", "device")


def trace_text(steps: Sequence[Step], notes: Sequence[str]) -> str:
    tables = _Tables()
    records = tuple(map(tables.step, steps))
    trace = _Trace(records, tuple(tables.states), tuple(tables.functions), (), tuple(notes))
    document = {"type": "Trace", "format": codec.FORMAT, **codec.encode(trace)}
    del document["snapshots"]
    # The snapshots are text already, which is how equal ones were found.
    return f'{_compact(document)[:-1]},"snapshots":[{",".join(tables.snapshots)}]}}'


def _document(snapshot: Snapshot) -> Document:
    if isinstance(snapshot, Schedule):
        return schedule_document(snapshot)
    return graph_document(snapshot)


def _compact(document: Document) -> str:
    return json.dumps(document, separators=(",", ":"))


def _number(table: dict[T, int], entry: T) -> int:
    return table.setdefault(entry, len(table))


class _Tables:
    def __init__(self) -> None:
        self.states: dict[_State, int] = {}
        self.functions: dict[_Function, int] = {}
        self.snapshots: dict[str, int] = {}
        self._revisions = {"": 0}
        self._written: dict[int, int] = {}

    def step(self, step: Step) -> _Step:
        before = self._state(step.before) if step.before else None
        copied = {name: getattr(step, name) for name in _COPIED}
        return _Step(before=before, after=self._state(step.after), **copied)

    def _state(self, state: State) -> int:
        functions = tuple(self._function(state, name) for name in state.digests)
        attributes = _number(self._revisions, state.attributes)
        return _number(self.states, _State(functions, state.default, attributes))

    def _function(self, state: State, name: str) -> int:
        revision, content = _number(self._revisions, state.digests[name]), state.read(name)
        if isinstance(content, str):
            return _number(self.functions, _Function(name, revision, problem=content))
        if id(content) not in self._written:  # Its state keeps it alive, so the id stays its own.
            self._written[id(content)] = _number(self.snapshots, _compact(_document(content)))
        return _number(self.functions, _Function(name, revision, self._written[id(content)]))


def snapshot_from(document: Document, where: str = "") -> Snapshot:
    """The Schedule or Graph that a parsed document holds."""
    if document.get("type") == "Schedule":
        return schedule_from(document, where)
    if document.get("type") != "Graph":
        refuse(f"{where}.type", 'expected "Schedule" or "Graph"')
    return graph_from(document, where)


def trace_from(document: Document) -> tuple[list[Step], list[str]]:
    """The steps and notes that a parsed document holds. Any rule broken raises."""
    if isinstance(document.get("steps"), list):
        limits.limit_nodes(len(document["steps"]), "the trace")
    trace = codec.decode(_Trace, document)
    snapshots = [snapshot_from(each, f"snapshots[{n}]") for n, each in enumerate(trace.snapshots)]
    contents = [_content(f, snapshots, f"functions[{n}]") for n, f in enumerate(trace.functions)]
    states = [
        _state_from(state, trace.functions, contents, f"states[{n}]")
        for n, state in enumerate(trace.states)
    ]
    steps: list[Step] = []
    for n, record in enumerate(trace.steps):
        steps.append(_step_from(record, states, steps[-1].depth + 1 if n else 0, f"steps[{n}]"))
    return steps, list(trace.notes)


def _entry(table: Sequence[T], number: int, where: str) -> T:
    if not 0 <= number < len(table):
        refuse(where, f"{number} leads nowhere, as its table has {len(table)} entries")
    return table[number]


def _content(function: _Function, snapshots: list[Snapshot], where: str) -> Snapshot | str:
    if function.snapshot is not None:
        return _entry(snapshots, function.snapshot, f"{where}.snapshot")
    if not function.problem:
        refuse(where, 'expected "snapshot" or "problem"')
    return function.problem


def _state_from(
    state: _State, functions: Sequence[_Function], contents: list[Snapshot | str], where: str
) -> State:
    found, digests = {}, {}
    for n, number in enumerate(state.functions):
        function = _entry(functions, number, f"{where}.functions[{n}]")
        if function.name in found:
            refuse(f"{where}.functions[{n}]", f"there are two functions {function.name[:80]!r}")
        found[function.name], digests[function.name] = contents[number], str(function.revision)
    if state.default is not None and state.default not in found:
        refuse(f"{where}.default", f"the state has no function {state.default[:80]!r}")
    return StoredState(found, digests, state.default, str(state.attributes or ""))


def _step_from(record: _Step, states: list[State], deepest: int, where: str) -> Step:
    if not 0 <= record.depth <= deepest:
        refuse(f"{where}.depth", f"expected 0 to {deepest}, found {record.depth}")
    limits.limit_nesting(record.depth, "the trace")
    if not 0 <= (record.duration or 0) < 1e12:
        refuse(f"{where}.duration", "expected a number of seconds")
    before = None if record.before is None else _entry(states, record.before, f"{where}.before")
    copied = {name: getattr(record, name) for name in _COPIED}
    return Step(before=before, after=_entry(states, record.after, f"{where}.after"), **copied)
