"""The schedule tree for a terminal: the loop nest, indented, in program order."""

from collections import defaultdict

from tedd.analysis.kernels import launches
from tedd.analysis.nest import Nest
from tedd.analysis.wording import launch_text
from tedd.model.schedule import Path, itervar_id, stage_id
from tedd.views.diagram import Line
from tedd.views.schedule import labels
from tedd.views.schedule.tree import held_directly

_DEEPEST = 200
"""Lines deeper than this are indented no further, or a long chain's text would be quadratic."""

_Piece = Line | tuple[int, int]
"""A finished line, or a depth and the stage to list there."""


def outline(nest: Nest, shown: list[int]) -> list[Line]:
    listing = _Listing(nest, shown)
    lines = []
    todo: list[_Piece] = [(0, number) for number in reversed(listing.at_root)]
    while todo:
        part = todo.pop()
        if not isinstance(part, Line):
            todo += reversed(listing.parts(*part))
        elif part.depth > _DEEPEST:
            lines.append(part._replace(depth=_DEEPEST, text=f"(depth {part.depth}) {part.text}"))
        else:
            lines.append(part)
    return lines


class _Listing:
    def __init__(self, nest: Nest, shown: list[int]) -> None:
        self.nest, self.schedule = nest, nest.schedule
        self.tails = labels.tails(self.schedule)
        starts = (launch.loop for launch in launches(nest))
        self.kernels = dict(zip(starts, self.schedule.kernels, strict=False))
        self.at_root: list[int] = []
        self.at_loop: dict[Path, list[int]] = defaultdict(list)
        self.in_body: dict[int | None, list[int]] = defaultdict(list)
        for number in shown:
            if held_directly(nest, number):
                self.in_body[self.schedule.stages[number].inside].append(number)
            elif attach := nest.attach[number]:
                self.at_loop[attach].append(number)
            else:
                self.at_root.append(number)

    def parts(self, depth: int, number: int) -> list[_Piece]:
        stage, loops = self.schedule.stages[number], self.nest.loops[number]
        if stage.placement == "input":
            types = [*map(labels.tensor_type_text, stage.outputs), *labels.stage_facts(stage)]
            return [Line(depth, f"input {stage.name}: {' · '.join(types)}", stage_id(number))]
        if stage.placement == "inline" and not any(loop in self.at_loop for loop in loops):
            return [Line(depth, f"inlined {stage.compute}", stage_id(number))]
        # A TE stage owns its loops. TensorIR's loops can be shared, so its block comes inside them.
        titled_first = self.schedule.dialect == "te"
        before: list[_Piece] = [self._title(depth, number)] if titled_first else []
        after: list[_Piece] = []
        depth += titled_first
        for loop in loops:
            before += self._loop_lines(depth, loop)
            depth += 1
            guests = self.at_loop.get(loop, ())
            before += [(depth, n) for n in guests if n < number]
            after[:0] = [(depth, n) for n in guests if n > number]
        if not titled_first:
            before.append(self._title(depth, number))
            depth += 1
        before += [Line(depth, text) for text in labels.body_lines(stage)]
        return before + [(depth, n) for n in self.in_body.get(number, ())] + after

    def _title(self, depth: int, number: int) -> Line:
        stage = self.schedule.stages[number]
        facts = [labels.stage_words(stage), *labels.buffer_lines(self.schedule, stage)]
        facts += labels.stage_facts(stage)
        if stage.placement == "at" and self.nest.attach[number] is None:
            facts.append("its compute_at does not hold")
        noun = "stage " if self.schedule.dialect == "te" else "block " * (stage.op == "block")
        return Line(depth, f"{noun}{stage.name}:", stage_id(number), _remark(facts))

    def _loop_lines(self, depth: int, path: Path) -> list[Line]:
        loop = self.schedule.itervar(path)
        tags = [*labels.loop_tags(loop), self.tails.get(path, ""), labels.start_text(loop)]
        text = f"for {loop.name} in range({labels.extent_text(self.schedule, loop)}):"
        line = Line(depth, text, itervar_id(path), _remark(tags))
        if path in self.kernels:
            return [Line(depth, "", remark=f"kernel: {launch_text(self.kernels[path])}"), line]
        return [line]


def _remark(facts: list[str]) -> str:
    return " · ".join(filter(None, facts))
