"""How expressions are written: like Python, with the fewest parentheses that keep the tree.

Nothing here needs TVM, so live objects and serialised nodes print alike.
"""

import math
import struct
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

Term = tuple[str, int]
"""An expression's text, and the precedence of its outermost operator."""

_Node = TypeVar("_Node", bound=Hashable)

_OR, _AND, _NOT, _COMPARE, _BIT_OR, _BIT_XOR, _BIT_AND, _SHIFT, _SUM, _PRODUCT, _SIGN = range(11)
ATOM = _SIGN + 1

BINARY: dict[str, tuple[str, int]] = {
    "Or": ("or", _OR),
    "And": ("and", _AND),
    "EQ": ("==", _COMPARE),
    "NE": ("!=", _COMPARE),
    "LT": ("<", _COMPARE),
    "LE": ("<=", _COMPARE),
    "GT": (">", _COMPARE),
    "GE": (">=", _COMPARE),
    "BitwiseOr": ("|", _BIT_OR),
    "BitwiseXor": ("^", _BIT_XOR),
    "BitwiseAnd": ("&", _BIT_AND),
    "LShift": ("<<", _SHIFT),
    "RShift": (">>", _SHIFT),
    "Add": ("+", _SUM),
    "Sub": ("-", _SUM),
    "Mul": ("*", _PRODUCT),
    "Div": ("/", _PRODUCT),
    "FloorDiv": ("//", _PRODUCT),
    "FloorMod": ("%", _PRODUCT),
    "Mod": ("truncmod", ATOM),
    "Min": ("min", ATOM),
    "Max": ("max", ATOM),
}
"""Each operator's symbol and precedence, by TVM's node name. Those at ATOM are written as calls."""

_INFIX_INTRINSICS = {
    "bitwise_or": "BitwiseOr",
    "bitwise_xor": "BitwiseXor",
    "bitwise_and": "BitwiseAnd",
    "shift_left": "LShift",
    "shift_right": "RShift",
}
_FLOAT_FORMATS = {"float16": "e", "float32": "f"}

# An expression that shares its parts can be exponentially longer as text than in memory.
_LONGEST = 20_000


def binary(name: str, a: Term, b: Term, dtype: str) -> Term:
    """The operator `BINARY[name]` on two terms, giving a value of type `dtype`."""
    symbol, precedence = BINARY[name]
    if name == "Div" and "int" in dtype:
        # It rounds towards zero, which neither / nor // says.
        return call("truncdiv", [a, b])
    if precedence == ATOM:
        return call(symbol, [a, b])
    # Python would read a < b < c as a chain.
    left = _operand(a, precedence + (precedence == _COMPARE))
    return _term(f"{left} {symbol} {_operand(b, precedence + 1)}", precedence)


def negation(a: Term) -> Term:
    return _term(f"not {_operand(a, _NOT)}", _NOT)


def number(value: int | float, dtype: str) -> Term:
    """A constant. A float is the shortest text that gives the same value in `dtype`."""
    if dtype in ("bool", "uint1"):
        return str(bool(value)), ATOM
    text = _float_text(float(value), dtype) if "float" in dtype else str(value)
    return text, _SIGN if text.startswith("-") else ATOM


def call(name: str, args: list[Term]) -> Term:
    """A function call, or a cast if `name` is a type."""
    return _term(f"{name}({_listed(args)})", ATOM)


def intrinsic(op_name: str, args: list[Term]) -> Term:
    """A call of one of TVM's operators, such as "tir.exp"."""
    namespace, _, rest = op_name.partition(".")
    name = rest if namespace in ("tir", "tirx", "s_tir", "prim") else op_name
    if name in _INFIX_INTRINSICS and len(args) == 2:
        return binary(_INFIX_INTRINSICS[name], args[0], args[1], "int")
    if name == "bitwise_not" and len(args) == 1:
        return _term(f"~{_operand(args[0], _SIGN)}", _SIGN)
    return call(name, args)


def load(name: str, indices: list[Term]) -> Term:
    return _term(f"{name}[{_listed(indices) or '()'}]", ATOM)


def fold(
    root: _Node,
    children: Callable[[_Node], Sequence[_Node]],
    render: Callable[[_Node, list[Term]], Term],
    memo: dict[_Node, Term],
) -> Term:
    """Render `root` from its leaves up, with no recursion, and each shared node only once.

    Leaves stay out of `memo`: TVM's constants compare by value, so True would pass for 1.
    """
    terms: list[Term] = []
    pending: list[tuple[_Node, int]] = [(root, 0)]
    while pending:
        node, arity = pending.pop()
        if arity:
            memo[node] = term = render(node, terms[-arity:])
            terms[-arity:] = [term]
        elif known := memo.get(node):
            terms.append(known)
        elif parts := children(node):
            pending.append((node, len(parts)))
            pending += [(part, 0) for part in reversed(parts)]
        else:
            terms.append(render(node, []))
    return terms[0]


def _term(text: str, precedence: int) -> Term:
    return text if len(text) <= _LONGEST else text[:_LONGEST] + "…", precedence


def _operand(term: Term, least: int) -> str:
    return term[0] if term[1] >= least else f"({term[0]})"


def _listed(terms: list[Term]) -> str:
    return ", ".join([text for text, _ in terms])


def _float_text(value: float, dtype: str) -> str:
    if dtype in _FLOAT_FORMATS and math.isfinite(value):
        stored = _stored(value, dtype)
        for digits in range(9):
            short = float(f"{value:.{digits}e}")
            if stored is not None and _stored(short, dtype) == stored:
                return repr(short)
    return repr(value)


def _stored(value: float, dtype: str) -> bytes | None:
    """The bits of `value` in `dtype`; None if it is too large."""
    try:
        return struct.pack("<" + _FLOAT_FORMATS[dtype], value)
    except OverflowError:
        return None
