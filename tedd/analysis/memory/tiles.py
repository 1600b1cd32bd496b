"""Which elements some rounds touch, as runs of neighbours, and how often a reference runs."""

import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import cast

import numpy as np

from tedd.analysis.memory.addresses import expr_of, is_plain, shift_of, variables_in
from tedd.analysis.memory.references import Context
from tedd.ir import grammar as ir
from tedd.ir.sums import Amount, amount, terms_of, total
from tedd.ir.values import Array, Values

_MOST = 2**19
"""Values in one array. Past it, the answer is unknown."""

Held = Mapping[ir.Var, int]
"""The loops that keep one value, and that value."""
_Free = tuple[tuple[ir.Var, int], ...]


def executions(context: Context, held: Held, symbolic: int | None = None) -> int | None:
    """How often the guards hold while the other loops run; `symbolic` stands in for an extent.

    While a loop is held, a guard on a symbolic size is taken to hold: that is a full round.
    """
    free = {
        var: n or symbolic if n != 0 else 0 for var, n in context.extents.items() if var not in held
    }
    tests = [test for test in context.tests if is_plain(test, context.extents)]
    is_open = len(tests) < len(context.tests) and symbolic is None
    if None in free.values() or (is_open and not (held and _only_on_sizes(context))):
        return None
    extents = cast(dict[ir.Var, int], free)
    count = 1
    for counters, group in _connected(tests, extents):
        ranges = tuple((var, extents.pop(var)) for var in counters)
        passed = _passes(tuple(group), ranges, _among(held, group))
        if passed is None and symbolic is None:
            return None
        count *= math.prod(n for _, n in ranges) if passed is None else passed
    return count * math.prod(extents.values())


def _only_on_sizes(context: Context) -> bool:
    return all(is_plain(test, variables_in(test)) for test in context.tests)


def _among(held: Held, exprs: Iterable[ir.Expr]) -> _Free:
    used = frozenset().union(*map(variables_in, exprs))
    return tuple(pair for pair in held.items() if pair[0] in used)


def _connected(
    exprs: Iterable[ir.Expr], free: Iterable[ir.Var]
) -> list[tuple[list[ir.Var], list[ir.Expr]]]:
    """The expressions in groups that share no `free` variable, each with its own."""
    groups: list[tuple[frozenset[ir.Var], list[ir.Expr]]] = []
    order = list(free)
    for expr in exprs:
        counters, members = variables_in(expr).intersection(order), [expr]
        for group in [each for each in groups if not each[0].isdisjoint(counters)]:
            groups.remove(group)
            counters, members = counters | group[0], group[1] + members
        groups.append((counters, members))
    return [([var for var in order if var in counters], members) for counters, members in groups]


def _grid(free: _Free, held: _Free) -> tuple[Values, Array] | None:
    """Every combination of the free variables' values, and a mask that is true for each."""
    shape = [size for _, size in free]
    if math.prod(shape) > _MOST:
        return None
    axes = np.indices(shape, sparse=True)
    known = {var: axis for (var, _), axis in zip(free, axes, strict=True)}
    return Values({**dict(held), **known}), np.ones(shape, bool)


@functools.lru_cache(maxsize=1024)
def _passes(tests: tuple[ir.Expr, ...], free: _Free, held: _Free) -> int | None:
    # A split's tail is solved for its longest loop, which may have millions of rounds.
    if len(tests) == 1 and free and isinstance(test := tests[0], ir.Binary) and test.op == "LT":
        var, size = longest = max(free, key=lambda pair: pair[1])
        excess = expr_of(amount(test.a) - amount(test.b))
        shift = shift_of(excess, var)
        rest = _grid(tuple(pair for pair in free if pair != longest), (*held, (var, 0)))
        if shift and shift.period == 1 and shift.gain > 0 and rest:
            rounds = -(cast(Array, rest[0].of(excess)) // shift.gain)
            return int((np.clip(rounds, 0, size) * rest[1]).sum())
    if (grid := _grid(free, held)) is None:
        return None
    values, runs = grid
    for each in tests:
        runs &= values.of(each) != 0
    return int(runs.sum())


def summands_of(index: Amount) -> tuple[ir.Expr, ...]:
    return tuple(expr_of(total([term])) for term in terms_of(index).items())


def runs_of(context: Context, summands: Sequence[ir.Expr], held: Held) -> Array | None:
    """The values of a sum while the other loops run, as rows of a start and a stop."""
    tests = [test for test in context.tests if is_plain(test, context.extents)]
    terms = [term for term in summands if not _vanishes(term, held)]
    if not all(is_plain(term, context.extents) for term in terms):
        return None
    used = frozenset().union(*map(variables_in, (*terms, *tests)))
    free = tuple(pair for pair in context.extents.items() if pair[0] in used - held.keys())
    return _sums(tuple(terms), tuple(tests), free, _among(held, (*terms, *tests)))


def _vanishes(term: ir.Expr, held: Held) -> bool:
    """Such as `i * n` in the first round of i, which is known whatever n is."""
    if isinstance(term, ir.Binary) and term.op == "Mul":
        return _vanishes(term.a, held) or _vanishes(term.b, held)
    return isinstance(term, ir.Var) and held.get(term) == 0


@functools.lru_cache(maxsize=256)
def _sums(
    terms: tuple[ir.Expr, ...],
    tests: tuple[ir.Expr, ...],
    free: tuple[tuple[ir.Var, int | None], ...],
    held: _Free,
) -> Array | None:
    extents, parts = dict(free), []
    for counters, group in _connected([*terms, *tests], extents):
        summed = tuple(each for each in group if each in terms)
        guards = tuple(each for each in group if each not in terms)
        sizes = tuple((var, size) for var in counters if (size := extents[var]) is not None)
        is_finite = len(sizes) == len(counters)
        part = _values(summed, guards, sizes, _among(dict(held), group)) if is_finite else None
        if part is not None:
            parts.append(part)
        elif summed:
            return None
    found = np.array([[0, 1]])
    # With the nearest neighbours first, runs grow long before they grow many.
    for part in sorted(parts, key=_spacing):
        if len(found) * len(part) > _MOST:
            return None
        found = merged([(part[:, None] + found[None] - (0, 1)).reshape(-1, 2)])
    return found


def _spacing(runs: Array) -> int:
    return int(runs[1, 0] - runs[0, 0]) if len(runs) > 1 else 0


@functools.lru_cache(maxsize=1024)
def _values(
    terms: tuple[ir.Expr, ...], tests: tuple[ir.Expr, ...], free: _Free, held: _Free
) -> Array | None:
    if not tests and len(free) == 1 and terms == (free[0][0],):
        return np.array([[0, free[0][1]]])
    if (grid := _grid(free, held)) is None:
        return None
    values, runs = grid
    for test in tests:
        runs &= values.of(test) != 0
    starts = np.broadcast_to(sum(cast(Array, values.of(term)) for term in terms), runs.shape)[runs]
    return merged([np.stack([starts, starts + 1], axis=1)])


def merged(pieces: Sequence[Array]) -> Array:
    """The union of runs, in order, with none that touches another."""
    runs = np.concatenate(pieces)
    if (runs[1:, 0] > runs[:-1, 1]).all():
        return runs
    starts, stops = np.sort(runs[:, 0]), np.sort(runs[:, 1])
    apart = starts[1:] > stops[:-1]
    return np.stack([starts[np.append(True, apart)], stops[np.append(apart, True)]], axis=1)


def elements_in(runs: Array) -> int:
    return int((runs[:, 1] - runs[:, 0]).sum())
