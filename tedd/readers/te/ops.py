"""What each kind of TE operation reads, writes and computes."""

from dataclasses import dataclass, field
from typing import NamedTuple

from tedd.readers import notation
from tedd.readers.te.nodes import Nodes, Ref
from tedd.readers.te.printer import Printer
from tedd.readers.te.statements import body_text, loaded_ops


class Output(NamedTuple):
    name: str
    shape: list[Ref]
    dtype: str


@dataclass(slots=True)
class Op:
    node: Ref
    name: str
    kind: str
    outputs: list[Output] = field(default_factory=list)
    inputs: list[Ref] = field(default_factory=list)
    """Tensor nodes, in the order of `op.input_tensors`; one tensor may be several nodes."""
    compute: str | None = None
    axes: list[Ref] = field(default_factory=list)
    """The itervars that span the outputs, for ops that compute only the region needed."""
    loads: list[Ref] = field(default_factory=list)


def read_op(printer: Printer, node: Ref) -> Op:
    nodes = printer.nodes
    type_name = nodes.types[node]
    kind, read = _READERS.get(type_name, (type_name, _unfamiliar))
    op = Op(node, nodes.fields[node].get("name", type_name), kind)
    read(printer, op)
    return op


def identity(nodes: Nodes, op: Ref) -> Ref:
    """A node that an op shares with each copy that TVM makes to rewrite its inputs."""
    shared = (nodes.ref(op, name) for name in ("axis", "scan_axis", "output_placeholders"))
    return next(filter(None, shared), op)


def _outputs_like(printer: Printer, op: Op, patterns: list[Ref]) -> None:
    """Give `op` one output for each tensor or buffer in `patterns`."""
    nodes = printer.nodes
    op.outputs = [
        Output(printer.output_name(op.node, n), nodes.refs(p, "shape"), nodes.fields[p]["dtype"])
        for n, p in enumerate(patterns)
    ]


def _outputs_over_axes(printer: Printer, op: Op, values: list[Ref]) -> None:
    nodes = printer.nodes
    op.axes = nodes.refs(op.node, "axis")
    shape = [nodes.ref(nodes.ref(axis, "dom"), "extent") for axis in op.axes]
    op.outputs = [
        Output(printer.output_name(op.node, n), shape, nodes.fields[value]["dtype"])
        for n, value in enumerate(values)
    ]


def _targets(printer: Printer, op: Op) -> list[str]:
    indices = [printer.term(printer.nodes.ref(axis, "var")) for axis in op.axes]
    return [notation.load(output.name, indices)[0] for output in op.outputs]


def _placeholder(printer: Printer, op: Op) -> None:
    _outputs_like(printer, op, [op.node])


def _compute(printer: Printer, op: Op) -> None:
    nodes = printer.nodes
    bodies = nodes.refs(op.node, "body")
    op.loads = printer.print_body(bodies)
    _outputs_over_axes(printer, op, bodies)
    targets = _targets(printer, op)
    if nodes.types[bodies[0]] == "Reduce":  # All outputs come from the one reduction.
        targets = [", ".join(targets)]
    op.compute = "\n".join(f"{t} = {printer.text(bodies[n])}" for n, t in enumerate(targets))
    op.inputs = [nodes.ref(load, "producer") for load in op.loads]


def _tensor_compute(printer: Printer, op: Op) -> None:
    nodes = printer.nodes
    op.inputs = nodes.refs(op.node, "inputs")
    intrin = nodes.ref(op.node, "intrin")
    _outputs_over_axes(printer, op, nodes.refs(intrin, "buffers")[len(op.inputs) :])
    regions = map(nodes.items, nodes.refs(op.node, "input_regions"))
    arguments = [
        f"{printer.tensor_name(tensor)}[{', '.join(_slice(printer, part) for part in region)}]"
        for tensor, region in zip(op.inputs, regions, strict=True)
    ]
    arguments += map(printer.text, nodes.refs(op.node, "scalar_inputs"))
    call = f"{nodes.fields[intrin]['name']}({', '.join(arguments)})"
    op.compute = f"{', '.join(_targets(printer, op))} = {call}"


def _slice(printer: Printer, span: Ref) -> str:
    start, extent = (printer.text(printer.nodes.ref(span, end)) for end in ("min", "extent"))
    if extent == "1":
        return start
    return f"0:{extent}" if start == "0" else f"{start}:{start} + {extent}"


def _scan(printer: Printer, op: Op) -> None:
    nodes = printer.nodes
    parts = {f: nodes.refs(op.node, f) for f in ("init", "update", "state_placeholder")}
    _outputs_like(printer, op, parts["state_placeholder"])
    op.inputs = parts["init"] + parts["update"]
    init, update, state = (", ".join(map(printer.tensor_name, part)) for part in parts.values())
    if len(op.outputs) > 1:
        init, update, state = f"[{init}]", f"[{update}]", f"[{state}]"
    op.compute = f"{op.name} = scan(init={init}, update={update}, state={state})"


def _extern(printer: Printer, op: Op) -> None:
    nodes = printer.nodes
    _outputs_like(printer, op, nodes.refs(op.node, "output_placeholders"))
    op.inputs = nodes.refs(op.node, "inputs")
    op.compute = body_text(printer, nodes.ref(op.node, "body"))


def _hybrid(printer: Printer, op: Op) -> None:
    nodes = printer.nodes
    _outputs_like(printer, op, nodes.refs(op.node, "outputs"))
    # The body still holds the loops that the stage lists and schedules.
    op.compute = "# as written, before scheduling\n" + body_text(
        printer, nodes.ref(op.node, "body")
    )
    loaded = loaded_ops(nodes, nodes.ref(op.node, "body"))
    op.inputs = [t for t in nodes.refs(op.node, "inputs") if nodes.ref(t, "op") in loaded]


def _unfamiliar(printer: Printer, op: Op) -> None:
    """A fork's own op. Most follow the conventions of the others."""
    op.inputs = printer.nodes.refs(op.node, "inputs")
    op.compute = f"<{op.kind}: tedd does not know this kind of op>"
    op.outputs = [Output(op.name, [], "unknown")]


_READERS = {
    "PlaceholderOp": ("placeholder", _placeholder),
    "ComputeOp": ("compute", _compute),
    "TensorComputeOp": ("tensor_compute", _tensor_compute),
    "ScanOp": ("scan", _scan),
    "ExternOp": ("extern", _extern),
    "HybridOp": ("hybrid", _hybrid),
}
