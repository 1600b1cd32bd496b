"""Which inputs and constants serve as weights, and as what."""

from collections.abc import Iterator

from tedd.analysis.graph import ops
from tedd.model.graph import LEAVES, GraphData, Node

PREPARING = ops.TRANSPOSES | ops.RESHAPES | ops.CASTS | ops.MARKERS
PREPARING |= {"layout_transform", "qnn.dequantize", "dequantize"}
"""A weight that went through these is still that weight."""

_LONGEST_PREPARATION = 8
_SLOTS = {
    **dict.fromkeys(ops.DENSE | {"nn.prelu"}, ("weight",)),
    **dict.fromkeys(ops.NORMS, ("gamma", "beta")),
    "nn.batch_norm": ("gamma", "beta", "mean", "var"),
    "nn.rms_norm": ("weight",),
    "nn.bias_add": ("bias",),
}
_ADD = frozenset({"add"})


def roles(graph: GraphData) -> dict[int, str]:
    """The role of each leaf that is used as a weight, whether or not it is marked as one.

    It is empty for a constant that is handed to a kernel, which tells nothing of its use.
    """
    found: dict[int, str] = {}
    for node in graph.nodes:
        if node.kind in ("op", "call"):
            for leaf, role in _uses(graph, node):
                if ops.rank_of(leaf) != 0 and not found.get(leaf.index):
                    found[leaf.index] = role
    return found


def _uses(graph: GraphData, node: Node) -> Iterator[tuple[Node, str]]:
    if node.callee:
        operands = (graph.nodes[graph.origins[index]] for index in node.inputs)
        yield from ((leaf, "") for leaf in operands if leaf.kind == "constant")
    elif slots := ("weight",) if ops.is_convolution(node) else _SLOTS.get(node.op):
        for index, role in zip(node.inputs[1:], slots, strict=False):
            if leaf := leaf_behind(graph, index):
                yield leaf, role
    elif leaf := matrix_of(graph, node) or table_of(graph, node):
        yield leaf, "weight"
    elif (position := bias_position(graph, node)) is not None:
        yield from ((leaf, "bias") for leaf in [leaf_behind(graph, node.inputs[position])] if leaf)


def leaf_behind(graph: GraphData, index: int) -> Node | None:
    """The input, constant or item of bundled weights that a value is, after some reshaping."""
    for _ in range(_LONGEST_PREPARATION):
        node = graph.nodes[graph.origins[index]]
        bundled = node.kind == "item" and graph.nodes[node.inputs[0]].kind == "weight"
        if node.kind in LEAVES or bundled:
            return node
        if not ops.is_op(node, PREPARING):
            break
        index = node.inputs[0]
    return None


def matrix_of(graph: GraphData, node: Node) -> Node | None:
    """The weight of a matmul that is a linear layer. A plain input counts only if transposed."""
    if not ops.is_op(node, ops.MATMULS) or len(node.inputs) < 2:
        return None
    leaf = leaf_behind(graph, node.inputs[1])
    if leaf is None or leaf.kind != "input":
        return leaf
    transposed = ops.is_op(graph.nodes[graph.origins[node.inputs[1]]], ops.TRANSPOSES)
    return leaf if transposed and ops.rank_of(leaf) == 2 else None


def table_of(graph: GraphData, node: Node) -> Node | None:
    """The weight of a `take` that is an embedding."""
    if node.op != "take" or len(node.inputs) != 2 or node.attrs.get("axis") != 0:
        return None
    leaf = leaf_behind(graph, node.inputs[0])
    return leaf if leaf and leaf.kind != "input" and ops.rank_of(leaf) == 2 else None


def is_linear(graph: GraphData, node: Node) -> bool:
    return ops.is_op(node, ops.DENSE) or matrix_of(graph, node) is not None


def bias_position(graph: GraphData, node: Node) -> int | None:
    """Which operand of an `add` is a bias: one number per channel of a convolution or linear."""
    if not ops.is_op(node, _ADD) or len(node.inputs) != 2:
        return None
    for position in (1, 0):
        leaf = leaf_behind(graph, node.inputs[position])
        main = graph.nodes[graph.origins[node.inputs[1 - position]]]
        if not leaf or not (ops.is_convolution(main) or is_linear(graph, main)):
            continue
        # An unmarked input of the full rank may as well be data, as in a residual connection.
        like_data = leaf.kind == "input" and ops.rank_of(leaf) == ops.rank_of(main)
        if not like_data and _spans_channels(graph.nodes[node.inputs[position]], main):
            return position
    return None


def _spans_channels(operand: Node, main: Node) -> bool:
    shape = operand.type.shape if operand.type else None
    layout = str(main.attrs.get("out_layout") or main.attrs.get("data_layout") or "C")
    axes = [letter for letter in layout.upper() if letter.isalpha()]
    from_the_end = [*reversed(axes), *[""] * len(shape or ())]
    pairs = zip(reversed(shape or ()), from_the_end, strict=False)
    return bool(shape) and all(size == 1 or axis == "C" for size, axis in pairs)
