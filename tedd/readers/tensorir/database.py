"""A meta_schedule database folder.

The two files are read here, because TVM's JSONDatabase writes to the folder that it opens.
"""

import base64
import importlib
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import tvm

from tedd.base.child import Crash, in_child
from tedd.base.files import StrPath, path_text, read_text
from tedd.errors import FileError, InputError
from tedd.formats.kinds import DATABASE_WORKLOADS
from tedd.readers.failure import Refusal, refusals
from tedd.readers.tensorir.records import measured, prepare_tensorize
from tedd.readers.versions import s_tir

_RECORDS = "database_tuning_record.json"
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)
_PACKAGE = "tvm.s_tir" if hasattr(tvm, "tirx") else "tvm"


@dataclass(frozen=True)
class _JsonLine:
    where: str
    data: Any

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.where}: {problem}; pass a folder as meta_schedule wrote it")


@dataclass(frozen=True)
class Record:
    number: int
    workload: int
    seconds: float | None
    failed: bool
    line: _JsonLine


class Database:
    def __init__(self, folder: StrPath) -> None:
        self.name = name = path_text(folder)
        if not os.path.isfile(os.path.join(name, DATABASE_WORKLOADS)):
            raise FileError(
                f"{name} is no folder with a {DATABASE_WORKLOADS}; pass the work_dir of a "
                "meta_schedule tuning run (tedd.load opens what tedd saved)"
            )
        self._lines = list(_lines(os.path.join(name, DATABASE_WORKLOADS)))
        self._workloads: dict[int, Any] = {}
        self.workload_count = len(self._lines)
        for workload in self._lines:
            _refuse_unreadable(workload)
        listed = enumerate(_lines(os.path.join(name, _RECORDS)))
        self.records = sorted(
            (self._record(*each) for each in listed),
            key=lambda each: (each.workload, each.seconds is None, each.seconds or 0),
        )
        """Workload by workload, the fastest first."""

    def workload(self, number: int) -> Any:
        if number not in self._workloads:
            line = self._lines[number]
            try:
                with refusals():
                    self._workloads[number] = _database().Workload.from_json(line.data)
            except Refusal as refusal:
                raise line.error(f"TVM cannot read this workload ({refusal})") from refusal
        return self._workloads[number]

    def tuning_record(self, record: Record) -> Any:
        line, workload = record.line, self.workload(record.workload)
        if '["Tensorize"' in json.dumps(line.data):
            prepare_tensorize()
        try:
            with refusals():
                return _database().TuningRecord.from_json(line.data[1], workload)
        except Refusal as refusal:
            raise line.error(f"TVM cannot apply this record ({refusal})") from refusal

    def _record(self, number: int, line: _JsonLine) -> Record:
        try:
            workload, (_trace, runs, *_) = line.data
            seconds = measured(runs or ())
        except _MALFORMED as error:
            raise line.error("expected a workload's number and a tuning record") from error
        if type(workload) is not int or not 0 <= workload < self.workload_count:
            raise line.error(f"there is no workload {str(workload)[:40]}")
        return Record(number, workload, seconds, bool(runs) and seconds is None, line)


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
