"""One sampled execution of a script, and what goes wrong in it."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from tedd.analysis.results.actions import Accessor, Action, Holder, Script, Spread
from tedd.analysis.results.cells import UNMARKED, Cells, Runs
from tedd.analysis.results.races import collisions
from tedd.analysis.results.reads import stale_reads, unwritten_reads
from tedd.analysis.results.sample import Sample
from tedd.analysis.results.spread import arrivals
from tedd.ir.ranges import Ranges
from tedd.ir.sums import amount
from tedd.ir.values import Array

_WIDEST_ALIGNMENT = 16
"""Bytes. No vector type of a GPU asks for more."""


@dataclass
class Mishap:
    """Accesses that go wrong in one way. A single one, once it is known to matter."""

    kind: Literal[
        "overrun", "unwritten", "stale", "race", "misaligned", "unfinished", "restarted", "repeated"
    ]
    batch: Runs
    others: Array | None = None
    """For each, the place of the write that it collides with or gets, or of another update."""
    spread: Spread | None = None
    """What collides."""
    between: Array | None = None
    """For a read of a cell that two writes collided on, the place of the second."""
    end: Runs | None = None
    """Where its value comes to matter."""

    def only(self, position: int) -> "Mishap":
        chosen = np.array([position])
        others, between = (None if a is None else a[chosen] for a in (self.others, self.between))
        return replace(self, batch=self.batch.only(chosen), others=others, between=between)


class Execution:
    """`fresh` names the arguments that hold nothing when the function is called."""

    def __init__(self, script: Script, most_accesses: int, fresh: Collection[str]) -> None:
        self.script, self._fresh = script, fresh
        self.sample = Sample(script.actions, most_accesses)
        self.overruns: list[Mishap] = []
        written = {action.write.memory for action in script.actions if action.write}
        batches: dict[Holder, list[Runs]] = defaultdict(list)
        for action in script.actions:
            for touch in action.touches:
                memory = touch.memory
                is_followed = not memory.doubt and (memory in written or not memory.is_argument)
                if is_followed or not stays_inside(action, touch):
                    batch = self._in_bounds(action, touch)
                    batches[memory] += [batch] if is_followed else []
        self.followed = {
            memory: Cells(memory, some, self.sample)
            for memory, some in batches.items()
            if any(len(batch.rows) for batch in some)
        }

    def _in_bounds(self, action: Action, touch: Accessor) -> Runs:
        grid = self.sample.grids[action]
        rows = grid.rows(touch.conditions)
        batch = Runs(action, touch, grid, rows, grid.evaluate(touch.index, rows))
        if touch.memory.size is None:
            return batch
        is_outside = (batch.addresses < 0) | (batch.addresses >= touch.memory.size)
        if not is_outside.any():
            return batch
        self.overruns.append(Mishap("overrun", batch.only(is_outside)))
        return batch.only(~is_outside)

    def mishaps(self, *, is_lowered: bool) -> Iterator[Mishap]:
        """Before lowering, a program lacks its barriers, and so shows no races."""
        suspects = [each for each in self.overruns if not each.batch.writes]
        yield from (each.only(0) for each in self.overruns if each.batch.writes)
        barriers = self._barriers()
        for cells in (each for each in self.followed.values() if not each.memory.is_ours):
            suspects += self._bad_values(cells, barriers if is_lowered else None)
        yield from self.that_matter([each for each in suspects if each.batch.touch.is_certain])
        yield from (each.only(0) for each in suspects if not each.batch.touch.is_certain)

    def that_matter(self, suspects: Sequence[Mishap]) -> Iterator[Mishap]:
        """One access of each whose value stays or decides something, and of each overrun."""
        found = arrivals([each.batch for each in suspects], self.followed) if suspects else ()
        ends = {arrival.source: arrival for arrival in found}
        for number, each in enumerate(suspects):
            if number in ends:
                yield replace(each.only(ends[number].position), end=ends[number].end)
            elif each.kind == "overrun":
                yield each.only(0)

    def _barriers(self) -> Array:
        """Rounds that were left out count as one, if they hold one."""
        waits = [action for action in self.script.actions if action.is_barrier]
        times = [self.sample.gaps(waits), *map(self.sample.times, waits)]
        return np.unique(np.concatenate(times))

    def _bad_values(self, cells: Cells, barriers: Array | None) -> Iterator[Mishap]:
        """A read is put down to the first cause that fits."""
        is_open = ~cells.is_write
        has_writer = (cells.previous >= 0) & cells.is_sure
        is_stale = stale_reads(cells, self.followed)
        for found in collisions(cells, barriers, self.followed) if barriers is not None else ():
            rival = np.full(len(is_open), -1)
            rival[found.places] = found.rivals
            if found.are_reads:
                hit, others, between = is_open & (rival >= 0), rival, None
            else:
                others, between = cells.previous, rival[cells.previous]
                hit = is_open & has_writer & (between >= 0)
                if found.spread == "lane":  # The last lane wins, which may be the one wanted.
                    hit &= is_stale | (cells.element[cells.previous] == UNMARKED)
            for each in batched(cells, hit):
                second = None if between is None else between[each.places]
                yield Mishap("race", each, others[each.places], found.spread, second)
            is_open &= ~hit
            if not found.are_reads and cells.memory.is_argument:
                for each in batched(cells, rival >= 0):
                    yield Mishap("race", each, rival[each.places], found.spread)
        if not cells.memory.is_argument or cells.memory.name in self._fresh:
            for each in batched(cells, is_open & unwritten_reads(cells)):
                yield Mishap("unwritten", each)
        for each in batched(cells, is_open & is_stale):
            yield Mishap("stale", each, cells.previous[each.places])

    def misaligned(self) -> Iterator[Mishap]:
        """Only a store: TVM loads element by element where it cannot prove the alignment."""
        for action in self.script.actions:
            write = action.write
            if write is None or not action.spread_over("block", "thread"):
                continue
            size = write.vector * write.memory.bits // 8
            is_vector = write.vector > 1 and size > 1 and size.bit_count() == 1
            if is_vector and write.memory.scope.startswith(("global", "shared")):
                grid, lanes = self.sample.grids[action], action.dimensions[-1]
                rows = grid.rows()
                rows = rows[grid.take(grid.rank(lanes), rows) == 0]
                batch = Runs(action, write, grid, rows, grid.evaluate(write.index, rows))
                is_off = (
                    batch.addresses * write.memory.bits // 8 % min(size, _WIDEST_ALIGNMENT) != 0
                )
                if is_off.any():
                    yield Mishap("misaligned", batch.only(is_off)).only(0)


def stays_inside(action: Action, touch: Accessor) -> bool:
    ranges = Ranges({each.var: (0, each.count - 1) for each in action.dimensions})
    low, high = ranges.bounds(amount(touch.index))
    return touch.memory.size is None or (low >= 0 and high < touch.memory.size)


def batched(cells: Cells, holds: Array) -> Iterator[Runs]:
    for batch in cells.batches if holds.any() else ():
        if (chosen := holds[batch.places]).any():
            yield batch.only(chosen)
