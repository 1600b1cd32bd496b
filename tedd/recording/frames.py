"""What Python's call stack says about a step: who asked for it, and from which line."""

import linecache
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from types import FrameType

from tedd.model.trace import Source

_PACKAGE = __name__.partition(".")[0]
_FFI = ("tvm._ffi.", "tvm_ffi.")
_GLUE = (_PACKAGE, "tvm", "tvm_ffi", "decorator", "contextlib")


def callers() -> Iterator[FrameType]:
    """The frames above those of ours that are running, innermost first."""
    frame: FrameType | None = sys._getframe(1)
    while frame and _package(frame) == _PACKAGE:
        frame = frame.f_back
    while frame:
        yield frame
        frame = frame.f_back


def waiting_frame() -> FrameType | None:
    """The frame that called into C++, which stays on the stack as long as a pass can run."""
    return next((frame for frame in callers() if not _module(frame).startswith(_FFI)), None)


def calling_line() -> Source | None:
    """The line that called the hook, even one of TOPI or dlight."""
    return _source(next(callers(), None))


def user_line() -> Source | None:
    """The innermost line that is neither TVM's nor ours."""
    return _source(next((f for f in callers() if _package(f) not in _GLUE), None))


def raising_line(error: BaseException) -> Source | None:
    """The innermost line of a traceback that is the user's, and if possible no library's."""
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        return Source(error.filename, error.lineno, (error.text or "").strip())
    libraries = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
    # TVM adds frames for C++, which belong to no module.
    lines = [
        _line(frame, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if "__name__" in frame.f_globals and _package(frame) not in _GLUE
    ]
    own = [each for each in lines if not each.file.startswith(libraries)]
    return next(reversed(own or lines), None)


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _package(frame: FrameType) -> str:
    return _module(frame).partition(".")[0]


def _source(frame: FrameType | None) -> Source | None:
    return None if frame is None else _line(frame, frame.f_lineno)


def _line(frame: FrameType, line: int) -> Source:
    file = frame.f_code.co_filename
    return Source(file, line, linecache.getline(file, line, frame.f_globals).strip())
