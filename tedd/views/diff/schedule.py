"""One schedule's half of a diff: the stages that changed, and those next to them."""

from collections.abc import Iterator, Sequence

from tedd.analysis.nest import Nest
from tedd.base.groups import grouped
from tedd.base.phrases import and_more, counted, some
from tedd.model.schedule import ScheduleData, stage_id, stages_by_id
from tedd.views.diagram import Cell, Detail, Diagram, DiagramNode, Fact, Mark, Options, Row, holders
from tedd.views.schedule import labels, tiles
from tedd.views.schedule.view import FORMS, ScheduleView
from tedd.views.view import View

_FOLDED = "Unchanged"
_FEWEST_FOLDED = 5
_MOST_NEIGHBOURS = 8
_MOST_NAMED = 3
_MOST_WORDED = 6
_MOST_ROWS = 80
"""Stages of a tile program, whose tree has only a row for each, that are not worth folding."""


class ScheduleSide:
    def __init__(
        self, schedule: ScheduleData, view: str, options: Options, marks: Sequence[Mark]
    ) -> None:
        self.schedule, self.nest = schedule, Nest(schedule)
        self.view, self.marks = ScheduleView(schedule, view, options), marks
        self.stage_of = stages_by_id(schedule)
        self.folded = self._far_from({self.stage_of[mark.id] for mark in marks})
        by_default = options.fold is None and len(self.folded) >= _FEWEST_FOLDED
        self._has_rows = bool(schedule.language) and view == "tree"
        by_default &= not (self._has_rows and len(schedule.stages) <= _MOST_ROWS)
        if not (options.fold or by_default):
            self.folded = []

    def _far_from(self, changed: set[int]) -> list[int]:
        stages, near = self.schedule.stages, set(changed)
        for number in changed if self.view.name != "itervars" else ():
            near.update(path[0] for path in stages[number].inputs[:_MOST_NEIGHBOURS])
            near.update(self.nest.consumers[number][:_MOST_NEIGHBOURS])
        climbing = list(near) if self.view.name == "tree" else []
        for number in climbing:  # The list grows meanwhile, up to the root.
            stage = stages[number]
            for host in (stage.attach and stage.attach[0], stage.inside):
                if host is not None and host not in near:
                    near.add(host)
                    climbing.append(host)
        return [number for number in range(len(stages)) if number not in near]

    def place(self, key: str) -> str:
        return stage_id(self.stage_of[key]) if self.view.name == "dataflow" else key

    def diagram(self) -> Diagram:
        hidden = set(self.folded)
        shown = [number for number in range(len(self.schedule.stages)) if number not in hidden]
        picture = FORMS[self.view.name][0](self.nest, shown)
        if self._has_rows:
            tiles.stack(picture)
        picture.captions = labels.captions(self.schedule)
        picture.marks = [mark for mark in self.view.marks() if mark.kind != "note"]
        picture.marks += self._placed_marks({g.id for h in holders(picture) for g in h.groups})
        if self.folded:
            texts = (counted(len(self.folded), "unchanged stage"), self._folded_names(_MOST_NAMED))
            rows = [Row([Cell(text, "quiet", "center")], "muted") for text in texts]
            picture.nodes.append(DiagramNode(_FOLDED, rows, "dashed"))
        return picture

    def _placed_marks(self, boxes: set[str]) -> Iterator[Mark]:
        """A loop that is no box has room for one sign only, so its words go on its stage."""
        boxed = {mark for mark in self.marks if self._has_rows and mark.id in boxes}
        yield from filter(boxed.__contains__, self.marks)
        others = (mark for mark in self.marks if mark not in boxed)
        for number, marks in grouped(others, lambda mark: self.stage_of[mark.id]).items():
            stage = stage_id(number)
            signs = {mark.id: mark.kind for mark in reversed(marks) if mark.id != stage}
            yield from (Mark(loop, kind) for loop, kind in signs.items())
            own = [
                mark if mark.id == stage else Mark(stage, "changed", mark.text) for mark in marks
            ]
            worded = [mark for mark in own if mark.text]
            if (hidden := len(worded) - _MOST_WORDED) > 1:
                worded[_MOST_WORDED:] = [Mark(stage, "changed", and_more(hidden, "change"))]
            yield from worded or own[:1]

    def _folded_names(self, most: int) -> str:
        return some([self.schedule.stages[number].name for number in self.folded], most)

    def details(self) -> dict[str, Detail]:
        found = self.view.details()
        if not self.folded:
            return found
        names = self._folded_names(len(self.folded))
        return {**found, _FOLDED: Detail("unchanged stages", [Fact("Stages", names)])}

    def openings(self) -> dict[str, tuple[str, View]]:
        return {_FOLDED: ("all stages", self.view)} if self.folded else {}
