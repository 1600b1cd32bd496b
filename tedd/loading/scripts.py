"""Opening TVMScript. It is parsed; only the command's `--exec` has it run."""

import contextlib
import os
import sys
import textwrap
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

from tedd.formats.pasted import Dump
from tedd.loading.dumps import Shown, title_of, trace_of
from tedd.readers.installed import has_tvm
from tedd.readers.script.module import AlreadyRead, ScriptModule
from tedd.readers.script.reader import ScriptReader
from tedd.readers.script.syntax import OnlyRunning

_library: ContextVar[AlreadyRead | None] = ContextVar("functions read", default=None)


@contextlib.contextmanager
def sharing_work() -> Iterator[None]:
    """For the files of a series, most of whose functions are the same from one to the next."""
    token = _library.set({})
    try:
        yield
    finally:
        _library.reset(token)


def open_script(
    text: str, name: str, function: str | None, *, execute: bool
) -> tuple[Any, str | None]:
    """The module or the trace that `text` holds, and the function to take from it."""
    try:
        reader = ScriptReader(text, name, _library.get())
        if len(reader.dumps) > 1 and not reader.file.is_program:
            logged = reader.logged(reader.dumps)
            return trace_of(Shown(title_of(d), d.content) for d in logged), function
        if not (execute and has_tvm() and reader.is_runnable):
            module, left = reader.module(function)
            for each in module.functions if execute else ():
                module.function(each)
            return module, left
    except OnlyRunning:
        if not execute:
            raise
    return _run(textwrap.dedent(text), name, function)


def modules_among_relay(text: str, name: str) -> tuple[list[Dump[ScriptModule]], str]:
    """The TVMScript modules of a log that also has Relay, and the log with their lines blank.

    A PrimFunc that is in no such module is part of a Relay one.
    """
    reader = ScriptReader(text, name)
    modules = [each for each in reader.file.definitions if each.kind == "module"]
    lines = text.split("\n")
    for each in modules:
        lines[each.start : each.end] = [""] * (each.end - each.start)
    return reader.logged([[each] for each in modules]), "\n".join(lines)


def _run(text: str, name: str, function: str | None) -> tuple[Any, str | None]:
    from tedd.readers.script.running import run_tvmscript

    # As under Python, the file may import its neighbours. What it prints is not our result.
    folder = os.path.dirname(os.path.realpath(name))
    sys.path.append(folder)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            return run_tvmscript(text, function)
    finally:
        sys.path.remove(folder)
