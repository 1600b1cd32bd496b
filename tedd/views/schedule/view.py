"""A Schedule seen in one of its views."""

from functools import cached_property
from typing import TYPE_CHECKING

from tedd.analysis.checks.rules import findings_of
from tedd.analysis.nest import Nest
from tedd.model.finding import Finding
from tedd.model.schedule import ScheduleData
from tedd.views.diagram import Detail, Diagram, Line, Mark, Options
from tedd.views.schedule import dataflow, itervars, labels, outline, tree
from tedd.views.schedule.details import details
from tedd.views.view import CODE, View, chosen_view

if TYPE_CHECKING:
    from tedd.views.listing import Listing

FORMS = {
    "tree": (tree.diagram, outline.outline),
    "itervars": (itervars.diagram, itervars.outline),
    "dataflow": (dataflow.diagram, dataflow.outline),
}


class ScheduleView:
    names = (*FORMS, CODE)

    def __init__(self, schedule: ScheduleData, name: str | None, options: Options) -> None:
        self.schedule = schedule
        self.name = chosen_view(name, self.names, "schedule")
        self.options = options
        self._nest = Nest(schedule)
        self._shown = list(range(len(schedule.stages)))
        if options.focus is not None:
            from tedd.views.schedule.focus import neighbourhood

            self._shown = neighbourhood(self._nest, options.focus, self.name)

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        return findings_of(self._nest, self.options.device)

    def switch(self, name: str) -> View:
        other = ScheduleView(self.schedule, name, self.options)
        other.findings = self.findings
        return other

    def diagram(self) -> Diagram:
        picture = FORMS[self.name][0](self._nest, self._shown)
        picture.marks = self.marks()
        picture.captions = self._captions()
        return picture

    def listing(self) -> "Listing":
        return self._listing

    @cached_property
    def _listing(self) -> "Listing":
        from tedd.views.schedule.code.whole import schedule_listing

        return schedule_listing(
            self._nest, self._shown, self.findings, self._captions(), self.options.device
        )

    def outline(self) -> list[Line]:
        captions = [Line(0, "", remark=caption) for caption in self._captions()]
        return captions + FORMS[self.name][1](self._nest, self._shown)

    def marks(self) -> list[Mark]:
        """A finding's words go on its main stage, and its sign on the loops at fault."""
        marks = []
        for finding in self.findings:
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
        if len(self._shown) < len(self.schedule.stages):
            count = f"{len(self._shown)} of {len(self.schedule.stages)} stages"
            captions.append(f"Around {self.options.focus}: {count}")
        return captions
