"""A graph as patterns see it: through groups, and with data told from shapes and weights."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from tedd.analysis.graph import ops
from tedd.model.graph import GROUPS, LEAVES, GraphData, Node

PREPARING = ops.TRANSPOSES | ops.RESHAPES | ops.SPREADS | ops.CASTS | ops.MARKERS | ops.QUANTIZING
PREPARING |= {"layout_transform", "copy"}
"""A weight that went through these is still that weight."""

_MEASURES = ops.named("shape_of ndarray_size size")
_DEQUANTIZING = ops.named("subtract multiply")
_LONGEST_PREPARATION = 12


@dataclass(frozen=True)
class LayerMatch:
    """Nodes that may become a layer. Finders give several for one place, the fullest first."""

    op: str
    core: Sequence[Node]
    """The one that gives the layer's value comes last."""
    absorbs: Callable[[Node], bool] = lambda _: False
    """What else may join, of that which only the layer needs."""
    leading: Sequence[Node] = ()
    """The layer's first operands are these, or what these read."""
    attrs: Mapping[str, Any] = field(default_factory=dict)
    results: Sequence[Node] = ()
    """For a layer that gives a tuple, its fields."""


class GraphWiring:
    def __init__(self, graph: GraphData) -> None:
        self.graph = graph
        self.nodes = graph.nodes

    def operands(self, node: Node) -> list[Node]:
        origins = self.graph.origins
        return [self.nodes[origins[index]] for index in node.inputs]

    def listed(self, node: Node) -> list[Node]:
        """The operands of an op that Relay hands them to in a tuple."""
        operands = self.operands(node)
        return (operands[0].kind == "tuple" and self.operands(operands[0])) or operands

    def calls(self, names: frozenset[str]) -> list[Node]:
        return [node for node in self.nodes if ops.is_op(node, names)]

    @cached_property
    def _users(self) -> Sequence[Sequence[Node]]:
        found: list[list[Node]] = [[] for _ in self.nodes]
        origins = self.graph.origins
        for node in self.nodes:
            if node.kind not in GROUPS and node.index not in self.measures:
                for source in {origins[index] for index in node.inputs}:
                    found[source].append(node)
        return found

    def users(self, node: Node) -> Sequence[Node]:
        """Those that read its data, and not only its shape."""
        return self._users[node.index]

    def only_user(self, node: Node) -> Node | None:
        users = self._users[node.index]
        return users[0] if len(users) == 1 else None

    def following(self, node: Node, names: frozenset[str]) -> list[Node]:
        """The chain of ops with these names, each the only user of the one before."""
        chain = []
        while (user := self.only_user(node)) and ops.is_op(user, names):
            if self.operands(user)[0] is not node:
                break
            chain.append(node := user)
        return chain

    def before(self, node: Node, names: frozenset[str]) -> Node:
        """What a value was before any ops with these names."""
        while ops.is_op(node, names):
            node = self.operands(node)[0]
        return node

    @cached_property
    def measures(self) -> frozenset[int]:
        """The arithmetic on shapes, with which a model of dynamic size is strewn."""
        found: set[int] = set()
        for node in self.nodes:
            if node.op in _MEASURES or (
                not found.isdisjoint(node.inputs)
                and not node.bodies
                and (ops.rank_of(node) or 0) <= 1
                and all(n in found or self.nodes[n].kind == "constant" for n in node.inputs)
            ):
                found.add(node.index)
        return frozenset(found)

    @cached_property
    def _fixed(self) -> frozenset[int]:
        found: set[int] = set()
        origins = self.graph.origins
        for node in self.nodes:
            computed = node.kind in ("op", "builtin", "item", "tuple")
            if node.kind in ("weight", "constant") or (
                computed and all(origins[n] in found for n in node.inputs)
            ):
                found.add(node.index)
        return frozenset(found)

    def is_fixed(self, node: Node) -> bool:
        """Whether it follows from weights and constants alone."""
        return node.index in self._fixed

    def is_learned(self, node: Node) -> bool:
        """Whether it is fixed, and more than a pattern that ops make of plain numbers."""
        behind = self.ancestors([node], self.is_fixed)
        return any(self.is_leaf(n) and ops.rank_of(n) != 0 for n in behind)

    @cached_property
    def marks_weights(self) -> bool:
        """If so, an input is known to be data."""
        return any(node.kind == "weight" for node in self.nodes)

    def is_leaf(self, node: Node) -> bool:
        """An input, a constant, or an item of bundled weights."""
        bundled = node.kind == "item" and self.nodes[node.inputs[0]].kind == "weight"
        return node.kind in LEAVES or bundled

    def preparation(self, node: Node) -> list[Node]:
        """The way from a value back to the leaf that it is, but for reshaping and dequantizing."""
        way = [node]
        while not self.is_leaf(node) and len(way) < _LONGEST_PREPARATION:
            operands = self.operands(node)
            if ops.is_op(node, _DEQUANTIZING):
                node = max(operands, key=_bulk) if node.op == "multiply" else operands[0]
            elif ops.is_op(node, PREPARING):
                node = operands[0]
            else:
                break
            way.append(node)
        computed = any(ops.is_op(step, _DEQUANTIZING) for step in way)
        return way if self.is_leaf(node) and (is_quantized(node) or not computed) else []

    def leaf_behind(self, node: Node) -> Node | None:
        way = self.preparation(node)
        return way[-1] if way else None

    def ancestors(self, start: Iterable[Node], within: Callable[[Node], bool]) -> list[Node]:
        """Those that are reached backwards from `start` through accepted nodes, in order."""
        found: dict[int, Node] = {}
        pending = list(start)
        while pending:
            node = pending.pop()
            if node.index not in found and within(node):
                found[node.index] = node
                pending += self.operands(node)
        return [found[index] for index in sorted(found)]


def is_quantized(node: Node) -> bool:
    dtype = ops.dtype_of(node)
    return dtype.removeprefix("u") in ("int4", "int8", "int16") or dtype.startswith("float8")


def _bulk(node: Node) -> int:
    return sum(size != 1 for size in ops.shape_of(node) or ())
