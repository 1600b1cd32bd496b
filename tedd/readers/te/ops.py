"""What each kind of TE operation reads, writes and computes."""

from dataclasses import dataclass, field

from tedd.ir import grammar as ir
from tedd.ir.lengths import as_expr
from tedd.ir.walks import expressions, inner_first, walk
from tedd.readers.te.lifter import TeLifter
from tedd.readers.tir.statements import lift_body
from tedd.readers.tir.table import Ref


@dataclass(slots=True)
class Op:
    node: Ref
    name: str
    kind: str
    outputs: list[ir.Buffer] = field(default_factory=list)
    inputs: list[ir.Buffer] = field(default_factory=list)
    """In the order of `op.input_tensors`; a tensor may be there several times."""
    axes: list[Ref] = field(default_factory=list)
    """The itervars that span the outputs, for ops that compute only the region needed."""
    indices: tuple[ir.Expr, ...] = ()
    """Their variables."""
    domains: tuple[ir.Domain, ...] = ()
    body: ir.Statements = ()
    matches: tuple[ir.Match, ...] = ()
    values: tuple[ir.Expr, ...] = ()
    """What a compute op stores in each output."""
    loads: list[ir.Load] = field(default_factory=list)
    parts: list[ir.Expr] = field(default_factory=list)
    """Every node of its values."""
    compute: str | None = None


def read_op(lift: TeLifter, node: Ref) -> Op:
    type_name = lift.nodes.types[node]
    kind, read = _READERS.get(type_name, (type_name, _unfamiliar))
    op = Op(node, lift.nodes.fields[node].get("name", type_name), kind)
    read(lift, op)
    return op


def block_of(lift: TeLifter, op: Op, *, annotated: bool) -> ir.Block:
    nodes = lift.nodes
    annotations = []
    if annotated:
        tag = nodes.fields[op.node].get("tag")
        annotations = [ir.Entry("tag", ir.Text(tag, False))] if tag else []
        annotations += lift.entries(op.node, "attrs")
    domains = (lift.domain(nodes.ref(op.node, "scan_axis")),) if op.kind == "scan" else op.domains
    return ir.Block(op.name, domains, op.body, op.matches, annotations=tuple(annotations))


def intrinsic_block(lift: TeLifter, intrin: Ref) -> ir.Block:
    """What a tensor intrinsic puts in place of loops: a block for each of its bodies."""
    nodes = lift.nodes
    buffers = tuple(map(lift.buffer, nodes.refs(intrin, "buffers")))
    name = nodes.fields[intrin]["name"]
    parts = (
        ir.Block(f"{name}.{field}", (), lift_body(lift, body))
        for field in ("body", "reduce_init", "reduce_update")
        if (body := nodes.ref(intrin, field))
    )
    return ir.Block(name, (), tuple(parts), allocations=buffers)


def parameters_of(ops: list[Op], outputs: set[int]) -> tuple[ir.Buffer, ...]:
    """The placeholders, and then the tensors of the stages that are `outputs`."""
    passed = [op for op in ops if op.kind == "placeholder"] + [ops[n] for n in sorted(outputs)]
    return tuple(dict.fromkeys(output for op in passed for output in op.outputs))


def _tensors(lift: TeLifter, op: Op, field: str) -> list[ir.Buffer]:
    return [lift.buffer(tensor) for tensor in lift.nodes.refs(op.node, field)]


def _outputs_like(lift: TeLifter, op: Op, patterns: list[Ref]) -> None:
    """Give `op` one output for each tensor or buffer in `patterns`."""
    op.outputs = [
        lift.output(op.node, n, lift.nodes.dtype(each), lift.fields(each, "shape"))
        for n, each in enumerate(patterns)
    ]


def _outputs_over_axes(lift: TeLifter, op: Op, values: list[Ref]) -> None:
    op.axes = lift.nodes.refs(op.node, "axis")
    op.domains = tuple(map(lift.domain, op.axes))
    op.indices = tuple([domain.var for domain in op.domains])
    shape = tuple([domain.span.extent for domain in op.domains])
    op.outputs = [
        lift.output(op.node, n, lift.nodes.dtype(value), shape) for n, value in enumerate(values)
    ]


def _store(lift: TeLifter, op: Op, values: tuple[ir.Expr, ...], *, at_once: bool) -> None:
    """Give each output its value. They come `at_once` from a reduction or an intrinsic."""
    indices = op.indices
    op.body = tuple(map(ir.Store, op.outputs, [indices] * len(values), values))
    if at_once:
        targets = ", ".join(output.name + lift.printer.subscript(indices) for output in op.outputs)
        op.compute = f"{targets} = {lift.printer.text(values[0])}"
    else:
        op.compute = "\n".join(map(lift.printer.line, op.body))


def _placeholder(lift: TeLifter, op: Op) -> None:
    _outputs_like(lift, op, [op.node])


def _compute(lift: TeLifter, op: Op) -> None:
    _outputs_over_axes(lift, op, lift.nodes.refs(op.node, "body"))
    op.values = lift.fields(op.node, "body")
    _store(lift, op, op.values, at_once=isinstance(op.values[0], ir.Reduce))
    op.parts = inner_first(op.values)  # The order in which TVM finds an op's inputs.
    op.loads = [expr for expr in op.parts if type(expr) is ir.Load]
    op.inputs = [load.buffer for load in op.loads]


def _tensor_compute(lift: TeLifter, op: Op) -> None:
    nodes = lift.nodes
    op.inputs = _tensors(lift, op, "inputs")
    intrin = nodes.ref(op.node, "intrin")
    _outputs_over_axes(lift, op, nodes.refs(intrin, "buffers")[len(op.inputs) :])
    spans = (tuple(map(lift.span, nodes.items(r))) for r in nodes.refs(op.node, "input_regions"))
    arguments = (*map(ir.Region, op.inputs, spans), *lift.fields(op.node, "scalar_inputs"))
    calls = (ir.Call(nodes.fields[intrin]["name"], arguments, each.dtype) for each in op.outputs)
    _store(lift, op, tuple(calls), at_once=True)


def _scan(lift: TeLifter, op: Op) -> None:
    init, update, state = (_tensors(lift, op, f) for f in ("init", "update", "state_placeholder"))
    _outputs_like(lift, op, lift.nodes.refs(op.node, "state_placeholder"))
    op.inputs = init + update
    parts = [each[0] if len(each) == 1 else ir.Items(tuple(each)) for each in (init, update, state)]
    op.body = (ir.Evaluate(ir.Call("scan", (*parts, *op.outputs), "")),)
    op.compute = "{} = scan(init={}, update={}, state={})".format(
        op.name, *map(lift.printer.text, parts)
    )


def _extern(lift: TeLifter, op: Op) -> None:
    _outputs_like(lift, op, lift.nodes.refs(op.node, "output_placeholders"))
    op.inputs = _tensors(lift, op, "inputs")
    views = _tensors(lift, op, "input_placeholders") + _tensors(lift, op, "output_placeholders")
    op.matches = tuple(map(ir.Match, views, map(_whole, op.inputs + op.outputs)))
    op.body = lift_body(lift, lift.nodes.ref(op.node, "body"))
    op.compute = lift.printer.body(op.body)


def _hybrid(lift: TeLifter, op: Op) -> None:
    _outputs_like(lift, op, lift.nodes.refs(op.node, "outputs"))
    op.matches = tuple(map(ir.Match, _tensors(lift, op, "outputs"), map(_whole, op.outputs)))
    op.body = lift_body(lift, lift.nodes.ref(op.node, "body"))
    # The body still holds the loops that the stage lists and schedules.
    op.compute = "# as written, before scheduling\n" + lift.printer.body(op.body)
    loaded = {e.buffer.data for e in walk(*expressions(op.body)) if type(e) is ir.Load}
    op.inputs = [tensor for tensor in _tensors(lift, op, "inputs") if tensor.data in loaded]


def _unfamiliar(lift: TeLifter, op: Op) -> None:
    """A fork's own op. Most follow the conventions of the others."""
    op.inputs = _tensors(lift, op, "inputs")
    op.outputs = [lift.output(op.node, 0, "unknown", ())]
    op.body = (ir.Unknown(ir.Opaque(op.kind, "", (*op.inputs, *op.outputs))),)
    op.compute = f"<{op.kind}: tedd does not know this kind of op>"


def _whole(tensor: ir.Buffer) -> ir.Region:
    return ir.Region(tensor, tuple(ir.Span(as_expr(0), size) for size in tensor.shape))


_READERS = {
    "PlaceholderOp": ("placeholder", _placeholder),
    "ComputeOp": ("compute", _compute),
    "TensorComputeOp": ("tensor_compute", _tensor_compute),
    "ScanOp": ("scan", _scan),
    "ExternOp": ("extern", _extern),
    "HybridOp": ("hybrid", _hybrid),
}
