"""What can be known of index expressions, given the ranges of their variables.

Every answer is certain. What is not known is an infinite bound, or an expression left as it is.
"""

import math
from collections.abc import Mapping, Sequence

from tedd.ir import grammar as ir
from tedd.ir.dtypes import is_integer
from tedd.ir.lengths import Length, as_expr, combined, constant, dtype_of
from tedd.ir.node import bottom_up
from tedd.ir.sums import (
    Amount,
    alone,
    amount,
    as_length,
    constant_part,
    exact_quotient,
    sum_from,
    summands,
    terms_of,
    total,
)

Interval = tuple[float, float]
"""Both ends are included. Each is an integer, or infinite."""

ANYTHING: Interval = (-math.inf, math.inf)

_DIVISIONS = ("FloorDiv", "FloorMod")
_EXTREMES = ("Min", "Max")
_ORDERINGS = ("LT", "LE", "GT", "GE")
_FARTHEST = 2**256


def interval_of(start: Length, extent: Length) -> Interval:
    """The values of a loop. One that is empty is taken to run once."""
    first, count = constant(start), constant(extent)
    if first is None:
        return ANYTHING
    return first, math.inf if count is None else first + max(count, 1) - 1


def same(a: Amount, b: Amount) -> bool:
    """Whether two amounts are certainly equal."""
    difference = a - b
    if isinstance(difference, int):
        return difference == 0
    return Ranges({}).simplified(as_expr(as_length(difference))) == 0


def ceiling(whole: Amount, part: Amount) -> Amount:
    """`whole / part`, rounded up."""
    exact = exact_quotient(whole, part)
    return Ranges({}).quotient(whole + part - 1, part) if exact is None else exact


class Ranges:
    def __init__(self, known: Mapping[ir.Var, Interval]) -> None:
        self._bounds: dict[ir.Expr, Interval] = dict(known.items())

    def bounds(self, value: Amount) -> Interval:
        for factor in bottom_up(_factors(value), _inner_factors, self._bounds):
            self._bounds[factor] = self._factor_bounds(factor)
        return self._sum_bounds(value)

    def simplified(self, root: ir.Expr) -> Amount:
        """`root` without the terms that cannot change its value. A settled test is 0 or 1."""
        known: dict[ir.Expr, Amount] = {}
        for expr in bottom_up([root], _simplifiable):
            known[expr] = self._simplified(expr, [known[part] for part in _simplifiable(expr)])
        return known[root]

    def quotient(self, a: Amount, b: Amount) -> Amount:
        """`a // b`."""
        return self._divided(a, b)[0]

    def _divided(self, a: Amount, b: Amount) -> tuple[Amount, Amount]:
        if not isinstance(b, int) or b <= 0:
            exact = exact_quotient(a, b)
            return _as_written(a, b) if exact is None else (exact, 0)
        whole, rest = _multiples(a, b)
        low, high = self.bounds(rest)
        if math.isfinite(low) and high < (cell := int(low) // b) * b + b:
            return whole + cell, rest - cell * b
        coarse, unit = self._coarsened(rest, b)
        quotient, remainder = _as_written(coarse, b // unit)
        return whole + quotient, remainder * unit + (rest - coarse * unit)

    def _coarsened(self, value: Amount, divisor: int) -> tuple[Amount, int]:
        """`value // unit` with its small terms gone, and the unit, which divides `divisor`.

        With `lane` under 4, `i * 4 + lane` counts `i` units of 4.
        """
        unit, step = 1, divisor
        scales = [abs(scale) for factors, scale in terms_of(value).items() if factors]
        coarse = value
        for scale in sorted(scales, reverse=True):
            step = math.gcd(step, scale)
            whole, rest = _multiples(value, step)
            low, high = self.bounds(rest)
            if step > unit and math.isfinite(low) and high < (int(low) // step + 1) * step:
                coarse, unit = whole + int(low) // step, step
        return coarse, unit

    def _simplified(self, expr: ir.Expr, parts: list[Amount]) -> Amount:
        if not parts or summands(expr):
            return sum_from(expr, parts)
        if isinstance(expr, ir.Unary):
            return 1 - parts[0]
        if not isinstance(expr, ir.Binary):
            return parts[0]
        a, b = parts
        if expr.op in _DIVISIONS:
            return self._divided(a, b)[expr.op == "FloorMod"]
        if expr.op in _ORDERINGS:
            return self._is_negative(_difference(expr.op, a, b))
        if expr.op in ("And", "Or"):
            settling = int(expr.op == "Or")
            if isinstance(a, int) or isinstance(b, int):
                return settling if settling in (a, b) else b if isinstance(a, int) else a
        else:
            low, high = self.bounds(a - b)
            if expr.op in _EXTREMES and (high <= 0 or low >= 0):
                return a if (high <= 0) == (expr.op == "Min") else b
            if expr.op not in _EXTREMES and (low > 0 or high < 0 or low == high):
                return int((low == 0) == (expr.op == "EQ"))
        left, right = (as_expr(as_length(part), dtype_of(expr.a)) for part in parts)
        return alone(ir.Binary(expr.op, left, right, expr.dtype))

    def _is_negative(self, value: Amount) -> Amount:
        low, high = self.bounds(value)
        if high < 0 or low >= 0:
            return int(high < 0)
        coarse = as_expr(as_length(self._coarsened(value, 0)[0]))
        return alone(ir.Binary("LT", coarse, as_expr(0, dtype_of(coarse)), "bool"))

    def _sum_bounds(self, value: Amount) -> Interval:
        low: float = 0
        high: float = 0
        for factors, scale in terms_of(value).items():
            ends: Interval = (scale, scale)
            for factor in factors:
                corners = [p * q if p and q else 0 for p in ends for q in self._bounds[factor]]
                ends = _capped(min(corners), max(corners))
            low, high = low + ends[0], high + ends[1]
        return low, high

    def _factor_bounds(self, factor: ir.Expr) -> Interval:
        if not isinstance(factor, ir.Binary) or not _is_on_integers(factor, _DIVISIONS + _EXTREMES):
            return ANYTHING
        (low, high), (least, most) = (self._sum_bounds(amount(part)) for part in factor.operands)
        if factor.op in _EXTREMES:
            pick = min if factor.op == "Min" else max
            return pick(low, least), pick(high, most)
        if least <= 0:
            return ANYTHING
        if factor.op == "FloorMod":
            return 0, most - 1
        corners = [_floor(end, divisor) for end in (low, high) for divisor in (least, most)]
        return min(corners), max(corners)


def _is_on_integers(expr: ir.Expr, ops: tuple[str, ...]) -> bool:
    return isinstance(expr, ir.Binary) and expr.op in ops and is_integer(dtype_of(expr.a))


def _difference(op: str, a: Amount, b: Amount) -> Amount:
    """What is below zero exactly when `a` and `b` stand in the order `op`."""
    return (a - b if op in ("LT", "LE") else b - a) - (op in ("LE", "GE"))


def _factors(value: Amount) -> list[ir.Expr]:
    return [factor for factors in terms_of(value) for factor in factors]


def _inner_factors(factor: ir.Expr) -> list[ir.Expr]:
    inner = factor.operands if _is_on_integers(factor, _DIVISIONS + _EXTREMES) else ()
    return [each for part in inner for each in _factors(amount(part))]


def _simplifiable(expr: ir.Expr) -> Sequence[ir.Expr]:
    match expr:
        case ir.Binary("And" | "Or") | ir.Unary("Not") | ir.Call("likely", [_]):
            return expr.operands
    known = _is_on_integers(expr, (*_DIVISIONS, *_EXTREMES, *_ORDERINGS, "EQ", "NE"))
    return expr.operands if known else summands(expr)


def _multiples(value: Amount, divisor: int) -> tuple[Amount, Amount]:
    """`whole` and `rest`, where `value` is `whole * divisor + rest`."""
    terms = terms_of(value).items()
    whole = total((f, scale // divisor) for f, scale in terms if f and scale % divisor == 0)
    rest = total((f, scale) for f, scale in terms if f and scale % divisor)
    more, left = divmod(constant_part(value), divisor)
    return whole + more, rest + left


def _as_written(a: Amount, b: Amount) -> tuple[Amount, Amount]:
    if b == 1:
        return a, 0
    whole, part = as_length(a), as_length(b)
    return amount(combined("FloorDiv", whole, part)), amount(combined("FloorMod", whole, part))


def _floor(end: float, divisor: float) -> float:
    if math.isinf(end):
        return end
    return -(end < 0) if math.isinf(divisor) else end // divisor


def _capped(low: float, high: float) -> Interval:
    """Wider, but never too large for a float."""
    return (
        min(low, _FARTHEST) if low > -_FARTHEST else -math.inf,
        max(high, -_FARTHEST) if high < _FARTHEST else math.inf,
    )
