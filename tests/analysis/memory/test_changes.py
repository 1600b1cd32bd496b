"""What diffs and traces tell of the figures."""

import pytest

pytest.importorskip("tvm")

import tedd
from tests.analysis.memory import schedules as cases
from tests.analysis.memory.schedules import DIALECTS, scheduled, tiled

pytestmark = [pytest.mark.tvm, pytest.mark.parametrize("dialect", DIALECTS)]


def told(figures):
    return [change.message for change in figures]


def test_a_diff_ends_with_the_sectors(dialect):
    before, after = (scheduled(dialect, cases.transpose()) for _ in range(2))
    tiled(before, x="j")
    tiled(after, x="i")
    diff = tedd.diff(before.sch, after.sch)
    assert told(diff.figures) == ["A: 32 -> 4 sectors", "B: 4 -> 32 sectors"]
    assert str(diff).splitlines()[-2:] == told(diff.figures)
    assert tedd.diff(after.sch, after.sch).figures == ()


def test_only_the_steps_that_change_a_figure_tell_one(dialect):
    s = scheduled(dialect, cases.matmul())
    with tedd.Trace() as trace:
        i, j, k = s.loops(s.out)
        io, ii = s.split(s.out, i, 4)
        s.reorder(s.out, io, ii, k, j)
    assert [told(step.figures) for step in trace.steps] == [[], ["B: stride 256 -> 1"]]
    assert "B: stride 256 -> 1" in str(trace)


def test_padding_is_told_by_its_conflict(dialect):
    before, after = (cases.shared_transpose(dialect, padding=each) for each in (None, (32, 2)))
    (message,) = told(tedd.diff(before.sch, after.sch).figures)
    assert message.endswith("shared: 32 -> 2-way bank conflict")


def test_a_trace_tells_the_sectors_of_a_fetch_once_it_is_cooperative(dialect):
    s = scheduled(dialect, cases.transpose())
    block = tiled(s)
    with tedd.Trace() as trace:
        tile = s.cache(0, "shared")
        cases.fetch(s, tile, s.attach(tile, block), 32, 32)
    every = [text for step in trace.steps for text in told(step.figures)]
    assert [text for text in every if text.startswith("A:")] == ["A: 4 sectors"]
