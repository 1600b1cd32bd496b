"""From a name on the command line to what it holds."""

import contextlib
import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from tedd.base.files import read_stream, read_text
from tedd.cli.output import format_of
from tedd.errors import FileError, InputError, TeddError
from tedd.loading.objects import take_snapshot
from tedd.loading.text import from_text
from tedd.model.trace import TraceData
from tedd.readers.tvmscript import is_tvmscript, run_tvmscript
from tedd.snapshots.graph import Graph
from tedd.snapshots.schedule import Schedule
from tedd.trace import Trace, public_trace


@dataclass(frozen=True)
class Source:
    """One input, opened."""

    content: Any
    """A snapshot, a trace, or a live TVM module."""
    function: str | None = None

    def snapshot(self, params: list[str] | None = None) -> Schedule | Graph:
        """Its snapshot. In a model, the inputs that match `params` are weights."""
        snapshot = take_snapshot(self.content, self.function)
        if not params or isinstance(snapshot, Schedule):
            return snapshot
        names = [node.name for node in snapshot.nodes if node.kind == "input"]
        matched = [name for name in names if any(fnmatchcase(name, each) for each in params)]
        return take_snapshot(snapshot, params=[*params, *matched])


def is_plain_folder(path: str) -> bool:
    """Whether `path` is a folder of separate inputs. A meta_schedule database is one input."""
    database = os.path.exists(os.path.join(path, "database_workload.json"))
    return path != "-" and os.path.isdir(path) and not database


def open_source(path: str, options: Namespace) -> Source:
    """Open a file, a meta_schedule folder or, for "-", standard input."""
    if path == "-":
        return _from_text(_standard_input(), "standard input", options)
    if os.path.isdir(path):
        return Source(Trace.replay(Path(path)), options.function)
    if format_of(path) == "onnx":
        from tedd.readers.onnx_file import import_onnx

        with _naming(path):
            return Source(import_onnx(path), options.function)
    return _from_text(read_text(path), path, options)


def _from_text(text: str, name: str, options: Namespace) -> Source:
    if is_tvmscript(text):
        with _naming(name):
            return _from_tvmscript(text, name, options)
    try:
        content = from_text(text, name, options.function)
    except InputError as error:
        if format_of(name) != "py":
            raise
        raise InputError(
            f"{name} defines no TVMScript module or function; "
            "to see what a script does with TVM, use `tedd run`"
        ) from error
    return Source(
        public_trace(content) if isinstance(content, TraceData) else content, options.function
    )


def _from_tvmscript(text: str, name: str, options: Namespace) -> Source:
    if not options.exec:
        raise InputError("it is TVMScript, which is Python code; add --exec if you trust it to run")
    # As under Python, the file may import its neighbours. What it prints is not our result.
    folder = os.path.dirname(os.path.realpath(name))
    sys.path.append(folder)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            return Source(*run_tvmscript(text, options.function))
    finally:
        sys.path.remove(folder)


def _standard_input() -> str:
    if sys.stdin is None:
        raise FileError("standard input is closed; name a file")
    try:
        return read_stream(sys.stdin.buffer, "standard input")
    except OSError as error:
        raise FileError(f"cannot read standard input: {error.strerror}; name a file") from error


@contextlib.contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except TeddError as error:
        error.args = (f"{name}: {error}",)
        raise
