"""Each answer of the index arithmetic is held against trying every value."""

import itertools
import math
import random

import pytest

from tedd.ir import grammar as ir
from tedd.ir.printer import text_of
from tedd.ir.ranges import ANYTHING, Ranges, ceiling, same
from tedd.ir.sums import amount, as_length, common_divisor, exact_quotient, linear
from tests.ir.support import const, doubled, expr, value_of, var

KNOWN = {var("i"): (0, 5), var("j"): (0, 3), var("k"): (-2, 2)}
TRIED = {**KNOWN, var("n"): (1, 3)}
POINTS = [
    dict(zip(TRIED, point, strict=True))
    for point in itertools.product(*(range(low, high + 1) for low, high in TRIED.values()))
]


def random_index(chance, depth):
    if not depth or chance.random() < 0.15:
        return chance.choice([*TRIED, *KNOWN, const(chance.randrange(-4, 9))])
    op = chance.choice(["Add"] * 4 + ["Mul"] * 3 + ["Sub", "FloorDiv", "FloorMod", "Min", "Max"])
    if op in ("FloorDiv", "FloorMod"):
        b = chance.choice([*map(const, (1, 2, 3, 4, 8, 12, -3)), var("n"), expr("j + 1")])
    elif op == "Mul" and chance.random() < 0.8:
        b = const(chance.choice([2, 4, 6, 8, -4]))
    else:
        b = random_index(chance, depth - 1)
    return ir.Binary(op, random_index(chance, depth - 1), b, "int32")


def random_test(chance, depth):
    if depth and chance.random() < 0.3:
        parts = (random_test(chance, depth - 1) for _ in "ab")
        return ir.Binary(chance.choice(["And", "Or"]), *parts, "bool")
    op = chance.choice(["LT", "LT", "LE", "GT", "GE", "EQ", "NE"])
    return ir.Binary(op, random_index(chance, 3), random_index(chance, 1), "bool")


def test_sums_bounds_and_simplification_keep_every_value():
    chance, bounded, shortened = random.Random(1), 0, 0
    for n in range(500):
        index = random_index(chance, 4) if n % 3 else random_test(chance, 2)
        ranges, whole = Ranges(KNOWN), amount(index)
        low, high = ranges.bounds(whole)
        simple, step = as_length(ranges.simplified(index)), common_divisor(whole)
        terms, offset = linear(index, KNOWN)
        for point in chance.sample(POINTS, 40):
            value = value_of(index, point)
            assert low <= value <= high, text_of(index)
            assert value_of(simple, point) == value, text_of(index)
            assert math.gcd(value, step) == step
            parts = [value_of(a, point) * value_of(as_length(s), point) for a, s in terms]
            assert sum(parts) + value_of(as_length(offset), point) == value
        bounded += math.isfinite(high - low)
        shortened += len(text_of(simple)) < len(text_of(index))
    assert bounded > 150 and shortened > 200


@pytest.mark.parametrize(
    ("text", "simple"),
    [
        ("(i * 4 + j) // 4", "i"),
        ("(i * 4 + j) % 4", "j"),
        ("(i * 4 + j) // 8", "i // 2"),
        ("(i * 4 + j) % 8", "i % 2 * 4 + j"),
        ("i * 4 + j < 20", "i - 5 < 0"),
        ("i * 4 + j < 24", "1"),
        ("i * 4 + j < n * 4", "i - n < 0"),
        ("i * 4 + j < 18", "i * 4 + j - 18 < 0"),
        ("(n * m + m) // m", "n + 1"),
    ],
)
def test_what_cannot_matter_is_dropped(text, simple):
    assert text_of(as_length(Ranges(KNOWN).simplified(expr(text)))) == simple


def test_order_and_brackets_do_not_matter():
    assert amount(expr("2 * (i + n * m)")) == amount(expr("m * 2 * n + i + i"))
    assert same(amount(expr("(n + 128) // 128")), amount(expr("n // 128 + 1")))
    assert not same(amount(expr("n // 2 * 2")), amount(expr("n")))


def test_exact_division():
    assert exact_quotient(amount(expr("(n + 1) * (m + 2)")), amount(expr("n + 1"))) == amount(
        expr("m + 2")
    )
    assert exact_quotient(amount(expr("n * 3")), 2) is None
    assert text_of(as_length(ceiling(amount(expr("n")), 4))) == "(n + 3) // 4"


@pytest.mark.parametrize("text", ["n", "i + n", "i * n", "i // n", "i % k"])
def test_what_is_not_known_is_said_to_be(text):
    assert Ranges(KNOWN).bounds(amount(expr(text))) == ANYTHING


def test_a_cast_that_may_wrap_is_not_seen_through():
    wide, narrow = (ir.Unary("Cast", expr("i * 100"), dtype) for dtype in ("int64", "int8"))
    assert [Ranges(KNOWN).bounds(amount(e)) for e in (wide, narrow)] == [(0, 500), ANYTHING]


def test_huge_expressions_need_no_recursion_and_do_not_explode():
    squares = divisions = expr("i + j + n")
    for _ in range(3000):
        squares = ir.Binary("Mul", squares, squares, "int32")
        divisions = ir.Binary(
            "FloorMod", ir.Binary("Add", divisions, var("i"), "int32"), const(7), "int32"
        )
    assert Ranges(KNOWN).bounds(amount(divisions)) == (0, 6)
    for huge in (squares, doubled(5000)):
        assert Ranges(KNOWN).bounds(amount(huge)) == ANYTHING
