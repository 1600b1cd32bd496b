"""What each Relay pass is said to change."""

import pytest

from tests.support import only_te

pytestmark = only_te()

import numpy as np
import tvm
from tvm import relay
from tvm.relay import testing, transform
from tvm.relay.dataflow_pattern import is_op, wildcard

import tedd
from tests.analysis.changes.support import told

X = relay.var("x", shape=(1, 4, 8, 8))
C = relay.const(np.ones((1, 4, 8, 8), "float32"))


def conv(name="w"):
    weight = relay.var(name, shape=(4, 4, 1, 1))
    return relay.nn.conv2d(X, weight, channels=4, kernel_size=(1, 1))


def normed():
    statistics = [relay.var(name, shape=(4,)) for name in ("gamma", "beta", "mean", "var")]
    return relay.nn.relu(relay.nn.batch_norm(conv(), *statistics)[0])


def after(module, *passes):
    with tvm.transform.PassContext(opt_level=4):
        return tvm.transform.Sequential([transform.InferType(), *passes])(module)


CONV_RELU = is_op("nn.relu")(is_op("nn.conv2d")(wildcard(), wildcard()))
CASES = {
    "FuseOps": (relay.nn.relu(conv() + X), [2], ["fused: conv2d, add, relu fused"]),
    "FoldConstant": (
        X + relay.sqrt((C + C) * C),
        [],
        ["folded: 3 ops folded to a constant: add, multiply, sqrt"],
    ),
    "SimplifyInference": (
        relay.exp(relay.nn.dropout(normed())),
        [],
        [
            "replaced: batch_norm replaced by 11 ops "
            "(3 add, sqrt, divide, 3 multiply, 2 expand_dims, negative)",
            "removed: dropout removed before exp",
        ],
    ),
    "EliminateCommonSubexpr": (
        relay.tanh(relay.exp(X)) - relay.tanh(relay.exp(X)),
        [],
        ["merged: 2 equal exp merged into one", "merged: 2 equal tanh merged into one"],
    ),
    "CombineParallelConv2D": (
        relay.Tuple([conv("a"), conv("b"), conv("c")]),
        [],
        ["combined: 3 conv2d combined into one conv2d, with concatenate, 3 strided_slice"],
    ),
    "ConvertLayout": (
        relay.nn.relu(conv()),
        [{"nn.conv2d": ["NHWC", "HWIO"]}],
        [
            "added: layout_transform added before conv2d",
            "added: layout_transform added before conv2d",
            "attribute: conv2d: data_layout NCHW -> NHWC, kernel_layout OIHW -> HWIO",
            "added: layout_transform added before the output",
        ],
    ),
    "MergeComposite": (
        relay.nn.relu(conv()),
        [[("npu.conv_relu", CONV_RELU)]],
        ["composite: conv2d, relu grouped into composite npu.conv_relu"],
    ),
    "InferType": (normed(), [], []),
    "ToANormalForm": (normed(), [], []),
}


@pytest.mark.parametrize("name", CASES)
def test_pass(name):
    body, arguments, expected = CASES[name]
    module = tvm.IRModule.from_expr(body)
    assert told(module, after(module, getattr(transform, name)(*arguments))) == expected


@pytest.fixture(scope="module")
def resnet():
    return tvm.IRModule.from_expr(testing.resnet.get_net(1, 10, 18, (3, 224, 224)))


def test_each_batch_norm_of_a_model_is_one_change(resnet):
    changes = tedd.diff(resnet, after(resnet, transform.SimplifyInference())).changes
    assert [change.message[:22] for change in changes] == ["batch_norm replaced by"] * 19


def test_a_module_equals_its_text_and_its_json(resnet, tmp_path):
    fused = after(resnet, transform.SimplifyInference(), transform.FuseOps(2))
    for module in (resnet, fused):
        (tmp_path / "model.txt").write_text(str(module))
        tedd.snapshot(module).save(tmp_path / "model.json")
        assert told(module, tmp_path / "model.txt") == []
        assert told(tmp_path / "model.json", module) == []


def test_data_is_compared_in_live_modules_and_in_metadata(tmp_path):
    def dense(weight):
        x = relay.var("x", shape=(4, 4))
        return tvm.IRModule.from_expr(relay.Function([x], relay.nn.dense(x, relay.const(weight))))

    weight = np.arange(16, dtype="float32").reshape(4, 4)
    (tmp_path / "dense.txt").write_text(dense(weight).astext(show_meta_data=True))
    for before in (dense(weight), tmp_path / "dense.txt"):
        assert tedd.diff(before, dense(weight.copy())).text == "No changes."
        assert told(before, dense(weight.T.copy())) == [
            "constant: the constant 4×4 float32 for dense has other data"
        ]
