"""The cases whose answers are known from the textbooks, and what cannot be known."""

import pytest

pytest.importorskip("tvm")

from tvm import te

import tedd
from tests.analysis.memory import schedules as cases
from tests.analysis.memory.schedules import DIALECTS, scheduled, tiled
from tests.support import SPEED_CODES

pytestmark = pytest.mark.tvm
each_dialect = pytest.mark.parametrize("dialect", DIALECTS)


def access(s, buffer, kind):
    *_, last = (a for a in tedd.accesses(s.sch) if (a.buffer, a.kind) == (buffer, kind))
    return last


def shared(s, kind):
    (found,) = (a for a in tedd.accesses(s.sch) if (a.scope, a.kind) == ("shared", kind))
    return found


def warp(each):
    return each.stride, each.sectors, each.least_sectors


@each_dialect
@pytest.mark.parametrize(
    ("x", "strided", "dense"), [("j", "read", "write"), ("i", "write", "read")]
)
def test_a_plain_transpose_wastes_one_side(dialect, x, strided, dense):
    s = scheduled(dialect, cases.transpose())
    tiled(s, x=x)
    found = {each.kind: warp(each) for each in tedd.accesses(s.sch)}
    assert found == {strided: (256, 32, 4), dense: (1, 4, 4)}


@each_dialect
@pytest.mark.parametrize(("padding", "ways"), [(None, 32), ((32, 1), 1), ((32, 2), 2)])
def test_a_tile_conflicts_until_it_is_padded(dialect, padding, ways):
    s = cases.shared_transpose(dialect, padding=padding)
    assert (shared(s, "write").conflict_ways, shared(s, "read").conflict_ways) == (1, ways)
    assert warp(access(s, "A", "read")) == warp(access(s, "B", "write")) == (1, 4, 4)


@each_dialect
def test_neighbouring_float4s_do_not_conflict(dialect):
    s = cases.shared_transpose(dialect, lanes=4)
    assert (shared(s, "write").lanes, shared(s, "write").conflict_ways) == (4, 1)
    assert warp(access(s, "A", "read"))[1:] == (16, 16)


@each_dialect
@pytest.mark.parametrize("order", ["ijk", "ikj", "jik", "jki", "kij", "kji"])
def test_the_six_orders_of_a_matmul(dialect, order):
    s = cases.ordered_matmul(dialect, order)
    strides = [access(s, *each).stride for each in (("A", "read"), ("B", "read"), ("C", "write"))]
    assert strides == {"k": [1, 256, 0], "j": [0, 1, 1], "i": [256, 0, 256]}[order[-1]]
    codes = [each.code for each in tedd.check(s.sch, "llvm") if each.code in SPEED_CODES]
    assert codes == ([] if order[-1] == "j" else ["strided"])


@each_dialect
def test_tiles_cut_the_traffic_of_a_matmul(dialect):
    s = scheduled(dialect, cases.matmul())
    tiles = s.cache(0, "shared"), s.cache(1, "shared")
    tiled(s, 16, 16)
    step, _ = s.split(s.out, s.loops(s.out)[-1], 16)
    for tile in tiles:
        cases.fetch(s, tile, s.attach(tile, step), 16, 16)
    figures = tedd.accesses(s.sch)
    (kernel,) = figures.kernels
    inputs, sums = 2 * 256**3 // 16, 2 * 256**3 + 256**2
    assert (kernel.operations, kernel.global_bytes) == (2 * 256**3, 4 * (inputs + sums))
    assert kernel.intensity == kernel.operations / kernel.global_bytes
    (one_round,) = (loop for loop in figures.loops if loop.loop in ("k_0", "k.outer"))
    found = {tile.buffer.replace(".", "_"): (tile.bytes, tile.reuse) for tile in one_round.tiles}
    assert (found["A"], found["A_shared"]) == ((1024, 1), (1024, 17))


def elementwise(dialect, tensors):
    s = scheduled(dialect, tensors)
    block, thread = s.split(s.out, s.fuse(s.out, *s.loops(s.out)), 256)
    s.bind(s.out, block, "blockIdx.x")
    s.bind(s.out, thread, "threadIdx.x")
    return s


@each_dialect
def test_fused_axes_of_any_size_are_exact(dialect):
    a = te.placeholder((77, 1001, 333), name="A")
    s = elementwise(dialect, [a, te.compute(a.shape, lambda *i: a(*i) + 1, name="B")])
    for each in tedd.accesses(s.sch):
        assert (warp(each), each.sampled, each.count) == ((1, 4, 4), False, 77 * 1001 * 333)


@each_dialect
def test_a_symbolic_pitch_is_unknown_and_a_symbolic_count_of_rows_is_not(dialect):
    s = scheduled(dialect, cases.transpose(te.var("n"), 256))
    tiled(s)
    read, write = tedd.accesses(s.sch)
    assert (warp(read), read.unknown) == ((None, None, None), "it depends on n")
    assert (warp(write), write.count) == ((1, 4, 4), None)
    assert tedd.accesses(s.sch).kernels[0].global_bytes is None
    (note,) = (finding for finding in tedd.check(s.sch) if finding.code == "uncoalesced")
    assert "with n at 1024" in note.message


@each_dialect
def test_a_gather_is_unknown_unless_the_warp_shares_its_row(dialect):
    rows, table = te.placeholder((512,), "int32", name="rows"), te.placeholder((99, 512), name="A")
    by_row = te.compute((512, 512), lambda i, j: table[rows[i], j], name="B")
    by_thread = te.compute((512, 512), lambda i, j: table[rows[j], i], name="B")
    assert warp(access(elementwise(dialect, [rows, table, by_row]), "A", "read")) == (1, 4, 4)
    gather = access(elementwise(dialect, [rows, table, by_thread]), "A", "read")
    assert (warp(gather), gather.unknown) == ((None, None, None), "it depends on what rows holds")


@each_dialect
def test_one_thread_stores_what_a_block_reduces(dialect):
    a, k = te.placeholder((64, 32), name="A"), te.reduce_axis((0, 32), name="k")
    s = scheduled(dialect, [a, te.compute((64,), lambda i: te.sum(a[i, k], k), name="B")])
    for loop, tag in zip(s.loops(s.out), ("blockIdx.x", "threadIdx.x"), strict=True):
        s.bind(s.out, loop, tag)
    found = [(each.buffer, each.sectors, each.count) for each in tedd.accesses(s.sch)]
    assert found == [("A", 4, 2048), ("B", 1, 64)]


@pytest.mark.current
def test_tvmscript_with_no_blocks_and_a_loop_that_grows():
    from tvm.script import tirx as T

    @T.prim_func
    def lower_triangle(A: T.Buffer((32, 32), "float32"), B: T.Buffer((32, 32), "float32")):
        for t in T.thread_binding(32, "threadIdx.x"):
            for j in range(t + 1):
                B[j, t] = A[t, j]

    found = [(*warp(each), each.count) for each in tedd.accesses(lower_triangle)]
    assert found == [(32, 32, 4, 528), (1, 4, 4, 528)]


@pytest.mark.te
def test_each_kernel_of_an_extern_op_has_its_own_accesses():
    import tvm
    from tvm import topi

    with tvm.target.Target("cuda -arch=sm_80"):
        sums = topi.cuda.cumsum(te.placeholder((64, 256), name="A"), 1)
        figures = tedd.accesses(topi.cuda.schedule_scan([sums]))
    assert sum(kernel.gpu for kernel in figures.kernels) > 2
    assert warp(figures[0]) == (1, 4, 4)
    # Each thread keeps its own place in a register, so the index looks the same for all.
    by_register = [each for each in figures if each.scope == "global" and "end[0]" in each.text]
    assert by_register and {warp(each) for each in by_register} == {(None, None, None)}
    rows = [
        line for line in str(figures).splitlines() if " global " in line and "traffic" not in line
    ]
    assert len(rows) == sum(each.scope == "global" for each in figures)


@pytest.mark.te
def test_a_store_predicate_leaves_the_count_unknown():
    s = scheduled("te", cases.doubled())
    s.out.set_store_predicate(s.loops(s.out)[0].var < 3)
    assert [(each.stride, each.count) for each in tedd.accesses(s.sch)] == [(1, None)] * 2
