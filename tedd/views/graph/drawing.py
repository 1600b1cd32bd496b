"""A scene as a Diagram."""

import functools
from collections.abc import Sequence
from typing import Literal

from tedd.analysis.graph import ops
from tedd.base.phrases import and_more
from tedd.model import graph as model
from tedd.model.graph import GROUPS, LEAVES
from tedd.views.diagram import Cell, Diagram, DiagramNode, Edge, Group, Ink, Mark, Row
from tedd.views.graph import wording
from tedd.views.graph.scene import OUTPUT, Scene, Stretch, repeat_id

_MOST_ATTRIBUTES = 6
_MOST_ROWS = 12


def diagram_of(scene: Scene) -> Diagram:
    return _Drawing(scene).finish()


def body_id(owner: model.Node, number: int) -> str:
    """The id of the box around a body. A group is its box; another owner is a node beside it."""
    return owner.id if owner.kind in GROUPS else f"{owner.id}_{number}"


def _line(text: str, ink: Ink = "quiet", id: str = "") -> Row:
    return Row((Cell(text, ink, "center"),), id=id)


class _Drawing:
    def __init__(self, scene: Scene) -> None:
        self.scene, self.graph = scene, scene.graph
        self.diagram = Diagram("Model Graph", captions=wording.captions(scene))
        self.bodies: dict[tuple[int, int], Group] = {}
        self.frames: dict[int, tuple[Group, int]] = {}
        """For each node of a repeat or block: its box, and the first node in that."""
        for repeat in scene.repeats:
            self.frame(
                Group(repeat_id(repeat), wording.repeat_title(repeat), "muted"), repeat.rounds[0]
            )
        for title, members in scene.part.blocks if scene.part else ():
            if len(members) > 1:
                self.frame(Group(f"Block_{members[0]}", title, "muted"), members)
        self.framed: set[str] = set()
        self.shared_edges: dict[tuple[str, str], tuple[int, list[int]]] = {}
        """Those from what stands for several nodes: the edge's number, and the values on it."""
        self.neighbours: set[int] = set()
        self.type_label = functools.cache(wording.type_label)

    def frame(self, box: Group, members: Sequence[int]) -> None:
        self.frames.update(dict.fromkeys(members, (box, members[0])))

    def finish(self) -> Diagram:
        scene = self.scene
        for node in scene.shown:
            self.add(node)
        for stretch in scene.stretches:
            self.add_stretch(stretch)
        if scene.shows_output:
            text = ", ".join(self.graph.output_aliases) or "output"
            self.diagram.nodes.append(
                DiagramNode(OUTPUT, [Row((Cell(text, "strong", "center"),), "info")], "oval")
            )
            self.connect(scene.links.returning[0] if scene.part else self.graph.result, None)
        if scene.part:
            self.add_exits()
        self.name_blocks()
        if scene.focus is not None:
            self.diagram.marks.append(Mark(model.node_id(scene.focus), "note", "focus"))
        return self.diagram

    def holder(self, node: model.Node) -> Diagram | Group:
        """The box that a node is drawn in."""
        is_held = node.inside and not self.scene.is_beyond(node.inside[0])
        holder = self.body_box(node.inside) if node.inside and is_held else self.diagram
        box, first = self.frames.get(node.index, (None, 0))
        if box is None or node.inside != self.graph.nodes[first].inside:
            return holder
        if box.id not in self.framed:
            self.framed.add(box.id)
            holder.groups.append(box)
        return box

    def body_box(self, inside: tuple[int, int]) -> Group:
        """Made when first needed. Its owner came earlier, so the boxes around that one exist."""
        if inside not in self.bodies:
            owner = self.graph.nodes[inside[0]]
            label = wording.body_label(self.graph, owner.bodies[inside[1]]) or wording.title(owner)
            if owner.kind == "function" and not owner.callee:
                label = f"body of {owner.name}"
            tone = wording.tone(owner) if owner.kind in GROUPS else "muted"
            self.bodies[inside] = Group(body_id(owner, inside[1]), label, tone)
            self.holder(owner).groups.append(self.bodies[inside])
        return self.bodies[inside]

    def add(self, node: model.Node) -> None:
        if node.index in self.scene.boxes:
            self.body_box((node.index, 0))
            return
        operands = self.scene.operands(node)
        self.holder(node).nodes.append(self.shape(node, operands))
        wired = [(n, index) for n, index in enumerate(operands) if index not in self.scene.rows]
        unnamed = [
            index for index in node.inputs if index in operands and not self.scene.roles.get(index)
        ]
        numbered = self.is_ordered(node) and max(len(unnamed), len(wired)) > 1
        for position, index in wired:
            named = numbered or node.kind == "if"
            self.connect(index, node.index, wording.operand_name(node, position) if named else "")
        if node.kind not in GROUPS:
            for number, body in enumerate(node.bodies):
                # An edge that leaves a branch's own box needs no name.
                boxed = self.graph.nodes[body.result].inside == (node.index, number)
                name = "" if boxed else wording.body_label(self.graph, body)
                self.connect(body.result, node.index, name, branch=True)

    def is_ordered(self, node: model.Node) -> bool:
        return not ops.is_op(node, ops.COMMUTATIVE)

    def shape(self, node: model.Node, operands: Sequence[int]) -> DiagramNode:
        tone = wording.tone(node)
        if node.kind in LEAVES or node.kind == "parameter":
            text = (
                wording.title(node)
                if "value" in node.attrs
                else self.scene.whole.aliases.get(node.index, node.name)
            )
            rows = [Row((Cell(text, "strong", "center"),), "info")]
            if self.scene.shapes and node.type and not self.scene.readers(node):
                rows.append(_line(wording.type_label(node.type)))
            return DiagramNode(node.id, rows, "oval", text)
        minor = node.kind in ("item", "tuple")
        heading = [Cell(wording.title(node), "plain" if minor else "strong", "center")]
        if not minor and not wording.is_named_in_title(node):
            heading.append(Cell(node.name, "quiet"))
        rows = [Row(heading, tone, run_on=True)]
        if module := wording.module_label(self.scene, node):
            rows.append(_line(module, "plain"))
        if node.kind in GROUPS and (parts := wording.parts_text(self.graph, node)) != node.op:
            rows.append(_line(parts))
        if attributes := wording.key_attributes(self.graph, node):
            hidden = len(attributes) - _MOST_ATTRIBUTES
            listed = attributes[:_MOST_ATTRIBUTES] + [and_more(hidden)] * (hidden > 0)
            rows.append(
                _line("\n".join(", ".join(listed[n : n + 2]) for n in range(0, len(listed), 2)))
            )
        rows += self.folded_rows(node, operands)
        is_known = node.kind != "unknown"
        return DiagramNode(node.id, rows, "rounded" if is_known else "dashed", node.name)

    def folded_rows(self, node: model.Node, operands: Sequence[int]) -> list[Row]:
        rows = []
        for position, index in enumerate(operands):
            ordered = self.is_ordered(node) and position < len(node.inputs) > 1
            role = wording.operand_name(node, position) if ordered else ""
            if index in self.scene.rows:
                leaf = self.graph.nodes[index]
                role = f"{named}:" if (named := self.scene.roles.get(index)) else role
                text = wording.folded_text(self.scene, leaf)
                rows.append(_line(f"{role} {text}".strip(), "accent", leaf.id))
        if len(rows) > _MOST_ROWS:
            rows[_MOST_ROWS - 1 :] = [_line(and_more(len(rows) - _MOST_ROWS + 1))]
        return rows

    def connect(self, index: int, reader: int | None, end: str = "", branch: bool = False) -> None:
        """No reader is the output."""
        scene, edges = self.scene, self.diagram.edges
        source = scene.place(index, reader)
        target = OUTPUT if reader is None else model.node_id(reader)
        if scene.part and scene.is_beyond(origin := scene.links.source(index, reader)):
            self.add_neighbour("from", origin)
        if self.graph.source(index, reader) in scene.stand_ins:
            number, values = self.shared_edges.setdefault((source, target), (len(edges), []))
            values.append(scene.links.source(index, reader))
            if number < len(edges):
                return
        style: Literal["dashed", "solid"] = "dashed" if branch else "solid"
        edges.append(Edge(source, target, label=end, style=style, carries=self.carried(index)))

    def carried(self, index: int) -> str:
        return self.type_label(self.graph.nodes[index].type) if self.scene.shapes else ""

    def name_blocks(self) -> None:
        """An edge from a repeat starts in its first block, so it names its real source."""
        rounds, edges = self.scene.rounds, self.diagram.edges
        for number, values in self.shared_edges.values():
            blocks = {rounds[value][1] + 1: value for value in values if value in rounds}
            if len(blocks) > 1:
                edges[number] = edges[number]._replace(label=f"(of {len(blocks)} blocks)")
            elif blocks and min(blocks) > 1:
                ((block, value),) = blocks.items()
                words = f"{edges[number].label} ({self.graph.nodes[value].name} of block {block})"
                edges[number] = edges[number]._replace(label=words.strip())

    def add_exits(self) -> None:
        scene = self.scene
        for node in scene.shown:
            if node.kind not in LEAVES and node.index not in scene.boxes:
                for reader in filter(scene.is_beyond, scene.links.consumers[node.index]):
                    self.add_neighbour("to", reader)
                    edge = Edge(node.id, model.node_id(reader), carries=self.carried(node.index))
                    self.diagram.edges.append(edge)

    def add_neighbour(self, word: str, index: int) -> None:
        """A node of another part, by its name."""
        if index not in self.neighbours:
            self.neighbours.add(index)
            node, rounds = self.graph.nodes[index], self.scene.whole.rounds
            rows = [Row((Cell(f"{word} {node.name}", "plain", "center"),), "muted")]
            rows += [_line(wording.block_title(*rounds[index]))] if index in rounds else []
            self.diagram.nodes.append(DiagramNode(node.id, rows, "dashed", node.name))

    def add_stretch(self, stretch: Stretch) -> None:
        scene, graph = self.scene, self.graph
        sources = dict.fromkeys(
            scene.place(source, n)
            for n in stretch.nodes
            for source in graph.sources(n)
            if source not in scene.rows and source not in scene.hidden
        )
        sources.pop(stretch.id, None)
        entry = stretch.entry or stretch.id
        self.diagram.edges += [Edge(source, entry, style="dotted") for source in sources]
        labels = {stretch.id: stretch.label}
        if stretch.entry and sources:
            feeds = any(source == stretch.id for source, _ in self.shared_edges)
            labels = {stretch.id: f"from the {stretch.label}"} if feeds else {}
            labels[entry] = f"to the {stretch.label}"
        for key, label in labels.items():
            row = Row((Cell(label, "quiet", "center"),), "muted")
            self.diagram.nodes.append(DiagramNode(key, [row], "dashed"))
