"""A Graph as JSON, and the rules that a loaded one must keep."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from tedd.base import limits
from tedd.base.phrases import counted
from tedd.formats import codec
from tedd.formats.codec import Document, refuse
from tedd.formats.ir_json import IrWriter
from tedd.formats.schedule_json import schedule_document, schedule_from
from tedd.ir.node import IrNode
from tedd.model.graph import GROUPS, LEAVES, GraphData, Node
from tedd.model.graph_syntax import Syntax, Use
from tedd.model.graph_type import Type

# JSON has no words for these numbers, so an attribute holds {"$float": "inf"} instead.
_NOT_FINITE = {"inf": math.inf, "-inf": -math.inf, "nan": math.nan}
_BODY_COUNTS = {"if": 2, "function": 1, **dict.fromkeys(GROUPS, 1)}
_INPUT_COUNTS = {
    **dict.fromkeys(("item", "if", "match"), 1),
    **dict.fromkeys((*LEAVES, "parameter", "function", "global"), 0),
}


def graph_text(graph: GraphData) -> str:
    programs = IrWriter()
    return json.dumps({**graph_document(graph, programs), **programs.table()})


def graph_document(graph: GraphData, programs: IrWriter) -> Document:
    plain = codec.encode(replace(graph, kernels={}))
    for holder in (plain, *plain["nodes"]):
        if "attrs" in holder:
            holder["attrs"] = _written(holder["attrs"])
    if graph.kernels:
        plain["kernels"] = {
            name: schedule_document(s, programs) for name, s in graph.kernels.items()
        }
    return {"type": "Graph", "format": codec.FORMAT, **plain}


def _written(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_written, value))
    if isinstance(value, dict):
        return {key: _written(item) for key, item in value.items()}
    return {"$float": str(value)} if type(value) is float and not math.isfinite(value) else value


def _read(value: Any, depth: int = 0) -> Any:
    limits.limit_nesting(depth, "an attribute")
    if isinstance(value, list):
        return tuple([_read(item, depth + 1) for item in value])
    if not isinstance(value, dict):
        return value
    if depth and str(value.get("$float")) in _NOT_FINITE:
        return _NOT_FINITE[str(value["$float"])]
    return {key: _read(item, depth + 1) for key, item in value.items()}


def graph_from(document: Document, nodes: Sequence[IrNode], where: str = "") -> GraphData:
    """The Graph that a parsed document holds, which this consumes. Any rule broken raises."""
    if isinstance(document.get("nodes"), list):
        limits.limit_nodes(len(document["nodes"]), "the graph")
    kernels = codec.decode(dict[str, Document], document.pop("kernels", {}), f"{where}.kernels")
    graph = codec.decode(GraphData, document, where)
    graph = replace(
        graph,
        nodes=tuple(replace(n, attrs=_read(n.attrs)) if n.attrs else n for n in graph.nodes),
        attrs=_read(graph.attrs),
        kernels={
            name: schedule_from(k, nodes, f"{where}.kernels.{name}") for name, k in kernels.items()
        },
    )
    validate(graph, where)
    return graph


def validate(graph: GraphData, where: str = "") -> None:
    """Raise unless the graph keeps the rules that `tedd.model.graph` states."""
    names: set[str] = set()
    around: list[tuple[int, int]] = []
    for index, node in enumerate(graph.nodes):
        place = f"{where}.nodes[{index}]"
        if node.index != index:
            refuse(f"{place}.index", f"expected {index}, found {node.index}")
        if node.name in names:
            refuse(f"{place}.name", f"an earlier node is also named {node.name[:80]!r}")
        names.add(node.name)
        _enter(graph, node, around, place)
        _validate_kind(node, place)
        _validate_type(node.type, f"{place}.type")
    for node in graph.nodes:
        _validate_wiring(graph, node, f"{where}.nodes[{node.index}]")
    if not 0 <= graph.result < len(graph.nodes) or graph.nodes[graph.result].inside:
        refuse(f"{where}.result", f"there is no top-level node {graph.result}")
    for n, binding in enumerate(graph.bindings or ()):
        if not 0 <= binding.node < len(graph.nodes):
            refuse(f"{where}.bindings[{n}].node", f"there is no node {binding.node}")
    if graph.syntax:
        _validate_syntax(graph, graph.syntax, f"{where}.syntax")


def _enter(graph: GraphData, node: Node, around: list[tuple[int, int]], place: str) -> None:
    """Keep `around` as the bodies that hold this node, outermost first."""
    owner = node.inside[0] if node.inside else None
    while around and around[-1][0] != owner:
        around.pop()
    if node.inside:
        if not around or not around[-1][1] <= node.inside[1] < len(graph.nodes[owner or 0].bodies):
            refuse(f"{place}.inside", f"it does not follow on in a body of node {owner}")
        around[-1] = node.inside
    limits.limit_nesting(len(around), "the graph")
    if node.bodies:
        around.append((node.index, 0))


def _validate_kind(node: Node, place: str) -> None:
    if node.kind != "match" and len(node.bodies) != _BODY_COUNTS.get(node.kind, 0):
        refuse(f"{place}.bodies", f"a node of kind {node.kind} cannot have {len(node.bodies)}")
    count = len(node.inputs)
    no_target = node.kind == "call" and not node.callee and not count
    if no_target or count != _INPUT_COUNTS.get(node.kind, count):
        refuse(f"{place}.inputs", f"a node of kind {node.kind} cannot have {count}")
    if node.kind == "item" and type(node.attrs.get("index")) is not int:
        refuse(f"{place}.attrs.index", "expected an integer")
    if node.kind in ("input", "weight") and node.inside:
        refuse(f"{place}.inside", "an input belongs at the top level")


def _validate_type(root: Type | None, place: str) -> None:
    level, depth = [root] if root else [], 0
    while level:
        limits.limit_nesting(depth, "a type")
        if any(part.kind in ("function", "ref") and not part.fields for part in level):
            refuse(place, "a function or ref type has no fields")
        level, depth = [item for part in level for item in part.fields], depth + 1


def _validate_wiring(graph: GraphData, node: Node, place: str) -> None:
    for source in node.inputs:
        if not 0 <= source < node.index or not _sees(graph, node, source):
            refuse(f"{place}.inputs", f"node {source} is not an earlier node in its scope")
    for number, body in enumerate(node.bodies):
        own = (node.index, number)
        for parameter in body.parameters:
            if not _is_inside(graph, parameter, own) or graph.nodes[parameter].kind != "parameter":
                refuse(f"{place}.bodies[{number}]", f"node {parameter} is not its parameter")
        recursive = node.kind == "function" and body.result == node.index
        outer = 0 <= body.result < node.index and _sees(graph, node, body.result)
        if not (outer or recursive or _is_inside(graph, body.result, own)):
            refuse(f"{place}.bodies[{number}].result", f"node {body.result} is not in its scope")


def _is_inside(graph: GraphData, index: int, body: tuple[int, int]) -> bool:
    return 0 <= index < len(graph.nodes) and graph.nodes[index].inside == body


def _sees(graph: GraphData, node: Node, source: int) -> bool:
    """Whether `source` is in a body around `node`. Only a function may read itself."""
    if node.index < graph.ends[source] and graph.nodes[source].kind != "function":
        return False
    scope, inside = graph.nodes[source].inside, node.inside
    while inside and inside != scope:
        inside = graph.nodes[inside[0]].inside
    return inside == scope


def _validate_syntax(graph: GraphData, syntax: Syntax, where: str) -> None:
    sizes: Mapping[str, int] = dict.fromkeys(("variable", "let"), len(syntax.variables))

    def check(uses: Iterable[Use | None], place: str) -> None:
        for use in uses:
            kind, index = use if isinstance(use, tuple) else ("node", use)
            if index is not None and (
                not 0 <= index < sizes.get(kind, len(graph.nodes))
                or (kind == "let" and syntax.variables[index].body is None)
                or (kind == "function" and graph.nodes[index].kind not in GROUPS)
            ):
                refuse(place, f"there is no {kind} {index}")

    check([syntax.result], f"{where}.result")
    for n, variable in enumerate(syntax.variables):
        check([variable.value, variable.body], f"{where}.variables[{n}]")
    for n, spelling in enumerate(syntax.spellings):
        place = f"{where}.spellings[{n}]"
        check([spelling.node, spelling.function, *spelling.inputs, *spelling.results], place)
        check([("variable", parameter) for parameter in spelling.parameters], place)
        node = graph.nodes[spelling.node]
        if len(spelling.inputs) not in (0, len(node.inputs)):
            refuse(f"{place}.inputs", f"expected {counted(len(node.inputs), 'item')}")
        if len(spelling.results) not in (0, len(node.bodies)):
            refuse(f"{place}.results", f"expected {counted(len(node.bodies), 'item')}")
