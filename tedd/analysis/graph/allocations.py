"""Dataflow in lowered Relax, where a kernel returns nothing and fills a tensor that it is given."""

from tedd.model.graph import GraphData, Node
from tedd.model.graph_type import NOTHING


def fillers(graph: GraphData) -> dict[int, int]:
    """The call that fills each allocated tensor. Until its first call, it holds nothing to read."""
    found = {}
    for node in graph.nodes:
        if node.kind == "op" and node.op.endswith(".alloc_tensor") and graph.readers[node.index]:
            first = graph.nodes[graph.readers[node.index][0]]
            if first.inside == node.inside and _may_write(graph, first):
                found[node.index] = first.index
    return found


def _may_write(graph: GraphData, call: Node) -> bool:
    if call.op == "call_packed":
        return not call.callee.startswith("vm.builtin.")
    is_kernel = call.callee in graph.kernels or call.type == NOTHING
    return is_kernel and call.op in ("call", "vm.call_tir_dyn")
