"""The records of a meta_schedule database."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from tedd.errors import InputError
from tedd.model.schedule import ScheduleData


@dataclass(frozen=True, eq=False)
class CandidateData:
    """The data of a Candidate. A database has thousands, so each is replayed on request."""

    number: int
    """Its position among the database's records, from 0."""
    workload: int
    """The position of its workload in the database, from 0."""
    title: str
    """The workload's blocks and shapes."""
    seconds: float | None
    """The mean of its measured runs; None if it failed, or was not measured."""
    failed: bool
    """It did not build, or did not run."""
    _read: Callable[[], ScheduleData | str] = field(repr=False)

    @cached_property
    def content(self) -> ScheduleData | str:
        """Its schedule, or else why it cannot be replayed."""
        return self._read()

    @property
    def schedule(self) -> ScheduleData:
        if isinstance(self.content, str):
            raise InputError(f"candidate {self.number}: {self.content}")
        return self.content


@dataclass(frozen=True, eq=False)
class CandidatesData:
    """The data of Candidates."""

    records: tuple[CandidateData, ...]
    """Workload by workload, the fastest first, and last those that have no time."""
