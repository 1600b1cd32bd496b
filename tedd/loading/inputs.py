"""The one loader: `tedd.load`, paths given to the API, and the command all come here."""

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from tedd.base.files import StrPath, format_of, path_text, read_text
from tedd.base.gc_pause import gc_paused
from tedd.errors import InputError, TeddError
from tedd.formats import codec
from tedd.formats.codec import refuse
from tedd.formats.ir_json import nodes_in
from tedd.formats.kinds import is_database, text_kind
from tedd.model.device import Device
from tedd.model.schedule import ScheduleData
from tedd.readers.installed import has_tvm

if TYPE_CHECKING:
    from tedd.model.graph import GraphData
    from tedd.model.memory import MemoryFigures
    from tedd.model.trace import TraceData


class Opened(NamedTuple):
    """What one input holds."""

    content: Any
    """The data of a snapshot or of a trace, or a live TVM module."""
    function: str | None = None
    """The function to take from it."""


def open_path(path: StrPath, function: str | None = None, *, execute: bool | None = None) -> Opened:
    """Open a file, or the folder of a meta_schedule database. Errors name the path.

    :param execute: the command's `--exec`. The API has no such switch, and leaves it None.
    """
    name = path_text(path)
    if is_database(name):
        return Opened(open_database(name, None), function)
    if format_of(name) != "onnx":
        return open_text(read_text(name), name, function, execute=execute)
    from tedd.readers.onnx_file import import_onnx

    with _naming(name):
        return Opened(import_onnx(name), function)


def open_text(
    text: str, name: str, function: str | None = None, *, execute: bool | None = None
) -> Opened:
    """Open snapshot or trace JSON, Relay text or TVMScript, which came from `name`."""
    kind = text_kind(text)
    if kind == "tvmscript":
        with _naming(name):
            return _from_tvmscript(text, name, function, execute)
    try:
        with _naming(name), gc_paused():
            content = (
                _from_document(codec.parse(text)) if kind == "json" else _relay(text, function)
            )
    except InputError as error:
        if format_of(name) != "py":
            raise
        raise InputError(
            f"{name} defines no TVMScript module or function; "
            "to see what a script does with TVM, use `tedd run`"
        ) from error
    return Opened(content, function)


def open_database(folder: StrPath, device: Device | None) -> "TraceData":
    """The steps of each workload's best record."""
    if not has_tvm():
        raise InputError("replaying a database needs the TVM that wrote it; install that TVM")
    from tedd.recording.database import replay_database

    return replay_database(folder, device)


def _relay(text: str, function: str | None) -> "GraphData":
    if not text.strip():
        raise InputError("it is empty; pass snapshot or trace JSON, or Relay text")
    from tedd.readers.relay_text.reader import read_relay_text

    return read_relay_text(text, function)


def _from_document(
    document: dict[str, Any],
) -> "ScheduleData | GraphData | TraceData | MemoryFigures":
    kind = document.get("type")
    if kind == "Schedule":
        from tedd.formats.schedule_json import schedule_from

        return schedule_from(document, nodes_in(document))
    if kind == "Trace":
        from tedd.formats.trace_json import trace_from

        return trace_from(document, nodes_in(document))
    if kind == "Accesses":
        from tedd.formats.memory_json import figures_from

        return figures_from(document)
    if kind != "Graph":
        refuse("type", 'expected "Schedule", "Graph" or "Trace", as in a file that tedd saved')
    from tedd.formats.graph_json import graph_from

    return graph_from(document, nodes_in(document))


def _from_tvmscript(text: str, name: str, function: str | None, execute: bool | None) -> Opened:
    if execute is None:
        raise InputError(
            "it is TVMScript, which is Python code, and is not run; if you trust it, import it and "
            "pass its module, or save a snapshot with `tedd draw --exec FILE -o snapshot.json`"
        )
    if not execute:
        raise InputError("it is TVMScript, which is Python code; add --exec if you trust it to run")
    from tedd.readers.tvmscript import run_tvmscript

    # As under Python, the file may import its neighbours. What it prints is not our result.
    folder = os.path.dirname(os.path.realpath(name))
    sys.path.append(folder)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            return Opened(*run_tvmscript(text, function))
    finally:
        sys.path.remove(folder)


@contextlib.contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except TeddError as error:
        error.blame(name)
        raise
