"""The one loader: `tedd.load`, paths given to the API, and the command all come here."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tedd.base.files import StrPath, format_of, path_text, read_text
from tedd.base.gc_pause import gc_paused
from tedd.errors import FileError, InputError, TeddError, naming
from tedd.formats import codec
from tedd.formats.codec import refuse
from tedd.formats.ir_json import nodes_in
from tedd.formats.kinds import (
    OF_NO_KIND,
    has_script_module,
    is_database,
    is_json,
    numbered_files,
    text_kind,
)
from tedd.formats.pasted import Dump, cleaned
from tedd.model.device import Device
from tedd.readers.installed import has_tvm

if TYPE_CHECKING:
    from tedd.model.candidates import CandidatesData
    from tedd.model.graph import GraphData
    from tedd.model.trace import State, TraceData


class Opened(NamedTuple):
    """What one input holds."""

    content: Any
    """The data of a snapshot or of a trace, a module of TVMScript, or a live TVM object."""
    function: str | None = None
    """The function to take from it."""


def open_path(path: StrPath, function: str | None = None, *, execute: bool = False) -> Opened:
    """Open a file, a folder of numbered dumps, or a meta_schedule database. Errors name the path.

    :param execute: the command's `--exec`. The API has no such switch.
    """
    name = path_text(path)
    if is_database(name):
        return Opened(open_database(name, None), function)
    if os.path.isdir(name):
        if not (files := numbered_files(name)):
            raise FileError(
                f"cannot read {name}: it is a folder, and no series of numbered dumps such as "
                "0_start.py and 1_split.py; number its files so, or pass one of them"
            )
        with naming(name):
            return Opened(_open_series(files, execute), function)
    if format_of(name) != "onnx":
        return open_text(read_text(name), name, function, execute=execute)
    from tedd.readers.onnx_file import import_onnx

    with naming(name):
        return Opened(import_onnx(name), function)


def open_text(
    text: str, name: str, function: str | None = None, *, execute: bool = False
) -> Opened:
    """Open JSON, Relay text or TVMScript, which came from `name`."""
    with naming(name), gc_paused():
        text = text if is_json(text) else cleaned(text)
        kind = text_kind(text, format_of(name))
        if kind == "json":
            return Opened(_from_document(codec.parse(text)), function)
        if kind == "relay":
            return Opened(_relay(text, name, function), function)
        if kind == "unknown":
            return Opened(_bare_expression(text, function), function)
        if kind == "tvm json":
            from tedd.readers.tvm_json import load_tvm_json

            return Opened(load_tvm_json(text), function)
    from tedd.loading.scripts import open_script

    with naming(name):
        return Opened(*open_script(text, name, function, execute=execute))


def _open_series(files: Sequence[tuple[str, str]], execute: bool) -> "TraceData":
    from tedd.loading import dumps
    from tedd.loading.scripts import sharing_work

    def shown(step: str, path: str) -> dumps.Shown:
        try:
            content = open_path(path, execute=execute).content if os.path.isfile(path) else None
            return dumps.Shown(step, dumps.state_of(content, path))
        except TeddError as error:  # One file must not cost the whole trace.
            return dumps.Shown(step, str(error))

    with sharing_work():
        return dumps.trace_of(shown(*each) for each in files)


def open_database(folder: StrPath, device: Device | None) -> "TraceData":
    """The steps of each workload's best record."""
    _need_tvm()
    from tedd.recording.database import replay_database

    return replay_database(folder, device)


def open_candidates(folder: StrPath) -> "CandidatesData":
    """Every record of a database."""
    _need_tvm()
    from tedd.readers.tensorir.candidates import read_candidates

    return read_candidates(folder)


def _need_tvm() -> None:
    if not has_tvm():
        raise InputError("replaying a database needs the TVM that wrote it; install that TVM")


def _relay(text: str, name: str, function: str | None) -> "GraphData | TraceData":
    from tedd.loading import dumps
    from tedd.readers.relay_text.logs import defines_again, relay_dumps
    from tedd.readers.relay_text.reader import read_relay_text

    def state(dump: str) -> "State | str":
        try:
            return dumps.stored(read_relay_text(dump, function))
        except TeddError as error:  # One dump must not cost the whole trace.
            return str(error)

    modules: Sequence[Dump[State | str]] = ()
    if has_script_module(text):  # As in the log of relay.build, which goes on to lower.
        from tedd.loading.scripts import modules_among_relay

        modules, text = modules_among_relay(text, name)
    if not modules and not defines_again(text):
        return read_relay_text(text, function)
    relay = (
        Dump(state("\n" * (each.line - 1) + each.content), each.above, each.line)
        for each in relay_dumps(text)
    )
    logged = sorted([*relay, *modules], key=lambda each: each.line)
    return dumps.trace_of(dumps.Shown(dumps.title_of(each), each.content) for each in logged)


def _bare_expression(text: str, function: str | None) -> "GraphData":
    """Relay with no variable, such as `add(1f, 2f)`, has no mark but that it parses."""
    from tedd.readers.relay_text.reader import read_relay_text

    try:
        graph = read_relay_text(text, function)
    except InputError as error:
        raise InputError(OF_NO_KIND) from error
    if not any(node.kind == "constant" or node.attrs for node in graph.nodes):
        raise InputError(OF_NO_KIND)  # Any word parses, as the name of an operator.
    return graph


def _from_document(
    document: dict[str, Any],
) -> object:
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
    if kind == "Profile":
        from tedd.formats.profile_json import profile_from

        return profile_from(document)
    if kind == "Candidates":
        from tedd.formats.candidates_json import candidates_from

        return candidates_from(document, nodes_in(document))
    if kind == "Culprit":
        from tedd.formats.culprit_json import culprit_from

        return culprit_from(document)
    if kind != "Graph":
        refuse("type", 'expected "Schedule", "Graph" or "Trace", as in a file that tedd saved')
    from tedd.formats.graph_json import graph_from

    return graph_from(document, nodes_in(document))
