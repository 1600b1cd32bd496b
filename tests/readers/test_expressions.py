import pytest

from tests.readers.tensorir.support import tir

pytestmark = pytest.mark.tvm

from tvm import te

from tedd.readers.expressions import size_of, text_of, variables

i, j, x = tir.Var("i", "int64"), tir.Var("j", "int64"), tir.Var("x", "float32")


@pytest.mark.parametrize(
    ("expr", "text"),
    [
        ((i + 1) * 4 - j // 2, "(i + 1) * 4 - j // 2"),
        (i << 2 | ~j, "i << 2 | ~j"),
        (tir.exp(x) / 0.1, "exp(x) / 0.1"),
        (i.astype("float16"), "float16(i)"),
        (tir.Select(tir.all(i < 1, tir.Not(j > 2)), x, x), "select(i < 1 and not j > 2, x, x)"),
        (tir.call_extern("int32", "f", tir.const(True), 1), 'call_extern("f", True, 1)'),
        (te.placeholder((4,), name="A")[i] * tir.decl_buffer((4,), name="B")[j], "A[i] * B[j]"),
    ],
)
def test_text(expr, text):
    assert text_of(expr) == text


def test_a_size_is_a_number_where_it_can_be():
    assert [size_of(tir.const(4, "int64")), size_of(i * 4)] == [4, "i * 4"]


def test_variables_of_one_name_stay_apart():
    twin = tir.Var("i", "int64")
    assert len(variables(i + twin + i)) == 2
    assert text_of(i + twin, {twin: "i'"}) == "i + i'"
