"""Putting the parts of each stage together."""

import dataclasses
from itertools import repeat
from operator import itemgetter

from tedd.analysis.bodies import copy_in
from tedd.analysis.buffers import widened
from tedd.base.frozen import maker
from tedd.ir import grammar as ir
from tedd.ir.lengths import length_of
from tedd.ir.walks import ALLREDUCE, calls, descend, expressions
from tedd.model.schedule import Annotation, Path, Stage, Tensor
from tedd.readers.te import buffers
from tedd.readers.te.axes import Axes, map_text
from tedd.readers.te.dataflow import Dataflow
from tedd.readers.te.itervars import IterVarReader
from tedd.readers.te.lifter import TeLifter
from tedd.readers.te.lowering import Hidden
from tedd.readers.te.nodes import Nodes
from tedd.readers.te.ops import block_of, intrinsic_block, parameters_of, read_op
from tedd.readers.te.placement import Placer
from tedd.readers.te.tensorize import Tensorization
from tedd.readers.tir.table import Ref

_SCAN_ROLES = {"init": "first step", "update": "update", "state_placeholder": "recurrence"}
_KIND, _TEXT = itemgetter(0), itemgetter(1)
_new_stage = maker(Stage)


class StageReader:
    def __init__(self, nodes: Nodes, stages: list[Ref], bounds: dict[Ref, Ref] | None) -> None:
        """`bounds` is empty if inference did not succeed, and None if ranges are not wanted."""
        self.nodes, self.stages, self.bounds = nodes, stages, bounds or {}
        self.lift = TeLifter(nodes, stages)
        self.ops = [read_op(self.lift, nodes.ref(stage, "op")) for stage in stages]
        self.axes = [Axes(self.lift, stages[n], op, bounds) for n, op in enumerate(self.ops)]
        self.flow = Dataflow(self.lift, stages, self.ops)
        self.placer = Placer(nodes, stages, self.axes, self.flow)
        self.places = [self.placer.place(n) for n in range(len(stages))]
        reader = IterVarReader(self.lift, self.bounds)
        self.itervars = [reader.read(n, op, self.axes[n]) for n, op in enumerate(self.ops)]
        self.tensorized = {
            n for n, itervars in enumerate(self.itervars) for loop in itervars if loop.intrin
        }
        self.outputs = {n for n, stage in enumerate(stages) if nodes.ref(stage, "is_output")}
        self.local = {n for n, op in enumerate(self.ops) if op.axes and n not in self.outputs}
        """The stages whose buffers cover only the region that is needed."""

    @property
    def has_symbolic_threads(self) -> bool:
        """Only then do the elements that stages read decide whether there is a finding."""
        extents = (axes.extents[n] for axes in self.axes for n in axes.threads)
        return not all(isinstance(extent, int) for extent in extents)

    def program(self, *, annotated: bool) -> ir.Function:
        """What the stages compute, without their schedule: a block for each op and intrinsic."""
        nodes = self.nodes
        used = [nodes.ref(op.node, "intrin") for op in self.ops] + [
            nodes.ref(attributes, "tensor_intrin")
            for axes in self.axes
            for _, attributes in sorted(axes.attributes.items())
        ]
        blocks = [block_of(self.lift, op, annotated=annotated) for op in self.ops if op.body]
        blocks += [intrinsic_block(self.lift, intrin) for intrin in dict.fromkeys(used) if intrin]
        return ir.Function(parameters_of(self.ops, self.outputs), tuple(blocks))

    def read(self, hidden: Hidden, *, with_reads: bool) -> tuple[Stage, ...]:
        attaches = [place.attach for place in self.places]
        around = buffers.surroundings(attaches, self.axes, self.itervars)
        tensors = [self._tensors(n, each) for n, each in enumerate(around)]
        for (stage, index), (_, holder) in self.placer.scan_parts.items():
            tensors[stage][index] = self._part_of(tensors[stage][index], tensors, holder)
        inlined_into = self.flow.inlined_into(self.placer.already_inlined)
        return tuple(
            self._stage(n, tuple(outputs), hidden, inlined_into.get(n, ()), with_reads)
            for n, outputs in enumerate(tensors)
        )

    def _stage(
        self,
        n: int,
        outputs: tuple[Tensor, ...],
        hidden: Hidden,
        inlined_into: tuple[int, ...],
        with_reads: bool,
    ) -> Stage:
        op, axes, place = self.ops[n], self.axes[n], self.places[n]
        annotations, is_code = self._annotations(n, hidden), op.kind in ("extern", "hybrid")
        return _new_stage(
            name=op.name,
            placement=place.placement,
            op=op.kind,
            attach=place.attach,
            compute=op.compute,
            scope=outputs[0].scope if outputs else "",
            itervars=self.itervars[n],
            relations=tuple(map(axes.relation, axes.steps, repeat(n))),
            inputs=self.flow.inputs[n],
            outputs=outputs,
            reads=self.flow.reads(n, axes) if with_reads else (),
            predicate=hidden.predicates.get(n),
            annotations=tuple(map(_TEXT, annotations)),
            annotation_kinds=tuple(map(_KIND, annotations)),
            copy=copy_in(op.body[0]) if len(op.body) == 1 else None,
            stores=bool(
                op.axes or (op.body and any(type(s) is ir.Store for s, _ in descend(op.body)))
            ),
            reduces_across_threads=is_code and calls(ALLREDUCE, *expressions(op.body)),
            is_output=n in self.outputs,
            operands=Tensorization(self.flow, self.axes, n, self.local).operands()
            if n in self.tensorized
            else (),
            group=place.group,
            in_scan=place.in_scan,
            lost=place.lost,
            inline_refused=place.inline_refused,
            inlined_into=inlined_into,
            later_threads=self._later_threads(n, outputs),
        )

    def _later_threads(self, n: int, outputs: tuple[Tensor, ...]) -> tuple[Path, ...]:
        """Bound inference gives each thread its own region of a buffer that they do not share."""
        attach = self.places[n].attach
        if attach is None or self.ops[n].kind != "compute" or not self.axes[attach[0]].threads:
            return ()
        host, loops = self.axes[attach[0]], self.itervars[attach[0]]
        shares = "threadIdx" if outputs[0].scope.startswith("shared") else "vthread"
        later = [
            position
            for position in host.threads
            if loops[position].index > loops[attach[1]].index
            and not (loops[position].thread or "").startswith((shares, "vthread"))
        ]
        if not later:
            return ()
        used = buffers.dependencies(self.ops[n], self.axes[n])
        return tuple(
            (attach[0], p) for p in later if self.nodes.ref(host.threads[p], "var") in used
        )

    def _annotations(self, n: int, hidden: Hidden) -> list[Annotation]:
        nodes, stage = self.nodes, self.stages[n]
        found: list[Annotation] = []
        if part := self.placer.scan_parts.get((n, 0)):
            text = f"{_SCAN_ROLES[part[0]]} of {self.ops[part[1][0]].name}"
            found.append(("scan_init" if part[0] == "init" else "other", text))
        if nodes.ref(stage, "double_buffer"):
            found.append(("double_buffer", "double buffer"))
            if not nodes.fields[stage].get("scope"):
                found.append(("scope_unset", "scope not set"))
        if n in hidden.rolling:
            found.append(("rolling_buffer", "rolling buffer"))
        for each in nodes.refs(stage, "layout_transforms"):
            found.append(("layout", f"layout {map_text(self.lift, each)}"))
        if separators := nodes.refs(stage, "axis_separators"):
            found.append(("other", f"axis separators {', '.join(map(self.lift.text, separators))}"))
        return found

    def _tensors(self, n: int, around: buffers.Surroundings) -> list[Tensor]:
        op, axes, place = self.ops[n], self.axes[n], self.places[n]
        scope = self.nodes.fields[self.stages[n]].get("scope", "")
        if place.placement != "inline" and not place.lost:
            scope = scope or around.scope
        if place.placement == "inline" or (n in self.local and not axes.inferred):
            return [buffers.declared(self.lift, output, scope) for output in op.outputs]
        own = place.placement != "input" and n not in self.outputs
        copies = self._copies(n, around) if own else None
        regions: list[buffers.Extents]
        if axes.inferred and op.axes:
            regions = [buffers.region_of(op, axes)] * len(op.outputs)
        elif own and op.kind == "scan":
            regions = buffers.scan_regions(self.lift, op, self.bounds)
        else:
            regions = [[*map(length_of, each.shape)] for each in op.outputs]
        held = [
            buffers.allocated(output, scope, op, axes, region, copies)
            for output, region in zip(op.outputs, regions, strict=True)
        ]
        return list(map(widened, held)) if own else held

    def _copies(self, n: int, around: buffers.Surroundings) -> dict[str, int]:
        """Each reason for lowering to keep several copies of a stage's buffer, and how many."""
        copies = {}
        if self.nodes.ref(self.stages[n], "double_buffer"):
            copies["×2 double buffered"] = 2
        op, threads, lanes = self.ops[n], 1, 1
        used = buffers.dependencies(op, self.axes[n]) if around.copying else ()
        for owner, position in around.copying:
            itervar = self.itervars[owner][position]
            if not isinstance(itervar.extent, int):
                continue
            variable = self.nodes.ref(self.axes[owner].threads.get(position, 0), "var")
            if itervar.thread is None:
                lanes *= itervar.extent
            elif itervar.thread == "cthread" or op.kind != "compute" or variable in used:
                threads *= itervar.extent
        if threads > 1:
            copies[f"×{threads} virtual threads"] = threads
        if lanes > 1:
            copies[f"×{lanes} vector lanes"] = lanes
        return copies

    @staticmethod
    def _part_of(part: Tensor, tensors: list[list[Tensor]], holder: Path) -> Tensor:
        """A scan's init, update and state all live in the scan's own buffer."""
        whole = tensors[holder[0]][holder[1]]
        return dataclasses.replace(whole, name=part.name, shape=part.shape, same_buffer=holder)
