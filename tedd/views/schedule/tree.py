"""The schedule tree: each stage's loops, and the loop that the stage is computed at."""

import functools
from collections import defaultdict

from tedd.analysis.nest import Nest
from tedd.model.schedule import Path, Stage, itervar_id, stage_id
from tedd.views.diagram import Cell, Diagram, DiagramNode, Edge, Row, Tone
from tedd.views.schedule import labels

_SHORT_START = 32
_WIDEST = 16
"""With more stages than this side by side, the tree is turned to run down the page."""


def diagram(nest: Nest, shown: list[int]) -> Diagram:
    tree = _Tree(nest, shown)
    ids = {"ROOT", *map(stage_id, shown)}
    return Diagram(
        "Schedule Tree",
        "left" if tree.sideways else "up",
        nodes=[
            DiagramNode("ROOT", [Row([Cell("ROOT", align="center")])], "oval"),
            *map(tree.node, shown),
        ],
        edges=[e for n in sorted(shown, key=tree.turn) for e in tree.edges(n) if e.target in ids],
        legend=labels.legend(tree.tones),
        arrangement="ordered",
        hub="ROOT",
    )


def held_directly(nest: Nest, number: int) -> bool:
    """Whether a stage is right in the body of another, and not under a loop within that body."""
    stages, attach = nest.schedule.stages, nest.attach[number]
    inside = stages[number].inside
    return inside is not None and (attach is None or stages[attach[0]].inside != inside)


@functools.lru_cache(maxsize=1024)
def _loop_cells(index: int, name: str, extent: str, quiet: bool) -> tuple[Cell, ...]:
    return (
        Cell(str(index), "quiet", "center"),
        Cell(name, "quiet" if quiet else "plain"),
        Cell(extent, "quiet" if quiet else "strong", "right"),
    )


class _Tree:
    def __init__(self, nest: Nest, shown: list[int]) -> None:
        self.nest, self.schedule = nest, nest.schedule
        self.tails = labels.tails(self.schedule)
        self.launches = labels.launch_lines(self.schedule)
        self.tones: set[Tone] = set()
        """Those of the loops drawn so far."""
        self.guests: dict[Path | None, list[int]] = defaultdict(list)
        for number, stage in enumerate(self.schedule.stages):
            self.guests[stage.attach].append(number)
        stages = [self.schedule.stages[number] for number in shown]
        boxes: dict[int | None, int] = defaultdict(int)
        for stage in stages:
            boxes[stage.attach and stage.attach[0]] += stage.placement in ("root", "at")
        entered: dict[int, list[Path]] = defaultdict(list)
        for loop in dict.fromkeys(stage.attach for stage in stages if stage.attach):
            entered[loop[0]].append(loop)
        self.wires: dict[Path | None, int] = {
            loop: n for each in entered.values() if each[1:] for n, loop in enumerate(each, 1)
        }
        """Where a box is entered at several loops, the colour of the arrows to each."""
        # From below, those arrows would run up one edge of the box together.
        self.sideways = bool(self.wires) or max(boxes.values(), default=0) > _WIDEST

    def turn(self, number: int) -> tuple[int, int, int]:
        """Sorts the stages attached to one owner into the order in which they run."""
        attach = self.schedule.stages[number].attach
        if attach is None:
            return (2 if self.schedule.stages[number].placement == "inline" else 0), 0, number
        depth = self.schedule.itervar(attach).index
        return (0, depth, number) if number < attach[0] else (1, -depth, number)

    def node(self, number: int) -> DiagramNode:
        stage = self.schedule.stages[number]
        if stage.placement == "input":
            return DiagramNode(stage_id(number), self._input_rows(stage), "rounded")
        if stage.placement == "inline" and self.guests.keys().isdisjoint(self.nest.loops[number]):
            title = Row([Cell(stage.name, "strong"), Cell("inlined", "quiet")], run_on=True)
            return DiagramNode(
                stage_id(number), [title, Row([Cell(stage.compute or "", "code")])], "dashed"
            )
        facts = labels.buffer_lines(self.schedule, stage)
        facts += self._whereabouts(number) + self.launches.get(number, [])
        facts += labels.stage_facts(stage)
        rows = [labels.header(stage)]
        if facts:
            rows.append(Row([Cell("\n".join(facts), "quiet", width=72)], "info"))
        rows += self._loop_rows(number)
        if body := labels.body_lines(stage):
            rows.append(Row([Cell("\n".join(body), "code")], "muted"))
        return DiagramNode(stage_id(number), rows)

    def _whereabouts(self, number: int) -> list[str]:
        """What the stage's edge says, in words: many edges to one box are hard to follow."""
        stages = self.schedule.stages
        stage = stages[number]
        if stage.inside is not None and held_directly(self.nest, number):
            return [f"in the body of {stages[stage.inside].name}"]
        if stage.attach is None:
            return []
        later = number > stage.attach[0] and self.schedule.dialect == "tensorir"
        after = f", after {stages[stage.attach[0]].name}" if later else ""
        return [f"at {self.schedule.itervar(stage.attach).name}{after}"]

    @staticmethod
    def _input_rows(stage: Stage) -> list[Row]:
        cells = [Cell(stage.name, "strong")]
        cells += [Cell(labels.tensor_type_text(tensor), "quiet") for tensor in stage.outputs]
        if stage.scope not in ("", "global"):
            cells.append(Cell(stage.scope, "accent"))
        facts = [Row([Cell(fact, "accent")]) for fact in labels.stage_facts(stage)]
        return [Row(cells, run_on=True), *facts]

    def _loop_rows(self, number: int) -> list[Row]:
        rows = []
        in_intrinsic = False
        itervars = self.schedule.stages[number].itervars
        for path in self.nest.loops[number]:
            loop, name = itervars[path[1]], itervar_id(path)
            tags, quiet = labels.loop_tags(loop), loop.extent == 1
            if path in self.tails:
                tags.append(self.tails[path])
            # The itervar view has room for the other starts.
            if loop.min and not quiet and len(start := labels.start_text(loop)) <= _SHORT_START:
                tags.append(start)
            if in_intrinsic:
                tags.append("in the intrinsic")
            in_intrinsic |= loop.intrin is not None
            extent, tone = labels.extent_text(self.schedule, loop), labels.loop_tone(loop)
            cells = _loop_cells(loop.index, loop.name, extent, quiet)
            said = Cell(" · ".join(filter(None, tags)), "accent", "left", name)
            rows.append(Row([*cells, said], tone, name))
            self.tones.add(tone)
        return rows

    def edges(self, number: int) -> list[Edge]:
        stage, source = self.schedule.stages[number], stage_id(number)
        if stage.placement == "inline":
            return [Edge(source, stage_id(n), style="dashed") for n in self.nest.consumers[number]]
        if stage.lost:
            owners = [] if stage.lost.stage is None else [stage_id(stage.lost.stage)]
            label = f"at {stage.lost.name} (gone)"
            return [Edge(source, owner, label=label, style="dotted") for owner in owners]
        if stage.inside is not None and held_directly(self.nest, number):
            host = stage.inside
        elif stage.attach is not None:
            host = stage.attach[0]
        else:
            return [Edge(source, "ROOT", style="dotted" if stage.placement == "input" else "solid")]
        port = itervar_id(stage.attach) if stage.attach and stage.attach[0] == host else ""
        return [
            Edge(source, stage_id(host), target_port=port, wire=self.wires.get(stage.attach, 0))
        ]
