"""How the layouts of tirx and of TileLang are written. The IR keeps each as an opaque node."""

from collections.abc import Callable

from tedd.ir import grammar as ir
from tedd.ir.lengths import Length, constant
from tedd.ir.ranges import same
from tedd.ir.sums import amount, multiplied

MEMORY_AXIS = "m"
"""That of tirx along which elements have addresses, and not other threads."""

_Write = Callable[[Length], str]


def fields_of(node: ir.Expr | None) -> dict[str, ir.Expr]:
    held = node.contents if isinstance(node, ir.Opaque) else ()
    return {entry.key: entry.value for entry in held if isinstance(entry, ir.Entry)}


def layout_text(layout: ir.Opaque, write: _Write) -> str | None:
    """Such as "(32, 2):(1@laneid, 1)". None for what is no layout that we know."""
    match layout.kind, fields_of(layout):
        case "TileLayout", {"shard": shard, "replica": replica, "offset": offset}:
            copies = [f"R{_strided(replica, write)}"] * bool(replica.operands)
            moves = (f"{write(e.value)}@{e.key}" for e in offset.operands if type(e) is ir.Entry)
            return " + ".join([_strided(shard, write), *copies, *moves])
        case "ComposeLayout", {"tile_layout": tile, "swizzle_inner": inner, **rest}:
            bits = [write(rest[k]) for k in ("per_element", "swizzle_len", "atom_len") if k in rest]
            outer = ["outer"] * (not constant(inner))
            return f"swizzle({', '.join(bits + outer)}) of {write(tile)}"
        case "Layout", {"forward_vars": axes, "forward_index": index}:
            return f"{write(axes)} at {write(index)}"
        case "Fragment", {"forward_vars": axes, "forward_index": index, "forward_thread": thread}:
            return f"{write(axes)} at {write(index)} of thread {write(thread)}"
    return None


def iterators_of(listed: ir.Expr) -> list[tuple[ir.Expr, ir.Expr, str]]:
    """The extent, the stride and the axis of each."""
    found = []
    for each in listed.operands:
        match fields_of(each):
            case {"extent": extent, "stride": stride, "axis": axis}:
                name = fields_of(axis).get("name")
                found.append((extent, stride, name.value if isinstance(name, ir.Text) else "?"))
    return found


def _strided(listed: ir.Expr, write: _Write) -> str:
    iterators = iterators_of(listed)
    extents = (write(extent) for extent, _, _ in iterators)
    strides = (write(n) + f"@{axis}" * (axis != MEMORY_AXIS) for _, n, axis in iterators)
    return f"({', '.join(extents)}):({', '.join(strides)})"


def is_row_major(buffer: ir.Buffer) -> bool:
    """Whether it has no layout, or one that means the same, as tirx gives it unasked."""
    match fields_of(buffer.layout):
        case {"shard": shard, "replica": ir.Items([]), "offset": ir.Items([])}:
            iterators = iterators_of(shard)
            sizes = [amount(extent) for extent, _, _ in iterators]
            return all(
                axis == MEMORY_AXIS and same(amount(stride), multiplied(sizes[n + 1 :]))
                for n, (_, stride, axis) in enumerate(iterators)
            )
    return buffer.layout is None
