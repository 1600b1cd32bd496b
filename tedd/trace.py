"""The trace: what each primitive and each pass did to a program."""

import contextlib
import os
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from tedd.analysis.trace.blame import LazyBlame, lower_for_blame
from tedd.analysis.trace.outline import Outline
from tedd.base.files import StrPath, suffix_of, write_whole
from tedd.base.gc_pause import gc_paused
from tedd.base.legible import printable
from tedd.base.phrases import plural
from tedd.base.progress import progress
from tedd.errors import BugWarning, InputError, InputTypeError
from tedd.formats.trace_json import trace_text
from tedd.loading.dumps import stored
from tedd.loading.inputs import open_database
from tedd.loading.objects import take_snapshot
from tedd.model.graph import GraphData
from tedd.model.trace import State, StoredState, TraceData
from tedd.readers.installed import has_tvm
from tedd.readers.kinds import is_live, kind_of
from tedd.readers.target import read_device
from tedd.recording.exceptions import failure_of, is_failure
from tedd.recording.frames import user_line
from tedd.render.text import visible_parts
from tedd.snapshots.either import snapshot_digest
from tedd.snapshots.step import Step, public_step
from tedd.views.prose import Prose
from tedd.views.steps import listing

if TYPE_CHECKING:
    from tedd.recording.hooks.log import Log
    from tedd.recording.hooks.session import Recording

_SUFFIXES = (".json", ".html", ".txt")


class SavedError(Exception):
    """Stands for the exception that left the block of a trace that was saved and loaded."""


class Trace(TraceData):
    """Records the schedule primitives and the passes that run inside its `with` block.

    Only the thread that entered the block is recorded. The block may be entered again, to go on.

    :param target: as in `tedd.check`, for the findings of the steps.

    >>> with tedd.Trace() as trace:
    ...     outer, inner = sch.split(i, [None, 32])
    ...     sch.parallel(outer)
    >>> [step.name for step in trace.steps]
    ['split', 'parallel']
    """

    def __init__(self, target: Any = None) -> None:
        self.steps: list[Step] = []
        """In the order in which they began."""
        self.notes: list[str] = []
        """What a reader must know, such as why steps may be missing."""
        self.failure = None
        self._error: BaseException | None = None
        self._device = read_device(target)
        self._log: Log | None = None
        self._recording: Recording | None = None
        self._is_open = False
        self._blame = LazyBlame(self)

    @property
    def error(self) -> BaseException | None:
        """The exception that left the block, or None. A loaded trace has one with its text."""
        return self._error

    def __enter__(self) -> "Trace":
        if self._is_open:
            raise InputError("this trace is recording already; nest a new tedd.Trace() instead")
        if has_tvm():
            from tedd.recording.hooks.log import Log
            from tedd.recording.hooks.session import Recording

            self._log = self._log or Log(self.steps, self.notes, self._device, self._blame)
            self._recording = Recording(self._log)
        self._is_open, self._error, self.failure = True, None, None
        return self

    def __exit__(self, _kind: Any, error: BaseException | None, _traceback: Any) -> None:
        recording, self._recording, self._is_open = self._recording, None, False
        self._error = error if is_failure(error) else None
        failed = recording.end(self._error) if recording else None
        if self._error is not None:
            self.failure = failure_of(self._error, failed)
        if self._log is not None:
            # Not earlier: where warnings are errors, one inside the block would end the compile.
            bugs, self._log.bugs = self._log.bugs, []
            for bug in dict.fromkeys(bugs):
                warnings.warn(bug, BugWarning, stacklevel=2)

    def add(self, obj: Any, name: str) -> None:
        """Add a step that shows `obj`, which is anything that `tedd.snapshot` takes.

        Its changes are those since the schedule, or the model, that was last added.

        >>> trace = tedd.Trace()
        >>> trace.add(model, "imported")
        >>> trace.add(relax.transform.LegalizeOps()(model), "legalized")
        >>> trace.steps[1].changed_functions
        ('main', 'add', 'conv2d')
        """
        if not isinstance(name, str):
            raise InputTypeError(f"a step's name is a string, not {type(name).__name__}")
        state = _state_of(obj)
        is_model = any(isinstance(state.read(each), GraphData) for each in state.digests)
        subject = "added models" if is_model else "added schedules"
        before = next((s.after for s in reversed(self.steps) if s.subject == subject), None)
        if before and StoredState in (type(before), type(state)):
            before, state = _by_snapshots(before), _by_snapshots(state)
        step = Step(name, "added", subject, before, state, source=user_line(), device=self._device)
        if self._log is None:
            self.steps.append(public_step(step, self._blame))
        else:
            self._log.append(step)

    @classmethod
    def replay(cls, sch: Any, initial: Any = None, *, target: Any = None) -> "Trace":
        """The steps of schedules that were made with nothing recording.

        :param sch: a TensorIR schedule; a TE schedule created under `te.keep_schedule_record`; or
            the folder of a meta_schedule database, for the best record of each workload.
        :param initial: the module or PrimFunc that a TensorIR schedule was made from.
        :param target: as in `tedd.check`. A database's records name their own.

        >>> outer, inner = sch.split(i, [None, 32])
        >>> print(tedd.Trace.replay(sch, initial=func))
        -- schedule 1 (C)
        0  split(loop=i, factors=[None, 32], ...)
               C: i (1024) split into i_0 (32) x i_1 (32)
        1 step.
        """
        trace = cls(target)
        if not isinstance(sch, str | os.PathLike):
            kind_of(sch)
            from tedd.recording.replays import replay_schedule

            trace._fill(TraceData(replay_schedule(sch, initial, trace._device), []))
            return trace
        if initial is not None:
            raise InputError("a database holds its own initial modules; leave out initial=")
        trace._fill(open_database(sch, trace._device))
        return trace

    def _fill(self, data: TraceData) -> None:
        self.steps = [public_step(step, self._blame) for step in data.steps]
        self.notes, self.failure = data.notes, data.failure
        if data.failure:
            self._error = SavedError(data.failure.error_in_full or data.failure.error)

    def follow(self, name: str) -> "Trace":
        """The life of one op or kernel: only the steps that touch it, from import to its code.

        :param name: a function's name at any step; a node's, as a graph shows it; or an op that
            the model has only one of.

        >>> with tedd.Trace() as trace:
        ...     lowered = relax.transform.LegalizeOps()(model)
        >>> [change.message for change in trace.follow("nn.conv2d").steps[0].changes]
        ['main: conv2d lowered to call_tir conv2d', 'conv2d: function added']
        """
        from tedd.analysis.trace.lives import Lives
        from tedd.views.followed import followed

        if not isinstance(name, str):
            raise InputTypeError(f"follow takes a name, not {type(name).__name__}")
        with self._working(f"Following {name}"):
            lives = Lives(Outline(self.steps))
            return public_trace(followed(self, lives, lives.named(name)))

    def text(self, *, unchanged: bool = False) -> str:
        """The list of steps. With `unchanged`, also the passes that changed nothing."""
        return str(self._prose(unchanged))

    def to_json(self) -> str:
        """The trace as JSON text, which `tedd.load` reads back with no TVM."""
        with self._working("Saving the trace"):
            lower_for_blame(self.steps)
            return trace_text(self)

    @property
    def html(self) -> str:
        """The trace as one HTML page, which needs nothing else."""
        from tedd.render.page.documents import trace_page

        with self._working("Writing the page"):
            return trace_page(self, self._blame.current(), self.text())

    def save(self, path: StrPath) -> None:
        """Write the trace as .json (for `tedd.load`), .html or .txt, whole or not at all."""
        suffix = suffix_of(path, _SUFFIXES)
        if suffix == ".txt":
            write_whole(path, self.text() + "\n")
        else:
            write_whole(path, self.html if suffix == ".html" else self.to_json())

    def explore(self) -> None:
        """Step through the trace: inline in a notebook, and elsewhere in the browser."""
        from tedd.render.display import explore

        explore(self.html)

    def _prose(self, unchanged: bool = False) -> Prose:
        with self._working("Listing the steps"):
            return visible_parts(listing(self, self._blame.current(), unchanged))

    @contextlib.contextmanager
    def _working(self, doing: str) -> Iterator[None]:
        with progress(doing), gc_paused(), self._blame.memo.in_use():
            yield

    def _repr_html_(self) -> str:
        from tedd.render.page.embedding import frame

        return frame(self.html)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """IPython in a terminal shows the text."""
        printer.text(self.text())

    def __str__(self) -> str:
        return printable(self.text())

    def __repr__(self) -> str:
        return f"<tedd.Trace: {len(self.steps)} {plural('step', len(self.steps))}>"


def _state_of(obj: Any) -> State:
    if is_live(obj) and kind_of(obj) == "module":
        from tedd.recording.states import Library, ModuleState

        return ModuleState(obj, Library())
    return stored(take_snapshot(obj))


def _by_snapshots(state: State) -> State:
    """A state to compare with one that TVM's own objects are no longer there for."""
    contents = {name: state.read(name) for name in state.digests}
    digests = {name: snapshot_digest(content) for name, content in contents.items()}
    return StoredState(contents, digests, state.default, faults=state.faults)


def public_trace(data: TraceData) -> Trace:
    trace = Trace()
    trace._fill(data)
    return trace
