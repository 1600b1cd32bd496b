"""Reductions whose loops stand in an order that gives a wrong sum, with every cell sound.

They are looked for in the program as written, where a block still says which term it takes in.
"""

import math
from collections.abc import Iterator

import numpy as np

from tedd.analysis.results.actions import Action, Dimension, Script
from tedd.analysis.results.cells import Cells, Runs, changes, last_where
from tedd.analysis.results.execution import Execution, Mishap, batched
from tedd.analysis.results.races import update_kind
from tedd.analysis.results.spread import written_unseen
from tedd.ir.values import Array
from tedd.ir.walks import variables


def reducing_loops(action: Action) -> list[Dimension]:
    used = variables(*action.term)
    return [each for each in action.dimensions if each.var in used]


def may_misorder(script: Script) -> bool:
    """Most schedules give no cause for a second run."""
    for action in (each for each in script.actions if each.term and each.updated):
        assert action.write is not None
        memory, loops = action.write.memory, reducing_loops(action)
        own = variables(action.write.index)
        others = math.prod(each.count for each in action.dimensions if each not in loops)
        is_read_inside = any(
            read.memory is memory and not set(loops).isdisjoint(other.dimensions)
            for other in script.actions
            for read in other.reads
            if read is not other.updated
        )
        if is_read_inside or others > (memory.size or 0) or any(d.var in own for d in loops):
            return True
    return False


def misordered(execution: Execution) -> Iterator[Mishap]:
    suspects: list[Mishap] = []
    for cells in execution.followed.values():
        updates = [b for b in cells.batches if b.touch is b.action.updated and b.action.term]
        for update in updates:
            suspects += _unfinished(cells, update)
            suspects += _restarted(cells, update)
            suspects += _repeated(cells, update, execution)
    return execution.that_matter([each for each in suspects if each.batch.touch.is_certain])


def _next_among(cells: Cells, places: Array) -> Array:
    """For each access, the next of these `places` in its cell; -1 if there is none."""
    ordered, cell = np.r_[np.sort(places), -1], np.cumsum(cells.begins_cell)
    found = ordered[np.searchsorted(ordered[:-1], cells.place, "right")]
    return np.asarray(np.where(cell[found] == cell, found, -1))


def _unfinished(cells: Cells, update: Runs) -> Iterator[Mishap]:
    """Another statement, inside a loop of the reduction, reads what an update then goes on from."""
    later = _next_among(cells, update.places)
    goes_on = (later >= 0) & (cells.previous[later] == cells.previous) & cells.is_sure[later]
    loops = {each for each in reducing_loops(update.action) if each.takes_turns}
    for batch in batched(cells, goes_on & ~cells.is_write & (cells.previous >= 0)):
        is_inside = not loops.isdisjoint(batch.action.dimensions)
        if is_inside and batch.touch is not batch.action.updated:
            yield Mishap("unfinished", batch, later[batch.places])


def _restarted(cells: Cells, update: Runs) -> Iterator[Mishap]:
    """The block's own init runs after a term has been taken in."""
    early = update.places[cells.previous[update.places] < 0]
    inits = [b.places for b in cells.batches if b.writes and b.action.term and not b.action.updated]
    if inits and len(early):
        later = _next_among(cells, np.concatenate(inits))[early]
        early, later = early[later >= 0], later[later >= 0]
        is_sure = cells.is_sure[early]
        for position in {0, len(early) - 1} if len(early) else ():
            is_sure[position] = is_sure[position] or not written_unseen(cells, early[position])
        lost = np.full(len(cells.time), -1)
        lost[later[is_sure]] = early[is_sure]
        for batch in batched(cells, lost >= 0):
            yield Mishap("restarted", batch, lost[batch.places])


def _repeated(cells: Cells, update: Runs, execution: Execution) -> Iterator[Mishap]:
    """One term is added twice, with no init between."""
    action = update.action
    if update_kind(update) != "adds" or not len(update.rows):
        return
    assert action.write is not None
    # A loop that the block ignores may bring it new operands, unless nothing writes those.
    is_fed = any(r.memory in execution.followed for r in action.reads if r is not action.updated)
    used = variables(*action.term, action.write.index)
    apart = [d for d in action.dimensions if d.spread != "serial" or (is_fed and d.var not in used)]
    is_own = np.zeros(len(cells.time), bool)
    is_own[next(b for b in cells.batches if b.touch is action.write).places] = True
    chain = last_where(cells.begins_cell | ~cells.is_sure | (cells.is_write & ~is_own))
    indices = (*action.term, *(read.index for read in action.reads))
    keys = [
        chain[update.places],
        update.grid.take(update.grid.number(apart), update.rows),
        *(update.grid.evaluate(index, update.rows) for index in indices),
    ]
    order = np.lexsort((update.places, *keys))
    again = np.flatnonzero(~changes(*(key[order] for key in keys)))
    if len(again):
        yield Mishap("repeated", update.only(order[again]), update.places[order[again - 1]])
