"""What changed between two snapshots of one family."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from tedd.errors import InputError, Keyword
from tedd.model.change import Change
from tedd.model.schedule import ScheduleData

if TYPE_CHECKING:
    from tedd.model.graph import GraphData

_NO_PROGRAM = (
    "A snapshot was saved without its program, so strides, the code of extern and hybrid ops, and "
    "the like are not compared."
)
_UNREAD_SETTINGS = (
    "A store predicate or a rolling buffer is not compared, since only lowering shows it. Take "
    "both snapshots with ranges=True and lower=True."
)


def changes_between(
    before: "ScheduleData | GraphData", after: "ScheduleData | GraphData"
) -> tuple[Change, ...]:
    """The changes that turn `before` into `after`; none if they are the same program."""
    if isinstance(before, ScheduleData) and isinstance(after, ScheduleData):
        from tedd.analysis.changes.schedule.compare import schedule_changes

        changes = schedule_changes(before, after)
        if changes and before.tuning and after.tuning:
            from tedd.analysis.tuning import leading_changes

            return (*leading_changes(before, after), *changes)
        return tuple(changes)
    if isinstance(before, ScheduleData) or isinstance(after, ScheduleData):
        raise InputError(
            "cannot compare a schedule with a model graph; pass two schedules or two graphs (",
            Keyword("function"),
            " picks one kernel of a module)",
        )
    from tedd.analysis.changes.graph.compare import graph_changes

    return tuple(graph_changes(before, after))


def version_changes(
    before: "ScheduleData | GraphData", after: "ScheduleData | GraphData"
) -> tuple[Change, ...]:
    """The like for two versions of a module's function, which a pass may have lowered."""
    if isinstance(before, ScheduleData) == isinstance(after, ScheduleData):
        return changes_between(before, after)
    became = "a loop program" if isinstance(after, ScheduleData) else "a graph"
    return (Change("replaced", f"replaced by {became}"),)


def not_compared(
    before: "ScheduleData | GraphData", after: "ScheduleData | GraphData"
) -> Iterator[str]:
    """What may differ though there are no changes."""
    if isinstance(before, ScheduleData) or isinstance(after, ScheduleData):
        schedules = [each for each in (before, after) if isinstance(each, ScheduleData)]
        if not all(each.program for each in schedules):
            yield _NO_PROGRAM
        if any(s.unread_settings for s in schedules) and not all(s.realized for s in schedules):
            yield _UNREAD_SETTINGS
        return
    constants = (n for graph in (before, after) for n in graph.nodes if n.kind == "constant")
    if any("value" not in node.attrs and not node.digest for node in constants):
        yield "The data in constant tensors is not compared; pass the two modules themselves."
    if before.syntax and after.syntax:
        lets = [sum(v.body is not None for v in s.variables) for s in (before.syntax, after.syntax)]
        if lets[0] != lets[1]:
            yield f"Relay's lets are not compared: {lets[0]:,} became {lets[1]:,}."
    if after.dialect == "relax" and None in (before.bindings, after.bindings):
        yield "A snapshot lacks its bindings, so dataflow blocks and aliases are not compared."
