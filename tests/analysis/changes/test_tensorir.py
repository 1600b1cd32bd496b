"""What each TensorIR primitive is said to change, on every TVM."""

import pytest

from tests.readers.tensorir.support import IS_CURRENT, lowered, script

# isort: split
import tedd
from tests.analysis.changes import tensorir_steps
from tests.analysis.changes.support import cases_in, told
from tests.cases import tensorir
from tests.cases.dlight import LLVM
from tests.support import skip_on_tvm

pytestmark = pytest.mark.tvm

EXPECTED = {
    "split": ["split: C: i (64) split into i_0 (4) x i_1 (16)"],
    "split_with_tail": ["split: C: i (64) split into i_0 (7) x i_1 (10), tail 4"],
    "split_three_ways": ["split: C: j (64) split into j_0 (2) x j_1 (4) x j_2 (8)"],
    "split_again": ["split: C: i_1 (16) split into i_1_0 (4) x i_1_1 (4)"],
    "split_of_a_shared_loop": ["split: C: i (64) split into i_0 (8) x i_1 (8)"],
    "fuse": ["fused: C: i (64) x j (64) fused into i_j_fused (4096)"],
    "fuse_parts": ["fused: C: i_0 (8) x j_0 (4) fused into i_0_j_0_fused (32)"],
    "reorder": ["reordered: C: loops reordered to i, k, j"],
    "loop_partition": [
        "added: C_i_common added",
        "blockized: C_i0 wrapped in a block C_i0_partition",
        "replaced: C_i0: loop i (64) replaced by i0 (16)",
        "renamed: C_i0 was called C",
        "added: C_i1_partition added",
        "added: C_i1 added: 8 KiB",
    ],
    "add_unit_loop": ["added: C: loop u (1) added"],
    "reorder_block_iter_var": [
        "body: C: iterators v_i (64), v_j (64), v_k (64, reduce) -> v_k (64, reduce), v_i "
        "(64), v_j (64); bindings v_i = i, v_j = j, v_k = k -> v_k = k, v_i = i, v_j = j"
    ],
    "parallel": ["parallel: C: i made parallel"],
    "vectorize": ["vectorized: C: j vectorized"],
    "unroll": ["unrolled: C: k unrolled"],
    "bind": ["bound: C: i bound to blockIdx.x"],
    "cache_read": ["cache: A_shared added, which caches A in shared for C: 16 KiB"],
    "cache_write": ["cache: C_local added, which caches the writes of C in local: 16 KiB"],
    "cache_write_inside": ["cache: B_local added, which caches the writes of B in local: 8 KiB"],
    "reindex_cache_read": ["cache: B_shared added, which reindexes B in shared for C: 16 KiB"],
    "reindex_cache_write": [
        "cache: C_local added, which reindexes the writes of C in local: 16 KiB"
    ],
    "cache_inplace": [
        "cache: A_local added, which caches A in local for step at A_local.i: 256 B",
        "cache: A_local added, which caches the writes of step in local: 256 B",
    ],
    "cache_index": [
        "added: index_0 added: 128 B",
        "added: index_1 added: 128 B",
        "body: B: body B[v_i, v_j] = A[v_i // 2, v_j // 2] -> B[v_i, v_j] = "
        "A[index_var_0[v_i], index_var_1[v_j]]",
    ],
    "reindex": ["cache: B_reindex_reindex added, which reindexes B in global for C: 16 KiB"],
    "read_at": [
        "added: A_shared added at C.i: 256 B",
        "body: C: body C[v_i, v_j] = C[v_i, v_j] + A[v_i, v_k] * B[v_k, v_j] -> C[v_i, v_j] = "
        "C[v_i, v_j] + A_shared[v_i, v_k] * B[v_k, v_j]",
    ],
    "write_at": [
        "scope: C: scope global -> shared; C 16 KiB -> at least 256 B",
        "added: C_shared added at C.i: 16 KiB",
    ],
    "compute_at": ["moved: B moved to C.i: 8 KiB -> 128 B"],
    "compute_at_another_loop": ["moved: B moved to C.j: 128 B -> 4 B"],
    "reverse_compute_at": ["moved: C moved to B.i; B 8 KiB -> 128 B"],
    "compute_inline": ["inlined: B inlined into C"],
    "reverse_compute_inline": ["inlined: C inlined into B"],
    "decompose_reduction": ["decomposed: C decomposed into C_init and C_update under i"],
    "rfactor": ["rfactor: C: reduction factored into C_rf [8, 64, 64]: 128 KiB"],
    "storage_align": [
        "annotation: B: gains buffer_dim_align = [[0, 0, 16, 1]]; B 8 KiB -> 8.25 KiB"
    ],
    "set_scope": ["scope: B: scope global -> shared"],
    "unsafe_set_dtype": [
        "type: B: float32[64, 32] -> float16[64, 32]",
        "body: B: body B[v_i, v_j] = A[v_i, v_j] + 1.0 -> B[v_i, v_j] = float16(A[v_i, v_j] + 1.0)",
        "body: C: body C[v_i, v_j] = B[v_i, v_j] * 2.0 -> C[v_i, v_j] = float32(B[v_i, v_j]) * 2.0",
    ],
    "blockize": ["blockized: C wrapped in a block C_o"],
    "tensorize": ["tensorized: C_update_o: j (16) x k (4) tensorized with dot_16x4_vnni"],
    "annotate_loop": ["annotation: C: i gains pragma_auto_unroll_max_step = 16"],
    "annotate_block": ["annotation: C: gains schedule_rule = None"],
    "annotate_root": ["annotation: the root block: gains meta_schedule.parallel = 64"],
    "unannotate": ["annotation: C: i loses pragma_auto_unroll_max_step = 16"],
    "transform_layout": [
        "type: B: float32[64, 32] -> float32[32, 64]",
        "body: B: body B[v_i, v_j] = A[v_i, v_j] + 1.0 -> B[v_j, v_i] = A[v_i, v_j] + 1.0",
        "body: C: body C[v_i, v_j] = B[v_i, v_j] * 2.0 -> C[v_i, v_j] = B[v_j, v_i] * 2.0",
    ],
    "transform_block_layout": [
        "replaced: C: loops i (64), j (32) replaced by ax0 (2048)",
        "body: C: body C[v_i, v_j] = B[v_i, v_j] * 2.0 -> C[v0 // 32, v0 % 32] = B[v0 // 32, "
        "v0 % 32] * 2.0; iterators v_i (64), v_j (32) -> v0 (2048)",
    ],
    "pad_einsum": [
        "added: A_pad added: 15 KiB",
        "extent: C: i extent 60 -> 64",
        "cache: C_pad added, which caches the writes of C in global: 15 KiB",
    ],
    "rolling_buffer": [
        "type: B: float32[66] -> float32[10]",
        "body: B: body B[v_x] = A[v_x] + 1.0 -> B[v_x % 10] = A[v_x] + 1.0; iterators v_x (66) "
        "-> v_x (66, opaque); condition none -> i_0 < 1 or 2 <= ax0",
        "body: C: body C[v_i] = B[v_i] + B[v_i + 2] -> C[v_i] = B[v_i % 10] + B[(v_i + 2) % "
        "10]; iterators v_i (64) -> v_i (64, opaque)",
    ],
    "annotate_buffer_access": ["annotation: C: gains explicit_read_region = [0]"],
    "merge": ["moved: B moved to C.i_m"],
    "fuse_reduction_epilogue": [
        "inlined: D inlined into C",
        "body: C: init C[v_i, v_j] = 0.0 -> D[v_i, v_j] = bias[v_i, v_j]",
    ],
    "decompose_padding": [
        "added: B_pad_const added: 128 B",
        "extent: B: i extent 32 -> 30",
        "body: B: body B[v_i] = if_then_else(1 <= v_i and v_i < 31, A[v_i - 1], 0.0) -> "
        "B[v_i + 1] = A[v_i]; iterators v_i (32) -> v_i (30)",
    ],
}
ONLY_CURRENT = ("merge", "fuse_reduction_epilogue")
"""TVM 0.19 fails on the first, and lacks the second."""


@pytest.mark.parametrize(
    "name", [n for n in cases_in(tensorir_steps) if IS_CURRENT or n not in ONLY_CURRENT]
)
def test_primitive_with_inferred_or_exact_history(name):
    if name == "tensorize" and tensorir.TENSORIZE_CRASHES:
        skip_on_tvm("0.26", "0.27", reason="crashes in tensorize with this apache-tvm-ffi")
    if name == "merge":
        skip_on_tvm("0.25", "0.26", reason="fails to merge these loops")
    case = getattr(tensorir_steps, name)
    sch = next(steps := case())
    initial = tensorir_steps.INITIAL[-1]
    befores = [tedd.snapshot(sch), tedd.snapshot(sch, initial=initial)]
    next(steps, None)
    afters = [tedd.snapshot(sch), tedd.snapshot(sch, initial=initial)]
    assert [told(before, after) for before in befores for after in afters] == [EXPECTED[name]] * 4
    assert told(afters[1], sch.mod) == []


def test_a_whole_schedule_reads_like_its_primitives():
    seen = []
    sch = tensorir.stencil_compute_at(seen)
    assert told(seen[0], sch) == [
        "inlined: B inlined into C",
        "moved: C moved to D.i_0: 136 B -> 40 B",
        "split: D: i (32) split into i_0 (4) x i_1 (8)",
    ]


@pytest.mark.parametrize("case", tensorir.CASES, ids=lambda case: case.__name__)
def test_history_is_no_change(case):
    seen = []
    sch = case(seen)
    assert told(tedd.snapshot(sch, initial=seen[0]), sch.mod) == []
    assert told(seen[0], sch)
    assert told(sch, seen[0])


def test_a_lowered_function_compares_with_its_schedule():
    sch = tensorir.cpu_matmul()
    messages = told(sch, lowered(sch.mod, LLVM))
    assert any("C_update" in message for message in messages)


FUNCTION = """
    def main(A: T.Buffer((8, 8), "float32"), B: T.Buffer((8, 8), "float32")):
        for i, j in T.grid(8, 4):
            with T.block("copy"):
                vi = T.axis.spatial(8, i)
                vj = T.axis.spatial(8, j + 1)
                T.where(j < 3)
                T.reads(A[vi, 0:8])
                B[vi, vj] = A[vi, vj]
"""


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("grid(8, 4)", "grid(8, 5)", "extent: copy: j extent 4 -> 5"),
        ("j + 1", "j + 2", "body: copy: bindings vi = i, vj = j + 1 -> vi = i, vj = j + 2"),
        ("j < 3", "j < 2", "body: copy: condition j < 3 -> j < 2"),
        ("0:8", "0:7", "changed: copy: reads [vi, 0:8] -> [vi, 0:7]"),
        (
            "= A[vi, vj]",
            "= A[vj, vi]",
            "body: copy: body B[vi, vj] = A[vi, vj] -> B[vi, vj] = A[vj, vi]",
        ),
        ("A: T.Buffer((8, 8)", "A: T.Buffer((9, 8)", "type: A: float32[8, 8] -> float32[9, 8]"),
    ],
)
def test_one_edit_is_one_change(old, new, expected):
    assert told(script(FUNCTION), script(FUNCTION.replace(old, new))) == [expected]


def test_names_of_loops_and_iterators_are_no_change():
    renamed = FUNCTION.replace("vj", "v1").replace("j", "ax1")
    assert told(script(FUNCTION), script(renamed)) == []
