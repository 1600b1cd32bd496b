"""Tuning candidates as JSON. All their programs share one table of the IR."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tedd.formats import codec
from tedd.formats.codec import Document, refuse
from tedd.formats.ir_json import IrWriter
from tedd.formats.schedule_json import schedule_document, schedule_from
from tedd.ir.node import IrNode
from tedd.model.candidates import CandidateData, CandidatesData


@dataclass(frozen=True)
class _Candidate:
    number: int
    workload: int
    title: str
    seconds: float | None = None
    failed: bool = False
    snapshot: dict[str, Any] | None = None
    problem: str = ""
    """Why there is no snapshot."""


@dataclass(frozen=True)
class _Candidates:
    candidates: tuple[_Candidate, ...]


def candidates_text(data: CandidatesData) -> str:
    programs = IrWriter()

    def record(each: CandidateData) -> _Candidate:
        head = each.number, each.workload, each.title, each.seconds, each.failed
        if isinstance(each.content, str):
            return _Candidate(*head, problem=each.content)
        return _Candidate(*head, snapshot=schedule_document(each.content, programs))

    listed = codec.encode(_Candidates(tuple(map(record, data.records))))
    document = {"type": "Candidates", "format": codec.FORMAT, **listed, **programs.table()}
    return json.dumps(document, separators=(",", ":"))


def candidates_from(document: Document, nodes: Sequence[IrNode]) -> CandidatesData:
    """The candidates that a parsed document holds, which this consumes. Any rule broken raises."""

    def candidate(each: _Candidate, where: str) -> CandidateData:
        content = each.snapshot and schedule_from(each.snapshot, nodes, f"{where}.snapshot")
        found = content if content and content.tuning else each.problem
        if not found:
            refuse(where, 'expected a "snapshot" with its "tuning", or a "problem"')
        if not 0 <= (each.seconds or 0) < 1e12:
            refuse(f"{where}.seconds", "expected a number of seconds")
        head = each.number, each.workload, each.title, each.seconds, each.failed
        return CandidateData(*head, lambda: found)

    listed = enumerate(codec.decode(_Candidates, document).candidates)
    return CandidatesData(tuple(candidate(each, f"candidates[{n}]") for n, each in listed))
