import pytest

from tedd.analysis.graph.params import with_params
from tedd.errors import InputError
from tedd.formats.graph_json import validate
from tests.analysis.graph.support import CONV, NORM, graph_of


@pytest.mark.parametrize(
    ("body", "layers"),
    [
        (CONV + "%0", ["nn.conv2d"]),
        (CONV + "nn.bias_add(%0, %b)", ["conv2d_bias"]),
        (CONV + "add(%channel, %0)", ["conv2d_bias"]),
        (CONV + "add(%0, copy(%channel) /* ty=Tensor[(4, 1, 1), float32] */)", ["conv2d_bias"]),
        (CONV + "add(%0, %column)", ["nn.conv2d", "add"]),
        (CONV + "add(%0, %x)", ["nn.conv2d", "add"]),
        (CONV + NORM.format("%0") + ".0", ["conv2d_bn"]),
        (CONV + NORM.format("nn.bias_add(%0, %b)") + ".0", ["conv2d_bias_bn"]),
        (CONV + "(nn.bias_add(%0, %b), %0)", ["nn.conv2d", "nn.bias_add", "tuple"]),
        (f"%1 = {NORM.format('%x')}; (%1.0, %1.1)", ["nn.batch_norm", *["get_item"] * 2, "tuple"]),
        ("nn.dropout(%x).0", ["nn.dropout"]),
        ("nn.bias_add(nn.dense(%x, transpose(%w)), %b)", ["linear_bias"]),
        ("nn.bias_add(qnn.conv2d(%x, %w, 0, 0, 1f, 1f), %b)", ["qnn.conv2d_bias"]),
    ],
)
def test_layers(body, layers):
    graph = graph_of(body)
    merged = graph.layers()
    validate(merged)
    assert [node.op for node in merged.producers_first() if node.kind != "input"] == layers
    assert merged.inspect()["ops"] == graph.inspect()["ops"]
    assert merged.layers() == merged


def test_a_layer_gives_its_parts_and_weights():
    layers = with_params(graph_of(CONV + "nn.bias_add(%0, %b)"), {"w": 0, "b": 0}).layers()
    assert [part.op for part in layers.parts("conv2d_bias")] == ["nn.conv2d", "nn.bias_add"]
    assert [(w.name, w.role, w.layout) for w in layers.weights_of("conv2d_bias")] == [
        ("w", "weight", "OIHW"),
        ("b", "bias", ""),
    ]
    with pytest.raises(InputError, match="derived"):
        layers.to_relay()
