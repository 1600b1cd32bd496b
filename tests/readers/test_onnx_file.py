"""ONNX files, through TVM's importer."""

from pathlib import Path

import onnx
import pytest
from onnx import TensorProto, helper

import tedd
from tedd import limits
from tedd.readers.onnx_file import import_onnx

pytestmark = pytest.mark.tvm


def model(op):
    x, y = (helper.make_tensor_value_info(n, TensorProto.FLOAT, ["n", 4]) for n in ("x.1", "y"))
    graph = helper.make_graph([helper.make_node(op, ["x.1"], ["y"])], "model", [x], [y])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 14)])


def test_weights_that_are_listed_as_inputs_are_not_inputs(capfd):
    path = Path(onnx.__file__).parent / "backend/test/data/light/light_squeezenet.onnx"
    graph = tedd.snapshot(import_onnx(str(path)))
    assert [(value.name, value.shape) for value in graph.inputs] == [("data_0", (1, 3, 224, 224))]
    convolutions = sum(node.op_type == "Conv" for node in onnx.load(path).graph.node)
    assert graph.inspect()["ops"]["nn.conv2d"] == convolutions
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (model("Unheard").SerializeToString(), "importer refuses it.*Unheard"),
        (model("MatMul").SerializeToString(), "importer refuses it"),
        (model("Relu").SerializeToString()[:30], "ONNX cannot load it"),
        (b"", "holds no ONNX graph"),
    ],
    ids=["unknown op", "missing operand", "cut off", "empty"],
)
def test_a_bad_model_is_refused_in_silence(tmp_path, capfd, content, cause):
    (tmp_path / "m.onnx").write_bytes(content)
    with pytest.raises(tedd.TeddError, match=cause):
        import_onnx(str(tmp_path / "m.onnx"))
    assert capfd.readouterr() == ("", "")


def test_the_size_limit(tmp_path):
    with open(tmp_path / "m.onnx", "wb") as stream:
        stream.truncate(limits.FILE_BYTES + 1)
    with pytest.raises(tedd.TeddError, match="save_as_external_data"):
        import_onnx(str(tmp_path / "m.onnx"))
