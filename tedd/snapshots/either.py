"""A snapshot of either kind. The Graph's modules load only for a graph."""

from typing import TYPE_CHECKING

from tedd.model.schedule import ScheduleData
from tedd.snapshots.schedule import Schedule, public_schedule

if TYPE_CHECKING:
    from tedd.model.graph import GraphData
    from tedd.snapshots.graph import Graph


def public_snapshot(data: "ScheduleData | GraphData") -> "Schedule | Graph":
    if isinstance(data, ScheduleData):
        return public_schedule(data)
    from tedd.snapshots.graph import public_graph

    return public_graph(data)
