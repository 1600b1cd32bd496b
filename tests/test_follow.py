import pytest

from tests.support import OTHER_TVM

tvm = pytest.importorskip("tvm", reason=OTHER_TVM)

import json

import numpy as np
from tvm import relax, te

import tedd
from tedd.analysis.trace.lives import Lives
from tedd.analysis.trace.outline import Outline
from tedd.cli import main
from tests.cases import tensorir
from tests.cases.followed import compiled_for_cuda, mlp


def names(trace):
    return [step.name.rpartition(".")[2] for step in trace.steps]


def in_order(wanted, found):
    rest = iter(found)
    return all(each in rest for each in wanted)


@pytest.fixture(scope="module")
def trace():
    return compiled_for_cuda()


@pytest.mark.current
@pytest.mark.parametrize("name", ["relu1", "fused_matmul_add_relu", "fused_matmul_add_relu_kernel"])
def test_a_life_runs_from_the_import_to_the_cuda(trace, name):
    life = trace.follow(name)
    stages = [
        "LegalizeOps",
        "FuseOps",
        "ApplyDefaultSchedule",
        "bind",
        "SplitHostDevice",
        "codegen",
    ]
    assert in_order(stages, names(life))
    assert {name for step in life.steps for name in step.after.digests} <= {
        *("forward", "main", "matmul", "add", "relu"),
        *("fused_matmul_add_relu", "fused_matmul_add_relu_kernel"),
    }
    assert not any("rewrote it together" in note for note in life.notes)
    (cuda,) = (step.code for step in life.steps if step.arguments == "cuda")
    assert cuda.count("__global__") == 1 and "fused_matmul_add_relu_kernel(" in cuda
    assert {step.subject for step in life.steps if step.kind == "primitive"} == {
        step.subject for step in trace.steps if step.subject.endswith("(fused_matmul_add_relu)")
    }
    assert [trace.steps[step.number].name for step in life.steps] == [s.name for s in life.steps]


@pytest.mark.current
def test_bytecode_is_made_of_the_model_and_not_of_its_kernels(trace):
    def generated(name):
        return [step.arguments for step in trace.follow(name).steps if step.kind == "codegen"]

    assert generated("fused_matmul_add_relu") == ["cuda", "llvm"]
    assert generated("forward") == ["bytecode"]


@pytest.mark.current
def test_only_the_steps_that_touch_it(trace):
    assert "LowerThreadAllreduce" in names(trace.follow("nn.softmax"))
    life = trace.follow("relu1")
    assert "LowerThreadAllreduce" not in names(life)
    assert [change.message for change in life.steps[0].changes] == [
        "forward: relu lowered to call_tir relu",
        "relu: function added",
    ]
    # The kernel `matmul` is shared, and then left unused. Its removal is no part of this op's life.
    assert "DeadCodeElimination" not in names(trace.follow("forward.matmul"))


@pytest.mark.current
@pytest.mark.parametrize(
    ("op", "bias"), [("add", "a.bias"), ("add1", "b.bias"), ("add2", "c.bias")]
)
def test_equal_layers_are_never_mistaken_for_each_other(trace, op, bias):
    places = Lives(Outline(trace.steps)).named(f"forward.{op}").places
    assert len(places) > 8
    for edition, nodes in places.items():
        read = {each.name for n in nodes for each in edition.graph.parents(edition.graph.nodes[n])}
        assert {name for name in read if name.endswith("bias")} == {bias}


@pytest.mark.current
def test_a_saved_trace_and_a_saved_life_give_the_same(trace, tmp_path, capsys):
    life = trace.follow("nn.softmax")
    trace.save(whole := tmp_path / "whole.json")
    life.save(part := tmp_path / "part.json")
    assert main(["draw", str(whole), "--follow", "nn.softmax"]) == 0
    assert capsys.readouterr().out == f"{life}\n" == f"{tedd.load(part)}\n"


@pytest.mark.current
def test_a_name_is_never_guessed(trace):
    with pytest.raises(tedd.TeddError, match=r"2 ops are a nn\.relu; follow one of .*relu1"):
        trace.follow("nn.relu")
    with pytest.raises(tedd.TeddError, match=r"no function or op named 'sofmax'; try softmax"):
        trace.follow("sofmax")
    assert (
        "An op is called matmul1 too: follow it as forward.matmul1."
        in trace.follow("matmul1").notes
    )


@pytest.mark.tvm
def test_a_name_that_a_pass_gives_to_another_op_is_told():
    builder = relax.BlockBuilder()
    x = mlp()["forward"].params[0]
    with builder.function("main", [x]):
        with builder.dataflow():
            for _ in range(2):
                x = builder.emit(relax.op.nn.softmax(relax.op.exp(relax.op.negative(x))))
            result = builder.emit_output(x)
        builder.emit_func_output(result)
    with tedd.Trace() as trace:
        relax.get_pipeline("zero")(builder.get())
    first, second = (trace.follow(name).notes for name in ("lv", "lv1"))
    assert len(first) == 1 and second[0].startswith("Following lv1, the exp in main")
    assert "another op, the fused_" in second[1]


@pytest.mark.tvm
def test_a_kernel_is_followed_through_a_schedule_and_a_new_name():
    with tedd.Trace() as trace:
        module = relax.transform.LegalizeOps()(mlp())
        sch = tensorir.Schedule(module["relu"])
        sch.split(sch.get_loops("compute")[1], [None, 16])
        other = tensorir.Schedule(module["add"])
        other.parallel(other.get_loops("T_add")[0])
        trace.add(tvm.IRModule({"rectify": sch.mod["main"]}), "renamed")
    for name in ("relu", "rectify", "relu1"):
        assert names(trace.follow(name)) == ["LegalizeOps", "split", "renamed"]


@pytest.mark.tvm
def test_equal_kernels_each_keep_their_own_schedule(tmp_path):
    def kernel():
        a = te.placeholder((64,), name="A")
        return te.create_prim_func([a, te.compute((64,), lambda i: a[i] + 1, name="B")])

    scheduled, called = {}, ("one", "two", "three")
    module = tvm.IRModule({name: kernel().without_attr("global_symbol") for name in called})
    with tedd.Trace() as trace:
        relax.transform.AnnotateTIROpPattern()(module)
        for name in called:
            sch = tensorir.Schedule(module[name])
            sch.parallel(sch.get_loops("B")[0])
            scheduled[name] = sch.mod["main"]
        relax.transform.AnnotateTIROpPattern()(tvm.IRModule(scheduled))
    trace.save(tmp_path / "trace.json")
    for each in (trace, tedd.load(tmp_path / "trace.json")):
        for number, name in enumerate(called, 1):
            steps = each.follow(name).steps
            subjects = [step.subject for step in steps if step.kind == "primitive"]
            assert subjects == [f"schedule {number} ({name})"]
            assert [list(step.after.digests) for step in steps[::2]] == [[name]] * 2


@pytest.mark.tvm
def test_the_finding_stays_with_its_step():
    a = te.placeholder((4096,), name="A")
    b = te.compute((4096,), lambda i: a[i] + 1, name="B")
    funcs = {name: te.create_prim_func([a, b]) for name in ("wide", "narrow")}
    sch = tensorir.Schedule(tvm.IRModule(funcs))
    with tedd.Trace("cuda") as trace:
        for name, threads in (("narrow", 64), ("wide", 2048)):
            sch.work_on(name)
            outer, inner = sch.split(sch.get_loops("B")[0], [None, threads])
            sch.bind(outer, "blockIdx.x")
            sch.bind(inner, "threadIdx.x")
    for name, last in (("wide", ["too-many-threads"]), ("narrow", [])):
        life = trace.follow(name)
        assert [[each.code for each in step.findings] for step in life.steps] == [[], [], last]


@pytest.mark.te
def test_a_relay_op_is_followed_into_its_schedule():
    from tvm import relay

    x = data = relay.var("x", shape=(4, 32))
    for _ in range(2):
        x = relay.nn.relu(relay.nn.dense(x, relay.const(np.ones((32, 32), "float32"))))
    with tedd.Trace() as trace:
        relay.build(relay.Function([data], relay.nn.softmax(x)), "llvm")
    for op, stage, other in (
        ("dense_1", "T_relu", "softmax"),
        ("softmax", "T_softmax_norm", "relu"),
    ):
        life = trace.follow(op)
        assert in_order(["FuseOps", "LowerTE", "parallel", "MakePackedAPI", "codegen"], names(life))
        (subject,) = {step.subject for step in life.steps if step.kind == "primitive"}
        assert subject.endswith(f"({stage})")
        assert not any(other in name for step in life.steps for name in step.after.digests)


@pytest.mark.te
def test_a_name_is_the_models_before_it_is_that_of_a_passing_copy():
    from tvm import relay

    x, w, b = relay.var("x", shape=(1, 4, 8, 8)), relay.var("w"), relay.var("b", shape=(4,))
    conv = relay.nn.conv2d(x, w, channels=4, kernel_size=(1, 1))
    module = tvm.IRModule.from_expr(relay.nn.batch_norm(conv, b, b, b, b)[0])
    with tedd.Trace() as trace, tvm.transform.PassContext(opt_level=3):
        relay.optimize(module, "llvm")
    life = trace.follow("sqrt")
    assert life.notes[0].startswith("Following sqrt, the sqrt in main")
    assert "SimplifyInference" in names(life)


@pytest.mark.tvm
def test_an_op_that_is_removed_says_where_it_ends():
    with tedd.Trace() as trace:
        module = mlp()
        weights = {"a.weight": np.ones((64, 64), "float32")}
        module = relax.transform.BindParams("forward", weights)(module)
        relax.transform.LegalizeOps()(relax.transform.FoldConstant()(module))
    life = trace.follow("permute_dims")
    assert "LegalizeOps" not in names(life)
    assert any(note.startswith("Nothing stands for it in forward from step") for note in life.notes)
    assert json.loads(life.to_json())["notes"] == life.notes
