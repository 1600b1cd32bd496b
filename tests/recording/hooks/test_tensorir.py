import pytest

from tests.support import OTHER_TVM

tvm = pytest.importorskip("tvm", reason=OTHER_TVM)
pytestmark = pytest.mark.tvm

import tedd
from tests.cases import dlight, tensorir
from tests.recording.hooks.support import messages, names, recording


def started():
    """An unscheduled `B[i] = A[i] + 1` over 10 elements, and its loop."""
    seen = []
    tensorir.split_with_tail(seen)
    sch = tensorir.Schedule(seen[0])
    return sch, sch.get_loops("B")[0]


def test_each_call_is_one_step_and_lookups_are_none():
    with recording() as trace:
        tensorir.split_with_tail()
    assert [(step.name, step.arguments) for step in trace.steps] == [
        ("split", "i, [None, 4]"),
        ("vectorize", "i_1"),
    ]
    assert trace.steps[0].source.file == tensorir.__file__
    assert messages(trace.steps[0])[0].startswith("B: i (10) split into i_0 (3) x i_1 (4)")
    assert [[f.code for f in step.findings] for step in trace.steps] == [
        ["tail"],
        ["vectorize-guard"],
    ]


@pytest.mark.parametrize("case", tensorir.CASES)
def test_recording_and_replay_agree(case):
    seen = []
    with recording() as trace:
        sch = case(seen)
    replayed = tedd.Trace.replay(sch, seen[0])
    assert names(trace) == names(replayed)
    assert [s.snapshot for s in trace.steps] == [s.snapshot for s in replayed.steps]
    assert trace.steps[-1].snapshot == tedd.snapshot(sch, initial=seen[0])


@pytest.mark.parametrize("case", [dlight.reduction, dlight.fallback])
def test_dlight(case):
    with recording() as trace:
        sch = case()
    assert tvm_text(case()) == tvm_text(sch)
    assert all(step.snapshot for step in trace.steps)
    assert trace.steps[-1].snapshot.kernels == tedd.snapshot(sch).kernels
    assert "dlight" in trace.steps[-1].source.file


def tvm_text(sch):
    return sch.mod.script(), str(sch.trace)


def test_what_cpp_does_to_a_schedule_is_a_step_of_its_own():
    seen = []
    done = tensorir.split_with_tail(seen)
    with recording() as trace:
        done.trace.apply_to_schedule(tensorir.Schedule(seen[0]), False)
    assert [(s.name, s.arguments) for s in trace.steps] == [("unrecorded", "Split, Vectorize")]
    assert trace.steps[0].snapshot == tedd.snapshot(done)


def test_a_schedule_that_was_used_before_the_block():
    sch, loop = started()
    outer, _ = sch.split(loop, [None, 2])
    before = tedd.snapshot(sch)
    with recording() as trace:
        sch.parallel(outer)
    assert trace.steps[0].functions_before == {"main": before}
    assert len(trace.steps[0].changes) == 1


def test_a_schedule_without_a_trace():
    sch = tensorir.Schedule._create_non_traced(started()[0].mod)
    with recording() as trace:
        sch.split(sch.get_loops("B")[0], [None, 2])
    assert trace.steps[0].snapshot == tedd.snapshot(sch)


def test_samples_are_shown_by_value():
    sch, loop = started()
    with recording() as trace:
        sch.split(loop, sch.sample_perfect_tile(loop, 2, decision=[2, 5]))
    assert [step.changed for step in trace.steps] == [False, True]
    assert trace.steps[1].arguments == "i, [2, 5]"


def test_a_failed_primitive_says_why():
    sch, loop = started()
    with pytest.raises(Exception, match="product of factors"), recording() as trace:
        sch.split(loop, [2, 2])
    assert "product of factors" in trace.steps[-1].error
    assert trace.steps[-1].snapshot == tedd.snapshot(sch)


def test_a_consumed_loop_and_a_failed_lookup():
    sch, loop = started()
    sch.split(loop, [None, 2])
    with recording() as trace:
        with pytest.raises(Exception, match="no longer exists"):
            sch.unroll(loop)
        with pytest.raises(Exception, match="nowhere"):
            sch.get_loops("nowhere")
    assert names(trace) == ["unroll", "get_loops"]
    assert all(step.error for step in trace.steps)


def test_snapshots_taken_inside_the_block_are_not_recorded():
    seen = []
    with recording() as trace:
        sch = tensorir.split_with_tail(seen)
        tedd.check(tedd.snapshot(sch, initial=seen[0]))
        str(tedd.Trace.replay(sch, seen[0]))
        str(trace)
    assert names(trace) == ["split", "vectorize"]


def test_a_schedule_is_named_after_each_kernel_that_it_works_on():
    func = started()[0].mod["main"]
    with recording() as trace:
        sch = tensorir.Schedule(tvm.IRModule(dict.fromkeys(("one", "two", "three"), func)))
        for name in ("one", "two"):
            sch.work_on(name)
            sch.split(sch.get_loops("B")[0], [None, 2])
    assert [step.subject for step in trace.steps] == ["schedule 1 (one, two)"] * 2
