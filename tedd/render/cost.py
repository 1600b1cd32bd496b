"""How long Graphviz takes to lay a diagram out, estimated without asking it.

dot puts the nodes in ranks, and gives each edge an unseen node in every rank that it crosses. An
edge's label is a node too, so a single one doubles the ranks. Most of the time goes to these nodes
and to the curves through them. The weights were fitted to the models of `tests/cases/tangles.py`.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import pairwise

from tedd.views.diagram import Diagram, Edge, holders

_EACH_CELL = 1e-4
_EACH_CHARACTER = 1e-6
_EACH_EDGE = 1e-4
_EACH_PAIR_WITH_AN_UNSEEN = 1.8e-7
_EACH_PAIR_SIDE_BY_SIDE = 8e-7
"""Seconds."""


def layout_cost(diagram: Diagram) -> float:
    """Seconds, to within a factor of about three. The same on every machine."""
    rows = [row for holder in holders(diagram) for node in holder.nodes for row in node.rows]
    texts = [len(cell.text) for row in rows for cell in row.cells]
    wiring = Wiring(diagram)
    return _EACH_CELL * len(texts) + _EACH_CHARACTER * sum(texts) + wiring.cost(wiring.has_labels)


class Wiring:
    """The edges of a diagram, by number, as dot will see them."""

    def __init__(self, diagram: Diagram) -> None:
        edges = diagram.edges
        self.nodes = sum(len(holder.nodes) for holder in holders(diagram))
        self.has_labels = any(edge.label or edge.carries for edge in edges)
        self._spans = _spans(edges)
        self.lengths = [end - start for start, end in self._spans]
        self.spare: list[int] = []
        """Those without which all stays joined that is joined: not solid, or long, if possible."""
        leaders: dict[str, str] = {}

        def leader(name: str) -> str:
            while (above := leaders.setdefault(name, name)) != name:
                leaders[name] = leaders[above]
                name = above
            return name

        order = sorted(
            range(len(edges)), key=lambda n: (edges[n].style != "solid", self.lengths[n])
        )
        for n in order:
            if diagram.hub not in edges[n][:2]:
                one, other = leader(edges[n].source), leader(edges[n].target)
                leaders[one] = other
                if one == other and edges[n].style != "invis":
                    self.spare.append(n)
        self._parts = [leader(edge.source) for edge in edges]

    def cost(self, has_labels: bool, without: Collection[int] = ()) -> float:
        """The seconds that the edges take."""
        stretch, unseen = 1 + has_labels, 0
        widening: dict[tuple[str, int], int] = defaultdict(int)
        for n, (part, (start, end)) in enumerate(zip(self._parts, self._spans, strict=True)):
            if n not in without and start < end:
                unseen += (end - start) * stretch - 1
                widening[part, start] += 1
                widening[part, end] -= 1
        width = side_by_side = 0
        for place, following in pairwise(sorted(widening)):
            width += widening[place]
            side_by_side += width * width * (following[1] - place[1]) * stretch
        return (
            _EACH_EDGE * (len(self._spans) - len(without))
            + _EACH_PAIR_WITH_AN_UNSEEN * unseen * (unseen + 2 * self.nodes)
            + _EACH_PAIR_SIDE_BY_SIDE * side_by_side
        )


def _spans(edges: Sequence[Edge]) -> list[tuple[int, int]]:
    """The ranks that each edge starts and ends at. One that closes a cycle is turned round."""
    targets: dict[str, list[str]] = defaultdict(list)
    surplus: dict[str, int] = defaultdict(int)
    for edge in edges:
        targets[edge.source].append(edge.target)
        surplus[edge.source] += 1
        surplus[edge.target] -= 1
    order = _sinks_first(targets)
    place = {name: n for n, name in enumerate(order)}
    below = {name: [t for t in targets[name] if place[t] < place[name]] for name in order}
    ranks = dict.fromkeys(order, 0)
    for name in reversed(order):
        for target in below[name]:
            ranks[target] = max(ranks[target], ranks[name] + 1)
    for name in order:  # Like dot, lower each node whose edges get no longer by it.
        if below[name] and surplus[name] >= 0:
            ranks[name] = min([ranks[target] for target in below[name]]) - 1
    ends = ((ranks[edge.source], ranks[edge.target]) for edge in edges)
    return [(a, b) if a < b else (b, a) for a, b in ends]


def _sinks_first(targets: dict[str, list[str]]) -> list[str]:
    order, seen = [], set()
    pending = [("", iter(list(targets)))]
    while pending:
        for target in pending[-1][1]:
            if target not in seen:
                seen.add(target)
                pending.append((target, iter(targets[target])))
                break
        else:
            order.append(pending.pop()[0])
    return order[:-1]
