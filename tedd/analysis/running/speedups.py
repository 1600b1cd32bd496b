"""Two profiles side by side, kernel by kernel."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from tedd.analysis.wording import seconds_text
from tedd.base.groups import grouped
from tedd.base.phrases import counted
from tedd.model.change import Change
from tedd.model.profile import KernelCall, ProfileData

_SPREADS = 3
_LEAST_PART = 0.1
"""Two processes differ by more than the runs of one do."""


class Tally(NamedTuple):
    """The time of some calls together."""

    calls: int
    seconds: float
    spread: float
    share: float


def tally_of(calls: Sequence[KernelCall]) -> Tally:
    """A busy machine slows all calls of a run alike, so their spreads add up."""
    sums = (math.fsum(getattr(each, name) for each in calls) for name in Tally._fields[1:])
    return Tally(len(calls), *sums)


def by_kernel(calls: Sequence[KernelCall]) -> dict[str, Tally]:
    """The costliest first."""
    found = {name: tally_of(each) for name, each in grouped(calls, lambda c: c.kernel).items()}
    return dict(sorted(found.items(), key=lambda item: -item[1].seconds))


def verdict(old: Tally, new: Tally) -> str:
    """Such as "2.1x faster"; empty if the difference may be noise."""
    least, most = sorted((old.seconds, new.seconds))
    if most - least <= max(_SPREADS * (old.spread + new.spread), _LEAST_PART * least):
        return ""
    ratio = f"{most / least:.{2 if most < 10 * least else 0}f}x " if least else ""
    return ratio + ("faster" if new.seconds < old.seconds else "slower")


def time_changes(before: ProfileData, after: ProfileData) -> tuple[Change, ...]:
    """What cost or saved the most comes first."""
    old, new, found = by_kernel(before.calls), by_kernel(after.calls), []
    for name in {**old, **new}:
        one, other = (each.get(name, tally_of(())) for each in (old, new))
        if not (one.calls and other.calls):
            kind, only = ("added", other) if other.calls else ("removed", one)
            text = f"{kind}, {seconds_text(only.seconds)} in {counted(only.calls, 'call')}"
        else:
            words = verdict(one, other)
            calls = f"{one.calls:,} -> {other.calls:,} calls" * (one.calls != other.calls)
            if not words and not calls:
                continue
            kind = "calls" if not words else "faster" if other.seconds < one.seconds else "slower"
            times = f"{seconds_text(one.seconds)} -> {seconds_text(other.seconds)}"
            text = ", ".join(filter(None, [times, words, calls]))
        change = Change(kind, f"{name}: {text}", _ids(before, name), _ids(after, name))
        found.append((abs(other.seconds - one.seconds), change))
    return tuple(change for _, change in sorted(found, key=lambda each: -each[0]))


def _ids(profile: ProfileData, kernel: str) -> tuple[str, ...]:
    names = dict.fromkeys(c.node for c in profile.calls if c.kernel == kernel and c.node)
    return tuple(profile.graph.find(name).id for name in names) if profile.graph else ()
