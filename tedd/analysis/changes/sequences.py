"""Pairing the items of two sequences, in about linear time."""

from bisect import bisect_left
from collections.abc import Hashable, Iterator, Sequence

from tedd.base.groups import grouped

_RUN = 3
"""Equal tokens in a row that show two sequences to be in step again."""
_REACH = 24
"""The most tokens that are skipped, on both sides together, to find such a run."""


def common_ends(old: Sequence[Hashable], new: Sequence[Hashable]) -> tuple[int, int]:
    """How many tokens both begin with, and how many of the rest both end with."""
    most = min(len(old), len(new))
    start = next((n for n in range(most) if old[n] != new[n]), most)
    return start, next((n for n in range(most - start) if old[~n] != new[~n]), most - start)


def equal_tokens(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[tuple[int, int]]:
    """The positions of equal tokens in any order. Where they repeat, those of a common start and
    a common end go together first.
    """
    start, end = common_ends(old, new)
    pairs = [(n, n) for n in range(start)]
    waiting = grouped(range(start, len(new) - end), new.__getitem__)
    for token, places in grouped(range(start, len(old) - end), old.__getitem__).items():
        pairs += zip(places, waiting.get(token, ()), strict=False)
    return pairs + [(len(old) - n, len(new) - n) for n in range(end, 0, -1)]


def out_of_order(ranks: Sequence[int]) -> list[int]:
    """The fewest positions without which `ranks` rises."""
    tails: list[int] = []
    previous = []
    for position, rank in enumerate(ranks):
        length = bisect_left(tails, rank, key=ranks.__getitem__)
        previous.append(tails[length - 1] if length else -1)
        tails[length : length + 1] = [position]
    kept, position = set(), tails[-1] if tails else -1
    while position >= 0:
        kept.add(position)
        position = previous[position]
    return [position for position in range(len(ranks)) if position not in kept]


def in_step(old: Sequence[Hashable], new: Sequence[Hashable]) -> Iterator[tuple[int, int]]:
    """The positions of equal tokens, in two sequences that differ by short edits."""
    skips = [(a, total - a) for total in range(_REACH) for a in range(total + 1)]
    i = j = 0
    while i + _RUN <= len(old) and j + _RUN <= len(new):
        for a, b in skips:
            if old[i + a : i + a + _RUN] == new[j + b : j + b + _RUN]:
                i, j = i + a, j + b
                break
        else:
            i, j = i + _REACH // 2, j + _REACH // 2
            continue
        while i < len(old) and j < len(new) and old[i] == new[j]:
            yield i, j
            i, j = i + 1, j + 1
