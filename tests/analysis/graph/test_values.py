import pytest

import tedd
from tedd.analysis.graph.params import with_params
from tedd.errors import InputTypeError
from tests.analysis.graph.support import CONV, TY, graph_of
from tests.texts import relay_graph


def test_params_must_be_names():
    with pytest.raises(InputTypeError):
        with_params(graph_of("%x"), "w")


@pytest.mark.parametrize(
    ("body", "before", "after"),
    [
        ("nn.relu(%x)", "", ""),
        (f"nn.relu(nn.conv2d(exp(%x), %w){TY})", "NCHW", "NCHW"),
        ('nn.max_pool2d(transpose(%x, axes=[0, 2, 3, 1]), layout="NHWC")', "NCHW", "NHWC"),
        (CONV + "transpose(%0, axes=[0, 2, 3, 1])", "NCHW", "NHWC"),
        (CONV + "mean(%0, axis=[-2, -1])", "NCHW", "NC"),
        (CONV + "reshape(%0, newshape=[8, 8, 4, 1])", "NCHW", ""),
        ('layout_transform(%x, src_layout="NCHW", dst_layout="NCHW4c")', "NCHW", "NCHW4c"),
        (CONV + 'f(%0, nn.max_pool2d(%x, layout="NHWC"))', "", ""),
    ],
)
def test_layouts(body, before, after):
    graph = graph_of(body)
    assert (graph.inputs[0].layout, graph.outputs[0].layout) == (before, after)


def test_an_input_is_not_drawn_as_a_weight_where_the_weights_are_marked():
    inputs = ", ".join(f"%{name}: Tensor[(4, 4), float32]" for name in "xyw")
    graph = relay_graph(f"fn ({inputs}) {{ nn.dense(nn.dense(%x, %w), %y) }}")
    assert "input y" in str(tedd.draw(tedd.snapshot(graph, params=["w"])))
