"""Who has touched each cell of a memory that threads share, and whether that came before."""

from dataclasses import dataclass

import numpy as np

from tedd.analysis.results.tiles.events import Journal
from tedd.analysis.results.tiles.ordering import Ordering
from tedd.ir.values import Array
from tedd.model.device import WARP

# An access is a key: its agent, which is its block's number and its thread, and then its time.
_TIME_BITS, _THREAD_BITS, _AGENT_BITS, _WARP_BITS = 22, 12, 24, 32
_TIMES, _THREADS, _AGENTS = ((1 << n) - 1 for n in (_TIME_BITS, _THREAD_BITS, _AGENT_BITS))
_EPOCHS = 1 << (63 - _AGENT_BITS - _TIME_BITS)
_DOWNWARDS = _AGENTS << _TIME_BITS
"""Flips the agent of a key, so that the greatest key is that of the lowest agent."""
MOST_BLOCKS = 1 << (_AGENT_BITS - _THREAD_BITS)
MOST_THREADS = 1024


@dataclass
class BlockRun:
    """One block as it runs. The host is one with a single thread."""

    journal: Journal
    order: Ordering
    index: tuple[int, ...] = ()
    number: int = 0
    """Among the blocks of its kernel that are run."""
    launched: int = 0
    """The time at which its kernel began."""
    has_whole_warps: bool = True
    """No wait has held back some lanes of a warp. Once one has, they are run apart."""

    def keys(self, threads: Array) -> Array:
        """Of the access that these threads make now."""
        return (threads + (self.number << _THREAD_BITS)) << _TIME_BITS | self.journal.now

    def unordered(self, threads: Array, keys: Array) -> Array:
        """Those of the accesses that nothing puts before the next step of each thread."""
        times, agents = time_of(keys), _agent_of(keys)
        is_foreign = (agents >> _THREAD_BITS != self.number) & (times > self.launched)
        is_recent = (times > self.order.settled) & ~is_foreign
        if is_recent.any():
            theirs = np.where(is_recent, agents & _THREADS, 0)
            is_recent &= (theirs != threads) & (times > self.order.known[threads, theirs])
        return np.asarray(is_recent | is_foreign | (keys < 0))

    def are_of_other_warps(self, threads: Array, keys: Array) -> Array:
        return np.asarray(_agent_of(keys) // WARP != _agent_of(self.keys(threads)) // WARP)


def time_of(keys: Array) -> Array:
    return np.asarray(np.abs(keys) & _TIMES)


def thread_of(keys: Array) -> Array:
    return _agent_of(keys) & _THREADS


def _agent_of(keys: Array) -> Array:
    return np.asarray(np.abs(keys) >> _TIME_BITS & _AGENTS)


class Shadows:
    """A thread depends on a cell's value if it has read it, or has written that same value.

    Whoever changes the value must come after all of those. A reader need only come after one of
    the writers.
    """

    def __init__(self, cells: int, warps: int | None) -> None:
        """`warps` are a block's; None for global memory, which is too large to keep them apart."""
        self._is_global = warps is None
        self.writer = np.zeros(cells, np.int64)
        """The first to write its value. A write that is on its way is negative."""
        self.tenant = np.zeros(cells, np.int64)
        self._rewriters = np.zeros(cells, np.int64)
        """The number of the last block to write that value too, and a bit for each such warp."""
        self._highest, self._lowest = (np.zeros((warps or 1, cells), np.int64) for _ in range(2))
        """In each warp, the two outermost agents that depend on the value."""

    def refine(self, times: int) -> None:
        arrays = self.writer, self.tenant, self._rewriters, self._highest, self._lowest
        self.writer, self.tenant, self._rewriters, self._highest, self._lowest = (
            each.repeat(times, axis=-1) for each in arrays
        )

    def dependents(self, cells: Array) -> tuple[Array, Array]:
        """Their keys, warp by warp along a new first axis."""
        lowest = self._lowest[:, cells]
        return self._highest[:, cells], np.where(lowest, lowest ^ _DOWNWARDS, 0)

    def depend(self, block: BlockRun, threads: Array, cells: Array) -> None:
        """One since the last barrier displaces those before it, but for another block's."""
        keys, latest = block.keys(threads), block.launched + block.order.epoch
        kept = block.launched if self._is_global else latest
        places = cells + threads // WARP % len(self._highest) * len(self.writer)
        sides = (self._highest, latest, keys), (self._lowest, kept, keys ^ _DOWNWARDS)
        for shadow, epoch, own in sides:
            ranked = own | (epoch % _EPOCHS) << (_AGENT_BITS + _TIME_BITS)
            spread = np.broadcast_to(ranked, cells.shape)
            np.maximum.at(shadow.reshape(-1), places.ravel(), spread.ravel())

    def change(self, cells: Array, keys: Array) -> None:
        self.writer[cells] = keys
        self._rewriters[cells] = self._highest[:, cells] = self._lowest[:, cells] = 0

    def rewrite(self, block: BlockRun, threads: Array, cells: Array) -> None:
        """Each thread writes the value that its cell holds."""
        own = block.number << _WARP_BITS
        self._rewriters[cells[self._rewriters[cells] >> _WARP_BITS != block.number]] = own
        np.bitwise_or.at(self._rewriters, cells, 1 << threads // WARP)
        self.writer[cells[self.writer[cells] < 0]] = 0  # When it is there is no longer known.

    def awaited(self, block: BlockRun, threads: Array, cells: Array) -> Array:
        """The write that each reader must come after; 0 if another of that value will do."""
        keys, marks, order = self.writer[cells], self._rewriters[cells], block.order
        if not marks.any():
            return np.asarray(keys)
        marks, times = marks * (marks >> _WARP_BITS == block.number) * (keys > 0), time_of(keys)
        for warp in range(-(-order.size // WARP)):
            if (has_written := marks >> warp & 1 == 1).any():
                heard = order.known[threads, warp * WARP : warp * WARP + WARP].max(axis=1)
                is_after = (threads // WARP == warp) | (times <= np.maximum(heard, order.settled))
                keys = np.where(has_written & is_after, 0, keys)
        return np.asarray(keys)

    def in_flight(self, cells: Array, now: int) -> None:
        """What has changed them at the time `now` is only on its way."""
        keys = self.writer[cells]
        self.writer[cells] = np.where(time_of(keys) == now, -np.abs(keys), keys)

    def land(self, cells: Array, now: int | None) -> None:
        """It is there, as written at the time `now`, or else when it was started."""
        keys = self.writer[cells]
        landed = -keys if now is None else -keys & ~_TIMES | now
        self.writer[cells] = np.where(keys < 0, landed, keys)
