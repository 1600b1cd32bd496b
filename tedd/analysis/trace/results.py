"""Which step brought in each wrong result.

To look for one takes a lowering, so only the last state of a schedule is looked at; and only for
what shows there, as few of the earlier ones as a search needs.
"""

import bisect
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

from tedd.analysis.checks.rules import findings_of
from tedd.analysis.nest import Nest
from tedd.analysis.trace.ledger import Fault
from tedd.analysis.trace.outline import Outline
from tedd.base.progress import each_of
from tedd.model.device import Device
from tedd.model.finding import Finding
from tedd.model.schedule import stage_id
from tedd.model.trace import State

_Seen = list[tuple[Finding, set[str]]]
"""Each finding with the names of its stages."""


def wrong_results_in(state: State, name: str, device: Device | None) -> list[Finding]:
    from tedd.analysis.results.findings import wrong_results

    schedule = state.lowered(name)
    if schedule is None:
        return []
    nest = Nest(schedule)
    return wrong_results(nest, device, findings_of(nest, device))


def result_faults(outline: Outline, devices: Sequence[Device | None]) -> Iterator[Fault]:
    histories: dict[tuple[str, str], list[int]] = defaultdict(list)
    for number, step in enumerate(outline.steps):
        if step.kind in ("primitive", "added") and step.subject not in outline.dropped:
            for name in step.changed_functions:
                histories[step.subject, name].append(number)
    for (_, name), numbers in each_of(list(histories.items()), "running schedule"):
        states = [outline.steps[numbers[0]].before, *(outline.steps[n].after for n in numbers)]
        for position, first, last in _origins(states, name, devices[numbers[-1]]):
            origin = numbers[max(position - 1, 0)]
            yield Fault(first, origin, given=position == 0, latest=last, stays=True)


def _origins(
    states: Sequence[State | None], name: str, device: Device | None
) -> Iterator[tuple[int, Finding, Finding]]:
    """For each finding of the last state: the first state to have it, and how it showed there."""

    @cache
    def seen(position: int) -> _Seen | None:
        return _seen(states[position], name, device)

    final = seen(len(states) - 1) or []

    def form_at(position: int, which: int) -> Finding | None:
        """A state that cannot be run is taken to be as the one before it."""
        known = (found for n in range(position, -1, -1) if (found := seen(n)) is not None)
        return _matches(final, next(known, [])).get(which)

    def shows(which: int, position: int) -> bool:
        return form_at(position, which) is not None

    for which, (last, _) in enumerate(final):
        position = _first(partial(shows, which), len(states) - 1)
        yield position, form_at(position, which) or last, last


def _seen(state: State | None, name: str, device: Device | None) -> _Seen | None:
    schedule = state.lowered(name) if state and name in state.digests else None
    if state is None or schedule is None or schedule.failure or schedule.not_lowered:
        return None
    names = {stage_id(n): stage.name for n, stage in enumerate(schedule.stages)}
    found = (each for each in wrong_results_in(state, name, device) if each.witness)
    return [(each, {names[at] for at in each.ids if at in names}) for each in found]


def _matches(final: _Seen, earlier: _Seen) -> dict[int, Finding]:
    """A fault may change its buffer, its stage or its code on the way: the rest pairs it."""

    def likeness(one: tuple[Finding, set[str]], other: tuple[Finding, set[str]]) -> int:
        buffers = {each.witness and each.witness.buffer for each in (one[0], other[0])}
        return (len(buffers) == 1) + (one[0].code == other[0].code) + bool(one[1] & other[1])

    options = sorted(
        (-likeness(one, other), n, m)
        for n, one in enumerate(final)
        for m, other in enumerate(earlier)
    )
    found: dict[int, int] = {}
    for score, n, m in options:
        is_only = len(final) == len(earlier) == 1
        if n not in found and m not in found.values() and (score or is_only):
            found[n] = m
    return {n: earlier[m][0] for n, m in found.items()}


def _first(holds: Callable[[int], bool], last: int) -> int:
    """Where the stretch that ends at `last` begins, by ever longer strides and then by halves."""
    stride, before = 1, last - 1
    while before >= 0 and holds(before):
        last, before, stride = before, max(before - 2 * stride, 0 if before else -1), 2 * stride
    return bisect.bisect_left(range(last), True, lo=before + 1, key=holds)
