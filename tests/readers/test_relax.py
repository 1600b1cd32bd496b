import json
import re
import warnings
from collections import Counter
from pathlib import Path

import pytest

from tedd.errors import LimitError
from tests.support import HAS_TVM, OTHER_TVM, public_data, skip_on_tvm

if not HAS_TVM:
    pytest.skip(OTHER_TVM, allow_module_level=True)
pytestmark = pytest.mark.tvm

import numpy as np
import tvm
from tvm import relax
from tvm.relax import op
from tvm.relax.dpl import is_op, wildcard

import tedd
from tedd import weights
from tedd.errors import InputError
from tests.cases.llama import llama
from tests.texts import json_graph

Tensor = getattr(relax, "TensorStructInfo", None) or relax.TensorType


def const(*shape):
    return relax.const(np.ones(shape, "float32"))


def model(body, shapes, dtypes=None):
    dtypes = dtypes or ["float32"] * len(shapes)
    inputs = [relax.Var(f"inp_{n}", Tensor(s, dtypes[n])) for n, s in enumerate(shapes)]
    builder = relax.BlockBuilder()
    with builder.function("main", inputs):
        with builder.dataflow():
            result = builder.emit_output(body(*inputs))
        builder.emit_func_output(result)
    return builder.get()


def fuse(module):
    transform = relax.transform
    return transform.FuseOps()(transform.AnnotateTIROpPattern()(transform.LegalizeOps()(module)))


def saved(graph):
    return json_graph(json.loads(graph.to_json()))


def attention(*inputs):
    return op.nn.attention(*[op.permute_dims(x, (0, 2, 1, 3)) for x in inputs[:3]], *inputs[3:])


def linear(x):
    return op.matmul(x, op.permute_dims(const(7, 10)))


def lookup(indices):
    return op.take(const(10, 3), indices, axis=0)


MSC = {
    "conv1d_bias": lambda x: op.nn.conv1d(x, const(6, 3, 7)) + op.reshape(const(6), (1, 6, 1)),
    "conv1d": lambda x: op.nn.conv1d(x, const(6, 3, 7)),
    "conv2d_bias": lambda x: (
        op.nn.conv2d(x, const(6, 3, 7, 7)) + op.reshape(const(6), (1, 6, 1, 1))
    ),
    "conv2d": lambda x: op.nn.conv2d(x, const(6, 3, 7, 7)),
    "linear_bias": lambda x: linear(x) + const(7),
    "linear": linear,
    "matmul": op.matmul,
    "batched_matmul_add": lambda a, b, c: a + op.matmul(b, c),
    "unused_input": lambda _, b, c: op.matmul(b, c) * relax.const(2.0),
    "relu": op.nn.relu,
    "clip": lambda x: op.clip(x, 0, 6),
    "max_pool2d": lambda x: op.nn.max_pool2d(x, (4, 4), (2, 2), (2, 2)),
    "adaptive_avg_pool2d": lambda x: op.nn.adaptive_avg_pool2d(x, (10, 10)),
    "batch_norm": lambda x: op.nn.batch_norm(x, *[const(3) for _ in range(4)], axis=1)[0],
    "layer_norm": lambda x: op.nn.layer_norm(x, const(10, 10), const(10, 10), (-2, -1)),
    "embedding_1d": lambda x: lookup(op.astype(x, "int32")),
    "embedding_2d": lambda x: op.reshape(
        lookup(op.reshape(op.astype(x, "int32"), (20,))), (4, 5, 3)
    ),
    "identity": lambda x: x,
    "cross_entropy_weighted": lambda x, y: op.nn.nll_loss(op.nn.log_softmax(x), y, const(2)),
    "add": op.add,
    "add_scalar": lambda x: x + relax.const(1.0),
    "split": lambda x: op.split(x, 3, axis=1),
    "tuple_of_inputs": lambda a, b: relax.Tuple([a, b]),
    "permute_dims": lambda x: op.permute_dims(x, (0, 3, 2, 1)),
    "reshape": lambda x: op.reshape(x, (2, 12)),
    "sum": lambda x: op.sum(x, (2, 1)),
    "expand_dims": lambda x: op.expand_dims(x, 1),
    "astype": lambda x: op.astype(x, "float16"),
    "attention": attention,
    "attention_mask": attention,
}


@pytest.mark.parametrize("name", MSC)
def test_layers_agree_with_msc(name):
    cases = json.loads(public_data("msc_inspect.json").read_text())["cases"]
    (case,) = [case for case in cases if case["id"] == name]
    expected = case["expected"]
    found = tedd.snapshot(model(MSC[name], case["input_shapes"], case["input_dtypes"]))
    found = found.layers().inspect()
    counts = {key.removeprefix("msc."): count for key, count in expected["nodes"].items()}
    if name == "batch_norm":
        counts["total"] -= counts.pop("get_item")
    assert found["nodes"] == counts
    stated = "conv" in name or "pool" in name
    for side in ("inputs", "outputs"):
        assert [(v["shape"], v["dtype"], v["layout"]) for v in found[side]] == [
            (v["shape"], v["dtype"], v["layout"] if stated else "") for v in expected[side]
        ]


def test_llama():
    module = llama(32)
    graph = tedd.snapshot(module)
    assert [value.shape for value in graph.inputs] == [(1, "seq"), ("seq", 128), ("seq", 128)]
    assert len(graph.weights) == 291
    assert graph.weights[1].name == "layers.0.n1.weight"
    assert graph.layers().inspect()["nodes"]["attention"] == 32
    for view in ("graph", "layers"):
        dot = tedd.draw(graph, view=view).dot
        assert "x32" in dot
        assert len(re.findall(r"^\t\w+ \[", dot, re.MULTILINE)) < 150


def test_fused_llama():
    fused = fuse(llama(6))
    for module in (fused, relax.transform.FuseTIR()(fused)):
        graph = tedd.snapshot(module)
        assert graph.notes == ()
        assert saved(graph) == graph
        dot = tedd.draw(graph, fold=True).dot
        assert "x6" in dot
        assert len(re.findall(r"^\t\w+ \[", dot, re.MULTILINE)) < 150


def test_a_kernel_is_read_once_and_a_failure_is_noted(monkeypatch):
    module = relax.transform.LegalizeOps()(model(lambda x: op.exp(op.exp(x)), [(4,)]))
    graph = tedd.snapshot(module)
    first, second = (node for node in graph.nodes if node.op == "call_tir")
    assert graph.kernel(first) is graph.kernel(second)
    assert graph.kernel(first).dialect == "tensorir"

    def failing(func, name, lower):
        raise LimitError("too odd")

    monkeypatch.setattr("tedd.readers.tensorir.reader.read_primfunc", failing)
    assert "too odd" in tedd.snapshot(module).notes[0]


def test_composite_and_external_functions():
    module = model(lambda x: op.nn.relu(op.nn.conv2d(x, const(6, 3, 3, 3))), [(1, 3, 8, 8)])
    pattern = is_op("relax.nn.relu")(is_op("relax.nn.conv2d")(wildcard(), wildcard()))
    for annotate, outer in ((False, "mine.conv_relu"), (True, "external")):
        patterns = [("mine.conv_relu", pattern)]
        graph = tedd.snapshot(
            relax.transform.FuseOpsByPattern(patterns, annotate_codegen=annotate)(module)
        )
        assert graph.inspect()["nodes"] == {"total": 2, "input": 1, outer: 1}
        assert graph.inspect()["ops"] == {"nn.conv2d": 1, "nn.relu": 1}
        assert graph.outputs[0].layout == "NCHW"
        assert saved(graph) == graph
    assert {name: array.shape for name, array in weights(module).items()} == {
        tedd.snapshot(module).weights[0].name: (6, 3, 3, 3)
    }


def test_a_constant_that_a_group_shares_with_its_caller():
    tied = const(4)
    module = model(lambda x: op.subtract(op.multiply(op.add(x, tied), tied), tied), [(4,)])
    pattern = is_op("relax.multiply")(wildcard(), wildcard())
    graph = tedd.snapshot(relax.transform.FuseOpsByPattern([("mine.scale", pattern)])(module))
    assert graph.inspect()["ops"] == {"add": 1, "multiply": 1, "subtract": 1}
    assert saved(graph) == graph


def test_bundled_weights_still_make_layers():
    module = model(op.linear, [(1, 4), (5, 4), (5,)])
    module["main"] = module["main"].with_attr("num_input", 1)
    layers = tedd.snapshot(relax.transform.BundleModelParams()(module)).layers()
    assert layers.inspect()["nodes"]["linear_bias"] == 1


def test_data_flows_through_the_kernels_of_a_lowered_function():
    module = model(lambda x: op.log(op.exp(x)), [(4,)])
    for name in ("LegalizeOps", "ToNonDataflow", "RemovePurityChecking", "CallTIRRewrite"):
        module = getattr(relax.transform, name)()(module)
    graph = tedd.snapshot(module)
    first, second = (node.id for node in graph.nodes if node.kind == "call")
    drawn = set(re.findall(r"(\w+) -> (\w+)", tedd.draw(graph).dot))
    assert drawn == {("Node_0", first), (first, second), (second, "Output")}
    assert len(set(re.findall(r"(\w+) -> (\w+)", tedd.draw(graph, bookkeeping=True).dot))) == 5
    linked = {(p.id, node.id) for node in graph.nodes for p in graph.parents(node)}
    assert linked == drawn - {(second, "Output")}
    assert linked == {(node.id, c.id) for node in graph.nodes for c in graph.children(node)}
    assert graph.producer(graph.outputs[0]).id == second
    assert [node.id for node in graph.consumers(first)] == [second]


@pytest.mark.parametrize("focus", [0, 3])
def test_a_focus_follows_the_data_of_a_lowered_function(focus):
    module = model(lambda x: op.sin(op.cos(op.log(op.exp(x)))), [(4,)])
    for name in ("LegalizeOps", "ToNonDataflow", "RemovePurityChecking", "CallTIRRewrite"):
        module = getattr(relax.transform, name)()(module)
    graph = tedd.snapshot(module)
    calls = [node for node in graph.nodes if node.kind == "call"]
    dot = tedd.draw(graph, focus=calls[focus].name).dot
    shown = [n for n, call in enumerate(calls) if re.search(rf"\b{call.id}\b", dot)]
    assert shown == [n for n in range(4) if abs(n - focus) <= 2]


SCRIPT = """
@I.ir_module
class Module:
    @R.function
    def helper(x: R.Tensor((4,), "float32")) -> R.Tensor((4,), "float32"):
        return Module.helper(R.exp(x))

    @R.function(pure=False)
    def main(c: R.Tensor((), "bool"), x: R.Tensor((4,), "float32"), loose: R.Tensor):
        @R.function
        def local(y: R.Tensor((4,), "float32")) -> R.Tensor((4,), "float32"):
            return R.add(x, y)

        cast = R.match_cast(loose, R.Tensor((4,), "float32"))
        size = R.shape([2, 2])
        square = R.reshape(x, size)
        packed = R.call_dps_packed("my.kernel", (x, cast), R.Tensor((4,), "float32"))
        R.print(x, format="x is {}")
        if c:
            r = local(packed)
        else:
            r = Module.helper(x)
        return (r, square)
"""


def test_control_flow_and_packed_calls():
    graph = tedd.snapshot(tvm.script.from_source(SCRIPT))
    assert saved(graph) == graph
    assert [value.shape for value in graph.inputs] == [(), (4,), None]
    assert graph.find("packed").callee == "my.kernel"
    assert [node.name for node in graph.parents("packed")] == ["x", "cast"]
    assert {node.name for node in graph.parents("r")} >= {"c", "local", "packed", "x"}
    assert graph.inspect()["ops"] == dict.fromkeys(
        ("add", "reshape", "call_dps_packed", "print", "exp"), 1
    )
    assert "def @helper" in tedd.draw(graph).text
    with pytest.raises(InputError, match="Relax"):
        graph.to_relay()


ONNX_MODELS = ["bvlc_alexnet", "densenet121", "inception_v1", "inception_v2", "resnet50"]
ONNX_MODELS += ["shufflenet", "squeezenet", "vgg19", "zfnet512"]


@pytest.mark.current
@pytest.mark.parametrize("name", ONNX_MODELS)
def test_onnx_models_agree_with_tvm(name):
    import onnx
    from tvm.relax.frontend.onnx import from_onnx

    path = Path(onnx.__file__).parent / "backend/test/data/light" / f"light_{name}.onnx"
    model = onnx.load(path)
    if any(node.op_type == "Dropout" for node in model.graph.node):
        skip_on_tvm("0.25", reason="cannot import Dropout")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        module = from_onnx(model)
    bindings = [b for block in module["main"].body.blocks for b in block.bindings]
    calls = {b.var: b.value for b in bindings if isinstance(b.value, relax.Call)}
    names = {var: call.op.name.removeprefix("relax.") for var, call in calls.items()}
    edges = Counter(
        (names[source], names[var])
        for var, call in calls.items()
        for argument in call.args
        for source in (argument.fields if isinstance(argument, relax.Tuple) else [argument])
        if source in names
    )
    graph = tedd.snapshot(module)
    assert graph.inspect()["ops"] == Counter(names.values())
    ours = [node for node in graph.nodes if node.kind == "op"]
    pairs = [(graph.nodes[index], node) for node in ours for index in node.inputs]
    assert Counter((a.op, b.op) for a, b in pairs if a.kind == "op") == edges
