"""The view for a snapshot of either kind. Only that kind's modules load."""

from typing import TYPE_CHECKING

from tedd.model.schedule import ScheduleData
from tedd.views.diagram import Options
from tedd.views.view import View

if TYPE_CHECKING:
    from tedd.model.graph import GraphData


def view_of(snapshot: "ScheduleData | GraphData", name: str | None, options: Options) -> View:
    if isinstance(snapshot, ScheduleData):
        from tedd.views.schedule.view import ScheduleView

        return ScheduleView(snapshot, name, options)
    from tedd.views.graph.view import GraphView

    return GraphView(snapshot, name, options)
