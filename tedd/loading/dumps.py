"""A series of dumps as a trace: those of one log, or the numbered files of a folder."""

import re
from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from tedd.errors import InputError
from tedd.formats.pasted import Dump
from tedd.loading.origins import origin_of
from tedd.model.graph import GraphData
from tedd.model.schedule import ScheduleData
from tedd.model.trace import UNNAMED, Snapshot, State, StepData, StoredState, TraceData
from tedd.readers.kinds import is_live
from tedd.readers.live import read
from tedd.snapshots.either import snapshot_digest

_BANNER = re.compile(
    r"(before|after)(?: running pass)?: (?:.*?(?:pass name: |name=.))?([\w.]+)", re.I
)
_NO_WORDS = re.compile(r"\s*(?:$|# from |Access path: |\w+ = TypeVar\(|from \w+ import |[^\w]*$)")
_LOG_PREFIX = re.compile(r"^\W*(?:\d[\d:]*\] \S+:\d+: )?|\s+# from .*|[\s=*#:-]+$")
_PASS = re.compile(r"(?:before )?(?:\w+\.)*(?:[A-Z]\w*|sequential|\w*pipeline)")
_LONGEST_NAME = 80
_NOTE = (
    "These steps were read from dumps, which hold no arguments, timings or nesting of passes, and "
    "lack the sizes and races that only lowering shows."
)


class Shown(NamedTuple):
    """A program as one dump shows it."""

    name: str
    """Of the step that led to it."""
    state: State | str
    """Or why it cannot be read."""


def stored(snapshot: Snapshot) -> State:
    name = snapshot.function or UNNAMED
    return StoredState({name: snapshot}, {name: snapshot_digest(snapshot)}, name)


def state_of(content: object, path: str) -> State:
    """That of what a file holds."""
    if isinstance(content, State):
        return content
    if isinstance(content, ScheduleData | GraphData):
        return stored(content)
    if not is_live(content):
        raise InputError(f"{path} is not one program; take it out of the folder")
    return stored(read(content))


def title_of(dump: Dump[object]) -> str:
    """What the log says just above it. The printer may warn there, once for each call."""
    said = (line for line in dump.above if "No TScriptPrinterName" not in line)
    lines = [line for line in deque(said, 200) if not _NO_WORDS.match(line)]
    if banner := next(filter(None, map(_BANNER.search, reversed(lines[-3:]))), None):
        return banner[2] if banner[1].lower() == "after" else f"before {banner[2]}"
    words = _LOG_PREFIX.sub("", lines[-1][:1000])[:_LONGEST_NAME] if lines else ""
    return words or f"dump at line {dump.line}"


def trace_of(dumps: Iterable[Shown]) -> TraceData:
    steps: list[StepData] = []
    notes = [_NOTE]
    for name, state in dumps:
        if isinstance(state, str):
            notes.append(f"{name} is left out, and any next step has its changes: {state}")
            continue
        step = StepData(
            name, "pass" if _PASS.fullmatch(name) else "primitive", "dumps", None, state
        )
        before = origin_of(step, [each.after for each in reversed(steps)])
        steps.append(replace(step, before=before) if before else replace(step, kind="added"))
    if not steps:
        raise InputError(f"none of its dumps can be read. {notes[-1]}")
    return TraceData(steps, notes)
