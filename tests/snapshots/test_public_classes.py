"""Whatever users can reach is a Schedule, a Graph or a Step, and never the bare data."""

import copy
import pickle

import pytest

import tedd
from tedd.snapshots.graph import Graph
from tedd.snapshots.schedule import Schedule
from tedd.snapshots.step import Step
from tedd.tuning import Candidates
from tests.support import ROOT

SAVED = sorted((ROOT / "tests" / "fixtures" / "format1").glob("*.json"))


def assert_public(found):
    if isinstance(found, tedd.Trace):
        assert {type(step) for step in found.steps} == {Step}
        for step in found.steps:
            for each in (step.snapshot, *step.functions.values(), *step.functions_before.values()):
                assert_public(each)
        return
    if isinstance(found, Candidates):
        assert {type(candidate.snapshot) for candidate in found} == {Schedule}
        return
    assert type(found) in (Schedule, Graph)
    assert repr(found).startswith(f"<tedd.{type(found).__name__}: ")
    assert tedd.snapshot(found) is found
    for twin in (pickle.loads(pickle.dumps(found)), copy.deepcopy(found)):
        assert type(twin) is type(found) and twin == found and hash(twin) == hash(found)
    with pytest.raises(AttributeError):
        found.dialect = "other"
    if type(found) is Graph:
        for derived in (
            found,
            found.layers(),
            found.with_aliases(),
            tedd.snapshot(found, params=[]),
        ):
            assert type(derived) is Graph
            assert all(type(kernel) is Schedule for kernel in derived.kernels.values())


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_saved_files(path):
    assert_public(tedd.load(path))


def test_relay_text_and_an_added_step():
    path, trace = ROOT / "tests" / "cases" / "relay_text" / "plain.txt", tedd.Trace()
    trace.add(path, "read")
    assert_public(tedd.snapshot(path))
    assert_public(trace)


@pytest.mark.tvm
def test_live_objects_recorded_and_replayed():
    from tests.cases import tensorir

    initial = []
    with tedd.Trace() as trace:
        sch = tensorir.split_with_tail(initial)
    for found in (tedd.snapshot(sch), trace, tedd.Trace.replay(sch, initial[0])):
        assert_public(found)
