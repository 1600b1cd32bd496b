"""Index expressions as sums of scaled terms, and the bounds that a predicate puts on them.

An amount is a Python int where it is constant, and a TVM expression where it is symbolic.
"""

from collections.abc import Container, Iterable
from dataclasses import dataclass
from typing import Any

import tvm

from tedd.readers.expressions import VARIABLES, constant, dtype_of, operands, text_of, variables
from tedd.readers.tensorir.statements import Names
from tedd.readers.tensorir.versions import new_analyzer

Amount = Any
Term = tuple[Any, Amount]
"""An expression that is no sum, and what it is multiplied by."""

Key = frozenset[tuple[str, str]]
"""Equal for sums of the same terms, however they were ordered or bracketed."""

_MOST_NODES = 2_000
_MOST_DEPTH = 150


@dataclass(frozen=True)
class Guard:
    """`low <= sum of terms < high`. An end that is not tested is None."""

    terms: list[Term]
    low: Amount = None
    high: Amount = None


def amount(expr: Any) -> Amount:
    value = constant(expr)
    return expr if value is None else value


def same(a: Amount, b: Amount) -> bool:
    """Whether two amounts are certainly equal."""
    a, b = amount(a), amount(b)
    if isinstance(a, int) and isinstance(b, int):
        return a == b
    return constant(simplified(a - b)) == 0


def simplified(value: Amount) -> Amount:
    if isinstance(value, int) or not is_small(value):
        return value
    return amount(new_analyzer().simplify(value))


def simplified_within(expr: Any, ranges: Iterable[tuple[Any, Any, Any]]) -> Any:
    """`expr` as TVM simplifies it, given each variable with its start and extent."""
    if not is_small(expr):
        return expr
    analyzer = new_analyzer()
    for var, start, extent in ranges:
        if constant(start) == 0 and (constant(extent) or 0) > 0:
            analyzer.bind(var, tvm.ir.Range(extent))
    return analyzer.simplify(expr)


def is_small(expr: Any, nodes: int = _MOST_NODES, depth: int = _MOST_DEPTH) -> bool:
    """Whether code that recurses, and visits a shared part each time, can safely take `expr`."""
    pending = [(expr, 0)]
    while pending:
        node, level = pending.pop()
        nodes -= 1
        if nodes < 0 or level > depth:
            return False
        pending.extend((part, level + 1) for part in operands(node))
    return True


def linear(expr: Any, indices: Container[Any]) -> tuple[list[Term], Amount]:
    """The terms of `expr` that depend on the variables `indices`, and the sum of the rest."""
    if not is_small(expr):
        return [(expr, 1)], 0
    terms, offset = [], 0
    pending: list[Term] = [(expr, 1)]
    while pending:
        node, scale = pending.pop()
        kind = type(node).__name__
        if kind in ("Add", "Sub"):
            pending += [(node.b, scale if kind == "Add" else scale * -1), (node.a, scale)]
        elif kind == "Cast" and "int" in dtype_of(node.value):
            pending.append((node.value, scale))
        elif _is_fixed(node, indices):
            offset = amount(offset + amount(node) * scale)
        elif kind == "Mul" and _is_fixed(node.b, indices):
            pending.append((node.a, amount(scale * amount(node.b))))
        elif kind == "Mul" and _is_fixed(node.a, indices):
            pending.append((node.b, amount(scale * amount(node.a))))
        else:
            terms.append((node, scale))
    return terms, offset


def key_of(terms: Iterable[Term], names: Names) -> Key:
    return frozenset((text_of(atom, names), text_of(scale)) for atom, scale in terms)


def is_variable(expr: Any) -> bool:
    return type(expr).__name__ in VARIABLES


def guards_of(predicate: Any, indices: Container[Any]) -> list[Guard | None]:
    """The conditions that `predicate` joins with `and`; None for one that bounds no sum."""
    if not is_small(predicate):
        return [None]
    guards, pending = [], [predicate]
    while pending:
        node = pending.pop()
        kind = type(node).__name__
        if kind == "And":
            pending += [node.b, node.a]
        elif kind == "Call" and str(getattr(node.op, "name", "")).endswith(".likely"):
            pending.append(node.args[0])
        elif constant(node) != 1:
            guards.append(_guard(node, kind, indices))
    return guards


def _guard(test: Any, kind: str, indices: Container[Any]) -> Guard | None:
    if kind not in ("LT", "LE", "GT", "GE") or "int" not in dtype_of(test.a):
        return None
    less, more = (test.a, test.b) if kind in ("LT", "LE") else (test.b, test.a)
    strict = int(kind in ("LT", "GT"))
    if _is_fixed(more, indices):
        terms, offset = linear(less, indices)
        return Guard(terms, high=amount(amount(more) - offset + (1 - strict)))
    if _is_fixed(less, indices):
        terms, offset = linear(more, indices)
        return Guard(terms, low=amount(amount(less) - offset + strict))
    return None


def _is_fixed(expr: Any, indices: Container[Any]) -> bool:
    return not any(var in indices for var in variables(expr))
