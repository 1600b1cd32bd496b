"""The tree of a tile program: its statements from top to bottom, in the boxes of their loops.

Its stages are single operations, most with no loop of their own, so each is a row and not a box.
What only declares something stands in a table beside them.
"""

from collections import Counter
from itertools import pairwise

from tedd.analysis.nest import Nest
from tedd.ir import grammar as ir
from tedd.ir.tiles import thread_ids
from tedd.model.schedule import IterVar, Kind, Path, Stage, itervar_id, stage_id
from tedd.views.diagram import (
    Cell,
    Diagram,
    DiagramNode,
    Edge,
    Group,
    Line,
    Row,
    holders,
    hue,
)
from tedd.views.schedule import labels
from tedd.views.schedule.declared import Declared, declared_in
from tedd.views.schedule.order import in_program_order
from tedd.views.schedule.outline import shallow
from tedd.views.schedule.written import Written

_TABLE = "Declared"
_WIDEST = 84
"""Characters of a statement."""
_LOOP, _ROLE = hue(1), hue(4)


def diagram(source: Written, shown: list[int]) -> Diagram:
    picture = _Picture(source, shown)
    table = [DiagramNode(_TABLE, picture.declarations, "list")] * bool(picture.declarations)
    return Diagram(
        "Schedule Tree",
        nodes=[*picture.whole.nodes, *table],
        groups=picture.whole.groups,
        edges=[Edge(a.id, b.id, style="invis") for a, b in pairwise(picture.runs)],
        arrangement="grid",
    )


def stack(picture: Diagram) -> None:
    """Put the table under the statements, for where another picture needs the room beside them."""
    if any(node.id == _TABLE for node in picture.nodes):
        runs = {node.id for box in holders(picture) for node in box.nodes} - {_TABLE}
        last = runs - {edge.source for edge in picture.edges}
        picture.edges += [Edge(key, _TABLE, style="invis") for key in last]


def outline(source: Written, shown: list[int]) -> list[Line]:
    schedule, launches = source.nest.schedule, labels.launch_lines(source.nest.schedule)
    declared = declared_in(source, shown)
    lines = [_declaring(0, each) for each in declared.get(None, ())]
    for depth, part, number, path in in_program_order(source.nest, shown):
        stage = schedule.stages[number]
        if path:
            loop = schedule.itervar(path)
            lines.append(Line(depth, f"{_loop(loop)}:", itervar_id(path), _joined(*_tags(loop))))
        elif part == "title" and stage.op == "allocate":
            lines += [_declaring(depth, each) for each in declared[number]]
        elif part == "title":
            text = _text(stage) + ":" * source.site(number).is_container
            facts = _joined(*labels.tile_facts(stage, launches.get(number, ())))
            lines.append(Line(depth, text, stage_id(number), facts))
            lines += [_declaring(depth + 1, each) for each in declared.get(number, ())]
    return list(map(shallow, lines))


def _declaring(depth: int, each: Declared) -> Line:
    text = f"{each.word} {each.name}: {each.type}"
    return Line(depth, text, each.id, _joined(*each.facts, each.layout))


def _joined(*facts: str) -> str:
    return " · ".join(filter(None, facts))


def _text(stage: Stage) -> str:
    if stage.op in ("kernel", "block"):
        return "kernel" if stage.op == "kernel" else f"block {stage.name}"
    return "with " * (stage.op == "attr") + (stage.compute or stage.name)


def _loop(loop: IterVar) -> str:
    return f"for {loop.name} in range({loop.extent})"


def _tags(loop: IterVar) -> list[str]:
    """Every plain loop of a tile program is ordered, so that is not worth a word."""
    tags = labels.loop_tags(loop)
    return [*tags[loop.kind == Kind.ORDERED and not loop.thread :], labels.start_text(loop)]


class _Picture:
    def __init__(self, source: Written, shown: list[int]) -> None:
        self._source, self._nest, self._schedule = source, source.nest, source.nest.schedule
        self._launches = labels.launch_lines(self._schedule)
        self._declared = declared_in(source, shown)
        self._under = _stages_under(self._nest)
        self.whole = Group("Function")
        self.runs: list[DiagramNode] = []
        """Each holds statements that follow each other in one box."""
        self.declarations = list(map(_buffer_row, self._declared.get(None, ())))
        self._open: list[tuple[int, Group]] = [(-1, self.whole)]
        self._run: tuple[Group, list[Row]] | None = None
        own: list[IterVar] = []
        for depth, part, number, path in in_program_order(self._nest, shown):
            while self._open[-1][0] >= depth:
                self._open.pop()
            if path and self._is_own(path):
                own.append(self._schedule.itervar(path))
            elif path:
                self._shared_loop(depth, path)
            elif part == "title":
                self._stage(depth, number, own)
                own = []

    def _is_own(self, loop: Path) -> bool:
        """Whether it is a plain loop of a single statement, which fits in that one's row."""
        stage = self._schedule.stages[loop[0]]
        inner = [self._schedule.itervar(each) for each in self._nest.loops[loop[0]]]
        inner = inner[self._schedule.itervar(loop).index :]
        is_plain = all(not (each.annotations or each.thread or each.min) for each in inner)
        is_alike = len({each.kind for each in inner}) == 1
        return self._under[loop] == 1 and stage.op != "allocate" and is_plain and is_alike

    def _shared_loop(self, depth: int, path: Path) -> None:
        loop = self._schedule.itervar(path)
        if loop.thread and self._schedule.stages[path[0]].inside is None:
            self._declare(itervar_id(path), loop.name, f"{loop.thread}({loop.extent})")
            return
        tone = _LOOP if loop.kind == Kind.ORDERED else labels.loop_tone(loop)
        self._enter(depth, Group(itervar_id(path), _joined(_loop(loop), *_tags(loop)), tone))

    def _stage(self, depth: int, number: int, own: list[IterVar]) -> None:
        stage, site, key = (
            self._schedule.stages[number],
            self._source.site(number),
            stage_id(number),
        )
        if site.is_container:
            label = _joined(_text(stage), *labels.tile_facts(stage, self._launches.get(number, ())))
            self._enter(depth, Group(key, label, _ROLE if stage.annotated("role") else "muted"))
        elif isinstance(site.stmt, ir.Ids) or thread_ids(site.stmt):
            self._declare(key, stage.name, _text(stage).partition(" = ")[2])
        elif stage.op != "allocate":
            self._add(_statement_row(key, stage, own))
        self.declarations += map(_buffer_row, self._declared.get(number, ()))

    def _declare(self, key: str, name: str, text: str) -> None:
        cells = [Cell(name, "strong"), Cell(text, "code")]
        self.declarations.append(Row(cells, "kThreadIndex", key))

    def _enter(self, depth: int, group: Group) -> None:
        self._open[-1][1].groups.append(group)
        self._open.append((depth, group))
        self._run = None

    def _add(self, row: Row) -> None:
        group = self._open[-1][1]
        if self._run is None or self._run[0] is not group:
            self._run = group, []
            self.runs.append(DiagramNode(f"Run_{len(self.runs)}", self._run[1], "list"))
            group.nodes.append(self.runs[-1])
        self._run[1].append(row)


def _stages_under(nest: Nest) -> Counter[Path]:
    stages = range(len(nest.schedule.stages))
    return Counter(loop for number in stages for loop in nest.outward(nest.innermost(number)))


def _statement_row(key: str, stage: Stage, loops: list[IterVar]) -> Row:
    who, text = Cell(labels.workers_text(stage), "accent"), _text(stage)
    if loops:
        names, extents = zip(*((each.name, str(each.extent)) for each in loops), strict=True)
        text = f"for {', '.join(names)} in {' × '.join(extents)}: {text}"
        tone = "" if loops[0].kind == Kind.ORDERED else labels.loop_tone(loops[0])
        who = who._replace(text=_joined(*_tags(loops[0]), who.text), tone=tone)
    code = Cell(_joined(text, *stage.annotations), "code", width=_WIDEST)
    if stage.op in ("barrier", "signal"):
        return Row([who, code], "kOpaque", key)
    scope = Cell(stage.scope, "quiet", "right", tone=labels.scope_tone(stage.scope))
    return Row([who, code, scope], "plain", key)


def _buffer_row(each: Declared) -> Row:
    facts = _joined(each.word * (each.word not in ("allocate", "view")), *each.facts)
    said = Cell("\n".join(filter(None, [facts, each.layout])), "quiet", width=52)
    cells = [Cell(each.name, "strong"), Cell(each.type, "code"), said]
    return Row(cells, labels.scope_tone(each.scope), each.id)
