"""Every way of handing over a path opens it as the command does."""

import pytest

import tedd
from tedd.cli import main

CALLS = {
    "load": tedd.load,
    "snapshot": tedd.snapshot,
    "draw": tedd.draw,
    "check": tedd.check,
    "diff": lambda path: tedd.diff(path, path),
    "add": lambda path: tedd.Trace().add(path, "step"),
}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


def printed(capsys, *arguments):
    assert main(list(map(str, arguments))) == 0
    return capsys.readouterr().out


@each_call
@pytest.mark.parametrize("name", ["kernel.py", "dump.txt"])
def test_tvmscript_is_read_and_not_run(tmp_path, call, name):
    witness = tmp_path / "ran"
    script = f"open({str(witness)!r}, 'w').close()\n@T.prim_func\ndef main():\n    T.evaluate(0)\n"
    (tmp_path / name).write_text(script)
    call(tmp_path / name)
    (tmp_path / name).write_text(script.replace("T.evaluate(0)", script.partition("\n")[0]))
    with pytest.raises(tedd.TeddError, match=f"{name}: line 4: .*needs Python.*--exec"):
        call(tmp_path / name)
    assert not witness.exists()


@each_call
def test_other_python_is_not_called_broken_relay(tmp_path, call):
    (tmp_path / "script.py").write_text("import tvm\n")
    with pytest.raises(tedd.TeddError, match=r"defines no TVMScript.*tedd run"):
        call(tmp_path / "script.py")


def test_a_plain_folder_is_no_input(tmp_path):
    with pytest.raises(tedd.TeddError, match="cannot read"):
        tedd.load(tmp_path)


@pytest.mark.tvm
def test_an_onnx_file(tmp_path, capsys):
    import onnx

    from tests.readers.test_onnx_file import model

    path, trace = tmp_path / "model.ONNX", tedd.Trace()
    onnx.save(model("Relu"), path, "protobuf")
    graph = tedd.load(str(path))
    trace.add(path, "imported")
    assert graph.inspect()["ops"] == {"nn.relu": 1}
    assert graph == tedd.snapshot(path, "main") == trace.steps[0].snapshot
    assert printed(capsys, "draw", path) == f"{tedd.draw(path)}\n"
    assert printed(capsys, "check", path) == f"{tedd.check(path)}\n"
    assert tedd.diff(path, graph).changes == ()


@pytest.mark.tvm
def test_a_database_folder(tmp_path, capsys):
    from tests.cases import tensorir
    from tests.command.test_with_tvm import write_database
    from tests.support import OTHER_TVM

    if tensorir.TENSORIZE_CRASHES:
        pytest.skip(f"{OTHER_TVM}: this one cannot write JSON")
    folder = tmp_path / "tuned"
    write_database(folder)
    trace = tedd.load(folder)
    assert [step.name for step in trace.steps] == ["split", "vectorize"]
    assert printed(capsys, "draw", folder) == f"{trace}\n" == f"{tedd.Trace.replay(folder)}\n"
    with pytest.raises(tedd.TeddError, match="a trace holds many snapshots"):
        tedd.draw(folder)
