"""Index expressions as sums of multiples, however they were ordered or bracketed.

A factor is any node that is no sum, product or constant, such as a variable, `i // 4` or a load.
Integers are taken not to overflow, as TVM's own simplifier takes them.
"""

import functools
import math
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass

from tedd.ir import grammar as ir
from tedd.ir.dtypes import bits_of, is_integer
from tedd.ir.lengths import Length, as_expr, combined, dtype_of, product
from tedd.ir.node import bottom_up
from tedd.ir.walks import variables

# Multiplying out can take exponential space. Past these, a node is one factor.
_MOST_TERMS = 64
_MOST_FACTORS = 8
_MOST_BITS = 256


class Factors(tuple[ir.Expr, ...]):
    """A product. It keeps its order, but equals one that has another."""

    __slots__ = ()

    def __hash__(self) -> int:
        return sum(map(id, self))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Factors) and sorted(map(id, self)) == sorted(map(id, other))


_ONE = Factors()


@dataclass(frozen=True, slots=True, eq=False)
class Sum:
    """An amount that is not constant. Operators give a plain `int` when all else cancels."""

    terms: dict[Factors, int]
    """Each product with its coefficient, which is not 0. The constant is the empty product's."""
    written: Length | None = None
    """An expression that it came from, which reads better than the multiplied-out form."""

    def __add__(self, other: "Amount") -> "Amount":
        return total([*self.terms.items(), *terms_of(other).items()]) if other else self

    __radd__ = __add__

    def __neg__(self) -> "Amount":
        return Sum({factors: -scale for factors, scale in self.terms.items()})

    def __sub__(self, other: "Amount") -> "Amount":
        return self + -other

    def __rsub__(self, other: int) -> "Amount":
        return -self + other

    def __mul__(self, other: "Amount") -> "Amount":
        if other == 1:
            return self
        found = _times(self, other)
        if isinstance(found, int):
            return found
        return Sum(found.terms, combined("Mul", as_length(self), as_length(other)))

    __rmul__ = __mul__

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sum) and self.terms == other.terms

    def __hash__(self) -> int:
        return hash(frozenset(self.terms.items()))


Amount = int | Sum

Term = tuple[ir.Expr, Amount]
"""An expression that is no sum, and what it is multiplied by."""


def terms_of(value: Amount) -> dict[Factors, int]:
    if isinstance(value, Sum):
        return value.terms
    return {_ONE: value} if value else {}


def total(terms: Iterable[tuple[Factors, int]]) -> Amount:
    added: dict[Factors, int] = defaultdict(int)
    for factors, scale in terms:
        added[factors] += scale
    kept = {factors: scale for factors, scale in added.items() if scale}
    return Sum(kept) if any(kept) else kept.get(_ONE, 0)


def alone(expr: ir.Expr) -> Sum:
    """`expr` as one factor, whatever it is made of."""
    return Sum({Factors([expr]): 1})


def multiplied(values: Iterable[Amount]) -> Amount:
    found: Amount = 1
    for value in values:
        found = found * value
    return found


def constant_part(value: Amount) -> int:
    return terms_of(value).get(_ONE, 0)


def common_divisor(value: Amount) -> int:
    """A number that divides every value; 0 if the value is always zero."""
    return math.gcd(*terms_of(value).values())


def amount(value: Length) -> Amount:
    """An expression, multiplied out."""
    if isinstance(value, int):
        return value
    if isinstance(value, ir.Int):
        return value.value
    return _expanded(value) if summands(value) else alone(value)


@functools.lru_cache(maxsize=4096)
def _expanded(root: ir.Expr) -> Amount:
    known: dict[ir.Expr, Amount] = {}
    for expr in bottom_up([root], summands):
        known[expr] = sum_from(expr, [known[part] for part in summands(expr)])
    found = known[root]
    return Sum(found.terms, root) if isinstance(found, Sum) else found


def summands(expr: ir.Expr) -> Sequence[ir.Expr]:
    """The operands of an integer sum or product, or of a cast that is taken to keep its value."""
    if isinstance(expr, ir.Binary):
        return expr.operands if expr.op in ("Add", "Sub", "Mul") and is_integer(expr.dtype) else ()
    if isinstance(expr, ir.Unary) and expr.op == "Cast" and is_integer(dtype_of(expr.a)):
        return expr.operands if expr.dtype.startswith("int") and bits_of(expr.dtype) >= 32 else ()
    return ()


def sum_from(expr: ir.Expr, parts: list[Amount]) -> Amount:
    """The amount of `expr`, given those of its `summands`."""
    if not parts:
        return expr.value if isinstance(expr, ir.Int) else alone(expr)
    if not isinstance(expr, ir.Binary):
        return parts[0]
    a, b = parts
    found = _times(a, b) if expr.op == "Mul" else a + b if expr.op == "Add" else a - b
    terms = terms_of(found)
    too_large = len(terms) > _MOST_TERMS or any(
        len(factors) > _MOST_FACTORS or scale.bit_length() > _MOST_BITS
        for factors, scale in terms.items()
    )
    return alone(expr) if too_large else found


def _times(a: Amount, b: Amount) -> Amount:
    pairs = ((p, q) for p in terms_of(a).items() for q in terms_of(b).items())
    return total((Factors(p[0] + q[0]), p[1] * q[1]) for p, q in pairs)


def as_length(value: Amount) -> Length:
    """An amount as a number or an expression, with its constant last."""
    if isinstance(value, int):
        return value
    if value.written is not None:
        return value.written
    terms = sorted(value.terms.items(), key=lambda term: not term[0])
    first = next((term for term in terms if term[1] > 0), terms[0])
    found = product([*first[0], first[1]])
    for factors, scale in (term for term in terms if term is not first):
        found = combined("Add" if scale > 0 else "Sub", found, product([*factors, abs(scale)]))
    return found


def exact_quotient(a: Amount, b: Amount) -> Amount | None:
    """What `b` must be multiplied by to give `a`; None if no such amount is found."""
    if b == 0:
        return None
    lead, scale = max(terms_of(b).items(), key=lambda term: len(term[0]))
    quotient: Amount = 0
    for _ in range(_MOST_TERMS):
        if a == 0:
            return quotient
        fitting = (
            total([(rest, coefficient // scale)])
            for factors, coefficient in sorted(terms_of(a).items(), key=lambda t: -len(t[0]))
            if coefficient % scale == 0 and (rest := _without(factors, lead)) is not None
        )
        if (part := next(fitting, None)) is None:
            return None
        quotient, a = quotient + part, a - _times(part, b)
    return None


def _without(factors: Factors, taken: Factors) -> Factors | None:
    rest = list(factors)
    for factor in taken:
        if factor not in rest:
            return None
        rest.remove(factor)
    return Factors(rest)


def depends_on(expr: ir.Expr, indices: Container[ir.Expr]) -> bool:
    if isinstance(expr, ir.Var):
        return expr in indices
    return any(var in indices for var in variables(expr))


def linear(expr: ir.Expr, indices: Container[ir.Expr]) -> tuple[list[Term], Amount]:
    """The terms of `expr` that depend on the variables `indices`, and the sum of the rest."""
    scales: dict[Factors, list[tuple[Factors, int]]] = defaultdict(list)
    for factors, scale in terms_of(amount(expr)).items():
        moving = Factors(factor for factor in factors if depends_on(factor, indices))
        scales[moving].append((Factors(f for f in factors if f not in moving), scale))
    offset = total(scales.pop(_ONE, ()))
    return [(as_expr(product(moving)), total(each)) for moving, each in scales.items()], offset
