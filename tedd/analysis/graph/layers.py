"""Merging what people think of as one layer. A value with a second consumer ends a layer."""

from dataclasses import replace
from typing import NamedTuple

from tedd.analysis.graph import ops, roles
from tedd.analysis.graph.rearrange import renumbered
from tedd.model.graph import GROUPS, Body, GraphData, Node
from tedd.model.graph_names import UniqueNames, stem_of

_SCALING = ops.CASTS | {"multiply", "divide", "add"}
_SOFTMAX = frozenset({"nn.softmax"})


class _Layer(NamedTuple):
    op: str
    parts: list[Node]
    """The one that gives the layer's value comes last."""


def merge_layers(graph: GraphData) -> GraphData:
    layers = _LayerMatcher(graph).layers()
    names = UniqueNames(node.name for node in graph.nodes)
    merged = {part.index for layer in layers for part in layer.parts}
    # A layer takes the place of its last part, and is known by a new key past the old ones.
    keys = {layer.parts[-1].index: len(graph.nodes) + n for n, layer in enumerate(layers)}
    ending = {layer.parts[-1].index: layer for layer in layers}

    def rewired(node: Node) -> Node:
        inputs = tuple([keys.get(source, source) for source in node.inputs])
        bodies = tuple(replace(b, result=keys.get(b.result, b.result)) for b in node.bodies)
        return replace(node, inputs=inputs, bodies=bodies)

    nodes = []
    for node in graph.nodes:
        if node.index not in merged:
            nodes.append(rewired(node))
        elif layer := ending.get(node.index):
            key = keys[node.index]
            parts = sorted(map(rewired, layer.parts), key=lambda part: part.index)
            inputs = _operands(parts)
            same = next((part for part in parts if part.op == layer.op and len(parts) > 1), None)
            name = names.take(f"{same.name}_layer" if same else stem_of(layer.op))
            whole = Node(key, name, "layer", layer.op, inputs, node.type, inside=node.inside)
            nodes.append(replace(whole, bodies=(Body(node.index),)))
            nodes += [replace(part, inside=(key, 0)) for part in parts]
    return renumbered(graph, nodes, keys.get(graph.result, graph.result))


def _operands(parts: list[Node]) -> tuple[int, ...]:
    """What the parts read, as in one nested expression: data before weights, q before k and v."""
    unread = {part.index: part for part in parts}
    own, found = set(unread), []
    pending = [part.index for part in parts]
    while pending:
        index = pending.pop()
        if index not in own:
            found.append(index)
        elif index in unread:
            pending += reversed(unread.pop(index).inputs)
    return tuple(dict.fromkeys(found))


class _LayerMatcher:
    def __init__(self, graph: GraphData) -> None:
        self.graph = graph
        self.nodes = graph.nodes
        self.taken: set[int] = set()

    def layers(self) -> list[_Layer]:
        found = []
        for node in self.nodes:
            grouped = node.inside and self.nodes[node.inside[0]].kind in GROUPS
            if node.kind != "op" or not node.inputs or grouped or node.index in self.taken:
                continue
            layer = self.weighted(node) or self.embedding(node) or self.attention(node)
            if layer := layer or self.with_item(node):
                scalars = [s for part in layer.parts for s in self.scalars(part)]
                found.append(layer._replace(parts=scalars + layer.parts))
                self.taken.update(part.index for part in layer.parts)
        return found

    def only_user(self, node: Node) -> Node | None:
        readers = self.graph.readers[node.index]
        if len(readers) != 1 or node.index == self.graph.result or readers[0] in self.taken:
            return None
        user = self.nodes[readers[0]]
        return user if user.inside == node.inside and not user.bodies else None

    def feeding(self, user: Node, position: int, names: frozenset[str]) -> list[Node]:
        """The chain of ops with these names that only this operand needs, nearest first."""
        chain: list[Node] = []
        while position < len(user.inputs):
            node = self.nodes[user.inputs[position]]
            if not ops.is_op(node, names) or node.index in self.taken or not self.only_user(node):
                break
            if user.inputs.count(node.index) > 1:
                break
            chain.append(node)
            user, position = node, 0
        return chain

    def following(self, node: Node, names: frozenset[str]) -> Node | None:
        """The only user of `node`, if it has one of these names and takes it first."""
        user = self.only_user(node)
        return user if user and ops.is_op(user, names) and user.inputs[0] == node.index else None

    def scalars(self, part: Node) -> list[Node]:
        operands = (self.nodes[index] for index in dict.fromkeys(part.inputs))
        return [
            n
            for n in operands
            if n.kind == "constant" and ops.rank_of(n) == 0 and self.only_user(n)
        ]

    def preparation(self, user: Node, position: int) -> list[Node]:
        """The reshaping of a weight."""
        if position >= len(user.inputs) or not roles.leaf_behind(self.graph, user.inputs[position]):
            return []
        return self.feeding(user, position, roles.PREPARING)

    def weighted(self, node: Node) -> _Layer | None:
        """A convolution or linear, with its bias and batch norm."""
        convolution = ops.is_convolution(node)
        if not convolution and not roles.is_linear(self.graph, node):
            return None
        op = stem_of(node.op) if convolution else "linear"
        op = f"qnn.{op}" if node.op.startswith("qnn.") else op
        parts = [*self.preparation(node, 1), node]
        if user := self.only_user(node):
            added = user is self.following(node, frozenset({"nn.bias_add"}))
            position = 1 if added else roles.bias_position(self.graph, user)
            if position is not None:
                parts += (*self.preparation(user, position), user)
                op += "_bias"
        norm = self.following(parts[-1], frozenset({"nn.batch_norm"}))
        if norm and (normed := self.with_item(norm)):
            parts += normed.parts
            op += "_bn"
        return _Layer(op, parts) if len(parts) > 1 else None

    def with_item(self, node: Node) -> _Layer | None:
        """Batch norm or dropout, of which only item 0 is used."""
        if node.op not in ("nn.batch_norm", "nn.dropout") or node.index == self.graph.result:
            return None
        items = [self.nodes[index] for index in self.graph.readers[node.index]]
        if any(item.kind != "item" or item.inside != node.inside for item in items):
            return None
        used = [n for n in items if self.graph.readers[n.index] or n.index == self.graph.result]
        if len(used) != 1 or used[0].attrs["index"] != 0:
            return None
        return _Layer(node.op, [node, *[item for item in items if item is not used[0]], used[0]])

    def embedding(self, node: Node) -> _Layer | None:
        if not roles.table_of(self.graph, node):
            return None
        before = self.feeding(node, 1, ops.CASTS | {"reshape"})
        flattened = any(part.op == "reshape" for part in before)
        after = self.following(node, frozenset({"reshape"})) if flattened else None
        return _Layer("embedding", [*before, node, *([after] if after else [])])

    def attention(self, node: Node) -> _Layer | None:
        if ops.is_op(node, _SOFTMAX):
            return self.spelled_out_attention(node)
        if not ops.is_op(node, ops.ATTENTION):
            return None
        before = [part for n in range(3) for part in self.feeding(node, n, ops.TRANSPOSES)[:1]]
        after = self.following(node, ops.TRANSPOSES) if before else None
        return _Layer("attention", [*before, node, *([after] if after else [])])

    def spelled_out_attention(self, softmax: Node) -> _Layer | None:
        """softmax(q @ k * scale + mask) @ v, where neither k nor v is a weight."""
        scaling = self.feeding(softmax, 0, _SCALING)
        scores = self.feeding(scaling[-1] if scaling else softmax, 0, ops.MATMULS)[:1]
        cast = self.following(softmax, ops.CASTS)
        mixing = self.following(cast or softmax, ops.MATMULS)
        if not scores or not mixing:
            return None
        leaves = [roles.matrix_of(self.graph, product) for product in (scores[0], mixing)]
        if any(leaf and leaf.kind != "input" for leaf in leaves):
            return None
        keys = self.feeding(scores[0], 1, ops.TRANSPOSES)[:1]
        return _Layer(
            "attention", [*keys, *scores, *scaling, softmax, *([cast] if cast else []), mixing]
        )
