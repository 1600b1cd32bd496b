"""The reads of a memory that do not get what they mean to."""

from collections.abc import Mapping

import numpy as np

from tedd.analysis.results.actions import Holder
from tedd.analysis.results.cells import Cells
from tedd.analysis.results.fingerprints import UNKNOWN, fingerprints
from tedd.analysis.results.spread import written_unseen
from tedd.ir.values import Array


def unwritten_reads(cells: Cells) -> Array:
    """Where the sample cannot tell, arithmetic does, for the first and the last such cell."""
    found = ~cells.is_write & (cells.previous < 0)
    unsure = np.flatnonzero(found & ~cells.is_sure)
    found[unsure] = False
    for place in {*unsure[:1], *unsure[-1:]}:
        found[place] = not written_unseen(cells, place)
    return np.asarray(found)


def stale_reads(cells: Cells, followed: Mapping[Holder, Cells]) -> Array:
    """Their cell holds another element, and not one that is known to have the same value."""
    found = cells.is_stale.copy()
    reads = np.flatnonzero(found & (cells.meant >= 0))
    old, new = (
        fingerprints(cells, each[reads], followed) for each in (cells.meant, cells.previous)
    )
    found[reads[(old == new) & (old != UNKNOWN)]] = False
    return found
