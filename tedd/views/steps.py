"""A trace as a list of its steps, each with what it changed and what it broke."""

import os
import textwrap
from collections.abc import Iterator, Sequence

from tedd.analysis.changes.steps import changes_of
from tedd.analysis.steps import Outline
from tedd.base.phrases import and_more, counted
from tedd.model.finding import Finding
from tedd.model.trace import StepData
from tedd.views.prose import Emphasised, Prose, joined

_WIDTH = 100
_CHANGES_SHOWN = 6
_FINDINGS_SHOWN = 4
_FUNCTIONS_SHOWN = 2


def listing(steps: Sequence[StepData], notes: Sequence[str], unchanged: bool) -> Prose:
    """The list. Without `unchanged`, it leaves out passes that did nothing."""
    outline = Outline(steps)
    shown = [n for n in range(len(steps)) if unchanged or not outline.is_idle(n)]
    digits = len(str(len(steps) - 1))
    lines: list[str | Prose] = []
    subject = None
    for number in shown:
        step = steps[number]
        margin = " " * (digits + 2 + 2 * step.depth)
        if step.subject != subject:
            subject = step.subject
            lines.append(f"{margin if step.depth else ''}-- {subject}")
        lines.append(Prose([f"{number:>{digits}}{margin[digits:]}", *_headline(step)]))
        lines += _details(outline, number, margin + "    ")
    return joined("\n", [*lines, *notes, _total(len(steps), len(steps) - len(shown))])


def _wrapped(text: str, margin: str) -> list[str]:
    return textwrap.wrap(
        text,
        max(_WIDTH, len(margin) + 40),
        initial_indent=margin,
        subsequent_indent=margin + "  ",
        break_long_words=False,
        break_on_hyphens=False,
    )


def _headline(step: StepData) -> Prose:
    parts: list[str | Emphasised] = [
        f"{step.name}({step.arguments})" if step.arguments else step.name
    ]
    if step.error:
        parts.append(Emphasised("FAILED", "error"))
    elif not step.changed:
        parts.append("no change")
    if step.kind == "pass" and step.duration is not None:
        parts.append(f"{step.duration * 1e3:,.1f} ms")
    if step.source and (step.kind != "pass" or not step.depth):
        parts.append(f"{os.path.basename(step.source.file)}:{step.source.line}")
    return joined(" · ", parts)


def _details(outline: Outline, number: int, margin: str) -> Iterator[str | Prose]:
    step = outline.steps[number]
    if not outline.only_runs_others(number):
        for change in _changes(step):
            yield from _wrapped(change, margin)
        findings, several = outline.own_findings(number), len(step.after.digests) > 1
        for finding in findings[:_FINDINGS_SHOWN]:
            yield _finding(finding, outline.gone_at(number, finding), several, margin)
        if len(findings) > _FINDINGS_SHOWN:
            yield f"{margin}… {and_more(len(findings) - _FINDINGS_SHOWN, 'finding')}"
    if step.error and not any(inner.error for inner in outline.inside(number)):
        yield from _wrapped(step.error, margin)


def _changes(step: StepData) -> Iterator[str]:
    """A pass may change hundreds of functions, so only the first few are compared."""
    names, others = step.changed_functions[:_FUNCTIONS_SHOWN], len(step.changed_functions)
    changes = changes_of(step, names)
    yield from (change.message for change in changes[:_CHANGES_SHOWN])
    more = [
        and_more(count, noun)
        for count, noun in (
            (len(changes) - _CHANGES_SHOWN, "change"),
            (others - len(names) if step.before else 0, "function"),
        )
        if count > 0
    ]
    if more:
        yield f"… {', '.join(more)}"


def _finding(finding: Finding, gone_at: int | None, name_function: bool, margin: str) -> Prose:
    where = f" in {finding.function}" if finding.function and name_function else ""
    head = f"{finding.severity} [{finding.code}]"
    fate = f": {finding.message}" if gone_at is None else f", gone at step {gone_at}"
    text, end = "\n".join(_wrapped(head + where + fate, margin)), len(margin + head)
    return Prose([Emphasised(text[:end], finding.severity), text[end:]])


def _total(steps: int, hidden: int) -> str:
    if not hidden:
        return counted(steps, "step") + "."
    return (
        f"{counted(steps, 'step')}, of which {counted(hidden, 'pass')} changed nothing: "
        "text(unchanged=True), or --unchanged, lists them."
    )
