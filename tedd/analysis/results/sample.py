"""Which rounds of each loop are run, and when.

Every access of the sample gets a time, so that no loop has to be run in Python. Threads and lanes
go in step, blocks and parallel rounds one after another; what could differ is found as a race.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from tedd.analysis.results.actions import Action, Dimension, Holder, UnmodelledError
from tedd.ir import grammar as ir
from tedd.ir.ranges import Ranges
from tedd.ir.values import Array, Values

_KEPT = ((2, 2), (1, 2), (1, 1), (0, 1))
"""Ever fewer rounds at a loop's start and at its end. Neighbours show what one leaves the next."""


class Sample:
    def __init__(self, actions: Sequence[Action], most_accesses: int) -> None:
        self.skipped = _skipped(actions, most_accesses)
        """For each loop that is not run whole, the rounds that are left out."""
        self._period: dict[Dimension, int] = {}
        self._begin: dict[Dimension | Action, int] = {}
        self._arrange(actions)
        self.grids = {
            action: Lattice(self, action.dimensions, action.conditions) for action in actions
        }

    def rounds(self, dimension: Dimension) -> Array:
        gap = self.skipped.get(dimension, range(0))
        return np.r_[0 : gap.start, gap.stop : dimension.count]

    def _arrange(self, actions: Sequence[Action]) -> None:
        """An action reads at its time, and writes at the next."""
        clock, entered = 0, list[Dimension]()
        for action in (*actions, Action((), ())):
            loops = [each for each in action.dimensions if each.takes_turns]
            while entered != loops[: len(entered)]:
                left = entered.pop()
                self._period[left] = clock - self._begin[left]
                clock += self._period[left] * (len(self.rounds(left)) - 1)
            for loop in loops[len(entered) :]:
                entered.append(loop)
                self._begin[loop], clock = clock, clock + 1
            self._begin[action], clock = clock, clock + 2

    def time(self, grid: "Lattice", of: Action | Dimension) -> Array:
        """When an action is run, or when the round of a loop around it begins."""
        found = np.asarray(self._begin[of])
        for each in grid.dimensions:
            if each.takes_turns:
                found = found + grid.rank(each) * self._period[each]
            if each is of:
                break
        return found

    def start_of(self, grid: "Lattice", loop: Dimension) -> Array:
        """When the first round of a loop begins."""
        return np.asarray(self.time(grid, loop) - grid.rank(loop) * self._period[loop])

    def gaps(self, actions: Iterable[Action], but: Sequence[Dimension] = ()) -> Array:
        """The times at which rounds are left out in which one of `actions` may be run."""
        found: dict[Dimension, Array] = {}
        for action in actions:
            for n, loop in enumerate(action.dimensions):
                is_new = loop in self.skipped and loop not in but and loop not in found
                if is_new and self._may_run(action, loop):
                    outer = [each for each in action.dimensions[: n + 1] if each.takes_turns]
                    start = self.start_of(Lattice(self, outer, ()), loop)
                    found[loop] = start.ravel() + self.skipped[loop].start * self._period[loop]
        return np.unique(np.concatenate([np.zeros(0, np.int64), *found.values()]))

    def _may_run(self, action: Action, loop: Dimension) -> bool:
        gap = self.skipped[loop]
        whole = {each.var: (0, each.count - 1) for each in action.dimensions}
        ranges = Ranges({**whole, loop.var: (gap.start, gap.stop - 1)})
        return all(ranges.simplified(test) != 0 for test in action.conditions)

    def times(self, action: Action) -> Array:
        """Each time at which it is run, whatever its conditions."""
        loops = [each for each in action.dimensions if each.takes_turns]
        return self.time(Lattice(self, loops, ()), action).ravel()


class Lattice:
    """The sampled rounds of some dimensions. A row is one combination of them."""

    def __init__(
        self, sample: Sample, dimensions: Sequence[Dimension], conditions: Sequence[ir.Expr]
    ) -> None:
        self.dimensions, self._conditions = dimensions, conditions
        self._rounds = {each: sample.rounds(each) for each in dimensions}
        self._axes = [each for each in dimensions if len(self._rounds[each]) > 1]
        self.shape = tuple(len(self._rounds[each]) for each in self._axes)
        self.size = math.prod(self.shape)

    def rank(self, dimension: Dimension) -> Array:
        """Its place among the sampled rounds, along an axis of its own."""
        count = len(self._rounds[dimension])
        return np.arange(count).reshape([count if d is dimension else 1 for d in self._axes])

    def number(self, dimensions: Iterable[Dimension]) -> Array:
        """Differs between rows where one of `dimensions` does."""
        found = np.zeros((), np.int64)
        for each in dimensions:
            found = found * len(self._rounds[each]) + self.rank(each)
        return found

    @cached_property
    def _variables(self) -> dict[ir.Var, Array]:
        return {each.var: self._rounds[each][self.rank(each)] for each in self.dimensions}

    def take(self, values: Array, rows: Array) -> Array:
        return np.asarray(np.broadcast_to(values, self.shape).ravel()[rows])

    def evaluate(self, expr: ir.Expr, rows: Array) -> Array:
        return self.take(_known(Values(self._variables).of(expr)), rows)

    def rows(self, conditions: Sequence[ir.Expr] = ()) -> Array:
        """Those in which its own conditions hold, and these."""
        values, holds = Values(self._variables), np.ones(self.shape, bool)
        for test in (*self._conditions, *conditions):
            holds &= _known(values.of(test)) != 0
        return np.flatnonzero(holds)

    def at(self, rows: Array) -> Values:
        """For evaluating in these rows alone."""
        ranks = dict(zip(self._axes, np.unravel_index(rows, self.shape or 1), strict=False))
        return Values({d.var: rounds[ranks.get(d, 0)] for d, rounds in self._rounds.items()})


def _known(values: Array | None) -> Array:
    assert values is not None, "a script holds only expressions that its dimensions decide"
    return values


def _skipped(actions: Sequence[Action], most: int) -> dict[Dimension, range]:
    """Cut the loops of the costliest action, those that lose least first, until all fits."""
    written = {action.write.memory for action in actions if action.write}
    leaky = _leaky(actions)
    skipped: dict[Dimension, range] = {}
    inside: dict[Dimension, list[Action]] = defaultdict(list)
    for action in actions:
        for each in action.dimensions:
            inside[each].append(action)

    def cost(action: Action) -> int:
        rounds = (each.count - len(skipped.get(each, ())) for each in action.dimensions)
        followed = sum(touch.memory in written for touch in action.touches)
        return math.prod(rounds) * (not action.is_barrier and max(followed, 1))

    def next_cut(action: Action) -> tuple[Dimension, range] | None:
        loops = [each for each in action.dimensions if each.takes_turns]
        closed = [each for each in loops if each not in leaky]
        order = [(kept, some) for some in (closed, loops) for kept in _KEPT[:-1]]
        for (first, last), some in (*order, (_KEPT[-1], loops)):
            for loop in some:
                gap = range(first, loop.count - last)
                if len(gap) > len(skipped.get(loop, ())):
                    return loop, gap
        return None

    costs = {action: cost(action) for action in actions}
    cuttable = set(actions)
    while sum(costs.values()) > most and cuttable:
        costliest = max((each for each in actions if each in cuttable), key=costs.__getitem__)
        if cut := next_cut(costliest):
            skipped[cut[0]] = cut[1]
            costs |= {action: cost(action) for action in inside[cut[0]]}
        else:
            cuttable.remove(costliest)
    if sum(costs.values()) > 8 * most:
        raise UnmodelledError("it has too many statements and threads to follow")
    return skipped


def _leaky(actions: Sequence[Action]) -> set[Dimension]:
    """The loops in which a value is made that is read outside the round, unless by an update."""
    readers: dict[Holder, list[Action]] = defaultdict(list)
    for action in actions:
        for read in action.reads:
            if read is not action.updated:
                readers[read.memory].append(action)
    found = set()
    for action in actions:
        if action.write and not action.updated:
            others = readers[action.write.memory]
            found |= {d for d in action.dimensions if any(d not in r.dimensions for r in others)}
    return found
