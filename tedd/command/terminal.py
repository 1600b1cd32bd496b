"""Standard output and standard error: encoding, colour, error lines and the progress bar."""

import contextlib
import os
import sys
from typing import TYPE_CHECKING, TextIO

from tedd.base.progress import is_terminal
from tedd.errors import FileError, Keyword, TeddError
from tedd.render.quoting import visible

if TYPE_CHECKING:
    from tedd.views.prose import Prose

_BAR = 24


def show(text: "str | Prose") -> None:
    """Write the result to standard output. Raises BrokenPipeError once nobody reads it."""
    if sys.stdout is None:
        raise FileError("standard output is closed; save to a file with -o")
    if not isinstance(text, str) and is_terminal(sys.stdout) and not os.environ.get("NO_COLOR"):
        from tedd.command.colour import coloured

        text = coloured(text)
    try:
        _write(sys.stdout, str(text).removesuffix("\n") + "\n")
    except OSError as error:
        # Python would flush what is left as it exits, and complain again.
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            raise
        raise FileError(
            f"cannot write to standard output: {error.strerror}; make room, or send it elsewhere"
        ) from error


def say(message: str) -> None:
    """Write one line to standard error, in place of the progress bar if there is one."""
    start = "\r\x1b[K" if is_terminal(sys.stderr) else ""
    _write_aside(f"{start}tedd: {one_line(message)}\n")


def one_line(text: str) -> str:
    """A name or message with nothing in it that a terminal would act on."""
    return visible(text).replace("\n", "\\n")


def error_line(error: Exception) -> str:
    """The cause of an error, with the library's keywords spelled as the command's options."""
    if isinstance(error, TeddError):
        return "".join(_option(part) if isinstance(part, Keyword) else part for part in error.parts)
    if isinstance(error, MemoryError):
        return "out of memory; narrow the request with --function or --focus"
    from tedd.readers.failure import bug_text

    return bug_text(error)


def bar(done: int, total: int, name: str) -> str:
    """The progress bar while `name` is worked on."""
    return f"[{'#' * (_BAR * done // total):<{_BAR}}] {done + 1}/{total} {one_line(name)}"


def _option(keyword: Keyword) -> str:
    if isinstance(keyword.value, dict):
        sizes = (
            f"{n}={'x'.join(map(str, s)) if isinstance(s, tuple) else s}"
            for n, s in keyword.value.items()
        )
        return f"--{keyword.name} {','.join(sizes)}"
    return f"--{keyword.name}" + ("" if keyword.value is None else f" {keyword.value!r}")


def _write_aside(text: str) -> None:
    """With standard error gone there is nowhere to complain, and the exit code still tells."""
    if sys.stderr is not None:
        with contextlib.suppress(OSError):
            _write(sys.stderr, text)


def _write(stream: TextIO, text: str) -> None:
    """Files and pipes get UTF-8 in every locale, as with -o. A terminal gets what it can show."""
    unsent = memoryview(
        text.encode(stream.encoding if stream.isatty() else "utf-8", "backslashreplace")
    )
    stream.flush()
    while unsent:  # Under `python -u`, one write may take only a part.
        unsent = unsent[stream.buffer.write(unsent) :]
    stream.buffer.flush()
