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

from tedd.analysis.trace.blame import LazyBlame
from tedd.errors import TeddError
from tedd.model.device import Device
from tedd.model.trace import Failure, State
from tedd.readers.failure import bug_text, cause_of
from tedd.readers.own_work import is_own_work, own_work
from tedd.recording import frames
from tedd.recording.exceptions import chain_of, failure_of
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


@dataclass(frozen=True)
class _Running:
    position: int
    started: float
    frame: FrameType | None


class Log:
    """Appends to a trace's own lists of steps and notes."""

    def __init__(
        self, steps: list[Step], notes: list[str], device: Device | None, blame: LazyBlame
    ) -> None:
        self.steps, self._notes, self._device, self._blame = steps, notes, device, blame
        self.library = Library()
        self.tracks: dict[int, Track] = {}
        """Each schedule seen, by its address."""
        self.touched: dict[Track, None] = {}
        """The schedules that were used since a pass last began or ended."""
        self.lowering: str | None = None
        """The subject of the TE schedule that TVM is about to run passes for."""
        self.owners: dict[int, Any] = {}
        """The schedule of each TE stage seen, by the stage's address."""
        self.modules: dict[int, str] = {}
        """The subject of each module seen, by the address of each of its global variables."""
        self.bugs: list[str] = []
        """Failures of our own, which the trace warns of once its block has ended."""
        self._running: list[_Running] = []
        self._last_pass: State | None = None
        self._causes: dict[int, str] = {}
        """For each step that failed, by position, what tells its exception from others.

        The exception itself cannot: on its way through C++, it is replaced by a copy.
        """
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
            self.note_gap(cause_of(error))
        except Exception as error:
            self.bugs.append(self.note_gap(bug_text(error)))
        finally:
            self._own_time += time.perf_counter() - started

    def note_gap(self, cause: str) -> str:
        note = f"Steps may be missing, as tedd failed while recording: {cause}"
        if note not in self._notes:
            self._notes.append(note)
        return note

    def new_subject(self, noun: str) -> str:
        self._counts[noun] += 1
        return f"{noun} {self._counts[noun]}"

    def rename(self, subject: str, name: str) -> None:
        for position, step in enumerate(self.steps):
            if step.subject == subject:
                self._update(position, subject=name)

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

    def modules_at_hand(self) -> list[State]:
        """Those that the running passes were given, innermost first, and the latest result."""
        given = [self.steps[running.position].after for running in reversed(self._running)]
        return [*given, self._last_pass] if self._last_pass else given

    def append(self, step: Step, error: BaseException | None = None) -> None:
        self.steps.append(replace(step, depth=self.depth, device=self._device, _blame=self._blame))
        if error is not None:
            self._fail(len(self.steps) - 1, error)

    def begin(self, step: Step) -> None:
        """Append a pass that is about to run."""
        self.append(step)
        self._running.append(_Running(len(self.steps) - 1, self.now, frames.waiting_frame()))

    def end(self, name: str, after: State) -> Step | None:
        """Complete the pass that has just returned; None if it began before the recording."""
        for level in reversed(range(self.depth)):
            if self.steps[self._running[level].position].name == name:
                self.abandon(level + 1, None)
                running, self._last_pass = self._running.pop(), after
                duration = self.now - running.started
                return self._update(running.position, after=after, duration=duration)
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
            seen = error if running.frame in crossed else None
            duration = None if seen is None else self.now - running.started
            self._update(running.position, after=reached, duration=duration)
            self._fail(running.position, seen)
            cause = self._causes.get(len(self.steps) - 1)
            if inner and (cause is None or (seen is not None and cause != cause_of(seen))):
                # The fault is in the pass's own code, after those that it ran: it must come last.
                self.steps.append(
                    replace(step, before=reached, after=reached, depth=step.depth + 1)
                )
                self._fail(len(self.steps) - 1, seen)

    def _fail(self, position: int, error: BaseException | None) -> None:
        """Until the exception is seen to leave the block, the program has gone on."""
        failure = Failure(_UNSEEN) if error is None else failure_of(error)
        self._causes[position] = "" if error is None else cause_of(error)
        self._update(
            position, error=failure.error, error_in_full=failure.error_in_full, handled=True
        )

    def end_with(self, error: BaseException) -> Step | None:
        """Mark the steps that an exception came through on its way out; return the innermost."""
        for each in chain_of(error):
            cause = cause_of(each)
            found = [position for position, known in self._causes.items() if known == cause]
            if found:
                break
        else:
            return None
        innermost = max(found)
        if each not in (error, error.__cause__) and innermost < len(self.steps) - 1:
            return None  # The program went on from it, inside its `except` clause.
        depth = self.steps[innermost].depth + 1
        for position in range(innermost, -1, -1):
            if self.steps[position].depth < depth:
                depth = self.steps[position].depth
                self._update(position, handled=False)
        return self.steps[innermost]

    def resume(self) -> None:
        """The block is entered again, so the program has gone on from whatever left it."""
        while self._causes:
            self._update(self._causes.popitem()[0], handled=True)

    def _update(self, position: int, **fields: Any) -> Step:
        self.steps[position] = replace(self.steps[position], **fields)
        return self.steps[position]
