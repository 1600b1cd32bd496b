"""The result of `tedd.accesses`: its text, its files, and the command."""

import json
import pickle
from dataclasses import replace

import jsonschema
import pytest

pytest.importorskip("tvm")

import tedd
from tedd.cli import main
from tests.analysis.memory.schedules import DIALECTS, shared_transpose
from tests.cases import handmade
from tests.support import ROOT

pytestmark = pytest.mark.tvm


@pytest.fixture(params=DIALECTS)
def snapshot(request):
    return tedd.snapshot(shared_transpose(request.param, padding=(32, 2)).sch)


def test_a_saved_snapshot_gives_the_same_figures(snapshot, tmp_path):
    snapshot.save(tmp_path / "schedule.json")
    figures = tedd.accesses(tmp_path / "schedule.json")
    assert figures == tedd.accesses(snapshot) == pickle.loads(pickle.dumps(figures))
    assert figures[2].conflict_ways == 2


def test_the_figures_are_saved_and_opened(snapshot, tmp_path):
    figures, path = tedd.accesses(snapshot), tmp_path / "figures.json"
    figures.save(path)
    schema = json.loads((ROOT / "docs" / "schemas" / "accesses.json").read_text(encoding="utf-8"))
    jsonschema.validate(json.loads(path.read_text(encoding="utf-8")), schema)
    assert tedd.load(path) == figures and str(tedd.load(path)) == str(figures)
    assert "2-way conflict" in figures._repr_html_() and "NVIDIA" in repr(figures)
    with pytest.raises(tedd.TeddError, match="hold no program"):
        tedd.check(path)


def test_a_file_whose_access_has_no_kernel_is_refused(snapshot, tmp_path):
    document = json.loads(tedd.accesses(snapshot).to_json()) | {"kernels": []}
    (tmp_path / "figures.json").write_text(json.dumps(document), encoding="utf-8")
    with pytest.raises(tedd.TeddError, match=r"accesses\[0\]\.kernel"):
        tedd.load(tmp_path / "figures.json")


def test_the_command(snapshot, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    snapshot.save("schedule.json")
    assert main(["accesses", "schedule.json", "-o", "figures.json"]) == 0
    for arguments in (["accesses", "schedule.json"], ["draw", "figures.json"]):
        assert main(arguments) == 0
        assert capsys.readouterr().out == f"{tedd.accesses(snapshot)}\n"


def test_with_nothing_to_count_it_says_why():
    figures = tedd.accesses(replace(handmade.schedule(), program=None))
    assert not figures and "without its program" in str(figures)
    relay = tedd.accesses(ROOT / "tests" / "cases" / "relay_text" / "plain.txt")
    assert "no schedule here" in str(relay)
