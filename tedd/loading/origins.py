"""Which module a pass ran on. Dumps do not say, and one build has many.

TVM takes the kernels out of a model, finishes the host's and then goes back for the device's. Relay
lowers its kernels one by one, and joins them. To fold a constant, TVM builds a module on the side.
"""

import itertools
from collections.abc import Mapping, Sequence

from tedd.analysis.changes.steps import is_filter
from tedd.model.trace import Snapshot, State, StepData
from tedd.readers.script.module import ScriptModule


class _Gathered(State):
    """A module that was never dumped: each function as some dump has it."""

    def __init__(self, holders: Mapping[str, State], result: State) -> None:
        self._holders, self._result = holders, result
        self._digests = {name: state.digests[name] for name, state in holders.items()}

    @property
    def digests(self) -> Mapping[str, str]:
        return self._digests

    @property
    def attributes(self) -> str:
        return self._result.attributes

    @property
    def default(self) -> str | None:
        return self._result.default if self._result.default in self._holders else None

    def read(self, name: str) -> Snapshot | str:
        return self._holders[name].read(name)

    def script(self, name: str) -> Sequence[str]:
        return self._holders[name].script(name)


def origin_of(step: StepData, earlier: Sequence[State]) -> State | None:
    """What `step` started from; None for a new module. `earlier` has the last dump first."""
    state = step.after
    if not earlier:
        return None
    if not state.digests:
        return earlier[0] if is_filter(step) else state
    last = _last_version(state, earlier)
    if step.kind != "pass":
        is_renamed = len(state.digests) == len(earlier[0].digests) == 1
        return last or (earlier[0] if is_renamed else None)
    if last is None or _starts_again(last, state):
        return None
    holders = dict.fromkeys(last.digests, last)
    if (graphs := _graphs(last)) and not (_graphs(state) or is_filter(step)):
        holders = {name: last for name in holders if name not in graphs}
    for each in earlier if state.digests.keys() - holders.keys() else ():
        if each.digests.keys() <= state.digests.keys() - holders.keys():
            holders |= dict.fromkeys(each.digests, each)
    return last if holders.keys() == last.digests.keys() else _Gathered(holders, state)


def _last_version(state: State, earlier: Sequence[State]) -> State | None:
    now = state.digests
    if now.keys() <= earlier[0].digests.keys():
        return earlier[0]
    parted_from = (each for each in earlier if now.items() <= each.digests.items())
    related = (each for each in earlier if not now.keys().isdisjoint(each.digests))
    return next(itertools.chain(parted_from, related), None)


def _graphs(module: State) -> set[str]:
    functions = module.functions if isinstance(module, ScriptModule) else {}
    return {name for name, text in functions.items() if text.is_relax}


def _starts_again(last: State, state: State) -> bool:
    """Modules on the side all have one name. No pass gives a lowered kernel its blocks back."""
    if not (len(last.digests) == len(state.digests) == 1):
        return False
    was, now = (
        any("block(" in line for name in each.digests for line in each.script(name))
        for each in (last, state)
    )
    return now and not was
