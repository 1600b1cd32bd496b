"""The references of a TE schedule: its ops' bodies, under the loops that the schedule gives."""

from dataclasses import replace

from tedd.analysis.checks.code import StageCode, code_of, named_length, op_blocks, substituted
from tedd.analysis.lineage import Lineage
from tedd.analysis.memory.references import (
    Context,
    Holding,
    Level,
    Reference,
    below,
    branches_of,
    launch_levels,
    operations_in,
)
from tedd.analysis.memory.statements import BY_INTRINSIC, BodyReader, across_threads
from tedd.analysis.memory.windows import fixed_by, unknown_start, window_of
from tedd.analysis.nest import Nest
from tedd.ir import grammar as ir
from tedd.ir.lengths import Length, as_expr, byte_count, constant
from tedd.ir.sums import Amount, as_length
from tedd.ir.walks import descend, variables
from tedd.model.schedule import Kind, Path, Stage, Tensor

_STYLES: dict[Kind, ir.Style] = {
    Kind.VECTORIZED: "vectorized",
    Kind.UNROLLED: "unrolled",
    Kind.PARALLELIZED: "parallel",
}


def te_references(nest: Nest, program: ir.Function) -> list[Reference]:
    return _ScheduleReader(nest, program).references()


def overshot(stage: Stage) -> list[Path]:
    """The itervars whose splits may run past their end, and which TVM therefore guards."""
    return [
        source
        for split in stage.relations
        if split.kind == "Split" and split.tail != 0 and not split.unguarded
        for source in split.sources
    ]


class _ScheduleReader:
    """Goes from the last stage to the first, since its readers decide where a stage starts."""

    def __init__(self, nest: Nest, program: ir.Function) -> None:
        self._nest, self._stages, self._launches = nest, nest.schedule.stages, launch_levels(nest)
        self._lineage = Lineage(nest.schedule)
        self._code = code_of(nest, self._lineage, range(len(self._stages)))
        self._blocks = op_blocks(nest, program)
        self._holdings: dict[ir.Var, Holding] = {}
        self._buffers: dict[Path, ir.Buffer] = {}
        self._reads: dict[Holding, list[Reference]] = {}
        inputs = (n for n, stage in enumerate(self._stages) if stage.op == "placeholder")
        made = {n: [b] for n, b in zip(inputs, program.parameters, strict=False)}
        for number, block in self._blocks.items():
            made[number] = _outputs(block)[-len(self._stages[number].outputs) :]
        for number, buffers in made.items():
            for n, buffer in enumerate(buffers):
                if isinstance(buffer, ir.Buffer):
                    self._buffers[number, n] = buffer
                    self._holdings[buffer.data] = self._made(number, n, buffer)

    def references(self) -> list[Reference]:
        found: list[Reference] = []
        for number, stage in reversed(list(enumerate(self._stages))):
            if stage.placement in ("root", "at") and stage.op != "scan":
                found[:0] = own = self._of_stage(number, stage)
                for each in own:
                    self._reads.setdefault(each.holding, []).append(each)
        return found

    def _holding(self, buffer: ir.Buffer) -> Holding:
        """An extern's body allocates buffers that are no stage's."""
        made = Holding(buffer, buffer.scope or "global", region=buffer.shape)
        return self._holdings.setdefault(buffer.data, made)

    def _made(self, number: int, n: int, buffer: ir.Buffer) -> Holding:
        stage = self._stages[number]
        tensor = stage.outputs[n]
        holding = Holding(buffer, tensor.scope or "global", number, buffer.shape)
        if stage.annotated("layout", "rolling_buffer"):
            holding.unknown = f"lowering changes the layout of {buffer.name}"
        elif stage.op == "compute" and not (stage.is_output or tensor.same_buffer):
            holding.is_own = True
            if tensor.region is None:
                holding.region = None
                return holding
            holding.region = tuple(
                whole if size == declared else named_length(size)
                for whole, declared, size in zip(
                    buffer.shape, tensor.shape, tensor.region, strict=True
                )
            )
            axes = stage.itervars[: len(buffer.shape)]
            holding.alignment = {k: axis.alignment for k, axis in enumerate(axes) if axis.alignment}
            if not holding.alignment and _is_padded(tensor):
                holding.unknown = f"the file does not say how {buffer.name} is padded"
        return holding

    def _of_stage(self, number: int, stage: Stage) -> list[Reference]:
        reader = BodyReader(self._holding)
        paths = list(self._nest.outward(self._nest.innermost(number)))[::-1]
        launch = self._nest.launch.get(self._nest.innermost(number))
        context = Context(number, launch=self._launches[launch] if launch else ())
        counters: dict[Path, Length] = {}
        for depth, path in enumerate(paths):
            loop = self._nest.schedule.itervar(path)
            var, style = ir.Var(loop.name, "int32", -100 - depth), _STYLES.get(loop.kind, "range")
            level = Level(var, None, path, "bound" if loop.thread else style, loop.thread)
            context, counters[path] = context.inside(level, named_length(loop.extent))
            if loop.intrin:
                context = replace(context, unknown=BY_INTRINSIC)
        if number in self._code:
            if stage.predicate and not any(map(self._sums_threads, self._nest.loops[number])):
                context = context.guarded(ir.Opaque("store predicate", stage.predicate))
            return self._of_compute(self._code[number], context, counters, reader)
        if stage.op == "extern" and number in self._blocks:
            reader.match(self._blocks[number].matches)
            reader.read(self._blocks[number].body, context)
        seen = {(each.holding.buffer, each.kind) for each in reader.references}
        outputs = [(number, n) for n in range(len(stage.outputs))]
        context = replace(context, unknown=self._obstacle(stage))
        for path in (*stage.inputs, *outputs):
            buffer, is_written = self._buffers.get(path), path in outputs
            if buffer and (buffer, "write" if is_written else "read") not in seen:
                reader.add_pointer(buffer, "write" if is_written else "read", context)
        return reader.references

    def _sums_threads(self, loop: Path) -> bool:
        """Such a reduction's store predicate only chooses the one thread that stores."""
        itervar = self._nest.schedule.itervar(loop)
        return itervar.reduces and itervar.thread is not None

    def _obstacle(self, stage: Stage) -> str:
        if self._nest.schedule.ranges != "exact":
            return "TVM's bounds are missing"
        if stage.op == "compute":
            return "its loops come from a layout transform"
        return f"it is inside a TE {stage.op} op"

    def _of_compute(
        self, code: StageCode, context: Context, counters: dict[Path, Length], reader: BodyReader
    ) -> list[Reference]:
        number, itervar = context.stage, self._nest.schedule.itervar
        stores = [stmt for stmt in code.statements if isinstance(stmt, ir.Store)]
        domains = self._blocks[number].iterators
        starts = self._starts(context, [self._holding(store.buffer) for store in stores])
        known: dict[ir.Expr, ir.Expr] = {code.loops[p]: as_expr(c) for p, c in counters.items()}
        for domain, start in zip(domains, starts, strict=True):
            unplaced = code.unplaced.intersection(variables(code.meanings[domain.var]))
            known |= dict.fromkeys(unplaced, as_expr(as_length(start)))
        reader.meanings = {var: substituted(value, known) for var, value in code.meanings.items()}
        tails = [
            (itervar(path).reduces, below(code.values[path], named_length(itervar(path).extent)))
            for path in overshot(self._stages[number])
        ]
        # A region that its reader's tail pushes past the tensor is cut off there.
        ends = [
            test
            for domain, start in zip(domains, starts, strict=True)
            if start != 0
            for test in (below(-1, domain.var), below(domain.var, domain.span.extent))
        ]
        spatial = context.guarded(
            *(substituted(test, known) for reduces, test in tails if not reduces),
            *map(reader.resolved, ends),
        )
        reduction = stores[0].value
        if not isinstance(reduction, ir.Reduce):
            for store in stores:
                reader.store(store, spatial)
            return reader.references
        inner = spatial.guarded(*(substituted(test, known) for reduces, test in tails if reduces))
        self._reduce(reader, stores, reduction, spatial, inner)
        reducing = (reader.resolved(axis.var) for axis in reduction.axes)
        return across_threads(reader.references, reducing)

    def _reduce(
        self,
        reader: BodyReader,
        stores: list[ir.Store],
        reduction: ir.Reduce,
        spatial: Context,
        inner: Context,
    ) -> None:
        """TVM sets the first values in loops of their own, which leave out those that reduce."""
        reducing = set(variables(*(reader.resolved(axis.var) for axis in reduction.axes)))
        own = {
            level.var for level in spatial.levels if level.path in self._nest.loops[spatial.stage]
        }
        kept = tuple(level for level in spatial.levels if level.var not in reducing & own)
        at_first = replace(spatial, levels=kept, is_init=True)
        reader.loads(reduction.init, at_first)
        for store in stores:
            reader.add(store, "write", at_first)
        reader.loads([reduction.condition], inner)
        inner = inner.guarded(reader.resolved(reduction.condition))
        for store in stores:
            reader.add(store, "read", inner)
        reader.loads(reduction.sources, inner)
        sources = dict(zip(reduction.rhs, reduction.sources, strict=False))
        running = {
            var: ir.Load(store.buffer, store.indices, store.buffer.dtype)
            for var, store in zip(reduction.lhs, stores, strict=False)
        }
        results = [substituted(result, {**sources, **running}) for result in reduction.result]
        for n, store in enumerate(stores):
            added = reader.add(store, "write", inner)
            added.branches = tuple(map(reader.resolved, branches_of(*reduction.sources)))
            added.operations = 0 if n else operations_in(*results)

    def _starts(self, context: Context, outputs: list[Holding]) -> list[Amount]:
        """Where the stage's region starts on each axis.

        The snapshot has that only as text. So it is found again from the readers, and believed
        where the extent that comes with it is TVM's.
        """
        stage = self._stages[context.stage]
        around = [
            each for each in context.levels if each.path not in self._nest.loops[context.stage]
        ]
        fixed = fixed_by(around, context.launch if around else (), outputs[0].scope)
        fixed &= context.extents.keys()
        users = [each for holding in outputs for each in self._reads.get(holding, ())]
        starts: list[Amount] = []
        for n, axis in enumerate(stage.itervars[: len(outputs[0].buffer.shape)]):
            if isinstance(axis.min, int):
                starts.append(axis.min)
            elif (window := window_of(users, n, fixed)) and window.extent == axis.extent:
                starts.append(window.start)
            else:
                starts.append(unknown_start(stage.name, n, fixed))
        for holding in outputs:
            holding.origin = tuple(starts) if holding.is_own else ()
        return starts


def _outputs(block: ir.Block) -> list[ir.Buffer | ir.Var]:
    """The tensors that an op makes are the last of these."""
    match block.body:
        case [ir.Evaluate(ir.Call("scan", args))]:
            return [each for each in args if isinstance(each, ir.Buffer)]
    if block.matches:
        return [each.source.buffer for each in block.matches]
    return [stmt.buffer for stmt, _ in descend(block.body) if isinstance(stmt, ir.Store)]


def _is_padded(tensor: Tensor) -> bool:
    """Whether its bytes are more than whole copies of its region."""
    dense = constant(byte_count(tensor.dtype, map(named_length, tensor.region or ())))
    return bool(dense and tensor.bytes and tensor.bytes % dense)
