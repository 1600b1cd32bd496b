import ast

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tedd.readers import notation
from tedd.readers.notation import ATOM

A, B = ("a", ATOM), ("b", ATOM)
INFIX = [name for name, (_, precedence) in notation.BINARY.items() if precedence < ATOM]


@pytest.mark.parametrize(
    ("term", "text"),
    [
        (notation.binary("Add", notation.binary("Add", A, B, "int32"), A, "int32"), "a + b + a"),
        (notation.binary("Sub", A, notation.binary("Sub", A, B, "int32"), "int32"), "a - (a - b)"),
        (notation.binary("Div", A, B, "float32"), "a / b"),
        (notation.binary("Div", A, B, "int32"), "truncdiv(a, b)"),
        (notation.binary("Min", A, B, "int32"), "min(a, b)"),
        (notation.negation(notation.binary("Or", A, B, "bool")), "not (a or b)"),
        (notation.intrinsic("tirx.exp", [A]), "exp(a)"),
        (notation.intrinsic("tir.shift_left", [A, B]), "a << b"),
        (notation.load("A", []), "A[()]"),
        (notation.number(1, "bool"), "True"),
        (notation.number(0.10000000149011612, "float32"), "0.1"),
        (notation.number(0.10000000149011612, "float64"), "0.10000000149011612"),
        (notation.number(1e9, "float16"), "1000000000.0"),
        (notation.number(float("-inf"), "float32"), "-inf"),
    ],
)
def test_terms(term, text):
    assert term[0] == text


@given(
    st.recursive(
        st.just("a"),
        lambda inner: st.tuples(
            st.sampled_from([name for name in INFIX if name not in ("And", "Or")]), inner, inner
        ),
    )
)
def test_python_reads_the_text_as_the_same_tree(tree):
    def bracketed(node):
        if node == "a":
            return node
        return f"({bracketed(node[1])} {notation.BINARY[node[0]][0]} {bracketed(node[2])})"

    def render(node, parts):
        return notation.binary(node[0], *parts, "float32") if parts else A

    text, _ = notation.fold(tree, lambda node: node[1:], render, {})
    assert ast.dump(ast.parse(text)) == ast.dump(ast.parse(bracketed(tree)))


def test_a_deep_expression_that_doubles_at_each_level_is_cut():
    def render(_, parts):
        return notation.binary("Add", *parts, "int32") if parts else A

    text, _ = notation.fold(5000, lambda n: [n - 1] * 2 if n else [], render, {})
    assert len(text) == 20_001
    assert text.endswith("…")
