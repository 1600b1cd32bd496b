"""The views of a Graph, and the scene that each shows."""

from dataclasses import replace

from tedd.snapshots.graph import Graph
from tedd.views.diagram import Options
from tedd.views.graph.scene import Scene, listed_scene, scene_of
from tedd.views.view import CODE

VIEWS = ("graph", "layers", CODE)


def scene_for(graph: Graph, view: str, options: Options) -> Scene:
    if view == "layers":
        return scene_of(graph.layers(), options)
    if isinstance(options.focus, str):
        options = replace(options, focus=_unmerged(graph, options.focus))
    return listed_scene(graph, options) if view == CODE else scene_of(graph, options)


def _unmerged(graph: Graph, name: str) -> str:
    """Where layers are not merged, the op that gives a layer's value stands for it."""
    names = {node.name for node in graph.nodes}
    if name in names or all(node.name != name for node in graph.layers().nodes):
        return name
    node = graph.layers().find(name)
    while node.name not in names:
        node = graph.layers().nodes[node.bodies[0].result if node.bodies else node.inputs[0]]
    return node.name
