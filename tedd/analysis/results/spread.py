"""Following bad values from store to store, to see which of them come to matter.

Sound schedules read cells that nothing wrote, in their tails, and drop or overwrite the result.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tedd.analysis.results.actions import Action, Holder
from tedd.analysis.results.cells import Cells, Runs, last_where
from tedd.analysis.results.reach import may_write
from tedd.ir.values import Array

_MOST_HOPS = 64
"""Past so many stores, updates aside, a value is no longer followed."""
_MOST_GAPS = 4
"""Nor past so many buffers of which only a sample is written."""


@dataclass
class Arrival:
    """A bad value that matters."""

    source: int
    position: int
    """In the batch of its source."""
    end: Runs
    """The last store to a cell of an output, or a load that decides something."""


def arrivals(sources: Sequence[Runs], followed: Mapping[Holder, Cells]) -> Iterator[Arrival]:
    """At most one for each of `sources`, which are loads and stores of bad values."""
    flow = _Flow(followed)
    ends = np.cumsum([len(source.rows) for source in sources])
    causes = np.full(flow.size, -1)
    for source, end in reversed(list(zip(sources, ends, strict=True))):
        stores = flow.stores(source)
        causes[stores[stores >= 0]] = np.arange(end - len(stores), end)[stores >= 0]
    for _ in range(_MOST_GAPS):
        flow.spread(causes)
        if not flow.bridge(causes):
            break
    told = set()
    for number, source in enumerate(sources):
        if source.touch.decides:
            told.add(number)
            yield Arrival(number, 0, source.only(np.array([0])))
    for cells, places, found in flow.ends(causes):
        numbers, firsts = np.unique(np.searchsorted(ends, found, "right"), return_index=True)
        for number, first in zip(numbers.tolist(), firsts, strict=True):
            if number not in told:
                told.add(number)
                position = int(found[first] - ends[number]) + len(sources[number].rows)
                yield Arrival(number, position, cells.one(places[first]))


class _Flow:
    """The accesses of all memories in one row, and which stores each store takes values from."""

    def __init__(self, followed: Mapping[Holder, Cells]) -> None:
        self._followed = followed
        sizes = [len(cells.time) for cells in followed.values()]
        self._first = dict(zip(followed, np.cumsum([0, *sizes]).tolist(), strict=False))
        self.size = sum(sizes)
        self._stores: dict[Action, Array] = {}
        for memory, cells in followed.items():
            for batch in (each for each in cells.batches if each.writes):
                self._stores[batch.action] = np.full(batch.grid.size, -1)
                self._stores[batch.action][batch.rows] = self._first[memory] + batch.places

    def stores(self, batch: Runs) -> Array:
        """Where the value of each access goes; -1 if that is not followed."""
        found = self._stores.get(batch.action)
        return np.full(len(batch.rows), -1) if found is None else found[batch.rows]

    def _writers(self, cells: Cells, batch: Runs) -> Array:
        places = cells.previous[batch.places]
        is_known = (places >= 0) & cells.is_sure[batch.places]
        return np.where(is_known, self._first[cells.memory] + places, -1)

    def spread(self, causes: Array) -> None:
        """A chain of updates may be long, so it is passed in one go."""
        edges, breaks = [], [np.zeros(0, bool)]
        for cells in self._followed.values():
            breaks.append(cells.is_write.copy())
            for batch in (each for each in cells.batches if not each.writes):
                pairs = np.stack([self._writers(cells, batch), self.stores(batch)])
                pairs = pairs[:, (pairs >= 0).all(axis=0)]
                if batch.touch is batch.action.updated:
                    breaks[-1][pairs[1] - self._first[cells.memory]] = False
                else:
                    edges.append(pairs)
        start, end = np.concatenate([np.zeros((2, 0), np.int64), *edges], axis=1)
        chain = last_where(np.concatenate(breaks))
        is_write = np.concatenate([breaks[0], *(c.is_write for c in self._followed.values())])
        for _ in range(_MOST_HOPS):
            origin = last_where(causes >= 0)
            later = is_write & (origin >= chain) & (origin >= 0)
            causes[later] = causes[origin[later]]
            new = (causes[start] >= 0) & (causes[end] < 0)
            if not new.any():
                return
            causes[end[new]] = causes[start[new]]

    def bridge(self, causes: Array) -> bool:
        """Whether arithmetic shows more reads to get a bad value, across rounds left out."""
        is_new = False
        for memory, cells in self._followed.items():
            is_bad = (cells.previous >= 0) & (causes[self._first[memory] + cells.previous] >= 0)
            unsure = np.flatnonzero(is_bad & ~cells.is_write & ~cells.is_sure)
            for place in {*unsure[:1], *unsure[-1:]}:
                if not written_unseen(cells, place):
                    cells.is_sure[place] = is_new = True
        return is_new

    def ends(self, causes: Array) -> Iterator[tuple[Cells, Array, Array]]:
        """The places at which bad values matter, with their causes."""
        for memory, cells in self._followed.items():
            for batch in (each for each in cells.batches if each.touch.decides):
                writers = self._writers(cells, batch)
                is_bad = (writers >= 0) & (causes[writers] >= 0) & batch.touch.is_certain
                yield cells, batch.places[is_bad], causes[writers[is_bad]]
            if memory.is_argument:
                own = causes[self._first[memory] :][: len(cells.time)]
                places = _lasting(cells, own >= 0)
                yield cells, places, own[places]


def _lasting(cells: Cells, is_bad: Array) -> Array:
    """The places of bad stores that nothing overwrites, in the sample or outside it."""
    ends = np.r_[cells.begins_cell[1:], True]
    last = np.where(cells.is_write, cells.place, cells.previous)[ends]
    last = last[(last >= 0) & is_bad[last]]
    if not len(cells.gaps) or not len(last):
        return np.asarray(last)
    is_sure = cells.time[last] > cells.gaps[-1]
    for position in {0, len(last) - 1}:
        is_sure[position] = is_sure[position] or not written_unseen(cells, last[position])
    return np.asarray(last[is_sure])


def written_unseen(cells: Cells, place: int) -> bool:
    """Whether a round that was left out may overwrite the cell of this access."""
    address = int(cells.one(place).addresses[0])
    skipped = {loop: gap for loop, gap in cells.sample.skipped.items() if loop not in cells.owners}
    return any(may_write(action, address, skipped) for action in cells.overwriters)
