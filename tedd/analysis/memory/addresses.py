"""One flat index for each reference, and how it repeats as a loop goes on."""

import functools
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tedd.analysis.memory.references import Context, Holding, Reference
from tedd.ir import grammar as ir
from tedd.ir.lengths import Length, as_expr, constant
from tedd.ir.node import bottom_up
from tedd.ir.ranges import Ranges
from tedd.ir.sums import (
    Amount,
    Factors,
    Sum,
    alone,
    amount,
    as_length,
    exact_quotient,
    sum_from,
    summands,
    terms_of,
    total,
)
from tedd.ir.values import Values
from tedd.ir.walks import variables, walk

Alignment = Mapping[int, tuple[int, int]]


def expr_of(value: Amount) -> ir.Expr:
    return as_expr(as_length(total(terms_of(value).items())))


def strides_of(extents: Sequence[Length], alignment: Alignment) -> list[Amount]:
    """Row-major, each padded as storage_align asks."""
    found: list[Amount] = []
    stride: Amount = 1
    for axis in reversed(range(len(extents))):
        if axis in alignment:
            factor, offset = alignment[axis]
            gap = ir.Binary("FloorMod", expr_of(offset - stride), as_expr(factor), "int32")
            stride += Ranges({}).simplified(gap)
        found.append(stride)
        stride = stride * amount(extents[axis])
    return found[::-1]


def held_strides(holding: Holding, alignment: Alignment) -> list[Amount]:
    buffer = holding.buffer
    is_stated = len(buffer.strides) == len(buffer.shape)  # cache_index states too few.
    if is_stated and holding.region == buffer.shape and not alignment:
        return list(map(amount, buffer.strides))
    return strides_of(holding.region or (), alignment)


def address_of(reference: Reference, alignment: Alignment | None = None) -> Amount:
    """In elements, from the start of the memory that holds it."""
    holding = reference.holding
    strides = held_strides(holding, holding.alignment if alignment is None else alignment)
    found = flattened(reference, strides) + amount(holding.buffer.offset or 0)
    # An axis of one element has the index 0, wherever it starts.
    axes = zip(holding.origin, holding.region or (), reference.simplified, strict=False)
    starts = [index if constant(extent) == 1 else start for start, extent, index in axes]
    return found - _weighted(starts, strides) if starts else found


def flattened(reference: Reference, strides: Sequence[Amount]) -> Amount:
    """The sum of its indices by these strides. Axes that were fused are put together again."""
    found = _weighted(reference.simplified, strides)
    if not _is_linear(found) and not reference.holding.origin:
        whole = _weighted(map(_without_remainders, reference.indices or ()), strides)
        return whole if _is_linear(whole) else found
    return found


def _weighted(indices: Iterable[Amount], strides: Sequence[Amount]) -> Amount:
    return total(
        (Factors(factors + more), scale * times)
        for index, stride in zip(indices, strides, strict=True)
        for factors, scale in terms_of(index).items()
        for more, times in terms_of(stride).items()
    )


def _is_linear(value: Amount) -> bool:
    return all(isinstance(factor, ir.Var) for factors in terms_of(value) for factor in factors)


def _arithmetic(expr: ir.Expr) -> Sequence[ir.Expr]:
    is_division = isinstance(expr, ir.Binary) and expr.op in ("FloorDiv", "FloorMod")
    return expr.operands if is_division else summands(expr)


@functools.lru_cache(maxsize=1024)
def _without_remainders(root: ir.Expr) -> Amount:
    """With `a % b` as `a - a // b * b`, so that quotients cancel where they can."""
    known: dict[ir.Expr, Amount] = {}
    for expr in bottom_up([root], _arithmetic):
        parts = [known[part] for part in _arithmetic(expr)]
        if not parts or summands(expr):
            known[expr] = sum_from(expr, parts)
            continue
        a, b = parts
        whole: Amount = 0
        for term in terms_of(a).items():
            whole += exact_quotient(total([term]), b) or 0
        if (rest := a - whole * b) != 0:
            whole += alone(ir.Binary("FloorDiv", _in_order(rest), _in_order(b), "int32"))
        known[expr] = whole if getattr(expr, "op", "") == "FloorDiv" else a - whole * b
    return known[root]


def _in_order(value: Amount) -> ir.Expr:
    """One and the same expression for equal amounts."""
    terms = sorted(terms_of(value).items(), key=lambda term: sorted(map(id, term[0])))
    return as_expr(as_length(Sum(dict(terms)) if isinstance(value, Sum) else value))


def step_of(address: Amount, context: Context, var: ir.Var) -> int | None:
    """How far the second round of a loop is from its first."""
    moved = total(term for term in terms_of(address).items() if var in variables(*term[0]))
    values = Values({**dict.fromkeys(context.extents, 0), var: np.arange(2)}).of(expr_of(moved))
    return None if values is None else int(np.diff(np.broadcast_to(values, 2))[0])


@functools.lru_cache(maxsize=8192)
def variables_in(expr: ir.Expr) -> frozenset[ir.Var]:
    return frozenset(variables(expr))


@functools.lru_cache(maxsize=8192)
def _is_arithmetic(expr: ir.Expr) -> bool:
    return Values(dict.fromkeys(variables_in(expr), 1)).of(expr) is not None


def is_plain(expr: ir.Expr, counters: Collection[ir.Var]) -> bool:
    """Whether the values of the `counters` are all that it takes to evaluate it."""
    return all(var in counters for var in variables_in(expr)) and _is_arithmetic(expr)


def may_differ(expr: ir.Expr, neighbours: Collection[ir.Var]) -> bool:
    """Between values of these variables. A register or a call may, whatever it is indexed by."""
    if not variables_in(expr).isdisjoint(neighbours):
        return True
    return not _is_arithmetic(expr) and any(
        isinstance(node, ir.Call) or (isinstance(node, ir.Load) and _is_scratch(node.buffer))
        for node in walk(expr)
    )


def _is_scratch(buffer: ir.Buffer) -> bool:
    return buffer.scope != "global" or all(constant(size) == 1 for size in buffer.shape)


def obstacle(exprs: Iterable[ir.Expr], counters: Collection[ir.Var]) -> str:
    """Why these are not plain."""
    nodes = list(walk(*exprs))
    for node in nodes:
        if isinstance(node, ir.Load):
            return f"it depends on what {node.buffer.name} holds"
        if isinstance(node, ir.Opaque):
            return f"it depends on {node.text or node.kind}"
    symbols = [node.name for node in nodes if isinstance(node, ir.Var) and node not in counters]
    if "?" in symbols:
        return "the size of its buffer is unknown"
    return f"it depends on {', '.join(symbols) or 'a call'}"


class Shift(NamedTuple):
    """Whenever a variable grows by `period`, an expression grows by `gain`."""

    period: int
    gain: int

    def until_multiple_of(self, unit: int) -> int:
        return self.period * unit // math.gcd(self.gain, unit)


@functools.lru_cache(maxsize=8192)
def shift_of(root: ir.Expr, var: ir.Var) -> Shift | None:
    """None if `root` does not repeat in that way, as `var * var` does not."""
    known: dict[ir.Expr, Shift] = {var: Shift(1, 1)}
    for expr in bottom_up([root], lambda e: e.operands if var in variables_in(e) else (), known):
        parts = [known[part] for part in expr.operands] if var in variables_in(expr) else []
        period = math.lcm(*(part.period for part in parts))
        gains = [part.gain * period // part.period for part in parts]
        found = _shifted(expr, period, gains) if any(gains) else Shift(period, 0)
        if found is None:
            return None
        known[expr] = found
    return known[root]


def _shifted(expr: ir.Expr, period: int, gains: list[int]) -> Shift | None:
    match expr:
        case ir.Binary("Add"):
            return Shift(period, gains[0] + gains[1])
        case ir.Binary("Sub"):
            return Shift(period, gains[0] - gains[1])
        case ir.Binary("Mul", ir.Int(scale), _) | ir.Binary("Mul", _, ir.Int(scale)):
            return Shift(period, sum(gains) * scale)
        case ir.Binary("FloorDiv" | "FloorMod" as op, _, ir.Int(divisor)) if divisor > 0:
            times = divisor // math.gcd(gains[0], divisor)
            return Shift(period * times, gains[0] * times // divisor * (op == "FloorDiv"))
    return Shift(period, gains[0]) if isinstance(expr, ir.Unary) and summands(expr) else None


def period_of_test(test: ir.Expr, var: ir.Var) -> int | None:
    """A step of `var` that never makes `test` hold where it did not, as for a split's tail."""
    match test:
        case ir.Binary("LT", a, ir.Int()) if (shift := shift_of(a, var)) and shift.gain >= 0:
            return shift.period
        case ir.Binary("EQ", a, ir.Int(0)) if a is var:
            return 1
    return shift.period if (shift := shift_of(test, var)) else None
