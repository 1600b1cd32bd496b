"""Which nodes of a Graph a picture shows, and what stands for the others.

A node that is shown has the id `Node.id`, whether it is drawn as a node, as a box around its
body, or (a weight) as a row of its user.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from tedd.analysis.graph.repeats import Repeat, find_repeats
from tedd.analysis.graph.roles import roles
from tedd.base.phrases import counted
from tedd.model.graph import GROUPS, LEAVES, GraphData, Node, node_id
from tedd.views.diagram import Options

OUTPUT = "Output"
"""The id of the node that marks the function's result."""

_FOLD_ABOVE = 150
_MOST_BOXES = 250
"""Layout time grows much faster than the number of boxes, so past this groups are closed."""
_WORTH_A_BOX = 20
"""Among more repeats than that, only those that save this many nodes fold."""
_LONGEST_REACH = 3000
"""The ranks that the edges of one value may cross together. Layout adds a node at each."""
_FOCUS_STEPS = 2
_MOST_NEIGHBOURS = 40


class Stretch(NamedTuple):
    """Nodes that one placeholder stands for. With a node go all those that it holds."""

    id: str
    label: str
    nodes: Collection[int]
    entry: str = ""
    """The id of a second placeholder that takes the incoming edges. Scattered nodes need one,
    or the picture would show cycles that the graph does not have."""


def repeat_id(repeat: Repeat) -> str:
    return f"Repeat_{repeat.rounds[0][0]}"


@dataclass(frozen=True)
class Scene:
    graph: GraphData
    repeats: Sequence[Repeat] = ()
    """Each is shown by its first round."""
    stretches: Sequence[Stretch] = ()
    closed: Collection[int] = frozenset()
    """The groups that are drawn as one node."""
    focus: int | None = None
    shapes: bool = True
    is_listing: bool = False
    """Only plain numbers are written inside their users."""

    @cached_property
    def roles(self) -> Mapping[int, str]:
        return roles(self.graph)

    @cached_property
    def stand_ins(self) -> Mapping[int, int | Stretch]:
        """For each node that is not shown, the node or stretch that is shown in its place."""
        graph = self.graph
        found: dict[int, int | Stretch] = {}
        for repeat in self.repeats:
            for later in repeat.rounds[1:]:
                found.update(zip(later, repeat.rounds[0], strict=True))
        for stretch in self.stretches:
            found.update(dict.fromkeys(stretch.nodes, stretch))
        for node in graph.nodes:
            if node.inside:
                owner = node.inside[0]
                if owner in self.closed or isinstance(found.get(owner), Stretch):
                    found[node.index] = found.get(owner, owner)
                elif owner in found:
                    found.setdefault(node.index, found[owner])
        for node in graph.nodes:
            readers = graph.readers[node.index]
            if node.kind in LEAVES and readers and node.index not in (graph.result, self.focus):
                # An input goes with the later rounds that read it, but not into a closed group.
                gone = all(r in found and not self._in_shown_group(r, found) for r in readers)
                if gone and all(isinstance(found[r], int) for r in readers):
                    found.setdefault(node.index, found[readers[0]])
        return found

    def _in_shown_group(self, index: int, found: Mapping[int, int | Stretch]) -> bool:
        place = found[index]
        return isinstance(place, int) and place < index < self.graph.ends[place]

    @cached_property
    def rows(self) -> Collection[int]:
        """The weights and constants that are written inside their users."""
        graph = self.graph
        results = {body.result for node in graph.nodes for body in node.bodies}
        results |= {graph.result, -1 if self.focus is None else self.focus}
        return {
            node.index
            for node in graph.nodes
            if node.kind in LEAVES
            and (node.kind != "input" or node.index in self.roles)
            and (not self.is_listing or "value" in node.attrs)
            and node.index not in results
            and any(graph.nodes[r].kind not in GROUPS for r in graph.readers[node.index])
        }

    @cached_property
    def shown(self) -> Sequence[Node]:
        """The nodes that are drawn as nodes or as boxes, in order."""
        hidden, rows = self.stand_ins, self.rows
        return [n for n in self.graph.nodes if n.index not in hidden and n.index not in rows]

    @cached_property
    def boxes(self) -> Collection[int]:
        """The groups that are drawn as a box around their body."""
        owners = {node.inside[0] for node in self.shown if node.inside}
        return {owner for owner in owners if self.graph.nodes[owner].kind in GROUPS}

    @cached_property
    def far_reads(self) -> Mapping[tuple[int, int], int]:
        """The edges that become rows of their users, as those of a mask that many layers read.

        Each is a value and its user, and gives the drawn node that the edge would start at.
        """
        depths: dict[int, int] = {}
        reads: dict[int, list[tuple[int, int]]] = defaultdict(list)
        for node in self.shown:
            if node.index in self.boxes:
                continue
            depths[node.index] = 0
            for index in dict.fromkeys(self.operands(node)):
                source = self._source(index, node.id)
                if isinstance(source, int) and source in depths:
                    reads[source].append((index, node.index))
                    depths[node.index] = max(depths[node.index], depths[source] + 1)
        # The first user keeps its edge, which holds the value in its place.
        return {
            read: source
            for source, ((_, first), *rest) in reads.items()
            if sum(depths[user] - depths[first] for _, user in rest) > _LONGEST_REACH
            for read in rest
        }

    def place(self, index: int, reader: str = "") -> str:
        """The id of the drawn node at which the value of a node appears, for the node `reader`."""
        source = self._source(index, reader)
        return source.id if isinstance(source, Stretch) else node_id(source)

    def _source(self, index: int, reader: str) -> int | Stretch:
        fillers = self.graph.fillers
        while True:
            if index in fillers and reader != node_id(fillers[index]):
                index = fillers[index]
            shown = self.stand_ins.get(index, index)
            if isinstance(shown, Stretch) or shown not in self.boxes:
                return shown
            index = self.graph.nodes[shown].bodies[0].result

    def operands(self, node: Node) -> Sequence[int]:
        """What a drawn node reads: for a closed group, all that its body reads too."""
        if node.kind not in GROUPS:
            return node.inputs
        inner = [n.index for n in self.graph.parts(node) if n.index in self.rows]
        captured = [n.index for n in self.graph.parents(node) if n.index not in node.inputs]
        return [*node.inputs, *captured, *inner]


def scene_of(graph: GraphData, options: Options) -> Scene:
    layers = {node.index for node in graph.nodes if node.kind == "layer"}
    if options.focus is not None:
        return _focused(graph, graph.find(options.focus), layers, options.shapes)
    large = sum(node.kind not in LEAVES for node in graph.nodes) > _FOLD_ABOVE
    fold = large if options.fold is None else options.fold
    repeats = find_repeats(graph) if fold else []
    if len(repeats) > _MOST_BOXES:
        repeats = [r for r in repeats if sum(map(len, r.rounds[1:])) >= _WORTH_A_BOX]
    scene = Scene(graph, repeats, closed=layers, shapes=options.shapes)
    if len(scene.boxes) > _MOST_BOXES:
        return Scene(graph, repeats, closed={*layers, *scene.boxes}, shapes=options.shapes)
    return scene


def listed_scene(graph: GraphData, options: Options) -> Scene:
    """For the code view, which has room for every node, and folds only when asked to."""
    if options.focus is not None:
        return scene_of(graph, options)
    repeats = find_repeats(graph) if options.fold else []
    return Scene(graph, repeats, shapes=options.shapes, is_listing=True)


def _focused(graph: GraphData, focus: Node, layers: set[int], shapes: bool) -> Scene:
    """The node with all that it holds, and what is at most two steps before or after it."""
    if focus.inside and focus.inside[0] in layers:
        focus = graph.nodes[focus.inside[0]]
    near = set(range(focus.index, graph.ends[focus.index]))
    for step in (_before, _after):
        edge = [focus.index]
        for _ in range(_FOCUS_STEPS):
            reached = dict.fromkeys(n for index in edge for n in step(graph, index))
            edge = list(reached)[:_MOST_NEIGHBOURS]
            near.update(edge)
    for index in list(near):
        while inside := graph.nodes[index].inside:
            index = inside[0]
            near.add(index)
            # A box with only some of its nodes would misstate what was fused.
            if graph.nodes[index].kind in GROUPS and graph.ends[index] - index <= _MOST_NEIGHBOURS:
                near.update(range(index, graph.ends[index]))
    rows = Scene(graph).rows
    far = [
        node.index
        for node in graph.nodes
        if node.index not in near and node.index not in rows
        if not (node.inside and node.inside[0] in layers)
    ]
    label = counted(len(far), "other node")
    stretches = [Stretch("Rest", label, far, entry="Rest_entry")] if far else []
    return Scene(graph, (), stretches, layers, focus.index, shapes)


def _outside_layers(graph: GraphData, node: Node) -> int:
    layer = node.inside and graph.nodes[node.inside[0]].kind == "layer"
    return node.inside[0] if node.inside and layer else node.index


def _before(graph: GraphData, index: int) -> Iterator[int]:
    origins = (graph.origins[parent.index] for parent in graph.parents(graph.nodes[index]))
    return (_outside_layers(graph, graph.nodes[origin]) for origin in origins)


def _after(graph: GraphData, index: int) -> Iterator[int]:
    step = graph.children if index in graph.fillers else graph.consumers
    return (_outside_layers(graph, user) for user in step(graph.nodes[index]))
