"""Index expressions over arrays."""

import numpy as np
import pytest

from tedd.ir import grammar as ir
from tedd.ir.values import LANE, Values

X = ir.Var("x", "int32")
XS = np.array([-7, -1, 0, 5])


def number(value):
    return ir.Int(value, "int32")


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        ("FloorDiv", [-3, -1, 0, 1]),
        ("FloorMod", [2, 2, 0, 2]),
        ("Div", [-2, 0, 0, 1]),
        ("Mod", [-1, -1, 0, 2]),
        ("LT", [1, 1, 1, 0]),
    ],
)
def test_division_rounds_as_in_tir(op, expected):
    assert Values({X: XS}).of(ir.Binary(op, X, number(3), "int32")).tolist() == expected


def test_a_ramp_takes_the_lane():
    ramp = ir.Ramp(X, number(2), number(4), "int32x4")
    assert Values({X: 1, LANE: np.arange(4)}).of(ramp).tolist() == [1, 3, 5, 7]
    assert Values({X: 1}).of(ramp) is None


def test_a_narrow_cast_wraps():
    assert Values({X: XS}).of(ir.Unary("Cast", X, "uint8")).tolist() == [249, 255, 0, 5]


def test_what_depends_on_data_is_unknown():
    table = ir.Buffer("T", ir.Var("T", "handle"), "int32", (number(8),))
    assert Values({X: XS}).of(ir.Binary("Add", X, ir.Load(table, (X,), "int32"), "int32")) is None
