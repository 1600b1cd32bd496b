"""The listing of a schedule of any kind."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from tedd.analysis.nest import Nest
from tedd.model.finding import Finding
from tedd.model.schedule import itervar_id, stage_id, stages_by_id
from tedd.views.diagram import Mark, Options
from tedd.views.listing import CodeLine, Listing
from tedd.views.schedule.code.margin import Margin
from tedd.views.schedule.code.program import program_listing
from tedd.views.schedule.code.stages import stage_listing
from tedd.views.schedule.outline import shallow
from tedd.views.schedule.written import as_written


def schedule_listing(
    nest: Nest,
    shown: Collection[int],
    findings: Sequence[Finding],
    captions: list[str],
    options: Options,
) -> Listing:
    schedule, margin = nest.schedule, Margin(nest, options)
    if schedule.dialect == "te" or schedule.program is None:
        listing = stage_listing(nest, margin)
    elif source := as_written(nest):
        listing = program_listing(source, margin)
    else:
        listing = stage_listing(Nest(replace(schedule, program=None)), margin)
    lines = listing.lines
    if len(shown) < len(schedule.stages):
        wanted = {*map(stage_id, shown), *(itervar_id(p) for n in shown for p in nest.loops[n])}
        lines = _with_surroundings(lines, wanted)
    marks = [mark for finding in findings for mark in _marks(finding)]
    owners = {key: stage_id(number) for key, number in stages_by_id(schedule).items()}
    unplaced = [f"{f.severity} [{f.code}]: {f.message}" for f in findings if not f.ids]
    return Listing(list(map(shallow, lines)), listing.values, marks, [*captions, *unplaced], owners)


def _marks(finding: Finding) -> Iterable[Mark]:
    """Its words go on its main stage, and its sign on the loops at fault."""
    text = f"[{finding.code}] {finding.summary}".rstrip()
    yield from (Mark(key, finding.severity, text) for key in finding.ids[:1])
    if finding.severity != "note":
        loops = (key for key in finding.ids[1:] if key.startswith("IterVar"))
        yield from (Mark(key, finding.severity) for key in loops)


def _with_surroundings(lines: Sequence[CodeLine], wanted: set[str]) -> list[CodeLine]:
    """The lines that have one of these ids, and those that they stand in."""
    kept: list[CodeLine] = []
    depth = 0
    for line in reversed(lines):
        if line.id in wanted or line.depth < depth:
            kept.append(line)
            depth = line.depth
    return kept[::-1]
