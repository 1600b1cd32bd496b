"""The best record of each workload in a meta_schedule database folder.

The two files are read here, because TVM's JSONDatabase writes to the folder that it opens.
"""

import base64
import importlib
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import tvm

from tedd.base.child import Crash, in_child
from tedd.base.files import StrPath, path_text, read_text
from tedd.errors import FileError, InputError, TeddError
from tedd.formats.kinds import DATABASE_WORKLOADS
from tedd.model.device import Device
from tedd.model.trace import TraceData
from tedd.readers.failure import Refusal, cause_of, refusals
from tedd.readers.own_work import own_work
from tedd.readers.target import read_device
from tedd.readers.tensorir.replay import replay
from tedd.readers.versions import s_tir, writing_json_crashes
from tedd.recording.replays import steps_of
from tedd.snapshots.step import Step

_RECORDS = "database_tuning_record.json"
_FAILED_RUN = 1e10
"""The seconds that TVM notes for a candidate that did not build or run."""
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)
_PACKAGE = "tvm.s_tir" if hasattr(tvm, "tirx") else "tvm"


@dataclass(frozen=True)
class _JsonLine:
    where: str
    data: Any

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.where}: {problem}; pass a folder as meta_schedule wrote it")


@own_work()
def replay_database(folder: StrPath, device: Device | None) -> TraceData:
    """The steps of each workload's fastest record, and notes on the workloads that have none."""
    name = path_text(folder)
    if not os.path.isfile(os.path.join(name, DATABASE_WORKLOADS)):
        raise FileError(
            f"{name} is no folder with a {DATABASE_WORKLOADS}; pass the work_dir of a "
            "meta_schedule tuning run (tedd.load opens a saved trace)"
        )
    workloads = list(_lines(os.path.join(name, DATABASE_WORKLOADS)))
    for workload in workloads:
        _refuse_unreadable(workload)
    best = _best_records(_lines(os.path.join(name, _RECORDS)), len(workloads))
    if not best:
        raise InputError(f"{name} has no record of a candidate that ran; tune for more trials")
    steps, notes = [], []
    for number, workload in enumerate(workloads):
        if number in best:
            seconds, record = best[number]
            subject = f"workload {number} ({seconds * 1e3:.4g} ms)"
            steps += _replay_record(workload, record, subject, device)
        else:
            notes.append(f"Workload {number} has no record of a candidate that ran.")
    return TraceData(steps, notes)


def _lines(path: str) -> Iterator[_JsonLine]:
    for number, text in enumerate(read_text(path).split("\n"), 1):
        if text.strip():
            where = f"{path}, line {number}"
            try:
                yield _JsonLine(where, json.loads(text))
            except _MALFORMED as error:
                raise _JsonLine(where, None).error("it is not JSON, or was cut off") from error


def _refuse_unreadable(workload: _JsonLine) -> None:
    """TVM does not check: it may crash the process on another release's module."""
    try:
        # The module's JSON follows eight bytes that give its length.
        module = json.loads(base64.b64decode(workload.data[1])[8:], strict=False)
        writer = str((module.get("metadata") or module["attrs"])["tvm_version"])
    except _MALFORMED as error:
        raise workload.error("expected a workload: a hash, and a module in base64") from error
    if _release(writer) == _release(tvm.__version__):
        return
    workloads = _database().Workload
    problem = in_child(lambda: _problem_reading(workloads, workload.data))
    if problem is not None:
        raise InputError(
            f"{workload.where}: the database was written by TVM {writer[:40]}, and TVM "
            f"{tvm.__version__} cannot read it "
            f"({problem.cause if isinstance(problem, Crash) else problem}); "
            "replay it under that release, and save the trace"
        )


def _problem_reading(workloads: Any, data: Any) -> str | None:
    try:
        with refusals():
            # A module with fields missing may load, and crash only what goes through it.
            s_tir.Schedule(workloads.from_json(data).mod).mod.script()
    except Refusal as refusal:
        return str(refusal)
    return None


def _database() -> Any:
    return importlib.import_module(f"{_PACKAGE}.meta_schedule.database")


def _release(version: str) -> list[str]:
    return re.findall(r"\d+", version)[:2]


def _best_records(
    records: Iterator[_JsonLine], workloads: int
) -> dict[int, tuple[float, _JsonLine]]:
    best: dict[int, tuple[float, _JsonLine]] = {}
    for record in records:
        try:
            number, (_trace, runs, *_) = record.data
            seconds = fmean(runs) if runs else _FAILED_RUN
        except _MALFORMED as error:
            raise record.error("expected a workload's number and a tuning record") from error
        if type(number) is not int or not 0 <= number < workloads:
            raise record.error(f"there is no workload {str(number)[:40]}")
        if seconds < (best[number][0] if number in best else _FAILED_RUN):
            best[number] = seconds, record
    return best


def _replay_record(
    workload: _JsonLine, record: _JsonLine, subject: str, device: Device | None
) -> list[Step]:
    database = _database()
    if '["Tensorize"' in json.dumps(record.data):
        _prepare_tensorize()
    try:
        initial = database.Workload.from_json(workload.data)
        tuned = database.TuningRecord.from_json(record.data[1], initial)
    except Exception as error:  # TVM raises many types, and no common base.
        raise record.error(f"TVM cannot apply this record ({cause_of(error)})") from error
    replayed = replay(tuned.trace, initial.mod)
    return steps_of(replayed, subject, device or read_device(tuned.target))


def _prepare_tensorize() -> None:
    if writing_json_crashes():
        raise TeddError(
            "replaying a tensorize would crash Python with this release of apache-tvm-ffi; "
            "run: pip install 'apache-tvm-ffi==0.1.14.post1'"
        )
    # TVM registers its own intrinsics when this is imported, which takes seconds.
    importlib.import_module(f"{s_tir.__name__}.tensor_intrin")
