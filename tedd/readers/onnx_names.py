"""The names of an ONNX model, which go through TVM's importer in spans and in one attribute."""

import json
from dataclasses import replace
from operator import itemgetter
from typing import Any

from tedd.analysis.graph.values import outputs_of
from tedd.base.groups import grouped
from tedd.model.graph import GraphData, Node
from tedd.model.graph_names import UniqueNames

ATTRIBUTE = "tedd.onnx_names"


def names_text(graph: Any) -> str:
    """What no span tells of an ONNX graph: its outputs, and the weights that each node takes."""
    weights = {tensor.name for tensor in graph.initializer if tensor.dims}
    taken = {node.name: [name for name in node.input if name in weights] for node in graph.node}
    outputs = [output.name for output in graph.output]
    return json.dumps([outputs, sorted(weights), {k: v for k, v in taken.items() if v}])


def _with_takers(graph: GraphData, taken: dict[str, list[str]]) -> GraphData:
    """Lowering drops the spans of calls, but a weight that one ONNX node takes still tells it."""
    takers = grouped(((name, node) for node in taken for name in {*taken[node]}), itemgetter(0))
    sole = {name: found[0][1] for name, found in takers.items() if len(found) == 1}

    def placed(node: Node) -> Node:
        operands = (graph.nodes[index] for index in node.inputs)
        owners = (sole.get(each.origin) for each in operands if each.kind == "constant")
        owner = next(filter(None, owners), None)
        is_lost = node.kind == "op" and not node.origin
        return replace(node, span=f"{owner}:0:0") if owner and is_lost else node

    return replace(graph, nodes=tuple(map(placed, graph.nodes)))


def with_onnx_names(graph: GraphData) -> GraphData:
    """Weights, outputs, and the last op of each ONNX node, under the names that ONNX gave them."""
    if ATTRIBUTE not in graph.attrs:
        return graph
    outputs, weights, taken = json.loads(graph.attrs[ATTRIBUTE])
    # Relay puts the node before the weight's name, or alone if it has folded the weight.
    known = {f"{node}.{name}": name for node, names in taken.items() for name in names}
    seen = {node.origin for node in graph.nodes}
    folded = {at: [each for each in taken[at] if f"{at}.{each}" not in seen] for at in taken}
    known |= {node: names[0] for node, names in folded.items() if len(names) == 1}
    known |= {name: name for name in weights}
    graph = _with_takers(graph, taken)

    def wanted(node: Node) -> str:
        if node.kind == "constant":
            return "" if "value" in node.attrs else known.get(node.origin, "")
        return node.origin if node.kind == "op" and last[node.origin] is node else ""

    last = {node.origin: node for node in graph.nodes if node.kind == "op"}
    names = UniqueNames(node.name for node in graph.nodes if not wanted(node))
    nodes = [replace(n, name=names.take(name)) if (name := wanted(n)) else n for n in graph.nodes]
    attrs = {key: value for key, value in graph.attrs.items() if key != ATTRIBUTE}
    graph = replace(graph, nodes=tuple(nodes), attrs=attrs)
    fits = len(outputs) == len(outputs_of(graph))
    return replace(graph, output_aliases=tuple(outputs)) if fits else graph
