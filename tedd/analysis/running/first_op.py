"""The first op whose value differs between two versions of a model.

A pass may rename, fuse and add ops, so values are matched and not names. An op is suspect if the
right version computes its value nowhere, and if so it goes on from op to op as far as the result.
"""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from tedd.analysis.running.closeness import Tolerance
from tedd.base.groups import grouped
from tedd.ir.values import Array
from tedd.model.graph import GraphData, Node

_STRETCHES = 2048
_MOST_BYTES = 2**28
"""Of whole values, for one version."""


class Glimpse(NamedTuple):
    """A tensor that an op gave."""

    shape: tuple[int, ...]
    sums: Array
    """Of its stretches, which are quick to compare. Random signs make the order count."""
    whole: Array | None
    """None if it is small enough to be its own `sums`, or there was no room."""


Glimpses = Mapping[str, Sequence[Glimpse]]
"""The results of each node, by its name."""


class Glimpser:
    """Keeps values whole for as long as there is room."""

    def __init__(self) -> None:
        self.room = _MOST_BYTES

    def __call__(self, value: Array) -> Glimpse:
        flat = value.reshape(-1)
        if flat.size <= _STRETCHES:
            return Glimpse(value.shape, flat, None)
        wide = flat.astype(np.float64 if "float" in str(flat.dtype) else np.int64)
        wide *= np.random.default_rng(0).integers(0, 2, flat.size, np.int8) * 2 - 1
        with np.errstate(all="ignore"):
            sums = np.add.reduceat(wide, np.arange(_STRETCHES) * flat.size // _STRETCHES)
        is_kept = flat.nbytes <= self.room // 8  # So that no few weights take it all.
        self.room -= flat.nbytes * is_kept
        return Glimpse(value.shape, sums, flat if is_kept else None)


def first_wrong_op(
    right: Glimpses, wrong: Glimpses, graph: GraphData, limit: Tolerance
) -> Node | None:
    """`graph` is the wrong version's. None if no op is seen to give a new value."""

    def agree(one: Glimpse, other: Glimpse) -> bool:
        if one.shape != other.shape or limit.beyond("", one.sums, other.sums).any():
            return False
        if one.whole is None or other.whole is None:
            return True
        return not limit.beyond("", one.whole, other.whole).any()

    rights, wrongs = (
        grouped(chain.from_iterable(side.values()), lambda each: each.shape)
        for side in (right, wrong)
    )
    keeps_names = list(right) == list(wrong) and graph.dialect == "relax"

    def is_sound(name: str) -> bool:
        old, new = right.get(name, ()), wrong[name]
        is_alike = [each.shape for each in old] == [each.shape for each in new]
        if is_alike and ((is_same := all(map(agree, old, new))) or keeps_names):
            return is_same
        return all(any(agree(each, own) for each in rights.get(own.shape, ())) for own in new)

    def is_lost(value: Glimpse) -> bool:
        return not any(agree(value, each) for each in wrongs[value.shape])

    suspects, pending, seen = [], [graph.result], {graph.result}
    pending += (node.index for node in graph.nodes if node.kind == "function")
    while pending:
        node = graph.nodes[graph.source(pending.pop(), None)]
        if node.name in wrong and is_sound(node.name):
            continue
        suspects += [node] * (node.name in wrong)
        operands = {*node.inputs, *(body.result for body in node.bodies)} - seen
        pending += operands
        seen |= operands
    suspects.sort(key=lambda node: node.index)
    for node in suspects:  # One that the pass added, such as a change of layout, replaces no value.
        if any(is_lost(each) for own in wrong[node.name] for each in rights.get(own.shape, ())):
            return node
    return suspects[0] if suspects else None
