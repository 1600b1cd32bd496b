"""A scene as lines of text, one for each node."""

from tedd.analysis.graph.order import kept_together
from tedd.model.graph import GROUPS, LEAVES, Node
from tedd.views.diagram import Line
from tedd.views.graph import wording
from tedd.views.graph.scene import OUTPUT, Scene, repeat_id


def outline_of(scene: Scene) -> list[Line]:
    return [*(Line(0, caption) for caption in wording.captions(scene)), *node_lines(scene)]


def node_lines(scene: Scene) -> list[Line]:
    return _GraphOutline(scene).lines


class _GraphOutline:
    def __init__(self, scene: Scene) -> None:
        self.scene, self.graph = scene, scene.graph
        self.lines: list[Line] = []
        self.pending: list[tuple[Node, int, int]] = []
        """The owners being written: each with its depth, and the number of its open body."""
        self.write()

    def write(self) -> None:
        scene, graph = self.scene, self.graph
        starts = {repeat.rounds[0][0]: repeat for repeat in scene.repeats}
        blocks = scene.part.blocks if scene.part else ()
        titles = {block.members[0]: block.title for block in blocks}
        framed = [*[r.rounds[0] for r in scene.repeats], *[b.members for b in blocks]]
        repeated = {
            index
            for members in framed
            for index in members
            if graph.nodes[index].inside == graph.nodes[members[0]].inside
        }
        stretches = {min(stretch.nodes): stretch for stretch in scene.stretches if stretch.nodes}
        shown = {node.index for node in scene.shown}
        waiting: list[Line] = []
        for node in kept_together(graph, scene.nodes, framed):
            if node.index in shown:
                depth = self.enter(node.inside)
                if repeat := starts.get(node.index):
                    last = graph.nodes[repeat.rounds[-1][-1]].name
                    text = wording.repeat_title(repeat) + (
                        ":" if repeat.paths else f", up to {last}:"
                    )
                    self.lines.append(Line(depth, text, repeat_id(repeat)))
                if title := titles.get(node.index):
                    self.lines.append(Line(depth, f"{title}:"))
                self.add(node, depth + (node.index in repeated))
            elif stretch := stretches.get(node.index):
                waiting.append(Line(0, f"... {stretch.label}", "" if stretch.entry else stretch.id))
            if waiting and not self.is_within_shown(node.index + 1, shown):
                self.enter(None)
                self.lines += waiting
                waiting.clear()
        self.enter(None)
        if scene.shows_output:
            aliases = f" as {', '.join(graph.output_aliases)}" if graph.output_aliases else ""
            self.lines.append(Line(0, f"output {self.operand(graph.result)}{aliases}", OUTPUT))

    def is_within_shown(self, index: int, shown: set[int]) -> bool:
        """A stretch may reach past the body that it starts in, so its line comes after that."""
        inside = self.graph.nodes[index].inside if index < len(self.graph.nodes) else None
        while inside and inside[0] not in shown:
            inside = self.graph.nodes[inside[0]].inside
        return inside is not None

    def enter(self, inside: tuple[int, int] | None) -> int:
        """Finish the bodies before this one; the result is the depth of its lines."""
        while self.pending:
            owner, depth, number = self.pending.pop()
            labelled = bool(owner.bodies[0].label)
            if inside == (owner.index, number):
                self.pending.append((owner, depth, number))
                return depth + 1 + labelled
            if number >= 0 and owner.kind not in GROUPS:
                result = self.operand(owner.bodies[number].result)
                self.lines.append(Line(depth + 1 + labelled, f"gives {result}"))
            if number + 1 < len(owner.bodies):
                self.pending.append((owner, depth, number + 1))
                if labelled:
                    label = wording.body_label(self.graph, owner.bodies[number + 1])
                    self.lines.append(Line(depth + 1, f"{label}:"))
        return 0

    def add(self, node: Node, depth: int) -> None:
        scene = self.scene
        type = scene.type_of(node)
        typed = f": {wording.type_label(type)}" if scene.shapes and type else ""
        if node.kind in LEAVES or node.kind == "parameter":
            value = f" = {wording.title(node)}" if "value" in node.attrs else ""
            self.lines.append(Line(depth, f"{node.kind} {node.name}{value}{typed}", node.id))
            return
        listed = [
            *[self.operand(index, node.index) for index in scene.operands(node)],
            *wording.key_attributes(self.graph, node),
        ]
        text = f"{node.name} = {wording.title(node)}({', '.join(listed)}){typed}"
        if node.kind == "item":
            text = f"{node.name} = {listed[0]}[{node.attrs['index']}]{typed}"
        elif node.kind == "global":
            text = f"{node.name} = {wording.title(node)}{typed}"
        elif node.index in scene.closed:
            text += f"  [{wording.parts_text(self.graph, node)}]"
        if module := wording.module_label(scene, node):
            text += f"  in {module}"
        self.lines.append(Line(depth, text, node.id))
        if node.bodies and node.index not in scene.closed:
            self.pending.append((node, depth, -1))

    def operand(self, index: int, reader: int | None = None) -> str:
        graph = self.graph
        if self.scene.hidden and (call := graph.source(index, reader)) != index:
            filled = graph.filled[call]
            return graph.nodes[call].name + (f"[{filled.index(index)}]" if filled[1:] else "")
        node = graph.nodes[index]
        return wording.folded_text(self.scene, node) if index in self.scene.rows else node.name
