"""The notes on speed: accesses that waste traffic, the most wasteful first."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from tedd.base.memo import remembered
from tedd.ir import grammar as ir
from tedd.ir.walks import descend
from tedd.model.device import Device
from tedd.model.finding import Finding
from tedd.model.schedule import ScheduleData

if TYPE_CHECKING:
    from tedd.analysis.memory.costs import Note
    from tedd.analysis.memory.figures import Traffic

CODES = ("uncoalesced", "bank-conflict", "strided", "redundant-copy")


def speed_notes(
    schedules: Iterable[ScheduleData], device: Device | None, known: Iterable[Finding]
) -> list[Finding]:
    """A function with an error among the `known` findings gets none: it has to run first."""
    broken = {finding.function for finding in known if finding.severity == "error"}
    sound = (each for each in schedules if each.function not in broken and stores(each))
    found = [note for schedule in sound for note in _notes_of(schedule, device)]
    return [note.finding for note in sorted(found, key=lambda note: -note.wasted)]


def stores(schedule: ScheduleData) -> bool:
    """Whether there is anything to count, and so any cause to load NumPy."""
    program = schedule.program
    return any(isinstance(stmt, ir.Store) for stmt, _ in descend(program.body if program else ()))


def _notes_of(schedule: ScheduleData, device: Device | None) -> list["Note"]:
    from tedd.analysis.memory.figures import traffic_of

    return _listed(traffic_of(schedule, device))


@remembered(id)
def _listed(traffic: "Traffic") -> list["Note"]:
    return list(_notes(traffic))


def _notes(traffic: "Traffic") -> Iterator["Note"]:
    from tedd.analysis.memory import copies, lines, warps
    from tedd.analysis.memory.costs import Costs

    for costs in (Costs(traffic, references) for references in traffic.by_kernel):
        if costs.on_gpu:
            yield from warps.uncoalesced(costs)
            yield from warps.bank_conflicts(costs)
            yield from copies.fetched_by_all(costs)
        elif traffic.device and traffic.device.gpu:
            continue
        else:
            yield from lines.strided(costs)
        yield from copies.repeated(costs)
