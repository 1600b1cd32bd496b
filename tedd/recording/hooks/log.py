"""The steps that one trace has heard of, and the passes that are still running."""

import contextlib
import threading
import time
import traceback
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from types import FrameType
from typing import Any

from tedd.errors import TeddError
from tedd.model.device import Device
from tedd.model.trace import State
from tedd.readers.failure import bug_text, cause_of
from tedd.readers.own_work import is_own_work, own_work
from tedd.recording import frames
from tedd.recording.hooks.tracks import Track
from tedd.recording.states import Library
from tedd.snapshots.step import Step

_UNSEEN = "it raised an exception, which was caught before tedd could see it"
_local = threading.local()


def thread_logs() -> list["Log"]:
    """The logs that this thread has open."""
    logs: list[Log] = vars(_local).setdefault("logs", [])
    return logs


def listeners() -> list["Log"]:
    """The logs that should hear of the call that a hook has caught."""
    logs = thread_logs()
    return list(logs) if logs and not is_own_work() else []


def error_text(error: BaseException) -> str:
    cause, kind = cause_of(error), type(error).__name__
    return cause if cause.startswith(kind) else f"{kind}: {cause}"


@dataclass(frozen=True)
class _Running:
    position: int
    started: float
    frame: FrameType | None


class Log:
    """Appends to a trace's own lists of steps and notes."""

    def __init__(self, steps: list[Step], notes: list[str], device: Device | None) -> None:
        self.steps, self._notes, self._device = steps, notes, device
        self.library = Library()
        self.tracks: dict[int, Track] = {}
        """Each schedule seen, by its address."""
        self.owners: dict[int, Any] = {}
        """The schedule of each TE stage seen, by the stage's address."""
        self.modules: dict[int, str] = {}
        """The subject of each module seen, by the address of each of its global variables."""
        self.bugs: list[str] = []
        """Failures of our own, which the trace warns of once its block has ended."""
        self._running: list[_Running] = []
        self._counts: Counter[str] = Counter()
        self._own_time = 0.0
        self.now = 0.0
        """Inside `guarded`, the time by a clock that stands still while tedd works."""

    @contextlib.contextmanager
    def guarded(self) -> Iterator[None]:
        """Around all our work in the user's compile: no failure there may reach their code."""
        started = time.perf_counter()
        self.now = started - self._own_time
        try:
            with own_work():
                yield
        except TeddError as error:
            self._note_gap(error_text(error))
        except Exception as error:
            self.bugs.append(self._note_gap(bug_text(error)))
        finally:
            self._own_time += time.perf_counter() - started

    def _note_gap(self, cause: str) -> str:
        note = f"Steps may be missing, as tedd failed while recording: {cause}"
        if note not in self._notes:
            self._notes.append(note)
        return note

    def new_subject(self, noun: str) -> str:
        self._counts[noun] += 1
        return f"{noun} {self._counts[noun]}"

    @property
    def depth(self) -> int:
        """The number of running passes.

        TVM does not tell an instrument that a pass has raised. One whose caller has left the
        stack must have.
        """
        if self._running and self in thread_logs():
            alive = {None, *frames.callers()}
            self.abandon(sum(running.frame in alive for running in self._running), None)
        return len(self._running)

    def append(self, step: Step) -> None:
        self.steps.append(replace(step, depth=self.depth, device=self._device))

    def begin(self, step: Step) -> None:
        """Append a pass that is about to run."""
        self.append(step)
        self._running.append(_Running(len(self.steps) - 1, self.now, frames.waiting_frame()))

    def end(self, name: str, after: State) -> Step | None:
        """Complete the pass that has just returned; None if it began before the recording."""
        for level in reversed(range(self.depth)):
            if self.steps[self._running[level].position].name == name:
                self.abandon(level + 1, None)
                running = self._running.pop()
                return self._update(running, after=after, duration=self.now - running.started)
        return None

    def abandon(self, depth: int, error: BaseException | None) -> None:
        """Mark the passes at `depth` and deeper as failed: with `error`, if it came from them."""
        crossed = (
            {frame for frame, _ in traceback.walk_tb(error.__traceback__)}
            if error is not None
            else ()
        )
        while len(self._running) > depth:
            running = self._running.pop()
            step, *inner = self.steps[running.position :]
            reached = next((s for s in reversed(inner) if s.subject == step.subject), step).after
            if error is not None and running.frame in crossed:
                text, duration = error_text(error), self.now - running.started
            else:
                text, duration = _UNSEEN, None
            failed = self._update(running, after=reached, error=text, duration=duration)
            if inner and inner[-1].error is None:
                # The fault is in the pass's own code, after those that it ran: it must come last.
                rest = replace(failed, before=reached, duration=None, depth=failed.depth + 1)
                self.steps.append(rest)

    def _update(self, running: _Running, **fields: Any) -> Step:
        self.steps[running.position] = replace(self.steps[running.position], **fields)
        return self.steps[running.position]
