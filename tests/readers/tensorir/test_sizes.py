import math

import pytest

from tests.readers.tensorir.support import IS_CURRENT, block, lowered, s_tir, script, stage, tir

pytestmark = pytest.mark.tvm

import tvm
from tvm import te

import tedd
from tedd.ir import grammar as ir
from tedd.ir.walks import descend
from tedd.readers.tir.statements import lift_function
from tedd.readers.versions import find_pass
from tests.cases import dlight, tensorir


def virtual_threads(seen=None):
    """Two virtual threads each have their own accumulator, and share one aligned tile."""
    initial = []
    tensorir.gpu_matmul(initial)
    sch = s_tir.Schedule(initial[0])
    c = block(sch, "C")
    i, j, k = sch.get_loops(c)
    bx, vx, tx = sch.split(j, [None, 2, 16])
    k0, _ = sch.split(k, [None, 8])
    for loop, tag in [
        (i, "blockIdx.y"),
        (bx, "blockIdx.x"),
        (vx, "vthread.x"),
        (tx, "threadIdx.x"),
    ]:
        sch.bind(loop, tag)
    sch.reverse_compute_at(sch.cache_write(c, 0, "local"), tx)
    tile = sch.cache_read(c, 1, "shared")
    sch.compute_at(tile, k0)
    sch.storage_align(tile, 0, 0, 32, 1)
    return sch


def before_merging(module):
    """The function in TVM's real pipeline, once each buffer has its final size."""
    found = []

    @tvm.instrument.pass_instrument
    class Watcher:
        def run_after_pass(self, module, info):
            if info.name.endswith("InjectDoubleBuffer"):
                found.append(module["main"])

    with tvm.transform.PassContext(instruments=[Watcher()]):
        if IS_CURRENT:
            target = tvm.target.Target(dlight.CUDA, host="llvm")
            s_tir.pipeline.default_s_tir_pipeline()[0](tir.transform.BindTarget(target)(module))
        else:
            tvm.lower(module)
    return found[0]


GPU_CASES = [tensorir.gpu_matmul, virtual_threads, *dlight.CASES]


@pytest.mark.parametrize("case", GPU_CASES)
def test_bytes_and_launches_agree_with_lowering(case):
    sch = case()
    snap = tedd.snapshot(sch)
    statements = [s for s, _ in descend(lift_function(before_merging(sch.mod)).program.body)]
    buffers = [stmt.buffer for stmt in statements if isinstance(stmt, ir.Allocate)]
    real = [
        (b.name, math.prod(n.value for n in b.shape) * tvm.DataType(str(b.dtype)).bits // 8)
        for b in buffers
    ]
    written = [t for s in snap.stages if s.op == "block" and not s.is_output for t in s.outputs]
    ours = [(t.name, t.bytes) for t in written if t.same_buffer is None]
    assert ours
    assert sorted(ours) == sorted(pair for pair in real if pair[0] in dict(ours))
    launched = {(s.thread, s.span.extent.value) for s in statements if getattr(s, "thread", None)}
    shown = {
        (f"{prefix}.{letter}", extent)
        for kernel in snap.kernels
        for prefix, extents in (("blockIdx", kernel.grid), ("threadIdx", kernel.block))
        for letter, extent in zip("xyz", extents, strict=True)
    }
    assert {pair for pair in shown if pair[1] > 1} == {pair for pair in launched if pair[1] > 1}


def test_a_buffer_has_its_declared_shape_and_its_real_region():
    snap = tedd.snapshot(tensorir.gpu_matmul())
    (tile,) = stage(snap, "A_shared").outputs
    assert (tile.shape, tile.region, tile.scope, tile.bytes) == ((128, 128), (16, 8), "shared", 512)
    (kernel,) = snap.kernels
    assert (kernel.grid, kernel.block, kernel.shared_bytes) == ((8, 8, 1), (16, 16, 1), 1024)


def test_notes_say_why_bytes_exceed_the_region():
    snap = tedd.snapshot(virtual_threads())
    (tile,), (local,) = stage(snap, "B_shared").outputs, stage(snap, "C").outputs
    assert (tile.region, tile.bytes, tile.size_notes) == ((8, 32), 8 * 33 * 4, ("aligned",))
    assert (local.region, local.bytes, local.size_notes) == ((1, 1), 8, ("×2 for virtual threads",))


def test_a_pipelined_buffer_is_doubled():
    sch = tensorir.gpu_matmul()
    k0 = sch.get_loops(block(sch, "C"))[4]
    sch.annotate(k0, "software_pipeline_stage", [0, 0, 1])
    sch.annotate(k0, "software_pipeline_order", [0, 1, 2])
    (tile,) = stage(tedd.snapshot(sch), "A_shared").outputs
    assert (tile.region, tile.bytes, tile.size_notes) == (
        (16, 8),
        1024,
        ("×2 for software pipeline",),
    )


def test_a_pipeline_that_tvm_refuses_leaves_a_lower_bound():
    sch = tensorir.gpu_matmul()
    k0 = sch.get_loops(block(sch, "C"))[4]
    sch.annotate(k0, "software_pipeline_stage", [0, 1])
    sch.annotate(k0, "software_pipeline_order", [0, 1])
    snap = tedd.snapshot(sch)
    (tile,) = stage(snap, "A_shared").outputs
    assert (tile.bytes, tile.at_least, snap.kernels[0].at_least) == (512, True, True)
    assert "pipeline" in snap.failure


def test_a_reduction_across_threads_makes_shared_bytes_a_lower_bound():
    (kernel,) = tedd.snapshot(dlight.general_reduction()).kernels
    assert (kernel.shared_bytes, kernel.at_least) == (8, True)


def test_buffers_of_one_name_keep_their_own_sizes():
    a = te.placeholder((8, 4), name="A")
    first = te.compute((8, 4), lambda i, j: a[i, j] + 1, name="X")
    second = te.compute((8,), lambda i: first[i, 0] + first[i, 3], name="X")
    snap = tedd.snapshot(te.create_prim_func([a, te.compute((8,), lambda i: second[i], name="Y")]))
    assert [(s.outputs[0].name, s.outputs[0].bytes) for s in snap.stages[1:3]] == [
        ("X", 128),
        ("X", 32),
    ]


def test_symbolic_bytes_are_a_formula():
    (b,) = stage(tedd.snapshot(tensorir.symbolic_extent()), "B").outputs
    assert (b.bytes, b.bytes_formula) == (None, "n * 4")


def test_a_failed_compaction_is_reported_and_the_rest_is_read():
    snap = tedd.snapshot(
        script("""
        def main(A: T.Buffer((8,), "int32"), B: T.Buffer((1,), "int32")):
            X = T.alloc_buffer((1,), "int32")
            for k in T.thread_binding(8, thread="blockIdx.x"):
                with T.block("X"):
                    v = T.axis.reduce(8, k)
                    with T.init():
                        X[0] = 0
                    X[0] = X[0] * 3 - A[v]
            with T.block("B"):
                B[0] = X[0]
        """)
    )
    assert "reduction" in snap.failure.lower()
    assert (stage(snap, "X").outputs[0].bytes, stage(snap, "B").outputs[0].bytes) == (None, 4)


def test_a_lowered_kernel_has_the_same_launch():
    module = lowered(tensorir.gpu_matmul().mod)
    name = max((var.name_hint for var in module.get_global_vars()), key=len)
    (kernel,) = tedd.snapshot(module, function=name).kernels
    assert (kernel.grid, kernel.block, kernel.shared_bytes) == ((8, 8, 1), (16, 16, 1), 1024)


def test_a_reduction_across_threads_halfway_through_lowering():
    module = dlight.general_reduction().mod
    kernels = tedd.snapshot(module).kernels
    assert kernels[0].at_least
    for name in (
        "LowerCrossThreadReduction",
        "LowerInitBlock",
        "PlanAndUpdateBufferAllocationLocation",
        "ConvertBlocksToOpaque",
    ):
        module = find_pass(name)(module)
        (kernel,) = tedd.snapshot(module).kernels
        assert (kernel.shared_bytes, kernel.at_least) == (kernels[0].shared_bytes, True), name


def test_bfloat16_is_a_lower_bound():
    a = te.placeholder((8,), "bfloat16", name="A")
    b = te.compute((8,), lambda i: a[i], name="B")
    snap = tedd.snapshot(te.create_prim_func([a, te.compute((8,), lambda i: b[i], name="C")]))
    tensors = [stage(snap, name).outputs[0] for name in "BC"]
    assert [(t.bytes, t.at_least) for t in tensors] == [(16, True), (16, False)]


@pytest.mark.te
def test_axis_separators_are_shown():
    a = te.placeholder((8, 8), name="A")
    sch = s_tir.Schedule(te.create_prim_func([a, te.compute((8, 8), lambda *i: a[i], name="B")]))
    for buffer in ("read", "write"):
        sch.set_axis_separator(block(sch, "B"), (buffer, 0), [1])
    assert [s.annotations for s in tedd.snapshot(sch).stages] == [("axis separators 1",)] * 2


@pytest.mark.parametrize("mistake", ["symbolic virtual thread", "auto_copy with no loops"])
def test_a_pass_that_crashes_leaves_a_lower_bound(mistake):
    a = te.placeholder((te.var("n"), 8), name="A")
    b = te.compute(a.shape, lambda *i: a[i], name="B")
    sch = s_tir.Schedule(te.create_prim_func([a, te.compute(a.shape, lambda *i: b[i], name="C")]))
    outer = sch.get_loops(block(sch, "C"))[0]
    sch.compute_at(block(sch, "B"), outer)
    if mistake == "symbolic virtual thread":
        sch.bind(outer, "vthread.x")
    else:
        sch.set_scope(block(sch, "B"), 0, "shared")
        sch.annotate(block(sch, "B"), "auto_copy", 1)
    snap = tedd.snapshot(sch)
    (tensor,) = stage(snap, "B").outputs
    assert tensor.at_least
    assert "crashes the process" in snap.failure
    assert tedd.check(sch.mod)[0].severity == "error"
    assert "TVM could not lower it further" in tensor.size_notes
