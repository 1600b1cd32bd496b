"""Faults planted in real passes and primitives, and sound traces in which none may be found."""

import json
import math
import os
import random
import signal
import sys
import time

import pytest

import tedd
from tedd.errors import PartlyComparedWarning
from tests.command.support import Command
from tests.support import ROOT
from tests.test_formats import violations

tvm = pytest.importorskip("tvm")
import numpy as np
from tvm import relax, te

from tests.cases.runnable import (
    block,
    calling_out,
    is_call,
    matmul,
    mlp,
    model,
    op,
    relax_pass,
    s_tir,
    scaled_stores,
    schedule,
    size,
    spoiling,
    tensor,
    tir,
    type_of,
    weight,
    with_replaced,
)

pytestmark = [
    pytest.mark.tvm,
    pytest.mark.filterwarnings("error::tedd.errors.PartlyComparedWarning"),
]
passes = relax.transform
AFTER_LEGALIZING = (
    "AnnotateTIROpPattern FoldConstant FuseOps FuseTIR RewriteDataflowReshape ToNonDataflow "
    "RemovePurityChecking CallTIRRewrite StaticPlanBlockMemory LowerAllocTensor KillAfterLastUse "
    "LowerRuntimeBuiltin VMShapeLower AttachGlobalSymbol"
)


def traced(module, *steps):
    with tedd.Trace() as trace:
        tvm.transform.Sequential(steps)(module)
    return trace


def subtracting():
    """The second add becomes a subtraction."""
    seen = []

    def rewrite(call):
        seen.extend([call] * is_call(call, "add"))
        return op.subtract(*call.args) if is_call(call, "add") and len(seen) == 2 else None

    return relax_pass("Subtract", rewrite)


def test_a_pass_its_line_the_error_and_the_op(tmp_path):
    trace = traced(mlp(), subtracting(), passes.LegalizeOps(), passes.FuseOps())
    x = np.ones((4, 8), "float32")
    found = tedd.bisect(trace, x)
    assert (found.step.name, found.node, found.step) == ("Subtract", "biased1", trace.steps[1])
    assert "test_bisect.py:" in found.message and "biased1 (subtract)" in found.message
    found.save(tmp_path / "found.json")
    loaded = tedd.load(tmp_path / "found.json")
    assert (str(loaded), loaded.error) == (str(found), found.error)
    assert violations(json.loads(found.to_json())) == []


def test_the_error_is_the_largest_difference_and_tolerances_can_be_set():
    module = model([tensor("x", (3,))], lambda emit, x: op.negative(x))
    trace = traced(module, passes.LegalizeOps(), spoiling("negative", 1.001))
    x = np.array([1, 8, 2], "float32")
    assert tedd.bisect(trace, x).error == pytest.approx(0.008, rel=1e-3)
    assert tedd.bisect(trace, x, rtol=0.002) is None
    assert tedd.bisect(trace, x, rtol=0, atol=0.01) is None


@pytest.mark.parametrize("seed", range(3))
def test_a_fault_in_a_random_pass(seed):
    steps = [getattr(passes, name)() for name in AFTER_LEGALIZING.split()]
    steps.insert(random.Random(seed).randrange(len(steps)), spoiling("tanh"))
    trace = traced(mlp(), passes.LegalizeOps(), *steps)
    found = tedd.bisect(trace)
    assert found.step.name == "Spoil" and len(found.suspects) == 1
    assert "tanh" in found.message.rpartition("The first op")[2]
    assert found.builds <= 4 + math.ceil(math.log2(len(steps)))


def test_a_whole_build_is_compared_to_its_end_and_has_no_fault():
    with tedd.Trace() as trace:
        relax.build(relax.get_pipeline("zero")(mlp(size("n"))), "llvm")
    assert tedd.bisect(trace) is None


def test_a_fault_in_the_lowering_of_a_models_kernels(monkeypatch):
    home = tvm.tirx.transform if hasattr(tvm, "tirx") else None
    options = {}
    if home:
        unroll = home.UnrollLoop
        monkeypatch.setattr(
            home, "UnrollLoop", lambda: tvm.transform.Sequential([unroll(), spoiling("add")])
        )
    else:
        options = {"tir.add_lower_pass": [(2, spoiling("add"))]}
    with tedd.Trace() as trace, tvm.transform.PassContext(config=options):
        relax.build(mlp(), "llvm")
    monkeypatch.undo()
    found = tedd.bisect(trace)
    assert (found.step.name, found.node) == ("Spoil", "biased0")


def with_weights():
    inputs = [tensor("x", (4, 8)), tensor("w", (8, 8))]
    return model(inputs, lambda emit, x, w: op.tanh(emit(op.matmul(x, w), "product")))


def test_a_pass_that_binds_weights_is_not_blamed():
    w = np.eye(8, dtype="float32")
    steps = passes.LegalizeOps(), passes.BindParams("main", {"w": w}), passes.FuseOps()
    trace = traced(with_weights(), *steps, passes.AnnotateTIROpPattern())
    with pytest.warns(
        PartlyComparedWarning, match=r"BindParams\) was not compared: it changes what"
    ):
        assert tedd.bisect(trace) is None
    assert tedd.bisect(trace, params={"w": w}) is None
    assert tedd.bisect(traced(with_weights(), *steps, spoiling("matmul"))).node == "product"


def test_another_layout_is_neither_blamed_nor_taken_for_the_first_op():
    def body(emit, x):
        y = emit(op.nn.conv2d(x, weight(4, 3, 3, 3)), "conv")
        return op.tanh(emit(op.nn.relu(y), "active"))

    module = model([tensor("x", (1, 3, 6, 6))], body)
    layout = passes.ConvertLayout({"relax.nn.conv2d": ["NHWC", "OHWI"]})
    found = tedd.bisect(traced(module, layout, passes.LegalizeOps(), spoiling("relu")))
    assert found.step.name == "Spoil" and "relu" in found.message


def test_the_first_op_is_found_past_one_that_works_in_place():
    steps = passes.DataflowUseInplaceCalls(), passes.LegalizeOps(), spoiling("tanh")
    assert tedd.bisect(traced(mlp(), *steps)).node == "active0"


def restoring(kernel, change):
    """A pass that puts `change(store)`, a value and its indices, for the kernel's stores."""

    def apply(module, context):
        module, func = module.clone(), module[kernel]
        body = with_replaced(
            func.body, "BufferStore", lambda s: tir.BufferStore(s.buffer, *change(s))
        )
        module[kernel] = func.with_body(body)
        return module

    return tvm.transform.module_pass(apply, opt_level=0)


def test_the_first_op_may_be_wrong_in_any_of_its_results():
    def body(emit, x):
        return op.exp(emit(op.split(x, 2, axis=1), "halves")[0])

    def first_doubled(store):
        return store.value * (1 if store.buffer.name.endswith("_1") else 2), store.indices

    module = model([tensor("x", (4, 8))], body)
    trace = traced(module, passes.LegalizeOps(), restoring("split", first_doubled))
    assert tedd.bisect(trace).node == "halves"


def one_element_off(store):
    is_it = tir.all(store.indices[0] == 9, store.indices[1] == 3)
    return store.value + tir.Select(is_it, 0.002, 0.0), store.indices


@pytest.mark.parametrize(
    "change", [one_element_off, lambda s: (s.value, [s.indices[0], 7 - s.indices[1]])]
)
def test_the_first_op_may_be_wrong_in_a_small_part_of_a_large_value(change):
    module = model([tensor("x", (1 << 16, 8))], lambda emit, x: op.exp(emit(op.sin(x), "first")))
    trace = traced(module, passes.LegalizeOps(), restoring("tir_sin", change))
    assert tedd.bisect(trace).node == "first"


@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_rounding_that_tips_a_whole_number_is_no_fault(dtype):
    def body(emit, x):
        product = op.matmul(op.matmul(x, weight(64, 64)), weight(64, 32, seed=2))
        return op.astype(op.round(op.multiply(product, relax.const(1000.0))), dtype)

    module = model([tensor("x", (1024, 64))], body)
    trace = traced(module, passes.AdjustMatmulOrder())
    assert tedd.bisect(trace) is None
    assert tedd.bisect(trace, rtol=0).step.name == "AdjustMatmulOrder"
    floor = relax_pass("Floor", lambda c: op.floor(c.args[0]) if is_call(c, "round") else None)
    assert tedd.bisect(traced(module, passes.AdjustMatmulOrder(), floor)).step.name == "Floor"


@pytest.mark.parametrize(
    ("dtype", "rows", "wrong"),
    [
        ("int8", 8, lambda call: call.args[0]),
        ("float32", 8, lambda call: op.astype(call, "float16")),
        ("float16", 30_000, lambda call: op.multiply(call, relax.const(1.1, "float16"))),
    ],
    ids=["negative integers", "a coarser result", "a large table"],
)
def test_faults_that_inputs_or_tolerances_might_hide(dtype, rows, wrong):
    inputs = [tensor("table", (rows, 64), dtype), tensor("ids", (4,), "int64")]
    module = model(inputs, lambda emit, table, ids: op.nn.relu(op.take(table, ids, axis=0)))
    fault = relax_pass("Fault", lambda call: wrong(call) if is_call(call, "nn.relu") else None)
    assert tedd.bisect(traced(module, fault)).step.name == "Fault"


@pytest.mark.parametrize("rtol", [None, 1e-3])
def test_a_mask_that_makes_most_elements_huge_hides_no_fault(rtol):
    mask = relax.const(np.triu(np.full((16, 16), -1e9, "float32"), -3))
    module = model([tensor("x", (16, 16))], lambda emit, x: op.add(op.exp(x), mask))
    fault = relax_pass("Fault", lambda call: op.sin(call.args[0]) if is_call(call, "exp") else None)
    assert tedd.bisect(traced(module, fault), rtol=rtol).step.name == "Fault"


def test_a_long_sum_is_held_to_the_precision_of_its_accumulator():
    inputs = [tensor("x", (1, 4096), "float16"), tensor("w", (4096, 16), "float16")]
    module = model(inputs, lambda emit, x, w: op.matmul(x, w, out_dtype="float32"))
    larger = relax_pass("Larger", lambda call: op.multiply(call, relax.const(1.1)))
    assert tedd.bisect(traced(module, larger)).step.name == "Larger"

    a, k = te.placeholder((16, 4096), "float16", "A"), te.reduce_axis((0, 4096), "k")
    sch = schedule(a, te.compute((16,), lambda i: te.sum(a[i, k].astype("float32"), k), "S"))
    with tedd.Trace() as trace:
        sch.rfactor(sch.split(sch.get_loops(block(sch, "S"))[1], [None, 64])[1], 0)
        spoiling("main", 1.001)(sch.mod)
    assert tedd.bisect(trace).step.name == "Spoil"


def test_versions_that_cannot_be_built_leave_a_range():
    def hide(call):
        is_tanh = is_call(call, "tanh")
        return (
            relax.call_dps_packed("test.missing", [call.args[0]], type_of(call))
            if is_tanh
            else None
        )

    def bring_back(call):
        return op.sigmoid(call.args[1][0]) if is_call(call, "call_dps_packed") else None

    steps = relax_pass("Hide", hide), relax_pass("BringBack", bring_back)
    trace = traced(mlp(), *steps, passes.LegalizeOps())
    found = tedd.bisect(trace)
    assert [trace.steps[n].name for n in found.suspects] == ["Hide", "BringBack"]
    assert "from 1, Hide" in found.message and found.node == "active0"
    with pytest.raises(tedd.TeddError, match=r"no two versions could be compared.*test\.missing"):
        tedd.bisect(traced(mlp(), steps[0]))


@pytest.mark.parametrize(
    ("act", "told"),
    [
        (lambda *_: os.kill(os.getpid(), signal.SIGSEGV), "crashed"),
        (lambda *_: time.sleep(600), "was stopped"),
    ],
    ids=["crash", "hang"],
)
def test_a_version_that_crashes_or_hangs_differs(act, told):
    calling_out("test.act", act)
    module = model([tensor("x", (4,))], lambda emit, x: emit(op.exp(x), "only"))
    fatal = relax_pass(
        "Fatal", lambda call: relax.call_dps_packed("test.act", call.args[0], type_of(call))
    )
    found = tedd.bisect(traced(module, fatal), timeout=3 if "stopped" in told else None)
    assert (found.step.name, found.node, found.error) == ("Fatal", "only", None)
    assert f"its run {told}" in found.message


def test_two_pipelines_over_one_model():
    module = mlp()
    with tedd.Trace() as trace:
        passes.LegalizeOps()(subtracting()(module))
        passes.LegalizeOps()(module)
    assert tedd.bisect(trace).step.name == "Subtract"


def test_an_edit_between_steps_blames_neither():
    with tedd.Trace() as trace:
        module = passes.LegalizeOps()(mlp())
        module["add"] = scaled_stores(module["add"], 2.0)
        passes.AnnotateTIROpPattern()(module)
    found = tedd.bisect(trace)
    assert (found.step, found.node) == (None, "biased0")
    assert found.message.startswith("An edit that was not recorded, before step")


def test_the_order_of_a_long_sum_is_no_fault():
    """Its terms cancel, so the rounding is as large as the result."""
    a, k = te.placeholder((1 << 16,), name="A"), te.reduce_axis((0, 1 << 16), "k")
    sch = schedule(a, te.compute((1,), lambda _: te.sum(a[k], k), "S"))
    with tedd.Trace() as trace:
        sch.rfactor(sch.split(sch.get_loops(block(sch, "S"))[1], [None, 64])[1], 0)
    x = np.random.default_rng(0).random(1 << 16, np.float32)
    for values in (x, x - x.mean()):
        assert tedd.bisect(trace, values) is None
        assert tedd.bisect(trace, values, rtol=0).step.name == "rfactor"


@pytest.mark.parametrize("at", [None, *random.Random(0).sample(range(12), 2)])
def test_a_fault_in_a_random_tensorir_primitive(at):
    a, b, _, d = matmul(64)
    sch = schedule(a, b, d)
    with tedd.Trace() as trace:
        i, j, _ = sch.get_loops(block(sch, "C"))
        for n in range(12):
            if n == at:
                sch.unsafe_set_dtype(block(sch, "C"), 0, "float16")
            i = sch.fuse(*sch.split(i, [None, 2])) if n % 2 else i
            j = j if n % 2 else sch.split(j, [None, 2])[0]
    found = tedd.bisect(trace)
    assert (found and found.step.name) == (None if at is None else "unsafe_set_dtype")
    assert not found or (
        found.builds <= 2 + math.ceil(math.log2(len(trace.steps))) and found.node is None
    )


def test_a_parameter_that_is_transposed_is_not_blamed():
    a, b, _, d = matmul()
    sch = schedule(a, b, d)
    with tedd.Trace() as trace:
        sch.transform_layout(block(sch, "C"), ("write", 0), lambda i, j: (j, i))
        sch.transform_layout(block(sch, "C"), ("read", 1), lambda i, j: (j, i))
        sch.split(sch.get_loops(block(sch, "C"))[0], [None, 4])
    with pytest.warns(PartlyComparedWarning, match=r"^Step 1 \(transform_layout\) was not"):
        assert tedd.bisect(trace) is None


def test_a_primitive_inside_a_pass():
    @tvm.transform.module_pass(opt_level=0)
    def schedule_all(module, context):
        sch = s_tir.Schedule(module["softmax"])
        sch.split(sch.get_loops(block(sch, "T_softmax_exp"))[1], [None, 4])
        sch.unsafe_set_dtype(block(sch, "T_softmax_exp"), 0, "float16")
        module["softmax"] = sch.mod["main"]
        return module

    module = model([tensor("x", (4, 8))], lambda emit, x: emit(op.nn.softmax(x), "odds"))
    found = tedd.bisect(traced(module, passes.LegalizeOps(), schedule_all))
    assert (found.step.name, found.node) == ("unsafe_set_dtype", "odds")


def test_a_schedule_for_a_gpu_is_compared_until_it_is_bound():
    a, b, _, d = matmul()
    sch = schedule(a, b, d)
    with tedd.Trace() as trace:
        outer, _ = sch.split(sch.get_loops(block(sch, "D"))[0], [None, 4])
        sch.bind(outer, "blockIdx.x")
    with pytest.warns(PartlyComparedWarning, match=r"1 \(bind\) was not compared: .* for a GPU"):
        assert tedd.bisect(trace) is None


@pytest.mark.te
@pytest.mark.parametrize("at", [None, 0, 3])
def test_a_te_schedule_and_its_lowering(at):
    a, b, c, d = matmul(20 if at else te.var("n"))
    s = te.create_schedule(d.op)
    with tedd.Trace() as trace:
        i, j = d.op.axis
        for n in range(4 if at else 1):
            if n == at:
                s[d].set_store_predicate(d.op.axis[1].var < 9)
            i, _ = s[d].split(i, 2)
        s[c].compute_at(s[d], j)
        tvm.build(s, [b, a, d])
    found = (
        tedd.bisect(trace) if at != 3 else tedd.bisect(trace, np.ones((16, 20)), np.ones((20, 16)))
    )
    assert (found and found.step.name) == (None if at is None else "set_store_predicate")
    assert at != 3 or "D differs in 220 of 400 elements" in found.message


def relay_net():
    from tvm import relay

    rng = np.random.default_rng(0)
    x = relay.var("x", shape=(1, 4, 6, 6))
    w, *norm = (
        relay.const(rng.uniform(0.1, 1, s).astype("float32")) for s in [(4, 4, 3, 3), *[4] * 4]
    )
    y = relay.nn.batch_norm(relay.nn.conv2d(x, w, channels=4, kernel_size=(3, 3)), *norm)[0]
    return relay, tvm.IRModule.from_expr(relay.tanh(relay.nn.relu(y) * relay.const(0.1)))


@pytest.mark.te
def test_relay_passes():
    relay, module = relay_net()

    class Leaky(relay.ExprMutator):
        def visit_call(self, call):
            call = super().visit_call(call)
            return relay.nn.leaky_relu(call.args[0], 0.1) if call.op.name == "nn.relu" else call

    leak = relay.transform.function_pass(lambda f, *_: Leaky().visit(f), opt_level=0, name="Leak")
    with tedd.Trace() as trace, tvm.transform.PassContext(opt_level=3):
        simple = tvm.transform.Sequential([relay.transform.SimplifyInference(), leak])(module)
        relay.build(simple, "llvm")
    found = tedd.bisect(trace)
    assert (found.step.name, found.node) == ("Leak", "leaky_relu")


@pytest.mark.te
@pytest.mark.parametrize("spoils", [False, True])
def test_a_whole_relay_build(spoils):
    relay, module = relay_net()
    options = {"tir.add_lower_pass": [(1, spoiling("conv"))]} if spoils else {}
    with tedd.Trace() as trace, tvm.transform.PassContext(opt_level=3, config=options):
        relay.build(module, "llvm")
    found = tedd.bisect(trace)
    assert (found and found.step.name) == ("Spoil" if spoils else None)


def test_refusals(tmp_path):
    trace = traced(mlp(), passes.LegalizeOps())
    trace.save(tmp_path / "trace.json")
    for given, options, told in [
        ([tedd.load(tmp_path / "trace.json")], {}, "a saved trace has no weights"),
        ([tmp_path / "trace.json"], {}, "a saved trace has no weights"),
        ([mlp()], {}, "cannot bisect an object of type IRModule"),
        ([tedd.Trace()], {}, "has no steps"),
        ([trace, np.ones(3)], {}, r"shape \[3\] was given for x"),
        ([trace], {"rtol": -1}, "no tolerance"),
        ([trace], {"function": "other"}, "choose from main"),
    ]:
        with pytest.raises(tedd.TeddError, match=told):
            tedd.bisect(*given, **options)


SCRIPT = """
import sys
from tests.cases.runnable import mlp, relax, spoiling

module = relax.transform.LegalizeOps()(mlp())
module = spoiling("add", float(sys.argv[1]))(module)
"""


def test_the_command(tmp_path):
    (tmp_path / "build.py").write_text(SCRIPT)
    run = Command([sys.executable, "-m", "tedd"], tmp_path, {**os.environ, "PYTHONPATH": str(ROOT)})
    found = run("run", "--bisect", "build.py", "2")
    assert found.returncode == 1 and found.stdout.startswith("Step 1, Spoil at build.py:6, changes")
    assert run.output("run", "build.py", "1.000001", "--bisect").startswith("No step changes the")
