import pytest

from tests.readers.tensorir.support import block, lineage, s_tir, script, stage

pytestmark = pytest.mark.tvm

import tvm
from tvm import te

import tedd
from tedd.readers.tensorir.replay import replay
from tests.cases import tensorir


def exact(case):
    seen = []
    return tedd.snapshot(case(seen), initial=seen[0])


def add_one(*shape):
    a = te.placeholder(shape, name="A")
    func = te.create_prim_func([a, te.compute(shape, lambda *i: a(*i) + 1, name="B")])
    sch = s_tir.Schedule(func)
    return func, sch, sch.get_loops(block(sch, "B"))


@pytest.mark.parametrize(
    ("case", "name", "expected"),
    [
        (tensorir.split_with_tail, "B", ["Split v_i:10 -> i_0:3 i_1:4"]),
        (
            tensorir.fuse_then_split,
            "B",
            [
                "Fuse v_i:6 v_j:10 -> i_j_fused:60",
                "Split i_j_fused:60 -> i_j_fused_0:8 i_j_fused_1:8",
            ],
        ),
        (tensorir.split_twice_by_alias, "B", ["MultiSplit v_i:64 -> i_0:4 i_1_0:4 i_1_1:4"]),
        (tensorir.stencil_compute_at, "C", ["Window v_i:34 -> i_0:4 ax0:10"]),
        (tensorir.stencil_compute_at, "D", ["Split v_i:32 -> i_0:4 i_1:8"]),
        (
            tensorir.cpu_matmul,
            "C_local",
            ["Window v0:64 -> i_0_j_0_fused:32 ax0:8", "Window v1:64 -> i_0_j_0_fused:32 ax1:16"],
        ),
        (
            tensorir.gpu_matmul,
            "A_shared",
            [
                "Window v0:128 -> i_0:8 ax0_ax1_fused // 8:16",
                "Window v1:128 -> k_0:16 ax0_ax1_fused % 8:8",
                "Fuse ax0_ax1_fused // 8:16 ax0_ax1_fused % 8:8 -> ax0_ax1_fused:128",
                "MultiSplit ax0_ax1_fused:128 -> "
                "ax0_ax1_fused_0:1 ax0_ax1_fused_1:16 ax0_ax1_fused_2:16",
            ],
        ),
        (tensorir.symbolic_extent, "B", ["Split v_i:n -> i_0:(n + 127) // 128 i_1:128"]),
    ],
)
def test_lineage_is_inferred_from_bindings_and_says_so(case, name, expected):
    snap = tedd.snapshot(case().mod["main"])
    assert lineage(snap, name) == expected
    assert all(relation.inferred for relation in stage(snap, name).relations)


@pytest.mark.parametrize(
    ("case", "factor", "tail"),
    [(tensorir.split_with_tail, 4, 2), (tensorir.symbolic_extent, 128, "n % 128")],
)
def test_a_split_has_its_factor_and_tail(case, factor, tail):
    for snap in (tedd.snapshot(case()), exact(case)):
        split = stage(snap, "B").relations[-1]
        assert (split.factor, split.nparts, split.tail) == (factor, None, tail)


def test_an_inner_tail_is_not_taken_for_an_overlap():
    _, sch, (i,) = add_one(70)
    sch.split(sch.split(i, [None, 10])[1], [None, 4])
    assert lineage(tedd.snapshot(sch), "B") == [
        "Split v_i0:70 -> i0_0:7 i0_1:10",
        "Split i0_1:10 -> i0_1_0:3 i0_1_1:4",
    ]


def test_tails_at_several_levels():
    _, sch, (i,) = add_one(12)
    outer, inner = sch.split(i, [None, 4])
    sch.split(outer, [None, 2])
    sch.split(inner, [None, 5])
    assert lineage(tedd.snapshot(sch), "B") == [
        "Split v_i0:12 -> i0_0:3 i0_1:4",
        "Split i0_0:3 -> i0_0_0:2 i0_0_1:2",
        "Split i0_1:4 -> i0_1_0:1 i0_1_1:5",
    ]


@pytest.mark.parametrize("symbolic", [False, True])
def test_a_many_way_fuse_keeps_its_order(symbolic):
    n = te.var("n") if symbolic else 3
    _, sch, (i, j, k) = add_one(2, n, 5)
    sch.reorder(k, i, j)
    sch.fuse(k, i, j)
    (found,) = lineage(tedd.snapshot(sch), "B")
    assert found.startswith(f"MultiFuse v_i2:5 v_i0:2 v_i1:{n} -> i2_i0_i1_fused:")


def test_any_other_binding_is_stated_as_it_is():
    func = script("""
        def main(B: T.Buffer((8,), "int32")):
            for i in range(8):
                with T.block("B"):
                    v = T.axis.spatial(8, 7 - i)
                    B[v] = 0
        """)
    (relation,) = stage(tedd.snapshot(func), "B").relations
    assert (relation.kind, relation.text) == ("Other", "7 - i")


def test_the_replay_tells_two_splits_from_one():
    assert lineage(exact(tensorir.split_twice_by_alias), "B") == [
        "Bind v_i:64 -> i:64",
        "Split i:64 -> i_0:4 i_1:16",
        "Split i_1:16 -> i_1_0:4 i_1_1:4",
    ]


def test_compute_at_drops_the_history_of_the_moved_block():
    assert lineage(exact(tensorir.stencil_compute_at), "C") == ["Window v_i:34 -> i_0:4 ax0:10"]


@pytest.mark.parametrize("case", tensorir.CASES)
def test_an_exact_history_infers_nothing(case):
    snap = exact(case)
    assert not snap.notes
    assert not any(relation.inferred for s in snap.stages for relation in s.relations)


def test_the_replay_knows_how_a_split_was_asked_for():
    func, sch, (i,) = add_one(10)
    outer, _ = sch.split(i, [4, None], disable_predication=True)
    sch.add_unit_loop(outer)
    _, split, unit = stage(tedd.snapshot(sch, initial=func), "B").relations
    assert (split.factor, split.nparts, split.unguarded) == (None, 4, True)
    assert unit.kind == "Singleton"


def test_a_replay_that_ends_elsewhere_says_so():
    other, _, _ = add_one(12)
    _, sch, (i,) = add_one(10)
    sch.split(i, [None, 4])
    snap = tedd.snapshot(sch, initial=other)
    assert "does not end at the same function main" in snap.notes[0]
    assert lineage(snap, "B") == ["Split v_i0:10 -> i0_0:3 i0_1:4"]


def test_a_replay_that_fails_says_where():
    other, _, _ = add_one(10)
    (note,) = tedd.snapshot(tensorir.cpu_matmul(), initial=other).notes
    assert "inferred, not exact: the trace fails at get_" in note


def test_initial_must_be_a_module_or_a_function():
    with pytest.raises(tedd.TeddError, match="pass the IRModule or PrimFunc"):
        tedd.snapshot(tensorir.cpu_matmul(), initial="main")


def test_the_function_being_worked_on_is_the_default():
    module = tvm.IRModule({"first": add_one(8)[0], "second": add_one(6)[0]})
    sch = s_tir.Schedule(module)
    with pytest.raises(tedd.TeddError, match="first, second"):
        tedd.snapshot(sch)
    sch.work_on("second")
    sch.split(sch.get_loops(block(sch, "B"))[0], [None, 2])
    assert lineage(tedd.snapshot(sch, initial=module), "B")[1] == "Split i0:6 -> i0_0:3 i0_1:2"
    assert lineage(tedd.snapshot(sch, "first", initial=module), "B") == ["Bind v_i0:8 -> i0:8"]


def test_each_step_has_its_arguments_and_its_own_snapshot():
    seen = []
    sch = tensorir.sampled_with_postproc(seen)
    result = replay(sch.trace, seen[0])
    split, annotate, vectorize = (step for step in result.steps if step.changed)
    assert (split.name, annotate.name, vectorize.arguments) == ("split", "annotate", "loop=i_2")
    assert split.arguments.startswith("loop=i, factors=[2, 4, 8]")
    assert tedd.snapshot(vectorize.after.snapshot()) == tedd.snapshot(sch, initial=seen[0])
    assert lineage(result.start.snapshot(), "B") == ["Bind v_i:64 -> i:64"]
    assert not any(it.annotations for it in stage(split.after.snapshot(), "B").itervars)


def test_a_tensorize_that_would_crash_is_refused(monkeypatch):
    if not tensorir.TENSORIZE_CRASHES:
        monkeypatch.setattr("tedd.readers.versions.writing_json_crashes", lambda: True)
    func, sch, (i,) = add_one(8)
    trace = s_tir.schedule.Trace(list(sch.trace.insts), {})
    kind = s_tir.schedule.InstructionKind.get("Tensorize")
    trace.append(s_tir.schedule.Instruction(kind, [i], ["dot_16x4_vnni", True], []))
    with pytest.raises(tedd.TeddError, match=r"pip install 'apache-tvm-ffi==0\.1\.14\.post1'"):
        replay(trace, func)
