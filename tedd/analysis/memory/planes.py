"""A buffer as rows and columns, and the rectangles in it that some rounds touch."""

import math
from collections.abc import Sequence

import numpy as np

from tedd.analysis.memory.addresses import (
    address_of,
    expr_of,
    flattened,
    held_strides,
    strides_of,
    variables_in,
)
from tedd.analysis.memory.costs import SOME_SIZE, sized
from tedd.analysis.memory.references import Holding, Reference
from tedd.analysis.memory.tiles import Held, merged, runs_of, summands_of
from tedd.ir.dtypes import bits_of
from tedd.ir.lengths import constant
from tedd.ir.sums import Amount, amount
from tedd.ir.values import Array, Values
from tedd.model.memory import AccessKind


class Plane:
    """The last axis gives the columns, and all others the rows. A symbolic size is assumed."""

    def __init__(self, holding: Holding, users: Sequence[Reference], *, as_declared: bool) -> None:
        self.holding = holding
        held = None if as_declared or holding.unknown else holding.region
        if held and not all(isinstance(amount(size), int) for size in held):
            held = None
        self.extents = held or holding.buffer.shape
        """The part that is held at one time, or else the whole."""
        self._sizes = [max(_number(amount(size)), 1) for size in self.extents]
        strides = held_strides(holding, holding.alignment) if held else strides_of(self._sizes, {})
        self.columns = self._sizes[-1] if self._sizes else 1
        is_plain = len(strides) < 2 or strides[-1] != 1
        self.pitch = self.columns if is_plain else max(_number(strides[-2]), self.columns)
        """Columns, with those of the padding."""
        elements = max(map(lambda n, s: n * _number(s), self._sizes, strides), default=1)
        self.rows = max(-(-elements // self.pitch), 1)
        self.bits = math.prod(self._sizes) * bits_of(holding.buffer.dtype)
        self._users = [
            (each, summands_of(sized(each, address_of(each) if held else flattened(each, strides))))
            for each in users
            if each.indices is not None
        ]
        self._unknown = [each for each in users if each.indices is None]

    def rectangles(self, kind: AccessKind, among: set[Reference], held: Held) -> Array | None:
        """Rows of top, bottom, left and right, the second of each pair being past the end."""
        pieces = [
            runs_of(each.context, summands, held)
            for each, summands in self._users
            if each.kind == kind and each in among
        ]
        known = [piece for piece in pieces if piece is not None]
        if len(known) < len(pieces) or not among.isdisjoint(self._unknown):
            return None
        runs = merged([np.zeros((0, 2), np.int64), *known]).clip(0, self.rows * self.pitch)
        (top, left), (last, end) = divmod(runs[:, 0], self.pitch), divmod(runs[:, 1], self.pitch)
        # A run is the rest of a row, then whole rows, then the start of one more.
        zeros, whole = np.zeros_like(top), np.full_like(top, self.pitch)
        parts = np.concatenate(
            [
                np.stack([top, top + 1, left, np.where(last > top, whole, end)], axis=1),
                np.stack([top + 1, last, zeros, whole], axis=1),
                np.stack([np.maximum(last, top + 1), last + 1, zeros, end], axis=1),
            ]
        )
        return np.asarray(parts[(parts[:, 0] < parts[:, 1]) & (parts[:, 2] < parts[:, 3])])

    def place(self, element: Sequence[int]) -> tuple[int, int] | None:
        """The row and column of an element of the declared buffer, which may be past its end."""
        # Where a size is symbolic, the grid's is not the one at which the element was found.
        is_assumed = any(constant(size) is None for size in self.extents)
        if is_assumed or not element or len(element) != len(self._sizes):
            return None
        rows = (index * math.prod(self._sizes[n + 1 : -1]) for n, index in enumerate(element[:-1]))
        return sum(rows), element[-1]


def _number(size: Amount) -> int:
    expr = expr_of(size)
    value = Values(dict.fromkeys(variables_in(expr), SOME_SIZE)).of(expr)
    return SOME_SIZE if value is None else int(value)
