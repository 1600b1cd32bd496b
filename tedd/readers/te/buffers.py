"""The buffer that lowering gives each tensor: its scope, its region and its bytes."""

from typing import NamedTuple

from tedd.analysis.buffers import sized
from tedd.analysis.nest import Nest, is_launched, is_virtual
from tedd.ir import grammar as ir
from tedd.ir.lengths import Length, as_expr, combined, length_of, product
from tedd.ir.walks import variables
from tedd.model.schedule import Kind, Path, Tensor
from tedd.readers.te.axes import Axes
from tedd.readers.te.lifter import TeLifter
from tedd.readers.te.ops import Op
from tedd.readers.tir.table import Ref

Extents = list[Length | None]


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


def declared(lift: TeLifter, output: ir.Buffer, scope: str) -> Tensor:
    """The tensor with no buffer of its own."""
    shape = tuple([lift.size(length_of(size)) for size in output.shape])
    return Tensor(output.name, shape, output.dtype, scope)


def allocated(
    tensor: Tensor, op: Op, axes: Axes, region: Extents, copies: dict[str, int] | None
) -> Tensor:
    """`tensor` in a buffer for `region`. A buffer of its own has `copies`, and may be padded."""
    known = [extent for extent in region if extent is not None]
    if len(known) < len(region):
        return tensor
    text = axes.lift.printer.text
    padded = known if copies is None else _aligned(op, axes, known)
    notes = [f"aligned to [{', '.join(map(text, padded))}]"] if padded != known else []
    shown, copies = tuple(map(axes.lift.size, known)), copies or {}
    held = Tensor(
        tensor.name, tensor.shape, tensor.dtype, tensor.scope, shown, size_notes=(*notes, *copies)
    )
    return sized(held, [*padded, *copies.values()])


def region_of(op: Op, axes: Axes) -> Extents:
    """The extents that a compute op fills at one time, in its physical layout."""
    transforms = [step.targets for step in axes.steps if step.kind == "Transform"]
    positions = transforms[-1] if transforms else [axes.position[axis] for axis in op.axes]
    return [axes.extents[n] for n in positions]


def scan_regions(lift: TeLifter, op: Op, bounds: dict[Ref, Ref]) -> list[Extents]:
    """The extents held of each state of a scan: every step so far, of the part that is read."""
    nodes = lift.nodes

    def end(axis: Ref, which: str) -> Length | None:
        return lift.length(nodes.ref(bounds.get(axis, 0), which))

    first, steps = (end(nodes.ref(op.node, "scan_axis"), which) for which in ("min", "extent"))
    spatial = (end(axis, "extent") for axis in nodes.refs(op.node, "spatial_axis_"))
    time = None if first is None or steps is None else combined("Add", steps, first)
    return [[time, *(next(spatial, None) for _ in output.shape[1:])] for output in op.outputs]


def _aligned(op: Op, axes: Axes, region: list[Length]) -> list[Length]:
    """`region` with the padding that storage_align adds. Padded dimensions merge into one."""
    nodes = axes.lift.nodes
    padded = list(region)
    for dim in reversed(range(min(len(op.axes), len(region)))):
        attributes = axes.attributes.get(axes.position[op.axes[dim]], 0)
        if factor := nodes.number(attributes, "dim_align_factor"):
            offset, row = nodes.number(attributes, "dim_align_offset"), product(padded[dim + 1 :])
            if gap := combined("FloorMod", combined("Sub", offset, row), factor):
                padded[dim + 1 :] = [combined("Add", row, gap)]
    return padded


def dependencies(op: Op, axes: Axes) -> set[Ref]:
    """The variables, of outer loops too, that the values of a compute op depend on."""
    used = variables(*op.values)
    starts = [
        as_expr(axes.mins[axes.position[axis]] or 0)
        for axis, domain in zip(op.axes, op.domains, strict=False)
        if domain.var in used
    ]
    return {axes.lift.variables[var] for var in (*used, *variables(*starts))}
