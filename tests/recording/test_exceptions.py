"""The exception that ends a block, those that do not, and code generation."""

import contextlib
import json
import re
import sys

import pytest

from tests.support import OTHER_TVM

tvm = pytest.importorskip("tvm", reason=OTHER_TVM)
pytestmark = pytest.mark.tvm

from tvm import te

import tedd
from tests.analysis.trace.support import build, checked, cuda, doubling, matmul, reloaded
from tests.cases.tensorir import TENSORIZE_CRASHES, Schedule
from tests.recording.hooks.test_passes import a_pass, fail, module
from tests.texts import from_text


def handled(trace):
    return [step.handled for step in trace.steps if step.error]


def test_an_exception_of_the_users_own_is_kept_with_its_line():
    sch, loop = doubling(8)
    with pytest.raises(json.JSONDecodeError) as caught, tedd.Trace() as trace:
        with contextlib.suppress(Exception):
            sch.split(loop, [2, 2])
        json.loads("{")
    assert trace.error is caught.value
    loaded = reloaded(trace)
    assert str(loaded.error) == str(caught.value)
    assert loaded.failure.source.text == 'json.loads("{")'
    assert handled(loaded) == [True]
    assert f"ended at test_exceptions.py:{loaded.failure.source.line}, with JSON" in str(loaded)
    assert [error.code for error in checked(loaded)] == ["exception"]


@pytest.mark.parametrize(("code", "failed"), [(0, False), (None, False), (3, True)])
def test_to_exit_is_an_error_only_with_a_status(code, failed):
    with pytest.raises(SystemExit), tedd.Trace() as trace:
        sys.exit(code)
    assert (trace.error is not None) == failed


def test_only_the_failure_that_left_the_block_is_not_handled():
    sch, loop = doubling(8)

    def work(_):
        with contextlib.suppress(Exception):
            sch.split(loop, [2, 2])
        sch.split(loop, [2, 2])

    mod = module()
    with pytest.raises(Exception, match="product of factors"), tedd.Trace() as trace:
        a_pass("Schedules", work)(mod)
    assert handled(trace) == handled(reloaded(trace)) == [False, True, False]
    assert "step 2 (split" in checked(trace)[0].message
    assert trace.failure.source.file == __file__
    with trace:
        pass
    assert (trace.error, handled(trace)) == (None, [True] * 3)


def test_a_pass_that_catches_one_error_and_raises_another():
    sch, loop = doubling(8)

    def work(mod):
        with contextlib.suppress(Exception):
            sch.split(loop, [2, 2])
        fail(mod)

    mod = module()
    with pytest.raises(ValueError, match="no good"), tedd.Trace() as trace:
        a_pass("Bad", work)(mod)
    assert handled(trace) == [False, True, False]
    assert "no good" in checked(trace)[0].message


def test_an_exception_raised_from_a_steps_is_that_steps():
    sch, loop = doubling(8)
    with pytest.raises(KeyError), tedd.Trace() as trace:
        try:
            sch.split(loop, [2, 2])
        except Exception as error:
            raise KeyError("mine") from error
    assert handled(trace) == [False]
    assert "KeyError: 'mine'" in str(trace)


def test_in_a_file_that_does_not_say_only_the_last_failure_counts():
    mod = module()
    with pytest.raises(ValueError, match="no good"), tedd.Trace() as trace:
        with contextlib.suppress(ValueError):
            a_pass("Caught", fail)(mod)
        tvm.transform.Sequential([a_pass("Bad", fail)])(mod)
    document = json.loads(trace.to_json())
    for step in document["steps"]:
        del step["handled"]
    assert handled(from_text(json.dumps(document), "trace.json")) == [True, False, False]


def test_marks_become_names_and_the_whole_message_is_kept():
    sch = Schedule(te.create_prim_func(list(matmul())))
    i, _, k = sch.get_loops("C")
    with tedd.Trace() as trace:
        for call in (lambda: sch.parallel(k), lambda: sch.fuse(i, k)):
            with contextlib.suppress(Exception):
                call()
    parallel, fuse = reloaded(trace).steps
    assert "with regard to block C because" in parallel.error
    assert "outer loop i is not the parent of the inner loop k" in fuse.error
    assert "for k in range(128):" in fuse.error_in_full


@pytest.mark.skipif(TENSORIZE_CRASHES, reason=OTHER_TVM)
def test_a_refused_tensorize_leads_with_its_cause():
    from tedd.readers.versions import s_tir, tir

    def clearing(dtype):
        zero = tir.const(0, dtype)
        return te.create_prim_func([te.compute((16, 16), lambda y, x: zero, name="cleared")])

    registry = getattr(s_tir, "TensorIntrin", None) or tir.TensorIntrin
    described = Schedule(clearing("float16"))
    registry.register("tedd_clear", *[described.mod["main"]] * 2, override=True)
    sch = Schedule(clearing("float32"))
    with pytest.raises(Exception, match="doesn't match") as caught, tedd.Trace() as trace:
        sch.tensorize(sch.get_loops("cleared")[0], "tedd_clear")
    error = trace.steps[-1].error
    assert error.startswith("ScheduleError: The block cleared_o doesn't match the tensor intrin:")
    assert error.endswith(str(caught.value).strip().splitlines()[-1])
    assert "T.grid" not in error


@pytest.mark.te
def test_relays_diagnostics_are_the_error():
    from tvm import relay

    mod = tvm.IRModule.from_expr(relay.var("x", shape=(3, 4)) + relay.var("y", shape=(5, 6)))
    with pytest.raises(tvm.TVMError), tedd.Trace() as trace, tvm.transform.PassContext():
        relay.transform.InferType()(mod)
    assert trace.steps[-1].error.startswith("DiagnosticError: Incompatible broadcast type")
    assert "Incompatible broadcast type" in str(reloaded(trace).error)
    assert handled(trace) == [False]


def test_code_generation_is_a_step_with_its_source():
    generator = tvm.get_global_func("target.build.c")
    mod = doubling(8)[0].mod
    with tedd.Trace() as trace:
        built = build(mod, "c")
    last = reloaded(trace).steps[-1]
    source = built.mod.inspect_source() if hasattr(built, "mod") else built.get_source()
    assert (last.kind, last.arguments, last.code) == ("codegen", "c", source)
    assert last.subject == trace.steps[0].subject
    assert "lines of code" in str(trace)
    if hasattr(generator, "same_as"):
        assert tvm.get_global_func("target.build.c").same_as(generator)


@pytest.mark.current
def test_code_generation_is_a_step_with_its_error():
    sch, loop = doubling(4096)
    blocks, threads, lanes = sch.split(loop, [None, 32, 16])
    sch.bind(blocks, "blockIdx.x")
    sch.bind(threads, "threadIdx.x")
    sch.vectorize(lanes)
    with pytest.raises(RuntimeError, match="float32x16"), tedd.Trace() as trace:
        build(sch.mod, cuda())
    last = trace.steps[-1]
    assert (last.kind, last.arguments, last.code, last.handled) == ("codegen", "cuda", None, False)
    assert "float32x16" in last.error


@pytest.mark.parametrize("mode", ["bytecode", "compiled"])
def test_the_generation_of_relaxs_own_code_is_a_step(mode):
    from tvm import relax

    from tests.readers.test_relax import model

    mod = model(relax.op.exp, [(4,)])
    with tedd.Trace() as trace:
        built = relax.build(mod, "llvm", exec_mode=mode)
    own, kernels = (step for step in reloaded(trace).steps if step.kind == "codegen")
    assert (own.arguments, kernels.arguments) == (mode, "llvm")
    assert own.code == built.as_text() if mode == "bytecode" else "def __vmtir__main" in own.code


def test_an_op_that_has_no_bytecode_fails_that_step():
    from tvm import relax

    from tests.readers.test_relax import model

    mod, nothing = model(relax.op.exp, [(4,)]), tvm.transform.Sequential([])
    keyword = "relax_pipeline" if hasattr(tvm, "compile") else "pipeline"
    with pytest.raises(Exception, match="CodeGenVM cannot"), tedd.Trace() as trace:
        relax.build(mod, "llvm", **{keyword: nothing})
    last = trace.steps[-1]
    assert (last.kind, last.arguments, last.handled) == ("codegen", "bytecode", False)
    assert re.search(r"\b(relax|R)\.exp\b", last.error)
