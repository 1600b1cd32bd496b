"""The schedule tree for a terminal: the loop nest, indented, in program order."""

from typing import TYPE_CHECKING, TypeVar

from tedd.analysis.kernels import launches
from tedd.analysis.nest import Nest
from tedd.analysis.wording import launch_text
from tedd.model.schedule import Path, itervar_id, stage_id
from tedd.views.diagram import Line
from tedd.views.schedule import labels
from tedd.views.schedule.order import in_program_order

if TYPE_CHECKING:
    from tedd.views.listing import CodeLine

_DEEPEST = 200
_AnyLine = TypeVar("_AnyLine", Line, "CodeLine")


def outline(nest: Nest, shown: list[int]) -> list[Line]:
    schedule, writer = nest.schedule, _TreeOutline(nest)
    lines = []
    for depth, part, number, loop in in_program_order(nest, shown):
        stage = schedule.stages[number]
        if loop:
            lines += writer.loop(depth, loop)
        elif part == "title":
            lines.append(writer.title(depth, number))
        elif part == "body":
            lines += [Line(depth, text) for text in labels.body_lines(stage)]
        elif stage.placement == "input":
            types = [*map(labels.tensor_type_text, stage.outputs), *labels.stage_facts(stage)]
            lines.append(Line(depth, f"input {stage.name}: {' · '.join(types)}", stage_id(number)))
        else:
            lines.append(Line(depth, f"inlined {stage.compute}", stage_id(number)))
    return list(map(shallow, lines))


def shallow(line: _AnyLine) -> _AnyLine:
    """A very deep line is indented no further, or a long chain's text would be quadratic."""
    if line.depth <= _DEEPEST:
        return line
    return line._replace(depth=_DEEPEST, text=f"(depth {line.depth}) {line.text}")


class _TreeOutline:
    def __init__(self, nest: Nest) -> None:
        self.nest, self.schedule = nest, nest.schedule
        self.tails = labels.tails(self.schedule)
        starts = (launch.loop for launch in launches(nest))
        self.kernels = dict(zip(starts, self.schedule.kernels, strict=False))

    def title(self, depth: int, number: int) -> Line:
        stage = self.schedule.stages[number]
        noun = "stage " if self.schedule.dialect == "te" else "block " * (stage.op == "block")
        facts = title_facts(self.nest, number)
        return Line(depth, f"{noun}{stage.name}:", stage_id(number), _remark(facts))

    def loop(self, depth: int, path: Path) -> list[Line]:
        loop = self.schedule.itervar(path)
        tags = [*labels.loop_tags(loop), self.tails.get(path, ""), labels.start_text(loop)]
        text = f"for {loop.name} in range({labels.extent_text(self.schedule, loop)}):"
        line = Line(depth, text, itervar_id(path), _remark(tags))
        if path in self.kernels:
            return [Line(depth, "", remark=f"kernel: {launch_text(self.kernels[path])}"), line]
        return [line]


def title_facts(nest: Nest, number: int) -> list[str]:
    stage = nest.schedule.stages[number]
    facts = [labels.stage_words(stage), *labels.buffer_lines(nest.schedule, stage)]
    facts += labels.stage_facts(stage)
    if stage.placement == "at" and nest.attach[number] is None:
        facts.append("its compute_at does not hold")
    return facts


def _remark(facts: list[str]) -> str:
    return " · ".join(filter(None, facts))
