"""How the nodes of a Graph are put into words and colours, the same in every form."""

import functools
import zlib
from typing import Any

from tedd.analysis.graph import ops
from tedd.analysis.graph.modules import range_text
from tedd.analysis.graph.repeats import Repeat
from tedd.base.phrases import and_more
from tedd.model.graph import GROUPS, Body, GraphData, Node
from tedd.model.graph_layout import default_layouts
from tedd.model.graph_type import Type, dimensions_text
from tedd.views.diagram import Tone, hue
from tedd.views.graph.scene import Scene

_LONGEST_VALUE = 60
_LONGEST_TYPE = 90
_MOST_NAMED = 6
_BOOKKEEPING = {"Primitive", "Composite", "PartitionedFromPattern", "hash", "index", "value"}
_NEUTRAL = {"strides": 1, "dilation": 1, "groups": 1, "padding": 0, "output_padding": 0}
_MOVES = ops.TRANSPOSES | ops.RESHAPES | ops.SPREADS
_MOVES |= {"split", "concat", "concatenate", "strided_slice"}
_MOVES |= {"layout_transform", "nn.batch_flatten", "flatten", "nn.pad", "take", "embedding"}
_MINOR = (_MOVES | ops.CASTS | {"shape_of", "shape_to_tensor"}) - {"take"}
_GROUP_TONES = {"fused": "info", "composite": hue(9), "external": hue(10)}


def clipped(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"


def value_text(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(value_text, value))}]"
    return str(value)


def type_label(type: Type | None) -> str:
    if type and type.kind == "tuple" and len(type.fields) > 1 and len(set(type.fields)) == 1:
        return clipped(f"{len(type.fields)} of {type.fields[0]}", _LONGEST_TYPE)
    return clipped(str(type), _LONGEST_TYPE) if type else ""


def title(node: Node) -> str:
    """What a node does."""
    if node.kind == "item":
        return f"item {node.attrs['index']}"
    if node.kind == "unknown":
        return f"unknown: {node.op}"
    if node.kind in ("call", "global", "function") and node.callee:
        return f"def @{node.callee}" if node.kind == "function" else f"@{node.callee}"
    if node.kind == "constant" and "value" in node.attrs:
        return clipped(value_text(node.attrs["value"]), _LONGEST_VALUE)
    if node.kind == "external":
        return f"external: {node.attrs.get('Compiler') or node.attrs.get('Codegen')}"
    if node.kind == "fused":
        return node.callee or "fused"
    return f"{node.op} {node.callee}" if node.callee and node.kind == "op" else node.op


def is_named_in_title(node: Node) -> bool:
    return f" {title(node)}".endswith(tuple(mark + node.name for mark in " .@"))


def operand_name(node: Node, position: int) -> str:
    """Which input of a node this is. A function that is called is not one of its own arguments."""
    if node.kind == "if":
        return "condition"
    if node.kind == "call" and not node.callee:
        return f"[{position - 1}]" if position else "callee"
    return f"[{position}]"


def parts_text(graph: GraphData, group: Node) -> str:
    """Of a long layer, what computes comes before what only moves data about."""
    inner = [n.op for n in graph.nodes[group.index : graph.ends[group.index]] if n.kind == "op"]
    named = inner
    if group.kind == "layer" and len(inner) > _MOST_NAMED:
        named = list(dict.fromkeys(op for op in inner if op not in _MINOR))
    named = named[:_MOST_NAMED]
    return ", ".join([*named, *[and_more(len(inner) - len(named))] * (len(inner) > len(named))])


def block_title(repeat: Repeat, number: int) -> str:
    title = f"block {number + 1} of {len(repeat.rounds)}"
    return f"{range_text(repeat.paths[number])}, {title}" if repeat.paths else title


def repeat_title(repeat: Repeat) -> str:
    return f"x{len(repeat.rounds)} {repeat.title}".strip()


def module_label(scene: Scene, node: Node) -> str:
    """The module of a layer, or of an op if neither its name nor its weights spell that."""
    is_told = node.kind != "layer" and (not node.origin or node.origin == node.name)
    return "" if is_told else scene.modules.get(node.index, "")


def body_label(graph: GraphData, body: Body) -> str:
    names = iter(graph.nodes[parameter].name for parameter in body.parameters)
    return "".join(next(names, c) if c == "%" else c for c in body.label)


def key_attributes(graph: GraphData, node: Node) -> list[str]:
    """The attributes that say something: a stride of 1, say, does not. A layer has its parts'."""
    if node.kind in GROUPS:
        parts = graph.parts(node) if node.kind == "layer" else ()
        main = [p for p in parts if ops.is_convolution(p) or p.op in ops.DENSE | {node.op}]
        own = [f"{k}={value_text(v)}" for k, v in node.attrs.items() if node.kind == "layer"]
        return own + (key_attributes(graph, main[0]) if main else [])
    if not node.attrs:
        return []
    usual = dict(default_layouts(node.op))
    usual["out_layout"] = node.attrs.get("data_layout", node.attrs.get("layout", ""))
    return [
        f"{key}={clipped(value_text(value), _LONGEST_VALUE)}"
        for key, value in node.attrs.items()
        if value not in (None, "", "void", usual.get(key))
        and not (key in _BOOKKEEPING and node.kind != "op")
        and not (key in _NEUTRAL and _is_all(value, _NEUTRAL[key]))
    ]


def _is_all(value: Any, neutral: int) -> bool:
    return all(part == neutral for part in (value if isinstance(value, tuple) else (value,)))


def folded_text(scene: Scene, leaf: Node) -> str:
    """A weight or constant, as its user names it."""
    if "value" in leaf.attrs:
        return title(leaf)
    known = scene.shapes and leaf.type and leaf.type.kind == "tensor"
    return f"{leaf.name} {dimensions_text(leaf.type.shape)}" if known and leaf.type else leaf.name


def tone(node: Node) -> Tone:
    """One colour for each family of ops. Any other op has one that follows from its name."""
    if node.kind in _GROUP_TONES:
        return _GROUP_TONES[node.kind]
    if node.kind not in ("op", "layer"):
        return {"if": hue(5), "match": hue(5), "call": hue(8), "unknown": "plain"}.get(
            node.kind, "muted"
        )
    return _op_tone(node.callee.rstrip("0123456789") if node.callee else node.op)


@functools.lru_cache(maxsize=1024)
def _op_tone(op: str) -> Tone:
    """A kernel is named after its op, less the namespace."""
    names = {op, f"nn.{op}"}
    if "conv" in op:
        return hue(0)
    if names & ops.DENSE or "matmul" in op or "linear" in op or "attention" in op:
        return hue(8)
    if names & ops.ACTIVATIONS:
        return hue(1)
    if names & ops.NORMS:
        return hue(2)
    if "pool" in op or op in ops.REDUCTIONS:
        return hue(4)
    if op in ops.BROADCASTS or op in ops.ELEMENTWISE or op == "nn.bias_add":
        return hue(5)
    if names & _MOVES:
        return hue(11)
    spare = (3, 6, 7, 9, 10)
    return hue(spare[zlib.crc32(op.encode(errors="replace")) % len(spare)])


def captions(scene: Scene) -> list[str]:
    graph = scene.graph
    found = list(graph.notes)
    if scene.hidden:
        found.append(
            "What only manages memory or checks shapes is left out; "
            "bookkeeping=True (--bookkeeping) shows it."
        )
    elif scene.graph.fillers:
        found.append("An allocated tensor is filled by the first call that takes it.")
    if scene.shapes and any(node.kind == "op" and node.type is None for node in scene.shown):
        remedy = "run InferType first" if graph.dialect == "relay" else "pass what print(mod) gives"
        found.append(f"Some values have no type here; {remedy} to see their shapes.")
    if scene.drawn_repeats:
        found.append(
            "A box marked xN is the first of N equal blocks; fold=False (--no-fold) draws them all."
        )
    if scene.focus is not None:
        found.append(f"The neighbourhood of {graph.nodes[scene.focus].name}.")
    return found
