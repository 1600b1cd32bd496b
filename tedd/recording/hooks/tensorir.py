"""Recording the primitives of TensorIR schedules."""

import functools
import inspect
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from tedd.model.schedule import ScheduleData
from tedd.readers.expressions import text_of
from tedd.readers.own_work import own_work
from tedd.readers.tensorir import history
from tedd.readers.tensorir.intrinsics import intrinsics_in
from tedd.readers.tensorir.stages import schedule_of
from tedd.readers.tensorir.versions import s_tir
from tedd.recording.hooks.log import Log, listeners
from tedd.recording.hooks.primitives import Patch, recorded
from tedd.recording.hooks.tracks import PrimitiveCall, Track
from tedd.recording.states import Library, ModuleState, address

_NO_PRIMITIVES = ("copy", "seed", "fork_seed", "show", "get", "get_sref", "remove_rv", "work_on")
_QUERIES = ("get_", "can_", "has_")


class _ScheduledState(ModuleState):
    """The module of a schedule, which also knows how its loops came about."""

    def __init__(
        self,
        sch: Any,
        library: Library,
        previous: "_ScheduledState | None" = None,
        call: history.Call | None = None,
    ) -> None:
        working = sch.func_working_on
        super().__init__(sch.mod, library, None if working is None else str(working.name_hint))
        self._trace, self._previous, self._call = sch.trace, previous, call
        self._histories: dict[str, history.History] = {}
        self._snapshots: dict[tuple[str, int], ScheduleData] = (
            previous._snapshots if previous else {}
        )

    def read_primfunc(self, name: str) -> ScheduleData:
        key = name, address(self.live[name])
        if key not in self._snapshots:
            self._snapshots[key] = schedule_of(self._history(name), name)
        return self._snapshots[key]

    def _history(self, name: str) -> history.History:
        pending: list[_ScheduledState] = []
        state: _ScheduledState | None = self
        while state and name not in state._histories and name in state.live:
            pending.append(state)
            state = state._previous
        known = state._histories.get(name) if state else None
        for state in reversed(pending):
            known = state._histories[name] = state._history_after(known, state.live[name])
        return self._histories[name]

    def _history_after(self, before: history.History | None, func: Any) -> history.History:
        if before and before.func.same_as(func):
            return before
        if before and self._call:
            return history.history_after(before, self._call, func)
        inferred = history.inferred_history(func)
        if self._trace is None:
            return inferred
        return replace(inferred, intrinsics=intrinsics_in(inferred.nest, self._trace))


class _TensorIrTrack(Track):
    def __init__(self, sch: Any, library: Library) -> None:
        self._sch, self._library = sch, library
        self._state = self.state = _ScheduledState(sch, library)
        self._seen = len(self._instructions())

    def title(self) -> str:
        return self._state.working or ", ".join(list(self._state.live)[:3])

    def name_of(self, value: Any) -> str | None:
        if "tvm" not in type(value).__module__:
            return None
        found = self._resolved(value)
        if found is None and type(value).__name__.endswith("RV"):
            return "a removed loop or block"
        if found is None:
            return getattr(value, "name", None)
        if hasattr(found, "loop_var"):
            return str(found.loop_var.name)
        return str(found.name_hint) if hasattr(found, "iter_vars") else text_of(found)

    def refresh(self) -> str:
        kinds = [str(instruction.kind.name) for instruction in self._new_instructions()]
        self._take(None)
        return ", ".join(kind for kind in kinds if not kind.startswith("Get"))

    def expect(self, call: PrimitiveCall) -> Callable[[], None]:
        taken = self._loop_variables([*call.args, *call.kwargs.values()])

        def advance() -> None:
            added, given = self._new_instructions(), self._loop_variables([call.result])
            self._take(history.Call(added[-1], call.name, taken, given) if added else None)

        return advance

    def _take(self, call: history.Call | None) -> None:
        state = _ScheduledState(self._sch, self._library, self._state, call)
        if state.key != self._state.key:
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
                _track_of(log, sch)

    return wrapper


def _track_of(log: Log, sch: Any) -> Track:
    if address(sch) not in log.tracks:
        log.tracks[address(sch)] = _TensorIrTrack(sch, log.library)
    return log.tracks[address(sch)]
