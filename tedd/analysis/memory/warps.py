"""The notes on a warp's requests: sectors that it hardly uses, and banks that it queues for."""

from collections.abc import Iterator

from tedd.analysis.memory.costs import Costs, Note, by_stage, likewise
from tedd.analysis.memory.figures import by_holding
from tedd.analysis.memory.references import THREADS, Holding, Level, Reference
from tedd.analysis.memory.requests import BANKS, WORD_BITS, request_of
from tedd.ir import grammar as ir
from tedd.ir.dtypes import bits_of
from tedd.ir.lengths import constant
from tedd.ir.walks import variables

_MANY_SECTORS = 3
"""Times the least. Below it are the likes of a row that starts mid-sector, and a stride of 2."""
_MANY_WAYS = 4
_SHORT_WALK = 4
"""Requests in which a thread may use up its sectors while they are sure to be in the L1 cache."""
_UNROLLED_WALK = 16
"""The like where the requests follow one another at once: unrolled, or a copy into registers."""
_FILLS_A_SECTOR = 8


def uncoalesced(costs: Costs) -> Iterator[Note]:
    wastes = {}
    for each in costs.known:
        if each.holding.scope == "global" and (request := costs.request(each)).least_sectors:
            times = (request.sectors or 0) / request.least_sectors
            if times >= _MANY_SECTORS and times / _walk(costs, each) >= _MANY_SECTORS:
                wastes[each] = costs.moved(each) * (1 - 1 / times)
    for wasted, group in by_stage(wastes):
        if costs.matters(wasted):
            worst = group[0]
            request = costs.request(worst)
            summary = f"{request.sectors} sectors where {request.least_sectors} would do"
            message = (
                f"Where {costs.stage_name(worst)} {worst.kind}s {worst.text}, a warp touches "
                f"{summary}{costs.assumed(worst)}.{likewise(group)} {_rebinding(costs, worst)}"
            )
            summary = f"{worst.holding.buffer.name}: {summary}"
            yield costs.note(wasted, "uncoalesced", worst, request.along, summary, message)


def _walk(costs: Costs, reference: Reference) -> int:
    """In how many requests a thread goes through a short run of neighbouring elements."""
    context, run, requests = reference.context, costs.request(reference).lanes, 1
    stores = [e for e in costs.known if e.context.stage == context.stage and e.kind == "write"]
    to_registers = all(each.holding.scope == "local" and not each.operations for each in stores)
    is_unrolled = True
    for loop in reversed(context.levels):
        if loop.var in context.extents and not loop.thread and loop.extent:
            step = costs.step(reference, loop)
            if step == 1 and run > 1 and requests == 1:  # The vector itself.
                requests, run = max(loop.extent // run, 1), loop.extent
            elif step == run:
                requests, run = requests * loop.extent, run * loop.extent
                is_unrolled &= to_registers or loop.style == "unrolled"
            elif step != 0:
                break
    return requests if requests <= (_UNROLLED_WALK if is_unrolled else _SHORT_WALK) else 1


def _rebinding(costs: Costs, reference: Reference) -> str:
    """Name a loop only if it would not just move the waste to another buffer."""
    others = [each for each in costs.known if each.holding.scope == "global"]
    context = reference.context
    # A reduction across threads is the last resort.
    inner_first = context.levels[::-1]
    for loop in sorted(inner_first, key=costs.reduces):
        is_long = (loop.extent or _FILLS_A_SECTOR) >= _FILLS_A_SECTOR
        if not (loop.path and is_long) or loop.thread == THREADS[0]:
            continue
        inside = (each for each in others if _has(each, loop))
        if costs.suits(loop, inside):
            part = "" if loop.extent and loop.extent <= 1024 else "the inner part of "
            across = ", which makes it a reduction across threads" if costs.reduces(loop) else ""
            return f"Bind threadIdx.x to {part}{costs.schedule.itervar(loop.path).name}{across}."
    own = [each for each in others if each.context.stage == context.stage]
    fast = _axes(reference)[1]
    row = constant(reference.holding.buffer.shape[-1]) or _FILLS_A_SECTOR
    if (
        len(fast) == 1
        and row >= _FILLS_A_SECTOR
        and not any(fast[0] in _axes(each)[0] for each in own)
    ):
        return (
            f"Bind threadIdx.x to the innermost part of {fast[0].name}: put that axis last in a "
            "fuse, and take the threads from the inner side of a split."
        )
    name = reference.holding.buffer.name
    return (
        f"No binding of threadIdx.x suits all its buffers. Take {name} through "
        f"a tile in shared memory (cache_{reference.kind}), with neighbouring threads "
        "on neighbouring elements of that copy."
    )


def _has(reference: Reference, loop: Level) -> bool:
    return any(level.path == loop.path for level in reference.context.levels)


def _axes(reference: Reference) -> tuple[list[ir.Var], list[ir.Var]]:
    """The variables of its leading indices as they are written, and those of the last."""
    node = reference.node
    if not isinstance(node, ir.Load | ir.Store):
        return [], []
    pairs = zip(node.indices, node.buffer.shape, strict=True)
    indices = [index for index, size in pairs if constant(size) != 1]
    return variables(*indices[:-1]), variables(*indices[-1:])


def bank_conflicts(costs: Costs) -> Iterator[Note]:
    shared = (each for each in costs.known if each.holding.scope.startswith("shared"))
    for holding, users in by_holding(shared).items():
        ways = {each: costs.request(each).conflict_ways or 1 for each in users}
        wastes = {e: costs.moved(e) * (1 - 1 / n) for e, n in ways.items() if n >= _MANY_WAYS}
        if wastes and costs.matters(wasted := sum(wastes.values())):
            worst = max(wastes, key=wastes.__getitem__)
            message = (
                f"Where {costs.stage_name(worst)} {worst.kind}s {worst.text}, a warp has a "
                f"{ways[worst]}-way bank conflict{costs.assumed(worst)}: that many threads take "
                f"turns at one bank. {_padding(costs, holding, users)}"
            )
            summary = f"{holding.buffer.name}: {ways[worst]}-way bank conflict"
            along = costs.request(worst).along
            yield costs.note(wasted, "bank-conflict", worst, along, summary, message)


def _padding(costs: Costs, holding: Holding, users: list[Reference]) -> str:
    """The least storage_align that does best, by trying them. Vectors must stay aligned."""
    factor = max(BANKS * WORD_BITS // bits_of(holding.buffer.dtype), 1)
    unit = max(
        factor // BANKS, *(_lanes(each) for each in costs.references if each.holding is holding)
    )
    rows = [n for n, size in enumerate((holding.region or ())[:-1]) if constant(size) != 1]
    offsets = [unit << n for n in range(BANKS.bit_length()) if unit << n < factor]
    best = _MANY_WAYS, 0, 0
    for axis, offset in ((a, o) for a in reversed(rows if holding.is_own else []) for o in offsets):
        alignment = {**holding.alignment, axis: (factor, offset)}
        tried = (request_of(e, costs.address(e, alignment), by_warps=True) for e in users)
        ways = max(each.conflict_ways or BANKS for each in tried)
        best = (ways, axis, offset) if ways < best[0] else best
        if ways == 1:
            break
    ways, axis, offset = best
    if ways == _MANY_WAYS or holding.writer is None:
        return (
            "No storage_align removes it. Give neighbouring threads neighbouring elements: take "
            "threadIdx.x from the inner side of a split of the last axis."
        )
    writer = costs.schedule.stages[holding.writer]
    if costs.schedule.dialect == "te":
        call = f"storage_align({writer.itervars[axis].name}, {factor}, {offset}) on the stage"
    else:
        index = [tensor.name for tensor in writer.outputs].index(holding.buffer.name)
        numbers = f"{index}, axis={axis}, factor={factor}, offset={offset}"
        call = f"storage_align(block, {numbers}) on the block"
    effect = "removes it" if ways == 1 else f"leaves a {ways}-way conflict"
    return f"Pad its rows: {call} {writer.name} {effect}."


def _lanes(reference: Reference) -> int:
    """An intrinsic, such as one of wmma, may move 16 bytes at once."""
    if reference.context.unknown:
        return max(128 // bits_of(reference.holding.buffer.dtype), 1)
    vectors = (level.extent for level in reference.context.levels if level.style == "vectorized")
    return max((lanes for lanes in vectors if lanes), default=1)
