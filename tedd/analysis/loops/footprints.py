"""The part of a buffer that a read or write touches over the whole run, as a box."""

import math

from tedd.analysis.loops.boxes import Box, clipped, whole_box
from tedd.analysis.loops.guards import guards_of
from tedd.analysis.loops.memory import Touch
from tedd.analysis.loops.sites import Axis, Site
from tedd.ir import grammar as ir
from tedd.ir.ranges import Interval, Ranges, interval_of, same
from tedd.ir.sums import Amount, Term, amount, depends_on, linear

Movement = tuple[int, frozenset[Term], Amount]
"""A dimension, the terms of its index that one loop moves, and the index's offset."""


class Footprints:
    """The values that a site's loops and iterators take, and the boxes that follow from them."""

    def __init__(self, site: Site, outer: "Footprints | None") -> None:
        self._site = site
        self._intervals: dict[ir.Var, Interval] = dict(outer._intervals) if outer else {}
        self._values: dict[ir.Expr, ir.Expr] = dict(outer._values) if outer else {}
        self._intervals |= {loop.stmt.var: _interval(loop.axis) for loop in site.loops}
        self._axes = site.scope | {domain.var: axis for axis, domain in site.iterators}
        if site.ids:
            self._intervals |= {var: _interval(axis) for var, axis in site.ids.items()}
            self._axes.update(site.ids)
        self._ranges = Ranges(self._intervals)
        self.regular: bool = outer.regular if outer else True
        """It runs for every combination of its iterators' values, as far as can be seen."""
        if site.block:
            self._bind_iterators()
            self._ranges = Ranges(self._intervals)

    def box(self, region: ir.Region) -> Box:
        """A box around all that `region` can be."""
        box = []
        for span, size in zip(region.spans, whole_box(region.buffer), strict=True):
            low, high = self._ranges.bounds(amount(span.start))
            box.append(clipped((low, high + interval_of(0, span.extent)[1]), size))
        return tuple(box)

    def fills(self, touch: Touch) -> bool:
        """Whether `touch` reaches every element of its box."""
        if not (touch.region and touch.whole and self.regular):
            return False
        used: list[ir.Var] = []
        for span, size in zip(touch.region.spans, touch.region.buffer.shape, strict=True):
            terms, offset = linear(span.start, self._intervals)
            indices = [atom for atom, _ in terms if isinstance(atom, ir.Var)]
            if len(indices) < len(terms):
                return False
            used += indices
            reach = amount(span.extent)
            extents = [reach, *(amount(self._axes[var].extent) for var in indices)]
            numbers = (offset, *extents, *(scale for _, scale in terms))
            if isinstance(reach, int) and all(isinstance(n, int) for n in numbers):
                filled = self._is_dense(terms, reach)
            else:
                plain = not terms or isinstance(span.start, ir.Var)
                filled = plain and same(offset, 0) and same(extents[-1], amount(size))
            if not filled:
                return False
        return len(set(used)) == len(used)

    def movements(self, touch: Touch, var: ir.Var) -> set[Movement]:
        """How the loop `var` moves `touch`, in each dimension that it does."""
        found = set()
        for dimension, span in enumerate(touch.region.spans if touch.region else ()):
            terms, offset = self._in_loops(span.start)
            if moved := frozenset(term for term in terms if depends_on(term[0], [var])):
                found.add((dimension, moved, offset))
        return found

    def _bind_iterators(self) -> None:
        site = self._site
        sums = [linear(value, self._intervals) for _, value in site.bindings]
        for (axis, domain), (_, value), (terms, _) in zip(
            site.iterators, site.bindings, sums, strict=True
        ):
            (low, high), (first, last) = self._ranges.bounds(amount(value)), _interval(axis)
            self._intervals[domain.var] = min(max(low, first), last), min(max(high, first), last)
            if value is not domain.var:
                self._values[domain.var] = value
            self.regular &= self._is_dense(terms, 1)
        keys = [frozenset(terms) for terms, _ in sums]
        atoms = [atom for key in keys for atom, _ in key]
        self.regular &= len(set(atoms)) == len(atoms)
        for guard in guards_of(site):
            if guard and frozenset(guard.terms) in keys:
                n = keys.index(frozenset(guard.terms))
                self._narrow(site.iterators[n][1], sums[n][1], guard.low, guard.high)
            else:
                # The guard of an inner or a fused split only trims iterations that were added.
                self.regular &= bool(guard and guard.low is None and self._is_split(guard.terms))

    def _narrow(
        self, domain: ir.Domain, offset: Amount, low: Amount | None, high: Amount | None
    ) -> None:
        first, last = self._intervals[domain.var]
        if low is not None and isinstance(start := low + offset, int):
            first = max(first, start)
        elif high is not None and isinstance(end := high + offset, int):
            last = min(last, end - 1)
        else:
            self.regular &= high is not None and same(high + offset, amount(domain.span.extent))
        self._intervals[domain.var] = first, last

    def _is_split(self, terms: list[Term]) -> bool:
        scales = [scale for atom, scale in terms if self._width(atom) > 1]
        numbers = [scale for scale in scales if isinstance(scale, int)]
        return len(terms) > 1 and len(set(numbers)) == len(numbers) and min(numbers, default=1) > 0

    def _is_dense(self, terms: list[Term], reach: float) -> bool:
        """Whether runs of `reach` elements, at each value of the sum, leave no gap."""
        scaled = [(abs(scale), atom) for atom, scale in terms if isinstance(scale, int)]
        if len(scaled) < len(terms):
            return True  # Only a split by a symbolic factor writes such a binding.
        for scale, atom in sorted(scaled, key=lambda each: (each[0], self._width(each[1]))):
            width = self._width(atom)
            if width > 1 and (scale > reach or not self._counts_up(atom)):
                return False
            reach += scale * (width - 1)
        return True

    def _counts_up(self, atom: ir.Expr) -> bool:
        """Whether it is a loop with a known start, or one of the axes that were fused into one."""
        if isinstance(atom, ir.Var):
            return math.isfinite(self._intervals[atom][0])
        return isinstance(atom, ir.Binary) and atom.op in ("FloorDiv", "FloorMod")

    def _width(self, atom: ir.Expr) -> float:
        low, high = self._ranges.bounds(amount(atom))
        return high - low + 1

    def _in_loops(self, index: ir.Expr) -> tuple[list[Term], Amount]:
        """`index` with block iterators replaced by what they are bound to."""
        terms: list[Term] = []
        offset: Amount = 0
        pending: list[Term] = [(index, 1)]
        while pending:
            expr, outer = pending.pop()
            found, rest = linear(expr, self._intervals)
            offset += rest * outer
            for atom, scale in found:
                if atom in self._values:
                    pending.append((self._values[atom], scale * outer))
                else:
                    terms.append((atom, scale * outer))
        return terms, offset


def _interval(axis: Axis) -> Interval:
    return interval_of(axis.start, axis.extent)
