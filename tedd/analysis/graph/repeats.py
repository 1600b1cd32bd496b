"""Blocks that repeat back to back, like the layers of a transformer.

Equal ops, attributes and types only propose a repeat. Its rounds must then be wired alike: each
reads the round before it, values that all share, or weights of its own, at the same places.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from itertools import accumulate, groupby
from operator import eq
from typing import NamedTuple

from tedd.analysis.graph.modules import block_of, module_paths, range_text, stem_of_path
from tedd.analysis.graph.order import Reads, stream_order
from tedd.analysis.graph.sharing import shared_values
from tedd.model.graph import LEAVES, GraphData, Node

_PERIODS_TRIED = 16
_CONTEXTS = (1, 8, 64)
"""A round may hold no op that is unique in it, but it holds a stretch that is."""
_FEWEST_SAVED = 2
_MOST_IN_TURN = 8
"""Layers that look alike may take turns, as between a local and a global mask."""


class Repeat(NamedTuple):
    rounds: Sequence[Sequence[int]]
    """The nodes of each round, with all that they hold but no inputs or constants. Those of the
    first are in program order, perhaps with others between, and the later ones correspond."""
    paths: Sequence[Sequence[str]] = ()
    """The modules that each round is, if the model tells."""

    def some(self, start: int, end: int) -> "Repeat":
        """The repeat of these rounds."""
        first = self.rounds[start]
        order = sorted(range(len(first)), key=first.__getitem__)
        rounds = [[members[n] for n in order] for members in self.rounds[start:end]]
        return Repeat(rounds, self.paths[start:end])

    @property
    def title(self) -> str:
        """Such as "encoder.layer.0 to 5"; empty if there are no paths."""
        return range_text([path for paths in self.paths for path in paths])


def find_repeats(graph: GraphData, without: Collection[int] = ()) -> list[Repeat]:
    """Repeats that do not overlap, in program order, as if the nodes `without` were not there."""
    reads = {
        node.index: [
            source
            for value in (*node.inputs, *[body.result for body in node.bodies])
            if (source := graph.source(value, node.index)) not in without
        ]
        for node in graph.nodes
        if node.kind not in LEAVES and node.index not in without
    }
    paths = module_paths(graph)
    numbers: dict[Hashable, int] = {}
    tokens = {n: numbers.setdefault(_token(graph, graph.nodes[n]), len(numbers)) for n in reads}
    shared = shared_values(graph, reads, tokens)
    finder = _Finder(graph, reads, tokens, paths, shared)
    found = finder.repeats()
    # What the later rounds share was computed within the first, which therefore looked different.
    if more := finder.sharing - shared:
        again = _Finder(graph, reads, tokens, paths, shared | more).repeats()
        found = max(again, found, key=_folded)
    return sorted(found)


def _folded(repeats: Sequence[Repeat]) -> int:
    return sum(len(members) for repeat in repeats for members in repeat.rounds[1:])


def _token(graph: GraphData, node: Node) -> Hashable:
    labels = tuple(body.label for body in node.bodies)
    is_unpacked = node.kind == "item" and graph.nodes[node.inputs[0]].kind in ("weight", "input")
    attrs = "" if is_unpacked else repr(sorted(node.attrs.items()))
    types = node.type, *[graph.nodes[n].type for n in graph.filled.get(node.index, ())]
    return node.kind, node.op, node.callee, len(node.inputs), labels, attrs, types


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


def _saved(repeats: Sequence[range]) -> int:
    return sum((len(starts) - 1) * starts.step for starts in repeats)


def _are_whole(paths: Sequence[Sequence[str]]) -> bool:
    """Whether each round is a numbered module, or some of one list, that no other has part of."""
    names = [name for each in paths for name in each]
    alike = all(len(set(map(stem_of_path, each))) == 1 for each in paths)
    return alike and len(set(names)) == len(names) and all(names)


class _Round(NamedTuple):
    wiring: list[int]
    """For each thing read: its place in the round, or the complement of that in `outer`."""
    outer: list[int]


class _Finder:
    def __init__(
        self,
        graph: GraphData,
        reads: Reads,
        tokens: Mapping[int, int],
        paths: Mapping[int, str],
        shared: Collection[int],
    ) -> None:
        self.graph, self.reads = graph, reads
        self.nodes = [graph.nodes[index] for index in stream_order(graph, reads, shared)]
        self.places = {node.index: n for n, node in enumerate(self.nodes)}
        self.paths = [paths.get(node.index, "") for node in self.nodes]
        self.depths = [0] * len(graph.nodes)
        self.readers: dict[int, list[int]] = {}
        """For each value, the places that read it, in order."""
        for place, node in enumerate(self.nodes):
            self.depths[node.index] = self.depths[node.inside[0]] + 1 if node.inside else 0
            for source in set(reads[node.index]):
                self.readers.setdefault(source, []).append(place)
        deepest = max(self.depths, default=0) + 1
        self.tokens = tuple(tokens[n.index] * deepest + self.depths[n.index] for n in self.nodes)
        changes = [0] * (len(self.nodes) + 1)
        lasts = [0] * (len(self.nodes) + 1)
        for place, node in enumerate(self.nodes):
            if node.index in self.readers and node.index not in shared:
                lasts[place + 1] = max(place, self.readers[node.index][-1])
                changes[place + 1] += 1
                changes[lasts[place + 1] + 1] -= 1
        self.reach = [last - place for place, last in enumerate(accumulate(lasts, max))]
        """How far on the values that are alive just before each place are read."""
        self.crossing = list(accumulate(changes))
        """How many values are alive just before each place."""
        self.sharing: set[int] = set()
        """The computed values that rounds which are wired alike share."""

    def repeats(self) -> list[Repeat]:
        """Those that save most are chosen first."""
        free = bytearray([1]) * len(self.nodes)
        found = []
        runs = [run for period in _periods(self.tokens) for run in _runs(self.tokens, period)]
        for start, end, period in sorted(
            runs, key=lambda r: (-((r[1] - r[0]) // r[2] - 1) * r[2], r[2])
        ):
            for first, last in _stretches(free[start:end], start):
                for starts in self.thriftiest(first, last, period):
                    free[starts.start : starts.stop] = bytes(starts.stop - starts.start)
                    found.append(self.repeat(starts))
        return found

    def thriftiest(self, start: int, end: int, period: int) -> list[range]:
        """The repeats of a stretch, with rounds of as many periods as save the most nodes."""
        best: list[range] = []
        for length in range(period, _MOST_IN_TURN * period + 1, period):
            # A first layer that is wired differently must not cost a whole turn.
            for first in (start, start + period)[: 1 + (length > period)]:
                if ((end - first) // length - 1) * length > _saved(best):
                    best = max(best, list(self.confirmed(first, end, length)), key=_saved)
        return best

    def repeat(self, starts: range) -> Repeat:
        period = starts.step
        rounds = [[node.index for node in self.nodes[start : start + period]] for start in starts]
        paths = []
        for start in starts:
            step = -period if start == starts[-1] else period
            blocks = self.blocks(start, start + period, step)
            paths.append(list(dict.fromkeys(name for _, name in blocks)))
        return Repeat(rounds, paths if _are_whole(paths) else ()).some(0, len(rounds))

    def blocks(self, start: int, end: int, step: int) -> list[tuple[int, str]]:
        """For the places that have a path, the numbered module that sets it off from `step` on."""
        return [
            (place, block_of(path, other))
            for place in range(start, end)
            if (path := self.paths[place]) and (other := self.paths[place + step]) and path != other
        ]

    def confirmed(self, start: int, end: int, period: int) -> Iterator[range]:
        """For each repeat in a stretch of periodic tokens, where its rounds start."""
        blocks = self.blocks(start, start + period, period)
        blocks += self.blocks(start + period, start + 2 * period, -period)
        # Only a number tells where a module of a list ends.
        blocks = [(place, name) for place, name in blocks if name]
        cuts = range(start, min(start + period, end - 2 * period + 1))
        start = min(cuts, key=lambda at: self.cost(at, end, period, blocks))
        starts = range(start, end - period + 1, period)
        rounds = [self.round(at, period) for at in starts]
        links = [self.link(*pair, period) for pair in zip(starts, rounds, rounds[1:], strict=False)]
        position = first_free = 0
        for link, group in groupby(links):
            last = position + len(list(group))
            first = max(position, first_free)
            if link is not None and (last - first) * period >= _FEWEST_SAVED:
                yield starts[first : last + 1]
                first_free = last + 1
            position = last

    def cost(
        self, at: int, end: int, period: int, blocks: Sequence[tuple[int, str]]
    ) -> tuple[int, ...]:
        """Rounds are best cut outside any body, between modules, and where fewest values cross.

        Then most should fit, each beginning with the value that its residual connection takes.
        """
        first, last = (bisect_left(blocks, (place, "")) for place in (at, at + period))
        return (
            self.depths[self.nodes[at].index],
            first < last and not blocks[last - 1][1].startswith(blocks[first][1]),
            self.crossing[at + period],
            -((end - at) // period),
            -self.reach[at + period],
        )

    def round(self, start: int, period: int) -> _Round:
        wiring = []
        outer: dict[int, int] = {}
        for node in self.nodes[start : start + period]:
            wiring.append(node.inside[1] if node.inside else 0)
            for source in self.reads[node.index]:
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
        pairs = list(zip(first.outer, second.outer, strict=True))
        if any(start <= self.places.get(new, -1) < middle for _, new in pairs):
            self.sharing.update(old for old, new in pairs if old == new and old in self.reads)
        feeds: list[int | str] = []
        for old, new in pairs:
            before, after = self.graph.nodes[old], self.graph.nodes[new]
            if old == new:
                feeds.append("shared")
            elif before.type != after.type and new not in self.graph.filled:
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
            for reader in self.readers.get(self.nodes[place].index, ())
            if not start <= reader < end
        ]
        chained = any(type(feed) is int for feed in feeds)
        returned = start <= self.places.get(self.graph.source(self.graph.result, None), -1) < middle
        return (tuple(feeds), tuple(escapes)) if chained and not returned else None

    def is_whole(self, start: int, middle: int, end: int) -> bool:
        """Whether both rounds are in one body, and the second cuts no node from what it holds."""
        first = self.nodes[start]
        cut = (
            end < len(self.nodes) and self.depths[self.nodes[end].index] > self.depths[first.index]
        )
        return first.inside == self.nodes[middle].inside and not cut

    def is_own(self, node: Node, start: int, end: int) -> bool:
        readers = self.readers[node.index]
        return node.kind in LEAVES and start <= readers[0] and readers[-1] < end
