"""The references of a TensorIR function, and the buffers that lowering will give them."""

from dataclasses import replace

from tedd.analysis.checks.code import named_length
from tedd.analysis.loops.memory import Memory
from tedd.analysis.loops.sites import Site, sites_of
from tedd.analysis.memory.addresses import strides_of
from tedd.analysis.memory.references import Context, Holding, Level, Reference, launch_levels
from tedd.analysis.memory.statements import BodyReader, across_threads
from tedd.analysis.memory.windows import fixed_by, unknown_start, window_of
from tedd.analysis.nest import Nest
from tedd.ir import grammar as ir
from tedd.ir.lengths import Length, constant
from tedd.ir.sums import Amount, amount
from tedd.ir.walks import walk
from tedd.model.memory import AccessKind
from tedd.model.schedule import Kind, Tensor

_NEW_LAYOUT = ("auto_copy", "permuted_layout")
"""Annotations under which TVM will choose the layout of a block's shared buffer."""
_NEW_LOOPS = (*_NEW_LAYOUT, "meta_schedule.cooperative_fetch")


def tensorir_references(nest: Nest, program: ir.Function) -> list[Reference]:
    return _FunctionReader(nest, program).references()


class _FunctionReader:
    def __init__(self, nest: Nest, program: ir.Function) -> None:
        self._nest, self._launches = nest, launch_levels(nest)
        self._layout = sites_of(program)
        self._memory = Memory(self._layout)
        self._first = len(nest.schedule.stages) - len(self._layout.sites)
        self._holdings: dict[ir.Buffer, Holding] = {}
        self._reader = BodyReader(self._holding)

    def references(self) -> list[Reference]:
        self._read()
        found = self._reader.references
        for site, touches in zip(self._layout.sites, self._memory.touches, strict=True):
            written = dict.fromkeys(touch.storage for touch in touches.writes)
            tensors = self._nest.schedule.stages[self._first + site.position].outputs
            for storage, tensor in zip(written, tensors, strict=False):
                holding = self._holding(storage.buffer)
                if holding.writer is None and storage.in_block:
                    holding.is_own = True
                    _shrink(holding, tensor, [each for each in found if each.holding is holding])
                if holding.writer is None:
                    holding.writer = self._first + site.position
            if site.block:
                self._annotate(site.block)
        return found

    def _holding(self, buffer: ir.Buffer) -> Holding:
        if buffer not in self._holdings:
            self._holdings[buffer] = Holding(buffer, buffer.scope or "global", region=buffer.shape)
            if not _is_row_major(buffer):
                self._holdings[buffer].unknown = f"{buffer.name} has a layout of its own"
        return self._holdings[buffer]

    def _read(self) -> None:
        """A loop, a branch or a let among blocks counts to the first site that follows it."""
        layout, sites, position = self._layout, self._layout.sites, 0
        body = layout.root.body if layout.root else layout.program.body
        pending = [(stmt, Context()) for stmt in reversed(body)]
        self._reader.match(layout.root.matches if layout.root else ())
        while pending and position < len(sites) and self._first >= 0:
            (stmt, context), site = pending.pop(), sites[position]
            context, path = replace(context, stage=self._first + position), None
            if isinstance(stmt, ir.For):
                paths = list(self._nest.outward(self._nest.innermost(context.stage)))[::-1]
                depth = len(context.levels)
                if depth < min(len(paths), len(site.loops)) and site.loops[depth].stmt is stmt:
                    path = paths[depth]
                if path in self._launches:
                    context = replace(context, launch=self._launches[path])
            if stmt is site.stmt:
                position += 1
                if not site.is_container:
                    self._read_whole(site, context)
                    continue
            pending += self._reader.visit(stmt, context, path)[::-1]

    def _read_whole(self, site: Site, context: Context) -> None:
        reader, start = self._reader, len(self._reader.references)
        if site.block and (key := _rewriting(site.block, _NEW_LOOPS)):
            context = replace(context, unknown=f"TVM will rewrite it for {key}")
        reader.read((site.stmt,), context)
        if any(isinstance(stmt, ir.Evaluate) for stmt in site.statements):
            self._add_intrinsics(site, context, reader.references[start:])
        elif site.block and site.block.init:
            reducing = (d.var for d in site.block.iterators if Kind(d.kind) is Kind.COMM_REDUCE)
            own = reader.references[start:]
            reader.references[start:] = across_threads(own, map(reader.resolved, reducing))

    def _add_intrinsics(self, site: Site, context: Context, plain: list[Reference]) -> None:
        """What a site touches by way of calls, beside its `plain` loads and stores."""
        reader, touches = self._reader, self._memory.touches[site.position]
        seen = {(each.holding.buffer.data, each.kind) for each in plain}
        if site.block and site.block.predicate:
            context = context.guarded(reader.resolved(site.block.predicate))
        kinds: tuple[AccessKind, ...] = ("read", "write")
        for kind, found in zip(kinds, (touches.reads, touches.writes), strict=True):
            for region, buffer in dict.fromkeys((t.region, t.storage.buffer) for t in found):
                if ((region.buffer if region else buffer).data, kind) in seen:
                    continue
                if region:
                    reader.add_region(region, kind, context)
                else:
                    reader.add_pointer(buffer, kind, context)

    def _annotate(self, block: ir.Block) -> None:
        for entry in block.annotations:
            rows = entry.value.operands if entry.key == "buffer_dim_align" else ()
            for row in rows:
                match [constant(each) for each in row.operands]:
                    case [int(n), int(axis), int(factor), int(offset)] if n < len(block.writes):
                        holding = self._holding(block.writes[n].buffer)
                        if holding.is_own and factor > 0:
                            holding.alignment[axis] = factor, offset
        for region in (
            (*block.reads, *block.writes) if (key := _rewriting(block, _NEW_LAYOUT)) else ()
        ):
            if region.buffer.scope.startswith("shared"):
                self._holding(region.buffer).unknown = f"TVM will lay it out for {key}"


def _rewriting(block: ir.Block, rewrites: tuple[str, ...]) -> str | None:
    keys = (e.key for e in block.annotations if constant(e.value) != 0)
    return next((key for key in keys if key in rewrites), None)


def _is_row_major(buffer: ir.Buffer) -> bool:
    """TVMScript spells out a layout even for a buffer that was given none."""
    if buffer.layout is None:
        return True
    stated = [e for e in walk(buffer.layout) if isinstance(e, ir.Entry)]
    fields = {entry.key: entry.value for entry in reversed(stated)}
    shard = [
        {entry.key: entry.value for entry in each.operands if isinstance(entry, ir.Entry)}
        for each in fields.get("shard", buffer.layout).operands
    ]
    return (
        getattr(buffer.layout, "kind", "") == "TileLayout"
        and not any(fields[key].operands for key in ("replica", "offset") if key in fields)
        and all(entry.value == ir.Text("m", False) for entry in stated if entry.key == "name")
        and [(amount(each.get("extent", 0)), amount(each.get("stride", 0))) for each in shard]
        == list(zip(map(amount, buffer.shape), strides_of(buffer.shape, {}), strict=True))
    )


def _shrink(holding: Holding, tensor: Tensor, users: list[Reference]) -> None:
    """TVM allocates a buffer in the innermost loop around all its uses, for what they need."""
    if tensor.region is None or not users:
        holding.region = None
        return
    common: list[Level] = []
    for levels in zip(*(each.context.levels for each in users), strict=False):
        if levels[0].path is None or any(level.path != levels[0].path for level in levels):
            break
        common.append(levels[0])
    launch = users[0].context.launch if any(level.thread for level in common) else ()
    fixed = fixed_by(common, launch, holding.scope)
    region: list[Length] = []
    origin: list[Amount] = []
    for axis, (whole, size) in enumerate(zip(holding.buffer.shape, tensor.region, strict=False)):
        if size == tensor.shape[axis] or not fixed:
            origin.append(0)
        else:
            window = window_of(users, axis, fixed)
            origin.append(window.start if window else unknown_start(tensor.name, axis, fixed))
        region.append(whole if size == tensor.shape[axis] else named_length(size))
    holding.region, holding.origin = tuple(region), tuple(origin)
