"""Pairing ops with the kernels that they were lowered to, one for one.

TVM names a kernel after its op and keeps the result's type. That is evidence which does not depend
on the operands, so one op that is folded or expanded leaves the pairs after it alone.
"""

from collections.abc import Hashable
from string import digits

from tedd.analysis.changes.graph.flow import GraphFlow
from tedd.analysis.changes.graph.pairs import NEW, OLD, Pairs
from tedd.model.graph import Node
from tedd.model.graph_names import stem_of

KERNEL_NAMES = {"permute_dims": "transpose", "astype": "cast", "concat": "concatenate"}
"""The ops whose kernels go by another name."""


def work_of(node: Node) -> str:
    """Equal for an op and its kernel."""
    if node.callee:
        return node.callee.rpartition(".")[2].removeprefix("tir_").rstrip(digits)
    stem = stem_of(node.op)
    return KERNEL_NAMES.get(stem, stem).rstrip(digits)


def alike_when_lowered(flow: GraphFlow, index: int) -> Hashable:
    node = flow.nodes[index]
    return (work_of(node), node.type) if node.kind == "op" else flow.labels[index]


def pair_by_variables(pairs: Pairs) -> None:
    """A pass that rewrites bindings in place keeps their variables."""
    old, new = pairs.flows
    ops = {old.nodes[n].name: n for n in pairs.free_ops(OLD) if not old.nodes[n].callee}
    for now in pairs.free_ops(NEW):
        was = ops.get(new.nodes[now].name) if new.nodes[now].callee else None
        if was is not None and alike_when_lowered(old, was) == alike_when_lowered(new, now):
            pairs.add(was, now)


def is_plausible(pairs: Pairs, old: int, new: int, works: set[str]) -> bool:
    """Whether a kernel that has an op's operands and type may be that op's, despite its name.

    It is not if it is named after another of the old `works`, or if it only begins the op's work.
    """
    was, now = pairs.flows[OLD].nodes[old], pairs.flows[NEW].nodes[new]
    readers = [pairs.partner[OLD].get(reader) for reader, _ in pairs.flows[OLD].uses[old]]
    reading = {reader for reader, _ in pairs.flows[NEW].uses[new]}
    is_result = old != pairs.flows[OLD].result or new == pairs.flows[NEW].result
    ends_alike = is_result and reading.issuperset(n for n in readers if n is not None)
    return ends_alike and (bool(was.callee) or work_of(now) not in works)
