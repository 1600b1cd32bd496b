"""How a line of a tile program changed: its operation, its tiles, its threads or its pipeline."""

from collections.abc import Iterator
from dataclasses import replace

from tedd.analysis.changes.arrows import arrow, quoted
from tedd.ir import grammar as ir
from tedd.ir import tiles
from tedd.ir.lengths import constant
from tedd.ir.printer import Printer

_Edit = tuple[str, str]
"""A kind of change, and its message."""


def operation_edits(
    printer: Printer, old: ir.TileOp, new: ir.TileOp, is_same: bool
) -> Iterator[_Edit]:
    """`is_same`: the two read the same, names aside."""
    was, now = quoted(printer.line(old)), quoted(printer.line(new))
    if old.level != new.level:
        yield "operation", f"{now} is now carried out by a {new.level}, and not by a {old.level}"
    if tiles.verb(old) != tiles.verb(new):
        yield "operation", f"{was} became {now}"
    elif not is_same:
        yield "body" if _extents(old) == _extents(new) else "tile", f"{was} became {now}"


def _extents(op: ir.TileOp) -> list[list[int | None]]:
    regions = (arg for arg in op.args if isinstance(arg, ir.Region))
    return [[constant(span.extent) for span in region.spans] for region in regions]


def layout_edits(printer: Printer, old: ir.Buffer, new: ir.Buffer) -> Iterator[_Edit]:
    was, now = (tiles.stated_layout(each, None) for each in (old, new))
    texts = ["row-major" if each is None else printer.text(each) for each in (was, now)]
    if texts[0] != texts[1]:
        yield "layout", f"{new.name}: layout {arrow(*texts)}"


def setting_edits(printer: Printer, old: ir.Stmt, new: ir.Stmt) -> Iterator[_Edit]:
    """Those of the annotations that have words of their own. `untold` leaves the rest."""
    was, now = ({e.key: e.value for e in getattr(each, "annotations", ())} for each in (old, new))
    for key, kind, words in (
        (tiles.PIPELINE_STAGES, "pipeline", "pipeline stages"),
        (tiles.THREADS, "extent", "threads"),
    ):
        texts = [printer.text(each[key]) if key in each else "none" for each in (was, now)]
        if texts[0] != texts[1]:
            name = new.var.name if isinstance(new, ir.For) else "kernel"
            yield kind, f"{name}: {words} {arrow(*texts)}"


def untold(stmt: ir.Stmt) -> ir.Stmt:
    """Without those annotations, and without a block's buffers, which have lines of their own."""
    if not isinstance(stmt, ir.For | ir.Block):
        return stmt
    worded = (tiles.PIPELINE_STAGES, tiles.THREADS, tiles.LAYOUTS)
    stmt = replace(stmt, annotations=tuple(e for e in stmt.annotations if e.key not in worded))
    return replace(stmt, allocations=()) if isinstance(stmt, ir.Block) else stmt
