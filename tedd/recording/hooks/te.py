"""Recording the primitives of TE schedules."""

import functools
import gc
import inspect
from collections.abc import Callable, Hashable
from typing import Any

import tvm
from tvm import te

from tedd.errors import TeddError
from tedd.ir.printer import text_of
from tedd.model.trace import State
from tedd.readers.tir.expressions import lift_expr
from tedd.readers.tir.live import address
from tedd.recording.digests import digest_of
from tedd.recording.hooks.log import Log, listeners
from tedd.recording.hooks.primitives import Patch, recorded
from tedd.recording.hooks.tracks import PrimitiveCall, Track
from tedd.recording.te_states import TeState, output_names, stages_text

_SCHEDULE_PRIMITIVES = ("cache_read", "cache_write", "rfactor", "create_group")
_INLINERS = ("AutoInlineInjective", "AutoInlineElemWise", "AutoInlineBroadcast")
_UNSERIALISED = ("set_store_predicate", "rolling_buffer")
"""What these set is lost in a copy, and only shows when the schedule itself is lowered."""


class _TeTrack(Track):
    def __init__(self, schedule: Any, known: dict[Hashable, State]) -> None:
        self.schedule, self._known = schedule, known
        self._hidden = 0
        self._take(stages_text(schedule))

    def title(self) -> str:
        return output_names(self.schedule)

    def arguments(self, receiver: Any, call: PrimitiveCall) -> str:
        given = super().arguments(receiver, call)
        if not isinstance(receiver, te.Stage):
            return given
        return ", ".join(filter(None, [self.name_of(receiver), given]))

    def name_of(self, value: Any) -> str | None:
        if isinstance(value, te.Stage):
            return "group" if value.op is None else str(value.op.name)
        if isinstance(value, tvm.tir.IterVar):
            return str(value.thread_tag or value.var.name)
        if isinstance(value, te.Tensor | te.tensor.Operation | te.tensor_intrin.TensorIntrin):
            return str(value.name)
        return text_of(lift_expr(value)) if isinstance(value, tvm.ir.PrimExpr) else None

    def refresh(self) -> str:
        text = stages_text(self.schedule)
        if digest_of(text) != self._digest:
            self._take(text)
        return ""

    def expect(self, call: PrimitiveCall) -> Callable[[], None]:
        self._hidden += call.name in _UNSERIALISED
        return lambda: self._take(stages_text(self.schedule))

    def _take(self, text: str) -> None:
        """Equal kernels go through equal states, each of which is then read only once."""
        self._digest = digest_of(text)
        state = TeState(self.schedule, text, self._hidden)
        self.state = self._known.setdefault(self._digest, state) if state.is_its_text else state


def patches() -> list[Patch]:
    methods = vars(te.Stage).items()
    found: list[Patch] = [
        (te.Stage, name, recorded(method, name, _track_of_stage))
        for name, method in methods
        if inspect.isfunction(method) and not name.startswith("_")
    ]
    for owner, names in ((te.Schedule, _SCHEDULE_PRIMITIVES), (te.schedule, _INLINERS)):
        known = [name for name in names if name in vars(owner)]
        found += [(owner, name, recorded(vars(owner)[name], name, _track_of)) for name in known]
    return [*found, (te.Schedule, "__getitem__", _noting_owner(te.Schedule.__getitem__))]


def _noting_owner(original: Callable[..., Any]) -> Callable[..., Any]:
    """A stage does not know its schedule, so `s[C]` is the moment to learn it."""

    @functools.wraps(original)
    def wrapper(schedule: Any, key: Any) -> Any:
        stage = original(schedule, key)
        for log in listeners():
            log.owners[address(stage)] = schedule
        return stage

    return wrapper


def _track_of(log: Log, schedule: Any) -> Track:
    if address(schedule) not in log.tracks:
        log.tracks[address(schedule)] = _TeTrack(schedule, log.library.te_states)
    return log.tracks[address(schedule)]


def _track_of_stage(log: Log, stage: Any) -> Track:
    if address(stage) not in log.owners:
        # It came from `s.stages`, or before the recording began. Its schedule is alive somewhere.
        for obj in gc.get_objects():
            if issubclass(type(obj), te.Schedule):
                log.owners.update({address(each): obj for each in (*obj.stages, *obj.groups)})
    if address(stage) not in log.owners:
        raise TeddError("a primitive was called on a stage whose schedule Python does not hold")
    return _track_of(log, log.owners[address(stage)])
