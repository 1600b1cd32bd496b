"""What a viewer tells of each thing in a scene, drawn or folded away."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from tedd.analysis.graph.layouts import fits, layouts
from tedd.analysis.graph.ops import rank_of
from tedd.model.graph import GROUPS, Node, node_id
from tedd.views.diagram import Detail, Fact
from tedd.views.graph import wording
from tedd.views.graph.drawing import diagram_of
from tedd.views.graph.scene import OUTPUT, Scene, repeat_id

_MOST_BLOCKS = 100


def details_of(scene: Scene) -> dict[str, Detail]:
    graph, links, known = scene.graph, scene.links, layouts(scene.graph)
    found = {}
    for node in sorted(scene.nodes, key=lambda node: node.index in scene.rows):
        parts = graph.parts(node) if node.bodies else ()
        family = [part.id for part in parts] + ([node_id(node.inside[0])] if node.inside else [])
        is_returned = node.index in links.returning
        found[node.id] = Detail(
            node.name,
            list(_facts(scene, node, known)),
            list(map(node_id, links.producers[node.index])),
            [*map(node_id, links.consumers[node.index]), *[OUTPUT] * is_returned],
            family,
            [part.name for part in parts] if node.kind in GROUPS else [],
        )
    for repeat in scene.repeats:
        ends = [
            f"{graph.nodes[r[0]].name} to {graph.nodes[r[-1]].name}"
            for r in repeat.rounds[:_MOST_BLOCKS]
        ]
        facts = [
            Fact("Nodes in each", str(len(repeat.rounds[0]))),
            Fact("Blocks", "\n".join(ends), about_others=True),
        ]
        facts += [Fact("Modules", repeat.title)] if repeat.paths else []
        members = [node_id(index) for index in repeat.rounds[0] if index not in scene.stand_ins]
        found[repeat_id(repeat)] = Detail(
            f"{len(repeat.rounds)} equal blocks", facts, lineage=members
        )
    result = graph.nodes[graph.result]
    facts = [Fact("Value", result.name, True), Fact("Type", str(result.type or "unknown"))]
    found[OUTPUT] = Detail("output", facts, [node_id(links.returned)])
    return found | dict(_stretches(scene)) if scene.stretches else found


def _stretches(scene: Scene) -> Iterator[tuple[str, Detail]]:
    """These are no nodes of the graph, so their links are those of the picture."""
    producers: dict[str, list[str]] = defaultdict(list)
    consumers: dict[str, list[str]] = defaultdict(list)
    for source, target in dict.fromkeys(edge[:2] for edge in diagram_of(scene).edges):
        producers[target].append(source)
        consumers[source].append(target)
    for stretch in scene.stretches:
        for key in (stretch.id, stretch.entry or stretch.id):
            yield key, Detail(stretch.label, (), producers[key], consumers[key])


def _facts(scene: Scene, node: Node, known: Mapping[int, str]) -> Iterator[Fact]:
    graph = scene.graph
    yield Fact("Op", wording.title(node))
    yield Fact("Type", str(scene.type_of(node) or "unknown"))
    if module := scene.modules.get(node.index):
        yield Fact("Module", module)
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
    if node.index in scene.rounds:
        yield Fact("Repeat", wording.block_title(*scene.rounds[node.index]), about_others=True)
    if node.span:
        yield Fact("Source", node.origin or node.span)
