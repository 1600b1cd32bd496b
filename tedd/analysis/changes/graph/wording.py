"""How nodes and their attributes are named in a change."""

import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any

from tedd.analysis.changes.arrows import arrow
from tedd.analysis.changes.graph.flow import GraphFlow, frozen, is_scalar
from tedd.base.phrases import counted, some
from tedd.model.graph import Node, node_id
from tedd.model.graph_names import stem_of

_MOST_NAMED = 3
_LITERAL = re.compile(r"arg\d+")
"""The key of an argument that is written in place."""


def ids(indices: Iterable[int]) -> tuple[str, ...]:
    return tuple(map(node_id, dict.fromkeys(indices)))


def word(node: Node) -> str:
    """What a node is, with no counter in it: "conv2d", the name of an input, or a number."""
    if node.kind in ("input", "weight", "parameter"):
        return node.name
    if is_scalar(node):
        return attribute_value_text(node.attrs["value"])
    if node.kind == "item":
        return f"item {node.attrs['index']}"
    return "a constant" if node.kind == "constant" else node.callee or stem_of(node.op)


def working(flow: GraphFlow, indices: Iterable[int]) -> list[Node]:
    """The nodes without the tuples and items between them, unless that leaves none."""
    nodes = [flow.nodes[index] for index in indices]
    return [node for node in nodes if node.kind not in ("tuple", "item", "parameter")] or nodes


def tally(nodes: Iterable[Node]) -> str:
    """Such as "concatenate, 3 strided_slice"."""
    counts = Counter(map(word, nodes))
    return some([name if count == 1 else f"{count} {name}" for name, count in counts.items()])


def summary(nodes: Collection[Node]) -> str:
    """The tally, or the count first where there are many kinds: "12 ops (3 add, sqrt, ...)"."""
    if len(set(map(word, nodes))) <= _MOST_NAMED:
        return tally(nodes)
    return f"{counted(len(nodes), 'op')} ({tally(nodes)})"


def attribute_value_text(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(attribute_value_text, value))}]"
    return '""' if value == "" else str(value)


def attribute_changes(
    old: Mapping[str, Any], new: Mapping[str, Any], absent: Sequence[str], ignored: Collection[str]
) -> list[str]:
    """Each like "strides [1, 1] -> [2, 2]". `absent` has each side's word for a missing value."""
    values = {key: (old.get(key, absent[0]), new.get(key, absent[1])) for key in {**old, **new}}
    return [
        f"{key} {_value_change(was, now)}"
        for key, (was, now) in values.items()
        if key not in ignored and _meaning(key, was) != _meaning(key, now)
    ]


def _meaning(key: str, value: Any) -> Hashable:
    """An op's attribute has one type however it is written, but a callee can tell 1 from 1.0."""
    return repr(value) if _LITERAL.fullmatch(key) else frozen(value)


def _value_change(was: Any, now: Any) -> str:
    texts = attribute_value_text(was), attribute_value_text(now)
    return arrow(*texts) if texts[0] != texts[1] else arrow(repr(was), repr(now))
