"""Telling whether two stores write the same value, whatever the data.

A value is hashed from its operations and from the cells of arguments that it goes back to. A
load counts as what it is meant to get, so that one fault does not hide the next.
"""

import zlib
from collections.abc import Mapping

import numpy as np

from tedd.analysis.results.actions import Accessor, Holder
from tedd.analysis.results.cells import Cells, Runs
from tedd.ir import grammar as ir
from tedd.ir.node import bottom_up
from tedd.ir.values import Array, Values

UNKNOWN = 0
"""It may equal any other."""
_DEPTH = 5
"""How many stores a value is followed back through."""
_ODD = np.int64(0x2545F4914F6CDD1D)


def differ(a: Array, b: Array) -> Array:
    return np.asarray((a != b) & (a != UNKNOWN) & (b != UNKNOWN))


def fingerprints(
    cells: Cells, writes: Array, followed: Mapping[Holder, Cells], depth: int = _DEPTH
) -> Array:
    """Of the values stored at the places `writes`."""
    found = np.full(len(writes), UNKNOWN)
    for chosen, batch in cells.at(writes) if depth else ():
        found[chosen] = _stored(batch, followed, depth)
    return found


def _stored(batch: Runs, followed: Mapping[Holder, Cells], depth: int) -> Array:
    action, values = batch.action, batch.grid.at(batch.rows)
    assert action.value is not None
    blank = np.zeros(len(batch.rows), np.int64)

    def parts(expr: ir.Expr) -> list[ir.Expr]:
        return [] if isinstance(expr, ir.Load) or values.of(expr) is not None else [*expr.operands]

    made: dict[ir.Expr, Array] = {}
    for expr in bottom_up([action.value], parts):
        inner = [made[part] for part in parts(expr)]
        if (number := values.of(expr)) is not None:
            made[expr] = _mixed("number", blank + number)
        elif isinstance(expr, ir.Load):
            made[expr] = blank + UNKNOWN
            for read in (each for each in action.reads if each.load is expr):
                found = _loaded(batch, read, values, followed, depth)
                made[expr] = np.where(found == UNKNOWN, made[expr], found)
        elif _is_choice(expr) and (test := values.of(expr.operands[0])) is not None:
            made[expr] = np.where(test, *inner[1:])
        else:
            # Nor does the dtype count: that of a vector is left on each of its lanes.
            name = " ".join(str(getattr(expr, key, "")) for key in ("op", "name", "text"))
            is_known = np.all([part != UNKNOWN for part in inner], axis=0)
            made[expr] = np.where(is_known, _mixed(name, blank, *inner), UNKNOWN)
    return made[action.value]


def _loaded(
    store: Runs, read: Accessor, values: Values, followed: Mapping[Holder, Cells], depth: int
) -> Array:
    blank = np.zeros(len(store.rows), np.int64)
    if read is store.action.updated:
        return _mixed("its own cell", blank)
    if read.memory not in followed:
        is_input = read.memory.is_argument and not read.memory.doubt
        return _mixed(read.memory.name, blank + values.of(read.index)) if is_input else blank
    cells = followed[read.memory]
    batch = next(each for each in cells.batches if each.touch is read)
    if not len(batch.rows):
        return blank
    found = np.searchsorted(batch.rows, store.rows).clip(max=len(batch.rows) - 1)
    places = batch.places[found]
    writers = cells.meant[places]
    is_sure = (batch.rows[found] == store.rows) & cells.is_sure[places]
    if read.memory.is_argument:
        blank = np.where(is_sure, _mixed(read.memory.name, batch.addresses[found]), UNKNOWN)
    else:
        blank = np.where(is_sure, _mixed("never written", blank), UNKNOWN)
    chosen = is_sure & (writers >= 0)
    distinct, back = np.unique(writers[chosen], return_inverse=True)
    blank[chosen] = fingerprints(cells, distinct, followed, depth - 1)[back]
    return blank


def _is_choice(expr: ir.Expr) -> bool:
    return isinstance(expr, ir.Select) or (
        isinstance(expr, ir.Call) and expr.name == "if_then_else"
    )


def _mixed(name: str, *parts: Array) -> Array:
    found = np.int64(zlib.crc32(name.encode(errors="replace")))
    for part in parts:
        found = (found ^ (found >> 29) ^ part) * _ODD + 1
    return np.asarray(found | 1)
