"""The rotary position embedding."""

from collections.abc import Iterator

from tedd.analysis.graph import ops
from tedd.analysis.graph.patterns.wiring import GraphWiring, LayerMatch
from tedd.model.graph import Node

_JOINING = ops.named("concat concatenate stack")
_WIDENING = ops.named("expand_dims reshape")


def rotary(wiring: GraphWiring) -> Iterator[LayerMatch]:
    """x * cos + (-b, a) * sin, where a and b are the halves of x, or each two neighbours."""

    def absorbs(node: Node) -> bool:
        return ops.is_op(node, ops.CASTS | {"expand_dims"})

    for joined in wiring.calls(_JOINING):
        halves = [wiring.before(half, _WIDENING) for half in wiring.listed(joined)]
        if len(halves) != 2 or not ops.is_op(halves[0], ops.named("negative")):
            continue
        low, high = halves[1], wiring.operands(halves[0])[0]
        interleaved = ops.shape_of(joined) == (*(ops.shape_of(low) or ()), 2)
        x = _halved(wiring, low, high, interleaved)
        turned = [joined, *wiring.following(joined, ops.RESHAPES)][-1]
        by_sine = wiring.only_user(turned)
        total = by_sine and wiring.only_user(by_sine)
        if not (x and by_sine and total and (by_sine.op, total.op) == ("multiply", "add")):
            continue
        is_last = ops.axes_of(joined.attrs.get("axis"), ops.rank_of(joined)) == (-1,)
        ranks = {ops.rank_of(joined), (ops.rank_of(x) or 0) + interleaved}
        if not is_last or len(ranks) > 1 or ops.shape_of(turned) != ops.shape_of(x):
            continue
        for by_cosine in wiring.operands(total):
            if by_cosine.op == "multiply" and x in wiring.operands(by_cosine):
                core = [*_turning(wiring, x, turned), by_sine, by_cosine, total]
                attrs = {"interleaved": True} if interleaved else {}
                yield LayerMatch("rotary", core, absorbs, [x, by_cosine], attrs)


def _turning(wiring: GraphWiring, x: Node, turned: Node) -> list[Node]:
    return wiring.ancestors(
        [turned], lambda node: node.index > x.index and not wiring.is_leaf(node)
    )


def _halved(wiring: GraphWiring, low: Node, high: Node, interleaved: bool) -> Node | None:
    """The value of which these are the two halves, or the even and the odd places."""
    if not low.inputs or low.inputs[:1] != high.inputs[:1] or low.op != high.op:
        return None
    source = wiring.operands(low)[0]
    is_split = low.kind == "item" and ops.is_op(source, ops.named("split"))
    x = wiring.operands(source)[0] if is_split else source
    *outer, size = ops.shape_of(x) or (None,)
    shapes = {ops.shape_of(low), ops.shape_of(high)}
    if not isinstance(size, int) or shapes != {(*outer, size // 2)}:
        return None
    if is_split:
        return (
            x if (low.attrs["index"], high.attrs["index"], interleaved) == (0, 1, False) else None
        )
    wanted = [(0, 2), (1, 2)] if interleaved else [(0, 1), (size // 2, 1)]
    return x if low.op == "strided_slice" and list(map(_slice, (low, high))) == wanted else None


def _slice(node: Node) -> tuple[object, ...]:
    """Where it begins along the axis that it names last, and its stride there."""
    begin, strides = node.attrs.get("begin"), node.attrs.get("strides") or (1,)
    return tuple(
        each[-1] if isinstance(each, tuple) and each else None for each in (begin, strides)
    )
