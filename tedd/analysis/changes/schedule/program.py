"""The changes that only the programs show, and no stage does."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from tedd.analysis.changes.arrows import arrow
from tedd.analysis.changes.schedule.log import ChangeLog
from tedd.analysis.changes.sequences import grouped
from tedd.base.phrases import some
from tedd.ir import grammar as ir
from tedd.ir.differences import Difference, differences
from tedd.ir.printer import Printer
from tedd.ir.walks import descend
from tedd.model.change import Change
from tedd.model.schedule import ScheduleData, stage_id

_LONGEST = 400
_MOST_FOUND = 1_000
_MOST_TOLD = 3
_PLACING = {
    "strides": "strides",
    "offset": "offset",
    "alignment": "alignment",
    "offset_factor": "offset factor",
    "layout": "layout",
}
"""The fields that say where a buffer's elements are, and their words."""
_INCIDENTAL = ("global_symbol", "s_tir", "from_legacy_te_schedule")
"""A function's name, and how it came to be written."""


def tell_buffers(log: ChangeLog) -> None:
    """The strides and the like of each buffer, at the first stage that holds it."""
    old, new = (_buffers(each.program) for each in (log.stages.old, log.stages.new))
    printer = Printer(longest=_LONGEST)
    for number in sorted(log.stages.was):
        stage = log.stages.new.stages[number]
        for name in (tensor.name for tensor in stage.outputs):
            was, now = old.get(name, []), new.pop(name, [])
            if len(was) == len(now) == 1 and (texts := list(_placings(printer, was[0], now[0]))):
                subject = "" if name == stage.name else f"{name} has "
                log.of_stage(number, "buffer", f"{subject}{', '.join(texts)}", headed=True)


def _buffers(program: ir.Function | None) -> dict[str, list[ir.Buffer]]:
    if program is None:
        return {}
    found = [each for each in program.parameters if isinstance(each, ir.Buffer)]
    for stmt, _ in descend(program.body):
        if isinstance(stmt, ir.Block):
            found += stmt.allocations
        elif isinstance(stmt, ir.Allocate):
            found.append(stmt.buffer)
    return grouped(found, lambda buffer: buffer.name)


def _placings(printer: Printer, was: ir.Buffer, now: ir.Buffer) -> Iterator[str]:
    """Texts that differ only in a name are left to `remaining_changes`, which knows names."""
    for field, word in _PLACING.items():
        old, new = getattr(was, field), getattr(now, field)
        # A default layout spells out the shape, and 0 is an alignment that is not stated.
        follows = (field == "layout" and was.shape != now.shape) or 0 in (old, new)
        texts = _text(printer, old), _text(printer, new)
        if not follows and texts[0] != texts[1] and _differ(old, new):
            yield f"{word} {arrow(*texts)}"


def _differ(old: Any, new: Any) -> bool:
    olds, news = (ir.Items(v if isinstance(v, tuple) else (v,) if v else ()) for v in (old, new))
    return isinstance(old, int) or any(differences(olds, news))


def remaining_changes(before: ScheduleData, after: ScheduleData) -> Iterator[Change]:
    """Whatever else differs, for when the stages tell of nothing."""
    if before.program is None or after.program is None:
        return
    printer = Printer(longest=_LONGEST)
    found = islice(differences(_plain(before.program), _plain(after.program)), _MOST_FOUND)
    old, new = (
        {stage.name: (stage_id(n),) for n, stage in enumerate(each.stages)}
        for each in (before, after)
    )
    for name, each in grouped(found, lambda found: found.block and found.block.name).items():
        texts = list(dict.fromkeys(_told(printer, difference) for difference in each))
        message = f"{name or 'the function'}: {some(texts, _MOST_TOLD)}"
        yield Change("changed", message, old.get(name or "", ()), new.get(name or "", ()))


def _plain(program: ir.Function) -> ir.Function:
    """Without what only tells how a function was made, and by which release."""
    entries = (ir.Entry(each.key.rpartition(".")[2], each.value) for each in program.attributes)
    kept = sorted((each for each in entries if each.key not in _INCIDENTAL), key=lambda e: e.key)
    return replace(program, attributes=tuple(kept))


def _told(printer: Printer, found: Difference) -> str:
    old, new = _text(printer, found.old), _text(printer, found.new)
    if old == new:
        old, new = (_described(each, old) for each in (found.old, found.new))
    field = found.field.replace("_", " ")
    if isinstance(found.node, ir.Buffer | ir.Var | ir.Int | ir.Float | ir.Entry):
        field = f"{field} of {printer.text(found.node)}"
    is_plain = found.statement in (None, found.block) or isinstance(found.node, ir.Buffer)
    where = "" if is_plain else f" in `{_text(printer, found.statement)}`"
    return f"{field} {arrow(old, new)}{where}"


def _described(value: Any, text: str) -> str:
    """For two things that print alike."""
    if isinstance(value, ir.Var):
        return f"{text} #{value.number}"
    return f"{text} ({type(value).__name__})"


def _text(printer: Printer, value: Any) -> str:
    match value:
        case None | ():
            return "none"
        case tuple():
            return f"[{', '.join(_text(printer, item) for item in value)}]"
        case ir.Expr():
            return printer.text(value)
        case ir.Stmt():
            return printer.line(value)
        case ir.Span():
            return printer.slices([value])
        case ir.Domain(var):
            return printer.text(var)
        case ir.Match(buffer):
            return buffer.name
    return str(value)
