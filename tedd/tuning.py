"""The result of `tedd.candidates`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, overload

from tedd.base.files import StrPath, suffix_of, write_whole
from tedd.base.legible import printable
from tedd.base.progress import progress
from tedd.formats.candidates_json import candidates_text
from tedd.model.candidates import CandidateData, CandidatesData
from tedd.render.text import visible_parts
from tedd.snapshots.fields import fields_of
from tedd.snapshots.schedule import Schedule, public_schedule
from tedd.views.candidates import candidates_prose
from tedd.views.prose import Prose


@dataclass(frozen=True, eq=False, repr=False)
class Candidate(CandidateData):
    """One record of a tuning run. `tedd.draw`, `tedd.diff` and the like take it as it is."""

    @cached_property
    def snapshot(self) -> Schedule:
        """Its schedule. This raises if TVM cannot replay the record."""
        return public_schedule(self.schedule)

    def __repr__(self) -> str:
        return f"<tedd.Candidate: {self.number}, of workload {self.workload}>"


@dataclass(frozen=True, eq=False, repr=False)
class Candidates(CandidatesData, Sequence[Candidate]):
    """A sequence of candidates, workload by workload and the fastest first."""

    records: tuple[Candidate, ...]

    @overload
    def __getitem__(self, index: int) -> Candidate: ...
    @overload
    def __getitem__(self, index: slice) -> "Candidates": ...
    def __getitem__(self, index: int | slice) -> "Candidate | Candidates":
        return Candidates(self.records[index]) if isinstance(index, slice) else self.records[index]

    def __iter__(self) -> Iterator[Candidate]:
        return iter(self.records)

    def __len__(self) -> int:
        return len(self.records)

    def to_json(self) -> str:
        """The candidates as JSON text, which `tedd.load` reads back with no TVM."""
        with progress("Replaying candidates"):
            return candidates_text(self)

    @property
    def html(self) -> str:
        """One HTML page with a sortable table, which opens each candidate."""
        from tedd.render.page.documents import candidates_page

        with progress("Writing the page"):
            return candidates_page(self, str(self._prose()))

    def save(self, path: StrPath) -> None:
        """Write them as .json (for `tedd.load`), .html or .txt, whole or not at all."""
        suffix = suffix_of(path, (".json", ".html", ".txt"))
        if suffix == ".txt":
            write_whole(path, f"{self._prose()}\n")
        else:
            write_whole(path, self.html if suffix == ".html" else self.to_json())

    def explore(self) -> None:
        """Show the page: in a notebook's output, or else in the browser."""
        from tedd.render.display import explore

        explore(self.html)

    def _prose(self) -> Prose:
        return visible_parts(candidates_prose(self))

    def _repr_html_(self) -> str:
        from tedd.render.page.embedding import frame

        return frame(self.html)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """IPython in a terminal shows the text."""
        printer.text(str(self._prose()))

    def __str__(self) -> str:
        return printable(str(self._prose()))

    def __repr__(self) -> str:
        return f"<tedd.Candidates: {len(self):,}>"


def public_candidates(data: CandidatesData) -> Candidates:
    return Candidates(tuple(Candidate(**fields_of(each)) for each in data.records))
