"""A trace as the page's list of steps, each with a picture of every function."""

from collections.abc import Iterator, Sequence

from tedd.analysis.changes.steps import function_changes
from tedd.analysis.steps import Outline
from tedd.base.phrases import some
from tedd.model.change import Change
from tedd.model.finding import SEVERITIES
from tedd.model.schedule import ScheduleData
from tedd.model.trace import StepData
from tedd.render.page.catalogue import Catalogue, Json
from tedd.render.quoting import visible
from tedd.views.choice import view_of
from tedd.views.diagram import Options
from tedd.views.diff.view import DiffView

_FUNCTIONS_NAMED = 8


def trace_contents(steps: Sequence[StepData], notes: Sequence[str], catalogue: Catalogue) -> Json:
    """The contents of the page. Its pictures are added to `catalogue`."""
    contents: Json = {"notes": list(map(visible, notes)), "steps": []}
    if not steps:
        blank = catalogue.add_blank("This trace has no steps.")
        return {**contents, "functions": [{"name": "Trace", "subject": blank}]}
    outline = Outline(steps)
    start = _opening_step(outline)
    entries = [_entry(outline, number) for number in range(len(steps))]
    wanted = [each for number in range(len(steps)) for each in _ranked(outline, number, start)]
    # A picture that several steps share keeps the rank that it is first added with.
    for rank, number, _, name in sorted(wanted):
        entries[number]["functions"].append(_function(steps[number], name, rank, catalogue))
    for entry in entries:
        if not entry["functions"]:
            blank = catalogue.add_blank("There is no function to show at this step.")
            entry["functions"].append({"name": entry["name"], "subject": blank})
    return {**contents, "steps": entries, "start": start}


def _opening_step(outline: Outline) -> int:
    """Where it failed, else where it first did something. A pass precedes those inside it."""
    numbers = range(len(outline.steps))
    failed = [number for number in numbers if outline.steps[number].error]
    active = (n for n in numbers if not outline.is_idle(n) and not outline.only_runs_others(n))
    return failed[-1] if failed else next(active, 0)


def _function_names(step: StepData) -> list[str]:
    """Those that the step changed come first, and then the default one."""
    others = sorted(step.after.digests, key=lambda name: (name != step.after.default, name))
    return list(dict.fromkeys([*step.changed_functions, *others]))


def _ranked(outline: Outline, number: int, start: int) -> Iterator[tuple[int, int, int, str]]:
    """Each function of a step, after its rank. Every active step gets one picture first."""
    step = outline.steps[number]
    first_rank = -1 if number == start else 2 if outline.is_idle(number) else 0
    # A Sequential only repeats what the passes inside it show.
    own = () if outline.only_runs_others(number) else step.changed_functions
    for place, name in enumerate(_function_names(step)):
        yield first_rank if place == 0 else 1 if name in own else 3, number, place, name


def _function(step: StepData, name: str, rank: int, catalogue: Catalogue) -> Json:
    """A function's diff if the step changed it, and otherwise its plain picture."""
    options = Options(device=step.device)
    old, new = None, step.after.snapshot(name)
    changes: tuple[Change, ...] = ()
    if step.before is not None and name in step.changed_functions:
        old, changes = step.before.snapshot(name), function_changes(step.before, step.after, name)
    entry: Json = {"name": visible(name), "changed": bool(changes)}
    if old and new and isinstance(old, ScheduleData) == isinstance(new, ScheduleData):
        return {**entry, "subject": catalogue.add(DiffView(old, new, None, options, changes), rank)}
    remark = "".join(f"{name}: {change.message}. " for change in changes)
    if shown := new or old:
        remark += "The picture is from before this step." if new is None else ""
        subject = catalogue.add(view_of(shown, None, options), rank)
        return {**entry, "subject": subject, "remark": visible(remark)}
    reason = remark or f"tedd cannot read {name}: {step.after.read(name)}"
    return {**entry, "subject": catalogue.add_blank(reason)}


def _entry(outline: Outline, number: int) -> Json:
    step = outline.steps[number]
    lasting = {
        finding.severity
        for finding in outline.own_findings(number)
        if outline.gone_at(number, finding) is None
    }
    worst = [severity for severity in SEVERITIES if severity in lasting - {"note"}][:1]
    return {
        "name": visible(step.name),
        "arguments": visible(step.arguments),
        "depth": step.depth,
        "idle": outline.is_idle(number),
        "signs": ["error"] if step.error else worst or ["changed"] * step.changed,
        "summary": visible(_summary(step)),
        "error": step.error and visible(step.error),
        "facts": [(heading, visible(text)) for heading, text in _facts(outline, number) if text],
        "functions": [],
    }


def _summary(step: StepData) -> str:
    outcome = "failed" if step.error else "" if step.changed else "no change"
    duration = "" if step.duration is None else f"{step.duration * 1e3:,.1f} ms"
    return " · ".join(filter(None, [step.kind, step.subject, duration, outcome]))


def _facts(outline: Outline, number: int) -> Iterator[tuple[str, str]]:
    step = outline.steps[number]
    yield "Arguments", step.arguments
    if step.source:
        yield "Source", f"{step.source}\n{step.source.text}".strip()
    if step.before and len({*step.before.digests, *step.after.digests}) > 1:
        yield "Changed", some(step.changed_functions, _FUNCTIONS_NAMED, strict=True)
    if step.before and step.before.attributes != step.after.attributes:
        yield "Module", "its attributes changed"
    for finding in outline.own_findings(number):
        where = f" in {finding.function}" if finding.function else ""
        gone_at = outline.gone_at(number, finding)
        fate = "" if gone_at is None else f", gone at step {gone_at}"
        yield f"New {finding.severity}", finding.code + where + fate
