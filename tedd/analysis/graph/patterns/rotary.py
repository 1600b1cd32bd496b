"""The rotary position embedding."""

from collections.abc import Iterator

from tedd.analysis.graph import ops
from tedd.analysis.graph.patterns.wiring import GraphWiring, LayerMatch
from tedd.model.graph import Node


def rotary(wiring: GraphWiring) -> Iterator[LayerMatch]:
    """x * cos + concat(-second half, first half) * sin."""

    def absorbs(node: Node) -> bool:
        return ops.is_op(node, ops.CASTS | {"expand_dims"})

    for turned in wiring.calls(ops.named("concat concatenate")):
        halves = wiring.listed(turned)
        listed = [n for n in wiring.operands(turned) if n.kind == "tuple"]
        if len(halves) != 2 or not ops.is_op(halves[0], ops.named("negative")):
            continue
        low, high = halves[1], wiring.operands(halves[0])[0]
        x, split = _halved(wiring, low, high)
        by_sine = wiring.only_user(turned)
        total = by_sine and wiring.only_user(by_sine)
        if not (x and by_sine and total and (by_sine.op, total.op) == ("multiply", "add")):
            continue
        is_last = ops.axes_of(turned.attrs.get("axis"), ops.rank_of(turned)) == (-1,)
        for by_cosine in wiring.operands(total):
            if is_last and by_cosine.op == "multiply" and x in wiring.operands(by_cosine):
                core = [*split, low, high, halves[0], *listed, turned, by_sine, by_cosine, total]
                yield LayerMatch("rotary", core, absorbs, [x, by_cosine])


def _halved(wiring: GraphWiring, low: Node, high: Node) -> tuple[Node | None, list[Node]]:
    """The value of which these are the two halves, and the split that makes them, if any."""
    if not low.inputs or low.inputs[:1] != high.inputs[:1] or low.op != high.op:
        return None, []
    source = wiring.operands(low)[0]
    split = [source] if low.kind == "item" and ops.is_op(source, ops.named("split")) else []
    x = wiring.operands(source)[0] if split else source
    *outer, size = ops.shape_of(x) or (None,)
    if not isinstance(size, int) or {ops.shape_of(low), ops.shape_of(high)} != {
        (*outer, size // 2)
    }:
        return None, []
    if split:
        return (x, split) if (low.attrs["index"], high.attrs["index"]) == (0, 1) else (None, [])
    begins = [half.attrs.get("begin") for half in (low, high)]
    starts = [begin[-1] if isinstance(begin, tuple) and begin else None for begin in begins]
    return (x if low.op == "strided_slice" and starts == [0, size // 2] else None), []
