"""The dataflow view: which stage writes each tensor, and which stages read it."""

from tedd.analysis.nest import Nest
from tedd.model.schedule import Access, ScheduleData, Stage, Tensor, stage_id, tensor_id
from tedd.views.diagram import Cell, Diagram, DiagramNode, Edge, Line, Row
from tedd.views.schedule import labels

_WIDEST = 36
"""Characters of a tile program's statement."""


def diagram(nest: Nest, shown: list[int]) -> Diagram:
    schedule, drawn = nest.schedule, set(shown)
    picture = Diagram("Dataflow Graph")
    for number in shown:
        stage, name = schedule.stages[number], stage_id(number)
        if not (stage.inputs or stage.outputs):
            continue  # A statement such as `if`, which the tree shows.
        picture.nodes.append(_stage_node(schedule, number))
        picture.edges += [
            Edge(tensor_id(path), name, target_port=f"I_{n}")
            for n, path in enumerate(stage.inputs)
            if path[0] in drawn
        ]
        for n, tensor in enumerate(stage.outputs):
            picture.nodes.append(_tensor_node(schedule, stage, tensor, tensor_id((number, n))))
            picture.edges.append(Edge(name, tensor_id((number, n)), f"O_{n}"))
    return picture


def of_tiles(nest: Nest, shown: list[int]) -> Diagram:
    """A statement of a tile program names what it reads and writes, and so needs only one row."""
    stages = nest.schedule.stages
    drawn = dict.fromkeys(n for n in shown if stages[n].inputs or stages[n].outputs)
    picture = Diagram("Dataflow Graph")
    for number in drawn:
        stage, name = stages[number], stage_id(number)
        if stage.placement == "input":
            cells = [
                Cell(stage.name, "strong"),
                Cell(labels.buffer_text(stage.outputs[0]), "quiet"),
            ]
            row = Row(cells, "info", run_on=True)
        else:
            code = Cell(stage.compute or stage.name, "code", width=_WIDEST)
            row = Row([code], labels.scope_tone(stage.scope))
        picture.nodes.append(DiagramNode(name, [row], "box", stage.name))
        sources = dict.fromkeys(path[0] for path in stage.inputs if path[0] in drawn)
        picture.edges += [
            Edge(stage_id(n), name, style="solid" if n < number else "dashed") for n in sources
        ]
    return picture


def _accessed(tensors: list[Tensor], accesses: tuple[Access, ...]) -> list[str]:
    regions = [access.region for access in accesses] or [""] * len(tensors)
    return [tensor.name + region for tensor, region in zip(tensors, regions, strict=True)]


def _reads(schedule: ScheduleData, stage: Stage) -> list[str]:
    """A TE body, right below, has the indices already."""
    accesses = () if schedule.dialect == "te" else stage.reads
    return _accessed([schedule.tensor(path) for path in stage.inputs], accesses)


def _stage_node(schedule: ScheduleData, number: int) -> DiagramNode:
    stage = schedule.stages[number]
    small = stage.placement in ("input", "inline")
    title = labels.header(stage)
    rows = [title._replace(tone="plain") if small else title]
    if stage.inputs:
        rows.insert(0, _port_row("I", _reads(schedule, stage)))
    if facts := labels.stage_facts(stage):
        rows.append(Row([Cell("\n".join(facts), "accent")]))
    if stage.compute:
        rows.append(Row([Cell(stage.compute, "code")]))
    if len(stage.outputs) > 1 or any(access.region for access in stage.writes):
        rows.append(_port_row("O", _accessed(list(stage.outputs), stage.writes)))
    else:
        first, *others = rows[-1].cells
        rows[-1] = rows[-1]._replace(cells=[first._replace(port="O_0"), *others])
    is_inlined = stage.placement == "inline"
    return DiagramNode(stage_id(number), rows, "dashed" if is_inlined else "box", stage.name)


def _port_row(side: str, texts: list[str]) -> Row:
    return Row([Cell(t, "quiet", "center", f"{side}_{n}") for n, t in enumerate(texts)], "info")


def _tensor_text(schedule: ScheduleData, stage: Stage, tensor: Tensor) -> str:
    holder = schedule.tensor(tensor.same_buffer) if tensor.same_buffer else tensor
    if holder.name != tensor.name:
        return f"{labels.tensor_type_text(tensor)} · held in {holder.name}"
    return labels.buffer_text(tensor) + (" · no buffer" if stage.placement == "inline" else "")


def _tensor_node(schedule: ScheduleData, stage: Stage, tensor: Tensor, name: str) -> DiagramNode:
    cells = [
        Cell(tensor.name, align="center"),
        Cell(_tensor_text(schedule, stage, tensor), "quiet"),
    ]
    return DiagramNode(name, [Row(cells, "info", run_on=True)], "rounded")


def outline(nest: Nest, shown: list[int]) -> list[Line]:
    schedule = nest.schedule
    lines = []
    for number in shown:
        stage = schedule.stages[number]
        if not (stage.inputs or stage.outputs):
            continue
        words = " · ".join(filter(None, [labels.stage_words(stage), *labels.stage_facts(stage)]))
        lines.append(Line(0, f"{stage.name}:", stage_id(number), words))
        for path, read in zip(stage.inputs, _reads(schedule, stage), strict=True):
            writer = schedule.stages[path[0]].name
            source = "" if writer == schedule.tensor(path).name else f" from {writer}"
            lines.append(Line(1, f"reads {read}{source}"))
        verb = "is" if stage.placement == "input" else "writes"
        for n, written in enumerate(_accessed(list(stage.outputs), stage.writes)):
            text = f"{verb} {written}: {_tensor_text(schedule, stage, stage.outputs[n])}"
            lines.append(Line(1, text, tensor_id((number, n))))
    return lines
