"""Tuning candidates as a table for each workload."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tedd.analysis.tuning import Trait, traits_of
from tedd.analysis.wording import seconds_text
from tedd.base.groups import grouped
from tedd.base.phrases import counted
from tedd.base.progress import progress
from tedd.model.candidates import CandidateData, CandidatesData
from tedd.views.columns import aligned
from tedd.views.prose import Emphasised, Prose, joined


class Sortable(NamedTuple):
    text: str
    order: tuple[float, ...] = ()
    """What it is sorted by. One with nothing comes last."""


class Ranking(NamedTuple):
    """The candidates of one workload, the fastest first."""

    title: str
    headings: list[str]
    rows: list[tuple[CandidateData, list[Sortable]]]


def rankings(data: CandidatesData) -> list[Ranking]:
    with progress("Replaying candidates"):
        return list(map(_ranking, grouped(data.records, lambda each: each.workload).values()))


def candidates_prose(data: CandidatesData) -> Prose:
    lines = [line for ranking in rankings(data) for line in (*_lines(ranking), "")]
    failed = sum(each.failed for each in data.records)
    total = counted(len(data.records), "candidate") + f", of which {failed:,} failed" * bool(failed)
    return joined("\n", [*lines, f"{total}."])


def candidate_name(candidate: CandidateData) -> str:
    return f"candidate {candidate.number}"


def _lines(ranking: Ranking) -> Iterator[str | Emphasised]:
    yield Emphasised(ranking.title, "heading")
    rows = [[cell.text for cell in cells] for _, cells in ranking.rows]
    heading, *texts = aligned([ranking.headings, *rows])
    yield f"  {heading}"
    for (candidate, _), text in zip(ranking.rows, texts, strict=True):
        yield Emphasised(f"  {text}", "error") if candidate.failed else f"  {text}"
        if isinstance(candidate.content, str):
            yield Emphasised(f"    # {candidate.content}", "remark")


def _ranking(records: Sequence[CandidateData]) -> Ranking:
    traits = list(map(_traits, records))
    # Candidates of one workload may come from different sketches, with other loops.
    units = {name: trait.unit for each in traits for name, trait in each.items()}
    names = sorted(units, key=lambda name: units[name] != "tile")
    best = records[0].seconds
    rows = [
        (record, [*_times(record, best), *(_cell(found.get(name)) for name in names)])
        for record, found in zip(records, traits, strict=True)
    ]
    title = f"workload {records[0].workload}: {records[0].title}"
    return Ranking(title, ["candidate", "time", "×best", *names], rows)


def _traits(record: CandidateData) -> dict[str, Trait]:
    with progress(candidate_name(record)):
        found = [] if isinstance(record.content, str) else traits_of(record.content)
    return {each.name: each for each in found}


def _times(record: CandidateData, best: float | None) -> Iterator[Sortable]:
    yield Sortable(str(record.number), (record.number,))
    if record.seconds is None:
        yield from (Sortable("FAILED" if record.failed else "not measured"), Sortable(""))
    else:
        yield Sortable(seconds_text(record.seconds), (record.seconds,))
        yield Sortable(f"{record.seconds / best:,.2f}" if best else "", (record.seconds,))


def _cell(trait: Trait | None) -> Sortable:
    if trait is None:
        return Sortable("-")
    known = [each for each in reversed(trait.values) if each is not None]
    return Sortable(trait.text, tuple(known))
