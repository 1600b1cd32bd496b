"""What changed between two snapshots of one family."""

from typing import TYPE_CHECKING

from tedd.errors import InputError, Keyword
from tedd.model.change import Change
from tedd.model.schedule import ScheduleData

if TYPE_CHECKING:
    from tedd.model.graph import GraphData


def changes_between(
    before: "ScheduleData | GraphData", after: "ScheduleData | GraphData"
) -> tuple[Change, ...]:
    """The changes that turn `before` into `after`; none if they are the same program."""
    if isinstance(before, ScheduleData) and isinstance(after, ScheduleData):
        from tedd.analysis.changes.schedule.compare import schedule_changes

        return tuple(schedule_changes(before, after))
    if isinstance(before, ScheduleData) or isinstance(after, ScheduleData):
        raise InputError(
            "cannot compare a schedule with a model graph; pass two schedules or two graphs (",
            Keyword("function"),
            " picks one kernel of a module)",
        )
    from tedd.analysis.changes.graph.compare import graph_changes

    return tuple(graph_changes(before, after))
