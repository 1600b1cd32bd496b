"""The lines of TVMScript that differ, for functions whose snapshots show no change."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from tedd.analysis.changes.arrows import arrow, quoted
from tedd.model.change import Change


def text_changes(was: Sequence[str], now: Sequence[str]) -> tuple[Change, ...]:
    """For two functions that are known to differ, so it is never empty. A text may be missing."""
    if not (was and now):
        return (Change("changed", "changed, in a way that its snapshots do not show"),)
    was, now = ([line.strip() for line in lines] for lines in (was, now))
    found = tuple(Change("changed", text) for text in _edits(was, now))
    return found or (Change("changed", "changed, though no line of its TVMScript differs"),)


def _edits(was: Sequence[str], now: Sequence[str]) -> Iterator[str]:
    for tag, a, b, c, d in SequenceMatcher(None, was, now).get_opcodes():
        if tag == "replace" and b - a == d - c:
            yield from map(arrow, was[a:b], now[c:d])
        elif tag != "equal":
            yield from (f"{quoted(line)} removed" for line in was[a:b])
            yield from (f"{quoted(line)} added" for line in now[c:d])
