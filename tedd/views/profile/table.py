"""A profile, and two of them, as lines of text."""

import textwrap
from collections.abc import Iterator, Sequence

from tedd.analysis.running.speedups import Tally, by_kernel, tally_of, verdict
from tedd.analysis.wording import bytes_text, seconds_text
from tedd.base.phrases import and_more, counted
from tedd.model.change import Change
from tedd.model.profile import KernelCall, ProfileData
from tedd.views.columns import aligned
from tedd.views.diagram import Line

_ROWS, _KERNEL_ROWS, _WIDTH = 20, 8, 96
_FAR = 0.25
"""Calls whose sum is this far from a plain run are explained."""


def share_text(share: float) -> str:
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def summary_of(profile: ProfileData) -> list[str]:
    """What is known of the whole run, in sentences."""
    if profile.error or profile.seconds is None:
        return [f"Nothing was timed on {profile.target}. {profile.error or ''}", *profile.notes]
    total = tally_of(profile.calls).seconds
    peak = "unknown" if profile.peak_bytes is None else bytes_text(profile.peak_bytes)
    added = {None: "unknown", 0.0: "below the noise"}.get(profile.overhead)
    added = added or seconds_text(profile.overhead or 0.0)
    found = [
        f"{profile.target}: {seconds_text(profile.seconds)} ± {seconds_text(profile.spread)} a "
        f"run, the median of {profile.runs:,} · peak memory {peak}",
        f"{counted(len(profile.calls), 'call')}: {seconds_text(total)} in all · overhead of "
        f"measuring {added}",
    ]
    if total > (1 + _FAR) * profile.seconds:
        found.append(
            "The calls add up to more than a plain run. Each holds some microseconds of measuring "
            "and, on a device, of waiting; beyond that, the runs were uneven."
        )
    elif total < (1 - _FAR) * profile.seconds:
        found.append(
            "The calls add up to less than a plain run, which also spends time between them."
        )
    return [*found, *profile.notes]


def profile_lines(profile: ProfileData, *, whole: bool = False) -> list[Line]:
    """Unless `whole`, the cheapest calls of a long table are one line."""
    texts = [part for each in summary_of(profile) for part in textwrap.wrap(each, _WIDTH)]
    calls = sorted(profile.calls, key=lambda call: -call.seconds)
    most = len(calls) if whole or len(calls) <= _ROWS + 1 else _ROWS
    if calls:
        texts += "", *_call_rows(calls[:most]), *_rest(calls[most:], len(calls) - most, "call")
    if len(calls) > _ROWS + 1 and len(by_kernel(calls)) < len(calls):
        texts += "", *_kernel_rows(calls, len(calls) if whole else _KERNEL_ROWS)
    if unmatched := [call for call in calls if call.node is None]:
        texts += "", "Matched to no node:"
        texts += (f"  {name}: {tally_text(each)}" for name, each in by_kernel(unmatched).items())
    return [Line(0, text) for text in texts]


def tally_text(tally: Tally) -> str:
    calls = f" · {counted(tally.calls, 'call')}" * (tally.calls > 1)
    return f"{seconds_text(tally.seconds)} · {share_text(tally.share)}{calls}"


def _call_rows(calls: Sequence[KernelCall]) -> list[str]:
    rows = [["node", "kernel", "time", "±", "share", "operations", "bytes"]]
    for call in calls:
        work = "?" if call.operations is None else f"{call.operations:,}"
        size = "?" if call.bytes is None else bytes_text(call.bytes)
        rows.append(
            [call.node or "(unmatched)", call.kernel, *_times(tally_of([call])), work, size]
        )
    return aligned(rows, range(2, 7))


def _kernel_rows(calls: Sequence[KernelCall], most: int) -> list[str]:
    kernels = by_kernel(calls)
    shown = dict(list(kernels.items())[:most])
    rows = [[name, f"{each.calls:,}", *_times(each)] for name, each in shown.items()]
    others = [call for call in calls if call.kernel not in shown]
    table = aligned([["kernel", "calls", "time", "±", "share"], *rows], range(1, 5))
    return [*table, *_rest(others, len(kernels) - len(shown), "kernel")]


def _times(tally: Tally) -> list[str]:
    return [seconds_text(tally.seconds), seconds_text(tally.spread), share_text(tally.share)]


def _rest(calls: Sequence[KernelCall], count: int, noun: str) -> Iterator[str]:
    if calls:
        yield f"{and_more(count, noun)}: {tally_text(tally_of(calls)._replace(calls=1))}"


def comparison_lines(
    before: ProfileData, after: ProfileData, changes: Sequence[Change]
) -> list[Line]:
    old, new = (Tally(1, each.seconds or 0, each.spread, 1) for each in (before, after))
    targets = " -> ".join(dict.fromkeys((before.target, after.target)))
    peaks = [
        "unknown" if p.peak_bytes is None else bytes_text(p.peak_bytes) for p in (before, after)
    ]
    texts = [
        f"{targets}: {seconds_text(old.seconds)} -> {seconds_text(new.seconds)} a run, "
        f"{verdict(old, new) or 'which may be noise'}",
        f"{len(before.calls):,} -> {len(after.calls):,} calls · peak memory {' -> '.join(peaks)}",
    ]
    for side, own, other in (("Before", before, after), ("After", after, before)):
        texts += (f"{side}: {note}" for note in own.notes if note not in other.notes)
    texts += "", *([each.message for each in changes] or ["No kernel differs by more than noise."])
    return [Line(0, text) for text in texts]
