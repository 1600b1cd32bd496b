"""`tedd run` as a stand-in for `python`. What it records is in test_with_tvm.py."""

import subprocess
import sys

import pytest

import tedd as library
from tests.command.support import heed_ctrl_c


@pytest.mark.parametrize(
    ("words", "passed"),
    [
        ("s.py a --help -o t.json", ["a", "--help"]),
        ("s.py -o t.json --n 3", ["--n", "3"]),
        ("s.py -o m.so -o t.json", ["-o", "m.so"]),
        ("-o t.json s.py -o m.so -- x", ["-o", "m.so", "--", "x"]),
        ("s.py -o t.json -- -o m.so", ["-o", "m.so"]),
    ],
)
def test_whose_arguments_are_whose(tedd, tmp_path, words, passed):
    (tmp_path / "s.py").write_text("import sys; print(sys.argv)")
    assert tedd("run", *words.split()).stdout == f"{['s.py', *passed]}\n"
    assert library.load(tmp_path / "t.json").steps == []


@pytest.mark.parametrize(
    "code",
    [
        "import __main__, beside, os; print(__name__, __main__.__file__); os.chdir('..')",
        "raise SystemExit(7)",
        "raise SystemExit('why')",
        "def f():\n    raise ValueError('mine')\nf()",
        "def (",
    ],
)
def test_it_ends_as_python_would_and_saves_the_trace(tedd, tmp_path, code):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "beside.py").touch()
    (tmp_path / "lib" / "s.py").write_text(code)
    plain = subprocess.run(
        [sys.executable, "lib/s.py"], cwd=tmp_path, capture_output=True, text=True
    )
    result = tedd("run", "lib/s.py", "-o", "t.json")
    assert (result.returncode, result.stdout) == (plain.returncode, plain.stdout)
    assert result.stderr.startswith(plain.stderr + "tedd: ")
    assert (tmp_path / "t.json").exists()


def test_ctrl_c_saves_the_trace(tedd, tmp_path):
    (tmp_path / "s.py").write_text("import signal; signal.raise_signal(signal.SIGINT)")
    result = tedd("run", "s.py", "-o", "t.json", preexec_fn=heed_ctrl_c)
    assert (result.returncode, "Traceback" in result.stderr) == (130, False)
    assert (tmp_path / "t.json").exists()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "needs a script"),
        ("absent.py", "cannot read absent.py"),
        ("s.py -o", "-o needs a path"),
        ("s.py -o model.so", "put -- before it"),
        ("s.py -o absent/t.html", "does not exist"),
        ("s.py --config=in.json -o in.json", "is an input"),
    ],
)
def test_a_mistake_is_refused_before_the_script_runs(tedd, tmp_path, words, cause):
    (tmp_path / "s.py").write_text("print('ran')")
    (tmp_path / "in.json").write_text("{}")
    assert cause in tedd.refusal("run", *words.split())
