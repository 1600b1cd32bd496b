"""Where the part of a buffer that is held at one time starts, and how large it is."""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from tedd.analysis.memory.references import BLOCKS, INDEX_OF, Level, Reference
from tedd.analysis.nest import is_virtual
from tedd.ir import grammar as ir
from tedd.ir.sums import Amount, Factors, alone, terms_of, total
from tedd.ir.walks import variables


class Window(NamedTuple):
    start: Amount
    extent: int | None


def fixed_by(levels: Iterable[Level], launch: Iterable[Level], scope: str) -> set[ir.Var]:
    """The variables that keep one value while a buffer lives in these loops.

    Threads that share the buffer do not, wherever their loops are, and the others always do.
    """
    is_global, is_shared = scope.startswith("global"), scope.startswith("shared")
    found = set()
    for level in (*levels, *launch):
        if level.thread in BLOCKS:
            shares = is_global
        elif level.thread in INDEX_OF or is_virtual(level.thread):
            shares = is_global or is_shared or (scope == "warp" and level.thread == "threadIdx.x")
        else:
            shares = False
        if not shares:
            found.add(level.var)
    return found


def window_of(users: Sequence[Reference], axis: int, fixed: Collection[ir.Var]) -> Window | None:
    """What `users` need of one axis. None unless the `fixed` variables move them all alike."""
    starts: set[Amount] = set()
    low, high = math.inf, -math.inf
    for user in users:
        if user.indices is None:
            return None
        outer: list[tuple[Factors, int]] = []
        inner: list[tuple[Factors, int]] = []
        for term in terms_of(user.simplified[axis]).items():
            counters = [var for var in variables(*term[0]) if var in user.context.extents]
            held = [var in fixed for var in counters]
            if any(held) and not all(held):
                return None
            (outer if term[0] and all(held) else inner).append(term)
        starts.add(total(outer))
        ends = user.context.ranges.bounds(total(inner))
        low, high = min(low, ends[0]), max(high, ends[1])
    if len(starts) != 1 or not math.isfinite(low):
        return None
    return Window(starts.pop() + int(low), int(high - low) + 1 if math.isfinite(high) else None)


def unknown_start(name: str, axis: int, fixed: Iterable[ir.Var]) -> Amount:
    """A start that may move with any of the `fixed` variables, and with nothing else."""
    moving = tuple(sorted(fixed, key=lambda var: (var.name, var.number)))
    return alone(ir.Opaque("start", f"where {name} starts on axis {axis}", moving))
