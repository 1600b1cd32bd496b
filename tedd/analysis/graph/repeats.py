"""Blocks that repeat back to back, like the layers of a transformer.

Equal ops, attributes and types only propose a repeat. Its rounds must then be wired alike: each
reads the round before it, values that all share, or weights of its own, at the same places.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import accumulate, groupby
from operator import eq
from typing import NamedTuple

from tedd.model.graph import LEAVES, GraphData, Node

_PERIODS_TRIED = 16
_CONTEXTS = (1, 8, 64)
"""A round may hold no op that is unique in it, but it holds a stretch that is."""
_FEWEST_SAVED = 2


class Repeat(NamedTuple):
    rounds: Sequence[Sequence[int]]
    """The nodes of each round, with all that they hold but no inputs or constants."""


def find_repeats(graph: GraphData) -> list[Repeat]:
    """Repeats that do not overlap, in program order. Those that save most are chosen first."""
    finder = _Finder(graph)
    free = bytearray([1]) * len(finder.nodes)
    found = []
    runs = [run for period in _periods(finder.tokens) for run in _runs(finder.tokens, period)]
    for start, end, period in sorted(
        runs, key=lambda r: (-((r[1] - r[0]) // r[2] - 1) * r[2], r[2])
    ):
        for first, last in _stretches(free[start:end], start):
            for at, count in finder.confirmed(first, last, period):
                free[at : at + count * period] = bytes(count * period)
                starts = range(at, at + count * period, period)
                found.append(
                    Repeat([[n.index for n in finder.nodes[s : s + period]] for s in starts])
                )
    return sorted(found)


def _periods(tokens: Sequence[int]) -> list[int]:
    """The commonest distances between equal stretches of tokens."""
    gaps: Counter[int] = Counter()
    for width in _CONTEXTS:
        last: dict[Hashable, int] = {}
        for position in range(len(tokens) - width + 1):
            stretch = tokens[position : position + width]
            if stretch in last:
                gaps[position - last[stretch]] += 1
            last[stretch] = position
    return [gap for gap, _ in gaps.most_common(_PERIODS_TRIED)]


def _stretches(flags: Sequence[int], offset: int) -> Iterator[tuple[int, int]]:
    for flag, group in groupby(flags):
        length = len(list(group))
        if flag:
            yield offset, offset + length
        offset += length


def _runs(tokens: Sequence[int], period: int) -> Iterator[tuple[int, int, int]]:
    for start, end in _stretches(list(map(eq, tokens, tokens[period:])), 0):
        if end - start >= period:
            yield start, end + period, period


class _Round(NamedTuple):
    wiring: list[int]
    """For each thing read: its place in the round, or the complement of that in `outer`."""
    outer: list[int]


class _Finder:
    def __init__(self, graph: GraphData) -> None:
        self.graph = graph
        self.nodes = [node for node in graph.nodes if node.kind not in LEAVES]
        self.places = {node.index: n for n, node in enumerate(self.nodes)}
        self.depths = [0] * len(graph.nodes)
        for node in self.nodes:
            self.depths[node.index] = self.depths[node.inside[0]] + 1 if node.inside else 0
        numbers: dict[Hashable, int] = {}
        self.tokens = tuple(numbers.setdefault(self.token(n), len(numbers)) for n in self.nodes)
        changes = [0] * (len(self.nodes) + 1)
        for place, node in enumerate(self.nodes):
            if readers := graph.readers[node.index]:
                changes[place + 1] += 1
                changes[max(place, self.places[readers[-1]]) + 1] -= 1
        self.crossing = list(accumulate(changes))
        """How many values are alive just before each place."""

    def token(self, node: Node) -> Hashable:
        labels = tuple(body.label for body in node.bodies)
        what = (node.kind, node.op, node.callee, len(node.inputs), labels)
        return what, repr(sorted(node.attrs.items())), node.type, self.depths[node.index]

    def confirmed(self, start: int, end: int, period: int) -> Iterator[tuple[int, int]]:
        """Where each repeat starts in a stretch of periodic tokens, and its number of rounds."""
        if end - start < 2 * period:
            return
        start = min(range(start, start + period), key=lambda at: self.cost(at, end, period))
        starts = range(start, end - period + 1, period)
        rounds = [self.round(at, period) for at in starts]
        links = [self.link(*pair, period) for pair in zip(starts, rounds, rounds[1:], strict=False)]
        position = first_free = 0
        for link, group in groupby(links):
            last = position + len(list(group))
            first = max(position, first_free)
            if link is not None and (last - first) * period >= _FEWEST_SAVED:
                yield starts[first], last - first + 1
                first_free = last + 1
            position = last

    def cost(self, at: int, end: int, period: int) -> tuple[int, int, int]:
        """Rounds are best cut outside any body, so that most fit, where fewest values cross."""
        return (
            self.depths[self.nodes[at].index],
            -((end - at) // period),
            self.crossing[at + period],
        )

    def round(self, start: int, period: int) -> _Round:
        wiring = []
        outer: dict[int, int] = {}
        for node in self.nodes[start : start + period]:
            wiring.append(node.inside[1] if node.inside else 0)
            for source in (*node.inputs, *[body.result for body in node.bodies]):
                place = self.places.get(source, -1) - start
                wiring.append(
                    place if 0 <= place < period else ~outer.setdefault(source, len(outer))
                )
        return _Round(wiring, list(outer))

    def link(self, start: int, first: _Round, second: _Round, period: int) -> Hashable:
        """How a round leads to the next; None unless that one is truly its repeat."""
        middle, end = start + period, start + 2 * period
        if first.wiring != second.wiring or not self.is_whole(start, middle, end):
            return None
        feeds: list[int | str] = []
        for old, new in zip(first.outer, second.outer, strict=True):
            before, after = self.graph.nodes[old], self.graph.nodes[new]
            if old == new:
                feeds.append("shared")
            elif before.type != after.type:
                return None
            elif start <= self.places.get(new, -1) < middle:
                feeds.append(self.places[new] - start)
            elif self.is_own(before, start, middle) and self.is_own(after, middle, end):
                if (before.kind, before.attrs) != (after.kind, after.attrs):
                    return None
                feeds.append("own")
            else:
                return None
        escapes = [
            (place - start, reader)
            for place in range(start, middle)
            for reader in self.graph.readers[self.nodes[place].index]
            if not start <= self.places[reader] < end
        ]
        chained = any(type(feed) is int for feed in feeds)
        returned = start <= self.places.get(self.graph.result, -1) < middle
        return (tuple(feeds), tuple(escapes)) if chained and not returned else None

    def is_whole(self, start: int, middle: int, end: int) -> bool:
        """Whether both rounds are in one body, and the second cuts no node from what it holds."""
        first = self.nodes[start]
        cut = (
            end < len(self.nodes) and self.depths[self.nodes[end].index] > self.depths[first.index]
        )
        return first.inside == self.nodes[middle].inside and not cut

    def is_own(self, node: Node, start: int, end: int) -> bool:
        readers = self.graph.readers[node.index]
        within = start <= self.places[readers[0]] and self.places[readers[-1]] < end
        return node.kind in LEAVES and within
