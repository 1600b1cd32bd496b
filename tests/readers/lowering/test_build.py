"""`check(build=True)` tells what TVM's code generator and nvcc really say."""

import os
import re
import shutil

import pytest

from tests.readers.tensorir.support import block, s_tir, script, tir

pytestmark = pytest.mark.tvm

import tvm
from tvm import relax, te, topi

import tedd
from tedd.cli import main
from tedd.readers.lowering import build
from tests.cases import tensorir
from tests.support import faults

CUDA = {"kind": "cuda", "arch": "sm_80"}
HAS_NVCC = shutil.which("nvcc") is not None


def told(report):
    return [(each.severity, each.code, each.function) for each in report]


def mapped(fn, size=64, dtype="float32"):
    a = te.placeholder((size,), dtype, name="A")
    return a, te.compute((size,), lambda i: fn(a[i]), name="B")


def on_threads(tensors):
    sch = s_tir.Schedule(te.create_prim_func(list(tensors)))
    sch.bind(sch.get_loops(block(sch, "B"))[0], "threadIdx.x")
    return sch


def model(kernel=topi.negative):
    builder = relax.BlockBuilder()
    tensor = getattr(relax, "TensorStructInfo", None) or relax.TensorType
    x = relax.Var("x", tensor((64,), "float32"))
    with builder.function("main", [x]):
        first = builder.emit_te(topi.exp, x)
        builder.emit_func_output(builder.emit_te(kernel, first, primfunc_name_hint="second"))
    return builder.get()


def shuffled(a):
    """No rule knows that LLVM has nothing to shuffle with."""
    op = tir.__name__.rpartition(".")[2] + ".tvm_warp_shuffle"
    return te.compute(a.shape, lambda i: tir.call_intrin("float32", op, 1, a[i], 0, 32, 32))


def test_what_builds_has_no_findings_and_prints_nothing(capfd):
    tensors = mapped(lambda x: x + 1)
    func = te.create_prim_func(list(tensors))
    for obj in (tensors[1], func, s_tir.Schedule(func), model()):
        assert told(tedd.check(obj, build=True)) == []
    assert told(tedd.check(func, "llvm -mcpu=generic -mattr=+sse2,+avx", build=True)) == []
    assert capfd.readouterr() == ("", "")


def test_a_refusal_that_no_rule_knows_leads_with_its_cause_and_names_its_kernel():
    alone = shuffled(te.placeholder((64,), name="A"))
    for obj, name in [(alone, None), (model(shuffled), "second")]:
        (found,) = report = tedd.check(obj, "llvm", build=True)
        assert tedd.check(obj, "llvm") == report
        assert told(report) == [("error", "tvm-error", name)]
        assert "tvm_warp_shuffle" in found.message[:70]


def test_only_the_function_that_is_asked_for_is_built():
    assert told(tedd.check(model(shuffled), "llvm", function="exp", build=True)) == []


def test_a_refusal_or_a_crash_that_a_rule_explains_is_not_repeated():
    sch = tensorir.split_with_tail()
    for loop in sch.get_loops(sch.get_child_blocks(block(sch, "root"))[0])[:2]:
        sch.parallel(loop)
    for obj in (sch, on_threads(mapped(lambda x: x + 1))):
        assert tedd.check(obj, "llvm", build=True) == tedd.check(obj, "llvm") != ()


def test_a_missing_back_end_is_no_error():
    kinds = ("vulkan", "rocm", "nvptx", "opencl")
    kind = next(k for k in kinds if tvm.get_global_func(f"target.build.{k}", True) is None)
    (found,) = tedd.check(on_threads(mapped(lambda x: x + 1)), kind, build=True)
    assert found.severity == "note" and f"without the {kind} back end" in found.message


def test_a_snapshot_is_not_built():
    report = tedd.check(tedd.snapshot(tensorir.split_with_tail()), build=True)
    assert [f.severity for f in report if "Nothing was built" in f.message] == ["note"]


def test_a_build_that_takes_too_long_is_no_error(monkeypatch):
    monkeypatch.setattr(build, "SECONDS", 0.001)
    (found,) = tedd.check(model(), build=True)
    assert found.severity == "note" and "did not finish" in found.message


def test_a_build_is_no_step_of_a_trace():
    obj = model()
    with tedd.Trace() as trace:
        tedd.check(obj, build=True)
    assert not trace.steps


def test_the_command(tmp_path, capsys):
    (tmp_path / "model.py").write_text(model(shuffled).script())
    words = ["check", str(tmp_path / "model.py"), "--exec", "--target", "llvm"]
    assert (main(words), main([*words, "--build"])) == (1, 1)
    assert "error [tvm-error] in second" in capsys.readouterr().out


@pytest.mark.te
def test_te_scalars_are_arguments():
    n, scale, k = te.var("n"), te.var("scale"), te.reduce_axis((0, te.var("m")), "k")
    a = te.placeholder((n * 2, 64), name="A")
    b = te.compute((n,), lambda i: te.sum(a[i * 2, k] * scale, k), name="B")
    assert {each.severity for each in tedd.check(te.create_schedule(b.op), build=True)} <= {"note"}


@pytest.mark.te
def test_relay():
    from tvm import relay

    x = relay.var("x", shape=(relay.Any(), 4))
    assert told(tedd.check(relay.exp(x), build=True)) == []
    odd = relay.nn.conv2d(
        relay.var("x", shape=(1, 4, 8, 8)),
        relay.var("w", shape=(4, 4, 3, 3)),
        data_layout="CNHW",
        groups=1,
    )
    report = tedd.check(tvm.IRModule.from_expr(odd), "llvm", build=True)
    assert [each.severity for each in report] == ["error"]


@pytest.mark.current
def test_without_nvcc_the_source_is_said_not_to_be_compiled(monkeypatch):
    monkeypatch.setenv("PATH", os.devnull)
    (found,) = tedd.check(on_threads(mapped(lambda x: x + 1)), build=True)
    assert found.severity == "note" and "nvcc is not on PATH" in found.message


@pytest.mark.current
def test_nvcc():
    def verdict(obj, target, *expected):
        report = faults(tedd.check(obj, target, build=True))
        assert told(report) == (list(expected) if HAS_NVCC else [("note", "partly-checked", None)])
        return report[0].message if report and HAS_NVCC else None

    sound = tedd.check(on_threads(mapped(lambda x: x + 1)), "cuda", build=True)
    usage = r"main_kernel: \d+ registers a thread on sm_80, no spills.\n\nNo findings."
    assert bool(re.fullmatch(usage, str(sound))) == HAS_NVCC
    unknown = on_threads(mapped(lambda x: tir.call_extern("float32", "nowhere", x)))
    message = verdict(unknown, CUDA, ("error", "nvcc-error", "main"))
    assert message is None or message.startswith('identifier "nowhere" is undefined')
    verdict(unknown, {"kind": "cuda", "arch": "sm_11"}, ("note", "partly-checked", None))
    crowded = script("""
        def main(A: T.Buffer((128, 1024), "float32"), B: T.Buffer((128, 1024), "float32")):
            X = T.alloc_buffer((128, 1024), "float32", scope="local")
            for t in T.thread_binding(1024, thread="threadIdx.x"):
                for i in T.unroll(128):
                    with T.block("X"):
                        X[i, t] = B[i, t]
                        B[i, t] = T.call_extern("float32", "clock")
                for i in T.unroll(128):
                    with T.block("B"):
                        A[i, t] = X[127 - i, t] * T.call_extern("float32", "clock")
        """)
    message = verdict(crowded, CUDA, ("warning", "register-spill", None))
    assert message is None or re.search(
        r"main_kernel uses \d+ registers.* bytes of stores", message
    )


@pytest.mark.te
def test_folding_a_constant_does_not_wait_for_this_processs_workers(monkeypatch):
    import numpy as np
    from tvm import relay

    folded = relay.exp(relay.const(np.ones((64, 64), "float32")))
    module = tvm.IRModule.from_expr(relay.var("x", shape=(64, 64)) + folded)
    relay.transform.FoldConstant()(relay.transform.InferType()(module))
    monkeypatch.setattr(build, "SECONDS", 60)
    assert told(tedd.check(module, build=True)) == []


@pytest.mark.current
def test_a_model_whose_pipeline_schedules_its_kernels_has_no_error():
    assert told(tedd.check(model(), "metal", build=True)) == []


@pytest.mark.current
def test_tirx_is_refused_only_for_a_stated_target():
    func = te.create_prim_func([a := te.placeholder((64,), name="A"), shuffled(a)])
    func = func.without_attr("s_tir")
    assert told(tedd.check(func, build=True)) == [("note", "partly-checked", None)]
    (found,) = tedd.check(func, "llvm", build=True)
    assert found.severity == "error" and "Error in pass" not in found.message


def test_a_model_that_has_been_through_its_pipeline_is_not_sent_through_again():
    builder = relax.BlockBuilder()
    tensor = getattr(relax, "TensorStructInfo", None) or relax.TensorType
    x = relax.Var("x", tensor((te.var("n", "int64"), 8), "float32"))
    with builder.function("main", [x]):
        builder.emit_func_output(builder.emit(relax.op.exp(relax.op.flatten(x))))
    has_own = hasattr(relax, "get_default_pipeline")
    with tvm.target.Target("metal" if has_own else "llvm") as target:
        pipeline = relax.get_default_pipeline(target) if has_own else None
        lowered = (pipeline or relax.get_pipeline("default_build"))(builder.get())
    report = tedd.check(lowered, target, build=True)
    assert [each.message for each in faults(report) if each.code != "tail"] == []
