"""The buffer that lowering gives each tensor: its scope, its region and its bytes."""

from collections.abc import Sequence
from typing import NamedTuple

from tedd.analysis.buffers import bytes_of
from tedd.analysis.nest import LoopTree, is_launched, is_virtual
from tedd.base.frozen import maker
from tedd.ir import grammar as ir
from tedd.ir.lengths import Length, combined, product
from tedd.ir.walks import variables
from tedd.model.schedule import IterVar, Kind, Path, Tensor
from tedd.readers.te.axes import Axes
from tedd.readers.te.lifter import TeLifter
from tedd.readers.te.ops import Op
from tedd.readers.tir.table import Ref

Extents = list[Length | None]

_VECTORIZED = Kind.VECTORIZED
_new_tensor = maker(Tensor)


class Surroundings(NamedTuple):
    """What the loops around a stage mean for its buffer."""

    scope: str = "global"
    """The scope that TVM gives where none is set. The innermost real thread decides it."""
    copying: tuple[Path, ...] = ()
    """Virtual threads and vectorized loops, which can each need a copy of it."""


def surroundings(
    attaches: Sequence[Path | None], axes: Sequence[Axes], itervars: Sequence[Sequence[IterVar]]
) -> list[Surroundings]:
    """Those of each stage, given where each is attached, and its itervars."""
    if not any(attaches):
        return [Surroundings()] * len(attaches)
    tree = LoopTree(attaches, [each.loops for each in axes])
    found: dict[Path | None, Surroundings] = {None: Surroundings()}
    for loop, outer in tree.parent.items():
        itervar, around = itervars[loop[0]][loop[1]], found[outer]
        if itervar.thread and is_launched(itervar):
            is_block = itervar.thread.startswith("blockIdx")
            around = Surroundings("shared" if is_block else "local", around.copying)
        if itervar.kind is _VECTORIZED or (itervar.thread and is_virtual(itervar.thread)):
            around = Surroundings(around.scope, (*around.copying, loop))
        found[loop] = around
    return [found[attach] for attach in tree.attach]


def declared(lift: TeLifter, output: ir.Buffer, scope: str) -> Tensor:
    """The tensor with no buffer of its own."""
    return _new_tensor(output.name, lift.sizes(output.shape), output.dtype, scope)


def allocated(
    output: ir.Buffer,
    scope: str,
    op: Op,
    axes: Axes,
    region: Extents,
    copies: dict[str, int] | None,
) -> Tensor:
    """The tensor in a buffer for `region`. A buffer of its own has `copies`, and may be padded."""
    lift, known = axes.lift, [extent for extent in region if extent is not None]
    if len(known) < len(region):
        return declared(lift, output, scope)
    padded = known if copies is None else _aligned(op, axes, known)
    notes = [f"aligned to [{', '.join(map(lift.printer.text, padded))}]"] if padded != known else []
    copies = copies or {}
    size = bytes_of(output.dtype, [*padded, *copies.values()])
    declaration = output.name, lift.sizes(output.shape), output.dtype, scope
    return _new_tensor(*declaration, lift.sizes(known), *size, False, (*notes, *copies))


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
    for dim in reversed(range(min(len(op.axes), len(region))) if axes.attributes else ()):
        attributes = axes.attributes.get(axes.position[op.axes[dim]], 0)
        if factor := nodes.number(attributes, "dim_align_factor"):
            offset, row = nodes.number(attributes, "dim_align_offset"), product(padded[dim + 1 :])
            if gap := combined("FloorMod", combined("Sub", offset, row), factor):
                padded[dim + 1 :] = [combined("Add", row, gap)]
    return padded


def dependencies(op: Op, axes: Axes) -> set[Ref]:
    """The variables, of outer loops too, that the values of a compute op depend on."""
    used = {expr for expr in op.parts if type(expr) is ir.Var}
    starts = [
        start
        for axis, var in zip(op.axes, op.indices, strict=True)
        if var in used and isinstance(start := axes.mins[axes.position[axis]], ir.Expr)
    ]
    return set(map(axes.lift.variables.__getitem__, used.union(variables(*starts))))
