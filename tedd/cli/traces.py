"""What the commands make of a trace: one step's snapshots, its findings, and its summary."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from tedd.analysis.checks.rules import findings_of
from tedd.analysis.nest import Nest
from tedd.base.phrases import some
from tedd.cli import terminal
from tedd.cli.output import Answer, as_json
from tedd.cli.summary import Rows, tables
from tedd.errors import InputError
from tedd.model.finding import SEVERITIES, Finding
from tedd.model.schedule import ScheduleData
from tedd.model.trace import Snapshot, State
from tedd.readers.target import read_device
from tedd.snapshots.step import Step
from tedd.trace import Trace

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
) -> tuple[Snapshot, Snapshot]:
    """The program before and after a step; by default, as it began and as it ended."""
    last = _chosen(trace, number)
    first = _by_subject(trace)[last[1].subject][0] if number is None else last
    if number is not None and first[1].before is None:
        raise InputError(f"nothing comes before {_title(*first)}; choose a later --step")
    before, after = first[1].before or first[1].after, last[1].after
    name = function or _most_telling(before, after)
    return (
        _snapshot(before, name, f"before {_title(*first)}"),
        _snapshot(after, name, f"after {_title(*last)}"),
    )


def findings(
    trace: Trace, number: int | None, function: str | None, target: str | None
) -> list[Finding]:
    """What is wrong after a step; by default, with each schedule and module as it was left.

    A fault that a later step mends is no finding: most schedules are unfit to run half way.
    """
    if number is None:
        ends = [_outermost_last(history) for history in _by_subject(trace).values()]
    else:
        ends = [_chosen(trace, number)]
    checked = [
        (*end, name) for end in ends for name in end[1].after.digests if function in (None, name)
    ]
    if function is not None and not checked:
        raise InputError(f"the trace has no function {function!r} there; see `tedd inspect`")
    found = list(_failures(trace, number))
    found += [finding for each in checked for finding in _findings_after(*each, target)]
    return sorted(found, key=lambda finding: SEVERITIES.index(finding.severity))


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
        {"step": n, "name": s.name, "error": s.error} for n, s in enumerate(trace.steps) if s.error
    ]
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
        "failed": [list(each.values()) for each in failed],
    }
    return Answer(tables(sections), as_json({**data, "notes": trace.notes}))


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
        return steps[-1] if steps[-1][1].error else _outermost_last(steps)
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


def _title(number: int, step: Step) -> str:
    return f"step {number} ({step.name}{f' at {step.source}' if step.source else ''})"


def _failures(trace: Trace, number: int | None) -> Iterator[Finding]:
    """Each error once, at the innermost step. One that the program went on from is a warning."""
    steps = list(enumerate(trace.steps)) if number is None else [_chosen(trace, number)]
    for failed, step in {s.error: (n, s) for n, s in steps if s.error}.values():
        message = f"In {step.subject}, {_title(failed, step)} raised: {step.error}"
        yield Finding("error" if step is steps[-1][1] else "warning", "step-failed", message)


def _findings_after(number: int, step: Step, name: str, target: str | None) -> Iterator[Finding]:
    where = f"In {step.subject}, after {_title(number, step)}"
    content = step.after.read(name)
    if isinstance(content, str):
        yield Finding("warning", "unchecked", f"{where}: cannot be read: {content}", (), name)
        return
    device = read_device(target) or step.device
    for schedule in [content] if isinstance(content, ScheduleData) else content.kernels.values():
        for finding in findings_of(Nest(schedule), device):
            yield replace(finding, message=f"{where}: {finding.message}")
