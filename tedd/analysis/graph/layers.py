"""Merging what people think of as one layer. A value with a second consumer ends a layer."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from tedd.analysis.graph import ops
from tedd.analysis.graph.patterns import weighted
from tedd.analysis.graph.patterns.activations import activations, softmaxes
from tedd.analysis.graph.patterns.attention import attention
from tedd.analysis.graph.patterns.norms import norms
from tedd.analysis.graph.patterns.rotary import rotary
from tedd.analysis.graph.patterns.wiring import GraphWiring, LayerMatch
from tedd.analysis.graph.rearrange import renumbered
from tedd.analysis.graph.roles import ROLES, roles
from tedd.model.graph import GROUPS, LEAVES, Body, GraphData, Node
from tedd.model.graph_names import UniqueNames, stem_of
from tedd.model.graph_type import UNKNOWN, Type

_ALONE = ("attention", "embedding")
"""These are layers even if they are one op. So is a linear that is only called matmul."""


class _Layer(NamedTuple):
    match: LayerMatch
    parts: Sequence[Node]


def merge_layers(graph: GraphData) -> GraphData:
    layers = _layers(graph)
    names = UniqueNames(node.name for node in graph.nodes)
    merged = {part.index for layer in layers for part in layer.parts}
    ending = {layer.match.core[-1].index: layer for layer in layers}
    order = {index: ROLES.index(role) + 1 for index, role in roles(graph).items()}
    # A layer takes the place of its last part. What is new is known by a key past the old ones.
    count = len(graph.nodes)
    given = [node for layer in layers for node in layer.match.results or layer.match.core[-1:]]
    keys = {node.index: count + node.index for node in given}

    def rewired(node: Node, own: frozenset[int] = frozenset()) -> Node:
        inputs = tuple([n if n in own else keys.get(n, n) for n in node.inputs])
        bodies = tuple(replace(b, result=keys.get(b.result, b.result)) for b in node.bodies)
        return replace(node, inputs=inputs, bodies=bodies)

    nodes = []
    for node in graph.nodes:
        if node.index not in merged:
            nodes.append(rewired(node))
        elif layer := ending.get(node.index):
            op, parts, results = layer.match.op, layer.parts, layer.match.results
            key = (2 if results else 1) * count + node.index
            same = next((part for part in parts if part.op == op and len(parts) > 1), None)
            name = names.take(f"{same.name}_layer" if same else stem_of(op))
            inputs = tuple([keys.get(n, n) for n in _operands(layer, order)])
            whole = Node(key, name, "layer", op, inputs, node.type, layer.match.attrs)
            whole = replace(whole, inside=node.inside, bodies=(Body(node.index),))
            own = frozenset(part.index for part in parts)
            held = [replace(rewired(part, own), inside=(key, 0)) for part in parts]
            nodes += _several(whole, held, results, keys, names) if results else [whole, *held]
    return renumbered(graph, nodes, keys.get(graph.result, graph.result))


def _several(
    whole: Node,
    held: Sequence[Node],
    results: Sequence[Node],
    keys: Mapping[int, int],
    names: UniqueNames,
) -> Iterator[Node]:
    """A layer that gives a tuple, with its parts, and then an item for each field."""
    type = Type("tuple", fields=tuple(result.type or UNKNOWN for result in results))
    fields = tuple(result.index for result in results)
    yield replace(whole, type=type, bodies=(Body(-whole.index),))
    yield from held
    name = names.take(f"{whole.name}_results")
    yield Node(-whole.index, name, "tuple", "tuple", fields, type, inside=(whole.index, 0))
    for n, result in enumerate(results):
        name, attrs = names.take(f"{whole.name}.{n}"), {"index": n}
        item = Node(
            keys[result.index], name, "item", "get_item", (whole.index,), result.type, attrs
        )
        yield replace(item, inside=whole.inside)


def _operands(layer: _Layer, order: Mapping[int, int]) -> list[int]:
    """What the parts read: data before weights, and otherwise as in one nested expression."""
    unread = {part.index: part for part in layer.parts}
    own, found = set(unread), []
    pending = [node.index for node in (*layer.parts, *reversed(layer.match.leading))]
    while pending:
        index = pending.pop()
        if index not in own:
            found.append(index)
        elif index in unread:
            pending += reversed(unread.pop(index).inputs)
    read = {index for part in layer.parts for index in part.inputs}
    found = [index for index in dict.fromkeys(found) if index in read]
    return found if layer.match.op == "attention" else sorted(found, key=lambda n: order.get(n, 0))


def _matches(wiring: GraphWiring) -> Iterator[LayerMatch]:
    """Of two that want the same node, the earlier gets it."""
    attending = list(attention(wiring))
    attended = {node.index for match in attending for node in match.core}
    yield from (norm.match for norm in norms(wiring))
    yield from activations(wiring)
    yield from rotary(wiring)
    for node in wiring.nodes:
        yield from weighted.embedding(wiring, node)
        if node.index not in attended and weighted.is_product(wiring, node):
            yield from weighted.weighted(wiring, node)
    yield from attending
    yield from softmaxes(wiring)
    for node in wiring.nodes:
        yield from weighted.quantizer(wiring, node)
        if ops.is_op(node, ops.named("nn.batch_norm nn.dropout")):
            yield from weighted.with_item(wiring, node)


def _layers(graph: GraphData) -> list[_Layer]:
    wiring = GraphWiring(graph)
    found: list[_Layer] = []
    taken: set[int] = set()
    for match in _matches(wiring):
        parts = _enclosed(wiring, match, taken)
        if len(parts) > 1 or (parts and (match.op in _ALONE or parts[0].op == "matmul")):
            found.append(_Layer(match, parts))
            taken.update(part.index for part in parts)
    return found


def _enclosed(wiring: GraphWiring, match: LayerMatch, taken: set[int]) -> list[Node]:
    """The core with all that may join it, or nothing if a value of the core is used outside."""
    graph, last = wiring.graph, match.core[-1]
    if last.inside and graph.nodes[last.inside[0]].kind in GROUPS:
        return []
    core = {node.index for node in match.core}
    given = {node.index for node in (last, *match.results)}
    parts: set[int] = set()
    # From the last node backwards, so that a node's readers are settled before it.
    pending, seen = sorted(-index for index in core), set(core)
    while pending:
        node = graph.nodes[-heapq.heappop(pending)]
        is_free = node.index not in taken and node.inside == last.inside and not node.bodies
        is_private = node.index != graph.result and parts.issuperset(graph.readers[node.index])
        if node.index in core:
            if not is_free or not (is_private or node.index in given):
                return []
        elif not (is_free and is_private and _joins(wiring, match, node)):
            continue
        parts.add(node.index)
        for index in set(node.inputs) - seen:
            seen.add(index)
            heapq.heappush(pending, -index)
    # What reads one result of several must not come before the layer.
    early = (n for index in given for n in graph.readers[index] if n < last.index)
    return [graph.nodes[index] for index in sorted(parts)] if parts.issuperset(early) else []


def _joins(wiring: GraphWiring, match: LayerMatch, node: Node) -> bool:
    if node.kind in LEAVES:
        return node.kind == "constant" and ops.rank_of(node) == 0
    if wiring.is_leaf(node) or node.kind not in ("op", "builtin", "tuple", "item"):
        return False
    return node.index in wiring.measures or node.kind == "tuple" or match.absorbs(node)
