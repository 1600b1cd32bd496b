"""What a viewer tells of each thing in a scene, and what it shows on opening one."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tedd.analysis.graph.layouts import fits, layouts
from tedd.analysis.graph.ops import rank_of
from tedd.analysis.graph.rearrange import extract
from tedd.analysis.graph.repeats import Repeat
from tedd.model.graph import GROUPS, GraphData, Node, node_id
from tedd.model.schedule import ScheduleData
from tedd.views.diagram import Detail, Fact, Options
from tedd.views.graph import wording
from tedd.views.graph.drawing import diagram_of
from tedd.views.graph.scene import OUTPUT, Scene, repeat_id

_MOST_UNFOLDED = 150
"""The nodes that an opened repeat shows, if that is more than one round."""


class Opening(NamedTuple):
    title: str
    snapshot: GraphData | ScheduleData
    options: Options


def details_of(scene: Scene) -> dict[str, Detail]:
    graph, known = scene.graph, layouts(scene.graph)
    producers: dict[str, list[str]] = defaultdict(list)
    consumers: dict[str, list[str]] = defaultdict(list)
    links = [(edge.source, edge.target) for edge in diagram_of(scene).edges]
    links += [(node_id(source), node_id(user)) for (_, user), source in scene.far_reads.items()]
    folded: dict[int, None] = {}
    for node in scene.shown:
        if node.index not in scene.boxes:
            rows = [index for index in scene.operands(node) if index in scene.rows]
            links += [(node_id(index), node.id) for index in rows]
            folded.update(dict.fromkeys(rows))
    for source, target in dict.fromkeys(links):
        producers[target].append(source)
        consumers[source].append(target)

    found = {}
    for node in (*scene.shown, *[graph.nodes[index] for index in folded]):
        family = [part.id for part in graph.parts(node) if part.index not in scene.stand_ins]
        family += [node_id(node.inside[0])] if node.inside else []
        facts = list(_facts(scene, node, known))
        parts = [part.name for part in graph.parts(node)] if node.kind in GROUPS else []
        found[node.id] = Detail(
            node.name, facts, producers[node.id], consumers[node.id], family, parts
        )
    for repeat in scene.repeats:
        ends = [
            f"{graph.nodes[r[0]].name} to {graph.nodes[r[-1]].name}" for r in repeat.rounds[:100]
        ]
        facts = [Fact("Nodes in each", str(len(repeat.rounds[0]))), Fact("Blocks", "\n".join(ends))]
        members = [node_id(index) for index in repeat.rounds[0] if index not in scene.stand_ins]
        found[repeat_id(repeat)] = Detail(
            f"{len(repeat.rounds)} equal blocks", facts, lineage=members
        )
    for stretch in scene.stretches:
        for key in (stretch.id, stretch.entry or stretch.id):
            found[key] = Detail(stretch.label, (), producers[key], consumers[key])
    if producers[OUTPUT]:
        result = graph.nodes[graph.result]
        facts = [Fact("Value", result.name), Fact("Type", str(result.type or "unknown"))]
        found[OUTPUT] = Detail("output", facts, producers[OUTPUT])
    return found


def _facts(scene: Scene, node: Node, known: Mapping[int, str]) -> Iterator[Fact]:
    graph = scene.graph
    yield Fact("Op", wording.title(node))
    yield Fact("Type", str(node.type or "unknown"))
    if (layout := known.get(node.index)) and fits(layout, rank_of(node)):
        yield Fact("Layout", layout)
    if role := scene.roles.get(node.index):
        yield Fact("Role", role)
    if node.inputs:
        operands = (graph.nodes[index] for index in node.inputs)
        listed = "\n".join(f"{n.name}: {n.type or 'unknown'}" for n in operands)
        yield Fact("Operands", listed, about_others=True)
    if node.kind in GROUPS:
        yield Fact("Parts", "\n".join(f"{part.name}: {part.op}" for part in graph.parts(node)))
    if node.attrs:
        yield Fact(
            "Attributes",
            "\n".join(f"{k} = {wording.value_text(v)}" for k, v in node.attrs.items()),
        )
    if node.span:
        yield Fact("Source", node.span)


def openings_of(scene: Scene) -> dict[str, Opening]:
    graph = scene.graph
    options = Options(shapes=scene.shapes)
    defined = {n.callee: n for n in graph.nodes if n.kind == "function" and n.callee}
    bodies: dict[int, GraphData] = {}
    found = {}
    for node in scene.shown:
        if node.callee in graph.kernels:
            found[node.id] = Opening(node.callee, graph.kernels[node.callee], Options())
        elif scene.is_listing:
            continue  # Its body follows it.
        elif owner := node if node.kind in GROUPS else defined.get(node.callee):
            if owner.index not in bodies:
                start, end = owner.index + 1, graph.ends[owner.index]
                bodies[owner.index] = extract(graph, start, end, [owner.bodies[0].result])
            found[node.id] = Opening(wording.title(node), bodies[owner.index], options)
    for repeat in scene.repeats:
        found[repeat_id(repeat)] = _unfolded(graph, repeat, scene.shapes)
    return found


def _unfolded(graph: GraphData, repeat: Repeat, shapes: bool) -> Opening:
    rounds = repeat.rounds[: max(1, _MOST_UNFOLDED // len(repeat.rounds[0]))]
    start = rounds[0][0]
    scope = graph.nodes[start].inside
    own = [index for nodes in rounds for index in nodes if graph.nodes[index].inside == scope]
    end = graph.ends[own[-1]]
    used = [
        n for n in own if n == graph.result or any(not start <= r < end for r in graph.readers[n])
    ]
    count = len(repeat.rounds)
    title = (
        f"all {count} blocks"
        if len(rounds) == count
        else f"the first {len(rounds)} of {count} blocks"
    )
    return Opening(
        title, extract(graph, start, end, used or own[-1:]), Options(fold=False, shapes=shapes)
    )
