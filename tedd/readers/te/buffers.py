"""The buffer that lowering gives each tensor: its scope, its region and its bytes."""

import dataclasses
import math
from typing import NamedTuple

from tedd.analysis.nest import Nest, is_launched, is_virtual
from tedd.model.schedule import Kind, Path, Size, Tensor
from tedd.readers.te.axes import Axes, size_term
from tedd.readers.te.nodes import Ref
from tedd.readers.te.ops import Op, Output
from tedd.readers.te.printer import Printer


class Surroundings(NamedTuple):
    """What the loops around a stage mean for its buffer."""

    scope: str = "global"
    """The scope that TVM gives where none is set. The innermost real thread decides it."""
    copying: tuple[Path, ...] = ()
    """Virtual threads and vectorized loops, which can each need a copy of it."""


def surroundings(nest: Nest) -> dict[Path | None, Surroundings]:
    """The surroundings of whatever is attached at each loop."""
    found: dict[Path | None, Surroundings] = {None: Surroundings()}
    for loop, outer in nest.parent.items():
        itervar = nest.schedule.itervar(loop)
        around = found[outer]
        if itervar.thread and is_launched(itervar):
            is_block = itervar.thread.startswith("blockIdx")
            around = around._replace(scope="shared" if is_block else "local")
        if is_virtual(itervar.thread) or itervar.kind == Kind.VECTORIZED:
            around = around._replace(copying=(*around.copying, loop))
        found[loop] = around
    return found


def declared(printer: Printer, output: Output) -> Tensor:
    """The tensor with no buffer of its own."""
    return Tensor(output.name, tuple(map(printer.size, output.shape)), output.dtype)


def allocated(
    tensor: Tensor, scope: str, region: list[Size], padded: list[Size], copies: dict[str, int]
) -> Tensor:
    """`tensor` in a buffer of the extents `padded`, times each number of `copies`."""
    if None in region:
        return Tensor(tensor.name, tensor.shape, tensor.dtype, scope)
    count = math.prod(n for n in padded if isinstance(n, int)) * math.prod(copies.values())
    size = -(-count * _bits(tensor.dtype) // 8)
    symbols = [size_term(extent) for extent in padded if isinstance(extent, str)]
    factors = [text if precedence else f"({text})" for text, precedence in symbols]
    notes = [f"aligned to [{', '.join(map(str, padded))}]"] if padded != region else []
    return Tensor(
        tensor.name,
        tensor.shape,
        tensor.dtype,
        scope,
        tuple(region),
        bytes=None if symbols or size < 0 else size,
        bytes_formula=" * ".join([*factors, str(size)]) if symbols else None,
        size_notes=(*notes, *copies),
    )


def region_of(op: Op, axes: Axes) -> list[Size]:
    """The extents that a compute op fills at one time, in its physical layout."""
    transforms = [step.targets for step in axes.steps if step.kind == "Transform"]
    positions = transforms[-1] if transforms else [axes.position[axis] for axis in op.axes]
    return [axes.extents[n] for n in positions]


def scan_regions(printer: Printer, op: Op, bounds: dict[Ref, Ref]) -> list[list[Size]]:
    """The extents held of each state of a scan: every step so far, of the part that is read."""
    nodes = printer.nodes

    def end(axis: Ref, which: str) -> Size:
        return printer.size(nodes.ref(bounds.get(axis, 0), which))

    first, steps = (end(nodes.ref(op.node, "scan_axis"), which) for which in ("min", "extent"))
    spatial = (end(axis, "extent") for axis in nodes.refs(op.node, "spatial_axis_"))
    time: Size = None
    if isinstance(first, int) and isinstance(steps, int):
        time = first + steps
    elif first is not None and steps is not None:
        time = f"{steps} + {first}"
    return [[time, *(next(spatial, None) for _ in output.shape[1:])] for output in op.outputs]


def widened(tensor: Tensor) -> Tensor:
    """Lowering may hold bfloat16 as float32 in a buffer of its own."""
    if tensor.region is None or not tensor.dtype.startswith("bfloat16"):
        return tensor
    notes = (*tensor.size_notes, "may be widened to float32")
    return dataclasses.replace(tensor, at_least=True, size_notes=notes)


def aligned(op: Op, axes: Axes, region: list[Size]) -> list[Size]:
    """`region` with the padding that storage_align adds. Padded dimensions merge into one."""
    nodes = axes.printer.nodes
    padded = list(region)
    for dim in reversed(range(min(len(op.axes), len(region)))):
        attributes = axes.attributes.get(axes.position[op.axes[dim]], 0)
        if factor := nodes.ref(attributes, "dim_align_factor"):
            offset = nodes.ref(attributes, "dim_align_offset")
            inner = padded[dim + 1 :]
            stride = math.prod(n for n in inner if isinstance(n, int))
            if any(isinstance(n, str) for n in inner):
                row = " * ".join(f"({n})" for n in inner)
                padded[dim + 1 :] = [f"{row} + ({offset} - {row}) % {factor}"]
            elif (offset - stride) % factor:
                padded[dim + 1 :] = [stride + (offset - stride) % factor]
    return padded


def dependencies(op: Op, axes: Axes) -> set[Ref]:
    """The variables, of outer loops too, that the values of a compute op depend on."""
    printer, nodes = axes.printer, axes.printer.nodes
    used = printer.variables(nodes.refs(op.node, "body"))
    starts = [
        nodes.ref(axes.ranges[axes.position[axis]], "min")
        for axis in op.axes
        if nodes.ref(axis, "var") in used
    ]
    return used | printer.variables(starts)


def _bits(dtype: str) -> int:
    """The bits that one element takes in memory."""
    scalar, _, lanes = dtype.rpartition("x")
    if not (scalar and lanes.isdigit()):
        scalar, lanes = dtype, "1"
    digits = scalar[len(scalar.rstrip("0123456789")) :]
    width = 64 if scalar == "handle" else int(digits or 8)
    return (8 if scalar == "uint1" else width) * int(lanes)
