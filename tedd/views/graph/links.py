"""What each node of a graph reads and is read by, whatever a picture folds away."""

from collections import defaultdict
from collections.abc import Collection

from tedd.model.graph import GROUPS, LEAVES, GraphData


class Links:
    """By index. Only from outside is a closed group one node; an open one is never an end."""

    def __init__(self, graph: GraphData, closed: Collection[int], hidden: Collection[int]) -> None:
        self._graph, self._closed = graph, closed
        self.producers: dict[int, dict[int, None]] = defaultdict(dict)
        self.consumers: dict[int, dict[int, None]] = defaultdict(dict)
        for node in graph.nodes:
            if node.kind not in GROUPS and node.index not in hidden:
                for value in (*node.inputs, *[body.result for body in node.bodies]):
                    if (origin := self._origin(value, node.index)) not in hidden:
                        self._link(origin, node.index)
        self.returning = self._sources(self._origin(graph.result, None), None)
        """The node that computes the output, and the groups around it."""
        self.returned = self._seen(self.returning)
        """The node that the output is seen to come from."""

    def source(self, value: int, reader: int | None) -> int:
        """The node that a reader has a value from."""
        return self._seen(self._sources(self._origin(value, reader), reader))

    def _origin(self, value: int, reader: int | None) -> int:
        return self._graph.source(self._graph.origins[value], reader)

    def _link(self, origin: int, reader: int) -> None:
        sources, readers = self._sources(origin, reader), self._around(reader, origin)
        for index in readers:
            self.producers[index][self._seen(sources)] = None
        for index in sources:
            self.consumers[index][self._seen(readers)] = None

    def _sources(self, origin: int, reader: int | None) -> list[int]:
        is_leaf = self._graph.nodes[origin].kind in LEAVES
        return [origin] if is_leaf else self._around(origin, reader)

    def _around(self, index: int, other: int | None) -> list[int]:
        """A node, and the groups that hold it but not `other`, innermost first."""
        graph, found = self._graph, [index]
        while inside := graph.nodes[index].inside:
            index = inside[0]
            if other is not None and index <= other < graph.ends[index]:
                break
            if graph.nodes[index].kind in GROUPS:
                found.append(index)
        return found

    def _seen(self, around: list[int]) -> int:
        return next((index for index in reversed(around) if index in self._closed), around[0])
