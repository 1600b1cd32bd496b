"""A Graph seen in one of its views."""

from functools import cached_property

from tedd.model.finding import Finding
from tedd.model.graph import GraphData
from tedd.snapshots.graph import public_graph
from tedd.views.diagram import Detail, Diagram, Line, Mark, Options
from tedd.views.graph import forms
from tedd.views.listing import Listing
from tedd.views.view import View, chosen_view


class GraphView:
    names: tuple[str, ...] = forms.VIEWS
    findings: tuple[Finding, ...] = ()

    def __init__(self, graph: GraphData, name: str | None, options: Options) -> None:
        self.graph = public_graph(graph)
        self.name = chosen_view(name, self.names, "graph")
        self.options = options

    def switch(self, name: str) -> View:
        return GraphView(self.graph, name, self.options)

    def diagram(self) -> Diagram:
        return forms.diagram(self.graph, self.name, self.options)

    def listing(self) -> Listing:
        return self._listing

    @cached_property
    def _listing(self) -> Listing:
        return forms.listing(self.graph, self.options)

    def outline(self) -> list[Line]:
        return forms.outline(self.graph, self.name, self.options)

    def marks(self) -> list[Mark]:
        return []

    def details(self) -> dict[str, Detail]:
        return forms.details(self.graph, self.name, self.options)

    def openings(self) -> dict[str, tuple[str, View]]:
        found: dict[str, tuple[str, View]] = {}
        for key, (title, shown, options) in forms.openings(
            self.graph, self.name, self.options
        ).items():
            if isinstance(shown, GraphData):
                found[key] = title, GraphView(shown, None, options)
            else:
                from tedd.views.schedule.view import ScheduleView

                found[key] = title, ScheduleView(shown, None, options)
        return found
