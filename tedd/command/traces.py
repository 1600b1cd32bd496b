"""What the commands make of a trace: one step's snapshots, its findings, and its summary."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, replace

from tedd.analysis.trace.blame import Blame
from tedd.analysis.trace.outline import Outline
from tedd.analysis.trace.results import wrong_results_in
from tedd.analysis.trace.sightings import sightings_in
from tedd.base.phrases import counted, some
from tedd.command import terminal
from tedd.command.output import Answer, as_json
from tedd.command.summary import Rows, tables
from tedd.errors import InputError
from tedd.model.device import Device
from tedd.model.finding import Finding, by_severity
from tedd.model.trace import UNNAMED, Snapshot, State, StepData
from tedd.readers.kinds import is_script
from tedd.readers.target import read_device
from tedd.snapshots.step import Step
from tedd.trace import Trace
from tedd.views.steps import ending_text

Numbered = tuple[int, Step]
_MOST_LISTED = 30


def snapshot_at(trace: Trace, number: int | None, function: str | None) -> Snapshot:
    """The program after a step, by default the one that the trace ends on."""
    chosen, step = _chosen(trace, number)
    if number is None:
        terminal.say(f"taking {_title(chosen, step)}, the end of the trace; choose with --step")
    name = function or step.after.default or next(iter(step.changed_functions), None)
    return _snapshot(step.after, name, f"after {_title(chosen, step)}")


def snapshots_around(
    trace: Trace, number: int | None, function: str | None
) -> tuple[Snapshot, Snapshot, bool]:
    """The program before and after a step; by default, as it began and as it ended.

    The last value is whether TVM's own objects differ, even if the two snapshots do not.
    """
    last = _chosen(trace, number)
    first = _by_subject(trace)[last[1].subject][0] if number is None else last
    if number is not None and first[1].before is None:
        raise InputError(f"nothing comes before {_title(*first)}; choose a later --step")
    before, after = first[1].before or first[1].after, last[1].after
    name = function or _most_telling(before, after)
    return (
        _snapshot(before, name, f"before {_title(*first)}"),
        _snapshot(after, name, f"after {_title(*last)}"),
        before.digests[name] != after.digests[name]
        or (
            not function
            and (before.digests, before.attributes) != (after.digests, after.attributes)
        ),
    )


def findings(
    trace: Trace, number: int | None, function: str | None, target: str | None
) -> list[Finding]:
    """What is wrong after a step; by default, with each schedule and module as it was left.

    A fault that a later step mends is no finding: most schedules are unfit to run half way. One
    that stays is told once, with the step that brought it in.
    """
    steps = trace.steps if number is None else [_chosen(trace, number)[1]]
    if function is not None and not any(function in step.after.digests for step in steps):
        raise InputError(f"the trace has no function {function!r} there; see `tedd inspect`")
    device = read_device(target)
    if number is None:
        blame = Blame(trace.steps, device)
        found = [*_standing(blame), *_unread(trace, blame.outline)]
        others = [*_ending(trace, blame.outline), *_left_out(blame.outline)]
    else:
        chosen, step = _chosen(trace, number)
        found = list(_findings_after(chosen, step, device or step.device))
        others = [_failed(chosen, step)] if step.error else []
    if any(is_script(step.after) for step in steps):
        others += [Finding("note", "partly-checked", note) for note in trace.notes]
    found = [each for each in found if function in (None, each.function or UNNAMED)]
    return list(by_severity([*others, *found]))


def generated_code(trace: Trace, number: int | None) -> str | None:
    return None if number is None else _chosen(trace, number)[1].code


def summarise(trace: Trace) -> Answer:
    steps = {
        "total": len(trace.steps),
        **Counter[str](step.kind for step in trace.steps),
        "changed": sum(step.changed for step in trace.steps),
    }
    subjects = [
        {"name": name, "steps": len(each), "functions": [*_outermost_last(each)[1].after.digests]}
        for name, each in _by_subject(trace).items()
    ]
    failed = [
        {"step": n, "name": s.name, "error": s.error, "handled": s.handled}
        for n, s in enumerate(trace.steps)
        if s.error
    ]
    ending = trace.failure and ending_text(trace.failure)
    names = Counter(step.name for step in trace.steps)
    data = {"steps": steps, "names": names, "subjects": subjects, "failed": failed}
    sections: dict[str, Rows] = {
        "notes": [[note] for note in trace.notes],
        "steps": steps.items(),
        "names": names.most_common(),
        "subjects": [
            (name, len(each), _listed(_outermost_last(each)[1].after))
            for name, each in _by_subject(trace).items()
        ],
        "failed": [(e["step"], e["name"], e["error"]) for e in failed if not e["handled"]],
        "caught": [(e["step"], e["name"], e["error"]) for e in failed if e["handled"]],
        "error": [[ending]] if ending else [],
    }
    error = trace.failure and asdict(trace.failure)
    return Answer(tables(sections), as_json({**data, "notes": trace.notes, "error": error}))


def _by_subject(trace: Trace) -> dict[str, list[Numbered]]:
    found: dict[str, list[Numbered]] = {}
    for number, step in enumerate(trace.steps):
        found.setdefault(step.subject, []).append((number, step))
    return found


def _outermost_last(steps: list[Numbered]) -> Numbered:
    """The step that ended last: a pass is listed before the steps inside it."""
    return min(reversed(steps), key=lambda each: each[1].depth)


def _chosen(trace: Trace, number: int | None) -> Numbered:
    steps = list(enumerate(trace.steps))
    if not steps:
        raise InputError("the trace has no steps; record a primitive or a pass")
    if number is None:
        return (
            steps[-1] if steps[-1][1].error and not steps[-1][1].handled else _outermost_last(steps)
        )
    if not -len(steps) <= number < len(steps):
        raise InputError(f"the trace has no step {number}; choose 0 to {len(steps) - 1}")
    return steps[number]


def _most_telling(before: State, after: State) -> str:
    """The function to compare: one that changed, the default one if it did."""
    kept = [name for name in before.digests if name in after.digests]
    if not kept:
        raise InputError(
            "no function is there both before and after; choose one --step of the trace"
        )
    changed = [name for name in kept if before.digests[name] != after.digests[name]]
    name = min(changed or kept, key=lambda each: each not in (before.default, after.default))
    if others := len(({*before.digests} ^ {*after.digests} | {*changed}) - {name}):
        terminal.say(f"comparing {name}; other functions that differ: {others:,}, see --function")
    return name


def _snapshot(state: State, name: str | None, when: str) -> Snapshot:
    if name is None or name not in state.digests:
        problem = "no single main function" if name is None else f"no function {name!r}"
        raise InputError(f"{when} there is {problem}; choose with --function: {_listed(state)}")
    if (snapshot := state.snapshot(name)) is None:
        raise InputError(f"{when}, {name} cannot be read: {state.read(name)}")
    return snapshot


def _listed(state: State) -> str:
    return some(list(state.digests), _MOST_LISTED, strict=True)


def _title(number: int, step: StepData) -> str:
    return f"step {number} ({step.name}{f' at {step.source}' if step.source else ''})"


def _failed(number: int, step: StepData) -> Finding:
    told = f"In {step.subject}, {_title(number, step)} raised"
    if step.handled:
        return Finding("note", "step-failed", f"{told}, and the program went on: {step.error}")
    return Finding("error", "step-failed", f"{told}: {step.error}")


def _ending(trace: Trace, outline: Outline) -> Iterator[Finding]:
    if outline.failed is not None:
        yield _failed(outline.failed, trace.steps[outline.failed])
    elif trace.failure:
        yield Finding("error", "exception", ending_text(trace.failure))


def _left_out(outline: Outline) -> Iterator[Finding]:
    """One note for all that the program got past. A pass and the step inside it count once."""
    caught = sum(step.handled and not outline.inside(n) for n, step in enumerate(outline.steps))
    parts = [f"caught {counted(caught, 'error')}"] * bool(caught)
    parts += [f"dropped {counted(len(outline.dropped), 'schedule')}"] * bool(outline.dropped)
    if parts:
        message = f"The program {' and '.join(parts)}, and went on. `tedd draw` lists them."
        yield Finding("note", "went-on", message)


def _standing(blame: Blame) -> Iterator[Finding]:
    for fault in blame.faults:
        if fault.stays:
            when = "before" if fault.given else "after"
            yield _placed(fault.latest, when, fault.step, blame.outline.steps[fault.step])


def _unread(trace: Trace, outline: Outline) -> Iterator[Finding]:
    for subject, history in _by_subject(trace).items():
        if subject not in outline.dropped:
            yield from _unchecked(*_outermost_last(history))


def _unchecked(number: int, step: StepData) -> Iterator[Finding]:
    for name in step.after.digests:
        if isinstance(problem := step.after.read(name), str):
            finding = Finding("warning", "unchecked", f"cannot be read: {problem}", (), name)
            yield _placed(finding, "after", number, step)


def _findings_after(number: int, step: StepData, device: Device | None) -> Iterator[Finding]:
    seen = (each for n in step.after.digests for each in sightings_in(step.after.read(n), device))
    wrong = (each for n in step.after.digests for each in wrong_results_in(step.after, n, device))
    for finding in (*step.after.faults, *(each.finding for each in seen), *wrong):
        yield _placed(finding, "after", number, step)
    yield from _unchecked(number, step)


def _placed(finding: Finding, when: str, number: int, step: StepData) -> Finding:
    place = f"In {step.subject}, {when} {_title(number, step)}"
    return replace(finding, message=f"{place}: {finding.message}")
