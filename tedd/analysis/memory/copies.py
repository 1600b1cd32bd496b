"""The notes on copies that are made more often than they need to be."""

import math
from collections.abc import Iterator

from tedd.analysis.memory.addresses import expr_of, variables_in
from tedd.analysis.memory.costs import Costs, Note
from tedd.analysis.memory.references import THREADS, Level, Reference
from tedd.analysis.wording import listed
from tedd.ir import grammar as ir

_MANY_TIMES = 8
_WELL_USED = 32
"""A copy whose elements are each read so often has paid for itself."""


def _copies(costs: Costs) -> Iterator[tuple[Reference, Reference, set[ir.Var]]]:
    """The load and store of each stage that fills a buffer of its own, and what they vary by."""
    by_stage: dict[int, list[Reference]] = {}
    for each in costs.known:
        by_stage.setdefault(each.context.stage, []).append(each)
    for references in by_stage.values():
        match references:
            case [Reference(kind="read") as load, Reference(kind="write") as store]:
                if store.holding.is_own and store.operations == 0:
                    indices = map(expr_of, (*load.simplified, *store.simplified))
                    exprs = (*indices, *load.context.tests)
                    yield load, store, set().union(*map(variables_in, exprs))


def fetched_by_all(costs: Costs) -> Iterator[Note]:
    for load, store, used in _copies(costs):
        context = store.context
        idle = [
            level
            for level in context.launch
            if level.thread in THREADS and level.var in context.extents.keys() - used
        ]
        times = math.prod(level.extent or 1 for level in idle)
        wasted = (costs.moved(load) + costs.moved(store)) * (1 - 1 / times)
        if store.holding.scope.startswith("shared") and times >= 4 and costs.matters(wasted):
            tags = listed(level.var.name for level in idle)
            summary = f"{times:,} threads fetch the same element"
            message = (
                f"In {costs.stage_name(store)}, {summary} of {load.holding.buffer.name}, since the "
                f"copy does not depend on {tags}. Fetch cooperatively: fuse its loops, split them "
                f"by the size of the block, and bind the inner parts to {tags}."
            )
            yield costs.note(wasted, "redundant-copy", store, None, summary, message)


def repeated(costs: Costs) -> Iterator[Note]:
    for load, store, used in _copies(costs):
        if costs.on_gpu and not store.holding.scope.startswith("shared"):
            continue  # Registers are few, so they must be filled again.
        loops = _repeating(costs, load, used)
        times = math.prod(loop.extent or 1 for loop in loops)
        if times < _MANY_TIMES:
            continue
        readers = (e for e in costs.references if e.holding is store.holding and e.kind == "read")
        if sum(map(costs.count, readers)) >= costs.count(store) * _WELL_USED:
            continue
        wasted = (costs.moved(load) + costs.moved(store)) * (1 - 1 / times)
        if costs.matters(wasted * (1 if costs.on_gpu else 4)):
            names, source = listed(loop.var.name for loop in loops), load.holding.buffer.name
            summary = f"each element of {source} is copied {times:,} times"
            message = (
                f"{costs.stage_name(store)} copies each element of {source} {times:,} times, since "
                f"the copy is the same in every round of {names}. Compute it outside "
                f"{loops[0].var.name}, or reorder so that {names} comes inside the loop that it is "
                "computed at."
            )
            yield costs.note(wasted, "redundant-copy", store, loops[0], summary, message)


def _repeating(costs: Costs, load: Reference, used: set[ir.Var]) -> list[Level]:
    """The serial loops in every round of which the same is copied, from a source that stays."""
    found: list[Level] = []
    for loop in load.context.levels:
        if loop.path is None or loop.var not in load.context.extents:
            continue
        inside = costs.traffic.under[loop.path]
        if all(each.context.stage == load.context.stage for each in inside):
            break
        if loop.var in used:
            # Shared memory has no room for the tiles of all this loop's rounds.
            found = [] if costs.on_gpu and not loop.thread else found
        elif not loop.thread and not any(
            each.holding is load.holding and each.kind == "write" for each in inside
        ):
            found.append(loop)
    return found
