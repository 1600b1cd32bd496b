"""A trace as JSON: a chain of tables, so that whatever steps have in common is stored once.

A step names two states by position, a state its functions, a function its snapshot, and a
snapshot its parts. A part is one stage of a schedule or one node of a graph. All
programs share one table of the IR.
"""

import base64
import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, TypeVar

from tedd.base import limits
from tedd.base.gc_pause import gc_paused
from tedd.errors import LimitError
from tedd.formats import codec
from tedd.formats.codec import Document, refuse
from tedd.formats.graph_json import graph_document, graph_from
from tedd.formats.ir_json import IrWriter
from tedd.formats.schedule_json import schedule_document, schedule_from
from tedd.ir.node import IrNode
from tedd.model.device import Device
from tedd.model.finding import Finding
from tedd.model.schedule import ScheduleData
from tedd.model.trace import (
    Failure,
    Focus,
    Snapshot,
    Source,
    State,
    StepData,
    StepKind,
    StoredState,
    TraceData,
)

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
    faults: tuple[Finding, ...] = ()
    """Why TVM holds the module to be ill-formed."""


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
    handled: bool | None = None
    """Whether the program went on from `error`. Without it, it did from all but the last step's."""
    code: str | None = None
    error_in_full: str = ""
    built_for: Device | None = None
    lowers: str | None = None
    number: int | None = None
    """In the life of one op or kernel, its position in the whole trace."""
    focus: tuple[Focus, ...] = ()
    packed_code: str | None = None
    """In place of a long `code`: its UTF-8, compressed by zlib, in base64."""


@dataclass(frozen=True)
class _Trace:
    steps: tuple[_Step, ...]
    states: tuple[_State, ...]
    functions: tuple[_Function, ...]
    snapshots: tuple[dict[str, Any], ...]
    parts: tuple[dict[str, Any], ...]
    notes: tuple[str, ...] = ()
    failure: Failure | None = None


_EXPANDED_BYTES = 2 * limits.FILE_BYTES
"""A small file could otherwise name one large part so often that it fills the memory."""
_PARTS = {"Schedule": "stages", "Graph": "nodes"}
_CONVERTED = ("before", "after", "handled", "code", "packed_code")
_COPIED = [each.name for each in fields(_Step) if each.name not in _CONVERTED]
_LONGEST_PLAIN_CODE = 2**20
"""Characters. A model's LLVM IR would otherwise be half of the file."""


@gc_paused()
def trace_text(data: TraceData) -> str:
    tables = _Tables()
    records = tuple(map(tables.step, data.steps))
    states, functions = tuple(tables.states), tuple(tables.functions)
    trace = _Trace(records, states, functions, (), (), tuple(data.notes), data.failure)
    document = {"type": "Trace", "format": codec.FORMAT, **codec.encode(trace)}
    document |= tables.programs.table()
    del document["snapshots"], document["parts"]
    # These two are text already, which is how equal entries were found.
    snapshots, parts = ",".join(tables.snapshots), ",".join(tables.parts)
    return f'{_compact(document)[:-1]},"snapshots":[{snapshots}],"parts":[{parts}]}}'


def _compact(document: Document) -> str:
    return json.dumps(document, separators=(",", ":"))


def _number(table: dict[T, int], entry: T) -> int:
    return table.setdefault(entry, len(table))


class _Tables:
    def __init__(self) -> None:
        self.states: dict[_State, int] = {}
        self.functions: dict[_Function, int] = {}
        self.snapshots: dict[str, int] = {}
        self.parts: dict[str, int] = {}
        self.programs = IrWriter()
        self._revisions = {"": 0}
        self._written: dict[int, int] = {}

    def step(self, step: StepData) -> _Step:
        before = self._state(step.before) if step.before else None
        copied = {name: getattr(step, name) for name in _COPIED}
        handled = step.handled if step.error else None
        if step.code and len(step.code) > _LONGEST_PLAIN_CODE:
            copied["packed_code"] = base64.b64encode(zlib.compress(step.code.encode())).decode()
        else:
            copied["code"] = step.code
        return _Step(before=before, after=self._state(step.after), handled=handled, **copied)

    def _state(self, state: State) -> int:
        functions = tuple(self._function(state, name) for name in state.digests)
        attributes = _number(self._revisions, state.attributes)
        return _number(self.states, _State(functions, state.default, attributes, state.faults))

    def _function(self, state: State, name: str) -> int:
        revision, content = _number(self._revisions, state.digests[name]), state.fullest(name)
        if isinstance(content, str):
            return _number(self.functions, _Function(name, revision, problem=content))
        if id(content) not in self._written:  # Its state keeps it alive, so the id stays its own.
            self._written[id(content)] = self._snapshot(content)
        return _number(self.functions, _Function(name, revision, self._written[id(content)]))

    def _snapshot(self, snapshot: Snapshot) -> int:
        if isinstance(snapshot, ScheduleData):
            document = schedule_document(snapshot, self.programs)
        else:
            document = graph_document(snapshot, self.programs)
        key = _PARTS[document["type"]]
        document[key] = [_number(self.parts, _compact(part)) for part in document[key]]
        return _number(self.snapshots, _compact(document))


def trace_from(document: Document, nodes: Sequence[IrNode]) -> TraceData:
    """The steps and notes that a parsed document holds. Any rule broken raises."""
    if isinstance(document.get("steps"), list):
        limits.limit_nodes(len(document["steps"]), "the trace")
    trace = codec.decode(_Trace, document)
    snapshots = _snapshots_from(trace, nodes)
    contents = [_content(f, snapshots, f"functions[{n}]") for n, f in enumerate(trace.functions)]
    states = [
        _state_from(state, trace.functions, contents, f"states[{n}]")
        for n, state in enumerate(trace.states)
    ]
    steps: list[StepData] = []
    for n, record in enumerate(trace.steps):
        steps.append(_step_from(record, states, steps[-1].depth + 1 if n else 0, f"steps[{n}]"))
    steps = _with_lowers(_with_handled(steps, trace.steps))
    return TraceData(steps, list(trace.notes), trace.failure)


def _with_handled(steps: list[StepData], records: Sequence[_Step]) -> list[StepData]:
    """Where a file does not say, only the last step and the passes around it were not."""
    depth = steps[-1].depth + 1 if steps and steps[-1].error else 0
    for n, record in reversed(list(enumerate(records))):
        is_at_end, depth = record.depth < depth, min(depth, record.depth)
        if record.error and (not is_at_end if record.handled is None else record.handled):
            steps[n] = replace(steps[n], handled=True)
    return steps


def _with_lowers(steps: list[StepData]) -> list[StepData]:
    """A file without programs does not say which TE schedule a module came from. Its outputs do."""
    schedules: dict[frozenset[str], str] = {}
    seen = set()
    for n, step in enumerate(steps):
        is_first = step.kind == "pass" and step.subject not in seen and not step.lowers
        seen.add(step.subject)
        state = step.before if is_first else step.after if step.kind == "primitive" else None
        found = state.snapshot(state.default) if state else None
        if not isinstance(found, ScheduleData) or found.program:
            continue
        if found.dialect == "te":
            outputs = frozenset(t.name for s in found.stages if s.is_output for t in s.outputs)
            schedules.pop(outputs, None)
            schedules[outputs] = step.subject
        elif is_first and not any(stage.op == "block" for stage in found.stages):
            held = {tensor.name for stage in found.stages for tensor in stage.outputs}
            fitting = (schedules[each] for each in reversed(schedules) if each <= held)
            steps[n] = replace(step, lowers=next(fitting, None))
    return steps


def _snapshots_from(trace: _Trace, nodes: Sequence[IrNode]) -> list[Snapshot]:
    sized = [(part, len(_compact(part))) for part in trace.parts]
    documents, total = [], 0
    for n, document in enumerate(trace.snapshots):
        key = _PARTS.get(codec.decode(str, document.get("type"), f"snapshots[{n}].type"))
        if key is None:
            refuse(f"snapshots[{n}].type", 'expected "Schedule" or "Graph"')
        where = f"snapshots[{n}].{key}"
        numbers = codec.decode(tuple[int, ...], document.get(key), where)
        parts = [_entry(sized, number, where) for number in numbers]
        total += sum(size for _, size in parts)
        if total > _EXPANDED_BYTES:
            raise LimitError(
                f"the trace's snapshots come to over {_EXPANDED_BYTES // 2**20} MB, which is the "
                "limit; record a smaller part of the compile"
            )
        documents.append({**document, key: [dict(part) for part, _ in parts]})
    return [
        (schedule_from if each["type"] == "Schedule" else graph_from)(
            each, nodes, f"snapshots[{n}]"
        )
        for n, each in enumerate(documents)
    ]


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
    return StoredState(found, digests, state.default, str(state.attributes or ""), state.faults)


def _step_from(record: _Step, states: list[State], deepest: int, where: str) -> StepData:
    if not 0 <= record.depth <= deepest:
        refuse(f"{where}.depth", f"expected 0 to {deepest}, found {record.depth}")
    limits.limit_nesting(record.depth, "the trace")
    if not 0 <= (record.duration or 0) < 1e12:
        refuse(f"{where}.duration", "expected a number of seconds")
    before = None if record.before is None else _entry(states, record.before, f"{where}.before")
    copied = {name: getattr(record, name) for name in _COPIED}
    copied["code"] = _code_of(record, where)
    return StepData(before=before, after=_entry(states, record.after, f"{where}.after"), **copied)


def _code_of(record: _Step, where: str) -> str | None:
    if record.packed_code is None:
        return record.code
    unpacker = zlib.decompressobj()
    try:
        code = unpacker.decompress(base64.b64decode(record.packed_code), _EXPANDED_BYTES).decode()
    except (ValueError, zlib.error):
        refuse(f"{where}.packed_code", "expected text, compressed by zlib, in base64")
    if not unpacker.eof:
        refuse(f"{where}.packed_code", f"it is cut short, or over {_EXPANDED_BYTES // 2**20} MB")
    return code
