"""The serialised body of an extern or hybrid op as text."""

from tedd.base import limits
from tedd.readers import notation
from tedd.readers.te.nodes import Nodes, Ref
from tedd.readers.te.printer import Printer

_LOOP_KINDS = {0: "range", 1: "parallel", 2: "vectorized", 3: "unrolled", 4: "thread_binding"}
_CODE_FIELDS = (
    *("a", "b", "args", "indices", "condition", "true_value", "false_value", "min", "extent"),
    *("seq", "body", "then_case", "else_case"),
)

_Part = tuple[int, Ref | str]
"""A statement or a finished line, and how much deeper it sits."""


def body_text(printer: Printer, body: Ref) -> str:
    lines = []
    todo: list[_Part] = [(0, body)]
    while todo:
        depth, item = todo.pop()
        limits.limit_nesting(depth, "the body of an op")
        if isinstance(item, str):
            lines.append("  " * depth + item)
        else:
            todo += [(depth + deeper, part) for deeper, part in reversed(_parts(printer, item))]
    return "\n".join(lines)


def _parts(printer: Printer, node: Ref) -> list[_Part]:
    nodes = printer.nodes
    kind, body = nodes.types[node], nodes.ref(node, "body")

    def text(field: str) -> str:
        return printer.text(nodes.ref(node, field))

    if kind == "SeqStmt":
        return [(0, item) for item in nodes.refs(node, "seq")]
    if kind == "For":
        start = text("min")
        span = text("extent") if start == "0" else f"{start}, {start} + {text('extent')}"
        loop = _LOOP_KINDS.get(nodes.ref(node, "kind"), "loop")
        return [(0, f"for {text('loop_var')} in {loop}({span}):"), (1, body)]
    if kind == "While":
        return [(0, f"while {text('condition')}:"), (1, body)]
    if kind == "IfThenElse":
        parts: list[_Part] = [(0, f"if {text('condition')}:"), (1, nodes.ref(node, "then_case"))]
        otherwise = nodes.ref(node, "else_case")
        return [*parts, (0, "else:"), (1, otherwise)] if otherwise else parts
    if kind == "AttrStmt":
        subject = nodes.ref(node, "node")
        of = f"{printer.text(subject)}, " if nodes.types[subject] in ("IterVar", "Var") else ""
        return [(0, f"with {nodes.text(node, 'attr_key')}({of}{text('value')}):"), (1, body)]
    line: _Part = (0, _line(printer, node, kind))
    return [line, (0, body)] if body else [line]


def _line(printer: Printer, node: Ref, kind: str) -> str:
    nodes = printer.nodes

    def text(field: str) -> str:
        return printer.text(nodes.ref(node, field))

    def stored(name: str, indices: list[Ref]) -> str:
        return f"{notation.load(name, [printer.term(i) for i in indices])[0]} = {text('value')}"

    if kind == "Evaluate":
        return text("value")
    if kind == "LetStmt":
        return f"{text('var')} = {text('value')}"
    if kind == "AssertStmt":
        return f"assert {text('condition')}"
    if kind == "ProducerStore":
        return stored(printer.tensor_name(nodes.ref(node, "producer")), nodes.refs(node, "indices"))
    if kind == "BufferStore":
        return stored(nodes.text(nodes.ref(node, "buffer"), "name"), nodes.refs(node, "indices"))
    if kind == "Store":
        return stored(text("buffer_var"), [nodes.ref(node, "index")])
    if kind == "Allocate":
        extents = ", ".join(map(printer.text, nodes.refs(node, "extents")))
        return f"{text('buffer_var')} = allocate({nodes.fields[node]['dtype']}[{extents}])"
    if kind == "ProducerRealize":
        return f"realize({printer.tensor_name(nodes.ref(node, 'producer'))})"
    return f"<{kind}>"


def loaded_ops(nodes: Nodes, body: Ref) -> set[Ref]:
    """The ops whose tensors a statement loads from."""
    ops, seen, todo = set(), {body}, [body]
    while todo:
        node = todo.pop()
        if nodes.types[node] == "ProducerLoad":
            ops.add(nodes.ref(nodes.ref(node, "producer"), "op"))
        below = nodes.items(node) + [nodes.ref(node, field) for field in _CODE_FIELDS]
        if not nodes.types[node].endswith("Imm"):
            below.append(nodes.ref(node, "value"))
        todo += set(below) - seen
        seen.update(below)
    return ops
