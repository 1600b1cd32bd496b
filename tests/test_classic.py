"""The four classic calls, beside TVM's own `tvm.contrib.tedd`."""

import inspect
import json
import os
import re
import subprocess
import sys

import pytest

from tests.support import ROOT, needs_dot, only_te

pytestmark = only_te()

from tvm.contrib import tedd as original

import tedd
from tests.cases import te_schedules as cases
from tests.cases import workloads
from tests.pictures import edges, svg_size

CALLS = ["viz_schedule_tree", "viz_itervar_relationship_graph", "viz_dataflow_graph"]
# The cases that the original gets right.
RIGHT = [
    *("ok_tile_fuse_reorder", "ok_cache_read_write", "ok_scalar", "ok_argmax", "split_tail"),
    *("split_nparts", "split_clamped", "stencil_at", "storage_align", "double_buffer", "tensorize"),
    *("extern", "hybrid", "symbolic", "q_guard_without_own_split", "q_vectorize_tail"),
]


def kept(ours, theirs):
    """`ours` with only the keys that the original has, and its wording where that may differ."""
    if isinstance(theirs, dict):
        worded = ("name", "compute", "range", "intrin", "scope")
        return {
            key: value if key in worded and key in ours else kept(ours[key], value)
            for key, value in theirs.items()
        }
    if isinstance(theirs, list):
        return [kept(a, b) for a, b in zip(ours, theirs, strict=True)]
    return ours


@pytest.mark.parametrize("case", RIGHT)
def test_json_is_the_originals_with_keys_added(case):
    sch = cases.CASES[case]()
    theirs = json.loads(original.dump_json(sch, True))
    assert kept(json.loads(tedd.dump_json(sch)), theirs) == theirs


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("case", [*RIGHT, "q_shared_fetch"])
def test_dot_has_the_originals_names_and_edges(case, call):
    sch = cases.CASES[case]()
    ours, theirs = (getattr(m, call)(sch, output_dot_string=True) for m in (tedd, original))

    def names(dot):
        nodes = re.findall(r"^\s*(ROOT|legend|[A-Za-z_]+(?:_\d+)+) \[", dot, re.MULTILINE)
        return {*nodes, *re.findall(r'digraph ".*"|cluster_\w+', dot)}

    def kinds(dot):
        return set(re.findall(r"(?<=>)k[A-Z]\w+(?=<)", dot))

    assert sorted(edges(ours)) == sorted(edges(theirs))
    assert names(ours) == names(theirs)
    assert kinds(ours) <= kinds(theirs)
    for node, port in re.findall(r"(\w+):(\w+)", " ".join(edges(ours))):
        assert re.search(rf'^\s*{node} \[.*PORT="{port}"', ours, re.MULTILINE)


@pytest.mark.parametrize("call", CALLS)
def test_signatures(call):
    ours, theirs = (inspect.signature(getattr(m, call)).parameters for m in (tedd, original))
    assert [(p.name, p.default) for p in ours.values()] == [
        (p.name, p.default) for p in theirs.values()
    ]


@pytest.mark.filterwarnings("ignore:Ranges are not available")
@pytest.mark.parametrize("case", [*RIGHT, "split_after_at", "inline", "q_shared_fetch", "scan"])
def test_the_originals_json_opens(case, tmp_path):
    sch = cases.CASES[case]()
    (tmp_path / "old.json").write_text(original.dump_json(sch, True))
    old, new = tedd.load(tmp_path / "old.json"), tedd.snapshot(sch)
    assert [stage.inputs for stage in old.stages] == [stage.inputs for stage in new.stages]
    assert "tvm.contrib.tedd" in tedd.draw(old).svg
    assert not [finding for finding in tedd.check(old) if finding.severity == "error"]
    if case not in ("inline", "scan"):
        assert [stage.attach for stage in old.stages] == [stage.attach for stage in new.stages]
    if case in RIGHT and case != "symbolic":
        assert [[(i.extent, i.index) for i in s.itervars] for s in old.stages] == [
            [(i.extent, i.index) for i in s.itervars] for s in new.stages
        ]


def test_file_and_return_value(tmp_path):
    sch, path = cases.split_tail(), tmp_path / "tree.gv"
    assert tedd.viz_schedule_tree(sch, dot_file_path=str(path)) is None
    assert path.read_text() == tedd.viz_schedule_tree(sch, False, "", True) == tedd.draw(sch).dot
    with pytest.raises(tedd.TeddError, match="cannot write"):
        tedd.viz_schedule_tree(sch, dot_file_path=tmp_path / "missing" / "tree.dot")


def test_without_ranges():
    stage = json.loads(tedd.dump_json(cases.split_tail(), False))["stages"][2]
    assert {itervar["properties"]["extent"] for itervar in stage["all_itervars"]} == {None}


def test_a_stage_is_refused():
    with pytest.raises(tedd.TeddError, match="pass the whole schedule"):
        tedd.viz_schedule_tree(cases.split_tail().stages[1])


def test_the_itervar_view_is_a_grid():
    width, height = svg_size(tedd.draw(workloads.chain(30), "itervars").svg)
    assert 1 / 3 < width / height < 3


@needs_dot
@pytest.mark.parametrize("call", CALLS)
def test_a_stock_dot_accepts_it(call):
    names = ("topi_cuda_winograd", "name_quote_backslash", "bad_attach_cycle", "singleton")
    for case in names:
        dot = getattr(tedd, call)(cases.CASES[case](), output_dot_string=True)
        result = subprocess.run(["dot", "-Tsvg"], input=dot.encode(), capture_output=True)
        assert (result.returncode, result.stderr) == (0, b"")


def test_same_bytes_in_another_process():
    code = (
        "import tedd; from tests.cases.te_schedules import topi_cuda_winograd as f; s = f();"
        "print(tedd.dump_json(s), tedd.draw(s).dot)"
    )
    env = {**os.environ, "PYTHONHASHSEED": "7", "PYTHONUTF8": "1"}
    result = subprocess.run([sys.executable, "-c", code], cwd=ROOT, env=env, capture_output=True)
    sch = cases.topi_cuda_winograd()
    assert result.stdout.decode() == f"{tedd.dump_json(sch)} {tedd.draw(sch).dot}\n"


@pytest.mark.te
def test_the_classic_calls_draw_what_draw_does():
    from tests.cases.te_schedules import CASES

    for name in (name for name in CASES if not name.startswith("topi_")):
        schedule = CASES[name]()
        assert tedd.viz_schedule_tree(schedule, output_dot_string=True) == tedd.draw(schedule).dot
