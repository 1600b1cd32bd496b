"""Live TVM expressions as text, on every TVM version.

TVM's own printer recurses, repeats shared parts, and wraps each constant in `T.int64(...)`.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tedd.readers import notation
from tedd.readers.notation import ATOM, Term

VARIABLES = ("Var", "SizeVar")
LOADS = ("BufferLoad", "TensorLoad", "ProducerLoad")

_OPERANDS = {
    **dict.fromkeys(notation.BINARY, ("a", "b")),
    "Not": ("a",),
    "BitwiseNot": ("a",),
    "Cast": ("value",),
    "Select": ("condition", "true_value", "false_value"),
    "Ramp": ("base", "stride", "lanes"),
    "Broadcast": ("value", "lanes"),
    "Let": ("var", "value", "body"),
    "IterVar": ("var",),
    "TupleGetItem": ("tuple_value", "index"),
}
_OPERAND_LISTS = {
    **dict.fromkeys(LOADS, ("indices",)),
    "Call": ("args",),
    "Shuffle": ("vectors", "indices"),
    "Reduce": ("source",),
    "Tuple": ("fields",),
}


def text_of(expr: Any, names: Mapping[Any, str] | None = None) -> str:
    """The text of `expr`. Variables in `names` are written so, and others by their own names."""
    return term_of(expr, names)[0]


def term_of(expr: Any, names: Mapping[Any, str] | None = None) -> Term:
    def render(node: Any, parts: list[Term]) -> Term:
        if names and type(node).__name__ in VARIABLES and node in names:
            return names[node], ATOM
        return _render(node, parts)

    return notation.fold(expr, operands, render, {})


def size_of(expr: Any) -> int | str:
    """A constant as a number, and anything else as text."""
    value = constant(expr)
    return text_of(expr) if value is None else value


def constant(expr: Any) -> int | None:
    """The value of an integer constant; None for any other expression."""
    if isinstance(expr, int):
        return expr
    return int(expr.value) if type(expr).__name__ == "IntImm" else None


def dtype_of(expr: Any) -> str:
    """The type of a scalar or vector expression; "handle" for a pointer."""
    # Ask the class: on 0.19, an object that lacks a field builds a C++ stack trace to say so.
    typed = expr.ty if hasattr(type(expr), "ty") else expr
    return str(getattr(typed, "dtype", "handle"))


def buffer_of(access: Any) -> Any:
    """The buffer, or TE tensor, that a load, a store or a region refers to."""
    kind = type(access).__name__
    if kind in ("TensorLoad", "TensorRegion"):
        return access.source
    return access.producer if kind == "ProducerLoad" else access.buffer


def operands(node: Any) -> Sequence[Any]:
    """The expressions directly inside `node`; none for a leaf or an unfamiliar node."""
    kind = type(node).__name__
    if kind in _OPERANDS:
        return [getattr(node, field) for field in _OPERANDS[kind]]
    return [part for field in _OPERAND_LISTS.get(kind, ()) for part in getattr(node, field)]


def walk(*exprs: Any) -> Iterator[Any]:
    """The nodes of `exprs` in reading order. A shared part is entered only once."""
    seen = set()
    pending = list(reversed(exprs))
    while pending:
        node = pending.pop()
        parts = operands(node)
        if parts:
            if node in seen:
                continue
            seen.add(node)
            pending.extend(reversed(parts))
        yield node


def variables(*exprs: Any) -> list[Any]:
    """The distinct variables of `exprs`, in reading order."""
    return list(dict.fromkeys(node for node in walk(*exprs) if type(node).__name__ in VARIABLES))


def _render(node: Any, parts: list[Term]) -> Term:
    kind = type(node).__name__
    if kind in VARIABLES or kind == "Tensor":
        return str(node.name), ATOM
    if kind in notation.BINARY:
        return notation.binary(kind, parts[0], parts[1], dtype_of(node) if kind == "Div" else "")
    if kind in ("IntImm", "FloatImm"):
        return notation.number(node.value, dtype_of(node))
    if kind in LOADS:
        return notation.load(str(buffer_of(node).name), parts)
    if kind == "Call" and _callee(node.op) == "te.tensor_load":
        return notation.load(parts[0][0], parts[1:])
    if kind == "Call":
        return notation.intrinsic(_callee(node.op), parts)
    if kind == "Cast":
        return notation.call(dtype_of(node), parts)
    if kind == "Not":
        return notation.negation(parts[0])
    if kind == "BitwiseNot":
        return notation.intrinsic("bitwise_not", parts)
    if kind == "IterVar":
        return parts[0]
    if kind == "StringImm":
        return f'"{node.value}"', ATOM
    if isinstance(node, int | float):
        return notation.number(node, type(node).__name__)
    return notation.call(kind.lower(), parts) if parts else (f"<{kind}>", ATOM)


def _callee(op: Any) -> str:
    """The name of an operator, or of a function of the module."""
    return str(getattr(op, "name", None) or getattr(op, "name_hint", f"<{type(op).__name__}>"))
