"""What to pass to `tvm.build` with a TE schedule, which does not hold its own arguments."""

from typing import Any

from tvm import te, tir


def arguments_of(schedule: Any) -> list[Any]:
    """Its free scalars, which shapes may need first; then its placeholders and its outputs."""
    ops = [stage.op for stage in schedule.stages]
    inputs = [op.output(0) for op in ops if isinstance(op, te.PlaceholderOp)]
    outputs = [op.output(n) for op in schedule.outputs for n in range(op.num_outputs)]
    tensors = list(dict.fromkeys([*inputs, *outputs]))
    exprs = [extent for op in ops for n in range(op.num_outputs) for extent in op.output(n).shape]
    bound = {axis.var for stage in schedule.stages for axis in stage.all_iter_vars}
    for op in ops:
        if isinstance(op, te.ComputeOp):
            exprs += [*op.body, *(axis.dom.extent for axis in op.reduce_axis)]
            bound |= {part for body in op.body for part in _combiner_variables(body)}
        elif isinstance(op, te.ExternOp):
            exprs.append(op.body)
            for buffer in (*op.input_placeholders, *op.output_placeholders):
                bound |= {buffer.elem_offset, *buffer.strides}
    free = (var for expr in exprs for var in tir.analysis.undefined_vars(expr))
    scalars = (var for var in free if var not in bound and var.dtype != "handle")
    return [*dict.fromkeys(scalars), *tensors]


def _combiner_variables(body: Any) -> list[Any]:
    return [*body.combiner.lhs, *body.combiner.rhs] if isinstance(body, tir.Reduce) else []
