"""A trace as a list of its steps, each with what it changed and what it broke."""

import os
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence

from tedd.analysis.changes.steps import changes_of
from tedd.analysis.memory.changes import step_figures
from tedd.analysis.trace.blame import Blame
from tedd.analysis.trace.close_ups import up_close
from tedd.analysis.trace.ledger import Fault
from tedd.analysis.trace.outline import Outline
from tedd.base.groups import grouped
from tedd.base.phrases import and_more, counted, some
from tedd.base.progress import each_of
from tedd.model.trace import Failure, Source, StepData, TraceData
from tedd.views.prose import Emphasised, Prose, joined

_WIDTH = 100
_CHANGES_SHOWN = 6
_FINDINGS_SHOWN = 4
_FUNCTIONS_SHOWN = 2
_FOLLOWED_SHOWN = 6
_ERROR = 1200
"""The most characters of an error that the list gives."""


def listing(trace: TraceData, blame: Blame, unchanged: bool) -> Prose:
    """The list. Without `unchanged`, it leaves out passes that did nothing."""
    steps, outline = trace.steps, blame.outline
    shown = [n for n in range(len(steps)) if unchanged or not outline.is_idle(n)]
    digits = len(str(len(steps) - 1))
    lines: list[str | Prose] = []
    subject = None
    for number in each_of(shown, "comparing step"):
        step = steps[number]
        margin = " " * (digits + 2 + 2 * step.depth)
        is_dropped = step.subject in outline.dropped
        if step.subject != subject:
            subject = step.subject
            fate = [Emphasised(" · dropped by the program", "remark")] * is_dropped
            lines.append(Prose([f"{margin if step.depth else ''}-- {subject}", *fate]))
        lines.append(Prose([f"{number:>{digits}}{margin[digits:]}", *_headline(step)]))
        if not is_dropped and not outline.only_runs_others(number):
            lines += _details(blame, number, margin + "    ")
        if step.error and not _is_passed_on(outline, number):
            lines += _error(step.error, step.handled, margin + "    ")
    total = _total(len(steps), len(steps) - len(shown))
    return joined("\n", [*lines, *trace.notes, total, *_ending(trace.failure, outline)])


def ending_text(failure: Failure, outline: Outline | None = None) -> str:
    """How the block ended, in one line. With `outline`, what a step says is not repeated."""
    where = f" at {_place(failure.source)}" if failure.source else ""
    failed = outline.failed if outline else None
    if outline and failed is not None and outline.steps[failed].error == failure.error:
        return f"The block ended{where}, with the exception of step {failed}."
    return f"The block ended{where}, with {_shortened(failure.error, _ERROR)}"


def alike_faults(faults: Sequence[Fault]) -> list[list[Fault]]:
    """Each fault that is left by itself, and then those that are gone, by their rule."""
    left = [[fault] for fault in faults if fault.gone_at is None]
    gone = (fault for fault in faults if fault.gone_at is not None)
    return [*left, *grouped(gone, lambda f: (f.finding.code, f.finding.severity)).values()]


def functions_text(faults: Sequence[Fault]) -> str:
    names = dict.fromkeys(fault.finding.function for fault in faults if fault.finding.function)
    return f" in {some(list(names), _FUNCTIONS_SHOWN)}" if names else ""


def fate_text(faults: Sequence[Fault]) -> str:
    if faults[0].given_up_at is not None:
        return f", in a build that the program gave up at step {faults[0].given_up_at}"
    ends = {fault.gone_at for fault in faults if fault.gone_at is not None}
    return f", gone {'by' if len(ends) > 1 else 'at'} step {max(ends)}" if ends else ""


def _ending(failure: Failure | None, outline: Outline) -> Iterator[Emphasised]:
    if failure:
        yield Emphasised("\n".join(_wrapped(ending_text(failure, outline), "")), "error")


def _is_passed_on(outline: Outline, number: int) -> bool:
    return any(inner.error == outline.steps[number].error for inner in outline.inside(number)[-1:])


def _error(error: str, handled: bool, margin: str) -> Iterator[str | Prose]:
    if handled:
        yield Prose([margin, Emphasised(_shortened(error, _WIDTH - len(margin)), "remark")])
    else:
        yield from _wrapped(_shortened(error, _ERROR), margin)


def _shortened(text: str, most: int) -> str:
    most = max(most, 40)
    return text if len(text) <= most else text[: most - 1] + "…"


def _place(source: Source) -> str:
    return f"{os.path.basename(source.file)}:{source.line}"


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
    if step.handled:
        parts.append(Emphasised("raised, and the program went on", "remark"))
    elif step.error:
        parts.append(Emphasised("FAILED", "error"))
    elif step.code is not None:
        parts.append(f"{counted(len(step.code.splitlines()), 'line')} of code")
    elif not step.changed and step.kind != "codegen":
        parts.append("no change")
    by_tvm = step.kind in ("pass", "codegen")
    if by_tvm and step.duration is not None:
        parts.append(f"{step.duration * 1e3:,.1f} ms")
    if step.source and not (by_tvm and step.depth):
        parts.append(_place(step.source))
    if step.number is not None:
        parts.append(Emphasised(f"step {step.number} of the whole", "remark"))
    return joined(" · ", parts)


def _details(blame: Blame, number: int, margin: str) -> Iterator[str | Prose]:
    step = blame.outline.steps[number]
    for change in _changes(step):
        yield from _wrapped(change, margin)
    groups = alike_faults(blame.brought_by(number))
    for faults in groups[:_FINDINGS_SHOWN]:
        yield _finding(faults, len(step.after.digests) > 1, margin)
    if len(groups) > _FINDINGS_SHOWN:
        yield f"{margin}… {and_more(len(groups) - _FINDINGS_SHOWN, 'finding')}"


def _changes(step: StepData) -> Iterator[str]:
    """A pass may change hundreds of functions, so only the first few are compared."""
    step = up_close(step)
    names, others = step.changed_functions[:_FUNCTIONS_SHOWN], len(step.changed_functions)
    if step.number is not None:
        names = step.changed_functions[:_FOLLOWED_SHOWN]
    changes = Counter(change.message for change in changes_of(step, names))
    for message, count in list(changes.items())[:_CHANGES_SHOWN]:
        yield message + f" ({count:,} times)" * (count > 1)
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
    yield from (change.message for change in step_figures(step, names))


def _finding(faults: Sequence[Fault], name_function: bool, margin: str) -> Prose:
    fault, finding = faults[0], faults[0].finding
    where = functions_text(faults) if name_function else ""
    head = f"{finding.severity} [{finding.code}]"
    fate = fate_text(faults) or f": {finding.message}"
    text, end = "\n".join(_wrapped(head + where + fate, margin)), len(margin + head)
    return Prose(
        [Emphasised(text[:end], finding.severity if fault.stays else "remark"), text[end:]]
    )


def _total(steps: int, hidden: int) -> str:
    if not hidden:
        return counted(steps, "step") + "."
    return (
        f"{counted(steps, 'step')}, of which {counted(hidden, 'pass')} changed nothing: "
        "text(unchanged=True), or --unchanged, lists them."
    )
