"""TVM's own lowering passes, run on a module of our own as far as the last that changes a size."""

from typing import Any

import tvm

from tedd.analysis.loops.sizes import Compaction, is_padded
from tedd.analysis.nest import is_virtual
from tedd.base.child import Crash, in_child
from tedd.ir import grammar as ir
from tedd.ir.lengths import constant
from tedd.ir.walks import descend, expressions, inner_first
from tedd.readers.failure import Refusal, refusals
from tedd.readers.tir.statements import lift_function
from tedd.readers.versions import LETS_NEST, find_pass

# TVM's default pipeline, in the stretches after which sizes are read. A release lacks some.
_COMPACT = (
    "CanonicalizeLoop LowerCrossThreadReduction LowerInitBlock "
    "PlanAndUpdateBufferAllocationLocation ConvertBlocksToOpaque LiftThreadBinding "
    "ManifestSharedMemoryLocalStage CompactBufferAllocation"
)
_GROWTH = {
    "laid out by auto_copy": "LowerAutoCopy",
    "software pipeline": (
        "UnifyThreadBinding LowerMatchBuffer Simplify StmtSimplify InjectPermutedLayout "
        "InjectSoftwarePipeline"
    ),
    "virtual threads": (
        "TransformMmaBufferLayout LowerOpaqueBlock FlattenBuffer InjectVirtualThread"
    ),
}
_GROWING_ANNOTATIONS = ("auto_copy", "software_pipeline_stage")

# Past these, TVM's recursive passes overflow the stack or run for minutes.
_MOST_NODES = 50_000
_MOST_DEPTH = 500
_MOST_LETS = 1_000
_TOO_DEEP = "the function is too deep for TVM to compact"


def compaction_of(func: Any, program: ir.Function) -> Compaction:
    """What lowering does to the buffers of a PrimFunc, whose IR is `program`."""
    if not _is_tractable(program):
        return Compaction(obstacle=_TOO_DEEP)
    try:
        module = _compacted(func, program)
    except Refusal as refusal:
        return Compaction(obstacle="TVM could not compact it", failure=str(refusal))
    compacted = _lifted(module)
    if not _may_grow(program):
        return Compaction(compacted)
    if any(_crashes_tvm(stmt) for stmt, _ in descend(compacted.body)):
        return Compaction(compacted, unfinished=True)
    grown: list[tuple[str, ir.Function]] = []
    for reason, passes in _GROWTH.items():
        try:
            module = _run(passes, module)
        except Refusal as refusal:
            return Compaction(compacted, "", tuple(grown), True, str(refusal))
        grown.append((reason, _lifted(module)))
    return Compaction(compacted, "", tuple(grown))


def lowered_form(func: Any, program: ir.Function) -> ir.Function | str:
    """The function with no blocks, and one flat index for each access; or why there is none."""
    if not _blocks(program):
        return program
    if not _is_tractable(program):
        return _TOO_DEEP

    def lower() -> ir.Function | str:
        try:
            return _lifted(_run(" ".join(_GROWTH.values()), _compacted(func, program)))
        except Refusal as refusal:
            return str(refusal)

    found = in_child(lower)
    return f"its passes crash on it ({found.cause})" if isinstance(found, Crash) else found


def _compacted(func: Any, program: ir.Function) -> Any:
    # Compacting a second time, in the middle of the pipeline, would undo the alignment.
    blocks = _blocks(program)
    is_compact = not any(block.iterators for block in blocks) and any(
        is_padded(buffer) for block in blocks for buffer in block.allocations
    )
    return _run("" if is_compact else _COMPACT, tvm.IRModule({"main": func}))


def _run(names: str, module: Any) -> Any:
    # A context of our own keeps these passes from the user's instruments and options.
    with tvm.transform.PassContext():
        for found in filter(None, map(find_pass, names.split())):
            with refusals():
                module = found(module)
    return module


def _lifted(module: Any) -> ir.Function:
    return lift_function(module["main"]).program


def _blocks(program: ir.Function) -> list[ir.Block]:
    return [stmt for stmt, _ in descend(program.body) if isinstance(stmt, ir.Block)]


def _may_grow(program: ir.Function) -> bool:
    """Whether any pass after compaction has reason to enlarge a buffer."""
    return any(
        (isinstance(stmt, ir.For) and is_virtual(stmt.thread))
        or any(entry.key in _GROWING_ANNOTATIONS for entry in stmt.annotations)
        for stmt, _ in descend(program.body)
        if isinstance(stmt, ir.For | ir.Block)
    )


def _crashes_tvm(stmt: ir.Stmt) -> bool:
    """Whether a pass after compaction would end the process on this statement, not raise."""
    if isinstance(stmt, ir.Block) and any(entry.key == "auto_copy" for entry in stmt.annotations):
        return [type(part) for part in stmt.body] != [ir.For]
    return (
        isinstance(stmt, ir.For) and is_virtual(stmt.thread) and constant(stmt.span.extent) is None
    )


def _is_tractable(program: ir.Function) -> bool:
    """TVM visits a shared part each time that it is used."""
    nodes: dict[ir.Expr, int] = {}
    depths: dict[ir.Expr, int] = {}
    for expr in inner_first(expressions(program.body)):
        nodes[expr] = 1 + sum(nodes[part] for part in expr.operands)
        depths[expr] = max((1 + depths[part] for part in expr.operands), default=0)
        if nodes[expr] > _MOST_NODES or depths[expr] > _MOST_DEPTH:
            return False
    openers = ir.Let | ir.Allocate | ir.Declare | ir.Assert
    lets = sum(isinstance(stmt, openers) for stmt, _ in descend(program.body))
    return lets <= _MOST_LETS or not LETS_NEST
