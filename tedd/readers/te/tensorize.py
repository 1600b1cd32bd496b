"""The slices that a tensorized stage hands to its intrinsic, beside what that declares."""

from typing import NamedTuple

from tedd.model.schedule import Operand, Path, Size
from tedd.readers.te.axes import Axes
from tedd.readers.te.dataflow import Dataflow
from tedd.readers.te.linear import Linear, linear
from tedd.readers.te.nodes import Ref


class _Span(NamedTuple):
    """The values that an index takes in one call of the intrinsic."""

    start: Linear
    extent: int


class Tensorization:
    def __init__(self, flow: Dataflow, axes: list[Axes], stage: int, local: set[int]) -> None:
        """`local` holds the stages whose buffers cover only the region that they compute."""
        self.flow, self.all_axes, self.stage, self.local = flow, axes, stage, local
        self.printer, self.nodes = flow.printer, flow.printer.nodes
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
        regions += [[spans.get(nodes.ref(a, "var")) for a in self.op.axes]] * len(self.op.outputs)
        paths = [*inputs, *((self.stage, n) for n in range(len(self.op.outputs)))]
        found = list(map(self._operand, paths, buffers, regions))
        if wanted := nodes.refs(nodes.ref(intrin, "op"), "reduce_axis"):
            given = [
                spans.get(nodes.ref(a, "var")) for a in nodes.refs(self.op.node, "reduce_axis")
            ]
            extents = [nodes.ref(nodes.ref(axis, "dom"), "extent") for axis in wanted]
            found.append(Operand("the reduction", self._sizes(extents), _extents(given)))
        return tuple(found)

    def _sizes(self, refs: list[Ref]) -> tuple[Size, ...]:
        return tuple(map(self.printer.size, refs))

    def _spans(self, first_inside: int) -> dict[Ref, _Span]:
        """The span of each itervar's variable, where it is a plain interval."""
        nodes, axes = self.nodes, self.axes
        spans: dict[int, _Span] = {}
        for depth, n in enumerate(axes.loops):
            extent = axes.extents[n]
            if depth < first_inside and extent != 1:
                variable = nodes.ref(axes.threads.get(n) or axes.refs[n], "var")
                spans[n] = _Span(Linear({variable: 1}), 1)
            elif isinstance(extent, int):
                spans[n] = _Span(Linear(), extent)
        for step in reversed(axes.steps):
            parts = [spans[n] for n in step.targets if n in spans]
            if len(parts) < len(step.targets):
                continue
            if step.kind == "Split" and isinstance(scale := axes.extents[step.targets[1]], int):
                outer, inner = parts
                extent = (outer.extent - 1) * scale + inner.extent
                spans[step.sources[0]] = _Span(inner.start.plus(outer.start, scale), extent)
            elif step.kind == "Fuse":
                spans.update(self._unfused(parts[0], step.targets[0], step.sources))
        return {
            nodes.ref(axes.refs[n], "var"): span._replace(start=span.start.plus(self._min(axes, n)))
            for n, span in spans.items()
        }

    def _unfused(self, span: _Span, fused: int, sources: list[int]) -> dict[int, _Span]:
        axes = self.axes
        extents = {n: size for n in sources if isinstance(size := axes.extents[n], int)}
        if span.extent == axes.extents[fused]:
            return {n: _Span(Linear(), extent) for n, extent in extents.items()}
        if span.extent == 1:
            variables = {n: self.nodes.ref(axes.refs[n], "var") for n in sources}
            return {
                n: _Span(Linear({} if extents.get(n) == 1 else {variable: 1}), 1)
                for n, variable in variables.items()
            }
        return {}

    def _min(self, axes: Axes, position: int) -> Linear:
        return linear(self.nodes, self.nodes.ref(axes.ranges[position], "min"))

    def _read_region(self, path: Path, spans: dict[Ref, _Span]) -> list[_Span | None]:
        nodes = self.nodes
        loads = [n for n in self.op.loads if self.flow.path(nodes.ref(n, "producer")) == path]
        dimensions = zip(*(nodes.refs(load, "indices") for load in loads), strict=True)
        return [_union([self._span(index, spans) for index in dim]) for dim in dimensions]

    def _span(self, index: Ref, spans: dict[Ref, _Span]) -> _Span | None:
        form = linear(self.nodes, index)
        start, extent = Linear(constant=form.constant), 1
        for term, scale in form.terms.items():
            if term not in spans or scale < 0:
                return None
            start = start.plus(spans[term].start, scale)
            extent += scale * (spans[term].extent - 1)
        return _Span(start, extent)

    def _operand(self, path: Path, buffer: Ref, region: list[_Span | None]) -> Operand:
        nodes = self.nodes
        offset = self._offset(path, region)
        must_be_zero = nodes.integer(nodes.ref(buffer, "elem_offset")) == 0
        return Operand(
            name=self.flow.ops[path[0]].outputs[path[1]].name,
            wanted=self._sizes(nodes.refs(buffer, "shape")),
            given=_extents(region),
            offset_factor=0 if must_be_zero else max(nodes.ref(buffer, "offset_factor"), 1),
            offset=None if offset is None else self._text(offset),
            offset_step=None if offset is None else offset.step,
        )

    def _offset(self, path: Path, region: list[_Span | None]) -> Linear | None:
        """Where a slice starts in its flattened buffer; None unless that is certain."""
        op, axes = self.flow.ops[path[0]], self.all_axes[path[0]]
        shape = list(self._sizes(op.outputs[path[1]].shape))
        origins = [Linear()] * len(shape)
        if path[0] in self.local:
            positions = [axes.position[axis] for axis in op.axes]
            if any(self.nodes.ref(a, "dim_align_factor") for a in axes.attributes.values()):
                return None
            shape = [axes.extents[n] for n in positions]
            origins = [self._min(axes, n) for n in positions]
        offset = Linear()
        for span, origin, extent in zip(region, origins, [1, *shape[1:]], strict=False):
            if span is None or not isinstance(extent, int):
                return None
            offset = Linear().plus(offset, extent).plus(span.start).plus(origin, -1)
        # One loop can be two nodes here, before and after normalize, which would fail to cancel.
        return None if any(scale < 0 for scale in offset.terms.values()) else offset

    def _text(self, form: Linear) -> Size:
        if not form.terms:
            return form.constant
        parts = [
            self.printer.text(term) + ("" if scale == 1 else f" * {scale}")
            for term, scale in sorted(form.terms.items(), key=lambda item: -item[1])
        ]
        return " + ".join([*parts, str(form.constant)] if form.constant else parts)


def _extents(region: list[_Span | None]) -> tuple[Size, ...] | None:
    extents = tuple(span.extent for span in region if span)
    return extents if len(extents) == len(region) else None


def _union(spans: list[_Span | None]) -> _Span | None:
    known = [span for span in spans if span]
    if len(known) < len(spans) or any(s.start.terms != known[0].start.terms for s in known):
        return None
    low = min(span.start.constant for span in known)
    high = max(span.start.constant + span.extent for span in known)
    return _Span(Linear(known[0].start.terms, low), high - low)
