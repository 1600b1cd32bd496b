"""Which rounds write a given cell, by arithmetic on the index, with no need to run the others."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from tedd.analysis.results.actions import Action, Dimension
from tedd.ir import grammar as ir
from tedd.ir.sums import Amount, linear
from tedd.ir.values import Array, Values
from tedd.ir.walks import variables

_MOST_POINTS = 2_000_000

_Points = dict[ir.Var, Array]


def may_write(
    action: Action,
    cell: int,
    skipped: Mapping[Dimension, range] | None = None,
    *,
    unguarded: bool = False,
) -> bool:
    """False only if it certainly does not: in any round, or in any of those `skipped`.

    `unguarded` takes it as if it had no conditions.
    """
    points = _solutions(action, cell)
    if points is None:
        return True
    values, holds = Values(points), np.ones(len(points.get(_COUNT, ())), bool)
    for test in () if unguarded else action.conditions:
        if (found := values.of(test)) is not None:
            holds &= found != 0
    if skipped is not None:
        is_skipped = np.zeros_like(holds)
        for loop in (each for each in action.dimensions if each in skipped):
            gap, rounds = skipped[loop], points.get(loop.var)
            is_skipped |= True if rounds is None else (gap.start <= rounds) & (rounds < gap.stop)
        holds &= is_skipped
    return bool(holds.any())


_COUNT = ir.Var("what is left of the index", "int64", -1)


def _solutions(action: Action, cell: int) -> _Points | None:
    """All values of the index's variables that give `cell`; None if there are too many to tell.

    The index is a sum of parts with no variable in common. Taken from the widest down, few values
    of each leave a rest that the others can make up.
    """
    assert action.write is not None
    counts = {each.var: each.count for each in action.dimensions}
    terms, offset = linear(action.write.index, counts)
    parts = [_part(own, some, counts) for own, some in _independent(terms)]
    known = [part for part in parts if part is not None]
    if len(known) < len(parts) or not isinstance(offset, int):
        return None
    known.sort(key=lambda part: part[0][0] - part[0][-1])
    points: _Points = {_COUNT: np.array([cell - offset])}
    for n, (sums, own) in enumerate(known):
        least, most = (sum(int(part[0][end]) for part in known[n + 1 :]) for end in (0, -1))
        left = points[_COUNT]
        first = np.searchsorted(sums, left - most, "left")
        counted = np.searchsorted(sums, left - least, "right") - first
        if counted.sum() > _MOST_POINTS:
            return None
        old = np.repeat(np.arange(len(left)), counted)
        new = first[old] + np.arange(len(old)) - (np.cumsum(counted) - counted)[old]
        points = {var: rounds[old] for var, rounds in points.items()}
        points |= {var: rounds[new] for var, rounds in own.items()}
        points[_COUNT] -= sums[new]
    return {var: rounds[points[_COUNT] == 0] for var, rounds in points.items()}


def _independent(
    terms: Sequence[tuple[ir.Expr, Amount]],
) -> list[tuple[list[ir.Var], list[tuple[ir.Expr, Amount]]]]:
    groups: list[tuple[list[ir.Var], list[tuple[ir.Expr, Amount]]]] = []
    for term in terms:
        own, some = variables(term[0]), [term]
        for group in [each for each in groups if not set(own).isdisjoint(each[0])]:
            groups.remove(group)
            own, some = list(dict.fromkeys(own + group[0])), some + group[1]
        groups.append((own, some))
    return groups


def _part(
    own: Sequence[ir.Var], terms: Sequence[tuple[ir.Expr, Amount]], counts: Mapping[ir.Var, int]
) -> tuple[Array, _Points] | None:
    """Its values in rising order, and the rounds that give each."""
    shape = [counts[var] for var in own]
    if math.prod(shape) > _MOST_POINTS:
        return None
    rounds = dict(zip(own, np.indices(shape).reshape(len(own), -1), strict=True))
    values, sums = Values(rounds), np.zeros(math.prod(shape), np.int64)
    for expr, scale in terms:
        found = values.of(expr)
        if found is None or not isinstance(scale, int):
            return None
        sums += found * scale
    order = np.argsort(sums, kind="stable")
    return sums[order], {var: each[order] for var, each in rounds.items()}
