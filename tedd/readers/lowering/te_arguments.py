"""What to pass to `tvm.build` with a TE schedule, which does not hold its own arguments."""

from typing import Any

from tvm import te, tir

from tedd.readers.failure import refusals


def arguments_of(schedule: Any) -> list[Any]:
    """Its free scalars, which shapes may need first; then its placeholders and its outputs."""
    ops = [stage.op for stage in schedule.stages]
    inputs = [op.output(0) for op in ops if isinstance(op, te.PlaceholderOp)]
    outputs = [op.output(n) for op in schedule.outputs for n in range(op.num_outputs)]
    tensors = list(dict.fromkeys([*inputs, *outputs]))
    # Only the lowered statement has those of factors, predicates and intrinsics.
    with refusals():
        normalized = schedule.normalize()
        body = te.schedule.ScheduleOps(normalized, te.schedule.InferBound(normalized))
    nodes: list[Any] = []
    for part in (body, *(extent for tensor in tensors for extent in tensor.shape)):
        tir.stmt_functor.post_order_visit(part, nodes.append)
    bound = {axis.var for stage in schedule.stages for axis in stage.all_iter_vars}
    bound.update(map(_defined_by, nodes))
    used = (node for node in nodes if isinstance(node, tir.Var) and node.dtype != "handle")
    return [*dict.fromkeys(var for var in used if var not in bound), *tensors]


def _defined_by(node: Any) -> Any:
    if isinstance(node, tir.AttrStmt) and isinstance(node.node, tir.IterVar):
        return node.node.var
    if isinstance(node, tir.For):
        return node.loop_var
    return node.var if isinstance(node, tir.LetStmt | tir.Let) else None
