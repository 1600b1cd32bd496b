"""The steps of the best record of each workload in a meta_schedule database."""

from tedd.base.files import StrPath
from tedd.errors import InputError
from tedd.model.device import Device
from tedd.model.trace import TraceData
from tedd.readers.own_work import own_work
from tedd.readers.target import read_device
from tedd.readers.tensorir.database import Database
from tedd.readers.tensorir.replay import replay
from tedd.recording.replays import steps_of


@own_work()
def replay_database(folder: StrPath, device: Device | None) -> TraceData:
    """With notes on the workloads that have no such record."""
    database = Database(folder)
    best = {each.workload: each for each in database.records[::-1] if each.seconds is not None}
    if not best:
        raise InputError(
            f"{database.name} has no record of a candidate that ran; tune for more trials"
        )
    steps, notes = [], []
    for number in range(database.workload_count):
        if (record := best.get(number)) and record.seconds is not None:
            tuned = database.tuning_record(record)
            subject = f"workload {number} ({record.seconds * 1e3:.4g} ms)"
            replayed = replay(tuned.trace, tuned.workload.mod)
            steps += steps_of(replayed, subject, device or read_device(tuned.target))
        else:
            notes.append(f"Workload {number} has no record of a candidate that ran.")
    return TraceData(steps, notes)
