"""Checks on TE schedules. TVM's own verdict is the oracle."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import faults, only_te

pytestmark = only_te()

import tvm
from tvm import te

import tedd
from tests.analysis.checks.oracle import outcome
from tests.cases import te_mistakes as mistakes
from tests.cases import te_schedules as cases
from tests.cases import workloads
from tests.pictures import shown_text
from tests.readers.te import oracle
from tests.readers.te.random_schedules import schedules


def found(sch, target=None, severity="error"):
    """The code and the main stage of each finding of one severity."""
    snap = tedd.snapshot(sch, lower=True)
    names = {f"Stage_{n}": stage.name for n, stage in enumerate(snap.stages)}
    findings = [f for f in tedd.check(snap, target) if f.severity == severity]
    assert all(names[f.ids[0]] in f.message for f in findings if f.ids)
    return [(f.code, names[f.ids[0]] if f.ids else None) for f in findings]


def lowers(sch):
    try:
        tvm.lower(sch, oracle.arguments(sch))
    except (tvm.TVMError, ValueError, IndexError):
        return False
    return True


MISTAKES = {
    "unbound_stage": ("unbound-stage", "mid", []),
    "attach_hides_producer": ("consumer-outside", "base", ["side", "out.oi"]),
    "thread_extent_mismatch": ("thread-extents", "src.shared", ["32", "64"]),
    "shared_memory_overflow": ("shared-memory", "src.shared", ["262,144", "49,152", "at k.outer"]),
    "too_many_threads": ("too-many-threads", "out", ["4,096", "1,024"]),
    "vectorize_symbolic_extent": ("vectorize-symbolic", "out", ["row"]),
    "tensorize_extent_mismatch": ("tensorize-shape", "out", ["[32]", "[16]"]),
    "tensorize_offset": ("tensorize-offset", "out", ["o.outer * 16", "offset 0"]),
}
BAD = {
    "bad_shared_reduce_axis": [("shared-reduce-axis", "C")],
    "bad_attach_not_consumer": [("consumer-outside", "B")],
    "bad_attach_cycle": [("attach-cycle", "B"), ("attach-output", "C")],
    "bad_attach_fused_outer": [("attach-lost", "B")],
    "bad_attach_before_cache_write": [("attach-lost", "B")],
    "bad_inline_output": [("inline-output", "C")],
    "bad_inline_reduction": [("inline-reduction", "B")],
    "bad_thread_extents": [("thread-extents", "B")],
    "bad_split_zero": [("bad-split", "C")],
    "bad_scope": [("bad-scope", "B")],
    "bad_tensorize_shape": [("tensorize-shape", "B")],
    "bad_nested_parallel": [("nested-parallel", "B")],
    "bad_unbound_root": [("unbound-stage", "B")],
    "bad_vectorize_symbolic": [("vectorize-symbolic", "C")],
}
WARNED = {
    "split_unguarded": [("unguarded-split", "C")],
    "inline_refused_by_extern": [("inline-ignored", "B")],
    "q_vectorize_tail": [("vectorize-guard", "C")],
    "q_thread_tags_differ": [("thread-tag-extents", "B")],
}


@pytest.mark.parametrize(("make", "target", "complaint"), mistakes.MISTAKES)
def test_mistakes_and_their_twins(make, target, complaint, tmp_path):
    code, stage, words = MISTAKES[make.__name__]
    sch, _ = make()
    assert complaint in mistakes.outcome(make, target)
    assert found(sch, target) == found(sch) == [(code, stage)]
    assert all(word in tedd.check(sch, target)[0].message for word in words)
    mended = faults(tedd.check(getattr(mistakes, f"{make.__name__}_fixed")()[0], target))
    # What an intrinsic does to its buffers is not known.
    assert [each.code for each in mended] == ["partly-checked"] * code.startswith("tensorize")
    tedd.snapshot(sch, lower=True).save(tmp_path / "s.json")
    assert tedd.check(tmp_path / "s.json", target) == tedd.check(sch, target)


@pytest.mark.parametrize("case", cases.CASES)
def test_cases(case):
    sch = cases.CASES[case]()
    overruns = [("out-of-bounds", "C")] * (case == "split_unguarded")
    assert found(sch) == (BAD[case] if case.startswith("bad_") else overruns)
    assert found(sch, severity="warning") == WARNED.get(case, []) + overruns


@pytest.mark.parametrize("make", [workloads.conv2d_hwcn, workloads.winograd])
def test_topi_within_limits(make):
    assert found(make(), tvm.target.Target("cuda -arch=sm_80")) == []


@given(schedules(anywhere=True))
@settings(max_examples=150)
def test_a_rule_explains_exactly_what_does_not_lower(sch):
    codes = {code for code, _ in found(sch)}
    assert bool(codes) == (not lowers(sch))
    assert "tvm-error" not in codes


@given(
    st.integers(9, 64), st.sampled_from([8, 12, 16, 32]), st.sampled_from([2, 4, 8]), st.booleans()
)
@settings(max_examples=60)
def test_a_vectorize_warning_means_scalar_code(width, tile, lanes, in_producer):
    s, _, B, C = cases._chain(2, width)
    outer, inner = s[C].split(C.op.axis[1], tile)
    s[B].compute_at(s[C], outer)
    stage, axis = (s[B], B.op.axis[1]) if in_producer else (s[C], inner)
    stage.vectorize(stage.split(axis, lanes)[1])
    is_scalar = "Broadcast" not in oracle.lowered(s).script()
    assert bool(found(s, severity="warning")) == is_scalar


def attached_to_inlined():
    _, _, B, C = cases._chain()
    D = te.compute(C.shape, lambda i, j: C[i, j] + 1, name="D")
    s = te.create_schedule(D.op)
    s[B].compute_at(s[C], C.op.axis[0])
    s[C].compute_inline()
    return s


def inlined_group():
    s, A, B, _ = cases._chain()
    s.create_group(outputs=B, inputs=A).compute_inline()
    return s


def inlined_extern():
    A = te.placeholder((8,), name="A")
    B = te.extern((8,), [A], cases._call, name="B")
    s = te.create_schedule(te.compute((8,), lambda i: B[i], name="C").op)
    s[B].compute_inline()
    return s


def inlined_with_a_thread():
    s, _, B, _ = cases._chain()
    s[B].bind(B.op.axis[0], te.thread_axis("threadIdx.x"))
    s[B].compute_inline()
    return s


def inlined_scan_init():
    s = cases.scan()
    (scan,) = (stage.op for stage in s.stages if isinstance(stage.op, te.ScanOp))
    s[scan.init[0]].compute_inline()
    return s


def conflict_in_an_inferred_extent():
    s, _, B, C = cases._stencil()
    tx = te.thread_axis("threadIdx.x")
    outer, inner = s[C].split(C.op.axis[0], 16)
    s[C].bind(outer, te.thread_axis("blockIdx.x"))
    s[C].bind(inner, tx)
    s[B].compute_at(s[C], outer)
    s[B].bind(B.op.axis[0], tx)
    return s


def sum8():
    a = te.placeholder((8,), name="a")
    r = te.reduce_axis((0, 8), "r")
    c = te.compute((1,), lambda _: te.sum(a[r], axis=r), name="c")
    return te.decl_tensor_intrin(
        c.op,
        lambda ins, outs: [cases._call(ins, outs), cases._call(outs, outs), cases._call(ins, outs)],
        name="sum8",
        default_buffer_params={"offset_factor": 1},
    )


def tensorized_reduction(factor):
    s, _, B, k = cases._rowsum()
    s[B].tensorize(s[B].split(k, factor)[1], sum8())
    return s


def tensorized_other_body():
    A = te.placeholder((64,), name="A")
    B = te.compute((64,), lambda i: A[i] * 3, name="B")
    s = te.create_schedule(B.op)
    s[B].tensorize(s[B].split(B.op.axis[0], 8)[1], cases._intrin(cases._call))
    return s


def tensorized_tail():
    s, _, B, k = cases._rowsum()
    s[B].tensorize(s[B].split(s[B].split(k, 12)[1], 8)[1], sum8())
    return s


def symbolic_loop(schedule_loop):
    s, _, _, C = cases._chain(te.var("n"))
    schedule_loop(s[C], C.op.axis[0])
    return s


def vectorized_twice():
    s, _, B, C = cases._chain(4, 4)
    s[C].vectorize(C.op.axis[0])
    s[B].compute_at(s[C], C.op.axis[0])
    s[B].vectorize(B.op.axis[1])
    return s


def double_buffered(vectorized):
    s, _, B, C = cases._chain(4, 4)
    s[B].set_scope("local")
    s[B].double_buffer()
    if vectorized:
        s[C].vectorize(C.op.axis[0])
        s[B].compute_at(s[C], C.op.axis[0])
    return s


@pytest.mark.parametrize(
    ("make", "code"),
    [
        (attached_to_inlined, "attach-inlined"),
        (inlined_group, "inline-group"),
        (inlined_extern, "inline-op"),
        (inlined_scan_init, "inline-op"),
        (inlined_with_a_thread, "inline-scheduled"),
        (conflict_in_an_inferred_extent, "thread-extents"),
        (lambda: tensorized_reduction(4), "tensorize-shape"),
        (tensorized_other_body, "tvm-error"),
        (lambda: symbolic_loop(te.Stage.unroll), "unroll-symbolic"),
        (
            lambda: symbolic_loop(lambda s, i: s.bind(i, te.thread_axis("vthread"))),
            "vthread-symbolic",
        ),
        (vectorized_twice, "nested-vectorize"),
        (tensorized_tail, "tensorize-shape"),
        (lambda: double_buffered(False), "double-buffer"),
        (lambda: double_buffered(True), "double-buffer"),
    ],
)
def test_further_mistakes(make, code):
    assert not lowers(make())
    assert [code for code, _ in found(make())] == [code]


def test_a_fitting_reduction_intrinsic():
    assert lowers(tensorized_reduction(8))
    assert found(tensorized_reduction(8)) == []


def test_a_negative_factor_which_tvm_accepts():
    s, _, _, C = cases._chain()
    s[C].split(C.op.axis[0], -4)
    assert found(s) == [("bad-split", "C")]


def test_limits_come_from_the_target():
    sch, _ = mistakes.shared_memory_overflow()
    assert "assumed" in tedd.check(sch)[0].message
    roomy = "opencl -max_shared_memory_per_block=300000"
    assert found(sch, roomy) == found(sch, tvm.target.Target(roomy)) == []
    # ptxas refuses that much static memory, whatever the target states.
    assert found(sch, roomy.replace("opencl", "cuda")) == [("shared-memory", "src.shared")]
    (finding,) = tedd.check(sch, "nvidia/geforce-rtx-3090")
    assert "49,152" in finding.message
    assert "assumed" not in finding.message
    full, small = mistakes.too_many_threads_fixed()[0], "metal -max_num_threads=256"
    assert (found(full, "metal"), found(full, small)) == ([], [("too-many-threads", "out")])
    assert found(sch, "llvm") == [("threads-on-cpu", "out")]
    assert found(cases.inline(), "cuda") == [("unbound-stage", "C")]


def test_cuda_limits_each_axis():
    s, _, B, C = cases._chain(70_000)
    s[B].compute_inline()
    s[C].bind(C.op.axis[0], te.thread_axis("blockIdx.y"))
    assert found(s, "cuda") == [("launch-extent", "C")]


def test_recomputation_gives_its_factor():
    _, _, B, _ = cases._rowsum()
    C = te.compute((64, 50), lambda i, j: B[i] + 1, name="C")
    s = te.create_schedule(C.op)
    s[B].compute_at(s[C], C.op.axis[1])
    (note,) = tedd.check(s)
    assert (note.severity, note.code) == ("note", "recomputed")
    assert "about 50 times" in note.message
    s[B].compute_at(s[C], C.op.axis[0])
    assert not tedd.check(s)


def test_findings_are_printed_and_marked():
    sch, _ = mistakes.too_many_threads()
    assert str(tedd.check(sch)).startswith("error [too-many-threads]\n  out has 4,096 threads")
    assert str(tedd.check(sch)).endswith("1 error.")
    assert str(tedd.check(cases.inline())) == "No findings."
    for view in ("tree", "itervars", "dataflow"):
        figure = tedd.draw(sch, view)
        assert "^ error: 4,096 threads" in figure.text
        assert any("✖ 4,096 threads" in text for text in shown_text(figure.svg))
    assert "error" not in tedd.draw(sch, target="cuda -max_num_threads=4096").text


def test_a_schedule_that_computes_nothing():
    A = te.placeholder((8,), name="A")
    assert not tedd.check(A)
    assert not tedd.check(te.create_schedule([]))
    s = te.create_schedule(te.compute((8,), lambda i: A[i], name="B").op)
    s.stages[1].compute_inline()
    assert found(s) == [("inline-output", "B")]


def test_tvms_message_is_cut_before_the_program_that_it_prints():
    A = te.placeholder((4, 8), name="A")
    P = te.compute(A.shape, lambda i, j: A[i, j], name="P")
    k = te.reduce_axis((0, 8), "k")
    B = te.compute((4,), lambda i: te.sum(P[i, k], axis=k), name="B")
    s = te.create_schedule(B.op)
    s[B].tensorize(k, sum8())
    s[P].compute_at(s[B], k)
    assert tedd.check(s)[-1].message.endswith("attachment point for P in B x k")


def test_a_symbolic_thread_extent_makes_the_count_a_lower_bound():
    s, _, B, C = cases._chain(2048, te.var("n"))
    s[B].compute_inline()
    for axis, tag in zip(C.op.axis, ("threadIdx.y", "threadIdx.x"), strict=True):
        s[C].bind(axis, te.thread_axis(tag))
    assert "at least 2,048 threads" in tedd.check(s)[0].message


def test_a_double_buffer_needs_a_scope():
    s, _, B, C = cases._chain()
    s[B].compute_at(s[C], C.op.axis[0])
    s[B].double_buffer()
    assert (lowers(s), found(s)) == (False, [("double-buffer", "B")])
    s[B].set_scope("global")
    assert (lowers(s), found(s)) == (True, [])


def test_an_unused_output_puts_nothing_on_stderr(capfd):
    A = te.placeholder((8,), name="A")
    used, _ = te.compute((8,), lambda i: (A[i], A[i]), name="two\nlines")
    assert not tedd.check(te.compute((8,), lambda i: used[i], name="C"))
    assert capfd.readouterr().err == ""


def test_an_attachment_to_another_schedule():
    s, A, B, _ = cases._chain()
    other = te.compute(A.shape, lambda *i: A[i], name="other")
    s[B].compute_at(te.create_schedule(other.op)[other], other.op.axis[0])
    assert (lowers(s), found(s)) == (False, [("attach-lost", "B")])
    assert "other is not in this schedule" in tedd.check(s)[0].message


def test_an_axis_of_another_op():
    A = te.placeholder((8, 8), name="A")
    k = te.reduce_axis((0, 8), "k")
    B = te.compute((8,), lambda i: te.sum(A[i, k], axis=k), name="B")
    C = te.compute((8,), lambda i: B[i] + A[i, k], name="C")
    s = te.create_schedule(C.op)
    with pytest.raises(tvm.TVMError, match="are used, but are not passed in"):
        tvm.build(s, [A, C])
    assert found(s) == [("undefined-buffer", "C")]


def test_a_free_variable_may_be_an_argument():
    A, scale = te.placeholder((8,), name="A"), te.var("scale")
    assert not tedd.check(te.compute((8,), lambda i: A[i] * scale, name="B"))


def staged_matmul(rows, *, splits_fetch=True):
    left, right = te.placeholder((rows, 64), name="left"), te.placeholder((64, 64), name="right")
    k = te.reduce_axis((0, 64), "k")
    out = te.compute((rows, 64), lambda y, x: te.sum(left[y, k] * right[k, x], k), name="out")
    sch = te.create_schedule(out.op)
    caches = [sch[sch.cache_read(tensor, "shared", [out])] for tensor in (left, right)]
    axes = [te.thread_axis(f"{kind}Idx.{c}") for kind in ("block", "thread") for c in "yx"]
    for loop, axis in zip(sch[out].tile(*out.op.axis, 8, 8), axes, strict=True):
        sch[out].bind(loop, axis)
    outer, _ = sch[out].split(k, 8)
    for cache, splits in zip(caches, (splits_fetch, True), strict=True):
        cache.compute_at(sch[out], outer)
        for loop, axis in zip(cache.op.axis, axes[2:], strict=True):
            cache.bind(cache.split(loop, nparts=8)[0] if splits else loop, axis)
    return sch, [left, right, out]


@pytest.mark.parametrize("rows", ["constant", "symbolic", "multiple"])
def test_a_barrier_under_a_symbolic_grid(rows):
    n = te.var("n")
    sch, args = staged_matmul({"constant": 50, "symbolic": n, "multiple": n * 8}[rows])
    refused = "syncs inside condition" in outcome(sch, "opencl", [n, *args]).fault
    assert refused == (rows == "symbolic")
    assert found(sch, "opencl") == [("barrier-in-condition", "left.shared")] * refused
    # It takes the elements that are read, which a classic call leaves out where it can.
    assert ("needs a barrier" in tedd.viz_schedule_tree(sch, output_dot_string=True)) == refused


def test_a_bound_axis_with_an_offset_names_its_stage():
    sch, _ = staged_matmul(64, splits_fetch=False)
    assert not lowers(sch)
    assert found(sch, "cuda") == [("tvm-error", "left.shared")]
