"""What Python's call stack says about a step: who asked for it, and from which line."""

import linecache
import sys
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


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _package(frame: FrameType) -> str:
    return _module(frame).partition(".")[0]


def _source(frame: FrameType | None) -> Source | None:
    if frame is None:
        return None
    file, line = frame.f_code.co_filename, frame.f_lineno
    return Source(file, line, linecache.getline(file, line, frame.f_globals).strip())
