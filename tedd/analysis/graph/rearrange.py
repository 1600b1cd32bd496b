"""New graphs from the nodes of another."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from tedd.base.on_demand import derived
from tedd.model.graph import Body, GraphData, Node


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
