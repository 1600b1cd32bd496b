"""What TVM itself works out about a schedule: its bounds, and its first lowering step."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import tvm

from tedd.ir import grammar as ir
from tedd.ir.lengths import constant
from tedd.ir.walks import descend
from tedd.readers.failure import Refusal, refusals
from tedd.readers.quiet import without_tvm_log
from tedd.readers.te.lifter import TeLifter
from tedd.readers.te.nodes import Nodes
from tedd.readers.te.ops import parameters_of, read_op
from tedd.readers.te.placement import INLINED_ALREADY
from tedd.readers.tir.statements import lift_body


@dataclass(slots=True)
class Inference:
    """The result of bound inference, on a normalized copy of the schedule."""

    normalized: Any = None
    bounds: Any = None
    failure: str | None = None


@dataclass(slots=True)
class Hidden:
    """The lowered program, and the settings that only it shows, by their stages' positions."""

    program: ir.Function | None = None
    rolling: set[int] = field(default_factory=set)
    predicates: dict[int, str] = field(default_factory=dict)


def infer_bounds(schedule: Any) -> Inference:
    try:
        with without_tvm_log(), refusals():
            normalized = schedule.normalize()
            bounds = tvm.te.schedule.InferBound(normalized)
    except Refusal as refusal:
        return Inference(failure=str(refusal))
    return Inference(normalized, bounds)


def first_lowering(inference: Inference) -> Any:
    """The schedule as one statement; or None, with the reason in `inference.failure`."""
    if not any(map(_is_computed, inference.normalized.stages)):
        return tvm.tir.Evaluate(0)  # TVM would segfault on the missing statement.
    try:
        with without_tvm_log(), refusals():
            return tvm.te.schedule.ScheduleOps(inference.normalized, inference.bounds)
    except Refusal as refusal:
        inference.failure = str(refusal)
        return None


def _is_computed(stage: Any) -> bool:
    return not isinstance(stage.op, tvm.te.PlaceholderOp) and stage.attach_type != INLINED_ALREADY


def hidden_settings(inference: Inference, statement: Any) -> Hidden:
    """The statement of `first_lowering` in the IR, and the settings that only it shows."""
    nodes = Nodes(inference.normalized.stages, statement)
    stages = nodes.items(nodes.roots[0])
    lift = TeLifter(nodes, stages)
    ops = [read_op(lift, nodes.ref(stage, "op")) for stage in stages]
    passed = parameters_of(ops, {n for n, s in enumerate(stages) if nodes.ref(s, "is_output")})
    body = lift_body(lift, nodes.roots[1])
    rolling: set[int] = set()
    conditions: dict[int, dict[str, None]] = defaultdict(dict)
    for stmt, _ in descend(body):
        match stmt:
            case ir.Attr("rolling_buffer_scope", ir.Var() as tensor) if tensor in lift.paths:
                rolling.add(lift.paths[tensor][0])
            case ir.If(condition) if not _is_bounds_guard(condition):
                store = _first_under(stmt)
                path = lift.paths.get(store.buffer.data) if isinstance(store, ir.Store) else None
                if path and ops[path[0]].kind != "hybrid":
                    conditions[path[0]][lift.printer.text(condition)] = None
    predicates = {stage: " and ".join(texts) for stage, texts in conditions.items()}
    return Hidden(ir.Function(passed, body), rolling, predicates)


def _first_under(stmt: ir.Stmt) -> ir.Stmt:
    """The first statement under any further conditions."""
    while isinstance(stmt, ir.If | ir.Scope):
        stmt = stmt.body[0]
    return stmt


def _is_bounds_guard(condition: ir.Expr) -> bool:
    is_likely = isinstance(condition, ir.Call) and condition.name == "likely"
    return is_likely or constant(condition) == 1
