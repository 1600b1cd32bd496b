"""Each note on speed, and that it goes once its remedy is applied."""

import re

import pytest

pytest.importorskip("tvm")

from tvm import te

import tedd
from tests.analysis.memory import schedules as cases
from tests.analysis.memory.schedules import DIALECTS, fetch, scheduled, tiled
from tests.cases import dlight
from tests.support import SPEED_CODES

pytestmark = pytest.mark.tvm
each_dialect = pytest.mark.parametrize("dialect", DIALECTS)


def notes(sch):
    found = tedd.check(sch)
    assert [finding for finding in found if finding.severity == "error"] == []
    return [finding for finding in found if finding.code in SPEED_CODES]


def only(s, code):
    """The message of the one note, with TE's names of loops spelled as TensorIR's."""
    (note,) = notes(s.sch)
    assert (note.severity, note.code) == ("note", code)
    return note.message.replace(".outer", "_0").replace(".inner", "_1")


@each_dialect
@pytest.mark.parametrize("program", [cases.doubled, cases.matmul])
def test_bind_the_other_loop(dialect, program):
    s = scheduled(dialect, program())
    tiled(s, x="i")
    message = only(s, "uncoalesced")
    assert "32 sectors where 4 would do" in message and "Bind threadIdx.x to j_1." in message
    s = scheduled(dialect, program())
    tiled(s, x="j")
    assert notes(s.sch) == []


@each_dialect
def test_a_thread_with_a_run_of_its_own_gives_it_to_a_warp(dialect):
    def runs(length, threads):
        s = scheduled(dialect, cases.doubled())
        rest, run = s.split(s.out, s.fuse(s.out, *s.loops(s.out)), length)
        block, thread = s.split(s.out, rest, 64)
        s.bind(s.out, block, "blockIdx.x")
        s.bind(s.out, (thread, run)[threads], "threadIdx.x")
        return s

    assert "fused_1. Split so that it has 32 rounds or more." in only(runs(8, 0), "uncoalesced")
    assert notes(runs(32, 1).sch) == []


@each_dialect
def test_put_the_last_axis_last_in_a_fuse(dialect):
    def fused(order):
        s = scheduled(dialect, cases.doubled())
        loops = s.loops(s.out)[::order]
        s.reorder(s.out, *loops)
        block, thread = s.split(s.out, s.fuse(s.out, *loops), 128)
        s.bind(s.out, block, "blockIdx.x")
        s.bind(s.out, thread, "threadIdx.x")
        return s

    assert re.search("innermost part of (v_)?j:", only(fused(-1), "uncoalesced"))
    assert notes(fused(1).sch) == []


@each_dialect
def test_reduce_across_threads(dialect):
    def row_sums(across):
        a, k = te.placeholder((256, 64), name="A"), te.reduce_axis((0, 64), name="k")
        s = scheduled(dialect, [a, te.compute((256,), lambda i: te.sum(a[i, k], k), name="B")])
        i, k = s.loops(s.out)
        block, thread = (i, k) if across else s.split(s.out, i, 64)
        s.bind(s.out, block, "blockIdx.x")
        s.bind(s.out, thread, "threadIdx.x")
        return s

    assert "to k, which makes it a reduction across threads" in only(row_sums(False), "uncoalesced")
    assert notes(row_sums(True).sch) == []


@each_dialect
@pytest.mark.parametrize(("dtype", "lanes"), [("float32", 1), ("float16", 1), ("float32", 2)])
def test_a_transpose_goes_through_a_tile_which_is_then_padded(dialect, dtype, lanes):
    s = scheduled(dialect, cases.transpose(dtype=dtype))
    tiled(s)
    assert "through a tile in shared memory (cache_read)" in only(s, "uncoalesced")
    message = only(cases.shared_transpose(dialect, dtype=dtype, lanes=lanes), "bank-conflict")
    call = r"storage_align\((?:ax0|block, 0, axis=0), (?:factor=)?(\d+), (?:offset=)?(\d+)\)"
    factor, offset = map(int, re.search(call, message).groups())
    assert offset % lanes == 0
    s = cases.shared_transpose(dialect, dtype=dtype, lanes=lanes, padding=(factor, offset))
    assert notes(s.sch) == []
    ways = max(each.conflict_ways or 1 for each in tedd.accesses(s.sch))
    assert ("removes it" if ways == 1 else f"leaves a {ways}-way conflict") in message


def test_a_transposed_write_goes_through_a_tile():
    s = scheduled("tensorir", cases.transpose())
    at = tiled(s, x="i")
    assert "through a tile in shared memory (cache_write)" in only(s, "uncoalesced")
    tile = s.sch.cache_write(s.out, 0, "shared")
    s.sch.reverse_compute_at(tile, at)
    fetch(s, tile, s.loops(tile)[-2:], 32, 32)
    assert [note.code for note in notes(s.sch)] == ["bank-conflict"]
    s.align(s.out, 0, 32, 1)
    assert notes(s.sch) == []


@each_dialect
def test_bind_the_inner_part_of_a_long_loop(dialect):
    def rows(is_mended):
        s = scheduled(dialect, cases.doubled(columns=2048))
        row, column = s.loops(s.out)
        block, thread = s.split(s.out, row, 32)
        s.bind(s.out, block, "blockIdx.x")
        s.bind(s.out, s.split(s.out, column, 256)[1] if is_mended else thread, "threadIdx.x")
        return s

    assert "Bind threadIdx.x to the inner part of j." in only(rows(False), "uncoalesced")
    assert notes(rows(True).sch) == []


@each_dialect
def test_vectors_that_limit_the_padding_are_named(dialect):
    message = only(cases.shared_transpose(dialect, lanes=4), "bank-conflict")
    assert re.search(
        r"4\) .* leaves a 4-way conflict.* not vectorized, .*1\) .* removes it", message
    )
    assert notes(cases.shared_transpose(dialect, lanes=4, padding=(32, 4)).sch) == []


@each_dialect
def test_a_narrow_tile_is_padded_by_little(dialect):
    def narrow(*padding):
        s = scheduled(dialect, cases.transpose())
        tile = s.cache(0, "shared")
        fetch(s, tile, s.attach(tile, tiled(s, 16, 32)), 16, 32)
        if padding:
            s.align(tile, 0, *padding)
        return s

    assert re.search(r"16, (offset=)?1\)", only(narrow(), "bank-conflict"))
    assert notes(narrow(16, 1).sch) == []


@each_dialect
@pytest.mark.parametrize("code", ["uncoalesced", "strided"])
def test_an_index_that_skips_elements_needs_another_layout(dialect, code):
    def first_field(shape, index):
        a = te.placeholder(shape, name="A")
        s = scheduled(dialect, [a, te.compute((2**14,), lambda i: a[index(i)], name="B")])
        if code == "uncoalesced":
            block, thread = s.split(s.out, s.loops(s.out)[0], 128)
            s.bind(s.out, block, "blockIdx.x")
            s.bind(s.out, thread, "threadIdx.x")
        return s

    for s in first_field((2**18,), lambda i: i * 16), first_field((2**14, 16), lambda i: (i, 0)):
        assert "no more than 1 in 16 elements of A" in only(s, code)
    assert notes(first_field((16, 2**14), lambda i: (0, i)).sch) == []


@each_dialect
def test_a_conflict_within_one_row_needs_other_threads(dialect):
    def staged(threads_inside):
        s = scheduled(dialect, cases.doubled(64, 1024))
        tile = s.cache(0, "shared")
        row, column = s.loops(s.out)
        s.bind(s.out, row, "blockIdx.x")
        s.bind(s.out, s.split(s.out, column, 32)[threads_inside], "threadIdx.x")
        fetch(s, tile, s.attach(tile, row), 1, 32)
        return [note for note in notes(s.sch) if note.code == "bank-conflict"]

    (note,) = staged(False)
    assert "No storage_align removes it" in note.message
    assert staged(True) == []


@each_dialect
def test_fetch_cooperatively(dialect):
    s = scheduled(dialect, cases.doubled())
    tile = s.cache(0, "shared")
    loops = s.attach(tile, tiled(s, 8, 32))
    message = only(s, "redundant-copy")
    assert "256 threads fetch the same element of A" in message
    fetch(s, tile, loops, 8, 32)
    assert notes(s.sch) == []


@each_dialect
def test_reorder(dialect):
    assert "so that j is innermost" in only(cases.ordered_matmul(dialect, "jki"), "strided")
    assert notes(cases.ordered_matmul(dialect, "kij").sch) == []


@each_dialect
def test_vectorize_the_other_axis(dialect):
    def vectorized(order):
        s = cases.ordered_matmul(dialect, order)
        s.vectorize(s.out, s.split(s.out, s.loops(s.out)[-1], 8)[1])
        return s

    assert "Make j the innermost loop, and vectorize that" in only(vectorized("jki"), "strided")
    assert notes(vectorized("ikj").sch) == []


@each_dialect
def test_tile_a_transpose(dialect):
    s = scheduled(dialect, cases.transpose())
    assert "split j, and the loop along the last axis of A, by 16" in only(s, "strided")
    (io, ii), (jo, ji) = (s.split(s.out, loop, 16) for loop in s.loops(s.out))
    s.reorder(s.out, io, jo, ii, ji)
    assert notes(s.sch) == []


@each_dialect
def test_copy_to_a_layout_that_suits_the_vectors(dialect):
    def dense(packed):
        a, b = (te.placeholder((256, 256), name=name) for name in "AB")
        k = te.reduce_axis((0, 256), name="k")
        copy = te.compute(b.shape, lambda r, c: b[c, r], name="packed")
        c = te.compute(
            a.shape, lambda i, j: te.sum(a[i, k] * (copy[k, j] if packed else b[j, k]), k), "C"
        )
        s = scheduled(dialect, [a, b, c])
        i, j, k = s.loops(s.out)
        s.reorder(s.out, i, k, j)
        s.vectorize(s.out, s.split(s.out, j, 8)[1])
        return s

    assert "copy B to a layout whose last axis" in only(dense(False), "strided")
    assert notes(dense(True).sch) == []


@each_dialect
def test_pack_a_panel_once(dialect):
    assert "of B 128 times" in only(cases.packed_matmul(dialect, once=False), "redundant-copy")
    assert notes(cases.packed_matmul(dialect, once=True).sch) == []


@each_dialect
def test_fetch_a_tile_outside_the_loop_that_does_not_move_it(dialect):
    def scaled(outside):
        a, w = te.placeholder((256, 256), name="A"), te.placeholder((256,), name="W")
        s = scheduled(dialect, [a, w, te.compute(a.shape, lambda i, j: a[i, j] * w[j], name="B")])
        tile = s.cache(1, "shared")
        row, column = s.loops(s.out)
        block, row = s.split(s.out, row, 16)
        s.bind(s.out, block, "blockIdx.x")
        s.bind(s.out, column, "threadIdx.x")
        s.bind(tile, s.attach(tile, block if outside else row)[0], "threadIdx.x")
        return s

    assert "Compute it outside i_1" in only(scaled(False), "redundant-copy")
    assert notes(scaled(True).sch) == []


@each_dialect
def test_the_most_wasteful_comes_first(dialect):
    s = scheduled(dialect, cases.transpose())
    tile = s.cache(0, "shared")
    columns = s.attach(tile, tiled(s))[::-1]
    s.reorder(tile, *columns)
    fetch(s, tile, columns, 32, 32)
    assert [note.code for note in notes(s.sch)] == ["bank-conflict", "uncoalesced"]


@each_dialect
def test_what_is_small_or_broken_gets_none(dialect):
    assert notes(cases.ordered_matmul(dialect, "jki", 16).sch) == []
    s = scheduled(dialect, cases.transpose())
    tiled(s, 64, 32)
    assert [finding.code for finding in tedd.check(s.sch, "cuda")] == ["too-many-threads"]


@pytest.mark.parametrize("case", [each for each in dlight.CASES if each is not dlight.fallback])
def test_dlight_stays_quiet(case):
    assert notes(case()) == []


@pytest.mark.te
@pytest.mark.parametrize("name", ["conv2d", "dense", "depthwise", "softmax"])
def test_topi_stays_quiet(name):
    from tests.cases.te_schedules import CASES

    found = [notes(case()) for key, case in CASES.items() if re.match(f"topi_.*{name}", key)]
    assert found and not any(found)
