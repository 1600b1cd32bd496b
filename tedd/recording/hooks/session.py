"""Watching TVM's primitives and passes as they run.

While any thread records, a few of TVM's methods are replaced by wrappers. A wrapper reports to
the logs of its own thread only, and never lets a failure of ours reach the caller.
"""

import contextlib
import threading
from typing import Any

import tvm

from tedd.recording.hooks import codegen, passes, tensorir
from tedd.recording.hooks.log import Log, thread_logs
from tedd.recording.hooks.primitives import Patch, catch_up
from tedd.snapshots.step import Step


class _Patches:
    """Applied by the first recording in the process to start, and undone by the last to end."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._undo = contextlib.ExitStack()

    def __enter__(self) -> None:
        with self._lock, contextlib.ExitStack() as undo:
            if not self._users:
                for owner, name, wrapper in _all_patches():
                    undo.callback(setattr, owner, name, vars(owner)[name])
                    setattr(owner, name, wrapper)
                undo.enter_context(codegen.watching_generators())
                self._undo = undo.pop_all()
            self._users += 1

    def __exit__(self, *_: Any) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._undo.close()


_patches = _Patches()


def _all_patches() -> list[Patch]:
    found = [*passes.patches(), *tensorir.patches(), *codegen.patches()]
    if hasattr(tvm.te, "create_schedule"):
        from tedd.recording.hooks import te

        found += te.patches()
    return found


class Recording:
    """Reports to a log what this thread does to schedules and modules, from now until `end`."""

    def __init__(self, log: Log) -> None:
        self._log, self._logs = log, thread_logs()
        self._undo = contextlib.ExitStack()
        self._logs.append(log)
        self._undo.callback(self._logs.remove, log)
        with log.guarded():
            log.resume()
            self._undo.callback(passes.release_contexts, log)
            self._undo.enter_context(_patches)
        passes.watch_context(tvm.transform.PassContext.current())

    def end(self, error: BaseException | None) -> Step | None:
        """Stop. If `error` has left the block, return the step that raised it, if one did."""
        log, failed = self._log, None
        with self._undo, log.guarded():
            if thread_logs() is not self._logs:
                log.note_gap("the block went on in another thread than the one that entered it")
            log.abandon(0, error)
            failed = None if error is None else log.end_with(error)
            if failed is None:  # Otherwise it must stay last.
                catch_up(log, log.tracks.values())
        return failed
