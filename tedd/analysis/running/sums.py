"""The dtypes in which a program may add up a long sum. A product of float16 often takes float32."""

from collections.abc import Iterator

from tedd.analysis.graph import ops
from tedd.analysis.graph.patterns.wiring import PREPARING
from tedd.ir import grammar as ir
from tedd.ir.walks import descend, walk
from tedd.model.graph import GraphData

_WITHOUT_SUMS = PREPARING | ops.ELEMENTWISE | ops.BROADCASTS | {"nn.relu", "take"}


def graph_accumulators(graph: GraphData) -> Iterator[str]:
    """A product adds up in the dtype of its result. What is not known may also do so in others."""
    for node in graph.nodes:
        if ops.is_op(node, ops.MATMULS | ops.DENSE) or ops.is_convolution(node):
            yield ops.dtype_of(node)
        elif node.inputs and not ops.is_op(node, _WITHOUT_SUMS):
            yield ops.dtype_of(node)
            yield from (ops.dtype_of(graph.nodes[each]) for each in node.inputs)


def kernel_accumulators(program: ir.Function) -> Iterator[str]:
    """Those of the buffers that a store updates. A call may add up in that of any parameter."""
    for stmt, _ in descend(program.body):
        if isinstance(stmt, ir.Store):
            loads = (each for each in walk(stmt.value) if isinstance(each, ir.Load))
            yield from (each.dtype for each in loads if each.buffer.data is stmt.buffer.data)
        elif isinstance(stmt, ir.Evaluate):
            yield from (each.dtype for each in program.parameters)
