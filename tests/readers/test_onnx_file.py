"""ONNX files, through TVM's importer."""

import warnings

import onnx
import pytest
from onnx import TensorProto, helper

import tedd
from tedd.base import limits
from tedd.readers.onnx_file import import_onnx

pytestmark = pytest.mark.tvm


def model(op):
    x, y = (helper.make_tensor_value_info(n, TensorProto.FLOAT, ["n", 4]) for n in ("x.1", "y"))
    graph = helper.make_graph([helper.make_node(op, ["x.1"], ["y"])], "model", [x], [y])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 14)])


def test_a_weight_that_is_listed_as_an_input_is_no_input(tmp_path, capfd):
    weight = helper.make_tensor("w", TensorProto.FLOAT, [2, 3, 1, 1], [0.5] * 6)
    shapes = {"w": [2, 3, 1, 1], "x": [1, 3, 8, 8], "y": [1, 2, 8, 8]}
    w, x, y = (helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in shapes.items())
    conv = helper.make_node("Conv", ["x", "w"], ["y"], kernel_shape=[1, 1])
    listed = helper.make_graph([conv], "model", [w, x], [y], [weight])
    opsets = [helper.make_opsetid("", 14)]
    onnx.save(helper.make_model(listed, opset_imports=opsets), tmp_path / "m.onnx")
    graph = tedd.snapshot(import_onnx(str(tmp_path / "m.onnx")))
    assert [(value.name, value.shape) for value in graph.inputs] == [("x", (1, 3, 8, 8))]
    assert [(value.role, value.shape) for value in graph.weights] == [("weight", (2, 3, 1, 1))]
    assert (graph.inspect()["ops"], graph.outputs[0].shape) == ({"nn.conv2d": 1}, (1, 2, 8, 8))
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


def test_what_others_print_and_warn_of_meanwhile_is_kept(tmp_path, capsys, monkeypatch):
    def check_model(model):
        print("mine")
        warnings.warn("mine", stacklevel=1)

    monkeypatch.setattr(onnx.checker, "check_model", check_model)  # Both importers call it.
    onnx.save(model("Relu"), tmp_path / "m.onnx")
    with pytest.warns(UserWarning) as caught:
        import_onnx(str(tmp_path / "m.onnx"))
    assert [str(each.message) for each in caught] == ["mine"]
    assert capsys.readouterr().out == "mine\n"


def test_a_large_external_weight_is_read_only_to_compare(tmp_path):
    import numpy

    def saved(name, value):
        weight = onnx.numpy_helper.from_array(numpy.full((200, 100), value, "float32"), "w")
        x = helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 200])
        y = helper.make_tensor_value_info("y", TensorProto.FLOAT, [1, 100])
        graph = helper.make_graph([helper.make_node("MatMul", "xw", "y")], "m", [x], [y], [weight])
        made = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 14)])
        onnx.save(made, tmp_path / f"{name}.onnx", save_as_external_data=True, location=name)
        return tmp_path / f"{name}.onnx"

    ones, twos = saved("ones", 1), saved("twos", 2)
    assert [change.kind for change in tedd.diff(ones, twos).changes] == ["constant"]
    (tmp_path / "ones").unlink()
    graph = tedd.load(ones)
    assert [(value.name, value.shape) for value in graph.weights] == [("w", (200, 100))]
    assert [value.name for value in graph.inputs] == ["x"]


def named_model(prefix):
    import numpy

    nodes, weights, last = [], [], "input.1"
    for n in range(3):
        at, path = f"/{prefix}/{prefix}.{n}", f"{prefix}.{n}.fc"
        shapes = {f"{path}.weight": (4, 4), f"{path}.bias": (4,)}
        weights += [onnx.numpy_helper.from_array(numpy.ones(s, "f"), k) for k, s in shapes.items()]
        nodes += [
            helper.make_node("Gemm", [last, *shapes], [f"h{n}"], f"{at}/fc/Gemm"),
            helper.make_node("Relu", [f"h{n}"], [last := f"out.{n}"], f"{at}/act/Relu"),
        ]
    x, y = (helper.make_tensor_value_info(n, TensorProto.FLOAT, [2, 4]) for n in ("input.1", last))
    graph = helper.make_graph(nodes, "model", [x], [y], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 14)])


def test_the_names_are_onnxs(tmp_path):
    for prefix in ("blocks", "others"):
        onnx.save(named_model(prefix), tmp_path / f"{prefix}.onnx")
    graph = tedd.load(tmp_path / "blocks.onnx")
    assert [value.name for value in (*graph.inputs, *graph.outputs)] == ["input.1", "out.2"]
    assert {weight.name: weight.role for weight in graph.weights} == {
        f"blocks.{n}.fc.{role}": role for n in range(3) for role in ("weight", "bias")
    }
    assert [node.name for node in graph.children("/blocks/blocks.1/fc/Gemm")] == [
        "/blocks/blocks.1/act/Relu"
    ]
    text = tedd.draw(graph, "layers", fold=True).text
    assert "x3 blocks.0 to 2" in text
    assert "  in blocks.0.fc" in text
    kinds = {c.kind for c in tedd.diff(tmp_path / "blocks.onnx", tmp_path / "others.onnx").changes}
    assert kinds <= {"renamed"}


@pytest.mark.current
def test_a_kernel_that_takes_a_weight_keeps_the_name_of_its_node(tmp_path):
    onnx.save(named_model("blocks"), tmp_path / "m.onnx")
    profile = tedd.profile(import_onnx(str(tmp_path / "m.onnx")), runs=1)
    named = [(call.node, call.kernel) for call in profile.calls if call.node.startswith("/")]
    assert named == [(f"/blocks/blocks.{n}/fc/Gemm", "add") for n in range(3)]
