"""A model graph as a listing: a line for each value, with its type in the margin."""

import math
from dataclasses import replace

from tedd.analysis.wording import bytes_text, launch_text
from tedd.ir.dtypes import bits_of
from tedd.model.graph import Node
from tedd.model.graph_type import Type
from tedd.views.graph import wording
from tedd.views.graph.outline import node_lines
from tedd.views.graph.scene import Scene
from tedd.views.listing import Aside, CodeLine, Listing, asides


def graph_listing(scene: Scene) -> Listing:
    nodes = {node.id: node for node in scene.shown}
    lines = []
    for line in node_lines(replace(scene, shapes=False)):
        margin = _margin(scene, nodes[line.id]) if line.id in nodes else ()
        lines.append(CodeLine(line.depth, line.text, line.id, margin))
    values = {node.name: key for key, node in nodes.items()}
    if scene.part:
        read = (scene.graph.nodes[index] for node in scene.shown for index in node.inputs)
        values |= {node.name: node.id for node in read if scene.is_beyond(node.index)}
    return Listing(lines, values, captions=wording.captions(scene))


def _margin(scene: Scene, node: Node) -> tuple[Aside, ...]:
    type = scene.type_of(node)
    facts = [wording.type_label(type), _size(type)] if scene.shapes else []
    if called := scene.graph.kernels.get(node.callee):
        facts += map(launch_text, called.kernels)
    return asides(facts)


def _size(type: Type | None) -> str:
    if not (type and type.kind == "tensor" and type.dtype and type.shape):
        return ""
    known = [size for size in type.shape if isinstance(size, int)]
    if len(known) < len(type.shape):
        return ""
    return bytes_text(-(-math.prod(known) * bits_of(type.dtype) // 8))
