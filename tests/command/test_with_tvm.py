"""The installed command on what only TVM can read. Each start costs seconds, so they are few."""

import importlib
import json

import pytest

import tedd as library

pytestmark = pytest.mark.tvm

SCRIPT = """\
import sys
import tvm
from tvm import te

A = te.placeholder((64,), name="A")
func = te.create_prim_func([A, te.compute((64,), lambda i: A[i] + 1, name="B")])
sch = (tvm.s_tir if hasattr(tvm, "tirx") else tvm.tir).Schedule(func)
(i,) = sch.get_loops((getattr(sch, "get_sblock", None) or sch.get_block)("B"))
sch.split(i, [None, int(sys.argv[1])])
sch.split(i, [None, 2])
"""


def test_run_saves_the_trace_of_a_script_that_fails(tedd_with_tvm, tedd, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    result = tedd_with_tvm("run", "script.py", "8", "-o", "trace.json")
    assert result.returncode == 1
    assert result.stderr.splitlines()[1].endswith('script.py", line 10, in <module>')
    *_, split, failed = library.load(tmp_path / "trace.json").steps
    assert (split.name, split.source.line, split.error) == ("split", 9, None)
    assert (failed.name, failed.source.line, bool(failed.error)) == ("split", 10, True)
    # A colleague with no TVM reads it.
    checked = tedd("check", "trace.json")
    assert (checked.returncode, "error [step-failed]" in checked.stdout) == (1, True)
    assert "split into" in tedd.output("diff", "trace.json")
    tedd.output("draw", "trace.json", "-o", "trace.html")
    assert (tmp_path / "trace.html").stat().st_size


def test_a_folder_of_tvmscript_onnx_and_a_database(tedd_with_tvm, tmp_path):
    import onnx

    from tests.cases import tensorir
    from tests.readers.test_onnx_file import model

    (tmp_path / "kernel.py").write_text("print('noise')\n" + tensorir.gpu_matmul().mod.script())
    (tmp_path / "wrong.py").write_text("@T.prim_func\ndef main():\n    T.evaluate(nothing)\n")
    onnx.save(model("Relu"), tmp_path / "model.onnx")
    writes_json = not tensorir.TENSORIZE_CRASHES
    if writes_json:
        write_database(tmp_path / "tuned")
    result = tedd_with_tvm("inspect", ".", "--exec", "--json")
    data = json.loads(result.stdout)
    assert data["kernel.py"]["kernels"][0]["block"] == [16, 16, 1]
    assert data["model.onnx"]["ops"] == {"nn.relu": 1}
    assert not writes_json or data["tuned"]["names"]["split"] == 1
    assert data["wrong.py"]["error"].startswith("./wrong.py: line 3: Undefined variable: nothing")
    assert (result.returncode, result.stderr) == (2, f"noise\ntedd: {data['wrong.py']['error']}\n")


def write_database(folder):
    import tvm

    from tests.cases import tensorir

    home = "tvm.s_tir" if hasattr(tvm, "tirx") else "tvm"
    database = importlib.import_module(f"{home}.meta_schedule.database")
    seen = []
    trace = tensorir.split_with_tail(seen).trace
    folder.mkdir()
    store = database.JSONDatabase(work_dir=str(folder))
    workload = store.commit_workload(tvm.IRModule({"main": seen[0]}))
    store.commit_tuning_record(
        database.TuningRecord(trace, workload, [1.0], tvm.target.Target("llvm"), [])
    )
