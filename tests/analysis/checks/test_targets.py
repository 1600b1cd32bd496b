"""Each target's limits and refusals in TensorIR, and the guards that lowering really leaves."""

import dataclasses

import pytest

from tests.readers.tensorir.support import IS_CURRENT, block, script

pytestmark = pytest.mark.tvm

import tvm
from tvm import te

import tedd
from tedd.analysis.checks.rules import findings_of
from tedd.analysis.nest import Nest
from tedd.ir import grammar as ir
from tedd.model.device import Device
from tedd.readers.versions import s_tir, tir
from tests.analysis.checks import oracle
from tests.cases import dlight
from tests.support import faults

SVE = {"kind": "llvm", "mtriple": "aarch64-linux-gnu", "mattr": ["+sve"]}
A100 = "nvidia/nvidia-a100"


def codes(obj, target=None):
    return [f"{f.severity} {f.code}" for f in faults(tedd.check(obj, target))]


def elementwise(*shape, body=lambda src, i: src[i] * 2):
    src = te.placeholder(shape, name="src")
    out = te.compute(shape, lambda *i: body(src, i), name="out")
    sch = s_tir.Schedule(te.create_prim_func([src, out]))
    return sch, sch.get_loops(block(sch, "out"))


def kernel(threads, kib=0, scope="shared", tag="threadIdx.x"):
    sch, (row, _, column) = elementwise(2, kib * 256 // threads or 1, threads)
    sch.bind(row, "blockIdx.x")
    sch.bind(column, tag)
    if kib:
        sch.compute_at(sch.cache_read(block(sch, "out"), 0, scope), row)
    return sch


@pytest.mark.parametrize(
    ("kib", "scope", "target", "severity"),
    [
        (48, "shared", A100, None),
        (64, "shared", A100, "error"),
        (64, "shared", {"kind": "cuda", "max_shared_memory_per_block": 101376}, "error"),
        (163, "shared.dyn", A100, None),
        (164, "shared.dyn", {"tag": A100}, "error"),
        (100, "shared.dyn", "cuda -arch=sm_86", "error"),
        (100, "shared.dyn", {"kind": "cuda", "arch": "sm_90a"}, None),
        (100, "shared", {"kind": "cuda", "arch": "sm_90a"}, None),
        (100, "shared", {"kind": "cuda", "arch": "sm_90"}, "error"),
        (228, "shared", {"kind": "cuda", "arch": "sm_90a"}, "error"),
        (100, "shared.dyn", "cuda", "warning"),
        (20, "shared.dyn", {"tag": A100, "max_shared_memory_per_block": 16384}, "error"),
        (20, "shared", tvm.target.Target("opencl"), None),
        (20, "shared", "opencl -max_shared_memory_per_block=16384", "error"),
        (20, "shared", "vulkan", "error"),
        (40, "shared", "webgpu", "error"),
        (64, "shared", None, "warning"),
    ],
)
def test_shared_memory(kib, scope, target, severity):
    assert codes(kernel(64, kib, scope), target) == [f"{severity} shared-memory"] * bool(severity)


@pytest.mark.parametrize("kind", ["metal", "opencl", "vulkan", "webgpu"])
def test_a_default_for_schedulers_is_no_limit(kind):
    sch = kernel(512)
    assert codes(sch, kind) == codes(sch, tvm.target.Target(kind)) == []
    assert codes(sch, {"kind": kind, "max_num_threads": 256}) == ["error too-many-threads"]
    # As the first release saved it in a trace.
    assert not findings_of(Nest(tedd.snapshot(sch)), Device(kind, True, 256))


def test_limits_of_one_axis():
    sch = kernel(128, tag="threadIdx.z")
    assert codes(sch, "vulkan") == []
    assert codes(sch, {"kind": "vulkan", "max_block_size_z": 64}) == ["error launch-extent"]


@pytest.mark.parametrize("target", [{"kind": "cudaa"}, {"tag": "nvidia/none"}, {"arch": "sm_80"}])
def test_an_unknown_target_is_refused(target):
    with pytest.raises(tedd.TeddError, match="target"):
        tedd.check(kernel(64), target)


def test_a_guard_is_claimed_only_where_there_is_one():
    sch, (loop,) = elementwise(1000)
    sch.split(loop, [None, 16], disable_predication=True)
    assert not any(isinstance(s, ir.If) for s in oracle.outcome(sch.mod, "llvm").statements[-3:])
    expected = ["error out-of-bounds", "error out-of-bounds", "warning unguarded-split"]
    assert codes(sch, "llvm") == codes(sch.mod, "llvm") == expected


def has_vectors(sch):
    stores = [s for s in oracle.outcome(sch.mod, "llvm").statements if isinstance(s, ir.Store)]
    return any(store.value.dtype == "float32x16" for store in stores)


def test_padding_is_scalar_code():
    sch, (loop,) = elementwise(64, body=lambda src, i: te.if_then_else(i[0] >= 1, src[i], 0.0))
    sch.vectorize(sch.split(loop, [None, 16])[1])
    assert (has_vectors(sch), codes(sch, "llvm")) == (False, ["warning vectorize-guard"])


def test_a_guard_that_keeps_its_vectors():
    sch, (loop,) = elementwise(1000)
    outer, lanes = sch.split(loop, [None, 16])
    sch.vectorize(lanes)
    assert codes(sch, "llvm") == ["warning vectorize-guard", "note tail"]
    assert codes(sch, SVE) == codes(sch, tvm.target.Target(SVE)) == ["note tail"]
    sch.annotate(outer, "pragma_loop_partition_hint", 1)
    assert has_vectors(sch) == IS_CURRENT  # TVM 0.19 needs an option too.
    assert codes(sch, "llvm") == []


def test_blocks_that_split_over_the_same_threads_share_a_note():
    (note,) = (f for f in tedd.check(dlight.general_reduction()) if f.code == "tail")
    assert "T_softmax_maxelem, T_softmax_expsum and T_softmax_norm split" in note.message


def test_an_init_and_a_cache_share_the_findings_of_their_block():
    src, k = te.placeholder((8, 30), name="src"), te.reduce_axis((0, 8), "k")
    out = te.compute((30,), lambda i: te.sum(src[k, i], k), name="out")
    sch = s_tir.Schedule(te.create_prim_func([src, out]))
    column, row = sch.get_loops(block(sch, "out"))
    outer, lanes = sch.split(column, [None, 4])
    sch.reorder(row, lanes)
    sch.vectorize(lanes)
    copy = sch.cache_write(block(sch, "out"), 0, "global")
    sch.reverse_compute_at(copy, outer)
    sch.vectorize(sch.get_loops(copy)[-1])
    sch.decompose_reduction(block(sch, "out"), row)
    warning, note = tedd.check(sch, "llvm")
    assert (warning.code, note.code) == ("vectorize-guard", "tail")
    assert all(name in warning.message for name in ("out_init", "out_update", "out_global"))
    assert "out_init and out_update split" in note.message


def test_blocks_that_share_a_split_share_its_note():
    func = script("""
        def f(A: T.Buffer((10,), "int32"), B: T.Buffer((10,), "int32")):
            for i, j in T.grid(3, 4):
                with T.block("a"):
                    v = T.axis.spatial(10, i * 4 + j)
                    T.where(i * 4 + j < 10)
                    A[v] = 0
                with T.block("b"):
                    v = T.axis.spatial(10, i * 4 + j)
                    T.where(i * 4 + j < 10)
                    B[v] = 0
    """)
    assert codes(func) == ["note tail"]


@pytest.mark.parametrize(
    ("test", "index", "refused"),
    [
        ("b < n", "31 - t", True),
        ("t < 16", "t + 1", True),
        ("b < n", "t", False),
        ("b < 4", "31 - t", False),
        ("T.tvm_thread_invariant(b < n)", "31 - t", False),
    ],
)
def test_a_barrier_inside_a_condition(test, index, refused):
    func = script(f"""
        def f(A: T.Buffer((4, 32), "float32"), B: T.Buffer((4, 32), "float32"), n: T.int32):
            T.func_attr({{"global_symbol": "f"}})
            for b in T.thread_binding(4, thread="blockIdx.x"):
                for t in T.thread_binding(32, thread="threadIdx.x"):
                    with T.block("tile"):
                        S = T.alloc_buffer((32,), "float32", scope="shared")
                        if {test}:
                            S[t] = A[b, t]
                            B[b, t] = S[{index}]
    """)
    fault = oracle.outcome(func, "opencl").fault
    assert ("syncs inside condition" in fault) == bool(fault) == refused
    assert codes(tedd.snapshot(func), "opencl") == ["error barrier-in-condition"] * refused


def in_threads(*lines):
    body = "".join(f"\n{' ' * 24}{line}" for line in lines)
    return script(f"""
        def f(A: T.Buffer((512,), "float32"), B: T.Buffer((512,), "float32"), n: T.int32):
            T.func_attr({{"global_symbol": "f"}})
            for b in T.thread_binding(4, thread="blockIdx.x"):
                for t in T.thread_binding(32, thread="threadIdx.x"):
                    with T.block("tile"):
                        S = T.alloc_buffer((32,), "float32", scope="shared"){body}
    """)


LOOP, FILL, DRAIN = " for i in range(31):", "S[t] = A[t]", "B[t] = S[t]"
SYNC = '  T.tvm_storage_sync("shared")'
WIDE = " for v in T.vectorized(16):", "  B[t * 16 + v] = A[t * 16 + v]"
BODIES = [
    ("barrier-in-condition", FILL, "if t == 0:", LOOP, "  S[i + 1] = S[i] + S[i + 1]", DRAIN),
    ("barrier-in-condition", FILL, "if t == 0:", LOOP, "  S[0] = S[0] + A[i]", DRAIN),
    (None, FILL, "if t == 0:", LOOP, "  S[i + 1] = S[i] + S[i + 1]", SYNC, DRAIN),
    (None, FILL, "if t < 16:", LOOP, "  S[t] = S[t] + A[i]", DRAIN),
    (None, FILL, LOOP.strip(), " if t < 16:", "  S[t] = S[t] + S[t + 16]", DRAIN),
    (None, "if b < n:", f" {FILL}", " if t > 40:", "  B[t] = S[31 - t]"),
    (None, "if b < n:", f" {FILL}", " if t < 40:", f"  {DRAIN}", " else:", "  B[t] = S[31 - t]"),
    (None, "B[t] = A[t]", "if t > 40:", *WIDE),
    ("vector-width", "if t < 40:", *WIDE),
    ("vectorize-while", "for v in T.vectorized(4):", " while B[v] > 0:", "  B[v] = B[v] - 1"),
    ("unsupported-dtype", 'B[t] = T.Cast("float32", T.Cast("float64", A[t]) * T.float64(1.1))'),
    (None, 'B[t] = A[t] * T.Cast("float32", T.float64(1.1))'),
]


@pytest.mark.parametrize("case", BODIES)
def test_what_reaches_the_code_generator(case):
    code, *lines = case
    func = in_threads(*lines)
    assert bool(oracle.outcome(func, "metal").fault) == bool(code)
    for obj in (func, tedd.snapshot(func)):
        found = [each for each in codes(obj, "metal") if each != "note partly-checked"]
        assert found == [f"error {code}"] * bool(code)


@pytest.mark.parametrize("stray", ["buffer", "variable"])
def test_what_nothing_defines(stray):
    out, other = (tir.decl_buffer((8,), "int32", name) for name in ("out", "stray"))
    i = tir.Var("i", "int32")
    value = tir.BufferLoad(other, [i]) if stray == "buffer" else tir.Var("stray", "int32")
    loop = tir.For(i, 0, 8, tir.ForKind.SERIAL, tir.BufferStore(out, value, [i]))
    func = tir.PrimFunc([out], loop).with_attr("global_symbol", "f")
    assert "stray" in oracle.outcome(func, "llvm").fault
    (error,) = tedd.check(func, "llvm")
    assert error.code == "undefined-buffer"
    assert f"out uses the {stray} stray" in error.message


def test_an_unknown_statement_may_define_and_launch():
    snap = tedd.snapshot(elementwise(8)[0])
    assert codes(snap, "cuda") == ["error unbound-stage"]
    body = (ir.Unknown(ir.Opaque("ExecScope"), snap.program.body),)
    snap = dataclasses.replace(snap, program=ir.Function((), body))
    assert codes(snap, "cuda") == ["note partly-checked"]
    assert "ExecScope" in tedd.check(snap)[0].message


@pytest.mark.parametrize("make", [dlight.gemv, dlight.general_reduction, dlight.fallback])
def test_no_error_at_any_point_of_lowering(make):
    watch, target = oracle.Watch(), {"kind": "cuda", "arch": "sm_80"}
    mod = make().mod
    with tvm.transform.PassContext(instruments=[watch]):
        try:
            oracle.build(mod, target)
        except Exception as error:
            assert "cuda" not in oracle.KINDS, error
    after = dict(watch.modules)
    passes = ("ConvertBlocksToOpaque", "FlattenBuffer", "LowerThreadAllreduce", "MakePackedAPI")
    for name in passes:
        assert not [f.message for f in tedd.check(after[name], A100) if f.severity == "error"], name
