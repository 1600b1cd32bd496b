"""Serialised expressions as text. TVM's own printer changes with each release, and is noisy."""

from collections.abc import Iterable

from tedd.model.schedule import Size
from tedd.readers import notation
from tedd.readers.notation import ATOM, BINARY, Term
from tedd.readers.te.nodes import Nodes, Ref

_VARIABLES = ("Var", "SizeVar")
_OPERANDS = {
    **dict.fromkeys(BINARY, ("a", "b")),
    "Not": ("a",),
    "Cast": ("value",),
    "Select": ("condition", "true_value", "false_value"),
    "Ramp": ("base", "stride"),
    "Broadcast": ("value",),
    "Let": ("var", "value", "body"),
    "Load": ("index",),
    "IterVar": ("var",),
}
_OPERAND_LISTS = {
    "ProducerLoad": ("indices",),
    "BufferLoad": ("indices",),
    "Call": ("args",),
    "Shuffle": ("vectors", "indices"),
}
_REDUCERS = {"Add": "sum", "Mul": "prod", "Min": "min", "Max": "max", "And": "all", "Or": "any"}


class Printer:
    def __init__(self, nodes: Nodes) -> None:
        self.nodes = nodes
        self._memo: dict[Ref, Term] = {}
        self.loads: list[Ref] = []
        """The tensor loads printed since `start_body`, in TVM's order of inputs."""

    def term(self, node: Ref) -> Term:
        return notation.fold(node, self.operands, self._render, self._memo)

    def text(self, node: Ref) -> str:
        return self.term(node)[0]

    def size(self, node: Ref) -> Size:
        if not node:
            return None
        number = self.nodes.integer(node)
        return self.text(node) if number is None else number

    def start_body(self) -> None:
        """Forget what was printed: ops can share parts of their bodies."""
        self._memo, self.loads = {}, []

    def variables(self, roots: Iterable[Ref]) -> set[Ref]:
        """The variables in some expressions."""
        seen = set(roots)
        todo = list(seen)
        found = set()
        while todo:
            node = todo.pop()
            if self.nodes.type(node) in _VARIABLES:
                found.add(node)
            else:
                unseen = [operand for operand in self.operands(node) if operand not in seen]
                seen.update(unseen)
                todo += unseen
        return found

    def tensor_name(self, tensor: Ref) -> str:
        return self.output_name(self.nodes.ref(tensor, "op"), self.nodes.ref(tensor, "value_index"))

    def output_name(self, op: Ref, index: int) -> str:
        nodes = self.nodes
        name = nodes.fields(op).get("name", "?")
        outputs = ("body", "outputs", "output_placeholders", "update")
        several = index > 0 or any(len(nodes.refs(op, field)) > 1 for field in outputs)
        return f"{name}.v{index}" if several else name

    def operands(self, node: Ref) -> list[Ref]:
        nodes = self.nodes
        kind = nodes.type(node)
        if kind in _OPERANDS:
            fields = nodes.fields(node)
            return [int(fields[field]) for field in _OPERANDS[kind]]
        if kind in _OPERAND_LISTS:
            return [item for field in _OPERAND_LISTS[kind] for item in nodes.refs(node, field)]
        if kind == "Reduce":
            # An axis's range may load from a tensor, as in sparse kernels.
            ranges = [nodes.ref(axis, "dom") for axis in nodes.refs(node, "axis")]
            ends = [nodes.ref(dom, end) for dom in ranges for end in ("min", "extent")]
            values = nodes.refs(node, "source") + nodes.refs(node, "init")
            return [*ends, *values, nodes.ref(node, "condition")]
        return []

    def _render(self, node: Ref, terms: list[Term]) -> Term:
        nodes = self.nodes
        kind, fields = nodes.type(node), nodes.fields(node)
        if kind in BINARY:
            return notation.binary(kind, terms[0], terms[1], fields["dtype"])
        if kind in _VARIABLES:
            return nodes.text(node, "name"), ATOM
        if kind == "IntImm":
            return notation.number(int(fields["value"]), fields["dtype"])
        if kind == "FloatImm":
            return notation.number(float(fields["value"]), fields["dtype"])
        if kind == "ProducerLoad":
            self.loads.append(node)
            return notation.load(self.tensor_name(nodes.ref(node, "producer")), terms)
        if kind == "Call":
            op = nodes.ref(node, "op")
            return notation.intrinsic(nodes.string(op) or nodes.text(op, "name_hint"), terms)
        if kind == "Reduce":
            return self._reduction(node, terms)
        return self._rarer(node, kind, terms)

    def _rarer(self, node: Ref, kind: str, terms: list[Term]) -> Term:
        nodes = self.nodes
        if kind == "Cast":
            return notation.call(nodes.fields(node)["dtype"], terms)
        if kind == "Not":
            return notation.negation(terms[0])
        if kind == "IterVar":
            return terms[0]
        if kind == "StringImm":
            return repr(nodes.text(node, "value")), ATOM
        if kind in ("BufferLoad", "Load"):
            buffer = nodes.ref(node, "buffer") or nodes.ref(node, "buffer_var")
            return notation.load(nodes.text(buffer, "name"), terms)
        if kind in ("Ramp", "Broadcast"):
            return notation.call(f"{kind.lower()}<{nodes.fields(node)['dtype']}>", terms)
        if kind in ("Select", "Let", "Shuffle"):
            return notation.call(kind.lower(), terms)
        return "?" if kind == "Any" else f"<{kind}>", ATOM

    def _reduction(self, node: Ref, terms: list[Term]) -> Term:
        nodes = self.nodes
        axes = [self.text(axis) for axis in nodes.refs(node, "axis")]
        *values, (condition, _) = terms[2 * len(axes) :]
        count = len(nodes.refs(node, "source"))
        arguments = [_tupled(text for text, _ in values[:count]), f"axis={_tupled(axes)}"]
        if condition != "True":
            arguments.append(f"where={condition}")
        if values[count:]:
            arguments.append(f"init={_tupled(text for text, _ in values[count:])}")
        combiner = nodes.ref(node, "combiner")
        name = self._reducer_name(combiner)
        if name is None:
            lhs, rhs, result, identity = (
                _tupled(map(self.text, nodes.refs(combiner, field)))
                for field in ("lhs", "rhs", "result", "identity_element")
            )
            arguments += [f"by=lambda {lhs}, {rhs}: {result}", f"start={identity}"]
        return notation.call(name or "reduce", [(argument, ATOM) for argument in arguments])

    def _reducer_name(self, combiner: Ref) -> str | None:
        """The name of a reducer that is just one operator."""
        nodes = self.nodes
        result, *others = nodes.refs(combiner, "result")
        arguments = nodes.refs(combiner, "lhs") + nodes.refs(combiner, "rhs")
        if others or sorted(self.operands(result)) != sorted(arguments):
            return None
        return _REDUCERS.get(nodes.type(result))


def _tupled(texts: Iterable[str]) -> str:
    items = list(texts)
    return items[0] if len(items) == 1 else f"({', '.join(items)})"
