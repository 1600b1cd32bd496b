"""Whether inlining would overwhelm TVM, which copies a stage's body for each time it is read.

In a chain the copies multiply, until the process has no memory or no stack left.
"""

from typing import Any

from tedd.ir import grammar as ir
from tedd.ir.walks import inner_first
from tedd.readers.te.lifter import TeLifter
from tedd.readers.te.nodes import Nodes
from tedd.readers.te.ops import read_op
from tedd.readers.te.placement import INLINE

_FEW_STAGES, _FEW_INLINED = 16, 12
"""Most schedules are spared the count, which reads them a second time."""
_MOST_NODES = 20_000


def overgrown_stage(stages: Any, count: int) -> str | None:
    """The first of the `count` stages that inlining makes too large, in words."""
    if count <= _FEW_STAGES:
        return None
    inlined = {n for n, stage in enumerate(stages) if stage.attach_type == INLINE}
    if len(inlined) < _FEW_INLINED:
        return None
    nodes = Nodes(stages)
    refs = nodes.items(nodes.roots[0])
    lift = TeLifter(nodes, refs)
    copied: dict[ir.Var, int] = {}
    for number, ref in enumerate(refs):
        op, sizes = read_op(lift, nodes.ref(ref, "op")), dict[ir.Expr, int]()
        for expr in inner_first(op.values):
            own = copied.get(expr.buffer.data, 1) if isinstance(expr, ir.Load) else 1
            sizes[expr] = own + sum(sizes[part] for part in expr.operands)
        size = sum(sizes[value] for value in op.values)
        if size > _MOST_NODES:
            return f"inlining gives {op.name} an expression of over {_MOST_NODES:,} nodes"
        if number in inlined:
            copied |= {output.data: size for output in op.outputs}
    return None
