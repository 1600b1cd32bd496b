import pytest

from tests.readers.tensorir.support import edges

pytestmark = pytest.mark.tvm

from tvm import te

import tedd

a = te.placeholder((8,), name="A")
b = te.compute((8,), lambda i: a[i] + 1, name="B")
c = te.compute((8,), lambda i: b[i] * a[i], name="C")


@pytest.mark.parametrize("given", [c, c.op, [c], (a, c), [c, a, c], [a, b, c]], ids=range(6))
def test_tensors_draw_as_their_default_schedule(given):
    snap = tedd.snapshot(given)
    assert [stage.name for stage in snap.stages] == ["A", "B", "C"]
    assert edges(snap) == {"B": ["A"], "C": ["A", "B"]}


def test_each_tensor_given_is_a_result():
    assert [stage.name for stage in tedd.snapshot([b, c]).stages if stage.is_output] == ["B", "C"]


def test_a_placeholder_alone_is_an_input():
    assert [(stage.name, stage.placement) for stage in tedd.snapshot(a).stages] == [("A", "input")]
