"""The bounds that a block's predicate puts on sums of its loops."""

from collections.abc import Container
from dataclasses import dataclass

from tedd.analysis.loops.sites import Site
from tedd.ir import grammar as ir
from tedd.ir.dtypes import is_integer
from tedd.ir.lengths import constant, dtype_of
from tedd.ir.node import bottom_up
from tedd.ir.sums import Amount, Term, amount, depends_on, linear


@dataclass(frozen=True)
class Guard:
    """`low <= sum of terms < high`. An end that is not tested is None."""

    terms: list[Term]
    low: Amount | None = None
    high: Amount | None = None


def guards_of(site: Site) -> list[Guard | None]:
    """One for each test of the predicate; None for one that bounds no sum."""
    return [_guard(test, site.scope) for test in tests_of(site)]


def tests_of(site: Site) -> list[ir.Expr]:
    """The conditions that the predicate joins with `and`."""
    predicate = site.block and site.block.predicate
    tests = bottom_up([predicate], _joined) if predicate else []
    return [test for test in tests if not _joined(test) and constant(test) != 1]


def _joined(test: ir.Expr) -> list[ir.Expr]:
    match test:
        case ir.Binary("And") | ir.Call("likely"):
            return list(test.operands)
    return []


def _guard(test: ir.Expr, indices: Container[ir.Expr]) -> Guard | None:
    if not isinstance(test, ir.Binary) or test.op not in ("LT", "LE", "GT", "GE"):
        return None
    if not is_integer(dtype_of(test.a)):
        return None
    less, more = (test.a, test.b) if test.op in ("LT", "LE") else (test.b, test.a)
    strict = int(test.op in ("LT", "GT"))
    if not depends_on(more, indices):
        terms, offset = linear(less, indices)
        return Guard(terms, high=amount(more) - offset + (1 - strict))
    if not depends_on(less, indices):
        terms, offset = linear(more, indices)
        return Guard(terms, low=amount(less) - offset + strict)
    return None
