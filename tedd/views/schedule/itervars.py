"""The itervar view: how each stage's loops were made from its axes."""

from tedd.analysis.nest import Nest
from tedd.model.schedule import Path, Relation, ScheduleData, itervar_id, relation_id, stage_id
from tedd.views.diagram import NEW_LINE, Cell, Diagram, DiagramNode, Edge, Group, Line, Row
from tedd.views.schedule import labels

_REMARK_WIDTH = 28
_NAMED_PORTS = {
    "Split": (["Input"], ["Outer", "Inner"]),
    "Fuse": (["Outer", "Inner"], ["Fused"]),
    "Singleton": ([], ["Iter"]),
}


def diagram(nest: Nest, shown: list[int]) -> Diagram:
    schedule = nest.schedule
    picture = Diagram("IterVar Relationship Graph", arrangement="grid")
    # Inputs come last, so that their empty boxes do not leave holes in the grid.
    for number in sorted(
        _worth_showing(schedule, shown), key=lambda n: not schedule.stages[n].itervars
    ):
        stage = schedule.stages[number]
        paths = dict.fromkeys((number, n) for n in range(len(stage.itervars)))
        paths.update((p, None) for r in stage.relations for p in r.sources + r.targets)
        nodes = [_itervar_node(schedule, path, number) for path in paths]
        for n, relation in enumerate(stage.relations):
            name = relation_id(relation, (number, n))
            nodes.append(_relation_node(schedule, relation, name))
            picture.edges += _relation_edges(relation, name, number)
        if not nodes:
            text = "input" if stage.placement == "input" else "no loops"
            nodes = [
                DiagramNode(f"{stage_id(number)}_empty", [Row([Cell(text, "quiet")])], "dashed")
            ]
        title = _title(schedule, number) + (" (inlined)" if stage.placement == "inline" else "")
        picture.groups.append(Group(stage_id(number), title, "muted", nodes))
    picture.legend = labels.legend({n.rows[0].tone for g in picture.groups for n in g.nodes})
    return picture


def _worth_showing(schedule: ScheduleData, shown: list[int]) -> list[int]:
    """Most stages of a tile program are single operations, with no loop."""
    looping = [number for number in shown if schedule.stages[number].itervars]
    return looping if schedule.language and looping else shown


def _title(schedule: ScheduleData, number: int) -> str:
    """A loop of a tile program stands around its statements, and is none of theirs."""
    stage = schedule.stages[number]
    return f"around {stage.name}" if schedule.language and stage.itervars else stage.name


def node_name(path: Path, stage: int) -> str:
    """Another stage's loop is drawn again where it is used, which keeps each box apart."""
    return itervar_id(path) if path[0] == stage else f"{itervar_id(path)}_in_{stage}"


def _itervar_node(schedule: ScheduleData, path: Path, stage: int) -> DiagramNode:
    itervar = schedule.itervar(path)
    is_loop = itervar.index >= 0 and schedule.stages[path[0]].placement != "inline"
    is_own = path[0] == stage
    cells = [
        Cell(f"#{itervar.index}" if is_loop and is_own else "", "quiet", "center", "itervar"),
        Cell(f"{itervar.name}:"),
        Cell(labels.extent_text(schedule, itervar), "quiet" if itervar.extent == 1 else "strong"),
    ]
    remarks = _remarks(schedule, path) if is_own else [*labels.loop_tags(itervar)[:1], "outer loop"]
    if remarks:
        cells += [NEW_LINE, Cell(" · ".join(remarks), "accent", width=_REMARK_WIDTH)]
    row = Row(cells, labels.loop_tone(itervar), run_on=True)
    return DiagramNode(
        node_name(path, stage), [row], ("box" if is_loop else "rounded") if is_own else "dashed"
    )


def _remarks(schedule: ScheduleData, path: Path) -> list[str]:
    itervar = schedule.itervar(path)
    binding = "" if itervar.binding is None else f"is {itervar.binding}"
    return list(filter(None, (*labels.loop_tags(itervar), labels.start_text(itervar), binding)))


def _ports(relation: Relation) -> tuple[list[str], list[str]]:
    if len(relation.sources) == len(relation.targets) == 1:
        return ["relation"], ["relation"]
    return _NAMED_PORTS.get(relation.kind) or (
        [f"I_{n}" for n in range(len(relation.sources))],
        [f"O_{n}" for n in range(len(relation.targets))],
    )


def _relation_node(schedule: ScheduleData, relation: Relation, name: str) -> DiagramNode:
    """A lone port on either side is the title itself, which keeps the node small."""
    above, below = _ports(relation)
    lone = above if len(above) == 1 else below if len(below) == 1 else None
    title = Cell(
        labels.relation_text(schedule, relation), "accent", "center", lone[0] if lone else ""
    )
    rows = [Row([title], "info")]
    if above and above != lone:
        rows.insert(0, _port_row(above))
    if below and below != lone:
        rows.append(_port_row(below))
    return DiagramNode(name, rows)


def _port_row(ports: list[str]) -> Row:
    return Row([Cell(port.rpartition("_")[2].lower(), "quiet", "center", port) for port in ports])


def _relation_edges(relation: Relation, name: str, stage: int) -> list[Edge]:
    above, below = _ports(relation)
    return [
        Edge(node_name(path, stage), name, "itervar", port)
        for path, port in zip(relation.sources, above, strict=True)
    ] + [
        Edge(name, node_name(path, stage), port, "itervar")
        for path, port in zip(relation.targets, below, strict=True)
    ]


def outline(nest: Nest, shown: list[int]) -> list[Line]:
    schedule = nest.schedule

    def named(paths: tuple[Path, ...] | list[Path]) -> str:
        itervars = map(schedule.itervar, paths)
        return ", ".join(f"{i.name} ({labels.extent_text(schedule, i)})" for i in itervars)

    lines = []
    for number in _worth_showing(schedule, shown):
        stage = schedule.stages[number]
        if stage.placement == "input":
            continue
        inlined = "inlined" if stage.placement == "inline" else ""
        lines.append(Line(0, f"{_title(schedule, number)}:", stage_id(number), inlined))
        for n, relation in enumerate(stage.relations):
            made = f"{named(relation.sources)} -> {named(relation.targets)}".lstrip()
            how = labels.relation_text(schedule, relation)
            lines.append(Line(1, made, relation_id(relation, (number, n)), how))
        lines.append(Line(1, f"loops: {named(nest.loops[number]) or 'none of its own'}"))
        for n, itervar in enumerate(stage.itervars):
            if remarks := _remarks(schedule, (number, n)):
                lines.append(
                    Line(2, f"{itervar.name}: {' · '.join(remarks)}", itervar_id((number, n)))
                )
    return lines
