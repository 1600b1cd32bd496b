"""A Graph seen in one of its views."""

from tedd.model.finding import Finding
from tedd.model.graph import Graph
from tedd.views import graph as views
from tedd.views.diagram import Detail, Diagram, Line, Mark, Options
from tedd.views.view import View, chosen_view, view_of


class GraphView:
    names: tuple[str, ...] = views.VIEWS
    findings: tuple[Finding, ...] = ()

    def __init__(self, graph: Graph, name: str | None, options: Options) -> None:
        self.graph = graph
        self.name = chosen_view(name, self.names, "graph")
        self.options = options

    def switch(self, name: str) -> View:
        return GraphView(self.graph, name, self.options)

    def diagram(self) -> Diagram:
        return views.diagram(self.graph, self.name, self.options)

    def outline(self) -> list[Line]:
        return views.outline(self.graph, self.name, self.options)

    def marks(self) -> list[Mark]:
        return []

    def details(self) -> dict[str, Detail]:
        return views.details(self.graph, self.name, self.options)

    def openings(self) -> dict[str, tuple[str, View]]:
        return {
            key: (title, view_of(snapshot, None, options))
            for key, (title, snapshot, options) in views.openings(
                self.graph, self.name, self.options
            ).items()
        }
