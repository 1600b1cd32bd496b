"""What each TE primitive is said to change."""

import inspect
import itertools
from dataclasses import replace

import pytest

from tests.support import only_te

pytestmark = only_te()

import tvm
from tvm import te

import tedd
from tests.analysis.changes import te_steps
from tests.analysis.changes.support import cases_in, told
from tests.cases import te_schedules

EXPECTED = {
    "split": ["split: C: i (1024) split into i.outer (32) x i.inner (32)"],
    "split_with_tail": ["split: C: i (64) split into i.outer (5) x i.inner (13), tail 12"],
    "split_again": ["split: C: i.inner (16) split into i.inner.outer (4) x i.inner.inner (4)"],
    "split_of_a_host": ["split: C: i (64) split into i.outer (8) x i.inner (8)"],
    "fuse": ["fused: C: i (64) x j (32) fused into i.j.fused (2048)"],
    "fuse_nothing": ["added: C: loop singleton (1) added"],
    "reorder": ["reordered: C: loops reordered to i, k, j"],
    "tile": [
        "split: C: i (64) split into i.outer (8) x i.inner (8)",
        "split: C: j (32) split into j.outer (8) x j.inner (4)",
        "reordered: C: loops reordered to i.outer, j.outer, i.inner, j.inner",
    ],
    "vectorize": ["vectorized: C: j vectorized"],
    "unroll": ["unrolled: C: k unrolled"],
    "parallel": ["parallel: C: i made parallel"],
    "bind": ["bound: C: i bound to blockIdx.x"],
    "env_threads": [
        "moved: first moved to S.blockIdx.x",
        "added: S: loop blockIdx.x (4) added",
        "bound: S: blockIdx.x bound to blockIdx.x",
    ],
    "pragma": ["annotation: C: i gains pragma auto_unroll_max_step=16"],
    "prefetch": ["annotation: C: i gains prefetch A, offset 2"],
    "storage_align": [
        "annotation: B: y gains storage_align factor 16, offset 1; B 8 KiB -> 8.25 KiB"
    ],
    "double_buffer": ["annotation: B: gains double buffer; B 128 B -> 256 B"],
    "rolling_buffer": ["annotation: B: gains rolling buffer"],
    "set_store_predicate": ["body: C: condition none -> threadIdx.x == 0"],
    "set_scope": ["scope: B: scope global -> shared"],
    "compute_at": ["moved: A.shared moved to C.k.outer: 4 MiB -> 4 KiB"],
    "compute_root": ["moved: B moved to the root: 128 B -> 8 KiB"],
    "compute_inline": ["inlined: B inlined into C"],
    "create_group": ["moved: B moved to D.i: 256 B -> 4 B", "moved: C moved to D.i: 256 B -> 4 B"],
    "cache_read": ["cache: A.shared added, which caches A in shared for C: 4 MiB"],
    "cache_write": ["cache: C.local added, which caches the writes of C in local: 4 MiB"],
    "rfactor": ["rfactor: C: reduction factored into C.rf [8, 64, 64]: 128 KiB"],
    "tensorize": ["tensorized: C: j.inner tensorized with twice8"],
    "transform_layout": [
        "layout: B: y (64), x (32) laid out as axis0 (8), axis1 (64), axis2 (4) by (y, x) → (x "
        "// 4, y, x % 4)"
    ],
    "normalize": ["body: C: body C[i, j] = B[i, j] * 2.0 -> C[i, j] = (A[i, j] + 1.0) * 2.0"],
}


@pytest.mark.parametrize("name", cases_in(te_steps))
def test_primitive(name):
    case = getattr(te_steps, name)()
    schedule = next(case)
    before = tedd.snapshot(schedule, lower=True)
    assert told(before, tedd.snapshot(next(case, schedule), lower=True)) == EXPECTED[name]


def test_two_live_schedules_are_lowered_to_compare_them():
    plain, rolling = next(te_steps.rolling_buffer()), next(case := te_steps.rolling_buffer())
    next(case, None)
    assert told(plain, rolling) == ["annotation: B: gains rolling buffer"]
    assert told(tedd.snapshot(rolling), rolling) == []
    assert told(tedd.snapshot(rolling, lower=True), rolling) == []


@pytest.mark.parametrize("name", ["rolling_buffer", "set_store_predicate"])
def test_a_setting_that_no_stage_lists_is_never_passed_over(name):
    case = getattr(te_steps, name)()
    schedule = next(case)
    before, unranged = tedd.snapshot(schedule), tedd.snapshot(schedule, ranges=False)
    next(case, None)
    assert told(before, schedule) == told(before, tedd.snapshot(schedule)) == EXPECTED[name]
    unread = tedd.snapshot(schedule, ranges=False)
    assert "rolling buffer is not compared" in str(tedd.diff(unranged, unread))
    assert told(unread, schedule) == []
    assert told(replace(before, program=None), schedule) == []  # It may have had it unseen.
    with tedd.Trace() as trace:
        schedule.stages[1].set_scope("shared")
    assert trace.steps[0].snapshot == tedd.snapshot(schedule)


def row_sum(length=32, start=0, factor=8, scale=2, name="B", dtype="float32"):
    a = te.placeholder((64, 32), dtype, "A")
    k = te.reduce_axis((start, length), "k")
    b = te.compute((64,), lambda i: te.sum(a[i, k] * scale, axis=k), name=name)
    schedule = te.create_schedule(b.op)
    schedule[b].split(b.op.axis[0], factor)
    return schedule


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        ({"length": 16}, ["extent: B: k extent 32 -> 16"]),
        ({"start": 1, "length": 33}, ["extent: B: k start 0 -> 1"]),
        (
            {"factor": 16},
            [
                "split: B: split of i by factor 8 -> split of i by factor 16, "
                "giving i.outer (4) x i.inner (16)"
            ],
        ),
        (
            {"scale": 3},
            [
                "body: B: body B[i] = sum(A[i, k] * 2.0, axis=k) -> "
                "B[i] = sum(A[i, k] * 3.0, axis=k)"
            ],
        ),
        ({"name": "total"}, ["renamed: total was called B"]),
    ],
)
def test_two_versions_of_one_schedule(edit, expected):
    assert told(row_sum(), row_sum(**edit)) == expected


def test_a_wire_between_stages_of_one_name():
    def schedule(which):
        a = te.placeholder((8,), name="A")
        twins = [te.compute((8,), lambda i: a[i] + 1), te.compute((8,), lambda i: a[i] + 2)]
        last = te.compute((8,), lambda i: twins[which][i] * 2, name="C")
        return te.create_schedule([twins[0].op, twins[1].op, last.op])

    assert told(schedule(0), schedule(1)) == ["rewired: C: reads compute from another stage"]


def test_a_size_is_told_with_its_cause():
    def schedule(factor):
        s, b, c = te_steps.chain()
        s[b].compute_at(s[c], s[c].split(c.op.axis[0], factor)[0])
        return s

    (message,) = told(schedule(8), schedule(16))
    assert message.endswith("i.outer (4) x i.inner (16); B 1 KiB -> 2 KiB")


def test_every_shared_case_equals_its_json_and_differs_from_the_next(tmp_path):
    cases = inspect.getmembers(te_schedules, inspect.isfunction)
    schedules = [case() for name, case in cases if not name.startswith(("_", "topi"))]
    for schedule in schedules:
        tedd.snapshot(schedule).save(tmp_path / "saved.json")
        assert told(tmp_path / "saved.json", schedule) == []
        assert told(tedd.snapshot(schedule, ranges=False), tedd.snapshot(schedule)) == []
    views = itertools.cycle(("tree", "itervars", "dataflow"))
    for before, after in itertools.pairwise(map(tedd.snapshot, schedules)):
        figure = tedd.diff(before, after, next(views))
        assert bool(figure.changes) == (before != after)
        assert figure.dot


def test_what_only_lowering_shows():
    def predicated(wrap):
        a = te.placeholder((8,), name="A")
        b = te.compute((8,), lambda i: a[i] + 1, name="B")
        s = te.create_schedule(b.op)
        s[b].set_store_predicate(wrap(b.op.axis[0].var))
        return s

    three, four = (predicated(lambda i, n=n: tvm.tir.likely(i < n)) for n in (3, 4))
    assert "likely(i < 3) -> if likely(i < 4)" in str(tedd.diff(three, four))
    assert not tedd.diff(three, three.normalize()).changes


def test_a_file_without_its_program_is_no_change_from_its_source():
    from tests.cases.hybrid import with_scratch

    live = tedd.snapshot(with_scratch(te.placeholder((4,), name="A")))
    source, stage = live.stages
    reworded = replace(stage, compute=stage.compute.replace("allocate t: ", "realize(t) "))
    diff = tedd.diff(replace(live, stages=(source, reworded), program=None), live)
    assert not diff.changes
    assert "hybrid ops" in str(diff)
