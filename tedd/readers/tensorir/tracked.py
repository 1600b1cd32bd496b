"""A live PrimFunc, with what is known of how its loops came about."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

from tedd.analysis.loops.history import History, Instruction, history_after, inferred_history
from tedd.analysis.loops.ownership import layout_of
from tedd.analysis.loops.sites import Layout
from tedd.analysis.loops.stages import schedule_of
from tedd.ir import grammar as ir
from tedd.ir.printer import Printer
from tedd.model.schedule import ScheduleData
from tedd.readers.lowering.passes import compaction_of
from tedd.readers.lowering.tiles import with_tile_facts
from tedd.readers.lowering.whole import with_lowered
from tedd.readers.tir.statements import lift_function
from tedd.readers.versions import intrinsic_function


@dataclass(frozen=True)
class Tracked:
    func: Any
    history: History

    @classmethod
    def inferred(cls, func: Any, trace: Any = None) -> "Tracked":
        """From the bindings alone. A TVM trace adds the names of its intrinsics."""
        history = inferred_history(live_layout(func))
        if trace is not None:
            history = replace(history, intrinsics=_intrinsics_in(history.layout, trace))
        return cls(func, history)

    def after(self, instruction: Instruction, func: Any) -> "Tracked":
        """`func`, which `instruction` has made of this function."""
        return Tracked(func, history_after(self.history, instruction, live_layout(func)))

    def snapshot(
        self, name: str | None, *, lower: bool = False, midway: bool = False
    ) -> ScheduleData:
        program = self.history.layout.program
        schedule = schedule_of(
            self.history, name, lambda: compaction_of(self.func, program, midway)
        )
        if schedule.language and not midway:
            schedule = with_tile_facts(schedule, self.func)
        return with_lowered(schedule, self.func) if lower else schedule


def instruction_of(
    applied: Any, name: str, taken: list[Hashable], given: list[Hashable]
) -> Instruction:
    """An instruction of a TVM trace, given the variables of the loops that it took and gave."""
    kind = str(applied.kind.name)
    if kind == "Split":
        options, by_parts = list(applied.attrs), list(applied.inputs)[-1] is None
        unguarded = len(options) > 1 and bool(getattr(options[1], "value", options[1]))
        return Instruction(kind, name, taken, given, by_parts, unguarded)
    intrinsic = str(applied.attrs[0]) if kind == "Tensorize" else None
    return Instruction(kind, name, taken, given, intrinsic=intrinsic)


def live_layout(func: Any) -> Layout:
    return layout_of(*lift_function(func))


def _intrinsics_in(layout: Layout, trace: Any) -> dict[int, str]:
    """By site, the intrinsic of the trace whose body the block has. Blocks keep no other mark.

    Tensorizing copies an intrinsic with other variables and index types, so the text is compared.
    """
    used = {str(inst.attrs[0]) for inst in trace.insts if inst.kind.name == "Tensorize"}
    names = defaultdict(list)
    for name in sorted(used):
        body = lift_function(intrinsic_function(name)).program.body
        names[Printer().body(body[0].body if isinstance(body[0], ir.Block) else body)].append(name)
    found = {
        site.position: names.get(Printer().body(site.block.body))
        for site in layout.sites
        if used and site.block and site.block.matches
    }
    return {position: " or ".join(fitting) for position, fitting in found.items() if fitting}
