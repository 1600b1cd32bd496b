"""TVM's own lowering passes, as far as the last that changes a size.

They end the process on some programs, so they run only in a child.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import tvm

from tedd.analysis.loops.sizes import Compaction, is_padded
from tedd.analysis.nest import is_virtual
from tedd.base.child import yielded_in_child
from tedd.ir import grammar as ir
from tedd.ir.walks import descend, expressions, inner_first
from tedd.readers.failure import Refusal, refusals
from tedd.readers.lowering.batch import in_batch
from tedd.readers.lowering.languages import is_tilelangs
from tedd.readers.lowering.pipelines import Attempt, assumed_target, attempt, crash_text
from tedd.readers.tir.statements import lift_function
from tedd.readers.versions import find_pass

# TVM's default pipeline, in the stretches after which sizes are read. A release lacks some.
TO_OPAQUE = (
    "CanonicalizeLoop LowerCrossThreadReduction LowerInitBlock "
    "PlanAndUpdateBufferAllocationLocation ConvertBlocksToOpaque LiftThreadBinding "
    "ManifestSharedMemoryLocalStage"
)
_COMPACT = f"{TO_OPAQUE} CompactBufferAllocation"
_AUTO_COPY, _PIPELINE, _VIRTUAL = "laid out by auto_copy", "software pipeline", "virtual threads"
_GROWTH = {
    _AUTO_COPY: "LowerAutoCopy",
    _PIPELINE: (
        "UnifyThreadBinding LowerMatchBuffer Simplify StmtSimplify InjectPermutedLayout "
        "InjectSoftwarePipeline"
    ),
    _VIRTUAL: "TransformMmaBufferLayout LowerOpaqueBlock FlattenBuffer InjectVirtualThread",
}
_GROWING_ANNOTATIONS = {"auto_copy": _AUTO_COPY, "software_pipeline_stage": _PIPELINE}

_MOST_NODES = 50_000
"""Past this in one expression, TVM's passes run for minutes."""
TOO_DEEP = "the function is too deep for TVM to compact"


@dataclass(frozen=True)
class PassPlan:
    """What the passes have to do to a function."""

    is_opaque: bool
    """No block has iterators, as in the middle of the pipeline."""
    is_compact: bool
    """Compacting a second time would undo the alignment."""
    reasons: frozenset[str]
    """The stretches that have cause to enlarge a buffer."""

    @property
    def copies(self) -> bool:
        """It has a block that LowerAutoCopy rewrites."""
        return _AUTO_COPY in self.reasons


def compaction_of(func: Any, program: ir.Function, midway: bool) -> Compaction:
    """What lowering does to the buffers of a PrimFunc, whose IR is `program`.

    `midway` is for a function that a pipeline is working on, and so will not start afresh with.
    """
    if not is_tractable(program):
        return Compaction(obstacle=TOO_DEEP, doubt=TOO_DEEP)
    if is_tilelangs(program):
        return Compaction(obstacle="only TileLang's own passes size it")
    plan, crash = plan_of(program), None
    found = in_batch(_compaction, func, plan)
    if found is None:
        done = yielded_in_child(lambda: _progress(func, plan), or_here=True)
        found, crash = _joined(done.results), done.crash
    if crash is None and found.failure is None:
        return found
    cause = crash_text(crash) if crash else str(found.failure)
    found = replace(found, failure=None, unfinished=found.compacted is not None)
    if found.compacted is None:
        found = replace(found, obstacle="TVM could not compact it")
    if crash and crash.stopped:
        return replace(found, doubt=cause)
    # A pass that has had its turn may crash on its own result. LowerAutoCopy also refuses it.
    if midway and plan.is_opaque and (crash or plan.copies):
        return replace(found, doubt=f"{cause}; it may be past these passes already")
    own = _in_own_pipeline(func, program)
    failure = cause if own.obstacle and not crash else own.refusal
    return replace(found, failure=failure, doubt=None if failure else cause)


def _in_own_pipeline(func: Any, program: ir.Function) -> Attempt:
    """Our passes are only a part of TVM's, and are bound to no target."""
    return attempt(func, assumed_target(program), "lower")


def _progress(func: Any, plan: PassPlan) -> Iterator[tuple[str, ir.Function] | Refusal]:
    """The function after compaction, and after each stretch that may have enlarged a buffer."""
    try:
        module = _compacted(func, plan)
        yield "", _lifted(module)
        for reason, passes in _GROWTH.items() if plan.reasons else ():
            module = run(passes, module)
            if reason in plan.reasons:
                yield reason, _lifted(module)
    except Refusal as refusal:
        yield refusal


def _compaction(func: Any, plan: PassPlan) -> Compaction:
    return _joined(list(_progress(func, plan)))


def _joined(progress: list[tuple[str, ir.Function] | Refusal]) -> Compaction:
    forms = [each for each in progress if not isinstance(each, Refusal)]
    failure = str(progress[-1]) if len(forms) < len(progress) else None
    return Compaction(forms[0][1] if forms else None, grown=tuple(forms[1:]), failure=failure)


def _compacted(func: Any, plan: PassPlan) -> Any:
    return run("" if plan.is_compact else _COMPACT, tvm.IRModule({"main": func}))


def run(passes: str | list[Any], module: Any) -> Any:
    """`module` after these passes, or after those of these names that this TVM has."""
    # A context of our own keeps these passes from the user's instruments and options.
    with tvm.transform.PassContext():
        for each in filter(
            None, map(find_pass, passes.split()) if isinstance(passes, str) else passes
        ):
            with refusals():
                module = each(module)
    return module


def _lifted(module: Any) -> ir.Function:
    return lift_function(module["main"]).program


def _blocks(program: ir.Function) -> list[ir.Block]:
    return [stmt for stmt, _ in descend(program.body) if isinstance(stmt, ir.Block)]


def plan_of(program: ir.Function) -> PassPlan:
    blocks = _blocks(program)
    loops = [stmt for stmt, _ in descend(program.body) if isinstance(stmt, ir.For)]
    keys = {entry.key for block in blocks for entry in block.annotations}
    keys |= {entry.key for loop in loops for entry in loop.annotations}
    reasons = {reason for key, reason in _GROWING_ANNOTATIONS.items() if key in keys}
    reasons |= {_VIRTUAL for loop in loops if is_virtual(loop.thread)}
    is_opaque = not any(block.iterators for block in blocks)
    is_aligned = any(is_padded(buffer) for block in blocks for buffer in block.allocations)
    return PassPlan(is_opaque, is_opaque and is_aligned, frozenset(reasons))


def is_tractable(program: ir.Function) -> bool:
    """TVM visits a shared part each time that it is used."""
    nodes: dict[ir.Expr, int] = {}
    for expr in inner_first(expressions(program.body)):
        nodes[expr] = 1 + sum(nodes[part] for part in expr.operands)
        if nodes[expr] > _MOST_NODES:
            return False
    return True
