"""Serialised expressions as text. TVM's own printer changes with each release, and is noisy."""

from collections.abc import Container, Iterable

from tedd.model.schedule import Size
from tedd.readers import notation
from tedd.readers.notation import ATOM, BINARY, Term
from tedd.readers.te.nodes import Nodes, Ref

_VARIABLES = ("Var", "SizeVar")
_LEAVES = (*_VARIABLES, "IntImm", "FloatImm")
_OUTPUT_LISTS = ("body", "outputs", "output_placeholders", "update")
_OPERANDS = {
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
        self._operands: dict[Ref, list[Ref]] = {}
        self._outputs: dict[Ref, int] = {}

    def term(self, node: Ref) -> Term:
        if node not in self._memo:
            self._print(self.parts([node], self._memo))
        return self._memo[node]

    def print_body(self, roots: list[Ref]) -> list[Ref]:
        """Print some expressions ahead of `term`, and return their `loads`, in one walk."""
        order, types = self.parts(roots), self.nodes.types
        self._print(order)
        return [node for node in order if types[node] == "ProducerLoad"]

    def _print(self, order: list[Ref]) -> None:
        memo, operands = self._memo, self._operands
        types, fields = self.nodes.types, self.nodes.fields
        for node in order:
            if node in memo:
                continue
            if types[node] in BINARY:
                a, b = operands[node]
                memo[node] = notation.binary(types[node], memo[a], memo[b], fields[node]["dtype"])
            else:
                memo[node] = self._render(node, [memo[operand] for operand in operands[node]])

    def text(self, node: Ref) -> str:
        return self.term(node)[0]

    def size(self, node: Ref) -> Size:
        if self.nodes.types[node] == "IntImm":
            return int(self.nodes.fields[node]["value"])
        return self.term(node)[0] if node else None

    def parts(self, roots: Iterable[Ref], done: Container[Ref] = ()) -> list[Ref]:
        """Every node of some expressions, once, in the post-order in which TVM finds inputs."""
        known, operands = self._operands, self.operands
        order: list[Ref] = []
        seen: set[Ref] = set()
        todo = list(roots)[::-1]
        while todo:
            node = todo.pop()
            if node < 0:
                order.append(~node)
            elif node not in seen and node not in done:
                seen.add(node)
                if below := known[node] if node in known else operands(node):
                    todo.append(~node)
                    todo += below[::-1]
                else:
                    order.append(node)
        return order

    def loads(self, roots: Iterable[Ref]) -> list[Ref]:
        types = self.nodes.types
        return [node for node in self.parts(roots) if types[node] == "ProducerLoad"]

    def variables(self, roots: Iterable[Ref]) -> set[Ref]:
        types = self.nodes.types
        return {node for node in self.parts(roots) if types[node] in _VARIABLES}

    def tensor_name(self, tensor: Ref) -> str:
        fields = self.nodes.fields[tensor]
        return self.output_name(int(fields.get("op", 0)), int(fields.get("value_index", 0)))

    def output_name(self, op: Ref, index: int) -> str:
        nodes = self.nodes
        if op not in self._outputs:
            self._outputs[op] = max(len(nodes.refs(op, field)) for field in _OUTPUT_LISTS)
        name = nodes.fields[op].get("name", "?")
        return f"{name}.v{index}" if index > 0 or self._outputs[op] > 1 else name

    def operands(self, node: Ref) -> list[Ref]:
        found = self._operands.get(node)
        if found is None:
            kind, fields = self.nodes.types[node], self.nodes.fields[node]
            if kind in BINARY:
                found = [int(fields["a"]), int(fields["b"])]
            else:
                found = [] if kind in _LEAVES else self._other_operands(node, kind)
            self._operands[node] = found
        return found

    def _other_operands(self, node: Ref, kind: str) -> list[Ref]:
        nodes = self.nodes
        if kind in _OPERAND_LISTS:
            return [item for field in _OPERAND_LISTS[kind] for item in nodes.refs(node, field)]
        if kind == "Reduce":
            # An axis's range may load from a tensor, as in sparse kernels.
            ranges = [nodes.ref(axis, "dom") for axis in nodes.refs(node, "axis")]
            ends = [nodes.ref(dom, end) for dom in ranges for end in ("min", "extent")]
            values = nodes.refs(node, "source") + nodes.refs(node, "init")
            return [*ends, *values, nodes.ref(node, "condition")]
        return [nodes.ref(node, field) for field in _OPERANDS.get(kind, ())]

    def _render(self, node: Ref, terms: list[Term]) -> Term:
        nodes = self.nodes
        kind, fields = nodes.types[node], nodes.fields[node]
        if kind in _VARIABLES:
            return nodes.text(node, "name"), ATOM
        if kind == "IntImm":
            return notation.number(int(fields["value"]), fields["dtype"])
        if kind == "FloatImm":
            return notation.number(float(fields["value"]), fields["dtype"])
        if kind == "ProducerLoad":
            return notation.load(self.tensor_name(int(fields["producer"])), terms)
        if kind == "Call":
            op = nodes.ref(node, "op")
            return notation.intrinsic(nodes.string(op) or nodes.text(op, "name_hint"), terms)
        if kind == "Reduce":
            return self._reduction(node, terms)
        return self._rarer(node, kind, terms)

    def _rarer(self, node: Ref, kind: str, terms: list[Term]) -> Term:
        nodes = self.nodes
        if kind == "Cast":
            return notation.call(nodes.fields[node]["dtype"], terms)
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
            return notation.call(f"{kind.lower()}<{nodes.fields[node]['dtype']}>", terms)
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
        return _REDUCERS.get(nodes.types[result])


def _tupled(texts: Iterable[str]) -> str:
    items = list(texts)
    return items[0] if len(items) == 1 else f"({', '.join(items)})"
