"""Checks on TensorIR: twins of the TE mistakes, and real schedules that must pass."""

import pytest

pytestmark = pytest.mark.tvm

import tvm
from tvm import te

import tedd
from tests.cases import dlight, tensorir
from tests.readers.tensorir.support import lowered, script
from tests.support import faults


def start(*shape, stages=1):
    tensors = [te.placeholder(shape, name="src")]
    for name in ("mid", "out")[-stages:]:
        tensors.append(te.compute(shape, lambda *i: tensors[-1][i] + 1, name=name))
    return tensorir.Schedule(te.create_prim_func([tensors[0], tensors[-1]]))


def block(sch, name):
    return tensorir._block(sch, name)


def bind_1d(sch, name, threads=64):
    outer, inner = sch.split(sch.get_loops(block(sch, name))[0], [None, threads])
    sch.bind(outer, "blockIdx.x")
    sch.bind(inner, "threadIdx.x")
    return inner


def unbound_stage(fixed):
    sch = start(1024, stages=2)
    bind_1d(sch, "out")
    if fixed:
        sch.compute_inline(block(sch, "mid"))
    return sch


def thread_extent_mismatch(fixed):
    sch = start(1024)
    copy = sch.cache_read(block(sch, "out"), 0, "shared")
    sch.compute_at(copy, bind_1d(sch, "out"))
    sch.bind(sch.split(sch.get_loops(copy)[-1], [None, 64 if fixed else 32])[1], "threadIdx.x")
    return sch


def shared_memory_overflow(fixed):
    src = te.placeholder((256, 1024), name="src")
    k = te.reduce_axis((0, 1024), name="k")
    out = te.compute((256,), lambda row: te.sum(src[row, k], axis=k), name="out")
    sch = tensorir.Schedule(te.create_prim_func([src, out]))
    thread = bind_1d(sch, "out")
    k_outer, _ = sch.split(sch.get_loops(block(sch, "out"))[-1], [None, 16])
    copy = sch.cache_read(block(sch, "out"), 0, "shared")
    sch.compute_at(copy, k_outer if fixed else thread)
    sch.bind(sch.split(sch.fuse(*sch.get_loops(copy)[-2:]), [None, 64])[1], "threadIdx.x")
    return sch


def too_many_threads(fixed):
    sch = start(256, 256)
    for loop, axis in zip(sch.get_loops(block(sch, "out")), "yx", strict=True):
        outer, inner = sch.split(loop, [None, 32 if fixed else 64])
        sch.bind(outer, f"blockIdx.{axis}")
        sch.bind(inner, f"threadIdx.{axis}")
    return sch


def vectorize_symbolic_extent(fixed):
    sch = start(te.var("n"), 8)
    sch.vectorize(sch.get_loops(block(sch, "out"))[fixed])
    return sch


def nested_parallel(fixed):
    sch = start(64, 32)
    for loop in sch.get_loops(block(sch, "out"))[: 1 if fixed else 2]:
        sch.parallel(loop)
    return sch


def errors(obj, target=None):
    return [finding for finding in tedd.check(obj, target) if finding.severity == "error"]


@pytest.mark.parametrize(
    ("make", "code", "stage", "words"),
    [
        (unbound_stage, "unbound-stage", "mid", "assumed"),
        (thread_extent_mismatch, "thread-extents", "src_shared", "extent 32"),
        (shared_memory_overflow, "shared-memory", "src_shared", "at k_0 it would shrink"),
        (too_many_threads, "too-many-threads", "out", "4,096"),
        (vectorize_symbolic_extent, "vectorize-symbolic", "out", "extent is n"),
        (nested_parallel, "nested-parallel", "out", "parallel"),
    ],
)
def test_mistakes_and_their_twins(make, code, stage, words):
    snap = tedd.snapshot(make(False))
    (error,) = errors(snap)
    assert (error.code, error.function) == (code, "main")
    assert snap.stages[int(error.ids[0].removeprefix("Stage_"))].name == stage
    assert words in error.message
    assert not faults(tedd.check(make(True)))


@pytest.mark.parametrize("make", tensorir.CASES)
def test_cases(make):
    codes = {finding.code for finding in tedd.check(make()) if finding.severity != "note"}
    assert codes == ({"vectorize-guard"} if make is tensorir.split_with_tail else set())


@pytest.mark.parametrize("make", dlight.CASES)
def test_dlight(make):
    snap = tedd.snapshot(make())
    assert errors(snap) == errors(snap, "cuda") == []
    assert {finding.severity for finding in tedd.check(snap, "nvidia/nvidia-a100")} <= {"note"}


def test_a_module_lists_its_unscheduled_functions():
    functions = {"done": unbound_stage(True), "first": start(8), "second": start(4, 4)}
    mod = tvm.IRModule({name: sch.mod["main"] for name, sch in functions.items()})
    assert [(e.function, e.code) for e in errors(mod, "cuda")] == [
        ("first", "unbound-stage"),
        ("second", "unbound-stage"),
    ]
    assert [(e.function, e.code) for e in errors(mod, "llvm")] == [("done", "threads-on-cpu")]
    assert not tedd.check(mod, "cuda", function="done")


def test_recomputation():
    src = te.placeholder((64,), name="src")
    mid = te.compute((64,), lambda i: te.exp(src[i]), name="mid")
    out = te.compute((64, 50), lambda i, j: mid[i] + 1, name="out")
    sch = tensorir.Schedule(te.create_prim_func([src, out]))
    sch.compute_at(block(sch, "mid"), sch.get_loops(block(sch, "out"))[1])
    (note,) = tedd.check(sch)
    assert "mid is computed at out.j" in note.message
    assert "about 50 times" in note.message


@pytest.mark.parametrize("size", [96, 100, 102])
def test_a_vectorize_warning_means_scalar_code(size):
    sch = start(size)
    sch.vectorize(sch.split(sch.get_loops(block(sch, "out"))[0], [None, 8, 4])[2])
    is_scalar = "Broadcast" not in lowered(sch.mod, dlight.LLVM).script()
    assert ("vectorize-guard" in {finding.code for finding in tedd.check(sch)}) == is_scalar


@pytest.mark.parametrize(
    ("inner", "code"),
    [("T.parallel(8)", "nested-parallel"), ("T.vectorized(n)", "vectorize-symbolic")],
)
def test_loops_written_inside_a_block(inner, code):
    func = script(f"""
        def f(A: T.Buffer((8, 8), "int32"), n: T.int32):
            for i in T.parallel(8):
                with T.block("row"):
                    vi = T.axis.spatial(8, i)
                    for j in {inner}:
                        A[vi, j] = 0
    """)
    assert [error.code for error in errors(func)] == [code]


@pytest.mark.parametrize(
    ("body", "codes"),
    [("A[0] = 1", ["unbound-stage"]), ('T.evaluate(T.call_extern("int32", "fill", A.data))', [])],
)
def test_an_opaque_block_may_call_a_kernel_but_not_store(body, codes):
    func = script(f"""
        def f(A: T.Buffer((8,), "int32")):
            with T.block("opaque"):
                T.reads()
                T.writes(A[0:8])
                {body}
    """)
    assert [error.code for error in errors(func, "cuda")] == codes
