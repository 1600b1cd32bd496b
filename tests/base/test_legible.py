import io
import subprocess
import sys

import pytest

import tedd
from tedd.model.change import Change
from tests.support import ROOT
from tests.texts import relay_graph

TEXT = "fn (%名: Tensor[(2, 3), float32]) { exp(%名) }"


@pytest.mark.parametrize("encoding", ["ascii", "cp1252", "cp437"])
def test_a_figure_prints_in_any_encoding(monkeypatch, encoding):
    monkeypatch.setattr(sys, "stdout", stream := io.TextIOWrapper(io.BytesIO(), encoding))
    figure = tedd.draw(relay_graph(TEXT))
    print(figure, flush=True)
    shown = stream.buffer.getvalue().decode(encoding)
    assert "\\u540d" in shown and "2x3" in shown.replace("×", "x") and "名" in figure.text


def test_a_change_cannot_act_on_a_terminal():
    assert str(Change("added", "a\x1b[2Jb")) == "a\\x1b[2Jb"


@pytest.mark.parametrize("closed", ["0", "1", "0, 1, 2"])
def test_layout_with_standard_streams_closed(tmp_path, closed):
    (tmp_path / "in.txt").write_text("fn (%x) { exp(%x) }")
    code = (
        f"import os, sys, tedd; figure = tedd.draw(tedd.load(sys.argv[1]))\n"
        f"for n in [{closed}]: os.close(n)\n"
        "figure.save(sys.argv[2]); os._exit(0)"
    )
    command = [sys.executable, "-c", code, tmp_path / "in.txt", tmp_path / "out.svg"]
    subprocess.run(command, check=True, cwd=ROOT, env={"PATH": ""})
    assert "exp" in (tmp_path / "out.svg").read_text()
