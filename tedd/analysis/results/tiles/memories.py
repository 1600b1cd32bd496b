"""Memory as cells that know how their values came about, and who last wrote and read them."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tedd.analysis.results.tiles.events import (
    MAY_RACE,
    Event,
    Hazard,
    HazardKind,
    Journal,
    LoopRounds,
    Party,
)
from tedd.analysis.results.tiles.shadows import BlockRun, Shadows, thread_of, time_of
from tedd.analysis.results.tiles.values import DATA, MURKY, Graded, digest, picked, stirred
from tedd.ir.values import Array
from tedd.model.device import WARP

_MOST_CELLS = 1 << 26
"""Only the pages that a run touches take memory."""


@dataclass
class Crew:
    """The threads that are at one statement."""

    block: BlockRun
    threads: Array
    names: dict[Any, Any]
    """The value or the pointer that each variable has in them."""
    rounds: LoopRounds = ()
    operation: int | None = None
    is_certain: bool = True
    """No data decides whether they are here."""
    statement: object = None
    """Its place, since equal statements are one node."""

    def picked(self, which: Array) -> "Crew":
        names = {name: value.picked(which) for name, value in self.names.items()}
        own = self.rounds, self.operation, self.is_certain, self.statement
        return Crew(self.block, self.threads[which], names, *own)

    def copy(self) -> "Crew":
        own = self.rounds, self.operation, self.is_certain, self.statement
        return Crew(self.block, self.threads, dict(self.names), *own)


class Pointer(NamedTuple):
    memory: "Bank"
    name: str
    bits: int
    """Of what it points to."""
    offset: Any = 0
    """In bytes, for each thread. None if data decides it."""
    base: int = 0
    """Where the buffer `name` starts, in a memory that holds several."""

    def picked(self, which: Array) -> "Pointer":
        return self._replace(offset=picked(self.offset, which))

    def moved(self, count: Any) -> "Pointer":
        """By so many bytes."""
        is_known = self.offset is not None and count is not None
        offset = self.offset + count if is_known else None
        return Pointer(self.memory, self.name, self.bits, offset, self.base)


class Bank:
    """An argument or an allocation. A cell is as wide as the narrowest access to it so far."""

    def __init__(
        self, name: str, scope: str, dtype: str, size: int, unit: int, threads: int
    ) -> None:
        """`size` and `unit` are in bytes. Each of the `threads` has registers of its own."""
        self.name, self.dtype, self.size, self.unit = name, dtype, size, unit
        self.is_private, self.is_global = scope.startswith("local"), scope.startswith("global")
        self.is_followed = size // unit <= _MOST_CELLS
        self.has_tenants = False
        """Buffers take turns in it, so what one leaves there is nothing to the next."""
        cells = -(-size // unit) if self.is_followed else 0
        shape = (cells, threads) if self.is_private else (cells,)
        self._number, self._grade = np.zeros(shape, np.int64), np.zeros(shape, np.int32)
        """The grade is one too high, so that 0 is for a cell that was never written."""
        warps = None if self.is_global else -(-threads // WARP)
        self.shadows = Shadows(0 if self.is_private else cells, warps)

    def forget(self, journal: Journal, why: str) -> None:
        """From now on, only its bounds are checked."""
        self.is_followed = False
        journal.doubt(f"{self.name} ({why})")

    def refine(self, width: int) -> None:
        if width % self.unit and self.is_followed:
            times = self.unit // math.gcd(self.unit, width)
            self.unit //= times
            self._number, self._grade = (a.repeat(times, 0) for a in (self._number, self._grade))
            self.shadows.refine(times)

    def _cells(self, crew: Crew, at: Pointer, size: int) -> Any:
        """The index of the cells, which are on a new first axis. None if some are outside."""
        offset = at.offset
        if type(offset) is int and self.is_private and len(crew.threads) == self._grade.shape[1]:
            is_inside = 0 <= offset <= self.size - size
            return slice(offset // self.unit, (offset + size) // self.unit) if is_inside else None
        offset = offset + np.zeros(len(crew.threads), np.int64)
        if offset.min() < 0 or offset.max() + size > self.size:
            return None
        steps = np.arange(max(size // self.unit, 1)).reshape(-1, *[1] * offset.ndim)
        cells = offset // self.unit + steps
        return (cells, crew.threads) if self.is_private else cells

    def _hazard(
        self, kind: HazardKind, crew: Crew, event: Event, is_bad: Array, offsets: Any
    ) -> Hazard:
        first = np.unravel_index(np.argmax(is_bad), is_bad.shape)
        byte = int(np.broadcast_to(offsets, is_bad.shape)[first])
        return Hazard(kind, Party(event, int(crew.threads[first[-1]])), byte, size=self.size)

    def _overrun(self, crew: Crew, at: Pointer, size: int, *, writes: bool) -> Hazard:
        offset = at.offset + np.zeros(len(crew.threads), np.int64)
        is_bad = (offset < 0) | (offset + size > self.size)
        outside = np.where(offset < 0, offset, np.maximum(offset, self.size))
        return self._hazard("overrun", crew, event_of(crew, at, writes), is_bad, outside)

    def read(self, crew: Crew, at: Pointer, size: int) -> Graded:
        """`size` bytes in each thread, cell by cell along a new first axis."""
        journal = crew.block.journal
        self.refine(at.bits // 8)
        if at.offset is None or not (crew.is_certain or self.is_private):
            if not self.is_private:
                journal.doubt(f"{at.name} (data decides what is read of it)")
            return _murky(crew, at)
        if (cells := self._cells(crew, at, size)) is None:
            overrun = self._overrun(crew, at, size, writes=False)
            if crew.is_certain and self.is_global:
                journal.add(overrun)
            elif crew.is_certain:
                return _murky(crew, at, journal.grade_for(overrun, crew.statement))
        if cells is None or not self.is_followed:
            return _murky(crew, at)
        number, grade = np.array(self._number[cells]), self._grade[cells] - 1
        if self.has_tenants:
            grade[self.shadows.tenant[cells] != digest(at.name)] = -1
        if not self.is_private and self._note_read(crew, at, cells):
            return _murky(crew, at)
        if grade.min() < 0:
            is_new = grade < 0
            if self.is_global:
                number = np.where(is_new, stirred(cells * self.unit, digest(self.name)), number)
            grade[is_new] = DATA if self.is_global else self._unwritten(crew, at, is_new)
        return Graded(number, grade)

    def _unwritten(self, crew: Crew, at: Pointer, is_new: Array) -> int:
        journal = crew.block.journal
        if not crew.is_certain or (journal.is_unsure and not self.is_private):
            return MURKY
        steps = np.arange(len(is_new)).reshape(-1, *[1] * (is_new.ndim - 1)) * self.unit
        found = self._hazard(
            "unwritten", crew, event_of(crew, at, False), is_new, at.offset + steps
        )
        return journal.grade_for(found, crew.statement)

    def write(self, crew: Crew, at: Pointer, size: int, value: Graded) -> Array | None:
        """`value` is for all the cells, or for each. Gives them, unless they are registers."""
        journal = crew.block.journal
        self.refine(at.bits // 8)
        if at.offset is None:
            self.forget(journal, "data decides where it is written")
            return None
        if self.is_global and crew.is_certain:
            journal.use(value.worst, at.name)
        if (cells := self._cells(crew, at, size)) is None:
            self.is_followed = False
            if crew.is_certain:
                journal.add(self._overrun(crew, at, size, writes=True))
        if not (crew.is_certain or self.is_private):
            self.forget(journal, "data decides whether it is written")
        if cells is None or not self.is_followed:
            return None
        grade = value.grade if crew.is_certain else MURKY
        if self.is_private:
            self._number[cells], self._grade[cells] = value.number, grade + 1
            return None
        self._note_write(crew, at, cells, Graded(value.number, grade))
        return np.asarray(cells)

    def land(self, cells: Array, unit: int, now: int | None) -> None:
        """An asynchronous copy to them is done. They were `unit` bytes wide when it began."""
        times = unit // self.unit
        self.shadows.land((cells[..., None] * times + np.arange(times)).ravel(), now)

    def _note_read(self, crew: Crew, at: Pointer, cells: Array) -> bool:
        """Whether it races."""
        block, event = crew.block, event_of(crew, at, False)
        awaited = self.shadows.awaited(block, crew.threads, cells)
        races = self._collides(crew, event, cells, awaited, True)
        block.journal.events.append(event)
        self.shadows.depend(block, crew.threads, cells)
        return races

    def _note_write(self, crew: Crew, at: Pointer, cells: Array, value: Graded) -> None:
        """To write what a cell holds already is no race, but to change it meanwhile is."""
        block, shadows, event = crew.block, self.shadows, event_of(crew, at, True)
        number, grade, threads = (
            np.broadcast_to(part, cells.shape) for part in (*value, crew.threads)
        )
        held = self._grade[cells] - 1
        is_clear = (grade != MURKY) & (held != MURKY)
        is_new = ~(is_clear & (held >= 0) & (self._number[cells] == number))
        self._collides(crew, event, cells, shadows.writer[cells] * is_new, is_clear)
        for keys in shadows.dependents(cells):
            self._collides(crew, event, cells, keys * is_new, True)
        block.journal.events.append(event)
        own = block.keys(threads)
        self._number[cells], self._grade[cells] = number, grade + 1
        if self.has_tenants:
            shadows.tenant[cells] = digest(at.name)
        shadows.change(cells[is_new], own[is_new])
        if not (is_second := shadows.writer[cells] != own).any():
            return
        differs = (self._number[cells] != number) | (grade == MURKY)
        rivals = shadows.writer[cells] * (is_second & is_new & differs)
        self._collides(crew, event, cells, rivals, grade != MURKY)
        shadows.rewrite(block, threads[is_second], cells[is_second])
        shadows.depend(block, threads[is_second & ~differs], cells[is_second & ~differs])

    def _collides(self, crew: Crew, event: Event, cells: Array, keys: Array, is_sure: Any) -> bool:
        """Notes a race with those of the accesses `keys` that nothing puts before this one."""
        if not keys.any() or not (is_bad := crew.block.unordered(crew.threads, keys)).any():
            return False
        journal = crew.block.journal
        if journal.is_unsure or not (is_bad := is_bad & is_sure).any():
            journal.doubt(MAY_RACE.format(event.buffer))
            return True
        is_far = is_bad & (crew.block.are_of_other_warps(crew.threads, keys) | (keys < 0))
        is_bad = is_far if is_far.any() else is_bad
        key = keys[is_bad][0]
        kind: HazardKind = "in flight" if key < 0 else "race"
        hazard = self._hazard(kind, crew, event, is_bad, cells * self.unit)
        hazard.other = Party(journal.events[int(time_of(key))], int(thread_of(key)))
        journal.add(hazard)
        return True


def event_of(crew: Crew, at: Pointer, writes: bool) -> Event:
    return Event(at.name, writes, at.base, crew.operation, crew.rounds, crew.block.index)


def stop_of(kind: HazardKind, crew: Crew, thread: int) -> Hazard:
    """A hazard at a barrier or a shuffle, which touches no buffer."""
    event = Event("", False, 0, crew.operation, crew.rounds, crew.block.index)
    return Hazard(kind, Party(event, thread), 0)


def _murky(crew: Crew, at: Pointer, grade: int = MURKY) -> Graded:
    shape = (1, *np.shape(at.offset)[:-1], len(crew.threads))
    return Graded(np.zeros(shape, np.int64), np.full(shape, grade))


def move(crew: Crew, target: Pointer, source: Pointer, size: int) -> Array | None:
    """So many bytes in each thread, each cell with its own value. Gives the cells written."""
    value = source.memory.read(crew, source, size)
    count = len(value.number)
    target.memory.refine(size // count)
    target.memory.refine(target.bits // 8)
    if 1 < count < size // target.memory.unit:
        value = Graded(*(part.repeat(size // target.memory.unit // count, 0) for part in value))
    return target.memory.write(crew, target, size, value)
