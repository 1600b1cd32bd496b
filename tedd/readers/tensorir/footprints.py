"""The part of a buffer that a use touches over the whole run, as a box of constant bounds."""

from collections.abc import Iterator
from typing import Any, Generic, TypeVar

from tedd.readers.expressions import constant, variables
from tedd.readers.tensorir.accesses import Use
from tedd.readers.tensorir.linear import (
    Amount,
    Key,
    Term,
    amount,
    guards_of,
    is_small,
    is_variable,
    key_of,
    linear,
    same,
)
from tedd.readers.tensorir.nest import Axis, Site

Interval = tuple[int, int]
"""Both ends are included."""

Box = tuple[Interval, ...]

_Item = TypeVar("_Item")

_BITS = 48
_FAR = 2**_BITS - 1
_UNKNOWN = (-_FAR, _FAR)


def whole_box(buffer: Any) -> Box:
    return tuple(_span(0, size) for size in buffer.shape)


def overlap(a: Box, b: Box) -> bool:
    return all(p[0] <= q[1] and q[0] <= p[1] for p, q in zip(a, b, strict=True))


def without(box: Box, cut: Box) -> list[Box]:
    """The pieces of `box` outside `cut`, which overlaps it."""
    pieces = []
    for n, ((low, high), (first, last)) in enumerate(zip(box, cut, strict=True)):
        for side in ((low, first - 1), (last + 1, high)):
            if side[0] <= side[1]:
                pieces.append((*box[:n], side, *box[n + 1 :]))
        box = (*box[:n], (max(low, first), min(high, last)), *box[n + 1 :])
    return pieces


class BoxIndex(Generic[_Item]):
    """Items by box. Unrolled code has thousands, so a search must not try them all."""

    def __init__(self) -> None:
        # By the bit length of the box's row-major span, then by its start in units of that.
        self._cells: dict[int, dict[int, dict[tuple[_Item, Box], None]]] = {}

    def add(self, item: _Item, box: Box) -> None:
        level, key = _place(box)
        self._cells.setdefault(level, {}).setdefault(key, {})[item, box] = None

    def remove(self, item: _Item, box: Box) -> None:
        level, key = _place(box)
        del self._cells[level][key][item, box]
        if not self._cells[level][key]:
            del self._cells[level][key]

    def overlapping(self, box: Box) -> list[tuple[_Item, Box]]:
        return [pair for cell in self._near(box) for pair in cell if overlap(pair[1], box)]

    def _near(self, box: Box) -> Iterator[dict[tuple[_Item, Box], None]]:
        low, high = _row_major(box)
        for level, cells in self._cells.items():
            first, last = (low >> level) - 1, high >> level
            keys = range(first, last + 1) if last - first < len(cells) else cells
            yield from (cells[key] for key in keys if key in cells)


class Footprints:
    """The values that a site's loops and iterators take, and the boxes that follow from them."""

    def __init__(self, site: Site, outer: "Footprints | None") -> None:
        self._site = site
        self._ranges: dict[Any, Interval] = dict(outer._ranges) if outer else {}
        self._values: dict[Any, Any] = dict(outer._values) if outer else {}
        self._ranges |= {loop.axis.key: _range(loop.axis) for loop in site.loops}
        self._axes = site.scope | {axis.key: axis for axis, _ in site.iterators}
        self.regular: bool = outer.regular if outer else True
        """It runs for every combination of its iterators' values, as far as can be seen."""
        if site.op == "block":
            self._bind_iterators()

    def box(self, use: Use) -> Box:
        """A box around all that `use` can touch."""
        box = []
        for (start, extent), size in zip(use.ranges or (), whole_box(use.buffer), strict=True):
            low, high = self._bounds(*linear(start, self._ranges))
            box.append(_clip((low, high + _span(0, extent)[1]), size))
        return tuple(box)

    def fills(self, use: Use) -> bool:
        """Whether `use` touches every element of its box."""
        if not (use.ranges is not None and use.whole and self.regular):
            return False
        used: list[Any] = []
        for (start, extent), size in zip(use.ranges, use.buffer.shape, strict=True):
            terms, offset = linear(start, self._ranges)
            if not all(is_variable(atom) for atom, _ in terms):
                return False
            used += [atom for atom, _ in terms]
            spans = [amount(extent), *(amount(self._axes[atom].extent) for atom, _ in terms)]
            if all(isinstance(n, int) for n in (offset, *spans, *(scale for _, scale in terms))):
                filled = self._is_dense(terms, spans[0])
            else:
                plain = not terms or is_variable(start)
                filled = plain and same(offset, 0) and same(spans[-1], size)
            if not filled:
                return False
        return len(set(used)) == len(used)

    def places(self, use: Use, var: Any) -> set[tuple[int, Key]]:
        """How the loop `var` moves `use`, in each dimension that it does."""
        places = set()
        for dimension, (start, _) in enumerate(use.ranges or ()):
            terms, offset = self._in_loops(start)
            moved = [term for term in terms if var in set(variables(term[0]))]
            if moved:
                places.add((dimension, key_of([*moved, (offset, 1)], {})))
        return places

    def _bind_iterators(self) -> None:
        site = self._site
        sums = [linear(value, self._ranges) for _, value in site.iterators]
        keys = [key_of(terms, site.names) for terms, _ in sums]
        for (axis, value), (terms, offset) in zip(site.iterators, sums, strict=True):
            self._ranges[axis.key] = _clip(self._bounds(terms, offset), _range(axis))
            self._values[axis.key] = value
            self.regular &= self._is_dense(terms, 1)
        atoms = [text for key in keys for text, _ in key]
        self.regular &= len(set(atoms)) == len(atoms)
        for guard in guards_of(site.stmt.predicate, site.scope):
            key = key_of(guard.terms, site.names) if guard else None
            if guard and key in keys:
                n = keys.index(key)
                self._narrow(site.iterators[n][0], sums[n][1], guard.low, guard.high)
            else:
                # The guard of an inner or a fused split only trims iterations that were added.
                self.regular &= bool(guard and guard.low is None and self._is_split(guard.terms))

    def _narrow(self, axis: Axis, offset: Amount, low: Amount, high: Amount) -> None:
        first, last = self._ranges[axis.key]
        if low is not None and isinstance(low + offset, int):
            first = max(first, low + offset)
        elif high is not None and isinstance(high + offset, int):
            last = min(last, high + offset - 1)
        else:
            self.regular &= high is not None and same(high + offset, axis.extent)
        self._ranges[axis.key] = first, last

    def _is_split(self, terms: list[Term]) -> bool:
        scales = [scale for atom, scale in terms if self._width(atom) > 1]
        numbers = [scale for scale in scales if isinstance(scale, int)]
        return len(terms) > 1 and len(set(numbers)) == len(numbers) and min(numbers, default=1) > 0

    def _is_dense(self, terms: list[Term], reach: int) -> bool:
        """Whether runs of `reach` elements, at each value of the sum, leave no gap."""
        if not all(isinstance(scale, int) for _, scale in terms):
            return True  # Only a split by a symbolic factor writes such a binding.
        for scale, width in sorted((abs(scale), self._width(atom)) for atom, scale in terms):
            if width > 1 and (scale > reach or width > 2 * _FAR):
                return False
            reach += scale * (width - 1)
        return True

    def _width(self, atom: Any) -> int:
        low, high = self._atom_bounds(atom)
        return high - low + 1

    def _bounds(self, terms: list[Term], offset: Amount) -> Interval:
        if not all(isinstance(n, int) for n in (offset, *(scale for _, scale in terms))):
            return _UNKNOWN
        ends = [sorted(end * scale for end in self._atom_bounds(atom)) for atom, scale in terms]
        return offset + sum(low for low, _ in ends), offset + sum(high for _, high in ends)

    def _atom_bounds(self, atom: Any) -> Interval:
        kind = type(atom).__name__
        if is_variable(atom):
            return self._ranges[atom]
        if kind not in ("FloorDiv", "FloorMod") or not is_small(atom):
            return _UNKNOWN
        divisor = constant(atom.b)
        if divisor is None or divisor <= 0:
            return 0, _FAR
        if kind == "FloorMod":
            return 0, divisor - 1
        low, high = self._bounds(*linear(atom.a, self._ranges))
        return low // divisor, high if high >= _FAR else high // divisor

    def _in_loops(self, index: Any) -> tuple[list[Term], Amount]:
        """`index` with block iterators replaced by what they are bound to."""
        terms, offset = [], 0
        pending: list[Term] = [(index, 1)]
        while pending:
            expr, outer = pending.pop()
            found, rest = linear(expr, self._ranges)
            offset += rest * outer
            for atom, scale in found:
                if is_variable(atom) and atom in self._values:
                    pending.append((self._values[atom], scale * outer))
                else:
                    terms.append((atom, scale * outer))
        return terms, offset


def _range(axis: Axis) -> Interval:
    return _span(axis.start, axis.extent)


def _span(start: Any, extent: Any) -> Interval:
    first, count = constant(start), constant(extent)
    if first is None:
        return _UNKNOWN
    return first, _FAR if count is None else first + max(count, 1) - 1


def _clip(interval: Interval, limits: Interval) -> Interval:
    low, high = (min(max(end, limits[0]), limits[1]) for end in interval)
    return low, high


def _place(box: Box) -> tuple[int, int]:
    low, high = _row_major(box)
    level = (high - low).bit_length()
    return level, low >> level


def _row_major(box: Box) -> Interval:
    low = high = 0
    for first, last in box:
        low, high = (low << _BITS) + first, (high << _BITS) + last
    return low, high
