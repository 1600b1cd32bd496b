"""What changed between two snapshots of one family."""

from typing import TYPE_CHECKING

from tedd.errors import InputError
from tedd.model.change import Change
from tedd.model.schedule import Schedule

if TYPE_CHECKING:
    from tedd.model.graph import Graph

__all__ = ["changes_between"]


def changes_between(before: "Schedule | Graph", after: "Schedule | Graph") -> tuple[Change, ...]:
    """The changes that turn `before` into `after`; none if they are the same program."""
    if isinstance(before, Schedule) and isinstance(after, Schedule):
        from tedd.analysis.changes.schedule import schedule_changes

        return tuple(schedule_changes(before, after))
    if isinstance(before, Schedule) or isinstance(after, Schedule):
        raise InputError(
            "cannot compare a schedule with a model graph; pass two schedules or two graphs "
            "(function= picks one kernel of a module)"
        )
    from tedd.analysis.changes.graph import graph_changes

    return tuple(graph_changes(before, after))
