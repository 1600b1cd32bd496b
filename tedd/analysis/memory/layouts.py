"""A layout worked out for every element of its tile."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from tedd.analysis.tile_figures import GROUP_THREADS
from tedd.ir import grammar as ir
from tedd.ir.lengths import constant
from tedd.ir.values import Array, Values

_MOST_PLACES = 1 << 22


@dataclass(frozen=True, eq=False)
class Placed:
    """Each array has the shape of the tile."""

    layout: ir.Arrangement
    cells: Array
    threads: Array | None
    """With the copies of an element on one more axis, the last."""

    @property
    def is_plain(self) -> bool:
        """It is in memory, in row-major order with no gaps."""
        in_order = np.array_equal(self.cells.ravel(), np.arange(self.cells.size))
        return self.threads is None and in_order

    def element_at(self, cell: int, thread: int) -> tuple[int, ...]:
        """Empty if none is there. `thread` is counted in its block."""
        is_there = self.cells == cell
        if self.threads is not None:
            own = thread % GROUP_THREADS.get(self.layout.among, thread + 1)
            is_there = is_there & (self.threads == own).any(axis=-1)
        return tuple(map(int, np.argwhere(is_there)[0])) if is_there.any() else ()


@functools.lru_cache(maxsize=32)
def placed(layout: ir.Arrangement) -> Placed | None:
    """None if it has variables of the kernel in it, or is too large."""
    shape = (*(constant(extent) or 0 for extent in layout.buffer.shape), layout.copies)
    if len(shape) != len(layout.axes) + 1 or not 0 < math.prod(shape) <= _MOST_PLACES:
        return None
    indices = np.ix_(*map(np.arange, shape))
    values = Values(dict(zip((*layout.axes, layout.copy), indices, strict=True)))
    cells, threads = values.of(layout.cell), layout.thread and values.of(layout.thread)
    if cells is None or (layout.thread and threads is None):
        return None
    spread = None if threads is None else np.broadcast_to(threads, shape)
    return Placed(layout, np.broadcast_to(cells, shape)[..., 0], spread)
