"""Accesses to one cell that nothing puts in an order, and whose order matters."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from tedd.analysis.results.actions import Action, Dimension, Holder, Spread
from tedd.analysis.results.cells import Cells, Runs, changes, last_where
from tedd.analysis.results.fingerprints import UNKNOWN, differ, fingerprints
from tedd.analysis.results.intrinsics import FRAGMENT_SCOPES
from tedd.ir import grammar as ir
from tedd.ir.values import Array


@dataclass
class Collisions:
    """Places among the accesses to a memory, each with that of a write that it collides with."""

    spread: Spread
    places: Array
    rivals: Array
    are_reads: bool
    """Else they are the last writes before all agree again, and may not be the last."""


def collisions(
    cells: Cells, barriers: Array, followed: Mapping[Holder, Cells]
) -> Iterator[Collisions]:
    """`barriers` has the times at which the threads of a block wait for each other."""
    actions = [batch.action for batch in cells.batches]

    def are_at_once(*spreads: Spread) -> bool:
        found = (each for action in actions for each in action.spread_over(*spreads))
        return any(each.count > 1 and each not in cells.owners for each in found)

    def agents(*spreads: Spread) -> Array:
        return cells.each(lambda b: b.grid.number(b.action.spread_over(*spreads)))

    def launch(batch: Runs) -> Array:
        team = _team(batch.action)
        return cells.sample.start_of(batch.grid, team[0]) if team else np.asarray(-1)

    levels: list[tuple[Spread, tuple[Array, ...], Array]] = []
    if are_at_once("block", "parallel"):
        spread: Spread = "block" if are_at_once("block") else "parallel"
        levels.append((spread, (cells.each(launch),), agents("block", "parallel")))
    # A warp works on its fragments as one, whichever thread is taken to hold an element.
    if are_at_once("thread") and not cells.memory.scope.startswith(FRAGMENT_SCOPES):
        phase = np.searchsorted(barriers, cells.time, "right")
        levels.append(("thread", (cells.each(launch), agents("block"), phase), agents("thread")))
    if any(action.write and action.spread_over("lane") for action in actions):
        levels.append(("lane", (cells.time, agents("thread")), agents("lane")))
    for spread, keys, agent in levels:
        begins = cells.begins_cell | changes(*keys)
        yield from _within(cells, spread, begins, agent, followed)


def _team(action: Action) -> list[Dimension]:
    return action.spread_over("block", "parallel")


def _within(
    cells: Cells, spread: Spread, begins: Array, agent: Array, followed: Mapping[Holder, Cells]
) -> Iterator[Collisions]:
    """A group is the accesses to one cell with no order between those of different agents."""
    starts, group = np.flatnonzero(begins), np.cumsum(begins) - 1
    is_shared = np.minimum.reduceat(agent, starts) != np.maximum.reduceat(agent, starts)
    is_contested = is_shared & np.logical_or.reduceat(cells.is_write, starts)
    places = np.flatnonzero(is_contested[group])
    if not len(places):
        return
    # From here on, the accesses of each agent stand together in their group, in their order.
    places = places[np.lexsort((agent[places], group[places]))]
    agent, writes, begins = agent[places], cells.is_write[places], changes(group[places])
    starts, group = np.flatnonzero(begins), np.cumsum(begins) - 1
    value = np.full(len(places), UNKNOWN)
    value[writes] = fingerprints(cells, places[writes], followed)

    def first(holds: Array) -> Array:
        """For each access, the position of the first in its group that `holds`, or else -1."""
        found = np.minimum.reduceat(np.where(holds, np.arange(len(holds)), len(holds)), starts)
        return np.asarray(np.where(found < len(holds), found, -1)[group])

    own_start = last_where(changes(group, agent))
    own_write = last_where(writes)
    has_written = own_write >= own_start
    is_final = np.zeros(len(places), bool)
    is_final[own_write[has_written & np.r_[changes(group, agent)[1:], True]]] = True
    last = np.maximum.reduceat(np.where(writes, places, -1), starts)[group] == places
    other = first(is_final & differ(value, value[first(last)]))
    yield Collisions(spread, places[last & (other >= 0)], places[other[last & (other >= 0)]], False)
    if writes.all():
        return

    writer = first(writes)
    rival = np.where(agent != agent[writer], writer, first(writes & (agent != agent[writer])))
    usual = value[first(value != UNKNOWN)]
    is_mixed = first(differ(value, usual)) >= 0
    opening = np.minimum.reduceat(places, starts)
    earlier, is_sure = cells.previous[opening], cells.is_sure[opening]
    before = np.full(len(starts), UNKNOWN)
    before[earlier >= 0] = fingerprints(cells, earlier[earlier >= 0], followed)
    is_news = is_sure[group] & ((earlier < 0)[group] | differ(before[group], usual))
    adds, settles = (
        cells.each(lambda b, kind=kind: np.asarray(update_kind(b) == kind))[places]  # type: ignore[misc]
        for kind in ("adds", "settles")
    )
    matters = is_mixed | adds | (is_news & ~has_written & ~settles)
    racy = ~writes & (rival >= 0) & matters
    yield Collisions(spread, places[racy], places[rival[racy]], True)


def update_kind(batch: Runs) -> str:
    """To take the same maximum twice is harmless, and to add the same term twice is not."""
    if batch.touch is not batch.action.updated:
        return ""
    value = batch.action.value
    op = value.op if isinstance(value, ir.Binary) else ""
    is_idempotent = op in ("Min", "Max") or isinstance(value, ir.Load)
    return "adds" if op in ("Add", "Sub", "Mul") else "settles" if is_idempotent else ""
