"""Every sampled access to one memory, by cell and then by time."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from tedd.analysis.results.actions import Accessor, Action, Holder, Intent
from tedd.analysis.results.sample import Lattice, Sample
from tedd.ir.values import Array

UNMARKED = np.iinfo(np.int64).min
"""In place of the element, where an access does not say which it means."""


@dataclass(eq=False)
class Runs:
    """Runs of one load or store."""

    action: Action
    touch: Accessor
    grid: Lattice
    rows: Array
    addresses: Array
    places: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    """Where each stands among the accesses to its memory."""

    @property
    def writes(self) -> bool:
        return self.touch is self.action.write

    def meaning(self, mark: Intent) -> Array:
        buffer = zlib.crc32(mark.buffer.encode(errors="replace")) >> 12 << 42
        return np.asarray(self.grid.evaluate(mark.element, self.rows) + buffer)

    def only(self, chosen: Array) -> "Runs":
        places = self.places[chosen] if len(self.places) else self.places
        rows, addresses = self.rows[chosen], self.addresses[chosen]
        return Runs(self.action, self.touch, self.grid, rows, addresses, places)


class Cells:
    """Each array has an item for each access, at its place."""

    def __init__(self, memory: Holder, batches: Sequence[Runs], sample: Sample) -> None:
        self.memory, self.batches, self.sample = memory, batches, sample
        self.owners = memory.owners or ()
        copies = self._joined(lambda b: b.grid.number(self.owners))
        keys = copies * (memory.size or 0) + np.concatenate([b.addresses for b in batches])
        times = self._joined(lambda b: sample.time(b.grid, b.action) + b.writes)
        self._order = np.lexsort((times, keys))
        self.time = times[self._order]
        self.place = np.arange(len(keys))
        self.begins_cell = changes(keys[self._order])
        self._ends = np.cumsum([len(batch.rows) for batch in batches])
        places = np.empty_like(self.place)
        places[self._order] = self.place
        for batch, own in zip(batches, np.split(places, self._ends[:-1]), strict=True):
            batch.places = own
        self.is_write = self.each(lambda batch: np.asarray(batch.writes))
        latest = np.r_[-1, last_where(self.is_write)[:-1]]
        self.previous = np.where(latest >= last_where(self.begins_cell), latest, -1)
        """The place of the last write to its cell before it; -1 if there is none."""

    def _joined(self, values: Callable[[Runs], Array]) -> Array:
        return np.concatenate([b.grid.take(values(b), b.rows) for b in self.batches])

    def each(self, values: Callable[[Runs], Array]) -> Array:
        """Given for the whole grid of each batch."""
        return np.asarray(self._joined(values)[self._order])

    @cached_property
    def overwriters(self) -> list[Action]:
        """An update mends nothing: a cell that was bad stays so."""
        return [b.action for b in self.batches if b.writes and not b.action.updated]

    @cached_property
    def gaps(self) -> Array:
        return self.sample.gaps(self.overwriters, but=self.owners)

    @cached_property
    def is_sure(self) -> Array:
        """No round that was left out can have overwritten its cell since `previous`."""
        if not len(self.gaps):
            return np.ones(len(self.time), bool)
        loops = [each for each in self.owners if each.takes_turns]
        born = self.each(lambda b: self.sample.time(b.grid, loops[-1])) if loops else -1
        since = np.where(self.previous >= 0, self.time[self.previous], born)
        before, now = (np.searchsorted(self.gaps, t, "right") for t in (since, self.time))
        return np.asarray(before == now)

    @cached_property
    def element(self) -> Array:
        """The buffer and the element that each access means, as one number."""
        found = np.full(len(self.time), UNMARKED)
        for batch in self.batches:
            if batch.touch.mark:
                found[batch.places] = batch.meaning(batch.touch.mark)
        return found

    @cached_property
    def is_stale(self) -> Array:
        """It reads a cell that holds none of the elements that it may mean."""
        found = np.zeros(len(self.time), bool)
        for batch in (each for each in self.batches if each.touch.marks and not each.writes):
            held = self.element[self.previous[batch.places]]
            meant = (*map(batch.meaning, batch.touch.marks), UNMARKED)
            found[batch.places] = np.all([held != each for each in meant], axis=0)
        return np.asarray(found & (self.previous >= 0) & self.is_sure)

    @cached_property
    def meant(self) -> Array:
        """As `previous`; but for a stale read, the last write of its own element to its cell."""
        if not self.is_stale.any():
            return self.previous
        places, cell = np.flatnonzero(self.is_stale | self.is_write), np.cumsum(self.begins_cell)
        places = places[np.lexsort((self.element[places], cell[places]))]
        latest = last_where(self.is_write[places])
        was_there = latest >= last_where(changes(cell[places], self.element[places]))
        found, reads = self.previous.copy(), ~self.is_write[places]
        found[places[reads]] = np.where(was_there, places[latest], -1)[reads]
        return found

    def at(self, places: Array) -> list[tuple[Array, Runs]]:
        """These accesses, batch by batch, each batch with its positions in `places`."""
        origins = self._order[places]
        numbers = np.searchsorted(self._ends, origins, "right")
        found = []
        for number in np.flatnonzero(np.bincount(numbers)):
            batch, chosen = self.batches[number], np.flatnonzero(numbers == number)
            first = self._ends[number] - len(batch.rows)
            found.append((chosen, batch.only(origins[chosen] - first)))
        return found

    def one(self, place: int) -> Runs:
        return self.at(np.array([place]))[0][1]


def changes(*columns: Array) -> Array:
    """Whether each row differs from the one before, as the first does."""
    found = np.zeros(len(columns[0]), bool)
    found[:1] = True
    for column in columns:
        found[1:] |= column[1:] != column[:-1]
    return found


def last_where(holds: Array) -> Array:
    """For each position, the last up to it at which `holds`; -1 if there is none."""
    return np.asarray(np.maximum.accumulate(np.where(holds, np.arange(len(holds)), -1)))
