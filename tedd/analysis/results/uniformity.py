"""Where arithmetic shows that the rounds left out of a sample go just as those in it.

That is so for a program with no buffers of its own, whose loops give each cell of an output a round
of its own: most elementwise kernels, transposes and plain reductions.
"""

from collections import defaultdict

from tedd.analysis.results.actions import Action, Dimension, Script
from tedd.analysis.results.execution import stays_inside
from tedd.ir import grammar as ir
from tedd.ir.sums import linear
from tedd.ir.walks import variables


def is_uniform(script: Script) -> bool:
    if not all(memory.is_argument and not memory.doubt for memory in script.memories):
        return False
    writers = defaultdict(list)
    for action in script.actions:
        if action.write:
            writers[action.write.memory].append(action)
    for action in script.actions:
        if not all(stays_inside(action, touch) for touch in action.touches):
            return False
        others = (each for each in action.reads if each is not action.updated)
        # What it takes from another nest is whole by then, or is not there in any round.
        loops = {d for read in others for w in writers.get(read.memory, ()) for d in w.dimensions}
        if not loops.isdisjoint(action.dimensions):
            return False
    return all(map(_share_out_alike, writers.values()))


def _share_out_alike(stores: list[Action]) -> bool:
    """Each writes every cell, and a loop around several moves them all by the same step."""
    steps: dict[Dimension, int] = {}
    for store in stores:
        own = _steps(store)
        if own is None or any(steps.setdefault(each, step) != step for each, step in own.items()):
            return False
    return True


def _steps(store: Action) -> dict[Dimension, int] | None:
    """By how much each loop moves the index, if they count through the cells as digits do."""
    assert store.write is not None
    loops = {each.var: each for each in store.dimensions if each.count > 1}
    terms, offset = linear(store.write.index, loops)
    steps = dict.fromkeys(loops.values(), 0)
    for term, step in terms:
        if not isinstance(term, ir.Var) or not isinstance(step, int):
            return None
        steps[loops[term]] = step
    moving = sorted((each for each in steps if steps[each]), key=steps.__getitem__)
    reached = 1
    for loop in moving:
        if steps[loop] != reached:
            return None
        reached *= loop.count
    is_apart = all(step or loop.spread == "serial" for loop, step in steps.items())
    is_free = {each.var for each in moving}.isdisjoint(variables(*store.conditions))
    is_whole = offset == 0 and reached == store.write.memory.size
    return steps if is_apart and is_free and is_whole else None
