"""What each op of a graph became in a later one, and what each op there came from."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from tedd.analysis.changes.graph.compare import paired_graphs
from tedd.analysis.changes.graph.pairs import NEW, OLD, SIDES, Pairs
from tedd.base.groups import grouped
from tedd.model.graph import GROUPS, GraphData, Node

_Link = tuple[Iterable[int], Iterable[int]]


class Correspondence:
    def __init__(self, before: GraphData, after: GraphData) -> None:
        self._others: list[dict[int, frozenset[int]]] = [{}, {}]
        self._is_same = before.nodes == after.nodes
        for link in () if self._is_same else _links(paired_graphs(before, after)):
            sides = [frozenset(each) for each in link]
            for side in SIDES:
                known = self._others[side]
                for index in sides[side]:
                    known[index] = (
                        sides[1 - side] | known[index] if index in known else sides[1 - side]
                    )

    def across(self, side: int, nodes: frozenset[int]) -> frozenset[int]:
        """The counterparts of nodes of `side`. One that was removed, or is new, has none."""
        if self._is_same:
            return nodes
        return frozenset().union(*{self._others[side].get(index, frozenset()) for index in nodes})


def _links(pairs: Pairs) -> Iterator[_Link]:
    graphs = [flow.graph for flow in pairs.flows]

    def whole(side: int, index: int) -> Iterable[int]:
        """A group that stands for one kernel goes with all that it holds."""
        is_group = graphs[side].nodes[index].kind in GROUPS
        return range(index, graphs[side].ends[index]) if is_group else [index]

    lowered = list(_lowered_relay(*graphs))
    yield from ((whole(OLD, group), [call]) for group, call in lowered)
    told = [{n for group, _ in lowered for n in whole(OLD, group)}, {call for _, call in lowered}]
    ends = {*pairs.partner[OLD].items(), *((old, new) for new, old in pairs.partner[NEW].items())}
    yield from ((whole(OLD, old), whole(NEW, new)) for old, new in ends if old not in told[OLD])
    for region in pairs.regions():
        old, new = (
            [
                n
                for op in region.ops[side]
                for n in whole(side, op)
                if n not in told[side] and _does_work(graphs[side].nodes[n])
            ]
            for side in SIDES
        )
        yield old, new


def _does_work(node: Node) -> bool:
    return node.kind not in ("tuple", "global", "constant")


def _lowered_relay(before: GraphData, after: GraphData) -> Iterator[tuple[int, int]]:
    """Relay's call of a lowered function keeps the fused function's hash. Equal ones go in turn."""
    calls: dict[object, list[int]] = defaultdict(list)
    for node in after.nodes:
        if isinstance(metadata := node.attrs.get("metadata"), Mapping):
            calls[(metadata.get("relay_attrs") or {}).get("hash")].append(node.index)
    groups = (node for node in before.nodes if node.kind in GROUPS and "hash" in node.attrs)
    for key, alike in grouped(groups, lambda node: node.attrs["hash"]).items():
        if len(alike) == len(calls[key]):
            yield from zip((node.index for node in alike), calls[key], strict=True)
