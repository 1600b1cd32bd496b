"""The layers around one large weight: convolutions, linears and embeddings, quantized or not."""

from collections.abc import Iterator, Sequence

from tedd.analysis.graph import ops
from tedd.analysis.graph.patterns.wiring import GraphWiring, LayerMatch, is_quantized
from tedd.model.graph import Node
from tedd.model.graph_names import stem_of

_ADDING = ops.named("add nn.bias_add qnn.add")
_RESCALING = ops.CASTS | ops.QUANTIZING
_UNFOLDING = ops.named("reshape dyn.reshape squeeze")
_FOLDING = ops.RESHAPES | ops.named("broadcast_to dyn.broadcast_to")
_LONGEST_TAIL = 8


def matrix_of(wiring: GraphWiring, node: Node) -> Node | None:
    """The operand of a matmul that makes it a linear."""
    if not ops.is_op(node, ops.MATMULS) or len(node.inputs) < 2:
        return None
    matrix = wiring.operands(node)[1]
    way = wiring.preparation(matrix)
    if way and way[-1].kind == "input":
        transposed = any(step.op in ops.TRANSPOSES for step in way) and ops.rank_of(way[-1]) == 2
        return matrix if transposed and not wiring.marks_weights else None
    # A stack of matrices that is computed, as keys are from a table of positions, is data.
    is_stack = not way and (ops.rank_of(wiring.before(matrix, _FOLDING)) or 0) > 2
    is_matrix = not is_stack and ops.rank_of(matrix) != 1
    return matrix if is_matrix and wiring.is_learned(matrix) else None


def table_of(wiring: GraphWiring, node: Node) -> Node | None:
    """The operand of a `take` that makes it an embedding."""
    if node.op != "take" or len(node.inputs) != 2 or node.attrs.get("axis") != 0:
        return None
    table, indices = wiring.operands(node)
    leaf = wiring.leaf_behind(table)
    if leaf is None or leaf.kind == "input":
        return None
    # A dump leaves out the table's shape, but each index gives a row.
    rank = ops.rank_of(indices)
    if rank == 0 and indices.kind == "constant":  # It only picks a part of the weight.
        return None
    gives_rows = leaf is table and rank is not None and ops.rank_of(node) == rank + 1
    return table if gives_rows or ops.rank_of(leaf) == 2 else None


def is_product(wiring: GraphWiring, node: Node) -> bool:
    dense = ops.is_op(node, ops.DENSE) or ops.is_convolution(node)
    if len(node.inputs) < 2 or not (dense or matrix_of(wiring, node)):
        return False
    data, matrix = map(wiring.leaf_behind, wiring.operands(node)[:2])
    return matrix is None or matrix is not data


def _last_size(node: Node) -> object:
    return (ops.shape_of(node) or (None,))[-1]


def _keeps_features(wiring: GraphWiring, node: Node, names: frozenset[str]) -> bool:
    if not ops.is_op(node, names):
        return False
    sizes = {_last_size(node), _last_size(wiring.operands(node)[0])}
    return len(sizes) == 1 or None in sizes


def _is_integral(product: Node) -> bool:
    return "int" in ops.dtype_of(product) or product.op.startswith("qnn.")


def _passes_on(wiring: GraphWiring, product: Node, last: Node, user: Node) -> bool:
    """Whether `user` only gives the product another form: its dtype, scale or leading axes."""
    operands = wiring.operands(user)
    if ops.is_op(user, ops.named("multiply")) and len(operands) == 2:
        scale = operands[operands[0] is last]
        is_scale = ops.is_single(scale) or _spans_channels(scale, product)
        return _is_integral(product) and is_scale and scale is not last
    unfolds = not ops.is_convolution(product) and _keeps_features(wiring, user, _UNFOLDING)
    return (unfolds or ops.is_op(user, _RESCALING)) and operands[0] is last


def tail_of(wiring: GraphWiring, product: Node, last: Node) -> list[Node]:
    chain: list[Node] = []
    while len(chain) < _LONGEST_TAIL and (user := wiring.only_user(last)):
        if not _passes_on(wiring, product, last, user):
            break
        chain.append(last := user)
    return chain


def bias_of(wiring: GraphWiring, product: Node, last: Node, user: Node) -> Node | None:
    """The operand of an `add` that has one number for each channel of the product."""
    operands = wiring.operands(user)
    if not ops.is_op(user, _ADDING) or len(operands) < 2 or last not in operands[:2]:
        return None
    bias = operands[operands[0] is last]
    if user.op == "nn.bias_add":
        return bias if operands[0] is last else None
    leaf = wiring.leaf_behind(bias)
    # An unmarked input of the full rank may as well be data, as in a residual connection.
    like_data = leaf and leaf.kind == "input" and ops.rank_of(leaf) == ops.rank_of(last)
    return bias if leaf and not like_data and _spans_channels(bias, product) else None


def _spans_channels(operand: Node, product: Node) -> bool:
    shape = ops.shape_of(operand)
    layout = str(product.attrs.get("out_layout") or product.attrs.get("data_layout") or "C")
    axes = [letter for letter in layout.upper() if letter.isalpha()]
    from_the_end = [*reversed(axes), *[""] * len(shape or ())]
    pairs = zip(reversed(shape or ()), from_the_end, strict=False)
    return bool(shape) and all(size == 1 or axis == "C" for size, axis in pairs)


def weighted(wiring: GraphWiring, product: Node) -> Iterator[LayerMatch]:
    """A convolution or linear, with its bias and batch norm."""
    op = stem_of(product.op) if ops.is_convolution(product) else "linear"
    op = f"qnn.{op}" if product.op.startswith("qnn.") else op
    chain = [product, *tail_of(wiring, product, product)]
    stages = [(op, _trimmed(wiring, product, chain))]
    user = wiring.only_user(chain[-1])
    if user and bias_of(wiring, product, chain[-1], user):
        chain = [*chain, user, *tail_of(wiring, product, user)]
        stages.append((f"{op}_bias", _trimmed(wiring, product, chain)))
    op, chain = stages[-1]
    for norm in wiring.following(chain[-1], ops.named("nn.batch_norm"))[:1]:
        stages += [(f"{op}_bn", [*chain, *match.core]) for match in with_item(wiring, norm)]
    for op, core in reversed(stages):
        yield from _with_operands(wiring, op, core)


def _trimmed(wiring: GraphWiring, product: Node, chain: list[Node]) -> list[Node]:
    """Without the last steps that belong to what comes next."""
    data = wiring.before(wiring.operands(product)[0], ops.CASTS)
    unfolded = not ops.is_op(data, ops.RESHAPES)
    needed = 1
    for count, node in enumerate(chain, 1):
        if node.op in _UNFOLDING:
            needed, unfolded = needed if unfolded else count, True
        elif node.op in _ADDING or _is_integral(product):
            needed = count
    return chain[:needed]


def _with_operands(wiring: GraphWiring, op: str, core: Sequence[Node]) -> Iterator[LayerMatch]:
    product = core[0]
    data, matrix = wiring.operands(product)[:2]
    others = [n for part in core[1:] for n in wiring.operands(part) if n not in core]
    own = {step.index for n in (matrix, *others) for step in wiring.preparation(n)}
    computed = wiring.ancestors([matrix, *others], wiring.is_fixed)
    own.update(node.index for node in computed)
    unfolds = any(part.op in _UNFOLDING for part in core)
    while _keeps_features(wiring, data, _FOLDING) and (unfolds or data.op not in ops.RESHAPES):
        own.add(data.index)
        data = wiring.operands(data)[0]
    quantizing: list[Node] = []
    if _is_integral(product):
        own.update(n.index for n in others if n.op == "multiply")
        centred = wiring.ancestors([data], lambda n: _is_centring(wiring, n))
        own.update(node.index for node in centred)
        sources = [data, *[n for node in centred for n in wiring.operands(node)]]
        quantizing = [part for n in sources for m in quantizer(wiring, n) for part in m.core]
    leaf = wiring.leaf_behind(matrix)
    attrs = {"quantized": ops.dtype_of(leaf)} if leaf and is_quantized(leaf) else {}
    for parts in [[*quantizing, *core]] * bool(quantizing) + [list(core)]:
        yield LayerMatch(op, parts, lambda node: node.index in own, [product], attrs)


def _is_centring(wiring: GraphWiring, node: Node) -> bool:
    """Widening integers, or taking their zero point off."""
    shifts = ops.is_op(node, ops.named("subtract")) and ops.is_single(wiring.operands(node)[-1])
    return (shifts or ops.is_op(node, ops.CASTS)) and ops.dtype_of(node) in ("int16", "int32")


def quantizer(wiring: GraphWiring, node: Node) -> Iterator[LayerMatch]:
    """Quantizing by the range of the data. It gives the integers, the scale and the zero point."""
    if not ops.is_op(node, ops.named("quantize qnn.quantize")) or len(node.inputs) != 3:
        return
    x, *settings = wiring.operands(node)
    parts = wiring.ancestors(settings, lambda n: n.kind == "op" and n is not x and ops.is_single(n))
    read = [n for part in parts for n in wiring.operands(part) if n not in parts]
    if x in read and all(n is x or ops.is_single(n) for n in read):
        results = [node, *[n for n in settings if n in parts]]
        yield LayerMatch("dynamic_quantize", [*parts, node], leading=[x], results=results)


def with_item(wiring: GraphWiring, node: Node) -> Iterator[LayerMatch]:
    """Batch norm or dropout, of which only item 0 is used."""
    graph = wiring.graph
    items = [graph.nodes[index] for index in graph.readers[node.index]]
    used = [n for n in items if graph.readers[n.index] or n.index == graph.result]
    if all(n.kind == "item" for n in items) and [n.attrs["index"] for n in used] == [0]:
        yield LayerMatch(node.op, [node, *[n for n in items if n is not used[0]], used[0]])


def embedding(wiring: GraphWiring, node: Node) -> Iterator[LayerMatch]:
    if not (table := table_of(wiring, node)):
        return
    own = {step.index for step in wiring.preparation(table)}
    indices, flattened = wiring.operands(node)[1], False
    while steps := _index_steps(wiring, indices):
        own.update(step.index for step in steps)
        flattened |= indices.op == "reshape"
        indices = wiring.operands(indices)[-1 if indices.op == "where" else 0]
    leaf = wiring.leaf_behind(table)
    attrs = {"quantized": ops.dtype_of(leaf)} if leaf and is_quantized(leaf) else {}
    names = ops.named("reshape" * flattened + " dequantize qnn.dequantize" * bool(attrs))
    core = [node, *wiring.following(node, names)[: flattened + bool(attrs)]]
    yield LayerMatch("embedding", core, lambda part: part.index in own, [indices], attrs)


def _index_steps(wiring: GraphWiring, node: Node) -> list[Node]:
    """A cast or reshape of indices, or ONNX's where(i < 0, i + size, i)."""
    if ops.is_op(node, ops.CASTS | {"reshape"}):
        return [node]
    if not ops.is_op(node, ops.named("where")) or len(node.inputs) != 3:
        return []
    test, wrapped, index = wiring.operands(node)
    wraps = (test.op, wrapped.op) == ("less", "add") and all(
        wiring.operands(step)[:1] == [index] and ops.is_single(wiring.operands(step)[-1])
        for step in (test, wrapped)
    )
    return [node, test, wrapped] if wraps else []
