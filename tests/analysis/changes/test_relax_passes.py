"""What each Relax pass is said to change, on every TVM."""

import pytest

from tests.support import HAS_TVM, OTHER_TVM

if not HAS_TVM:
    pytest.skip(OTHER_TVM, allow_module_level=True)

import numpy as np
import tvm
from tvm import relax, te
from tvm.relax import op, transform
from tvm.relax.dpl import is_op, wildcard

import tedd
from tests.analysis.changes.support import told
from tests.cases.llama import llama

pytestmark = pytest.mark.tvm

Tensor = getattr(relax, "TensorStructInfo", None) or relax.TensorType
LOWER = (transform.LegalizeOps(), transform.AnnotateTIROpPattern(), transform.FuseOps())


def module(build):
    x, w = (
        relax.Var("x", Tensor((1, 4, 8, 8), "float32")),
        relax.Var("w", Tensor((4, 4, 1, 1), "float32")),
    )
    builder = relax.BlockBuilder()
    with builder.function("main", [x, w]):
        with builder.dataflow():
            result = builder.emit_output(build(x, w))
        builder.emit_func_output(result)
    return builder.get()


def block(factor=2.0):
    return module(lambda x, w: op.nn.relu(op.nn.conv2d(x, w) * relax.const(factor)))


def after(before, *passes):
    return tvm.transform.Sequential(list(passes))(before)


def test_legalize_ops():
    assert told(block(), after(block(), LOWER[0])) == [
        "lowered: conv2d lowered to call_tir conv2d",
        "lowered: multiply lowered to call_tir multiply",
        "lowered: relu lowered to call_tir relu",
    ]


def test_fuse_ops():
    before = after(block(), *LOWER[:2])
    assert told(before, after(before, LOWER[2])) == ["fused: conv2d, multiply, relu fused"]


@pytest.mark.parametrize("done", [(), LOWER], ids=["with the passes before it", "alone"])
def test_fuse_tir(done):
    assert told(after(block(), *done), after(block(), *LOWER, transform.FuseTIR())) == [
        "lowered: conv2d, multiply, relu merged into the kernel fused_conv2d_multiply_relu"
    ]


def test_fuse_ops_by_pattern():
    patterns = [
        ("npu.scale_relu", is_op("relax.nn.relu")(is_op("relax.multiply")(wildcard(), wildcard())))
    ]
    fused = after(block(), transform.FuseOpsByPattern(patterns, annotate_codegen=True))
    assert told(block(), fused) == [
        "external: multiply, relu grouped into a function for npu",
        "composite: multiply, relu grouped into composite npu.scale_relu",
    ]


def test_convert_layout():
    converted = after(block(), transform.ConvertLayout({"relax.nn.conv2d": ["NHWC", "OHWI"]}))
    assert told(block(), converted) == [
        "added: permute_dims added before conv2d",
        "added: permute_dims added before conv2d",
        "attribute: conv2d: data_layout NCHW -> NHWC, kernel_layout OIHW -> OHWI, "
        "out_layout NCHW -> NHWC",
        "added: permute_dims added before the output",
    ]


def test_fold_constant():
    ones = relax.const(np.ones((8, 8), "float32"))
    before = module(lambda x, _: x + op.exp(ones + ones))
    assert told(before, after(before, transform.FoldConstant())) == [
        "folded: 2 ops folded to a constant: add, exp"
    ]


def test_eliminate_common_subexpr():
    before = module(lambda x, _: op.exp(x) - op.exp(x))
    assert told(before, after(before, transform.EliminateCommonSubexpr())) == [
        "merged: 2 equal exp merged into one"
    ]


def test_a_change_inside_a_kernel():
    (change,) = tedd.diff(after(block(2.0), LOWER[0]), after(block(3.0), LOWER[0])).changes
    assert change.kind == "kernel"
    assert change.message.startswith("in multiply, T_multiply: body")
    assert change.message.endswith("* 3.0")


def test_another_layer_is_one_change_and_the_rest_folds(tmp_path):
    small, large = tedd.snapshot(llama(3)), tedd.snapshot(llama(4))
    figure = tedd.diff(small, large)
    assert [change.kind for change in figure.changes] == ["added", "added"]
    assert "unchanged nodes" in figure.dot
    small.save(tmp_path / "small.json")
    assert told(tmp_path / "small.json", small) == []


def overwriting(reads_first, last, is_lowered):
    x, y = (relax.Var(name, Tensor((4,), "float32")) for name in "xy")
    source = te.placeholder((4,), name="A")
    kernel = te.create_prim_func([source, te.compute((4,), lambda i: source[i] + 1, name="B")])
    builder = relax.BlockBuilder()
    with builder.function("main", [x, y], pure=not is_lowered):
        write = builder.add_func(kernel, "write")
        read = builder.emit(op.exp(y)) if reads_first else None
        in_place = op.call_tir_inplace(write, [x, y], [1], Tensor((4,), "float32"))
        builder.emit(write(x, y) if is_lowered else in_place)
        builder.emit_func_output(last(builder.emit(op.exp(y)) if read is None else read))
    return builder.get()


@pytest.mark.parametrize("is_lowered", [False, True])
def test_a_read_that_moves_across_a_write_is_told_beside_other_changes(is_lowered):
    before, after = overwriting(True, op.sin, is_lowered), overwriting(False, op.cos, is_lowered)
    messages = [change.message for change in tedd.diff(before, after).changes]
    assert messages == ["exp now reads y after write writes it", "sin replaced by cos"]


def test_two_constants_that_change_places():
    def adding(first, second):
        a, b = (relax.const(np.full(8, n, "float32")) for n in (first, second))
        return module(lambda x, w: (x + a) * b)

    messages = [change.message for change in tedd.diff(adding(1, 2), adding(2, 1)).changes]
    assert messages[0] == "add: operand 1 constant -> another constant"
