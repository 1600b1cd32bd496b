"""Which lines of two listings correspond."""

import re
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby
from typing import Literal

from tedd.analysis.changes.sequences import common_ends
from tedd.views.listing import CodeLine, Listing, Passage

_CONTEXT = 3
_FEWEST_FOLDED = 24
_FEWEST_ON_REQUEST = 2
_MOST_PAIRS = 250_000
"""Of lines that are compared each with each. Past it, the commonest lines anchor nothing."""
_NUMBERS = re.compile(r"\d+")
_WORDS = re.compile(r"[\w.']+|.", re.DOTALL)

_LIKENESSES: tuple[Callable[[CodeLine], Hashable], ...] = (
    lambda line: line.text,
    lambda line: line.text.partition(" in " if line.tone else "[")[0].partition(" = ")[0],
    lambda line: _NUMBERS.sub("", line.text),
    lambda line: line.text.partition(" ")[0],
)
"""What two lines must share to stand side by side. Each is tried on what those before it left."""


def passages(
    before: Listing, after: Listing, named: Iterable[str], fold: bool | None
) -> list[Passage]:
    """`named` has the ids in `after` that changes are about.

    Indentation is no difference: a new loop would else change all that it holds.
    """
    old, new, first = before.lines, after.lines, after.first_lines()
    touched = {first[key] for key in named if key in first}
    said = [
        {n: [mark[1:] for mark in marks] for n, marks in side.marks_by_line().items()}
        for side in (before, after)
    ]

    def kind_of(pair: tuple[int, int]) -> Literal["same", "named", "changed"]:
        a, b = old[pair[0]], new[pair[1]]
        if a.text != b.text or a.margin != b.margin or said[0].get(pair[0]) != said[1].get(pair[1]):
            return "changed"
        return "named" if pair[1] in touched else "same"

    found = []
    for left, right, are_paired in _aligned(old, new, range(len(old)), range(len(new)), 0):
        if not are_paired:
            found.append(Passage(left, right, "replaced"))
            continue
        for kind, run in groupby(zip(left, right, strict=True), kind_of):
            i, j = zip(*run, strict=True)
            found.append(Passage(range(i[0], i[-1] + 1), range(j[0], j[-1] + 1), kind))
    if fold is False or (fold is None and all(passage.kind == "same" for passage in found)):
        return found
    fewest = _FEWEST_ON_REQUEST if fold else _FEWEST_FOLDED
    return [part for passage in found for part in _folded(passage, said[1], fewest)]


def differing(old: str, new: str) -> tuple[range, range]:
    """The characters of each text between the words that both begin and end with."""
    a, b = _WORDS.findall(old), _WORDS.findall(new)
    head, tail = common_ends(a, b)
    start, rest = len("".join(a[:head])), len("".join(a[len(a) - tail :]))
    return range(start, len(old) - rest), range(start, len(new) - rest)


def _aligned(
    old: Sequence[CodeLine], new: Sequence[CodeLine], left: range, right: range, level: int
) -> Iterator[tuple[range, range, bool]]:
    """Lines of both sides, and whether they correspond one to one."""
    if not (left and right) or level == len(_LIKENESSES):
        yield from [(left, right, False)] if left or right else []
        return
    like = _LIKENESSES[level]
    a, b = [like(old[n]) for n in left], [like(new[n]) for n in right]
    i = j = 0
    for start, other, size in _matches(a, b):
        yield from _aligned(old, new, left[i:start], right[j:other], level + 1)
        i, j = start + size, other + size
        yield left[start:i], right[other:j], True


def _matches(a: list[Hashable], b: list[Hashable]) -> list[tuple[int, int, int]]:
    """Runs of equal items: where each starts on both sides, and its size. The last ends both."""
    head, tail = common_ends(a, b)
    a, b = a[head : len(a) - tail], b[head : len(b) - tail]
    middle = SequenceMatcher(None, a, b, autojunk=len(a) * len(b) > _MOST_PAIRS)
    runs = [(head + i, head + j, size) for i, j, size in middle.get_matching_blocks()[:-1]]
    return [(0, 0, head), *runs, (head + len(a), head + len(b), tail)]


def _folded(passage: Passage, marked: Container[int], fewest: int) -> Iterator[Passage]:
    """Lines that are the same fold, but for those near a change or a mark."""
    left, right, kind = passage
    if kind != "same":
        yield passage
        return
    wanted = [n for n in range(len(left)) if right[n] in marked]
    done = 0
    for above, below in zip([-1, *wanted], [*wanted, len(left)], strict=True):
        start, end = above + 1 + _CONTEXT, below - _CONTEXT
        if end - start >= fewest:
            yield Passage(left[done:start], right[done:start], "same")
            yield Passage(left[start:end], right[start:end], "far")
            done = end
    yield Passage(left[done:], right[done:], "same")
