"""The slices that a tensorized stage hands to its intrinsic, beside what that declares."""

from typing import NamedTuple

from tedd.ir import grammar as ir
from tedd.ir.lengths import Length, length_of
from tedd.ir.sums import Amount, amount, as_length, common_divisor, linear, terms_of, total
from tedd.model.schedule import Operand, Path, Size
from tedd.readers.te.axes import Axes
from tedd.readers.te.dataflow import Dataflow
from tedd.readers.tir.table import Ref


class _Run(NamedTuple):
    """The values that an index takes in one call of the intrinsic."""

    start: Amount
    extent: int


class Tensorization:
    def __init__(self, flow: Dataflow, axes: list[Axes], stage: int, local: set[int]) -> None:
        """`local` holds the stages whose buffers cover only the region that they compute."""
        self.flow, self.all_axes, self.stage, self.local = flow, axes, stage, local
        self.lift, self.nodes = flow.lift, flow.lift.nodes
        self.axes, self.op = axes[stage], flow.ops[stage]

    def operands(self) -> tuple[Operand, ...]:
        """The intrinsic's inputs, outputs and reduction; none if the stage is not tensorized."""
        nodes, axes = self.nodes, self.axes
        intrins = [nodes.ref(axes.attributes.get(n, 0), "tensor_intrin") for n in axes.loops]
        if not any(intrins) or not axes.inferred:
            return ()
        intrin = next(filter(None, intrins))
        spans = self._spans(intrins.index(intrin))
        buffers = nodes.refs(intrin, "buffers")
        inputs = self.flow.inputs[self.stage]
        if len(inputs) + len(self.op.outputs) != len(buffers):
            return ()  # TVM's own error says so clearly.
        regions = [self._read_region(path, spans) for path in inputs]
        regions += [[spans.get(self._var(a)) for a in self.op.axes]] * len(self.op.outputs)
        paths = [*inputs, *((self.stage, n) for n in range(len(self.op.outputs)))]
        found = list(map(self._operand, paths, buffers, regions))
        if wanted := nodes.refs(nodes.ref(intrin, "op"), "reduce_axis"):
            given = [spans.get(self._var(a)) for a in nodes.refs(self.op.node, "reduce_axis")]
            extents = [nodes.ref(nodes.ref(axis, "dom"), "extent") for axis in wanted]
            found.append(Operand("the reduction", self._sizes(extents), _extents(given)))
        return tuple(found)

    def _sizes(self, refs: list[Ref]) -> tuple[Size, ...]:
        return tuple(self.lift.size(self.lift.length(ref)) for ref in refs)

    def _var(self, itervar: Ref) -> ir.Expr:
        return self.lift.field(itervar, "var")

    def _spans(self, first_inside: int) -> dict[ir.Expr, _Run]:
        """The span of each itervar's variable, where it is a plain interval."""
        axes = self.axes
        spans: dict[int, _Run] = {}
        for depth, n in enumerate(axes.loops):
            extent = axes.extents[n]
            if depth < first_inside and extent != 1:
                spans[n] = _Run(amount(self._var(axes.threads.get(n) or axes.refs[n])), 1)
            elif isinstance(extent, int):
                spans[n] = _Run(0, extent)
        for step in reversed(axes.steps):
            parts = [spans[n] for n in step.targets if n in spans]
            if len(parts) < len(step.targets):
                continue
            if step.kind == "Split" and isinstance(scale := axes.extents[step.targets[1]], int):
                outer, inner = parts
                extent = (outer.extent - 1) * scale + inner.extent
                spans[step.sources[0]] = _Run(outer.start * scale + inner.start, extent)
            elif step.kind == "Fuse":
                spans.update(self._unfused(parts[0], step.targets[0], step.sources))
        return {
            self._var(axes.refs[n]): span._replace(start=span.start + _start(axes, n))
            for n, span in spans.items()
        }

    def _unfused(self, span: _Run, fused: int, sources: list[int]) -> dict[int, _Run]:
        axes = self.axes
        extents = {n: size for n in sources if isinstance(size := axes.extents[n], int)}
        if span.extent == axes.extents[fused]:
            return {n: _Run(0, extent) for n, extent in extents.items()}
        if span.extent == 1:
            starts = {n: amount(self._var(axes.refs[n])) for n in sources}
            return {n: _Run(0 if extents.get(n) == 1 else starts[n], 1) for n in sources}
        return {}

    def _read_region(self, path: Path, spans: dict[ir.Expr, _Run]) -> list[_Run | None]:
        places = [load.indices for load in self.op.loads if self.flow.path(load.buffer) == path]
        dimensions = zip(*places, strict=True)
        return [_union([self._span(index, spans) for index in dim]) for dim in dimensions]

    def _span(self, index: ir.Expr, spans: dict[ir.Expr, _Run]) -> _Run | None:
        terms, start = linear(index, self.lift.variables)
        extent = 1
        for term, scale in terms:
            if term not in spans or not isinstance(scale, int) or scale < 0:
                return None
            start += spans[term].start * scale
            extent += scale * (spans[term].extent - 1)
        return _Run(start, extent)

    def _operand(self, path: Path, buffer: Ref, region: list[_Run | None]) -> Operand:
        nodes = self.nodes
        offset = self._offset(path, region)
        must_be_zero = nodes.integer(nodes.ref(buffer, "elem_offset")) == 0
        return Operand(
            name=self.flow.ops[path[0]].outputs[path[1]].name,
            wanted=self._sizes(nodes.refs(buffer, "shape")),
            given=_extents(region),
            offset_factor=0 if must_be_zero else max(nodes.ref(buffer, "offset_factor"), 1),
            offset=None if offset is None else self.lift.size(as_length(offset)),
            offset_step=None if offset is None else common_divisor(offset),
        )

    def _offset(self, path: Path, region: list[_Run | None]) -> Amount | None:
        """Where a slice starts in its flattened buffer; None unless that is certain."""
        op, axes = self.flow.ops[path[0]], self.all_axes[path[0]]
        shape: list[Length | None] = [*map(length_of, op.outputs[path[1]].shape)]
        origins: list[Amount] = [0] * len(shape)
        if path[0] in self.local:
            positions = [axes.position[axis] for axis in op.axes]
            if any(self.nodes.ref(a, "dim_align_factor") for a in axes.attributes.values()):
                return None
            shape = [axes.extents[n] for n in positions]
            origins = [_start(axes, n) for n in positions]
        offset: Amount = 0
        for span, origin, extent in zip(region, origins, [1, *shape[1:]], strict=False):
            if span is None or not isinstance(extent, int):
                return None
            offset = offset * extent + span.start - origin
        # One loop can be two nodes here, before and after normalize, which would fail to cancel.
        terms = terms_of(offset).items()
        if any(factors and scale < 0 for factors, scale in terms):
            return None
        return total(sorted(terms, key=lambda term: -term[1]))


def _start(axes: Axes, position: int) -> Amount:
    return amount(axes.mins[position] or 0)


def _extents(region: list[_Run | None]) -> tuple[Size, ...] | None:
    extents = tuple(span.extent for span in region if span)
    return extents if len(extents) == len(region) else None


def _union(spans: list[_Run | None]) -> _Run | None:
    known = [span for span in spans if span]
    gaps = [gap for span in known if isinstance(gap := span.start - known[0].start, int)]
    if len(gaps) < len(spans):
        return None
    high = max(gap + span.extent for gap, span in zip(gaps, known, strict=True))
    return _Run(known[0].start + min(gaps), high - min(gaps))
