"""Standard output and standard error: encoding, colour, error lines and the progress bar."""

import contextlib
import os
import shutil
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, TextIO

from tedd.errors import FileError, Keyword, TeddError
from tedd.render.quoting import visible

if TYPE_CHECKING:
    from tedd.views.prose import Prose

_BAR = 24


def show(text: "str | Prose") -> None:
    """Write the result to standard output. Raises BrokenPipeError once nobody reads it."""
    if sys.stdout is None:
        raise FileError("standard output is closed; save to a file with -o")
    if not isinstance(text, str) and _is_terminal(sys.stdout) and not os.environ.get("NO_COLOR"):
        from tedd.cli.colour import coloured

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
    start = "\r\x1b[K" if _is_terminal(sys.stderr) else ""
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


@contextlib.contextmanager
def progress(done: int, total: int, name: str) -> Iterator[None]:
    """Show a bar on a terminal while `name` is worked on."""
    if not _is_terminal(sys.stderr):
        yield
        return
    bar = f"[{'#' * (_BAR * done // total):<{_BAR}}] {done + 1}/{total} {one_line(name)}"
    # With wrapping off, wide characters cannot push the bar onto a second line.
    _write_aside(f"\r\x1b[?7l{bar[: shutil.get_terminal_size().columns - 1]}\x1b[?7h")
    try:
        yield
    finally:
        _write_aside("\r\x1b[K")


def _option(keyword: Keyword) -> str:
    return f"--{keyword.name}" + ("" if keyword.value is None else f" {keyword.value!r}")


def _is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty() and os.environ.get("TERM") != "dumb"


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
