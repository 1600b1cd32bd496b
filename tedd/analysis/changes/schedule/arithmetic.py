"""Whether a block's arithmetic changed, where an inlining or a cache has rewritten it anyway."""

from collections import defaultdict
from collections.abc import Hashable

from tedd.analysis.changes.schedule.formulas import reindexed
from tedd.analysis.changes.schedule.stages import StagePairs, copy_of
from tedd.ir import grammar as ir
from tedd.ir.node import bottom_up
from tedd.ir.walks import descend
from tedd.model.schedule import ScheduleData


def recomputed(stages: StagePairs, rewritten: set[int]) -> set[int]:
    """The rewritten and the added stages that compute otherwise than the rewriting explains."""
    old, new = stages.old, stages.new
    copies = (n for n in stages.added if copy_of(new.stages[n]) not in (None, "plain"))
    suspects = {new.stages[number].name for number in (*rewritten, *copies)}
    if not (suspects and old.program and new.program) or old.dialect != new.dialect:
        return set()
    blocks = set(reindexed(old.program, new.program, suspects))
    found = {number for number in (*rewritten, *stages.added) if new.stages[number].name in blocks}
    return found | _with_other_operators(stages) if new.dialect == "tensorir" else found


def _with_other_operators(stages: StagePairs) -> set[int]:
    """The new stages with arithmetic that no block handed them, or without some that none took."""
    old, new = _arithmetic(stages.old), _arithmetic(stages.new)
    given = set().union(*[old[stages.old.stages[n].name] for n in stages.removed])
    taken = set().union(*[new[stages.new.stages[n].name] for n in stages.added])
    found = set()
    for number, former in stages.was.items():
        was, now = old[stages.old.stages[former].name], new[stages.new.stages[number].name]
        if was - now - taken or now - was - given:
            found.add(number)
    return found


def _arithmetic(schedule: ScheduleData) -> dict[str, set[Hashable]]:
    """The operators, calls and numbers in what each block stores. Indices are left out."""
    found: dict[str, set[Hashable]] = defaultdict(set)
    for block, _ in descend(schedule.program.body if schedule.program else ()):
        if isinstance(block, ir.Block):
            values = [each.value for each in block.body if isinstance(each, ir.Store)]
            for expr in bottom_up(values, lambda e: () if isinstance(e, ir.Load) else e.operands):
                if isinstance(expr, ir.Float):
                    found[block.name].add(expr)
                elif isinstance(expr, ir.Call):
                    found[block.name].add(expr.name)
                elif isinstance(expr, ir.Binary | ir.Unary):
                    found[block.name].add(expr.op)
    return found
