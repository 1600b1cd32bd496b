import pytest

from tests.support import OTHER_TVM

tvm = pytest.importorskip("tvm", reason=OTHER_TVM)
pytestmark = pytest.mark.tvm

import base64
import importlib
import json

from tvm import te

import tedd
from tests.cases import dlight, tensorir
from tests.recording.hooks.support import messages, names

needs_json = pytest.mark.skipif(tensorir.TENSORIZE_CRASHES, reason=OTHER_TVM)


def test_a_tensorir_schedule_needs_its_own_initial_module():
    other = []
    sch = tensorir.split_with_tail()
    tensorir.fuse_then_split(other)
    for initial in (None, other[0], "module"):
        with pytest.raises(tedd.TeddError, match="initial="):
            tedd.Trace.replay(sch, initial)
    with pytest.raises(tedd.TeddError, match="cannot replay a module"):
        tedd.Trace.replay(sch.mod)


def row_sum():
    a, k = te.placeholder((64, 32), name="A"), te.reduce_axis((0, 32), "k")
    b = te.compute((64,), lambda i: te.sum(a[i, k], axis=k), name="B")
    return te.create_schedule(b.op), b, k


@pytest.mark.te
def test_a_te_record():
    with tvm.transform.PassContext(config={"te.keep_schedule_record": True}):
        s, b, k = row_sum()
    _, inner = s[b].split(k, 8)
    s[b].parallel(b.op.axis[0])
    trace = tedd.Trace.replay(s)
    assert names(trace) == ["split", "parallel"]
    assert messages(trace.steps[0]) == ["B: k (32) split into k.outer (4) x k.inner (8)"]
    s.rfactor(b, inner)
    trace = tedd.Trace.replay(s)
    assert names(trace) == ["split", "parallel", "unrecorded"]
    assert trace.steps[-1].snapshot == tedd.snapshot(s)


@pytest.mark.te
def test_a_te_schedule_without_a_record():
    with pytest.raises(tedd.TeddError, match="keep_schedule_record"):
        tedd.Trace.replay(row_sum()[0])


@pytest.fixture
def folder(tmp_path):
    """Three workloads: one with three records, one with a failed run, and one with a record."""
    package = importlib.import_module(f"{dlight._NS}.meta_schedule.database")
    database = package.JSONDatabase(work_dir=str(tmp_path))

    def commit(case, seconds, factor=None):
        seen = []
        sch = case(seen)
        if factor:
            sch = tensorir.Schedule(seen[0])
            sch.split(sch.get_loops("B")[0], [None, factor])
        workload = database.commit_workload(tvm.IRModule({"main": seen[0]}))
        database.commit_tuning_record(
            package.TuningRecord(sch.trace, workload, seconds, dlight.LLVM, [])
        )

    commit(tensorir.split_with_tail, [0.001, 0.009], 2)
    commit(tensorir.split_with_tail, [0.002])
    commit(tensorir.split_with_tail, [0.003], 5)
    commit(dlight.fallback, [1e10])
    commit(tensorir.fuse_then_split, [0.5])
    return tmp_path


@needs_json
def test_a_database_gives_the_best_record_of_each_workload(folder):
    files = {path: path.read_bytes() for path in folder.iterdir()}
    trace = tedd.Trace.replay(str(folder))
    assert [(step.subject, step.name) for step in trace.steps] == [
        ("workload 0 (2 ms)", "split"),
        ("workload 0 (2 ms)", "vectorize"),
        ("workload 2 (500 ms)", "fuse"),
        ("workload 2 (500 ms)", "split"),
        ("workload 2 (500 ms)", "parallel"),
    ]
    assert trace.notes == ["Workload 1 has no record of a candidate that ran."]
    assert trace.steps[0].device.kind == "llvm"
    assert tedd.Trace.replay(folder).to_json() == trace.to_json()
    assert {path: path.read_bytes() for path in folder.iterdir()} == files


@needs_json
def test_another_releases_database_is_replayed_if_tvm_can_read_it(folder):
    path, lines = folder / "database_workload.json", []
    for key, packed in map(json.loads, path.read_text().splitlines()):
        module = json.loads(base64.b64decode(packed)[8:])
        (module.get("metadata") or module["attrs"])["tvm_version"] = "0.18.dev0"
        text = json.dumps(module).encode()
        lines.append([key, base64.b64encode(len(text).to_bytes(8, "little") + text).decode()])
    path.write_text("\n".join(map(json.dumps, lines)))
    assert tedd.Trace.replay(folder).steps[0].name == "split"


@pytest.mark.parametrize("holder", ["metadata", "attrs"])
def test_another_releases_database_is_refused(tmp_path, holder):
    module = json.dumps({holder: {"tvm_version": "0.22.0"}, "nodes": []}).encode()
    line = ["1", base64.b64encode(len(module).to_bytes(8, "little") + module).decode()]
    (tmp_path / "database_workload.json").write_text(json.dumps(line))
    with pytest.raises(tedd.TeddError, match=r"line 1: .* written by TVM 0\.22\.0"):
        tedd.Trace.replay(tmp_path)


@needs_json
@pytest.mark.parametrize(
    ("file", "line"),
    [
        ("workload", '["1", "AAAA"]'),
        ("workload", '["1", '),
        ("tuning_record", "7"),
        ("tuning_record", "[9, [[], [1.0]]]"),
        ("tuning_record", '[0, [[], ["fast"]]]'),
        ("tuning_record", '[0, [[[["Unheard", [], [], []]], []], [0.0], null, null]]'),
    ],
)
def test_a_damaged_database_says_where(folder, file, line):
    with open(folder / f"database_{file}.json", "a") as stream:
        stream.write(line)
    with pytest.raises(tedd.TeddError, match=rf"database_{file}\.json, line \d: "):
        tedd.Trace.replay(folder)


def test_a_folder_without_a_database_is_left_empty(tmp_path):
    with pytest.raises(tedd.TeddError, match="work_dir"):
        tedd.Trace.replay(tmp_path)
    assert list(tmp_path.iterdir()) == []
