"""Every record of a meta_schedule database, as candidates."""

import functools
from typing import Any

from tedd.analysis.wording import shape_text
from tedd.base.files import StrPath
from tedd.base.gc_pause import gc_paused
from tedd.base.phrases import some
from tedd.errors import InputError, TeddError
from tedd.ir import grammar as ir
from tedd.ir.printer import size_of
from tedd.ir.walks import descend
from tedd.model.candidates import CandidateData, CandidatesData
from tedd.model.schedule import ScheduleData
from tedd.readers.own_work import own_work
from tedd.readers.tensorir.database import Database, Record
from tedd.readers.tensorir.records import read_record
from tedd.readers.tensorir.replay import primfunc_name
from tedd.readers.tir.statements import lift_function

_MOST_BLOCKS = 3


@own_work()
def read_candidates(folder: StrPath) -> CandidatesData:
    database = Database(folder)
    if not database.records:
        raise InputError(f"{database.name} has no records; tune for more trials")
    title = functools.cache(lambda workload: _title(database.workload(workload).mod))

    def candidate(record: Record) -> CandidateData:
        head = record.number, record.workload, title(record.workload), record.seconds
        return CandidateData(*head, record.failed, functools.partial(_read, database, record))

    return CandidatesData(tuple(map(candidate, database.records)))


@gc_paused()
@own_work()
def _read(database: Database, record: Record) -> ScheduleData | str:
    try:
        return read_record(database.tuning_record(record))
    except TeddError as error:  # One record must not cost the whole table.
        return str(error)


def _title(module: Any) -> str:
    """The database keeps no names: every workload's function is `main`."""
    program = lift_function(module[primfunc_name(module, None)]).program
    blocks = [each for each, _ in descend(program.body) if isinstance(each, ir.Block)]
    names = some([each.name for each in blocks if each.iterators], _MOST_BLOCKS)
    buffers = (each for each in program.parameters if isinstance(each, ir.Buffer))
    types = ", ".join(each.dtype + shape_text(map(size_of, each.shape)) for each in buffers)
    return f"{names} on {types}".strip()
