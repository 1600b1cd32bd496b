"""The layouts of a tile program: who holds each element of a fragment, and a tile's swizzle."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from tedd.analysis.memory.layouts import Placed, placed
from tedd.analysis.wording import listed, shape_text
from tedd.base.phrases import counted, some
from tedd.errors import InputError
from tedd.ir import grammar as ir
from tedd.ir.dtypes import bits_of
from tedd.ir.printer import size_of, text_of
from tedd.ir.values import Array
from tedd.model.device import WARP
from tedd.model.schedule import ScheduleData, stage_id
from tedd.views.diagram import Line
from tedd.views.memory.sketch import LEADING, TINTS, Shape, Swatch, Writing, paragraph

_PIECE_BYTES, _BANK_GROUPS = 16, 8
"""A thread moves at most a piece at once. The 32 banks hold eight pieces side by side."""
_ROWS = _COLUMNS = 16
"""How much of a tile is shown cell by cell."""
_CELL_WIDTH, _CELL_HEIGHT, _GUTTER, _MAP_SIDE = 42, 15, 26, 128
_MOST_PATCHES = 2048


@dataclass(frozen=True)
class LayoutCard:
    """One layout, for all the buffers that have it. Its grid is of the last two axes."""

    names: tuple[str, ...]
    heading: str
    facts: tuple[str, ...]
    columns: Sequence[int] = ()
    """The index at which each column of the grid starts."""
    labels: Sequence[Sequence[str]] = ()
    tints: Sequence[Sequence[int]] = ()
    warps: Array | None = None
    """For a fragment of several warps, the first that holds each element."""


def layout_cards(schedule: ScheduleData, focus: str | None = None) -> list[LayoutCard]:
    """Fragments first. `focus` is a buffer, or a stage, for those that it touches."""
    alike: dict[object, list[ir.Arrangement]] = {}
    wanted = _focused(schedule, focus)
    for each in sorted(schedule.layouts, key=lambda layout: layout.thread is None):
        if wanted is None or each.buffer.name in wanted:
            buffer = each.buffer
            alike.setdefault((buffer.shape, buffer.dtype, each.cell, each.thread), []).append(each)
    return list(map(_card, alike.values()))


def _focused(schedule: ScheduleData, focus: str | None) -> set[str] | None:
    if focus is None:
        return None
    names = [each.buffer.name for each in schedule.layouts]
    stages = [s for n, s in enumerate(schedule.stages) if focus in (s.name, stage_id(n))]
    if focus in names:
        return {focus}
    if not stages:
        raise InputError(
            f"there is no stage {focus!r}, and no tile of that name with a layout; those tiles "
            f"are {some(names) or 'none'}"
        )
    return {t.name for s in stages for t in (*s.outputs, *map(schedule.tensor, s.inputs))}


def _card(layouts: list[ir.Arrangement]) -> LayoutCard:
    layout, names = layouts[0], tuple(dict.fromkeys(each.buffer.name for each in layouts))
    buffer, table = layout.buffer, placed(layout)
    heading = f"{listed(names)}: {buffer.dtype}{shape_text(map(size_of, buffer.shape))}"
    element = shape_text(each.name for each in layout.axes)
    if layout.thread is None:
        heading, formula = f"{heading} in {buffer.scope}", f"{element} is at {text_of(layout.cell)}"
    else:
        holder = f"{_holder(layout)} {text_of(layout.thread)}"
        formula = f"{element} is in {holder}, register {text_of(layout.cell)}"
    if table is None:
        return LayoutCard(names, heading, (formula,))
    if table.threads is None:
        return _shared(table, names, heading, formula)
    return _fragment(table, table.threads, names, heading, formula)


def _holder(layout: ir.Arrangement) -> str:
    return "lane" if layout.among == "warp" else "thread"


def _plane(values: Array) -> Array:
    """The last two axes, where all before them are 0."""
    return np.asarray(np.atleast_2d(values)[(0,) * max(values.ndim - 2, 0)])


def _fragment(
    table: Placed, threads: Array, names: tuple[str, ...], heading: str, formula: str
) -> LayoutCard:
    layout, holder = table.layout, _holder(table.layout)
    held = counted(len(np.unique(table.cells)), "element")
    heading += f", {held} in each of {counted(len(np.unique(threads)), holder)}"
    facts = [formula]
    if layout.copies > 1:
        facts.append(f"{counted(layout.copies, holder)} hold each element; the first is shown")
    if max(_plane(table.cells).shape) > _ROWS or table.cells.ndim > 2:
        facts.append("The grid is the tile's first corner; the formula gives the rest")
    owners, registers = _plane(threads.min(axis=-1)), _plane(table.cells)
    shown = owners[:_ROWS, :_COLUMNS].tolist()
    pairs = zip(shown, registers.tolist(), strict=False)
    labels = [[f"{holder[0]}{t} r{r}" for t, r in zip(*pair, strict=False)] for pair in pairs]
    # Neighbours across differ by 1, and neighbours down mostly by 4.
    tints = [[thread + thread // len(TINTS) for thread in row] for row in shown]
    warps = owners // WARP if len(np.unique(owners // WARP)) > 1 else None
    return LayoutCard(names, heading, tuple(facts), range(len(shown[0])), labels, tints, warps)


def _shared(table: Placed, names: tuple[str, ...], heading: str, formula: str) -> LayoutCard:
    bits, cells = bits_of(table.layout.buffer.dtype), _plane(table.cells)
    step = max(_PIECE_BYTES * 8 // bits, 1)
    pieces = cells[:, ::step] * bits // 8 // _PIECE_BYTES
    groups = pieces % _BANK_GROUPS
    facts = [] if table.is_plain else [formula]
    if len(cells) >= _BANK_GROUPS and cells.shape[1] >= step:
        eights = (np.unique(column) % _BANK_GROUPS for column in pieces[:_BANK_GROUPS].T)
        ways = max(int(np.bincount(each).max()) for each in eights)
        conflict = "no bank conflict" if ways == 1 else f"a {ways}-way bank conflict"
        facts.append(f"16 bytes from each of 8 rows, as ldmatrix reads them: {conflict}")
    if table.is_plain:
        return LayoutCard(names, f"{heading}, row-major", tuple(facts))
    facts.append("A cell is 16 bytes of a row, with the first of its four banks")
    shown = groups[:_ROWS, :_COLUMNS].tolist()
    labels = [[f"b{group * 4}" for group in row] for row in shown]
    columns = range(0, len(shown[0]) * step, step)
    return LayoutCard(names, f"{heading}, {_order(table)}", tuple(facts), columns, labels, shown)


def _order(table: Placed) -> str:
    """A step along an axis is always the same without a swizzle, but for the ends of blocks."""
    cells = _plane(table.cells)
    is_separable = np.array_equal(cells + cells[0, 0], cells[:, :1] + cells[:1, :])
    return "strided" if is_separable else "swizzled"


def layout_lines(schedule: ScheduleData, focus: str | None) -> list[Line]:
    cards = (line for card in layout_cards(schedule, focus) for line in _card_lines(card))
    return [Line(0, "", remark=layouts_remark(schedule)), *cards]


def _card_lines(card: LayoutCard) -> Iterator[Line]:
    """Eight rows and columns, which fit a terminal."""
    yield from (Line(0, ""), Line(0, card.heading), *(Line(1, fact) for fact in card.facts))
    rows = [["", *map(str, card.columns[:8])]]
    rows += [[str(n), *labels[:8]] for n, labels in enumerate(card.labels[:8])]
    width = max(len(cell) for row in rows for cell in row)
    for first, *cells in rows if card.labels else ():
        yield Line(1, "  ".join([first.rjust(1), *(cell.ljust(width) for cell in cells)]).rstrip())


def card_shapes(card: LayoutCard, width: float) -> tuple[list[Shape], float]:
    """With their height."""
    shapes: list[Shape] = [Writing(0, LEADING / 2, card.heading, "text", 13, True)]
    top = LEADING + 2.0
    for fact in card.facts:
        lines = paragraph(fact, width, "quiet", top)
        shapes, top = [*shapes, *lines], top + len(lines) * LEADING
    if card.labels:
        shapes += _grid(card, top)
        top += (len(card.labels) + 1) * _CELL_HEIGHT + 6
    if card.warps is not None and (patches := list(_warp_map(card.warps, top + LEADING))):
        shapes += Writing(0, top + LEADING / 2, "The whole tile, by warp", "quiet", 11), *patches
        top = max(each.y + each.height for each in patches if isinstance(each, Swatch))
    return shapes, top + LEADING


def _grid(card: LayoutCard, top: float) -> Iterator[Shape]:
    middle = _CELL_HEIGHT / 2
    for n, column in enumerate(card.columns):
        yield Writing(_GUTTER + n * _CELL_WIDTH + 3, top + middle, str(column), "quiet", 9)
    for row, (labels, tints) in enumerate(zip(card.labels, card.tints, strict=True)):
        y = top + (row + 1) * _CELL_HEIGHT
        yield Writing(4, y + middle, str(row), "quiet", 9)
        for n, (label, tint) in enumerate(zip(labels, tints, strict=True)):
            x = _GUTTER + n * _CELL_WIDTH
            yield Swatch(x, y, _CELL_WIDTH, _CELL_HEIGHT, TINTS[tint % len(TINTS)], "line", 0.3)
            yield Writing(x + 3, y + middle, label, "text", 8)


def _warp_map(warps: Array, top: float) -> Iterator[Shape]:
    """Nothing where the warps take turns too often to draw."""
    rows, columns = (
        [0, *(np.flatnonzero(np.diff(each, axis=0).any(axis=1)) + 1).tolist(), len(each)]
        for each in (warps, warps.T)
    )
    if len(rows) * len(columns) > _MOST_PATCHES:
        return
    high = min(_MAP_SIDE / warps.shape[0], _CELL_HEIGHT)
    wide = min(2 * _MAP_SIDE / warps.shape[1], _CELL_WIDTH)
    for first, end in pairwise(rows):
        for left, right in pairwise(columns):
            x, y, warp = _GUTTER + left * wide, top + first * high, int(warps[first, left])
            size = (right - left) * wide, (end - first) * high
            yield Swatch(x, y, *size, TINTS[warp % len(TINTS)], "line", 0.3)
            if size[0] >= 16 and size[1] >= 8:
                yield Writing(x + 3, y + size[1] / 2, f"w{warp}", "text", 8)


def layouts_remark(schedule: ScheduleData) -> str:
    """What to say of the tiles that have no card."""
    if schedule.language == "tirx":
        return "Shown are the layouts that the program states, if they are constant."
    if schedule.lowered_for is None or schedule.failure:
        return "TileLang chooses its layouts as it lowers, and this program was not lowered."
    return (
        f"The layouts are TileLang's for {schedule.lowered_for}. Other shared tiles are row-major."
    )
