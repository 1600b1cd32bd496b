"""The note on a CPU's innermost loop that jumps from one cache line to the next."""

from collections.abc import Iterator

from tedd.analysis.memory.costs import SOME_SIZE, Costs, Note, by_stage, likewise, size_in_bytes
from tedd.analysis.memory.references import Level, Reference

LINE_BYTES = 64
_FEW_LINES = 64
"""So many stay in the L1 cache until their neighbouring elements are used, as in a tile."""
_FEW_ROUNDS = 8
"""A compiler unrolls such a loop, and vectorizes the next."""
LEAST_COUNT = 2**14


def strided(costs: Costs) -> Iterator[Note]:
    wastes = {}
    for each in costs.known:
        loop = _innermost(each)
        step = costs.step(each, loop) if loop else None
        if loop and step and _jumps(costs, each, loop, step):
            size = size_in_bytes(each)
            wastes[each] = costs.count(each) * (min(step * size, LINE_BYTES) - size)
    for wasted, group in by_stage(wastes):
        worst = group[0]
        if (loop := _innermost(worst)) and costs.matters(wasted / _FEW_ROUNDS):
            yield _note(costs, wasted, group, loop)


def _innermost(reference: Reference) -> Level | None:
    context = reference.context
    return next((each for each in reversed(context.levels) if each.var in context.extents), None)


def _jumps(costs: Costs, reference: Reference, loop: Level, step: int) -> bool:
    if costs.count(reference) < LEAST_COUNT:
        return False
    if loop.style == "vectorized":
        return step > 2  # Every other element takes only a shuffle.
    rounds = loop.extent or SOME_SIZE
    if step * size_in_bytes(reference) < LINE_BYTES or rounds <= _FEW_ROUNDS:
        return False
    if rounds > _FEW_LINES:
        return True
    return loop.style != "unrolled" and _better(costs, reference, loop) is not None


def _better(costs: Costs, reference: Reference, innermost: Level) -> str | None:
    """The name of a loop of the stage along which nothing that it touches jumps."""
    stage = reference.context.stage
    own = [each for each in costs.known if each.context.stage == stage]
    for loop in reversed(reference.context.levels):
        if loop.path is None or loop.path not in costs.traffic.nest.loops[stage]:
            continue
        may_vectorize = innermost.style != "vectorized" or not costs.reduces(loop)
        if may_vectorize and (loop.extent or SOME_SIZE) >= 4 and costs.suits(loop, own):
            return loop.var.name
    return None


def _note(costs: Costs, wasted: float, group: list[Reference], loop: Level) -> Note:
    worst, name = group[0], loop.var.name
    buffer, better = worst.holding.buffer.name, _better(costs, worst, loop)
    apart = f"{costs.step(worst, loop):,} elements apart{costs.assumed(worst)}"
    if loop.style == "vectorized":
        fault = f"the lanes of the vectorized loop {name} are {apart}, and are moved one by one"
        remedy = (
            f"Make {better} the innermost loop, and vectorize that instead."
            if better
            else f"Vectorize along the last axis of {buffer}, or first copy {buffer} to a layout "
            f"whose last axis is that of {name}."
        )
    else:
        fault = f"the rounds of the innermost loop, {name}, are {apart}, each on its own cache line"
        remedy = (
            f"Reorder the loops so that {better} is innermost."
            if better
            else f"No single loop suits all its buffers, so tile: split {name}, and the loop along "
            f"the last axis of {buffer}, by 16, and put both inner parts innermost."
        )
    if (layout := costs.sparse_remedy(worst)) and all(map(costs.sparse_remedy, group)):
        remedy = layout
    message = (
        f"Where {costs.stage_name(worst)} {worst.kind}s {worst.text}, {fault}.{likewise(group)} "
        f"{remedy}"
    )
    summary = f"{buffer}: stride {costs.step(worst, loop):,} along {name}"
    return costs.note(wasted, "strided", worst, loop, summary, message)
