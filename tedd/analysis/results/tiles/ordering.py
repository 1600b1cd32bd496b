"""Which accesses of one block's threads come before which, by its barriers and its waits."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

import numpy as np

from tedd.analysis.results.tiles.events import Journal
from tedd.ir.values import Array
from tedd.model.device import WARP

Wait = Callable[[Array], Array]
"""For each of some threads, whether it may go on."""
Landing = Callable[[Array], None]
"""Completes an asynchronous copy for some of the threads that started it, given as a mask."""


@dataclass
class _Meeting:
    """A barrier that not all its threads have reached."""

    count: int | None
    """None for all that have not ended."""
    clock: Array
    waiting: Array
    arrived: int = 0


@dataclass
class Phases:
    """An mbarrier. A phase ends once all its arrivals and all its bytes are in."""

    count: int
    clock: Array
    released: Array
    arrived: int = 0
    bytes: int = 0
    phase: int = 0
    copies: list[Callable[[], None]] = field(default_factory=list)
    finished: list[Callable[[], None]] = field(default_factory=list)
    """The copies of the phases that have ended. They count as done once a thread has seen that."""

    def signal(self, clock: Array, arrivals: int = 0, expected: int = 0) -> None:
        self.clock = np.maximum(self.clock, clock)
        self.arrived, self.bytes = self.arrived + arrivals, self.bytes + expected
        if self.arrived >= self.count > 0 and not self.bytes:
            ended, self.arrived = divmod(self.arrived, self.count)
            self.phase, self.released = self.phase + ended, self.clock
            self.finished, self.copies = self.finished + self.copies, []


class Ordering:
    """Vector clocks: what u did up to the time `known[t, u]` comes before t's next step."""

    def __init__(self, journal: Journal, threads: int) -> None:
        self._journal, self.size = journal, threads
        self.known = np.zeros((threads, threads), np.int32)
        self.settled = journal.now
        """Up to this time, all that the block did comes before all that it will do."""
        self.epoch = 0
        """How often that time has moved on."""
        self.phases: dict[Hashable, Phases] = {}
        self._is_alive = np.ones(threads, bool)
        self._meetings: dict[int, _Meeting] = {}
        self._places: dict[int, object] = {}
        """The barrier at which lanes of each warp last stopped."""
        self._committed = np.zeros(threads, np.int64)
        self._flights: list[tuple[Array, Array, Landing]] = []

    def clock_of(self, threads: Array) -> Array:
        """What these threads pass on to whoever waits for them."""
        clock = np.asarray(self.known[threads].max(axis=0))
        clock[threads] = self._journal.now
        return clock

    def learn(self, threads: Array, clock: Array) -> None:
        self.known[threads] = np.maximum(self.known[threads], clock)

    def join(self, threads: Array) -> None:
        """These threads, which are all at one statement, wait for each other."""
        if len(threads) == self._is_alive.sum():
            self._settle()
        else:
            self.learn(threads, self.clock_of(threads))

    def join_warps(self, threads: Array) -> None:
        for warp in np.unique(threads // WARP):
            self.join(threads[threads // WARP == warp])

    def _settle(self) -> None:
        self.settled, self.epoch = self._journal.now, self.epoch + 1

    def arrive(self, threads: Array, name: int, count: int | None, *, stays: bool) -> None:
        """At the barrier `name`. As on the device, it need not be at one statement for all."""
        if count and len(threads) > count:  # It opens for the first so many.
            for start in range(0, len(threads), count):
                self.arrive(threads[start : start + count], name, count, stays=stays)
            return
        if name not in self._meetings:
            nobody = np.zeros(self.size, bool)
            self._meetings[name] = _Meeting(count, np.zeros(self.size, np.int32), nobody)
        meeting = self._meetings[name]
        meeting.arrived += len(threads)
        meeting.waiting[threads] = stays
        if not meeting.waiting.all():
            meeting.clock = np.maximum(meeting.clock, self.clock_of(threads))
        self._release()

    def parted(self, threads: Array, place: object) -> Array:
        """Those that come to the barrier at `place` while lanes of their warp wait at another."""
        waiting = np.flatnonzero(~self.are_through(np.arange(self.size))) // WARP
        elsewhere = [w for w in set(waiting.tolist()) if self._places.get(w, place) != place]
        self._places |= dict.fromkeys((threads // WARP).tolist(), place)
        return np.asarray(threads[np.isin(threads // WARP, elsewhere)])

    def _release(self) -> None:
        alive = int(self._is_alive.sum())
        for name, meeting in list(self._meetings.items()):
            count = meeting.count or alive
            if count <= self.size and meeting.arrived >= min(count, alive):
                del self._meetings[name]
                if meeting.waiting.sum() == alive:
                    self._settle()
                else:
                    self.learn(np.flatnonzero(meeting.waiting), meeting.clock)

    def are_through(self, threads: Array) -> Array:
        """Whether each is waiting at no barrier."""
        waiting = [each.waiting[threads] for each in self._meetings.values()]
        return np.asarray(~np.any([np.zeros(len(threads), bool), *waiting], axis=0))

    def end(self, threads: Array) -> None:
        """A barrier does not wait for a thread that has ended."""
        self._is_alive[threads] = False
        self._release()

    def start_copy(self, threads: Array, landing: Landing) -> None:
        self._flights.append((threads, self._committed[threads], landing))

    def commit(self, threads: Array) -> None:
        self._committed[threads] += 1

    def await_copies(self, threads: Array, left: int) -> None:
        """All but the last `left` of the groups that each has committed. -1 takes every copy."""
        flights, self._flights = self._flights, []
        for own, groups, landing in flights:
            is_due = np.isin(own, threads) & (groups < self._committed[own] - left)
            if is_due.any():
                landing(is_due)
            groups = np.where(is_due, np.iinfo(np.int64).max, groups)
            if groups.min() < np.iinfo(np.int64).max:
                self._flights.append((own, groups, landing))
