"""Buffers as TVMScript declares them, and their fields and methods."""

import ast
from collections.abc import Callable

from tedd.ir import grammar as ir
from tedd.ir.dtypes import bits_of
from tedd.ir.lengths import as_expr, dtype_of, index_dtype, product, stated_offset
from tedd.readers.script import arithmetic
from tedd.readers.script.arithmetic import expression, operation
from tedd.readers.script.layouts import default_layout
from tedd.readers.script.scope import NameTable, Release
from tedd.readers.script.syntax import NeedsPython
from tedd.readers.script.values import (
    Arguments,
    Meaning,
    Scalar,
    Typed,
    as_dtype,
    as_number,
    as_text,
    as_tuple,
    expect,
)

FIELDS = ("data", "shape", "strides", "elem_offset", "dtype", "ty", "buffer", "source")
METHODS = ("vload", "access_ptr", "ptr_to")

_ALIGNMENT = 64


def declared(
    name: str,
    given: Arguments,
    scope: NameTable,
    size: Callable[[Meaning], Meaning],
    *,
    is_laid_out: bool,
) -> ir.Buffer:
    """A buffer with a pointer of its own. `given` starts with the shape, as for `T.Buffer`.

    `size` reads a size that is a string. `is_laid_out`: it has a layout even if none is stated.
    """
    shape = tuple(expression(size(each)) for each in as_tuple(given.need(0, "shape")))
    index = index_dtype(shape)
    strides = [
        scope.visible.get(each) or scope.bind_var(each, index)
        if isinstance(each, str) and each.isidentifier()
        else size(each)
        for each in as_tuple(given.get(3, "strides"))
    ]
    dtype, stated = as_dtype(given.get(1, "dtype") or "float32"), size(given.get(4, "elem_offset"))
    if (skipped := given.get(None, "byte_offset")) is not None:
        stated = operation("FloorDiv", operation("Mul", skipped, 8), bits_of(dtype))
    offset = ir.Int(0, index if shape else "int64") if stated is None else expression(stated, index)
    layout = given.named.get("layout", default_layout(shape) if is_laid_out else None)
    if isinstance(layout, str) and layout != "default":  # Such as Trainium's "PF".
        raise NeedsPython(ast.Constant(layout))
    return ir.Buffer(
        name,
        scope.new_var(name, "handle"),
        dtype,
        shape,
        as_text(given.get(5, "scope") or "global") or "global",
        tuple(expression(each, index) for each in strides),
        stated_offset(offset, shape),
        max(as_number(given.get(6, "align") or 0), 0) or _ALIGNMENT,
        as_number(given.get(7, "offset_factor") or 1),
        tuple(map(expression, as_tuple(given.get(None, "axis_separators")))),
        None if layout in (None, "default") else expect(layout, ir.Opaque, "a layout"),
        tuple(map(expression, as_tuple(given.get(None, "allocated_addr")))),
    )


def address(buffer: ir.Buffer, release: Release) -> ir.Expr:
    """`buffer.data`. Today's buffer is a variable itself, and a call gives its pointer."""
    return ir.Call("buffer_data", (buffer.data,), "handle") if release.has_scalars else buffer.data


def field(owner: Meaning, name: str, release: Release) -> Meaning:
    """One of the `FIELDS`; None if `owner` has no such one."""
    if isinstance(owner, Typed):
        return owner if name == "ty" else None
    buffer = owner.buffer if isinstance(owner, Scalar) else owner
    if not isinstance(buffer, ir.Buffer):
        return dtype_of(owner) if isinstance(owner, ir.Expr) and name == "dtype" else None
    if name == "data":
        return address(buffer, release)
    if name == "elem_offset":
        return buffer.offset or ir.Int(0, index_dtype(buffer.shape))
    return getattr(buffer, name) if name in ("shape", "strides", "dtype") else buffer


def method(buffer: ir.Buffer, name: str, given: Arguments, release: Release) -> ir.Expr:
    """One of the `METHODS`."""
    if name == "ptr_to":
        indices = arithmetic.indices_of(buffer, as_tuple(given.need(0, "indices")))
        return ir.Call("address_of", (arithmetic.load(buffer, indices),), "handle")
    if name == "vload":
        indices = arithmetic.indices_of(buffer, as_tuple(given.need(0, "begin")))
        mask = given.get(None, "predicate")
        return arithmetic.load(buffer, indices, None if mask is None else expression(mask))
    mode, skipped = given.need(0, "access_mask"), given.get(3, "offset") or 0
    bits = ("r" in mode) + 2 * ("w" in mode) if isinstance(mode, str) else as_number(mode)
    whole = product([*buffer.strides[:1], buffer.shape[0]] if buffer.strides else buffer.shape)
    args = (
        ir.Call("type_annotation", (), buffer.dtype),
        address(buffer, release),
        operation("Add", field(buffer, "elem_offset", release), skipped),
        given.get(4, "extent") or operation("Sub", as_expr(whole), skipped),
        bits,
    )
    return ir.Call("tvm_access_ptr", tuple(map(expression, args)), "handle")
