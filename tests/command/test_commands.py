"""draw, diff, check and inspect on single inputs, with no TVM."""

import json
import re

import pytest

import tedd as library
from tests.cases import handmade

pytestmark = pytest.mark.usefixtures("files")

ORIGINAL_TEDD = {
    "type": "Schedule",
    "stages": [
        {
            "type": "Stage",
            "name": "A",
            "attaching_to": None,
            "compute": None,
            "properties": {"scope": ""},
            "all_itervars": [],
            "relations": [],
            "input_tensors": [],
            "output_tensors": [
                {
                    "type": "Tensor",
                    "source": [0],
                    "value_index": 0,
                    "shape": "[10, 32]",
                    "data_type": "float32",
                }
            ],
        }
    ],
}

SMALL_GPU = '{"kind":"rocm","max_num_threads":256}'


def test_help_imports_nothing_of_the_library(tedd):
    result = tedd("--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = set(re.findall(r"\| +(\S+)$", result.stderr, re.MULTILINE))
    assert all(word in result.stdout for word in ("draw", "diff", "check", "inspect", "run"))
    assert {"argparse", "tedd.command"} <= imported
    assert imported.isdisjoint({"dataclasses", "json", "tedd.api", "tedd.base.files"})


def test_version_names_what_is_found(tedd):
    ours, tvm, layout = tedd.output("--version").splitlines()
    assert (ours, tvm) == (f"tedd {library.__version__}", "TVM: none: No module named 'tvm'")
    assert layout.startswith("layout: Graphviz ")


@pytest.mark.parametrize(
    ("name", "flags", "options"),
    [
        ("schedule.json", "--view dataflow --focus A", {"view": "dataflow", "focus": "A"}),
        ("narrow.json", f"--target {SMALL_GPU}", {"target": SMALL_GPU}),
        ("fused.txt", "--no-shapes --no-fold", {"shapes": False, "fold": False}),
        ("multi.txt", "--function f", {"function": "f"}),
    ],
)
def test_draw_prints_what_the_library_does(tedd, files, name, flags, options):
    expected = library.draw(files / name, **options).text
    assert expected != library.draw(files / name).text
    assert tedd.output("draw", name, *flags.split()) == expected + "\n"


@pytest.mark.parametrize(
    ("suffix", "start"),
    [("svg", b"<?xml"), ("PNG", b"\x89PNG"), ("dot", b"digraph"), ("html", b"<!doctype html")],
)
def test_the_suffix_is_the_format(tedd, files, suffix, start):
    assert tedd.output("draw", "fused.txt", "-o", f"out.{suffix}") == ""
    assert (files / f"out.{suffix}").read_bytes().lower().startswith(start.lower())


def test_json_is_the_snapshot_with_its_params(tedd, files):
    tedd.output("draw", "fused.txt", "--params", "absent,w*", "-o", "out.json")
    assert library.load(files / "out.json") == library.snapshot(files / "fused.txt", params=["w"])


def test_standard_input_as_powershell_writes_it(tedd, files):
    text = (files / "fused.txt").read_text().replace("\n", "\r\n").encode("utf-16")
    assert tedd.output("draw", "-", input=text) == tedd.output("draw", "fused.txt")


def test_the_original_tedds_json(tedd):
    summary = tedd.output("inspect", "-", input=json.dumps(ORIGINAL_TEDD).encode())
    assert "inputs:\n  A  [10, 32]  float32" in summary


def test_diff(tedd, files):
    figure = library.diff(files / "plain.txt", files / "fused.txt")
    assert tedd.output("diff", "plain.txt", "fused.txt") == figure.text + "\n"
    changes = json.loads(tedd.output("diff", "plain.txt", "--json", "fused.txt"))["changes"]
    assert [(c["kind"], c["message"]) for c in changes] == [
        (change.kind, change.message) for change in figure.changes
    ]
    assert "fused" in [change["kind"] for change in changes]


def test_check_exits_with_1_on_an_error_only(tedd, files):
    sound = tedd.output("check", "narrow.json")
    assert sound.startswith("note [partly-checked]") and sound.endswith("\n1 note.\n")
    result = tedd("check", "narrow.json", "--target", SMALL_GPU)
    assert result.stdout == f"{library.check(files / 'narrow.json', SMALL_GPU)}\n"
    assert (result.returncode, result.stderr) == (1, "")
    assert tedd("check", "wide.json", "-o", "out.json").returncode == 1
    assert json.loads((files / "out.json").read_text())["findings"][0]["severity"] == "error"


def test_check_does_not_pass_a_model_that_it_cannot_judge(tedd):
    assert "no schedule here to check" in tedd.output("check", "fused.txt")


def test_inspect_a_model(tedd, files):
    data = json.loads(tedd.output("inspect", "fused.txt", "--json"))
    assert data == library.load(files / "fused.txt").inspect()
    text = tedd.output("inspect", "fused.txt", "--params", "w")
    assert "inputs:\n  x  [1, 3, 8, 8]  float32  NCHW\noutputs:" in text
    assert re.search(r"weights:\n  w +\[4, 3, 3, 3\] +float32 +weight", text)


def test_inspect_a_schedule(tedd):
    data = json.loads(tedd.output("inspect", "schedule.json", "--json"))
    assert data["stages"] == {"total": 3, "input": 1, "at": 1, "root": 1}
    assert [(t["name"], t["bytes"]) for t in data["intermediates"]] == [("B", 128)]
    assert "kernels:\n  B  grid 1 · block 512\n" in tedd.output("inspect", "narrow.json")


def test_draw_a_trace_or_one_of_its_steps(tedd, files):
    listing = tedd.output("draw", "mended.json")
    assert listing == f"{library.load(files / 'mended.json')}\n"
    number = re.search(r"(\d+) +width2048", listing)[1]
    assert tedd.output("draw", "mended.json", "--step", number) == tedd.output("draw", "wide.json")


def test_a_picture_of_a_trace_says_which_step_it_is(tedd, files):
    result = tedd("draw", "mended.json", "-o", "end.dot")
    assert (result.returncode, "width512" in result.stderr) == (0, True)
    assert (files / "end.dot").read_text() == library.draw(files / "narrow.json").dot


def test_check_a_trace_as_it_ends(tedd):
    assert tedd.output("check", "mended.json") == "No findings.\n"
    assert tedd("check", "mended.json", "--step", "0").returncode == 1
    result = tedd("check", "broken.json")
    assert (result.returncode, "after step 1 (width2048" in result.stdout) == (1, True)


def test_a_traces_generated_code_and_its_exception(tedd, files, tmp_path):
    document = json.loads((files / "mended.json").read_text())
    document["steps"][-1] |= {"kind": "codegen", "code": "int main() {\n}\n"}
    document["failure"] = {"error": "KeyError: 7", "source": {"file": "build.py", "line": 12}}
    path = tmp_path / "ended.json"
    path.write_text(json.dumps(document))
    assert tedd.output("draw", str(path), "--step", "-1") == "int main() {\n}\n"
    result = tedd("check", str(path))
    assert (result.returncode, "at build.py:12, with KeyError: 7" in result.stdout) == (1, True)
    assert json.loads(tedd.output("inspect", str(path), "--json"))["error"]["source"]["line"] == 12


def test_diff_and_inspect_a_trace(tedd):
    assert tedd.output("diff", "broken.json") == tedd.output("diff", "narrow.json", "wide.json")
    steps = json.loads(tedd.output("inspect", "broken.json", "--json"))["steps"]
    assert steps == {"total": 2, "added": 2, "changed": 2}


def test_colour_only_on_a_terminal(tedd):
    plain = tedd.output("draw", "wide.json")
    coloured = tedd.on_terminal("draw", "wide.json")
    assert "\x1b[1;31m^ error" in coloured
    assert re.sub("\x1b\\[[0-9;]*m", "", coloured) == plain
    assert tedd.on_terminal("draw", "wide.json", env={"NO_COLOR": "1"}) == plain


@pytest.mark.parametrize(
    ("arguments", "part"),
    [
        ("draw wide.json", "\x1b[2m  # threadIdx.x\x1b[0m\n"),
        ("draw broken.json", " error [too-many-threads]\x1b[0m: "),
        ("check wide.json", "\x1b[1;31merror [too-many-threads]\x1b[0m\n"),
        ("inspect wide.json", "\x1b[1minputs:\x1b[0m\n"),
        ("check .", "\x1b[1m==> wide.json <==\x1b[0m\n\x1b[1;31merror"),
    ],
)
def test_what_is_coloured(tedd, arguments, part):
    assert part in tedd.on_terminal(*arguments.split())


@pytest.mark.parametrize("name", ["^ error: x", "a  # b", "a · FAILED", "plain"])
@pytest.mark.parametrize("view", ["tree", "itervars"])
def test_a_name_is_never_coloured(tedd, files, name, view):
    handmade.schedule(name=name).save(files / "odd.json")
    shown = tedd.on_terminal("draw", "odd.json", "--view", view)
    assert name in shown
    assert not [part for part in re.findall("\x1b.*?\x1b\\[0m", shown) if f"{name}:" in part]


def test_only_our_keywords_are_spelled_as_options(tedd):
    assert tedd.refusal("draw", "plain.txt", "--function", "a focus= b") == (
        "tedd: plain.txt: the Relay text has no function 'a focus= b'; "
        "choose one with --function from main\n"
    )
    assert "with --function 'f'\n" in tedd.refusal("draw", "wide.json", "--function", "f")


def test_names_cannot_act_on_the_terminal(tedd, files):
    handmade.schedule(name="\x1b[2J").save(files / "odd.json")
    assert "\\x1b[2J" in tedd.output("inspect", "odd.json")
    assert "cannot read \\x1b[2J\\n:" in tedd.refusal("draw", "\x1b[2J\n")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "name a command"),
        ("paint x", "invalid choice: 'paint'"),
        ("draw plain.txt --colour", "unrecognized arguments: --colour"),
        ("draw absent.txt", "cannot read absent.txt: No such file"),
        ("draw -", "standard input: it is empty"),
        ("draw plain.txt --view tree", "no view 'tree'"),
        ("draw multi.txt --function g", "choose one with --function from f, main"),
        ("draw plain.txt -o out.jpg", "end it in .html, .svg"),
        ("draw plain.txt -o absent/out.svg", "its folder does not exist"),
        ("draw plain.txt --format svg", "--format is for a folder"),
        ("draw plain.txt --step 1", "--step is for a trace"),
        ("draw broken.json --step 2", "no step 2; choose 0 to 1"),
        ("check wide.json -o out.svg", "end it in .txt or .json"),
        ("check wide.json --target cudda", "unknown target 'cudda'"),
        ("diff plain.txt", "name a second input"),
        ("diff - -", "only once"),
        ("diff plain.txt wide.json", "schedule"),
    ],
)
def test_bad_input_gets_one_line(tedd, arguments, cause):
    assert cause in tedd.refusal(*arguments.split())


def test_tvmscript_is_not_run_without_exec(tedd, files):
    script = "open('ran', 'w')\n@T.prim_func\ndef main():\n    open('ran', 'w')\n"
    (files / "kernel.txt").write_text(script)
    assert "line 4: `open('ran', 'w')` needs Python" in tedd.refusal("check", "kernel.txt")
    assert "needs tvm" in tedd.refusal("check", "kernel.txt", "--exec")
    assert not (files / "ran").exists()


def test_a_file_beside_the_inputs_is_not_imported(tedd, files):
    (files / "tvm.py").write_text("open('ran', 'w')")
    (files / "model.onnx").write_bytes(b"\x08\x07")
    assert "use `tedd run`" in tedd.refusal("draw", "tvm.py")
    assert "pip install 'tedd[tvm]'" in tedd.refusal("draw", "model.onnx")
    assert not (files / "ran").exists()


def test_no_output_overwrites_an_input(tedd, files):
    before = (files / "plain.txt").read_bytes()
    (files / "link.txt").symlink_to("plain.txt")
    assert "is an input" in tedd.refusal("diff", "fused.txt", "plain.txt", "-o", "link.txt")
    with open(files / "plain.txt", "rb") as stream:
        assert "is an input" in tedd.refusal("draw", "-", "-o", "plain.txt", stdin=stream)
    assert (files / "plain.txt").read_bytes() == before
