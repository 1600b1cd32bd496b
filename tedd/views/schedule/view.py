"""A Schedule seen in one of its views."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from tedd.analysis.checks.rules import findings_of
from tedd.analysis.nest import Nest
from tedd.model.finding import Finding, by_severity
from tedd.model.schedule import ScheduleData
from tedd.views.diagram import Detail, Diagram, Line, Mark, Options
from tedd.views.schedule import dataflow, itervars, labels, outline, tree
from tedd.views.schedule.details import details
from tedd.views.view import CODE, MEMORY, View, chosen_view

if TYPE_CHECKING:
    from tedd.views.listing import Listing
    from tedd.views.memory.picture import MemoryPicture
    from tedd.views.memory.sketch import Sketch


def _tree(nest: Nest, shown: list[int]) -> Diagram:
    if nest.schedule.language:
        from tedd.views.schedule import tiles, written

        if source := written.as_written(nest):
            return tiles.diagram(source, shown)
    return tree.diagram(nest, shown)


def _outline(nest: Nest, shown: list[int]) -> list[Line]:
    if nest.schedule.language:
        from tedd.views.schedule import tiles, written

        if source := written.as_written(nest):
            return tiles.outline(source, shown)
    return outline.outline(nest, shown)


def _dataflow(nest: Nest, shown: list[int]) -> Diagram:
    return (dataflow.of_tiles if nest.schedule.language else dataflow.diagram)(nest, shown)


FORMS = {
    "tree": (_tree, _outline),
    "itervars": (itervars.diagram, itervars.outline),
    "dataflow": (_dataflow, dataflow.outline),
}
_NO_FIGURES = "Accesses are not counted between lowering passes; tedd.draw of a snapshot does."


class ScheduleView:
    names = (*FORMS, CODE, MEMORY)

    def __init__(self, schedule: ScheduleData, name: str | None, options: Options) -> None:
        self.schedule = schedule
        self.name = chosen_view(name, self.names, "schedule")
        self.options = options
        self._source: ScheduleView | None = None
        """The view that it was switched from, which has the same findings."""
        self._shown: Sequence[int] = range(len(schedule.stages))
        if options.focus is not None and self.name == MEMORY:
            self.sketch()  # A focus that names nothing is refused at once, as in the other views.
        elif options.focus is not None:
            from tedd.views.schedule.focus import neighbourhood

            self._shown = neighbourhood(self._nest, options.focus, self.name)

    @cached_property
    def _nest(self) -> Nest:
        """A trace's page makes a view of every function at every step, and uses few of them."""
        return Nest(self.schedule)

    @cached_property
    def faults(self) -> tuple[Finding, ...]:
        """All that a diagram marks, which keeps the classic calls quick."""
        if self._source:
            return self._source.faults
        found = findings_of(self._nest, self.options.device)
        if not (self.options.results or self.schedule.lowered):
            return found
        from tedd.analysis.results.findings import wrong_results

        return by_severity([*found, *wrong_results(self._nest, self.options.device, found)])

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        from tedd.analysis.memory.notes import speed_notes

        if self._source or not self.options.figures:
            return self._source.findings if self._source else self.faults
        return (*self.faults, *speed_notes([self.schedule], self.options.device, self.faults))

    def switch(self, name: str) -> View:
        # The memory view's focus may be a loop, and the others' an inlined stage.
        options = replace(self.options, focus=None) if MEMORY in (name, self.name) else self.options
        other = ScheduleView(self.schedule, name, options)
        other._source = self
        return other

    def diagram(self) -> Diagram:
        picture = FORMS[self.name][0](self._nest, list(self._shown))
        picture.marks = self.marks()
        picture.captions = self._captions()
        return picture

    def listing(self) -> "Listing":
        return self._listing

    @cached_property
    def _listing(self) -> "Listing":
        from tedd.views.schedule.code.whole import schedule_listing

        return schedule_listing(
            self._nest, self._shown, self.findings, self._captions(), self.options
        )

    def sketch(self) -> "Sketch":
        return self.memory.sketch

    @cached_property
    def memory(self) -> "MemoryPicture":
        from tedd.views.memory.picture import MemoryPicture

        return MemoryPicture(self.schedule, self.findings, self.options)

    def outline(self) -> list[Line]:
        if self.name == MEMORY:
            from tedd.analysis.memory.figures import figures_of
            from tedd.views.memory.layouts import layout_lines
            from tedd.views.memory.table import table_of

            table = table_of(figures_of(self.schedule, self.options.device), self.findings)
            if not self.schedule.language:
                return table
            return [*layout_lines(self.schedule, self.options.focus), Line(0, ""), *table]
        captions = [Line(0, "", remark=caption) for caption in self._captions()]
        return captions + FORMS[self.name][1](self._nest, list(self._shown))

    def marks(self) -> list[Mark]:
        """A finding's words go on its main stage, and its sign on the loops at fault."""
        marks = []
        for finding in () if self.name == MEMORY else self.faults:
            if finding.ids and (finding.severity != "note" or self.name == "tree"):
                marks.append(Mark(finding.ids[0], finding.severity, finding.summary))
            if finding.severity != "note":
                loops = (name for name in finding.ids if name.startswith("IterVar"))
                marks += [Mark(name, finding.severity) for name in loops]
        return marks

    def details(self) -> dict[str, Detail]:
        return details(self._nest)

    def openings(self) -> dict[str, tuple[str, View]]:
        return {}

    def _captions(self) -> list[str]:
        captions = labels.captions(self.schedule)
        if self.name == CODE and not self.options.figures:
            captions.append(_NO_FIGURES)
        if len(self._shown) < len(self.schedule.stages):
            count = f"{len(self._shown)} of {len(self.schedule.stages)} stages"
            captions.append(f"Around {self.options.focus}: {count}")
        return captions
