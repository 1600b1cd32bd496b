"""The notes on a warp's requests: sectors that it hardly uses, and banks that it queues for."""

from collections.abc import Iterator

from tedd.analysis.memory.costs import Costs, Note, by_stage, likewise
from tedd.analysis.memory.figures import by_holding
from tedd.analysis.memory.padding import padding_remedy, so_many_ways
from tedd.analysis.memory.references import THREADS, Level, Reference
from tedd.ir import grammar as ir
from tedd.ir.lengths import constant
from tedd.ir.walks import variables
from tedd.model.device import WARP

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
            dense = [each for each in group if not costs.sparse_remedy(each)]
            remedy = _rebinding(costs, dense[0]) if dense else costs.sparse_remedy(worst)
            message = (
                f"Where {costs.stage_name(worst)} {worst.kind}s {worst.text}, a warp touches "
                f"{summary}{costs.assumed(worst)}.{likewise(group)} {remedy}"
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
    context, row = reference.context, constant(reference.holding.buffer.shape[-1])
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
            name = costs.schedule.itervar(loop.path).name
            is_short = not loop.thread and (loop.extent or WARP) < WARP <= (row or WARP)
            longer = f" Split so that it has {WARP} rounds or more." * is_short
            return f"Bind threadIdx.x to {part}{name}{across}.{longer}"
    own = [each for each in others if each.context.stage == context.stage]
    fast = _axes(reference)[1]
    if (
        len(fast) == 1
        and costs.spacing(reference) < _MANY_SECTORS
        and (row or _FILLS_A_SECTOR) >= _FILLS_A_SECTOR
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
            remedy = padding_remedy(costs, holding, users, max(ways.values()))
            message = (
                f"Where {costs.stage_name(worst)} {worst.kind}s {worst.text}, a warp has "
                f"{so_many_ways(ways[worst])} bank conflict{costs.assumed(worst)}: that many "
                f"threads take turns at one bank. {remedy}"
            )
            summary = f"{holding.buffer.name}: {ways[worst]}-way bank conflict"
            along = costs.request(worst).along
            yield costs.note(wasted, "bank-conflict", worst, along, summary, message)
