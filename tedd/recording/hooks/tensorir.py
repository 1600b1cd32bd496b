"""Recording the primitives of TensorIR schedules."""

import functools
import inspect
import itertools
from collections.abc import Callable, Iterable
from typing import Any

from tedd.analysis.loops.history import Instruction
from tedd.model.trace import UNNAMED
from tedd.readers.own_work import own_work
from tedd.readers.tensorir.replay import rv_text
from tedd.readers.tensorir.tracked import instruction_of
from tedd.readers.tir.live import address
from tedd.readers.versions import s_tir
from tedd.recording.hooks.log import Log, listeners
from tedd.recording.hooks.primitives import Patch, recorded
from tedd.recording.hooks.tracks import PrimitiveCall, Track
from tedd.recording.scheduled_states import ScheduledState
from tedd.recording.states import ModuleState
from tedd.recording.titles import title_of

_NO_PRIMITIVES = ("copy", "seed", "fork_seed", "show", "get", "get_sref", "remove_rv", "work_on")
_QUERIES = ("get_", "can_", "has_")


class _TensorIrTrack(Track):
    def __init__(self, sch: Any, log: Log) -> None:
        self._sch, self._library = sch, log.library
        self._first = self._state = self.state = ScheduledState(sch, log.library)
        self._first.kernel = _kernel_name(self._first, log)
        log.library.arrivals.append(self._first)
        self._seen = len(self._instructions())
        self._worked_on: dict[str | None, None] = {}

    def title(self) -> str:
        self._worked_on[self._state.working] = None
        return self._first.kernel or title_of(self._first.live, *self._worked_on)

    def has_moved_on(self) -> bool:
        return self._state.working not in self._worked_on

    def name_of(self, value: Any) -> str | None:
        if "tvm" not in type(value).__module__:
            return None
        found = self._resolved(value)
        if found is None and type(value).__name__.endswith("RV"):
            return "a removed loop or block"
        if found is None:
            return getattr(value, "name", None)
        return rv_text(found)

    def refresh(self) -> str:
        kinds = [str(instruction.kind.name) for instruction in self._new_instructions()]
        self._take(None)
        return ", ".join(kind for kind in kinds if not kind.startswith("Get"))

    def expect(self, call: PrimitiveCall) -> Callable[[], None]:
        taken = self._loop_variables([*call.args, *call.kwargs.values()])

        def advance() -> None:
            added, given = self._new_instructions(), self._loop_variables([call.result])
            self._take(instruction_of(added[-1], call.name, taken, given) if added else None)

        return advance

    def _take(self, call: Instruction | None) -> None:
        state = ScheduledState(self._sch, self._library, self._state, call)
        if state.key != self._state.key:
            self._state.next = state
            self._state = self.state = state

    def _instructions(self) -> Any:
        trace = self._sch.trace
        return () if trace is None else trace.insts

    def _new_instructions(self) -> list[Any]:
        instructions = self._instructions()
        start, self._seen = self._seen, len(instructions)
        return [instructions[n] for n in range(start, self._seen)]

    def _resolved(self, value: Any) -> Any:
        try:
            return self._sch.get(value)
        except Exception:  # TVM raises many types. The primitive is about to say what is wrong.
            return None

    def _loop_variables(self, values: Iterable[Any]) -> list[Any]:
        listed = [each if _is_sequence(each) else [each] for each in values]
        loops = [each for part in listed for each in part if type(each).__name__ == "LoopRV"]
        return [loop.loop_var for loop in map(self._resolved, loops) if loop is not None]


def _kernel_name(state: ModuleState, log: Log) -> str | None:
    """`Schedule(func)` calls any function "main". Its own module knows better."""
    if list(state.live) != [UNNAMED]:
        return None
    (body,) = state.bodies
    latest = (track.state for track in itertools.islice(reversed(log.touched), 1))
    for other in (*log.modules_at_hand(), *latest):
        if isinstance(other, ModuleState) and body in other.bodies:
            name = other.kernel if isinstance(other, ScheduledState) else other.bodies[body]
            if name not in (None, UNNAMED):
                return name
    return None


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple) or type(value).__name__ == "Array"


def patches() -> list[Patch]:
    schedule = s_tir.Schedule
    found: list[Patch] = [
        (schedule, name, recorded(method, name, _track_of, query=name.startswith(_QUERIES)))
        for name, method in vars(schedule).items()
        if inspect.isfunction(method) and not name.startswith("_") and name not in _NO_PRIMITIVES
    ]
    return [*found, (schedule, "__init__", _then_follow(schedule.__init__))]


def _then_follow(original: Callable[..., None]) -> Callable[..., None]:
    """dlight has C++ change a schedule before it calls any primitive."""

    @functools.wraps(original)
    def wrapper(sch: Any, /, *args: Any, **kwargs: Any) -> None:
        with own_work():
            original(sch, *args, **kwargs)
        for log in listeners():
            with log.guarded():
                log.touched[_track_of(log, sch)] = None

    return wrapper


def _track_of(log: Log, sch: Any) -> Track:
    if address(sch) not in log.tracks:
        log.tracks[address(sch)] = _TensorIrTrack(sch, log)
    return log.tracks[address(sch)]
