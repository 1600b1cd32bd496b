"""The kernels of a Relax model that its pipeline has yet to schedule for a GPU."""

from collections.abc import Sequence

from tedd.base.phrases import counted, some
from tedd.model.finding import Finding
from tedd.model.schedule import ScheduleData

_SCHEDULED = ("tir.is_scheduled", "tirx.is_scheduled")


def left_to_pipeline(
    schedules: Sequence[ScheduleData], known: Sequence[Finding]
) -> tuple[list[ScheduleData], list[Finding]]:
    """The kernels that will be built as they stand, and `known` with one note for the others."""
    unbound = {each.function for each in known if each.code == "unbound-stage"}
    names = [s.function for s in schedules if s.function in unbound and _may_be_scheduled(s)]
    if not names:
        return list(schedules), list(known)
    message = (
        f"Threads are yet to be bound in {counted(len(names), 'kernel')}: "
        f"{some(list(map(str, names)))}. TVM's default pipeline for a GPU schedules those, so only "
        "a build of the whole model can judge them."
    )
    note = Finding("note", "unbound-stage", message, summary="not scheduled yet")
    kept = [each for each in known if each.code != "unbound-stage" or each.function not in names]
    return [each for each in schedules if each.function not in names], [*kept, note]


def _may_be_scheduled(schedule: ScheduleData) -> bool:
    """dlight needs blocks, and passes over a kernel that says it is scheduled."""
    attributes = schedule.program.attributes if schedule.program else ()
    has_blocks = any(stage.op == "block" for stage in schedule.stages)
    return has_blocks and all(entry.key not in _SCHEDULED for entry in attributes)
