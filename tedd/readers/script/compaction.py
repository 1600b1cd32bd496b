"""What lowering will leave of a block's buffer, where the program alone tells. Text has no TVM.

TVM moves a buffer into the innermost loop around all its uses, and keeps the box that they touch
in one round of that loop. Whatever is less plain than that is left unknown.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress

from tedd.analysis.checks.code import substituted
from tedd.analysis.loops.guards import tests_of
from tedd.analysis.loops.hulls import Reach, Running, joined, ranges_of, reach_of
from tedd.analysis.loops.memory import Memory, Storage, Touch
from tedd.analysis.loops.sites import Layout, Loop, Site
from tedd.analysis.loops.sizes import Compaction
from tedd.analysis.nest import is_virtual
from tedd.base.phrases import some
from tedd.ir import grammar as ir
from tedd.ir.lengths import as_expr, constant
from tedd.ir.ranges import Ranges, same
from tedd.ir.sums import amount, as_length, depends_on, linear, summands
from tedd.ir.walks import calls, evaluated, variables, walk
from tedd.model.schedule import Kind

_SHARED_BY = {
    "global": ("blockIdx", "threadIdx"),
    "shared": ("threadIdx",),
    "warp": ("threadIdx.x",),
}
"""The threads that see one and the same buffer of each scope."""
_ZERO = ir.Int(0, "int32")


def inferred_compaction(layout: Layout) -> Compaction:
    uses: dict[Storage, list[Touch]] = defaultdict(list)
    writes: dict[Storage, list[Touch]] = defaultdict(list)
    memory = Memory(layout)
    for found in memory.touches:
        for touch in (*found.reads, *found.writes):
            uses[touch.storage].append(touch)
        for touch in (each for each in found.writes if each.storage.in_block):
            writes[touch.storage].append(touch)
    held = {s: _compacted(uses[s], writes[s]) for s in writes}
    varying = _varying(memory)
    growing = {s.buffer.name: why for s in writes if held[s] and (why := _growth(uses[s], varying))}
    unsure = [s.buffer.name for s in writes if not held[s] or s.buffer.name in growing]
    return Compaction(
        ir.Function((), tuple(ir.Allocate(buffer) for buffer in held.values() if buffer)),
        obstacle="shape as declared: lowering may shrink it",
        growing=growing,
        doubt=f"it takes the module, not its text, to size {some(unsure)}." if unsure else None,
    )


def _compacted(uses: Sequence[Touch], writes: Sequence[Touch]) -> ir.Buffer | None:
    buffer = uses[0].storage.buffer
    if any(not use.region or use.region.buffer is not buffer for use in uses):
        return None
    if buffer.strides or any(_is_auto_copy(use.site) for use in uses):
        return None
    if all(use.site is uses[0].site for use in uses) and _passes_on(uses[0].site, buffer):
        # It moves into that block, which then no longer declares what the pointer reaches.
        return _aligned(buffer, writes)
    scope = buffer.scope.partition(".")[0]
    around = _loops_around(uses, writes, is_global=scope == "global")
    reaches = [_reaches(use, around, scope) for use in uses]
    is_certain = [not _chooses(use.site) for use in uses]
    shape = []
    for size, *axis in zip(buffer.shape, *reaches, strict=True):
        reach, certain = joined(axis), list(compress(axis, is_certain))
        if reach is None or not certain or joined(certain) != reach:
            return None
        extent, whole = reach[1] - reach[0] + 1, constant(size)
        if isinstance(extent, int) and whole is not None:
            shape.append(as_expr(min(extent, whole)))
        elif isinstance(extent, int) and extent <= _least(size):
            shape.append(as_expr(extent))
        elif same(extent, amount(size)):
            shape.append(size)
        else:
            return None
    return _aligned(replace(buffer, shape=tuple(shape)), writes)


def _passes_on(site: Site, buffer: ir.Buffer) -> bool:
    parts = walk(*(expr for stmt in site.statements for expr in evaluated(stmt)))
    return any(isinstance(part, ir.Call) and buffer.data in part.args for part in parts)


def _least(size: ir.Expr) -> int:
    """TVM takes a symbolic size, such as a padded one, for at least its constant factors."""
    if isinstance(size, ir.Binary) and size.op == "Mul":
        return _least(size.a) * _least(size.b)
    return size.value if isinstance(size, ir.Int) else 1


def _chooses(site: Site) -> bool:
    """Whether it has conditions of its own, under which TVM may see that it touches less."""
    exprs = (expr for stmt in site.statements for expr in evaluated(stmt))
    return any(isinstance(stmt, ir.If) for stmt in site.statements) or calls("if_then_else", *exprs)


def _loops_around(uses: Sequence[Touch], writes: Sequence[Touch], *, is_global: bool) -> set[Loop]:
    """Those outside the allocation. It stays outside the loops that carry a value along."""
    carrying: set[ir.Var] = set()
    for use in uses:
        kinds = (Kind.DATA_PAR,) if use in writes else (Kind.DATA_PAR, Kind.COMM_REDUCE)
        for site in (*use.site.containers, use.site):
            bound = (d.value for _, d in site.iterators if d.value and Kind(d.kind) not in kinds)
            carrying.update(variables(*(_in_loops(value, site) for value in bound)))
    around = set()
    for loop, *others in zip(*(use.site.loops for use in uses), strict=False):
        if any(other is not loop for other in others) or loop.stmt.var in carrying:
            break
        if is_global and loop.stmt.thread:
            break
        around.add(loop)
    return around


def _in_loops(expr: ir.Expr, site: Site) -> ir.Expr:
    """`expr` with each block iterator replaced by what it is bound to."""
    for each in (site, *reversed(site.containers)):
        bound: dict[ir.Expr, ir.Expr] = {d.var: d.value for _, d in each.iterators if d.value}
        expr = bound.get(expr) or substituted(expr, bound)
    return expr


def _reaches(use: Touch, around: set[Loop], scope: str) -> Iterator[Reach | None]:
    site, sharers = use.site, _SHARED_BY.get(scope, ())
    running: dict[ir.Var, ir.Span | None] = {}
    meanings: dict[ir.Expr, ir.Expr] = {}
    for loop in site.loops:
        var, thread = loop.stmt.var, loop.stmt.thread
        is_shared = bool(thread and sharers and (thread.startswith(sharers) or is_virtual(thread)))
        if constant(loop.stmt.span.extent) == 1:
            meanings[var] = loop.stmt.span.start
        elif thread and thread.startswith("threadIdx") and not is_shared and loop not in around:
            meanings[var] = ir.Var(thread, var.dtype)  # TVM makes one loop of all on this thread.
        elif is_shared or loop not in around:
            is_plain = loop.stmt.step is None and (is_shared or not thread)
            running[var] = loop.stmt.span if is_plain else None
    for stmt in site.statements:
        if isinstance(stmt, ir.For | ir.Let):
            running[stmt.var] = None
    tests = [t for each in (*site.containers, site) for t in tests_of(each)]
    tests += [branch.condition for branch in site.branches]
    guards = [substituted(_in_loops(test, site), meanings) for test in tests]
    for span in use.region.spans if use.region else ():
        start = substituted(_in_loops(span.start, site), meanings)
        if guards or start.operands:
            yield _reach(ir.Span(start, span.extent), dict(running), guards)
        else:  # Most indices are just a loop.
            yield reach_of(ir.Span(start, span.extent), running, Ranges({}))


def _reach(
    span: ir.Span, running: dict[ir.Var, ir.Span | None], guards: list[ir.Expr]
) -> Reach | None:
    """A guard on running loops alone cuts the box. One on the tile's place cuts only the last."""
    start = span.start
    while guards:
        guard, *guards = guards
        tested = variables(_simplified(guard, running))
        if not all(var in running for var in tested) or not depends_on(start, tested):
            continue
        if not (isinstance(guard, ir.Binary) and guard.op == "LT" and isinstance(guard.b, ir.Int)):
            return None
        # The guarded sum becomes a variable, in place of its finest loop.
        total, whole = amount(guard.a), ir.Var("", guard.b.dtype, len(guards))
        low, high = ranges_of(running).bounds(total)
        finest = [atom for atom, scale in linear(guard.a, running)[0] if scale == 1]
        if low != 0 or not finest or not isinstance(finest[-1], ir.Var):
            return None
        meaning: dict[ir.Expr, ir.Expr] = {
            finest[-1]: as_expr(as_length(amount(whole) - total + amount(finest[-1])))
        }
        running[whole] = ir.Span(_ZERO, as_expr(int(min(guard.b.value, high + 1))))
        start = _simplified(substituted(start, meaning), running)
        guards = [substituted(each, meaning) for each in guards]
        if depends_on(start, [var for var in tested if var is not whole]):
            return None
    start = _simplified(start, running)
    still = [var for var in variables(start) if var not in running]
    for part in walk(start):
        is_term = not summands(part) and part.operands and depends_on(part, running)
        if is_term and (depends_on(part, still) or isinstance(part, ir.Load)):
            return None
    return reach_of(ir.Span(start, span.extent), running, ranges_of(running))


def _simplified(expr: ir.Expr, running: Running) -> ir.Expr:
    return as_expr(as_length(ranges_of(running).simplified(expr)))


def _aligned(buffer: ir.Buffer, writes: Sequence[Touch]) -> ir.Buffer | None:
    """With the strides that `storage_align` asks for."""
    asked: dict[int, tuple[int, int]] = {}
    for block in filter(None, (touch.site.block for touch in writes)):
        stated = (e.value.operands for e in block.annotations if e.key == "buffer_dim_align")
        for rule in (each for rules in stated for each in rules):
            match [constant(number) for number in rule.operands]:
                case [int(n), int(axis), int(factor), int(offset)] if factor > 0:
                    if any(region.buffer.data is buffer.data for region in block.writes[n : n + 1]):
                        asked[axis] = factor, offset
    if not asked:
        return buffer
    strides, stride = [], 1
    for axis, size in reversed(list(enumerate(buffer.shape))):
        factor, offset = asked.get(axis, (1, 0))
        stride += (offset - stride) % factor
        strides.append(as_expr(stride))
        if not isinstance(size, ir.Int):
            return None
        stride *= size.value
    return replace(buffer, strides=tuple(reversed(strides)))


def _is_auto_copy(site: Site) -> bool:
    keys = (
        e.key for each in (*site.containers, site) if each.block for e in each.block.annotations
    )
    return "auto_copy" in keys


def _growth(uses: Sequence[Touch], varying: set[Storage]) -> str | None:
    """Why TVM may allocate more than is touched."""
    for site in (use.site for use in uses):
        if len(tests_of(site)) + len(site.branches) > 1:
            return "under several guards"
    loops = [loop.stmt for use in uses for loop in use.site.loops]
    if any(entry.key == "software_pipeline_stage" for loop in loops for entry in loop.annotations):
        return "inside a software pipeline"
    storage = uses[0].storage
    is_private = storage.buffer.scope.partition(".")[0] not in _SHARED_BY
    if _virtual(loops) and (is_private or storage in varying):
        return "inside a virtual thread"
    return None


def _virtual(loops: Iterable[ir.For]) -> set[ir.Var]:
    return {x.var for x in loops if is_virtual(x.thread) and constant(x.span.extent) != 1}


def _varying(memory: Memory) -> set[Storage]:
    """What differs between virtual threads, by place or by value. TVM gives each its own copy."""
    pending: list[Storage] = []
    made_from: dict[Storage, list[Storage]] = defaultdict(list)
    for found in memory.touches:
        for write in found.writes:
            for read in found.reads:
                made_from[read.storage].append(write.storage)
            if virtual := _virtual(loop.stmt for loop in write.site.loops):
                exprs = (write.region, *(e for s in write.site.statements for e in evaluated(s)))
                if any(depends_on(_in_loops(e, write.site), virtual) for e in exprs if e):
                    pending.append(write.storage)
    varying: set[Storage] = set()
    while pending:
        varying.add(storage := pending.pop())
        pending += made_from.pop(storage, ())
    return varying
