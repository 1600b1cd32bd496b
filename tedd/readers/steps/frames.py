"""What Python's call stack says about a step: who asked for it, and from which line."""

import linecache
import sys
from collections.abc import Iterator
from types import FrameType

from tedd.model.trace import Source

_HOOKS = ("tedd.readers.steps.recording", __name__)
_PASSES = "tedd.readers.steps.recording.passes"
"""Its wrappers stand around whole compiles, so what runs under them is still the user's."""
_FFI = ("tvm._ffi.", "tvm_ffi.")
_GLUE = ("tedd", "tvm", "tvm_ffi", "decorator", "contextlib")


def callers() -> Iterator[FrameType]:
    """The frames above the hook that is running, innermost first."""
    frame: FrameType | None = sys._getframe(1)
    while frame and _module(frame).startswith(_HOOKS):
        frame = frame.f_back
    while frame:
        yield frame
        frame = frame.f_back


def is_own_work() -> bool:
    """Whether this call is part of a snapshot, or of a primitive that is being recorded already.

    Snapshots run passes and make schedules too, and the user may take one at any time.
    """
    modules = map(_module, callers())
    return any(name.startswith("tedd.readers") and name != _PASSES for name in modules)


def waiting_frame() -> FrameType | None:
    """The frame that called into C++, which stays on the stack as long as a pass can run."""
    return next((frame for frame in callers() if not _module(frame).startswith(_FFI)), None)


def calling_line() -> Source | None:
    """The line that called the hook, even one of TOPI or dlight."""
    return _source(next(callers(), None))


def user_line() -> Source | None:
    """The innermost line that is neither TVM's nor ours."""
    return _source(next((f for f in callers() if _module(f).split(".")[0] not in _GLUE), None))


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _source(frame: FrameType | None) -> Source | None:
    if frame is None:
        return None
    file, line = frame.f_code.co_filename, frame.f_lineno
    return Source(file, line, linecache.getline(file, line, frame.f_globals).strip())
