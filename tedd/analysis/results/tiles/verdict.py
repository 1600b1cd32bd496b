"""The wrong results of a tile program, found by running it as its own language lowers it."""

from collections.abc import Iterator

from tedd.analysis.checks.subject import Subject
from tedd.analysis.results.actions import UnmodelledError
from tedd.analysis.results.sizes import packed_layout, size_variables
from tedd.analysis.results.tiles.axes import axis_overruns
from tedd.analysis.results.tiles.events import MAY_RACE, Hazard, Journal
from tedd.analysis.results.tiles.partials import partial_results
from tedd.analysis.results.tiles.reports import HazardReporter
from tedd.analysis.results.tiles.run import Setup, run_program
from tedd.analysis.tile_figures import views
from tedd.base.phrases import some
from tedd.ir import grammar as ir
from tedd.model.finding import Finding

_SIZE = 256
"""For each symbolic size. It fills most tiles, which a kernel may take for granted."""


def tile_results(subject: Subject, program: ir.Function) -> list[Finding]:
    written, journal = subject.schedule.program, Journal()
    assert written
    buffers = [each for each in written.parameters if isinstance(each, ir.Buffer)]
    sizes = dict.fromkeys(size_variables(*buffers), _SIZE)
    given = (packed_layout(buffers, sizes) or {}) | sizes
    setup = Setup(
        {var.name: value for var, value in given.items()},
        {each.name for each in views(written.body)},
        is_flat=subject.schedule.language == "tilelang",
    )
    astray = []
    try:
        astray = axis_overruns(subject)
        run_program(program, setup, journal)
    except UnmodelledError as reason:
        journal.doubt(f"the kernel ({reason})")
    except RecursionError:
        journal.doubt("the kernel (an expression of it is too deep)")
    reporter = HazardReporter(subject, sizes)
    found = list(map(reporter.finding, _telling(journal, is_symbolic=bool(sizes))))
    told = {(each.code, each.witness.buffer) for each in found if each.witness}
    found += [f for f in astray if f.witness and (f.code, f.witness.buffer) not in told]
    found += partial_results(subject) if subject.schedule.language == "tilelang" else ()
    for name in (name for code, name in told if code == "race"):
        journal.doubts.pop(MAY_RACE.format(name), None)
    if journal.doubts:
        message = f"Wrong results are not ruled out in {some(list(journal.doubts))}."
        found.append(subject.finding("note", "partly-checked", [], "", message))
    cuts = [*[f"symbolic sizes of {_SIZE}"] * bool(sizes), *journal.cuts]
    if cuts and not any(each.severity == "error" for each in found):
        message = f"No wrong result shows in a sample: {', and '.join(cuts)}."
        found.append(subject.finding("note", "sampled", [], "", message))
    return found


def _telling(journal: Journal, *, is_symbolic: bool) -> Iterator[Hazard]:
    """Of a buffer's races the worst, which also explains why a read finds it unwritten."""
    idle = (each for each in journal.suspects if each.kind == "overrun" and not each.reaches)
    told: set[tuple[str, str]] = set()
    hazards = [*journal.hazards.values(), *idle]
    for hazard in sorted(hazards, key=lambda each: (each.other is None, each.is_within_warp)):
        name = hazard.party.event.buffer
        key = "race" if hazard.other or hazard.kind == "unwritten" else hazard.kind, name
        if is_symbolic and hazard.kind in ("overrun", "misaligned"):
            journal.doubt(f"{name} (it is accessed amiss with sizes that a caller may never pass)")
        elif key not in told:
            told.add(key)
            yield hazard
