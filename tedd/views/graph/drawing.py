"""A scene as a Diagram."""

import functools
from collections.abc import Sequence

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
        self.repeat_of = {index: r for r in scene.repeats for index in r.rounds[0]}
        self.repeat_boxes: dict[str, Group] = {}
        self.drawn_edges: set[tuple[str, str]] = set()
        self.far_sources = set(scene.far_reads.values())
        self.type_label = functools.cache(wording.type_label)
        self.aliases = dict(
            zip(
                (n.index for n in self.graph.nodes if n.kind == "input"),
                self.graph.input_aliases,
                strict=False,
            )
        )

    def finish(self) -> Diagram:
        scene = self.scene
        for node in scene.shown:
            self.add(node)
        for stretch in scene.stretches:
            self.add_stretch(stretch)
        if not isinstance(scene.stand_ins.get(self.graph.result), Stretch):
            text = ", ".join(self.graph.output_aliases) or "output"
            self.diagram.nodes.append(
                DiagramNode(OUTPUT, [Row((Cell(text, "strong", "center"),), "info")], "oval")
            )
            self.connect(self.graph.result, OUTPUT)
        if scene.far_reads:
            self.diagram.captions.append('A row "from x" stands for a long edge from x.')
        if scene.focus is not None:
            self.diagram.marks.append(Mark(model.node_id(scene.focus), "note", "focus"))
        return self.diagram

    def holder(self, node: model.Node) -> Diagram | Group:
        """The box that a node is drawn in."""
        holder = self.body_box(node.inside) if node.inside else self.diagram
        repeat = self.repeat_of.get(node.index)
        if repeat is None or node.inside != self.graph.nodes[repeat.rounds[0][0]].inside:
            return holder
        key = repeat_id(repeat)
        if key not in self.repeat_boxes:
            self.repeat_boxes[key] = Group(key, f"x{len(repeat.rounds)}", "muted")
            holder.groups.append(self.repeat_boxes[key])
        return self.repeat_boxes[key]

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
        wired = [(n, index) for n, index in enumerate(operands) if not self.is_row(index, node)]
        unnamed = [index for index in node.inputs if not self.scene.roles.get(index)]
        numbered = self.is_ordered(node) and max(len(unnamed), len(wired)) > 1
        for position, index in wired:
            named = numbered or node.kind == "if"
            self.connect(index, node.id, wording.operand_name(node, position) if named else "")
        if node.kind not in GROUPS:
            for number, body in enumerate(node.bodies):
                # An edge that leaves a branch's own box needs no name.
                boxed = self.graph.nodes[body.result].inside == (node.index, number)
                name = "" if boxed else wording.body_label(self.graph, body)
                self.connect(body.result, node.id, name, branch=True)

    def is_row(self, index: int, user: model.Node) -> bool:
        return index in self.scene.rows or (index, user.index) in self.scene.far_reads

    def is_ordered(self, node: model.Node) -> bool:
        return not ops.is_op(node, ops.COMMUTATIVE)

    def shape(self, node: model.Node, operands: Sequence[int]) -> DiagramNode:
        tone = wording.tone(node)
        if node.kind in LEAVES or node.kind == "parameter":
            text = (
                wording.title(node)
                if "value" in node.attrs
                else self.aliases.get(node.index, node.name)
            )
            rows = [Row((Cell(text, "strong", "center"),), "info")]
            if self.scene.shapes and node.type and not self.graph.readers[node.index]:
                rows.append(_line(wording.type_label(node.type)))
            return DiagramNode(node.id, rows, "oval")
        minor = node.kind in ("item", "tuple") and node.index not in self.far_sources
        heading = [Cell(wording.title(node), "plain" if minor else "strong", "center")]
        if not minor and not wording.is_named_in_title(node):
            heading.append(Cell(node.name, "quiet"))
        rows = [Row(heading, tone, run_on=True)]
        if node.kind in GROUPS and (parts := wording.parts_text(self.graph, node)) != node.op:
            rows.append(_line(parts))
        if attributes := wording.key_attributes(self.graph, node):
            hidden = len(attributes) - _MOST_ATTRIBUTES
            listed = attributes[:_MOST_ATTRIBUTES] + [and_more(hidden)] * (hidden > 0)
            rows.append(
                _line("\n".join(", ".join(listed[n : n + 2]) for n in range(0, len(listed), 2)))
            )
        rows += self.folded_rows(node, operands)
        return DiagramNode(node.id, rows, "dashed" if node.kind == "unknown" else "rounded")

    def folded_rows(self, node: model.Node, operands: Sequence[int]) -> list[Row]:
        rows, far = [], []
        for position, index in enumerate(operands):
            ordered = self.is_ordered(node) and position < len(node.inputs) > 1
            role = wording.operand_name(node, position) if ordered else ""
            if index in self.scene.rows:
                leaf = self.graph.nodes[index]
                role = f"{named}:" if (named := self.scene.roles.get(index)) else role
                text = wording.folded_text(self.scene, leaf)
                rows.append(_line(f"{role} {text}".strip(), "accent", leaf.id))
            elif (source := self.scene.far_reads.get((index, node.index))) is not None:
                name = self.aliases.get(source, self.graph.nodes[source].name)
                far.append(_line(f"{role} from {name}".strip()))
        if len(rows) > _MOST_ROWS:
            rows[_MOST_ROWS - 1 :] = [_line(and_more(len(rows) - _MOST_ROWS + 1))]
        return far + rows

    def connect(self, index: int, target: str, end: str = "", branch: bool = False) -> None:
        source = self.scene.place(index, target)
        if index in self.scene.stand_ins and (source, target) in self.drawn_edges:
            return
        self.drawn_edges.add((source, target))
        label = self.type_label(self.graph.nodes[index].type) if self.scene.shapes else ""
        # One label for both: a second one at the arrowhead would run into it.
        edge = Edge(source, target, label=f"{end} {label}".strip())
        self.diagram.edges.append(edge._replace(style="dashed") if branch else edge)

    def add_stretch(self, stretch: Stretch) -> None:
        scene, graph = self.scene, self.graph
        sources = dict.fromkeys(
            scene.place(parent.index, model.node_id(n))
            for n in stretch.nodes
            for parent in graph.parents(graph.nodes[n])
            if parent.index not in scene.rows
        )
        sources.pop(stretch.id, None)
        entry = stretch.entry or stretch.id
        self.diagram.edges += [Edge(source, entry, style="dotted") for source in sources]
        labels = {stretch.id: stretch.label}
        if stretch.entry and sources:
            feeds = any(source == stretch.id for source, _ in self.drawn_edges)
            labels = {stretch.id: f"from the {stretch.label}"} if feeds else {}
            labels[entry] = f"to the {stretch.label}"
        for key, label in labels.items():
            row = Row((Cell(label, "quiet", "center"),), "muted")
            self.diagram.nodes.append(DiagramNode(key, [row], "dashed"))
