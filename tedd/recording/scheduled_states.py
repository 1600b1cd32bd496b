"""A TensorIR schedule as it was at one moment."""

from dataclasses import replace
from typing import Any

from tedd.analysis.loops.history import Instruction
from tedd.model.finding import Finding
from tedd.model.schedule import ScheduleData
from tedd.model.trace import CloseUp, State
from tedd.readers.own_work import own_work
from tedd.readers.tensorir.nests import LONG, nests_of
from tedd.readers.tensorir.tracked import Tracked, live_layout
from tedd.readers.tir.live import address
from tedd.recording.close_ups import ON_LOOPS, Reached, close_ups
from tedd.recording.states import Library, ModuleState, working_function


class ScheduledState(ModuleState):
    """The module of a schedule, which also knows how its loops came about."""

    def __init__(
        self,
        sch: Any,
        library: Library,
        previous: "ScheduledState | None" = None,
        call: Instruction | None = None,
    ) -> None:
        super().__init__(sch.mod, library, working_function(sch))
        self.kernel: str | None = previous.kernel if previous else None
        """What its one function is called in the module that it was taken from."""
        self._trace, self._previous, self._call = sch.trace, previous, call
        self.next: ScheduledState | None = None
        self._reached: dict[str, Reached | None] = {}
        self._known: dict[str, Tracked] = {}
        self._snapshots: dict[tuple[str, int], ScheduleData] = (
            previous._snapshots if previous else {}
        )

    @property
    def faults(self) -> tuple[Finding, ...]:
        return ()  # A primitive changes no graph, and keeps its function well-formed.

    def read_primfunc(self, name: str) -> ScheduleData:
        key = name, address(self.live[name])
        if key not in self._snapshots:
            self._snapshots[key] = self._tracked(name).snapshot(self.kernel or name)
        return self._snapshots[key]

    def close_up(self, name: str, before: State) -> CloseUp | None:
        previous = self._previous
        if previous is not before or previous is None or not self._is_on_loops(name):
            return None
        if name not in self._reached:
            previous._look_ahead(name)
        reached = self._reached.setdefault(name, None)
        return reached.close_up if reached else None

    def is_passing(self, name: str) -> bool:
        previous, later = self._previous, self.next
        if not (
            previous and later and self.close_up(name, previous) and later.close_up(name, self)
        ):
            return False
        return not self._library.is_taken(self.live[name])

    def _is_on_loops(self, name: str) -> bool:
        """Whether a primitive on loops made this state's version of a function."""
        if not (
            self._previous and self._call and self._call.kind in ON_LOOPS and name in self.live
        ):
            return False
        return not self.live[name].same_as(self._previous.live.get(name))

    @own_work()
    def _look_ahead(self, name: str) -> None:
        """Give close-ups to the states that follow this one, as far as they can have them."""
        if len(nests_of(self.live[name])) < LONG:
            return
        states, steps, state = [], [], self.next
        while state and state._call and state._is_on_loops(name):
            states.append(state)
            steps.append((state._call, state.live[name]))
            state = state.next
        whole = self.read(name)
        if isinstance(whole, ScheduleData):
            for n, reached in enumerate(close_ups(self._tracked(name), whole, steps)):
                states[n]._reached.setdefault(name, reached)

    def _tracked(self, name: str) -> Tracked:
        pending: list[ScheduledState] = []
        state: ScheduledState | None = self
        while state and name not in state._known and name in state.live:
            pending.append(state)
            state = None if state._reached.get(name) else state._previous
        known = state._known.get(name) if state else None
        while pending:
            state = pending.pop()
            func, previous = state.live[name], state._previous
            if previous and state.close_up(name, previous) and (reached := state._reached[name]):
                if pending and pending[-1]._reached.get(name):
                    continue  # A stop between two close-ups is not read whole.
                known = Tracked(func, replace(reached.history, layout=live_layout(func)))
            else:
                known = state._following(known, func)
            state._known[name] = known
        return self._known[name]

    def _following(self, before: Tracked | None, func: Any) -> Tracked:
        if before and before.func.same_as(func):
            return before
        if before and self._call:
            return before.after(self._call, func)
        return Tracked.inferred(func, self._trace)
