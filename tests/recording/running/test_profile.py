"""Profiles of real runs. No test asserts a time."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest

import tedd
from tests.support import HAS_TE, OTHER_TVM, ROOT
from tests.test_formats import violations

tvm = pytest.importorskip("tvm")
import numpy as np
from tvm import relax

from tests.cases.runnable import (
    calling_out,
    mlp,
    model,
    op,
    script,
    size,
    tensor,
    type_of,
    weight,
)
from tests.cases.tensorir import TENSORIZE_CRASHES

pytestmark = pytest.mark.tvm
needs_json = pytest.mark.skipif(TENSORIZE_CRASHES, reason=OTHER_TVM)


def profile(*given, **options):
    return tedd.profile(*given, runs=1, **options)


def pairs(timed):
    assert timed.error is None
    return [(call.node, call.kernel) for call in timed.calls]


@pytest.fixture(scope="module")
def timed():
    return tedd.profile(mlp(), runs=3)


def test_equal_layers_share_kernels_and_keep_their_own_nodes(timed):
    names = [f"{name}{n}" for n in range(2) for name in ("product", "biased", "active")]
    assert pairs(timed) == list(zip(names, ["matmul", "add", "tir_tanh"] * 2, strict=True))
    assert sum(call.share for call in timed.calls) == pytest.approx(1)
    assert (timed.calls[0].operations, timed.calls[0].bytes) == (2 * 4 * 8 * 8, 4 * (32 + 64 + 32))
    assert timed.runs == 3 and timed.overhead is not None


def test_a_tensor_that_a_call_takes_twice_counts_once():
    inputs = [tensor("x", (8,)), tensor("y", (8,))]
    timed = profile(model(inputs, lambda emit, x, y: op.add(op.multiply(x, x), y)))
    assert [call.bytes for call in timed.calls] == [2 * 32, 3 * 32]


def test_the_peak_is_what_is_held_at_once():
    """With no plan, each of 12 results has a storage, and at most two are alive."""
    passes = relax.transform
    names = ("LegalizeOps", "ToNonDataflow", "RemovePurityChecking", "CallTIRRewrite")
    names += ("LowerAllocTensor", "KillAfterLastUse", "LowerRuntimeBuiltin", "VMShapeLower")
    unplanned = tvm.transform.Sequential(
        [getattr(passes, name)() for name in (*names, "AttachGlobalSymbol")]
    )
    assert profile(mlp(layers=4), pipeline=unplanned).peak_bytes == 2 * 4 * 32


def test_a_fused_pipeline():
    found = pairs(profile(mlp(), pipeline="zero"))
    assert [kernel for _, kernel in found] == ["fused_matmul_add_tir_tanh"] * 2
    assert len({node for node, _ in found} - {None}) == 2


def test_a_model_that_is_lowered_already():
    with tvm.target.Target("llvm"):
        lowered = relax.get_pipeline("default_build")(mlp())
    timed = profile(lowered)
    assert [timed.graph.find(node).callee for node, _ in pairs(timed)] == [
        k for _, k in pairs(timed)
    ]
    assert len({node for node, _ in pairs(timed)}) == 6
    assert "µs" in tedd.draw(timed).text


def symbolic():
    def body(emit, x, y):
        view = emit(op.reshape(emit(op.exp(y), "of_y"), (-1,)), "view")
        return relax.Tuple([emit(op.exp(x), "of_x"), emit(op.add(view, view), "doubled")])

    return model([tensor("x", (size("n"), 4)), tensor("y", (size("m"), 4))], body)


def test_symbolic_sizes_are_asked_for_and_counted():
    with pytest.raises(tedd.TeddError, match=r"need n and m; .* sizes=\{'n': 1, 'm': 1\}"):
        profile(symbolic())
    timed = profile(symbolic(), np.ones((3, 4)), sizes={"m": 5})
    found = {call.node: (call.operations, call.bytes) for call in timed.calls if call.node}
    assert found == {"of_y": (20, 160), "of_x": (12, 96), "doubled": (20, 160)}
    assert "Matched to no node:\n  shape_func" in str(timed)
    assert timed.notes[:2] == ("Random values for y.", "Sizes: n = 3, m = 5.")


BRANCHES = """
@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((4,), "float32"), n: R.Tensor((), "int64")) -> R.Tensor((4,), "float32"):
        goes_on = R.greater(n, R.const(0, "int64"))
        if goes_on:
            again = R.exp(x)
            fewer = R.subtract(n, R.const(1, "int64"))
            r = Module.main(again, fewer)
        else:
            last = R.exp(x)
            r = Module.twice(last)
        return r

    @R.function(private=True)
    def twice(x: R.Tensor((4,), "float32")) -> R.Tensor((4,), "float32"):
        inner = R.exp(x)
        return inner
"""


def test_branches_recursion_and_other_functions():
    timed = profile(script(BRANCHES), {"n": 2})
    rounds = ["goes_on", "again", "fewer"] * 2
    assert [node for node, _ in pairs(timed)] == [*rounds, "goes_on", "last", "inner"]
    assert "3 calls" in next(
        line for line in tedd.draw(timed).text.splitlines() if "goes_on =" in line
    )


def test_a_later_pass_that_reorders_equal_calls_leaves_them_unmatched(timed):
    from tedd.analysis.running.matching import Heard, nodes_of_calls

    heard = [Heard("call", call.kernel) for call in timed.calls]
    assert all(nodes_of_calls(timed.graph, heard))
    assert not any(nodes_of_calls(timed.graph, heard[::-1]))


def test_random_indices_are_in_range_and_divisors_are_not_zero(tmp_path):
    def keep(x, out):
        np.save(tmp_path / "seen.npy", x.numpy())

    calling_out("test.keep", keep)

    def body(emit, ids, divisor):
        rows = emit(op.take(relax.const(np.arange(50), "int64"), op.astype(ids, "int32"), axis=0))
        quotient = emit(op.floor_divide(op.multiply(rows, rows), divisor))
        kept = relax.call_dps_packed("test.keep", [rows], type_of(ids))
        return relax.Tuple([emit(kept), quotient])

    inputs = [tensor(name, (500,), "int64") for name in ("ids", "divisor")]
    assert profile(model(inputs, body)).error is None
    assert set(np.load(tmp_path / "seen.npy")) == set(range(50))


@pytest.mark.parametrize(
    ("act", "told"),
    [
        (lambda *_: os.kill(os.getpid(), signal.SIGSEGV), "crashed (Segmentation fault)"),
        (lambda *_: time.sleep(600), "was stopped (no answer in 4 s)"),
        (lambda *_: {}["lost"], "raised an error"),
    ],
    ids=["crash", "hang", "error"],
)
def test_a_failing_program_is_a_result(act, told, tmp_path):
    timed = profile(calling_out("test.act", act), timeout=4 if "stopped" in told else None)
    assert told in timed.error and timed.error.endswith("was test.act, for second.")
    assert (timed.seconds, timed.calls) == (None, ())
    timed.save(tmp_path / "failed.json")
    assert str(tedd.load(tmp_path / "failed.json")) == str(timed)


USED_THREADS = """
import numpy as np, tvm, tedd
from tvm import relax
from tests.cases.runnable import block, mlp, s_tir

sch = s_tir.Schedule(relax.transform.LegalizeOps()(mlp()))
sch.work_on("matmul")
sch.parallel(sch.get_loops(block(sch, "matmul"))[0])
machine = relax.VirtualMachine(relax.build(sch.mod, "llvm"), tvm.cpu())
machine["main"]((getattr(tvm.runtime, "tensor", None) or tvm.nd.array)(np.ones((4, 8), "float32")))
print(len(tedd.profile(sch.mod, runs=1, timeout=60).calls))

# As for a GPU, whose driver does not survive a fork.
from tedd.recording.running import profiling
profiling.is_cpu = lambda target: False
print(len(tedd.profile(sch.mod, runs=1, timeout=60).calls))
"""


@needs_json
def test_after_the_user_has_run_it_on_several_threads_in_a_script_with_no_guard(tmp_path):
    (tmp_path / "script.py").write_text(USED_THREADS)
    environment = {**os.environ, "TVM_NUM_THREADS": "2", "PYTHONPATH": str(ROOT)}
    command = [sys.executable, tmp_path / "script.py"]
    assert subprocess.check_output(command, env=environment, text=True) == "6\n6\n"


@pytest.mark.parametrize(
    ("inputs", "options", "told"),
    [
        ([np.ones((4, 9))], {}, r"shape \[4, 9\] was given for x: float32\[4, 8\]"),
        ([np.ones((4, 8))] * 2, {}, "too many"),
        ([{"y": 1}], {}, "no input named y"),
        (["llvm"], {}, "str was given for x"),
        ([], {"sizes": {"n": 1}}, "names n, which it does not have"),
        ([], {"target": "nothing"}, "not one that this TVM takes"),
        ([], {"pipeline": "fast"}, "choose from default, zero"),
        ([], {"timeout": 0}, "no time limit"),
    ],
)
def test_refusals(inputs, options, told):
    with pytest.raises(tedd.TeddError, match=told):
        profile(mlp(), *inputs, **options)


def test_a_run_on_a_device_is_refused_where_tvm_cannot_pickle(monkeypatch):
    if not TENSORIZE_CRASHES:
        monkeypatch.setattr("tedd.readers.versions.writing_json_crashes", lambda: True)
    monkeypatch.setattr("tedd.recording.running.profiling.is_cpu", lambda target: False)
    with pytest.raises(tedd.TeddError, match=r"on a device .* pip install 'apache-tvm-ffi=="):
        profile(mlp())


def test_runs_that_wait_for_a_cpu_say_so():
    timed = profile(calling_out("test.nap", lambda *_: time.sleep(0.2)))
    assert timed.notes[-1].startswith("The runs had a CPU for only")


def test_what_cannot_be_run_is_refused():
    with pytest.raises(tedd.TeddError, match="holds its weights"):
        profile(tedd.snapshot(mlp()))
    with pytest.raises(tedd.TeddError, match=r"cannot build it for llvm: .*no such luck"):
        profile(mlp(), pipeline=lambda module: int("no such luck"))


def test_it_is_saved_whole(timed, tmp_path):
    timed.save(tmp_path / "timed.json")
    assert violations(json.loads(timed.to_json())) == []
    loaded = tedd.load(tmp_path / "timed.json")
    assert loaded == timed and tedd.draw(loaded).dot == tedd.draw(timed).dot


def test_a_trace_around_it_hears_nothing():
    module = model([tensor("x", (8,))], lambda emit, x: op.add(x, weight(8)))
    with tedd.Trace() as trace:
        profile(module)
    assert trace.steps == []


def relay_branches():
    from tvm import relay

    x, y = (relay.var(name, shape=(4, 4)) for name in "xy")
    of_x, of_y = relay.nn.softmax(x), relay.nn.softmax(y)
    flat = relay.reshape(relay.nn.softmax(relay.nn.dense(of_y, of_x)), (16,))
    return tvm.IRModule.from_expr(relay.Function([x, y], flat))


@pytest.mark.te
def test_relay_calls_are_wired_as_the_executors_are():
    from tvm import relay

    timed = profile(relay_branches())
    plan = json.loads(relay.build(relay_branches(), "llvm").get_graph_json())["nodes"]
    called = [n for n in plan if n["op"] == "tvm_op" and n["attrs"]["func_name"] != "__nop"]
    names = {node["name"]: call.node for node, call in zip(called, timed.calls, strict=True)}
    for node, call in zip(called, timed.calls, strict=True):
        sources = [plan[source]["name"] for source, *_ in node["inputs"]]
        operands = [timed.graph.nodes[n].name for n in timed.graph.find(call.node).inputs]
        assert operands == [names.get(each, each) for each in sources]
        assert timed.graph.kernel(call.node).function == call.kernel == node["attrs"]["func_name"]
    assert timed.peak_bytes == 3 * 64


@pytest.mark.te
def test_arithmetic_on_vectors_counts_each_lane():
    from tvm import relay

    x, y = (relay.var(name, shape=(16, 16)) for name in "xy")
    (call,) = profile(tvm.IRModule.from_expr(relay.nn.dense(x, y))).calls
    assert call.operations == 2 * 16**3


def test_an_integer_that_its_input_cannot_hold_is_refused():
    module = model([tensor("x", (2,), "int8")], lambda emit, x: op.negative(x))
    with pytest.raises(tedd.TeddError, match=r"x: int8\[2\] cannot hold"):
        profile(module, [300, 1])


@pytest.mark.te
def test_relay_with_branches_matches_only_what_is_certain():
    from tvm import relay

    x, go = relay.var("x", shape=(relay.Any(), 4)), relay.var("go", shape=(), dtype="bool")
    body = relay.If(go, relay.nn.softmax(relay.exp(x)), relay.nn.softmax(relay.sqrt(x)))
    module = tvm.IRModule.from_expr(relay.Function([go, x], body))
    with pytest.raises(tedd.TeddError, match=r"shape of x: float32\[\?, 4\]"):
        profile(module)
    timed = profile(module, False, sizes={"x": (3, 4)})
    found = {kernel: node for node, kernel in pairs(timed) if "shape" not in kernel}
    assert [part.op for part in timed.graph.parts(found["vm_mod_fused_sqrt"])] == ["sqrt"]
    assert found["vm_mod_fused_nn_softmax"] is None


@needs_json
def test_the_command(tmp_path, capfd, monkeypatch):
    from tedd.cli import main

    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.json").write_text(tvm.ir.save_json(symbolic()))
    np.savez("x.npz", x=np.ones((3, 4)))
    assert main(["profile", "model.json"]) == 2
    assert "--sizes n=1,m=1" in capfd.readouterr().err
    options = ["--inputs", "x.npz", "--sizes", "m=2", "--runs", "1"]
    assert main(["profile", "model.json", *options, "-o", "timed.json"]) == 0
    assert tedd.load("timed.json").notes[1] == "Sizes: n = 3, m = 2."
    if HAS_TE:
        (tmp_path / "model.txt").write_text(relay_branches().astext())
        assert main(["profile", "model.txt", "--runs", "1"]) == 0
        assert "fused_nn_softmax" in capfd.readouterr().out
