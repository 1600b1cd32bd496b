"""New graphs from the nodes of another."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from tedd.base.on_demand import derived
from tedd.model.graph import LEAVES, Body, GraphData, Node
from tedd.model.graph_names import UniqueNames


def renumbered(graph: GraphData, nodes: Sequence[Node], result: int) -> GraphData:
    """A graph of `nodes` in this order. Until now their `index` is only a key to refer to."""
    places: Mapping[int, int] = {node.index: n for n, node in enumerate(nodes)}
    moved = tuple(
        replace(
            node,
            index=n,
            inputs=tuple([places[source] for source in node.inputs]),
            inside=node.inside and (places[node.inside[0]], node.inside[1]),
            bodies=tuple(
                Body(places[body.result], body.label, tuple(places[p] for p in body.parameters))
                for body in node.bodies
            ),
        )
        for n, node in enumerate(nodes)
    )
    called = {node.callee for node in moved}
    kept = (name for name in graph.kernels if name in called)
    kernels = derived(graph.kernels, kept, graph.kernels.__getitem__)
    return replace(
        graph, nodes=moved, result=places[result], kernels=kernels, syntax=None, bindings=None
    )


def extract(graph: GraphData, start: int, end: int, results: Sequence[int]) -> GraphData:
    """Some adjacent nodes of one body, with all that they hold, as a graph of their own.

    What they read from outside, and the body's parameters, become its inputs.
    """
    scope = graph.nodes[start].inside if start < end else None
    held = graph.nodes[start:end]
    read = [n for node in held for n in (*node.inputs, *[body.result for body in node.bodies])]
    outer = [graph.nodes[n] for n in dict.fromkeys((*read, *results)) if not start <= n < end]
    nodes = [_as_input(node) for node in outer]
    for node in held:
        if node.inside == scope:
            node = _as_input(node) if node.kind == "parameter" else replace(node, inside=None)
        nodes.append(node)
    result = results[0] if len(results) == 1 else -1
    if len(results) != 1:
        name = UniqueNames(node.name for node in nodes).take("tuple")
        nodes.append(Node(result, name, "tuple", "tuple", tuple(results)))
    bare = replace(graph, attrs={}, input_aliases=(), output_aliases=(), notes=())
    return renumbered(bare, nodes, result)


def _as_input(node: Node) -> Node:
    if node.kind in LEAVES:
        return replace(node, inside=None)
    return Node(node.index, node.name, "input", "input", type=node.type)
