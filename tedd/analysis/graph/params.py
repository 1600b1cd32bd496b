"""Marking the inputs of a Graph that are weights."""

from collections.abc import Iterable
from dataclasses import replace

from tedd.errors import InputTypeError, Keyword
from tedd.model.graph import GraphData


def with_params(graph: GraphData, names: Iterable[str]) -> GraphData:
    """A copy in which the inputs with these names are weights. Other names are ignored, since
    people keep passing a model's parameters after binding some of them.
    """
    listed = None if isinstance(names, str) or not isinstance(names, Iterable) else list(names)
    if listed is None or not all(isinstance(name, str) for name in listed):
        raise InputTypeError(
            Keyword("params"), " takes names; pass a dict of arrays by name, or a list of names"
        )
    wanted = set(listed)
    # Relay text puts a "v" before a name that does not start with an ASCII letter.
    present = {node.name for node in graph.nodes}
    wanted |= {f"v{n}" for n in wanted - present if not (n[:1].isascii() and n[:1].isalpha())}
    nodes = tuple(
        replace(node, kind="weight") if node.kind == "input" and node.name in wanted else node
        for node in graph.nodes
    )
    inputs = [node for node in graph.nodes if node.kind == "input"]
    aliases = zip(inputs, graph.input_aliases, strict=False)
    kept = tuple(alias for node, alias in aliases if node.name not in wanted)
    return replace(graph, nodes=nodes, input_aliases=kept)
