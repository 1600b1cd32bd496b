"""TileLang's kernels against what it makes of them: figures, layouts, findings and traces."""

import functools

import numpy as np
import pytest

import tedd
from tests.support import OTHER_TVM

tilelang = pytest.importorskip("tilelang", reason=OTHER_TVM)

import tvm

from tedd.analysis.memory.layouts import placed
from tests.cases import tilelang_kernels as kernels
from tests.tiles.generated import assert_clean, assert_same_figures, unknown_statements

each_kernel = pytest.mark.parametrize("kernel", kernels.KERNELS)
each_arch = pytest.mark.parametrize("arch", ["sm_80", "sm_90a"])


def cuda(arch):
    return tvm.target.Target({"kind": "cuda", "arch": arch})


@functools.cache
def made(kernel):
    """One function for all tests, since tedd remembers its lowering."""
    return kernel()


def lowered(func, arch):
    with cuda(arch) as target:
        return tilelang.lower(func, target=target)


@each_kernel
@each_arch
def test_the_figures_are_the_cudas(kernel, arch):
    snap, built = tedd.snapshot(made(kernel), target=cuda(arch)), lowered(made(kernel), arch)
    assert unknown_statements(snap) == []
    script = built.device_mod.script() + built.host_mod.script()
    assert_same_figures(snap, script, built.kernel_source)


@each_kernel
def test_a_right_kernel_has_no_finding(kernel):
    assert list(tedd.check(made(kernel), cuda("sm_80"))) == []


@each_kernel
def test_what_is_not_modelled_on_hopper_is_only_a_note(kernel):
    assert {each.code for each in tedd.check(made(kernel), cuda("sm_90a"))} <= {"partly-checked"}


@pytest.mark.parametrize(
    ("kernel", "code", "buffer"),
    [
        (kernels.elementwise, "race", "B"),
        (kernels.gemm, "unwritten-read", "acc"),
        (kernels.softmax, "unwritten-read", "As"),
        (kernels.flash_attention, "unwritten-read", "total"),
    ],
)
@each_arch
def test_its_twin_is_caught(kernel, code, buffer, arch):
    report = tedd.check(kernel(broken=True), cuda(arch))
    errors = [(each.code, each.witness.buffer) for each in report if each.severity == "error"]
    assert errors == [(code, buffer)]


@each_kernel
def test_the_trace_is_clean(kernel):
    with tedd.Trace(cuda("sm_80")) as trace:
        lowered(made(kernel), "sm_80")
    assert_clean(trace)


def test_pipeline_stages_count_against_shared_memory():
    deep = kernels.gemm(stages=4, depth=64)
    (finding,) = (each for each in tedd.check(deep, cuda("sm_86")) if each.severity == "error")
    assert finding.code == "shared-memory"
    assert "needs 131,072 bytes" in finding.message


def test_a_barrier_is_missed_where_tilelang_is_told_to_add_none():
    T = tilelang.language

    @T.prim_func
    def main(A: T.Tensor((64, 64), "float32"), B: T.Tensor((64, 64), "float32")):
        with T.Kernel(1, threads=128):
            As = T.alloc_shared((64, 64), "float32")
            T.copy(A, As)
            for i, j in T.Parallel(64, 64):
                B[i, j] = As[j, i]

    assert list(tedd.check(main, cuda("sm_80"))) == []
    with tvm.transform.PassContext(config={"tl.disable_thread_storage_sync": True}):
        (finding,) = tedd.check(main, cuda("sm_80"))
    assert finding.code == "race"
    assert "Put T.sync_threads() between the two" in finding.message


@pytest.mark.parametrize("waits", [False, True])
def test_a_barrier_is_missed_where_tilelang_leaves_one_out(waits):
    """As in a stream-K GEMM: a pipeline's first copy follows the last read of the one before."""
    T = tilelang.language

    @T.prim_func
    def main(A: T.Tensor((256, 64), "float32"), B: T.Tensor((64, 64), "float32")):
        with T.Kernel(1, threads=128):
            As, acc = T.alloc_shared((64, 64), "float32"), T.alloc_fragment((64, 64), "float32")
            start = T.alloc_local((1,), "int32")
            start[0] = 0
            T.clear(acc)
            while start[0] < 2:
                for k in T.Pipelined(start[0] + 1, num_stages=2):
                    T.copy(A[(start[0] + k) * 64, 0], As)
                    for i, j in T.Parallel(64, 64):
                        acc[i, j] += As[j, i]
                if waits:
                    T.sync_threads()
                start[0] += 1
            T.copy(acc, B)

    rounds = lowered(main, "sm_80").kernel_source.partition("while (1)")[2]
    between = rounds.rpartition("As[")[2] + rounds.partition("As[")[0]
    assert ("__syncthreads" in between) == waits
    assert [each.code for each in tedd.check(main, cuda("sm_80"))] == ["race"] * (not waits)


@pytest.mark.filterwarnings("ignore:alloc_reducer")
@pytest.mark.parametrize("way", ["along rows", "down columns", "by a reducer"])
def test_a_parallel_sum_is_wrong_where_several_threads_hold_its_terms(way):
    T, down = tilelang.language, way == "down columns"
    size = 128 if down else 16

    @T.prim_func
    def main(A: T.Tensor((16, 128), "float32"), B: T.Tensor((size,), "float32")):
        with T.Kernel(1, threads=128):
            tile = T.alloc_fragment((16, 128), "float32")
            if way == "by a reducer":
                total = T.alloc_reducer((size,), "float32", replication="all")
            else:
                total = T.alloc_fragment((size,), "float32")
            T.copy(A, tile)
            T.clear(total)
            for i, j in T.Parallel(16, 128):
                total[j if down else i] += tile[i, j]
            if way == "by a reducer":
                T.finalize_reducer(total)
            T.copy(total, B)

    source = lowered(main, "sm_80").kernel_source
    is_whole = "AllReduce" in source or "float total[1];" in source
    found = [(each.code, each.witness.buffer) for each in tedd.check(main, cuda("sm_80"))]
    assert is_whole == (way != "along rows")
    assert found == [("race", "total")] * (not is_whole)


def test_an_accumulator_is_held_as_mma_leaves_it():
    snap = tedd.snapshot(made(kernels.gemm), target=cuda("sm_80"))
    (table,) = (placed(each) for each in snap.layouts if each.buffer.name == "acc")
    rows, columns = np.indices((128, 128))
    assert np.array_equal(table.threads[..., 0] % 32, rows % 8 * 4 + columns % 8 // 2)
    assert np.array_equal(table.cells % 4, rows % 16 // 8 * 2 + columns % 2)
    assert len(np.unique(table.threads[..., 0] * 128 + table.cells)) == 128 * 128
    text = str(tedd.draw(snap, "memory"))
    assert "acc: float32[128, 128], 128 elements in each of 128 threads" in text
    assert text.count("swizzled") == text.count("no bank conflict") == 2


def test_an_index_past_its_axis_is_told_only_where_tilelang_does_not_guard_it():
    T = tilelang.language

    @T.prim_func
    def main(A: T.Tensor((8, 128), "float32"), B: T.Tensor((8, 128), "float32")):
        with T.Kernel(1, threads=128):
            As = T.alloc_shared((8, 128), "float32")
            T.copy(A[0, 64], As)
            for i, j in T.Parallel(7, 128):
                B[i, j] = As[i, j + 1] + A[i, j + 1]

    (finding,) = tedd.check(main, cuda("sm_80"))
    assert (finding.code, finding.witness.buffer) == ("out-of-bounds", "As")
    assert finding.witness.element == (0, 128)
