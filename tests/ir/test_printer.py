import ast
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tedd.ir import grammar as ir
from tedd.ir import printer
from tedd.ir.dtypes import bits_of, shortest
from tedd.ir.lengths import byte_count
from tedd.ir.printer import Printer, size_of, text_of
from tests.ir.support import buffer, const, doubled, expr, loop, store, var

A, B = var("a"), var("b")


@pytest.mark.parametrize(
    ("node", "text"),
    [
        (expr("(a + b) + a"), "a + b + a"),
        (expr("a - (a - b)"), "a - (a - b)"),
        (ir.Binary("Div", A, B, "float32"), "a / b"),
        (ir.Binary("Div", A, B, "int32"), "truncdiv(a, b)"),
        (ir.Binary("Min", A, B, "int32"), "min(a, b)"),
        (ir.Unary("Not", ir.Binary("Or", A, B, "bool"), "bool"), "not (a or b)"),
        (ir.Load(buffer("A"), (), "float32"), "A[()]"),
        (ir.Text('a"\n'), r'"a\"\n"'),
        (ir.Int(1, "bool"), "True"),
        (ir.Region(buffer("A"), (ir.Span(A, const(1)), ir.Span(B, const(4)))), "A[a, b:b + 4]"),
        (ir.Items((ir.Entry("k", ir.Items((A, B))),)), "{k = [a, b]}"),
        (ir.Opaque("Layout", "", (A,)), "<Layout>"),
    ],
)
def test_expressions(node, text):
    assert text_of(node) == text


def test_statements():
    copy = store(buffer("B", 8), "i", buffer("A", 8), "i + 1")
    branch = ir.If(expr("i < 4"), (copy,), ir.Else((ir.Jump("break"),)))
    body = (ir.Scope((ir.Let(A, const(1)), loop("i", 8, branch))),)
    assert Printer().body(body).split("\n") == [
        "a = 1",
        "for i in range(8):",
        "  if i < 4:",
        "    B[i] = A[i + 1]",
        "  else:",
        "    break",
    ]


@given(
    st.recursive(
        st.just("a"),
        lambda inner: st.tuples(
            st.sampled_from([op for op in printer._INFIX if op not in ("And", "Or")]), inner, inner
        ),
    )
)
def test_python_reads_the_text_as_the_same_tree(tree):
    def bracketed(node):
        if node == "a":
            return node
        return f"({bracketed(node[1])} {printer._INFIX[node[0]][0]} {bracketed(node[2])})"

    def built(node):
        return A if node == "a" else ir.Binary(node[0], *map(built, node[1:]), "float32")

    assert ast.dump(ast.parse(text_of(built(tree)))) == ast.dump(ast.parse(bracketed(tree)))


def test_a_deep_expression_that_doubles_at_each_level_is_cut():
    text = text_of(doubled(5000))
    assert len(text) == 20_001
    assert text.endswith("…")


@pytest.mark.parametrize(
    ("value", "dtype", "text"),
    [
        (0.10000000149011612, "float32", "0.1"),
        (0.10000000149011612, "float64", "0.10000000149011612"),
        (1e9, "float16", "1000000000.0"),
        (float("-inf"), "float32", "-inf"),
        (-0.0, "float32", "-0.0"),
    ],
)
def test_shortest_floats(value, dtype, text):
    assert repr(shortest(value, dtype)) == text


@given(st.floats(width=32, allow_nan=False))
def test_the_shortest_float_is_stored_alike(value):
    assert struct.pack("f", shortest(value, "float32")) == struct.pack("f", value)


@pytest.mark.parametrize(
    ("dtype", "bits"),
    {
        "float32": 32,
        "bfloat16": 16,
        "int8x4": 32,
        "int4": 4,
        "handle": 64,
        "bool": 8,
        "uint1x4": 32,
        "custom[posit]16": 16,
        "e4m3_float8": 8,
        "float8_e4m3": 8,
        "float8_e5m2x2": 16,
        "float4_e2m1fn": 4,
    }.items(),
)
def test_bits(dtype, bits):
    assert bits_of(dtype) == bits


@pytest.mark.parametrize(
    ("dtype", "extents", "size"),
    [
        ("int4", [3, 3], 5),
        ("float32", [0, var("n")], 0),
        ("float32", [var("n"), 2, expr("m + 2")], "n * (m + 2) * 8"),
        ("float16", [expr("(n + 3) // 4 * 4")], "(n + 3) // 4 * 8"),
        ("float32", [expr("33 * m")], "m * 132"),
        ("int4", [var("n"), 3], "(n * 3 + 1) // 2"),
    ],
)
def test_byte_counts(dtype, extents, size):
    assert size_of(byte_count(dtype, extents)) == size
