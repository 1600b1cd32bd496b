"""A function as TVM lowers it, as far as its barriers, with the user's names still in it.

These are the passes of TVM's default pipeline, in its order. Left out are those that need a
target, and UnrollLoop, which would lose the loops' names. A release lacks some.
"""

from dataclasses import replace
from typing import Any

import tvm

from tedd.analysis.nest import is_virtual
from tedd.base.child import Crash, in_child
from tedd.ir import grammar as ir
from tedd.ir.walks import descend
from tedd.model.schedule import ScheduleData
from tedd.readers.failure import Refusal, refusals
from tedd.readers.lowering.batch import in_batch
from tedd.readers.lowering.marks import as_attributes, as_conditions, marked
from tedd.readers.lowering.passes import TO_OPAQUE, TOO_DEEP, PassPlan, is_tractable, plan_of, run
from tedd.readers.lowering.pipelines import crash_text, is_tile_program
from tedd.readers.lowering.tiles import lowered_tiles
from tedd.readers.tir.statements import lift_function
from tedd.readers.versions import find_pass

_FLATTEN = (
    "LowerAutoCopy UnifyThreadBinding LowerMatchBuffer Simplify StmtSimplify InjectPermutedLayout "
    "InjectSoftwarePipeline TransformMmaBufferLayout LowerOpaqueBlock FlattenBuffer"
)
_VECTORIZE = "Simplify LoopPartition VectorizeLoop"
_TIDY = "InjectDoubleBuffer StorageRewrite RenormalizeSplitPattern Simplify StmtSimplify"
_SHARE_TERMS = "CommonSubexprElimTIR CommonSubexprElim"
"""TVM places barriers by how indices are spelled, which this changes."""
_SYNCHRONIZED = ("shared", "shared.dyn", "warp")


def with_lowered(schedule: ScheduleData, source: Any) -> ScheduleData:
    """The snapshot of `source`, a PrimFunc or a TE schedule, with its lowered program."""
    program = schedule.program
    if program is None or schedule.failure or schedule.ranges != "exact":
        return schedule
    bound = (loop.thread for stage in schedule.stages for loop in stage.itervars)
    launched = (stmt.thread for stmt, _ in descend(program.body) if isinstance(stmt, ir.For))
    tags = set(filter(None, (*bound, *launched)))
    found: ir.Function | str | Crash
    if not is_tractable(program):
        found = TOO_DEEP
    elif schedule.dialect == "te":
        found = in_child(lambda: _lowered_schedule(source, tags), or_here=True)
    elif schedule.language:
        found = lowered_tiles(schedule, source)
    elif is_tile_program(source):
        found = "it is a TIRx function, which has a pipeline of its own"
    else:
        plan = plan_of(program)
        found = in_batch(_lowered_function, source, plan, tags) or in_child(
            lambda: _lowered_function(source, plan, tags), or_here=True
        )
    if isinstance(found, ir.Function):
        return replace(schedule, lowered=found)
    return replace(schedule, not_lowered=crash_text(found) if isinstance(found, Crash) else found)


def _lowered_function(func: Any, plan: PassPlan, tags: set[str]) -> ir.Function | str:
    try:
        module = tvm.IRModule({"main": func})
        if not plan.is_compact:
            func = run(TO_OPAQUE, module)["main"]
            # LowerAutoCopy knows a copy by its bare store.
            module = tvm.IRModule({"main": func if plan.copies else marked(func)})
            module = run("CompactBufferAllocation", module)
        return _finished(run(_FLATTEN, module), tags)
    except Refusal as refusal:
        return str(refusal)


def _lowered_schedule(schedule: Any, tags: set[str]) -> ir.Function | str:
    from tedd.readers.lowering.te_arguments import arguments_of

    try:
        arguments = arguments_of(schedule)
        with tvm.transform.PassContext(), refusals():
            func = tvm.driver.build_module.schedule_to_module(schedule, arguments)["main"]
        module = run("InjectPrefetch TextureFlatten", tvm.IRModule({"main": marked(func)}))
        module = run([find_pass("StorageFlatten", 64)], module)
        return _finished(run("LowerOpaqueBlock FlattenBuffer", module), tags)
    except Refusal as refusal:
        return str(refusal)


def _finished(module: Any, tags: set[str]) -> ir.Function:
    module = run(_VECTORIZE, run([find_pass("NarrowDataType", 32)], module))
    if any(map(is_virtual, tags)):
        module = run("InjectVirtualThread", tvm.IRModule({"main": as_conditions(module["main"])}))
        module = tvm.IRModule({"main": as_attributes(module["main"])})
    module = run(_TIDY, module)
    if any(tag.startswith("threadIdx") for tag in tags):
        barriers = [find_pass("ThreadSync", scope) for scope in _SYNCHRONIZED]
        module = run(barriers, run(_SHARE_TERMS, module))
    return lift_function(module["main"]).program
