"""The layouts of tirx's buffers, and the views that are written as methods of a buffer."""

import ast
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from tedd.ir import grammar as ir
from tedd.ir.dtypes import bits_of
from tedd.ir.layouts import MEMORY_AXIS, fields_of
from tedd.ir.lengths import as_expr, constant, product
from tedd.readers.script.arithmetic import expression, operation
from tedd.readers.script.syntax import NeedsPython, Unreadable
from tedd.readers.script.values import (
    Arguments,
    Meaning,
    as_dtype,
    as_number,
    as_tuple,
    expect,
    record,
)

KINDS = ("TileLayout", "ComposeLayout")
VIEWS = ("view", "local", "permute", "partition")

_THREAD_AXES = ("laneid", "warpid", "wgid", "tid_in_wg", "wid_in_wg", "tx", "bx", "by", "bz")
_Evaluate = Callable[[ast.expr], Meaning]


def _iterator(extent: Meaning, stride: Meaning, axis: str) -> ir.Opaque:
    fields = {"extent": expression(extent), "stride": expression(stride)}
    return record("Iter", {**fields, "axis": record("Axis", {"name": axis})})


def _tiled(shard: Sequence[Meaning], replica: Sequence[Meaning], offset: Meaning) -> ir.Opaque:
    return record(
        "TileLayout", {"shard": tuple(shard), "replica": tuple(replica), "offset": offset}
    )


def _row_major(shape: Sequence[ir.Expr]) -> list[ir.Expr]:
    strides: list[ir.Expr] = []
    stride: Meaning = 1
    for size in reversed(shape):
        strides.append(expression(stride))
        stride = operation("Mul", stride, size)
    return strides[::-1]


def default_layout(shape: Sequence[ir.Expr]) -> ir.Opaque:
    pairs = zip(shape, _row_major(shape), strict=True)
    return _tiled([_iterator(size, stride, MEMORY_AXIS) for size, stride in pairs], (), {})


def tile_layout(spec: ast.expr, value: _Evaluate) -> ir.Opaque:
    """Such as `T.S[(32, 2):(1 @ Axis.laneid, 1)] + T.R[4:8] + 2 @ Axis.warpid`."""
    parts: dict[str, list[Meaning]] = {"S": [], "R": []}
    offset: dict[str, Meaning] = {}
    for term in _summands(spec):
        match term:
            case ast.Subscript(
                ast.Attribute(_, ("S" | "R") as part) | ast.Name(("S" | "R") as part),
                ast.Slice(ast.expr() as extents, ast.expr() as strides),
            ):
                steps = strides.elts if isinstance(strides, ast.Tuple) else [strides]
                sizes = as_tuple(value(extents))
                if len(sizes) != len(steps):
                    raise NeedsPython(term)
                for size, step in zip(sizes, steps, strict=True):
                    parts[part].append(_iterator(size, *_on_axis(step, value)))
            case ast.Subscript(ast.Attribute(_, "S") | ast.Name("S"), extents):
                shape = tuple(map(expression, as_tuple(value(extents))))
                parts["S"] += fields_of(default_layout(shape))["shard"].operands
            case _:
                distance, axis = _on_axis(term, value)
                offset[axis] = expression(operation("Add", offset.get(axis, 0), distance))
    return _tiled(parts["S"], parts["R"], offset)


def _summands(node: ast.expr) -> Iterator[ast.expr]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        yield from _summands(node.left)
        yield from _summands(node.right)
    else:
        yield node


def _on_axis(node: ast.expr, value: _Evaluate) -> tuple[Meaning, str]:
    match node:
        case ast.BinOp(amount, ast.MatMult(), ast.Attribute(_, axis) | ast.Name(axis)):
            return value(amount), axis
    return value(node), MEMORY_AXIS


def composed_layout(given: Arguments) -> ir.Opaque:
    names = ("per_element", "swizzle_len", "atom_len")
    fields = {name: as_number(given.need(n, name)) for n, name in enumerate(names)}
    mask = operation("Sub", operation("LShift", 1, fields["swizzle_len"]), 1)
    derived = {
        "swizzle_inner": given.get(4, "swizzle_inner") is not False,
        "inner_mask": mask,
        "outer_mask": operation("LShift", mask, fields["atom_len"]),
    }
    return record("ComposeLayout", {**fields, **derived, "tile_layout": given.need(3)})


def _iterators(buffer: ir.Buffer, part: str) -> Sequence[ir.Expr]:
    found = fields_of(buffer.layout).get(part)
    return found.operands if found else ()


def _own_size(parent: ir.Buffer, *, dense: bool) -> ir.Expr:
    """The elements that one thread holds: with the gaps between them, unless `dense`."""
    size: Meaning = 1
    for each in map(fields_of, (*_iterators(parent, "shard"), *_iterators(parent, "replica"))):
        axis = fields_of(each["axis"])["name"]
        if isinstance(axis, ir.Text) and axis.value not in _THREAD_AXES:
            reach = operation("Mul", operation("Sub", each["extent"], 1), each["stride"])
            size = (
                operation("Mul", size, each["extent"]) if dense else operation("Add", size, reach)
            )
    return expression(size)


def _recounted(count: ir.Expr, old: str, new: str) -> ir.Expr:
    """So many elements of one dtype, as a number of those of another."""
    ours, theirs = bits_of(old) or 1, bits_of(new) or 1
    if theirs > ours:
        return expression(operation("FloorDiv", count, theirs // ours))
    return expression(operation("Mul", count, ours // theirs))


def _completed(shape: Sequence[ir.Expr], whole: Sequence[ir.Expr]) -> tuple[ir.Expr, ...]:
    """A size of -1 is whatever the others leave of `whole`."""

    def left() -> ir.Expr:
        others = as_expr(product([size for size in shape if constant(size) != -1]))
        return expression(operation("FloorDiv", as_expr(product(whole)), others))

    return tuple(left() if constant(size) == -1 else size for size in shape)


def viewed(parent: ir.Buffer, method: str, given: Arguments) -> ir.Buffer:
    """`parent` as one of the `VIEWS` shows it, still under its own name."""
    stated = given.get(None, "layout")
    layout = parent.layout if stated is None else expect(stated, ir.Opaque, "a layout")
    is_default = stated is None and parent.layout is default_layout(parent.shape)
    strides, dtype, offset = parent.strides, parent.dtype, parent.offset
    if method == "view" and isinstance(given.get(0), str) and parent.shape:
        dtype = as_dtype(given.get(0))
        shape = (*parent.shape[:-1], _recounted(parent.shape[-1], parent.dtype, dtype))
        offset = offset and _recounted(offset, parent.dtype, dtype)
    elif method == "permute":
        order = [as_number(axis) for axis in given.listed]
        if sorted(order) != list(range(len(parent.shape))):
            raise Unreadable(f"{given.name} does not name each axis of {parent.name} once")
        shape, shard = tuple(parent.shape[n] for n in order), _iterators(parent, "shard")
        if len(shard) == len(order):
            rest = _iterators(parent, "replica"), fields_of(parent.layout)["offset"]
            layout, is_default = _tiled([shard[n] for n in order], *rest), False
    elif method == "partition":
        counts = tuple(map(expression, as_tuple(given.need(0, "num_tiles"))))
        pairs = zip(parent.shape, counts, strict=False)
        tile = [expression(operation("FloorDiv", size, count)) for size, count in pairs]
        inner = _row_major(parent.shape)
        outer = (expression(operation("Mul", *pair)) for pair in zip(tile, inner, strict=False))
        shape, strides = (*counts, *tile), (*outer, *inner)
    else:
        shape = _completed(tuple(map(expression, given.listed)), parent.shape)
        if method == "local":
            shape = shape or (_own_size(parent, dense=stated is not None),)
            is_default = stated is None
    layout = default_layout(shape) if is_default else layout
    address = parent.address if parent.scope == "tmem" else ()
    view = replace(parent, shape=shape, dtype=dtype, strides=strides, offset=offset)
    return replace(view, layout=layout, address=address)
