"""What a layout of tirx means: the thread and the cell of each element, as expressions."""

import math

from tedd.ir import grammar as ir
from tedd.ir.layouts import MEMORY_AXIS, fields_of, iterators_of
from tedd.ir.lengths import Length, as_expr, combined, constant
from tedd.ir.ranges import Ranges
from tedd.ir.sums import as_length

_THREAD_AXES: dict[str, tuple[int, ir.ThreadGroup]] = {
    "laneid": (1, "warp"),
    "tid_in_wg": (1, "warpgroup"),
    "wid_in_wg": (32, "warpgroup"),
    "tx": (1, "block"),
    "warpid": (32, "block"),
    "wgid": (128, "block"),
}
"""For each, the threads that one step along it passes, and what it counts within."""
_GROUPS: tuple[ir.ThreadGroup, ...] = ("warp", "warpgroup", "block")
_COPY = ir.Var("copy", "int32")

_Digits = list[tuple[int, int, str]]


def arrangement_of(buffer: ir.Buffer) -> ir.Arrangement | None:
    """None if it has no layout of constants that fits its shape, over threads and memory alone."""
    shape, outer = [constant(extent) or 0 for extent in buffer.shape], fields_of(buffer.layout)
    tile = fields_of(outer.get("tile_layout", buffer.layout))
    shard, replica = _covering(_digits(tile.get("shard")), shape), _digits(tile.get("replica"))
    if shard is None or replica is None:
        return None
    axes = tuple(ir.Var(f"i{n}", "int32") for n in range(len(shape)))
    flat: Length = 0
    for axis, extent in zip(axes, shape, strict=True):
        flat = combined("Add", combined("Mul", flat, extent), axis if extent > 1 else 0)
    offsets = tile["offset"].operands if "offset" in tile else ()
    places: dict[str, Length] = {e.key: e.value for e in offsets if isinstance(e, ir.Entry)}
    for index, digits in ((flat, shard), (_COPY, replica)):
        for n, (extent, stride, name) in enumerate(digits):
            digit = combined(
                "FloorMod", combined("FloorDiv", index, _count(digits[n + 1 :])), extent
            )
            places[name] = combined("Add", places.get(name, 0), combined("Mul", digit, stride))
    cell = places.pop(MEMORY_AXIS, 0)
    if not places.keys() <= _THREAD_AXES.keys():
        return None
    thread: Length = 0
    for name, place in places.items():
        thread = combined("Add", thread, combined("Mul", place, _THREAD_AXES[name][0]))
    extents = zip((*axes, _COPY), (*shape, _count(replica)), strict=True)
    ranges = Ranges({var: (0, extent - 1) for var, extent in extents})
    place, owner = (as_expr(as_length(ranges.simplified(as_expr(e)))) for e in (cell, thread))
    if "tile_layout" in outer:
        place = _swizzled(place, {key: constant(value) or 0 for key, value in outer.items()})
    groups = [_THREAD_AXES[name][1] for name in places]
    among: ir.ThreadGroup = max(groups, key=_GROUPS.index) if groups else "block"
    return ir.Arrangement(
        buffer, axes, place, _COPY, _count(replica), among, owner if places else None
    )


def cells_taken(buffer: ir.Buffer) -> int | None:
    """The elements that one thread, or the memory, must have room for. None if it is not known."""
    if arrangement_of(buffer) is None:
        return None
    tile = fields_of(fields_of(buffer.layout).get("tile_layout", buffer.layout))
    shard = _covering(_digits(tile["shard"]), [constant(each) or 0 for each in buffer.shape])
    digits = [*(shard or ()), *(_digits(tile["replica"]) or ())]
    return 1 + sum((extent - 1) * stride for extent, stride, name in digits if name == MEMORY_AXIS)


def _digits(listed: ir.Expr | None) -> _Digits | None:
    found = []
    for size, step, name in iterators_of(listed) if listed else ():
        extent, stride = constant(size), constant(step)
        if extent is None or stride is None:
            return None
        found.append((extent, stride, name))
    return found if listed else None


def _covering(digits: _Digits | None, shape: list[int]) -> _Digits | None:
    """A layout of fewer elements, such as one period of a swizzle, goes on along its first axis."""
    if (
        not digits
        or not 0 < _count(digits) <= math.prod(shape)
        or math.prod(shape) % _count(digits)
    ):
        return None
    (extent, stride, name), *rest = digits
    return [(extent * math.prod(shape) // _count(digits), stride, name), *rest]


def _count(digits: _Digits) -> int:
    return math.prod(extent for extent, _, _ in digits)


def _swizzled(cell: ir.Expr, bits: dict[str, int]) -> ir.Expr:
    """Some bits of the address, above those of a piece that stays together, flip some others."""
    low, high = bits["per_element"], bits["per_element"] + bits["atom_len"]
    source, target = (high, low) if bits["swizzle_inner"] else (low, high)
    taken = combined("FloorMod", combined("FloorDiv", cell, 1 << source), 1 << bits["swizzle_len"])
    return ir.Binary("BitwiseXor", cell, as_expr(combined("Mul", taken, 1 << target)), "int32")
