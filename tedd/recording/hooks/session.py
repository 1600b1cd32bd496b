"""Watching TVM's primitives and passes as they run.

While any thread records, a few of TVM's methods are replaced by wrappers. A wrapper reports to
the logs of its own thread only, and never lets a failure of ours reach the caller.
"""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

import tvm

from tedd.recording.hooks import passes, tensorir
from tedd.recording.hooks.log import Log, thread_logs
from tedd.recording.hooks.primitives import Patch, catch_up


class _Patches:
    """Applied by the first recording in the process to start, and undone by the last to end."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._originals: list[Patch] = []

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                for owner, name, wrapper in _all_patches():
                    self._originals.append((owner, name, vars(owner)[name]))
                    setattr(owner, name, wrapper)
            self._users += 1

    def __exit__(self, *_: Any) -> None:
        with self._lock:
            self._users -= 1
            while self._originals and not self._users:
                setattr(*self._originals.pop())


_patches = _Patches()


def _all_patches() -> list[Patch]:
    found = [*passes.patches(), *tensorir.patches()]
    if hasattr(tvm.te, "create_schedule"):
        from tedd.recording.hooks import te

        found += te.patches()
    return found


@contextlib.contextmanager
def recording(log: Log) -> Iterator[None]:
    """Report to `log` what this thread does to schedules and modules."""
    logs = thread_logs()
    with contextlib.ExitStack() as undo:
        logs.append(log)
        undo.callback(_leave, logs, log)
        with log.guarded():
            undo.enter_context(_patches)
        passes.watch_context(tvm.transform.PassContext.current())
        try:
            yield
        except BaseException as error:
            with log.guarded():
                log.abandon(0, error)
            raise
        with log.guarded():
            log.abandon(0, None)
            catch_up(log)


def _leave(logs: list[Log], log: Log) -> None:
    logs.remove(log)
    if not logs:
        passes.release_contexts()
