"""The differences between two programs, node by node, in words."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from tedd.analysis.changes.arrows import arrow, quoted
from tedd.analysis.changes.schedule.loop_changes import annotation_change
from tedd.base.phrases import some
from tedd.ir import grammar as ir
from tedd.ir.differences import Counterparts, Difference
from tedd.ir.lengths import constant, dtype_of, index_dtype
from tedd.ir.printer import Printer
from tedd.ir.walks import descend

UNPRINTED = ("annotations", "message", "subject", "mask")
"""The fields of a statement that its line leaves out."""
_MOST_NAMED = 4
_TYPED = ((ir.Var, ir.Call), (ir.Int, ir.Float), (ir.Expr,))
"""What to name where a dtype changed. The later ones mostly follow from the earlier."""


def innermost(found: Difference, kind: Any) -> tuple[Counterparts, str] | None:
    """The nodes of this kind that a difference is in, and their field that holds it."""
    return next((each for each in found.outward() if isinstance(each[0].new, kind)), None)


def is_retyping(found: Difference) -> bool:
    """Whether it is the dtype of a value, which no line shows. A cast's is shown."""
    node = found.holders.new
    is_shown = isinstance(node, ir.Buffer) or (isinstance(node, ir.Unary) and node.op == "Cast")
    return found.field == "dtype" and not is_shown


def retypings(printer: Printer, found: Iterable[Difference]) -> Iterator[str]:
    """One text for each change of dtype, however many values it concerns."""
    nodes: dict[tuple[str, str], list[Any]] = defaultdict(list)
    for each in found:
        nodes[each.old, each.new].append(each.holders.new)
    for (old, new), values in nodes.items():
        named = next(filter(None, ([v for v in values if isinstance(v, k)] for k in _TYPED)))
        texts = dict.fromkeys(v.name if isinstance(v, ir.Call) else printer.text(v) for v in named)
        yield f"dtype of {some(list(texts), _MOST_NAMED)} {arrow(old, new)}"


def told(printer: Printer, found: Difference) -> tuple[str, str]:
    """The kind of change, and the smallest part of the program whose text shows it."""
    if held := innermost(found, ir.Buffer):
        kind = {"dtype": "type", "shape": "type", "scope": "scope"}.get(held[1], "buffer")
        return kind, f"{text(printer, held[0].new)} has {_field(printer, found, *held)}"
    pair, field = innermost(found, ir.Stmt | ir.Function) or (found.holders, found.field)
    where = ""
    if isinstance(pair.new, ir.Stmt) and not isinstance(pair.new, ir.Block | ir.Scope):
        old, new = text(printer, pair.old), text(printer, pair.new)
        if old != new and field not in ("body", *UNPRINTED):
            return "body", arrow(old, new)
        where = f" in {quoted(new)}"
    if field in ("body", "init"):
        return "body", _lines(printer, getattr(pair.old, field), getattr(pair.new, field)) + where
    if field in ("annotations", "attributes"):
        olds, news = ([text(printer, e) for e in getattr(each, field)] for each in pair[:2])
        return "annotation", (annotation_change(olds, news) or _within(printer, found)) + where
    return "changed", _field(printer, found, pair, field) + where


def _field(printer: Printer, found: Difference, pair: Counterparts, field: str) -> str:
    old, new = field_texts(printer, pair.old, pair.new, field)
    if old == new:
        return _within(printer, found, field)
    return f"{field.replace('_', ' ')} {arrow(old, new)}"


def field_texts(printer: Printer, old: Any, new: Any, field: str) -> tuple[str, str]:
    """Two offsets of zero are told by their dtypes."""
    was, now = getattr(old, field), getattr(new, field)
    if field == "offset" and constant(was or 0) == constant(now or 0) == 0 and was != now:
        return f"0 ({_offset_dtype(old)})", f"0 ({_offset_dtype(new)})"
    return text(printer, was), text(printer, now)


def _offset_dtype(buffer: ir.Buffer) -> str:
    return dtype_of(buffer.offset) if buffer.offset else index_dtype(buffer.shape)


def _within(printer: Printer, found: Difference, *outer: str) -> str:
    """For what is too deep to show in its holder's text, such as a target's options."""
    keys = [pair.new.key for pair, _ in found.outward() if isinstance(pair.new, ir.Entry)]
    own = [] if found.field in ("value", "items", "text", "args", "indices") else [found.field]
    path = ".".join(dict.fromkeys([*outer, *reversed(keys), *own]))
    old, new = text(printer, found.old), text(printer, found.new)
    if old != new:
        return f"{path} {arrow(old, new)}"
    if isinstance(found.old, ir.Var) and isinstance(found.new, ir.Var):
        return f"{path} uses another variable named {new}"
    return f"{path} {arrow(*[f'{new} ({type(v).__name__})' for v in (found.old, found.new)])}"


def _lines(printer: Printer, old: ir.Statements, new: ir.Statements) -> str:
    was, now = ([printer.line(stmt) for stmt, _ in descend(body)] for body in (old, new))
    texts = [
        f"{some([quoted(line) for line in only], _MOST_NAMED)} {verb}"
        for mine, others, verb in ((was, now, "removed"), (now, was, "added"))
        if (only := Counter(mine) - Counter(others))
    ]
    if texts:
        return ", ".join(texts)
    if was == now:
        return "the same statements are nested differently"
    return arrow("\n".join(was), "\n".join(now))


def text(printer: Printer, value: Any) -> str:
    """Any value that a field may hold."""
    match value:
        case None | ():
            return "none"
        case tuple():
            return f"[{', '.join(text(printer, item) for item in value)}]"
        case ir.Expr():
            return printer.text(value)
        case ir.Stmt():
            return printer.line(value)
        case ir.Span():
            return printer.slices([value])
        case ir.Domain(var, span, _, bound):
            return f"{printer.text(var)} in {printer.slices([span])} = {text(printer, bound)}"
        case ir.Match(buffer, source):
            return f"{buffer.name} = {printer.text(source)}"
    return str(value)
