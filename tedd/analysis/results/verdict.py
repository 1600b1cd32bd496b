"""The wrong results of a program, and what could not be looked at."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from tedd.analysis.checks.subject import Subject
from tedd.analysis.results.actions import Script, UnmodelledError
from tedd.analysis.results.diagonals import lost_terms
from tedd.analysis.results.execution import Execution, Mishap
from tedd.analysis.results.flatten import script_of
from tedd.analysis.results.names import declared_shape, rounds_of
from tedd.analysis.results.outputs import Outputs, Promise, promises
from tedd.analysis.results.reductions import may_misorder, misordered
from tedd.analysis.results.reports import Reporter
from tedd.analysis.results.sizes import lopsided, size_variables, trials
from tedd.analysis.results.uniformity import is_uniform
from tedd.analysis.wording import listed
from tedd.base.phrases import some
from tedd.ir import grammar as ir
from tedd.ir.walks import variables
from tedd.model.finding import Finding

MOST_ACCESSES = 400_000
"""A program that makes more is sampled."""
_CASTS_POINTERS = ("cuda", "metal")
"""The targets whose code stores a vector through a pointer to its type, aligned or not."""


@dataclass
class _Verdict:
    found: dict[tuple[str, str], Finding] = field(default_factory=dict)
    """The first of each code for each buffer."""
    doubts: dict[str, None] = field(default_factory=dict)
    suspected: dict[str, str] = field(default_factory=dict)
    """For a buffer, why the first fault that was seen in it may never happen."""
    sampled: dict[str, None] = field(default_factory=dict)
    tried: list[int] = field(default_factory=list)

    def add(self, finding: Finding) -> None:
        key = finding.code, finding.witness.buffer if finding.witness else ""
        if key not in self.found or self.found[key].severity != "error":
            self.found[key] = finding

    def note_sample(self, execution: Execution) -> None:
        if execution.sample.skipped and not is_uniform(execution.script):
            self.sampled |= {loop.name: None for loop in execution.sample.skipped}


def verdict_on(subject: Subject, program: ir.Function) -> list[Finding]:
    """`program` is its lowered one, or else the one that was written."""
    verdict = _Verdict()
    for finding in lost_terms(subject):
        verdict.add(finding)
    try:
        _try_sizes(subject, program, verdict)
        _try_reductions(subject, verdict)
    except UnmodelledError as reason:
        message = f"It was not checked for wrong results, since {reason}."
        return [*verdict.found.values(), subject.finding("note", "partly-checked", [], "", message)]
    return [*verdict.found.values(), *_notes(subject, verdict)]


def _try_sizes(subject: Subject, program: ir.Function, verdict: _Verdict) -> None:
    made, tried = promises(subject), list(trials(program))
    if not tried:
        raise UnmodelledError("none of the sizes that tedd tries is allowed")
    for sizes in tried:
        script = script_of(program, sizes, is_lowered=subject.schedule.lowered is not None)
        named = _named(program, sizes)
        _run(subject, script, made, named, MOST_ACCESSES // len(tried), verdict)
        verdict.tried += list(named.values())[:1]


def _run(
    subject: Subject,
    script: Script,
    made: list[Promise],
    sizes: Mapping[str, int],
    most_accesses: int,
    verdict: _Verdict,
) -> None:
    is_lowered, device = subject.schedule.lowered is not None, subject.device
    outputs = Outputs(subject, made, sizes)
    execution = Execution(script, most_accesses, outputs.fresh(script.memories))
    reporter = Reporter(subject, execution, sizes)
    mishaps = list(execution.mishaps(is_lowered=is_lowered))
    if is_lowered and (device is None or device.kind in _CASTS_POINTERS):
        mishaps += execution.misaligned()
    for mishap in mishaps:
        if doubt := _doubt(subject, mishap, sizes) or _barrier_doubt(execution, mishap):
            verdict.suspected.setdefault(mishap.batch.touch.name, doubt)
        else:
            verdict.add(reporter.finding(mishap))
    for hole in outputs.holes(execution):
        verdict.add(reporter.hole(*hole))
    verdict.doubts |= script.doubts
    verdict.doubts |= {f"{m.name} ({m.doubt})": None for m in script.memories if m.doubt}
    verdict.note_sample(execution)


def _try_reductions(subject: Subject, verdict: _Verdict) -> None:
    """TE computes a whole reduction wherever it is attached."""
    program = subject.schedule.program
    reduces = any(each.reduces for _, stage in subject.running for each in stage.itervars)
    if program is None or subject.schedule.dialect == "te" or not reduces:
        return
    tried = list(trials(program))
    for sizes in tried:
        script = script_of(program, sizes, is_lowered=False)
        if may_misorder(script):
            execution = Execution(script, MOST_ACCESSES // len(tried), ())
            reporter = Reporter(subject, execution, _named(program, sizes))
            for mishap in misordered(execution):
                verdict.add(reporter.finding(mishap))
            verdict.note_sample(execution)


def _named(program: ir.Function, sizes: Mapping[ir.Var, int]) -> dict[str, int]:
    buffers = (each for each in program.parameters if isinstance(each, ir.Buffer))
    return {var.name: sizes[var] for var in size_variables(*buffers)}


def _doubt(subject: Subject, mishap: Mishap, sizes: Mapping[str, int]) -> str:
    """Why the execution may be one that never happens."""
    touch = mishap.batch.touch
    if not touch.is_certain:
        return "data decides whether a faulty access happens"
    if mishap.kind != "overrun":
        return ""
    own = {var.name for var in variables(*declared_shape(subject, touch.name))}
    if own >= sizes.keys() or (mishap.batch.writes and not own):
        return ""
    # The caller may keep the other sizes to what fits this buffer, as for a slice of it.
    schedule = subject.schedule
    program = schedule.lowered or schedule.program
    if program and (fitting := lopsided(program, own)):
        script = script_of(program, fitting, is_lowered=schedule.lowered is not None)
        overruns = Execution(script, MOST_ACCESSES // 4, ()).overruns
        if any(each.batch.touch.name == touch.name for each in overruns):
            return ""
    tried = listed(f"{name}={value}" for name, value in sizes.items())
    return f"it is overrun with {tried}, which a caller may never pass"


def _barrier_doubt(execution: Execution, mishap: Mishap) -> str:
    """TVM compares indices as they are spelled, so it may add a barrier once a loop is unrolled."""
    memory = mishap.batch.touch.memory
    if mishap.spread != "thread" or mishap.others is None or mishap.between is not None:
        return ""
    ours, theirs = map(rounds_of, (mishap.batch, execution.followed[memory].one(mishap.others[0])))
    apart = [d.name for d in ours if d.may_unroll and theirs.get(d, ours[d]) != ours[d]]
    is_shared = memory.scope.startswith("shared")
    return f"it races unless unrolling {apart[0]} brings a barrier" if apart and is_shared else ""


def _notes(subject: Subject, verdict: _Verdict) -> Iterator[Finding]:
    if doubts := [*(f"{n} ({why})" for n, why in verdict.suspected.items()), *verdict.doubts]:
        message = f"Wrong results are not ruled out in {some(doubts)}."
        yield subject.finding("note", "partly-checked", [], "", message)
    parts = []
    if verdict.tried:
        parts.append(f"symbolic sizes of {listed(map(str, sorted(verdict.tried)))}")
    if verdict.sampled:
        parts.append(f"the first and last rounds of {some(list(verdict.sampled), 4)}")
    if parts and not verdict.found:
        message = f"No wrong result shows in a sample: {', with '.join(parts)}."
        yield subject.finding("note", "sampled", [], "", message)
