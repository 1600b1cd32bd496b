"""The forms of a Graph's views: picture, text, details and openings."""

from tedd.snapshots.graph import Graph
from tedd.views.diagram import Detail, Diagram, Line, Options
from tedd.views.graph.code import graph_listing
from tedd.views.graph.details import Opening, details_of, openings_of
from tedd.views.graph.drawing import diagram_of
from tedd.views.graph.outline import outline_of
from tedd.views.graph.scene import Scene, listed_scene, scene_of
from tedd.views.listing import Listing
from tedd.views.view import CODE

VIEWS = ("graph", "layers", CODE)


def _scene(graph: Graph, view: str, options: Options) -> Scene:
    if view == CODE:
        return listed_scene(graph, options)
    return scene_of(graph.layers() if view == "layers" else graph, options)


def diagram(graph: Graph, view: str, options: Options) -> Diagram:
    return diagram_of(_scene(graph, view, options))


def listing(graph: Graph, options: Options) -> Listing:
    return graph_listing(listed_scene(graph, options))


def outline(graph: Graph, view: str, options: Options) -> list[Line]:
    return outline_of(_scene(graph, view, options))


def details(graph: Graph, view: str, options: Options) -> dict[str, Detail]:
    return details_of(_scene(graph, view, options))


def openings(graph: Graph, view: str, options: Options) -> dict[str, Opening]:
    return openings_of(_scene(graph, view, options))
