"""The Schedule that users get."""

from dataclasses import dataclass

from tedd.base.files import StrPath, write_whole
from tedd.base.phrases import plural
from tedd.model.schedule import ScheduleData
from tedd.snapshots.fields import fields_of


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Schedule(ScheduleData):
    """A loop program as tedd read it. It holds no TVM object, so it can be saved and loaded.

    Stages are in program order. One that is attached to a loop runs before the rest of that
    loop's body if it comes before the loop's owner in `stages`, and after it otherwise.

    >>> [stage.name for stage in tedd.snapshot(sch).stages]
    ['A', 'B', 'C']
    """

    def to_json(self) -> str:
        """The snapshot as JSON text, which `tedd.load` reads back."""
        from tedd.formats.schedule_json import schedule_text

        return schedule_text(self)

    def save(self, path: StrPath) -> None:
        """Write the snapshot to `path` as JSON."""
        write_whole(path, self.to_json())

    def __repr__(self) -> str:
        return f"<tedd.Schedule: {len(self.stages)} {plural('stage', len(self.stages))}>"


def public_schedule(data: ScheduleData) -> Schedule:
    return data if isinstance(data, Schedule) else Schedule(**fields_of(data))
