"""The inputs, outputs and weights of a Graph, and its summary."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from tedd.analysis.graph.layouts import fits, layouts
from tedd.analysis.graph.roles import roles
from tedd.base import limits
from tedd.base.phrases import counted
from tedd.errors import InputError
from tedd.model.graph import GraphData, Node, Value
from tedd.model.graph_type import Type


def _value(name: str, node: Node, type: Type | None, layout: str, role: str = "") -> Value:
    shape, dtype = (type.shape, type.dtype) if type else (None, "")
    rank = None if shape is None else len(shape)
    tensor = type is None or type.kind == "tensor"
    return Value(
        name, shape, dtype, layout if tensor and fits(layout, rank) else "", node.index, role
    )


def _aliased(values: Sequence[Value], aliases: Sequence[str]) -> tuple[Value, ...]:
    renamed = [replace(value, name=alias) for value, alias in zip(values, aliases, strict=False)]
    return (*renamed, *values[len(renamed) :])


def inputs_of(graph: GraphData) -> tuple[Value, ...]:
    known = layouts(graph)
    nodes = [node for node in graph.nodes if node.kind == "input"]
    values = [_value(node.name, node, node.type, known.get(node.index, "")) for node in nodes]
    return _aliased(values, graph.input_aliases)


def weights_of(graph: GraphData) -> tuple[Value, ...]:
    known, used = layouts(graph), roles(graph)
    return tuple(
        _value(node.name, node, node.type, known.get(node.index, ""), used.get(node.index, ""))
        for node in graph.nodes
        if node.kind == "weight" or (node.kind == "constant" and node.index in used)
    )


def outputs_of(graph: GraphData) -> tuple[Value, ...]:
    """An output is called after its node, with its position added where that gives several."""
    known = layouts(graph)
    result = graph.nodes[graph.result]
    found: list[tuple[Node, Type | None, str]] = []
    pending = [(result, result.type, True)]
    steps = 0
    while pending:
        node, type, whole = pending.pop()
        steps += 1
        limits.limit_nodes(steps, "the function's result")
        origin = graph.nodes[graph.origins[node.index]]
        if whole and origin.kind == "tuple":
            pending += [(graph.nodes[n], graph.nodes[n].type, True) for n in origin.inputs[::-1]]
        elif type and type.kind == "tuple":
            pending += [(node, field, False) for field in type.fields[::-1]]
        else:
            found.append((node, type, known.get(node.index, "")))
    single = len(found) == 1 and found[0][0] is result
    values = [
        _value(result.name if single else f"{result.name}_{n}", *output)
        for n, output in enumerate(found)
    ]
    return _aliased(values, graph.output_aliases)


def check_aliases(graph: GraphData, inputs: Sequence[str], outputs: Sequence[str]) -> None:
    taken = {node.name: node.index for node in graph.nodes}
    for what, aliases, values in (
        ("input", inputs, inputs_of(graph)),
        ("output", outputs, outputs_of(graph)),
    ):
        if not aliases:
            continue
        names = not isinstance(aliases, str) and all(isinstance(a, str) and a for a in aliases)
        if not names or len(aliases) != len(values):
            raise InputError(
                f"the graph has {counted(len(values), what)}; pass a list with a name for each"
            )
        for alias, value in zip(aliases, values, strict=True):
            if taken.setdefault(alias, value.node) != value.node:
                raise InputError(f"the name {alias!r} is taken; choose another {what} alias")


def summary_of(graph: GraphData) -> dict[str, Any]:
    weights = {weight.node for weight in weights_of(graph)}
    counted = [
        node.op
        for node in graph.producers_first()
        if node.index not in weights and not (node.kind == "function" and node.callee)
    ]
    return {
        "inputs": list(map(_described, inputs_of(graph))),
        "outputs": list(map(_described, outputs_of(graph))),
        "nodes": {"total": len(counted), **Counter(counted)},
        "ops": dict(Counter(node.op for node in graph.nodes if node.kind == "op")),
    }


def _described(value: Value) -> Mapping[str, Any]:
    shape = None if value.shape is None else list(value.shape)
    return {"name": value.name, "shape": shape, "dtype": value.dtype, "layout": value.layout}
