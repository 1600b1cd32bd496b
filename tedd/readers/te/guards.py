"""Which loops a bounds guard is sure to test. TVM simplifies it away from the others."""

import math
from typing import NamedTuple

from tedd.ir import grammar as ir
from tedd.ir.lengths import Length
from tedd.ir.sums import amount, common_divisor, terms_of
from tedd.readers.te.axes import Axes, Derivation
from tedd.readers.tir.table import Ref


class _Test(NamedTuple):
    """A test of `... + stride * loop + ...` against a bound, as one itervar sees it."""

    grain: int | None
    """A number that divides the bound and all outer terms; None if the bound is symbolic."""
    stride: int = 1
    reach: float = math.inf
    """Loops with a stride of at least this are not part of the tested value."""


def guarded_loops(axes: Axes, op_axes: list[Ref], range_of: dict[Ref, Ref]) -> set[int]:
    """Positions of the guarded loops. `range_of` gives the Range of each loop variable."""
    moving = [axis for axis in op_axes if not isinstance(axes.mins[axes.position[axis]], int)]
    guards = {axes.position[axis]: _overrun(axes, axis, range_of) for axis in moving}
    if not any(guards.values()) and not any(axes.tails.values()):
        return set()
    for step in axes.steps:
        if step.kind == "Split":
            outer, inner = step.targets
            guards[inner] = guards.get(step.sources[0], []) + _tail(axes, step)
            scale = axes.extents[inner]
            if isinstance(scale, int):
                guards[outer] = [g._replace(stride=g.stride * scale) for g in guards[inner]]
        elif step.kind == "Fuse" and isinstance(scale := axes.extents[step.sources[1]], int):
            high, low = (guards.get(n, []) for n in step.sources)
            guards[step.targets[0]] = [
                *(g._replace(grain=g.grain and g.grain * scale) for g in high if g.stride == 1),
                *(g._replace(reach=min(g.reach, g.stride * scale)) for g in low),
            ]
    return {n for n in axes.loops for guard in guards.get(n, ()) if _tests(guard, axes.extents[n])}


def _tests(guard: _Test, extent: Length | None) -> bool:
    if extent == 1 or guard.stride >= guard.reach:
        return False
    if guard.grain is None or not isinstance(extent, int):
        return True
    return extent * guard.stride > 0 and guard.grain % (guard.stride * extent) != 0


def _tail(axes: Axes, split: Derivation) -> list[_Test]:
    nodes = axes.lift.nodes
    if not axes.tails[split.node] or nodes.ref(split.node, "disable_predication"):
        return []
    whole, inner = axes.extents[split.sources[0]], axes.extents[split.targets[1]]
    if isinstance(whole, int) and isinstance(inner, int):
        return [_Test(whole)]
    return [_Test(None)]


def _overrun(axes: Axes, axis: Ref, range_of: dict[Ref, Ref]) -> list[_Test]:
    """The guard that a stage inherits when its consumer's tail pushes it past its own shape."""
    lift, nodes = axes.lift, axes.lift.nodes
    start, extent = axes.mins[axes.position[axis]], axes.extents[axes.position[axis]]
    if not isinstance(start, ir.Expr) or not isinstance(extent, int) or extent == 1:
        return []
    declared = nodes.integer(nodes.ref(nodes.ref(axis, "dom"), "extent"))
    if declared is None:
        return []
    # Only a plain sum of loops is sure to reach its bound.
    whole, last = amount(start), 0
    for factors, scale in terms_of(whole).items():
        loop = lift.variables.get(factors[0], 0) if len(factors) == 1 else 0
        rounds = nodes.integer(nodes.ref(range_of.get(loop, 0), "extent"))
        if factors and rounds is None:
            return []
        last += max(scale, 0) * ((rounds or 0) - 1) if factors else scale
    return [_Test(math.gcd(declared, common_divisor(whole)))] if last + extent > declared else []
