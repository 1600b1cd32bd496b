from tests.support import only_te

pytestmark = only_te()

import inspect

import pytest
import tvm
from tvm import te

import tedd
from tests.cases import te_mistakes, te_schedules
from tests.recording.hooks.support import messages, names, only, recording


def chain(name="B", addend=1.0):
    a = te.placeholder((64, 32), name="A")
    b = te.compute((64, 32), lambda x, y: a[x, y] + addend, name=name)
    c = te.compute((64, 32), lambda i, j: b[i, j] * 2, name="C")
    return te.create_schedule(c.op), a, b, c


def test_each_call_is_one_step_with_its_arguments_and_line():
    s, a, b, c = chain()
    with recording() as trace:
        line = inspect.currentframe().f_lineno + 1
        io, _, ii, _ = s[c].tile(*c.op.axis, 8, y_factor=4)
        s[b].compute_at(s[c], io)
        s.cache_read(a, "local", [b])
        s[c].bind(ii, te.thread_axis("threadIdx.x"))
    assert [(step.name, step.arguments) for step in trace.steps] == [
        ("tile", "C, i, j, 8, y_factor=4"),
        ("compute_at", "B, C, i.outer"),
        ("cache_read", 'A, "local", [B]'),
        ("bind", "C, i.inner, threadIdx.x"),
    ]
    source = trace.steps[0].source
    assert (source.file, source.line) == (__file__, line)
    assert source.text.startswith("io, _, ii, _ = s[c].tile(")
    assert "C: i (64) split into i.outer (8) x i.inner (8)" in messages(trace.steps[0])


def test_a_step_keeps_the_schedule_as_it_was_then():
    s, _, b, c = chain()
    seen = [tedd.snapshot(s)]
    with recording() as trace:
        outer, _ = s[c].split(c.op.axis[0], 8)
        seen.append(tedd.snapshot(s))
        s[b].compute_at(s[c], outer)
        seen.append(tedd.snapshot(s))
    s[b].compute_inline()
    assert [step.functions_before["main"] for step in trace.steps] == seen[:-1]
    assert [step.snapshot for step in trace.steps] == seen[1:]


@pytest.mark.parametrize(
    "name", [n for n in te_schedules.CASES if "topi" not in n or n == "topi_x86_conv2d"]
)
def test_every_state_can_be_read_and_the_last_is_the_schedule(name):
    with recording() as trace:
        s = te_schedules.CASES[name]()
    assert all(step.snapshot for step in trace.steps)
    assert "unrecorded" not in names(trace)
    assert not trace.steps or trace.steps[-1].snapshot == tedd.snapshot(s, lower=True)


@pytest.mark.parametrize(("name", "addend"), [("B\x01\n", 1.0), ("B", float("nan"))])
def test_schedules_that_tvm_cannot_read_back(name, addend):
    s, _, _, c = chain(name, addend)
    with recording() as trace:
        s[c].split(c.op.axis[0], 8)
    assert trace.steps[0].snapshot == tedd.snapshot(s)


def test_an_attach_cycle_is_blamed_on_the_call_that_closed_it():
    s, _, b, c = chain()
    with recording() as trace:
        s[b].compute_at(s[c], c.op.axis[0])
        s[c].compute_at(s[b], b.op.axis[0])
    assert [any(f.severity == "error" for f in step.findings) for step in trace.steps] == [0, 1]


def test_settings_that_only_lowering_shows():
    s, _, b, c = chain()
    with recording() as trace:
        s[c].set_store_predicate(c.op.axis[0].var < 3)
        s[b].unroll(b.op.axis[0])
    assert trace.steps[0].changed
    assert [step.snapshot.stages[-1].predicate for step in trace.steps] == ["i < 3"] * 2


def test_schedules_stay_apart():
    (s, _, _, c), (t, _, _, d) = chain(), chain()
    with recording() as trace:
        s[c].split(c.op.axis[0], 8)
        t[d].fuse(*d.op.axis)
        s[c].unroll(c.op.axis[1])
    subjects = [step.subject for step in trace.steps]
    assert subjects == ["schedule 1 (C)", "schedule 2 (C)", "schedule 1 (C)"]
    assert [len(step.changes) for step in trace.steps] == [1, 1, 1]


def test_a_stage_taken_before_the_block():
    s, _, _, c = chain()
    stage = s.stages[-1]
    with recording() as trace:
        stage.split(c.op.axis[0], 8)
    assert trace.steps[0].snapshot == tedd.snapshot(s)


def test_changes_made_between_blocks_are_not_blamed_on_the_next_call():
    s, _, b, c = chain()
    with recording() as trace:
        s[c].split(c.op.axis[0], 8)
    s[b].compute_inline()
    with trace:
        s[c].unroll(c.op.axis[1])
    assert names(trace) == ["split", "unrecorded", "unroll"]
    assert [len(step.changes) for step in trace.steps] == [1, 1, 1]


def test_automatic_inlining_is_a_step():
    s, *_ = chain()
    with recording() as trace:
        te.schedule.AutoInlineInjective(s)
    assert only(trace, "AutoInlineInjective").snapshot.stages[1].placement == "inline"


def test_a_failed_primitive_is_the_last_step():
    s, _, _, c = chain()
    with pytest.raises(tvm.TVMError, match="already been split"), recording() as trace:
        s[c].split(c.op.axis[0], 8)
        s[c].split(c.op.axis[0], 4)
    assert [bool(step.error) for step in trace.steps] == [False, True]
    assert "already been split" in trace.steps[-1].error
    assert trace.steps[-1].snapshot == tedd.snapshot(s)
    assert not trace.steps[-1].changed


def test_a_finding_belongs_to_the_step_where_it_first_appeared():
    with recording("cuda") as trace:
        te_mistakes.too_many_threads()
    (step,) = [s for s in trace.steps if any(f.code == "too-many-threads" for f in s.findings)]
    assert step.name == "bind"
    assert "error [too-many-threads]: " in str(trace)


def test_the_listing_says_when_a_finding_went_away():
    s, _, b, c = chain()
    with recording() as trace:
        s[c].bind(c.op.axis[0], te.thread_axis("blockIdx.x"))
        s[b].compute_inline()
    assert "error [unbound-stage], gone at step 1" in str(trace)


def test_lowering_gives_the_same_module():
    def lower():
        s, args = te_mistakes.unbound_stage_fixed()
        return tvm.lower(s, args)

    with recording() as trace:
        recorded = lower()
    assert recorded.script() == lower().script()
    assert only(trace, "tir.StorageFlatten").depth == 1
