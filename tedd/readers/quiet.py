"""Keeping TVM's C++ log off the user's terminal while tedd asks it something."""

import contextlib
import os
import re
import threading
from collections.abc import Iterator
from typing import IO

# Bound inference logs a whole op that has an unused output, which can take several lines.
_LOG_LINE = re.compile(
    rb"^\[\d\d:\d\d:\d\d\] \S+:\d+: (not in feed graph consumer = compute\((?s:.*?), attrs=)?.*\n",
    re.MULTILINE,
)
_lock = threading.RLock()


@contextlib.contextmanager
def without_tvm_log() -> Iterator[None]:
    """Drop TVM's log lines. What other threads write to stderr meanwhile is passed on after."""
    with _lock, contextlib.ExitStack() as stack:
        try:
            log = stack.enter_context(_scratch_file())
            stderr = stack.enter_context(open(os.dup(2), "wb"))
        except OSError:  # With no stderr or no temporary folder, noise is the lesser evil.
            yield
            return
        os.dup2(log.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr.fileno(), 2)
            log.seek(0)
            stderr.write(_LOG_LINE.sub(b"", log.read()))


def _scratch_file() -> IO[bytes]:
    if hasattr(os, "memfd_create"):  # Linux's needs no folder, and costs a tenth of the time.
        return open(os.memfd_create("tvm-log"), "r+b", buffering=0)
    import tempfile

    return tempfile.TemporaryFile(buffering=0)


def _unlock_after_fork() -> None:
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock_after_fork)
