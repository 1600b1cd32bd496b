"""A buffer drawn as a grid, with the tile that one round touches."""

import itertools
from collections.abc import Iterator

import numpy as np

from tedd.analysis.memory.planes import Plane
from tedd.analysis.memory.references import Reference
from tedd.analysis.memory.tiles import Held
from tedd.analysis.wording import shape_text
from tedd.ir.printer import size_of
from tedd.ir.values import Array
from tedd.views.memory.sketch import LEADING, Paint, Shape, Stroke, Swatch, Writing, fitted

WIDTH = 200
_SIDE = 192
_TOP = 2 * LEADING + 4
_THINNEST = 12
_LARGEST_CELL = 12
_SMALLEST_CELL = 4
"""Below it, a buffer is drawn to scale, in dots."""
_DOT = 1.5
_EASILY_MISSED = 5
_PAINTS: dict[int, Paint] = {1: "read", 2: "write", 3: "both"}


class Grid:
    def __init__(self, plane: Plane) -> None:
        self.plane = plane
        cell = min(_SIDE / max(plane.rows, plane.pitch), _LARGEST_CELL)
        self.width, self.height = (max(n * cell, _THINNEST) for n in (plane.pitch, plane.rows))
        self.bottom = _TOP + self.height
        self._across = min(plane.pitch, round(self.width / _DOT))
        self._down = min(plane.rows, round(self.height / _DOT))
        self._drawn: dict[tuple[bytes, ...], list[Shape]] = {}

    def frame(self) -> Iterator[Shape]:
        """What is the same in every round."""
        plane, buffer = self.plane, self.plane.holding.buffer
        padding = f" + {plane.pitch - plane.columns}" * (plane.pitch > plane.columns)
        shape = buffer.dtype + shape_text(map(size_of, plane.extents))
        shape = f"{shape[:-1]}{padding}] · {plane.holding.scope}"
        yield Writing(0, LEADING / 2, fitted(buffer.name, WIDTH * 0.9), is_bold=True)
        yield Writing(0, LEADING * 1.5, fitted(shape, WIDTH * 1.1), "quiet", 11)
        yield Swatch(0, _TOP, self.width, self.height, "empty", "line", 0.75)
        if padding:
            left = self.width * plane.columns / plane.pitch
            yield Swatch(left, _TOP, self.width - left, self.height, "padding")

    def tile(self, among: set[Reference], held: Held) -> list[Shape] | None:
        """What these references touch while the `held` loops stay; None if that is unknown."""
        reads, writes = (self.plane.rectangles(kind, among, held) for kind in ("read", "write"))
        if reads is None or writes is None:
            return None
        key = reads.tobytes(), writes.tobytes()
        if key not in self._drawn:
            patches = list(self._patches(self._dots(reads) + 2 * self._dots(writes)))
            self._drawn[key] = [*patches, *self._rules(), *_ring(patches)]
        return self._drawn[key]

    def witness(self, row: int, column: int) -> Iterator[Shape]:
        """An element that is past the end stands just outside the grid."""
        plane = self.plane
        x = min(max((column + 0.5) * self.width / plane.pitch, -4), self.width + 4)
        y = _TOP + min(max((row + 0.5) * self.height / plane.rows, -4), self.height + 4)
        yield Swatch(x - 6, y - 6, 12, 12, "wasted", "error", 1.5)
        yield Stroke(x - 3.5, y - 3.5, x + 3.5, y + 3.5, "error", 1.5)
        yield Stroke(x - 3.5, y + 3.5, x + 3.5, y - 3.5, "error", 1.5)

    def _dots(self, rectangles: Array) -> Array:
        """1 for each dot of which any element is touched."""
        scale = [self._down / self.plane.rows] * 2 + [self._across / self.plane.pitch] * 2
        scaled = rectangles * scale
        top, left = (np.floor(scaled[:, n] + 1e-9).astype(int) for n in (0, 2))
        bottom, right = (np.ceil(scaled[:, n] - 1e-9).astype(int) for n in (1, 3))
        bottom, right = np.maximum(bottom, top + 1), np.maximum(right, left + 1)
        edges = np.zeros((self._down + 2, self._across + 2), int)
        for rows, columns, sign in (
            *((top, left, 1), (bottom, right, 1)),
            *((top, right, -1), (bottom, left, -1)),
        ):
            np.add.at(edges, (rows, columns), sign)
        return np.asarray(edges.cumsum(0).cumsum(1)[:-2, :-2] > 0, np.int8)

    def _patches(self, dots: Array) -> Iterator[Swatch]:
        wide, high = self.width / self._across, self.height / self._down
        for top, bottom in _stretches((dots[1:] != dots[:-1]).any(axis=1)):
            row = dots[top]
            for left, right in _stretches(row[1:] != row[:-1]):
                if paint := _PAINTS.get(int(row[left])):
                    size = (right - left) * wide, (bottom - top) * high
                    yield Swatch(left * wide, _TOP + top * high, *size, paint)

    def _rules(self) -> Iterator[Stroke]:
        plane = self.plane
        wide, high = self.width / plane.pitch, self.height / plane.rows
        if min(wide, high) >= _SMALLEST_CELL:
            for n in range(1, plane.pitch):
                yield Stroke(n * wide, _TOP, n * wide, self.bottom, "line", 0.3)
            for n in range(1, plane.rows):
                yield Stroke(0, _TOP + n * high, self.width, _TOP + n * high, "line", 0.3)


def _stretches(differs: Array) -> Iterator[tuple[int, int]]:
    """The stretches of equal neighbours, given where one differs from the next."""
    return itertools.pairwise([0, *(np.flatnonzero(differs) + 1).tolist(), len(differs) + 1])


def _ring(patches: list[Swatch]) -> Iterator[Swatch]:
    if patches:
        left, top = min(p.x for p in patches), min(p.y for p in patches)
        width = max(p.x + p.width for p in patches) - left
        height = max(p.y + p.height for p in patches) - top
        if max(width, height) <= _EASILY_MISSED:
            yield Swatch(left - 3, top - 3, width + 6, height + 6, None, patches[0].fill)
