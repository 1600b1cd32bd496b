"""Each case gives the answer in its docstring."""

import json

import pytest

from tests.support import only_te

pytestmark = only_te()

import tvm
from tvm import te

import tedd
from tedd.analysis.wording import loop_name
from tedd.model.schedule import Kind
from tests.cases import te_schedules as cases
from tests.pictures import edges, shown_text


def read(case, **options):
    snap = tedd.snapshot(cases.CASES[case](), **options)
    return snap, {stage.name: stage for stage in snap.stages}


def loops(stage):
    return [(stage.itervars[n].name, stage.itervars[n].extent) for n in stage.loops]


def loop(stage, name):
    return next(itervar for itervar in stage.itervars if itervar.name == name)


@pytest.mark.parametrize(
    ("case", "stage", "expected"),
    [
        (
            "ok_tile_fuse_reorder",
            "C",
            [("i.outer.j.outer.fused", 32), ("j.inner", 8), ("i.inner", 8)],
        ),
        ("ok_scalar", "B", []),
        ("ok_argmax", "M", [("i", 8), ("k", 16)]),
        ("singleton", "B", [("singleton", 1)]),
        ("split_tail", "C", [("i.outer", 4), ("i.inner", 32), ("j", 32)]),
        ("split_nparts", "C", [("i.outer", 4), ("i.inner", 25), ("j", 32)]),
        ("split_clamped", "C", [("i", 64), ("j.outer", 1), ("j.inner", 32)]),
        ("same_axis_names", "B", [("i", 8), ("k", 5), ("k", 3)]),
        ("inline", "C", [("i", 64), ("j", 32)]),
        ("root_after_at", "B", [("bi", 64), ("bj", 32)]),
        ("at_unsplit_axis", "B", [("bi", 1), ("bj", 32)]),
        ("group", "B", [("bi", 1), ("bj", 32)]),
        ("scan", "S", [("S.idx", 9)]),
        ("env_threads", "S", [("threadIdx.x", 32), ("S.idx", 9)]),
        ("stencil_at", "B", [("b", 10)]),
        ("extern", "C", []),
        ("hybrid", "_hyb", [("h.outer", 4), ("h.inner", 4)]),
        ("symbolic", "C", [("i.outer", "(n + 7) // 8"), ("i.inner", 8), ("j", "m")]),
        ("range_with_less_than", "B", [("i", "select(n < 8, 8, 16)")]),
    ],
)
def test_loops(case, stage, expected):
    assert loops(read(case)[1][stage]) == expected


@pytest.mark.parametrize(
    ("case", "stage", "expected"),
    [
        ("ok_cache_read_write", "B.local", "C.i.outer"),
        ("ok_cache_read_write", "C.local", "C.i.outer"),
        ("inline", "B", "inline"),
        ("root_after_at", "B", "root"),
        ("placeholder_at", "A", "input"),
        ("split_after_at", "B", "C.i.inner"),
        ("inline_refused_by_extern", "B", "root"),
        ("group", "B", "D.di"),
        ("group", "C", "D.di"),
        ("scan", "upd", "S.S.idx"),
        ("scan", "init", "root"),
        ("scan", "state", "input"),
        ("env_threads", "init", "S.threadIdx.x"),
        ("at_unsplit_axis", "B", "C.i"),
        ("bad_attach_cycle", "C", "B.bi"),
        ("bad_attach_fused_outer", "B", "at"),
        ("bad_attach_before_cache_write", "B", "at"),
    ],
)
@pytest.mark.parametrize("ranges", [True, False])
def test_placement(case, stage, expected, ranges):
    snap, stages = read(case, ranges=ranges)
    attach = stages[stage].attach
    assert (loop_name(snap, attach) if attach else stages[stage].placement) == expected


@pytest.mark.parametrize(
    ("case", "stage", "region", "size"),
    [
        ("ok_cache_read_write", "B.local", (8, 32), 1024),
        ("ok_scalar", "B", (), 4),
        ("inline", "B", None, None),
        ("inline_refused_by_extern", "B", (8,), 32),
        ("transform_layout", "B", (8, 64, 4), 8192),
        ("stencil_at", "B", (10,), 40),
        ("storage_align", "B", (8, 32), 264 * 4),
        ("double_buffer", "B", (8, 32), 512 * 4),
        ("rolling_buffer", "B", (10,), 40),
        ("q_shared_fetch", "B", (18,), 72),
        ("q_vthread_local", "B", (1,), 8),
        ("symbolic", "B", ("n", "m"), None),
        ("bad_attach_not_consumer", "B", None, None),
    ],
)
def test_buffer(case, stage, region, size):
    (tensor,) = read(case)[1][stage].outputs
    assert (tensor.region, tensor.bytes) == (region, size)


def test_a_size_that_varies_is_a_formula():
    (tensor,) = read("q_fused_split_overcompute")[1]["B"].outputs
    assert tensor.bytes is None
    assert "i.j.fused.outer" in tensor.bytes_formula


@pytest.mark.parametrize(
    ("case", "factor", "nparts", "tail", "unguarded"),
    [
        ("split_tail", 32, None, 4, False),
        ("split_nparts", None, 4, 0, False),
        ("split_clamped", 128, None, 0, False),
        ("split_unguarded", 32, None, 4, True),
        ("symbolic", 8, None, "n % 8", False),
    ],
)
def test_split(case, factor, nparts, tail, unguarded):
    (split,) = read(case)[1]["C"].relations
    assert (split.factor, split.nparts, split.tail, split.unguarded) == (
        factor,
        nparts,
        tail,
        unguarded,
    )


@pytest.mark.parametrize(
    ("case", "stage", "name", "kind", "thread"),
    [
        ("ok_tile_fuse_reorder", "C", "i.outer.j.outer.fused", Kind.PARALLELIZED, None),
        ("ok_tile_fuse_reorder", "C", "j.inner", Kind.UNROLLED, None),
        ("ok_tile_fuse_reorder", "C", "i.inner", Kind.VECTORIZED, None),
        ("singleton", "B", "singleton", Kind.DATA_PAR, "blockIdx.x"),
        ("pragma_on_reduce", "B", "k", Kind.COMM_REDUCE, None),
        ("prefetch", "B", "k", Kind.COMM_REDUCE, None),
        ("rfactor_cross_thread", "B.repl", "k.inner.v", Kind.COMM_REDUCE, "threadIdx.x"),
        ("vthread", "C", "i.outer", Kind.DATA_PAR, "vthread"),
        ("env_threads", "upd", "b", Kind.DATA_PAR, "threadIdx.x"),
        ("tensorize", "B", "i.inner", Kind.TENSORIZED, None),
    ],
)
def test_loop_kind(case, stage, name, kind, thread):
    found = loop(read(case)[1][stage], name)
    assert (found.kind, found.thread) == (kind, thread)


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("pragma_on_reduce", "pragma auto_unroll_max_step=16"),
        ("prefetch", "prefetch A, offset 2"),
        ("storage_align", "storage_align factor 32, offset 1"),
        ("double_buffer", "double buffer"),
        ("rolling_buffer", "rolling buffer"),
        ("rfactor_cross_thread", "where threadIdx.x == 0"),
        ("tensorize", "tensorized: twice8"),
        ("transform_layout", "(p, q) → (q // 4, p, q % 4)"),
        ("scan", "recurrence of S"),
        ("scan", "from 1"),
        ("stencil_at", "from i.outer * 8"),
        ("vthread", "vthread vx"),
        ("vthread", "grid 1 · block 32"),
        ("q_shared_fetch", "grid 4 · block 16 · shared 72 B before reuse"),
        ("q_shared_fetch", "tail 2"),
        ("split_unguarded", "unguarded"),
        ("same_axis_names", "B[i] = sum(A[i, k, k], axis=(k, k))"),
        ("hybrid", "out[h] = A[h] + 1.0"),
        ("extern", 'call_extern("twice8"'),
        ("bad_attach_not_consumer", "cannot find the producer B"),
    ],
)
def test_picture_and_text_say(case, words):
    figure = tedd.draw(read(case, lower=True)[0])
    assert words in figure.text
    assert words in " ".join(" ".join(shown_text(figure.svg)).split())


def test_a_schedule_is_lowered_unasked_only_for_what_its_stages_hide():
    assert "rolling buffer" in read("rolling_buffer")[1]["B"].annotations
    assert read("rfactor_cross_thread")[1]["B.repl"].predicate == "threadIdx.x == 0"
    assert read("split_tail")[0].lowered is None
    assert all(stage.predicate is None for stage in read("split_tail", lower=True)[0].stages)


def test_several_outputs():
    stage = read("ok_argmax")[1]["M"]
    assert [(t.dtype, t.shape) for t in stage.outputs] == [("int32", (8,)), ("float32", (8,))]
    assert stage.compute.startswith("M.v0[i], M.v1[i] = reduce((k, A[i, k]), axis=k, by=lambda")


def test_transform_relation():
    snap, stages = read("transform_layout")
    (relation,) = stages["B"].relations
    assert [snap.itervar(p).name for p in relation.sources] == ["bi", "bj"]
    assert [snap.itervar(p).extent for p in relation.targets] == [8, 64, 4]


def test_a_shared_reduce_axis_stays_in_each_stage():
    snap, stages = read("bad_shared_reduce_axis")
    (parent,) = stages["B"].relations[0].sources
    assert loop_name(snap, parent) == "B.k"
    assert loops(stages["C"]) == [("j", 8), ("k", 16)]


def test_same_names_make_a_chain():
    snap, _ = read("same_tensor_names")
    assert [stage.inputs for stage in snap.stages] == [(), ((0, 0),), ((1, 0),), ((2, 0),)]


def test_a_scan_has_no_back_edge():
    snap, stages = read("scan")
    assert all(path[0] < n for n, stage in enumerate(snap.stages) for path in stage.inputs)
    assert "state" in [snap.tensor(path).name for path in stages["upd"].inputs]


def test_a_guard_can_be_inherited():
    assert loop(read("q_guard_without_own_split")[1]["B"], "bi").guarded


@pytest.mark.parametrize(
    ("case", "names"),
    [
        ("name_angle", ["a<b>c"]),
        ("name_amp", ["q&k"]),
        ("name_quote_backslash", ['w"\\N\\']),
        ("name_colon", ["input:0"]),
        ("name_unicode", ["卷积", "κ"]),
    ],
)
def test_names_are_literal(case, names):
    assert set(names) <= set(shown_text(tedd.draw(cases.CASES[case]()).svg))


@pytest.mark.parametrize("case", cases.CASES)
def test_every_case_draws_silently_and_survives_saving(case, capfd, tmp_path):
    sch = cases.CASES[case]()
    before = tvm.ir.save_json(sch)
    capfd.readouterr()
    snap = tedd.snapshot(sch)
    for view in ("tree", "itervars", "dataflow"):
        figure = tedd.draw(snap, view)
        assert snap.stages[-1].name in figure.text
        assert "0x" not in figure.dot
        assert figure.svg.count('class="edge"') == len(edges(figure.dot))
    assert capfd.readouterr() == ("", "")
    assert tvm.ir.save_json(sch) == before
    snap.save(tmp_path / "s.json")
    assert tedd.load(tmp_path / "s.json") == snap


@pytest.mark.parametrize("case", [name for name in cases.CASES if not name.startswith("bad_")])
def test_normalizing_first_changes_no_loop(case):
    sch = cases.CASES[case]()
    plain, normalized = tedd.snapshot(sch), tedd.snapshot(sch.normalize().normalize())
    for ours, theirs in zip(plain.stages, normalized.stages, strict=True):
        assert (ours.itervars, ours.attach) == (theirs.itervars, theirs.attach)
    assert set(edges(tedd.draw(plain).dot)) == set(edges(tedd.draw(normalized).dot))


def test_record_entries():
    record = [tedd.snapshot(entry) for entry in cases.q_record().schedule_record]
    assert [len(snap.stages) for snap in (record[0], record[-1])] == [3, 5]
    assert all("stage C" in tedd.draw(snap).text for snap in record)


def test_tensor_compute():
    intrin = cases._intrin(cases._call)
    A = te.placeholder((4, 8), name="A")
    B = te.compute((4, 8), lambda i: intrin(A[i, 0:8]), name="B")
    stage = tedd.snapshot(te.create_schedule(B.op)).stages[1]
    assert (stage.op, loops(stage), stage.inputs) == ("tensor_compute", [("i", 4)], ((0, 0),))
    assert stage.compute.endswith("= twice8(A[i, 0:8])")


def test_failed_inference_gives_declared_extents():
    snap, stages = read("bad_attach_not_consumer")
    assert (snap.ranges, loops(stages["B"])) == ("declared", [("bi", 64), ("bj", 32)])
    assert "\n" not in snap.failure
    assert "for bi in range(64*)" in tedd.draw(snap).text


def test_inference_is_skipped_past_200_stages_unless_asked():
    tensor = te.placeholder((8,), name="A")
    for _ in range(201):
        tensor = te.compute((8,), lambda i: tensor[i] + 1)  # noqa: B023
    sch = te.create_schedule(tensor.op)
    assert tedd.snapshot(sch).ranges == "declared"
    assert "200 stages" in tedd.viz_schedule_tree(sch, output_dot_string=True)
    assert json.loads(tedd.dump_json(sch, True))["ranges"] == "exact"


def test_control_characters_and_long_names():
    name = "a\x01\x1b[31m\n]" + "x" * 20_000
    figure = tedd.draw(cases._named(name, "k\x02"))
    assert "\x1b" not in figure.text
    assert any(text.startswith("a\\x01\\x1b[31m") for text in shown_text(figure.svg))


def test_deep_and_shared_expressions():
    A = te.placeholder((8,), name="A")

    def deep(i):
        value = A[i]
        for _ in range(5_000):
            value = value + A[i]
        return value

    def shared(i):
        value = A[i]
        for _ in range(18):
            value = value * value
        return value

    for body in (deep, shared):
        sch = te.create_schedule(te.compute((8,), body, name="B").op)
        assert "characters in all" in tedd.draw(sch).svg


def test_the_parts_of_a_scan_are_held_in_its_buffer():
    assert str(tedd.draw(cases.scan(), "dataflow")).count("held in") == 3
