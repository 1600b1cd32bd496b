"""Each kind of wrong result, its witness, and its sound twin."""

import subprocess
import sys

import pytest

from tests.readers.tensorir.support import IS_CURRENT, block, script
from tests.support import OTHER_TVM

pytestmark = pytest.mark.tvm

import tvm
from tvm import te, topi

import tedd
from tedd.analysis.results import verdict
from tedd.model.finding import Setting
from tedd.readers.versions import s_tir
from tests.cases import dlight, tensorir


def report_of(obj, target=None):
    return tedd.check(tedd.snapshot(obj, lower=True), target)


def wrong(obj, target=None):
    return [finding for finding in report_of(obj, target) if finding.witness]


def unknown(obj):
    return " ".join(f.message for f in report_of(obj) if f.code == "partly-checked")


def one_stage(size, body=lambda src, i: src[i] * 2):
    src = te.placeholder((size,), name="src")
    out = te.compute((size,), lambda i: body(src, i), name="out")
    sch = s_tir.Schedule(te.create_prim_func([src, out]))
    return sch, block(sch, "out"), sch.get_loops(block(sch, "out"))[0]


def launched(size, **options):
    sch, out, loop = one_stage(size, **options)
    blocks, threads, _ = sch.split(loop, [None, 32, 4])
    sch.bind(blocks, "blockIdx.x")
    sch.bind(threads, "threadIdx.x")
    return sch, out, blocks


def fetched(size, scope):
    sch, out, blocks = launched(size)
    copy = sch.cache_read(out, 0, scope)
    sch.compute_at(copy, blocks)
    sch.bind(sch.split(sch.get_loops(copy)[-1], [None, 32])[1], "threadIdx.x")
    return sch


@pytest.mark.parametrize("size", [256, 2**24])
def test_an_overrun_is_found_in_the_last_round(size):
    (found,) = wrong(launched(size, body=lambda src, i: src[i + 1])[0])
    assert (found.code, found.witness.buffer) == ("out-of-bounds", "src")
    assert found.witness.element == (size,)
    assert Setting("blockIdx.x", size // 128 - 1) in found.witness.at


@pytest.mark.parametrize("size", [256, 2**24])
def test_a_cooperative_fetch_needs_shared_memory(size):
    (found,) = wrong(fetched(size, "local"))
    assert (found.code, found.witness.buffer) == ("unwritten-read", "src_local")
    assert 'scope "shared"' in found.message
    codes = [each.code for each in report_of(fetched(size, "shared"))]
    assert ("sampled" in codes) == (size > 256)
    assert not wrong(fetched(size, "shared"))


@pytest.mark.parametrize("size", [1024, 2**24])
def test_one_tag_on_two_loops_leaves_the_output_unwritten(size):
    sch, _, loop = one_stage(size)
    blocks, *threads = sch.split(loop, [None, 32, 32])
    sch.bind(blocks, "blockIdx.x")
    for each in threads:
        sch.bind(each, "threadIdx.x")
    (found,) = wrong(sch)
    assert (found.code, found.witness.element) == ("unwritten-read", (1,))
    assert "i_1 and i_2 are bound to threadIdx.x" in found.message


@pytest.mark.parametrize(("tag", "codes"), [("threadIdx.x", ["lost-terms"]), ("threadIdx.y", [])])
def test_one_tag_on_two_loops_of_a_reduction(tag, codes):
    src, k = te.placeholder((2, 16), name="src"), te.reduce_axis((0, 16), name="k")
    out = te.compute((2,), lambda i: te.sum(src[i, k], axis=k), name="out")
    sch = s_tir.Schedule(te.create_prim_func([src, out]))
    rows, terms = sch.get_loops(block(sch, "out"))
    sch.bind(rows, "blockIdx.x")
    for loop, own in zip(sch.split(terms, [4, 4]), (tag, "threadIdx.x"), strict=True):
        sch.bind(loop, own)
    assert [each.code for each in wrong(sch)] == codes


@pytest.mark.parametrize(
    ("padding", "target", "codes"),
    [(1, "cuda", ["misaligned"]), (4, "cuda", []), (1, "opencl", [])],
)
def test_a_vector_store_into_padded_rows(padding, target, codes):
    src = te.placeholder((32, 32), name="src")
    out = te.compute((32, 32), lambda i, j: src[j, i], name="out")
    sch = s_tir.Schedule(te.create_prim_func([src, out]))
    blocks, threads = sch.split(sch.get_loops(block(sch, "out"))[0], [1, 32])
    sch.bind(blocks, "blockIdx.x")
    sch.bind(threads, "threadIdx.x")
    copy = sch.cache_read(block(sch, "out"), 0, "shared")
    sch.compute_at(copy, blocks)
    sch.storage_align(copy, 0, 0, 32, padding)
    rows, columns = sch.get_loops(copy)[-2:]
    sch.bind(rows, "threadIdx.x")
    sch.vectorize(sch.split(columns, [None, 4])[1])
    assert [each.code for each in wrong(sch, target)] == codes


def in_threads(*lines):
    body = "".join(f"\n{' ' * 24}{line}" for line in lines)
    return script(f"""
        def f(A: T.Buffer((128,), "float32"), B: T.Buffer((128,), "float32"),
              I: T.Buffer((128,), "int32")):
            for b in T.thread_binding(2, thread="blockIdx.x"):
                for t in T.thread_binding(32, thread="threadIdx.x"):
                    with T.block("tile"):
                        S = T.alloc_buffer((32,), "int32", scope="shared"){body}
    """)


@pytest.mark.parametrize(
    ("lines", "code"),
    [
        (["B[b] = A[t]"], "race"),
        (["B[b] = A[b]"], None),
        (["B[t] = A[b]"], "race"),
        (["B[b] = B[b] + A[0]"], "race"),
        (["S[t] = I[t]", "B[b] = T.Cast('float32', S[t])"], "race"),
        (["S[t] = I[0]", "B[b] = T.Cast('float32', S[t])"], None),
        (["T.reads()", "if t < 31:", " S[t] = I[t]", "B[b * 32 + t] = A[S[t]]"], "unwritten-read"),
        (["if t < 31:", " S[t] = I[t]", "if S[t] > 0:", " B[b * 32 + t] = A[0]"], "unwritten-read"),
        (["if t < 31:", " S[t] = I[t]", "if b + t < 32:", " B[b * 31 + t] = S[t]"], "race"),
        (["B[b * 32 + t] = T.if_then_else(t > 0, A[t - 1], T.float32(0))"], None),
    ],
)
def test_hand_written_kernels(lines, code):
    assert [each.code for each in wrong(in_threads(*lines))] == [code] * bool(code)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("B[I[t]] = A[t]", "B (data decides where it is written)"),
        (
            "T.evaluate(T.call_extern('float32', 'atomicAdd', T.address_of(B[0]), A[t]))",
            "atomicAdd",
        ),
        ("B[b * 32 + t] = T.if_then_else(I[t] > 0, A[t - 1], T.float32(0))", "A (data decides"),
    ],
)
def test_what_depends_on_data_is_unknown(line, words):
    assert not wrong(in_threads(line))
    assert words in unknown(in_threads(line))


@pytest.mark.parametrize("guarded", [True, False])
def test_symbolic_sizes_are_tried_and_named(guarded):
    sch, _, loop = one_stage(te.var("n"))
    sch.split(loop, [None, 8], disable_predication=not guarded)
    found = wrong(sch)
    assert {each.witness.sizes for each in found} == (set() if guarded else {(Setting("n", 37),)})


@pytest.mark.parametrize("guarded", [True, False])
def test_a_buffer_may_lack_one_of_several_sizes(guarded):
    a, b = (te.placeholder((te.var(size),), name=name) for name, size in ("an", "bm"))
    out = te.compute((*a.shape, *b.shape), lambda i, j: a[i] * b[j], name="out")
    sch = s_tir.Schedule(te.create_prim_func([a, b, out]))
    sch.split(sch.get_loops(block(sch, "out"))[0], [None, 8], disable_predication=not guarded)
    found = {f.witness.buffer: "Keep the guard" in f.message for f in wrong(sch)}
    assert found == ({} if guarded else {"a": True, "out": True})


def test_a_slice_of_a_symbolic_length_is_only_doubted():
    src = te.placeholder((64,), name="src")
    func = te.create_prim_func([src, te.compute((te.var("n"),), lambda i: src[i], name="out")])
    assert not wrong(func)
    assert "src (it is overrun with n=131" in unknown(func)


def test_a_loop_whose_extent_is_a_choice_is_followed():
    src = te.placeholder((1, 1, 15, 15), name="src")
    assert not unknown(te.create_prim_func([src, topi.nn.adaptive_pool(src, (4, 4), "max")]))


@pytest.mark.parametrize("cached", [True, False])
def test_a_reduction_across_threads_loses_the_guard_of_its_store(cached):
    src, k = te.placeholder((5, 32), name="src"), te.reduce_axis((0, 32), name="k")
    out = te.compute((5,), lambda i: te.sum(src[i, k], axis=k), name="out")
    sch = s_tir.Schedule(te.create_prim_func([src, out]))
    rows, terms = sch.get_loops(block(sch, "out"))
    copy = sch.cache_write(block(sch, "out"), 0, "local") if cached else None
    blocks, threads = sch.split(rows, [None, 4])
    if cached:
        sch.reverse_compute_at(copy, threads)
    for loop, tag in ((blocks, "blockIdx.x"), (threads, "threadIdx.y"), (terms, "threadIdx.x")):
        sch.bind(loop, tag)
    assert ["cache_write" in each.message for each in wrong(sch)] == [True] * (not cached)


@pytest.mark.current
@pytest.mark.skipif(tensorir.TENSORIZE_CRASHES, reason=OTHER_TVM)
def test_fragments_and_symbolic_grids_are_modelled():
    sizes = [te.var(name) for name in "nm"]
    sch = dlight.half_matmul(*sizes, 128, tvm.target.Target("apple/m1-gpu"))
    assert not wrong(sch)
    assert not unknown(sch)


def test_kernels_of_one_block_run_one_after_another():
    src = te.placeholder((32,), name="src")
    twice = te.compute((32,), lambda i: src[i] * 2, name="twice")
    sch = s_tir.Schedule(te.create_prim_func([src, topi.flip(twice)]))
    for each in (block(sch, "twice"), *sch.get_consumers(block(sch, "twice"))):
        sch.bind(sch.get_loops(each)[0], "threadIdx.x")
    assert not wrong(sch)


def test_a_fragment_that_is_not_tensorized_yet_is_unknown():
    sch, out, loop = one_stage(512)
    blocks, warps, _ = sch.split(loop, [1, 2, 256])
    sch.bind(blocks, "blockIdx.x")
    sch.bind(warps, "threadIdx.y")
    sch.compute_at(sch.cache_read(out, 0, "wmma.matrix_a"), warps)
    assert not wrong(sch)
    assert "not all its stages are tensorized" in unknown(sch)


@pytest.mark.parametrize("case", dlight.CASES)
def test_dlight_is_modelled_and_sound(case):
    assert {each.code for each in report_of(case(), dlight.CUDA)}.isdisjoint(
        {"partly-checked", "race", "clobbered", "unwritten-read", "out-of-bounds", "misaligned"}
    )


@pytest.mark.te
@pytest.mark.parametrize("name", ["conv2d_hwcn", "winograd"])
def test_topi_is_modelled_and_sound(name):
    from tests.cases import workloads

    sch = getattr(workloads, name)()
    assert not any(each.witness or each.code == "partly-checked" for each in report_of(sch))


def test_a_small_sample_gives_no_false_error(monkeypatch):
    from tests.analysis.results import random_schedules

    dialect = "tensorir" if IS_CURRENT else "te"
    cases = (random_schedules.schedule(seed, dialect, seed % 2) for seed in range(16))
    snapshots = [tedd.snapshot(case.sch, lower=True) for case in cases]
    sound = [each for each in snapshots if not any(f.witness for f in tedd.check(each))]
    monkeypatch.setattr(verdict, "MOST_ACCESSES", 150)
    reports = [tedd.check(each) for each in sound]
    assert not any(finding.witness for report in reports for finding in report)
    assert sum(finding.code == "sampled" for report in reports for finding in report) >= 5


def test_a_saved_snapshot_gives_the_same_with_no_tvm(tmp_path):
    sch = fetched(256, "local")
    tedd.snapshot(sch, lower=True).save(tmp_path / "s.json")
    code = "import sys, tedd; sys.modules['tvm'] = None; print(tedd.check(tedd.load(sys.argv[1])))"
    done = subprocess.run(
        [sys.executable, "-c", code, tmp_path / "s.json"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert done.stdout.strip() == str(tedd.check(sch))
    assert "unwritten-read" in done.stdout


@pytest.mark.parametrize(("size", "is_sampled"), [(2**24, False), (2**24 + 1, True)])
def test_arithmetic_stands_in_for_rounds_that_go_alike(size, is_sampled):
    assert ("sampled" in [each.code for each in report_of(launched(size)[0])]) == is_sampled


def test_a_plain_snapshot_says_what_it_lacks():
    report = tedd.check(tedd.snapshot(fetched(256, "shared")))
    assert any(f.code == "partly-checked" and "lower=True" in f.message for f in report)
    assert not tedd.check(tedd.snapshot(one_stage(256)[0]))


def test_a_picture_marks_the_schedule_as_it_was_drawn():
    sch = fetched(256, "local")
    figure = tedd.draw(sch)
    sch.set_scope(block(sch, "src_local"), 0, "shared")
    mark = "reads src_local unwritten"
    assert mark in figure.text
    assert mark in figure.svg
    assert mark not in figure.dot
    assert mark in tedd.draw(tedd.snapshot(fetched(256, "local"), lower=True)).dot
    assert "unwritten" not in tedd.draw(sch).text


def test_a_trace_blames_the_primitive_and_keeps_that_when_saved(tmp_path):
    with tedd.Trace() as trace:
        sch = fetched(256, "local")
        for _ in range(6):
            sch.split(sch.get_loops(block(sch, "out"))[-1], [1, None])
    trace.save(tmp_path / "t.json")
    for each in (trace, tedd.load(tmp_path / "t.json")):
        blamed = [n for n, step in enumerate(each.steps) if any(f.witness for f in step.findings)]
        assert blamed == [len(each.steps) - 7]
        assert each.steps[blamed[0]].name == "bind"


@pytest.mark.te
def test_a_te_trace_blames_a_store_predicate():
    src = te.placeholder((64,), name="src")
    out = te.compute((64,), lambda i: src[i] * 2, name="out")
    with tedd.Trace() as trace:
        sch = te.create_schedule(out.op)
        outer, inner = sch[out].split(out.op.axis[0], 8)
        sch[out].set_store_predicate(inner.var < 7)
        sch[out].unroll(outer)
    (step,) = [each for each in trace.steps if any(found.witness for found in each.findings)]
    assert step.name == "set_store_predicate"
    assert step.findings[0].witness.element == (7,)
