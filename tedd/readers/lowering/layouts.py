"""Where each element of a tile is kept, as TileLang has inferred it."""

import math
from collections.abc import Iterator
from typing import Any

from tedd.ir import grammar as ir
from tedd.ir.lengths import as_expr, constant
from tedd.readers.tir.expressions import Lifter
from tedd.readers.tir.live import LiveTable
from tedd.readers.versions import nodes_in, tir

_INFERRED = "layout_map"
"""The annotation in which TileLang's LayoutInference leaves what it found."""


def inferred_layouts(func: Any) -> Iterator[ir.Arrangement]:
    """Those of a TileLang function that has just been through LayoutInference."""
    notes = (getattr(node, "annotations", {}) for node in nodes_in(func.body))
    found = {
        buffer.data: (buffer, layout)
        for each in notes
        if _INFERRED in each
        for buffer, layout in each[_INFERRED].items()
    }
    for buffer, layout in sorted(found.values(), key=lambda pair: str(pair[0].name)):
        shape, cells = _constants(buffer.shape), _constants(layout.get_output_shape())
        if not shape or cells is None or shape != _constants(layout.get_input_shape()):
            continue
        axes, copy, thread, copies = _variables(len(shape)), tir.Var("copy", "int32"), None, 1
        given = dict(zip(list(layout.get_forward_vars())[-len(axes) :], axes, strict=True))
        indices = enumerate(layout.forward_index)
        flat = sum((index * math.prod(cells[n + 1 :]) for n, index in indices), tir.const(0))
        if type(layout).__name__ == "Fragment":
            copies = int(layout.replicate_size)
            first = layout.thread_range.min if layout.thread_range else 0
            thread = _in_terms(layout.forward_thread, given, copy) + first
        cell = _in_terms(flat, given, copy)
        yield _arrangement(buffer, [*axes, copy], copies, cell, thread)


def _in_terms(expr: Any, axes: dict[Any, Any], copy: Any) -> Any:
    """The variable of a layout that is for no axis numbers the copies."""
    used = (each for each in nodes_in(expr) if type(each).__name__ == "Var")
    return tir.stmt_functor.substitute(expr, dict.fromkeys(used, copy) | axes)


def _constants(sizes: Any) -> list[int] | None:
    is_fixed = all(type(each).__name__ in ("int", "IntImm") for each in sizes)
    return list(map(int, sizes)) if is_fixed else None


def _variables(count: int) -> list[Any]:
    return [tir.Var(f"i{n}", "int32") for n in range(count)]


def _arrangement(
    buffer: Any, variables: list[Any], copies: int, cell: Any, thread: Any
) -> ir.Arrangement:
    table = LiveTable()
    lift = Lifter(table)
    *axes, copy = (lift.var(table.add(each)) for each in variables)
    place = lift.expr(table.add(cell))
    return ir.Arrangement(
        lift.buffer(table.add(buffer)),
        tuple(axes),
        place if (number := constant(place)) is None else as_expr(number),
        copy,
        copies,
        "block",
        None if thread is None else lift.expr(table.add(thread)),
    )
