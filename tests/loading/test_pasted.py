"""Text as people save it, many dumps at once, and files of other kinds. No TVM is needed."""

import re
import textwrap

import pytest

import tedd
from tedd.base import limits
from tedd.cli import main
from tedd.errors import LimitError
from tests.readers.script.support import read, sample

KERNEL = sample("blocks")[sample("blocks").index("@T") :].replace("KIND", '"float32"')
KERNEL = KERNEL.replace("ROWS", "64").replace("COLUMNS", "32")
RELAY = "def @main(%x: Tensor[(2), float32]) {\n  %0 = exp(%x);\n  nn.relu(%0)\n}\n"
TRACEBACK = 'Traceback:\n  File "a.py", line 3\n    @I.ir_module\n     ^^^^\nValueError: no\n'
FORMS = {
    "colours": lambda text: re.sub(r"\bdef\b|\d+", "\x1b[38;5;28;01m\\g<0>\x1b[39;00m", text),
    "fence": lambda text: f"It gives:\n\n```python\n{text}```\nWhy, @someone?",
    "indented": lambda text: textwrap.indent(text, "    "),
    "log above": lambda text: f"config {{'a': 1}}\nn = 3\n[12:00:01] a.cc:6: {text}",
    "log below": lambda text: f"{text}\nconfig {{'a': 1}}\n50% done (of 2\n",
    "quoted": lambda text: "".join(f"> {line}".rstrip() + "\n" for line in text.splitlines()),
    "pytest": lambda text: "E   ValueError: no\n" + textwrap.indent(text, "E   ", bool),
    "ci": lambda text: textwrap.indent(text, "2024-05-01T12:00:00.1234567Z ", bool),
    "fence on the last line": lambda text: f"```\n{text.rstrip()}```\nThanks",
    "json above": lambda text: f'{{"loss": 1}}\n{text}',
    "tracebacks": lambda text: f"{TRACEBACK}{text}{TRACEBACK}",
    "underlined": lambda text: re.sub(r"(?m)^( +)(for |%0|with ).*", r"\g<0>\n\1^^^^", text),
    "numbered": lambda text: "".join(f"{n:2} {x}\n" for n, x in enumerate(text.split("\n"), 1)),
    "web page": lambda text: text.replace("  ", " \N{NO-BREAK SPACE}").replace("\n", "\r\n"),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("text", [KERNEL, sample("model"), RELAY], ids=["tir", "relax", "relay"])
def test_it_reads_as_the_clean_text_does(text, form):
    assert read(form(text)) == read(text)


@pytest.mark.parametrize("ending", ["  add(%9, %7)\n", "  add(%9, %7)\n}\n", ""])
def test_an_excerpt_of_relay(ending):
    graph = read(f"  %8 = nn.relu(%7);\n  %9 = multiply(%8, %fc.weight);\n{ending}")
    assert [value.name for value in graph.inputs] == ["7", "fc.weight"]
    assert "%7, %fc.weight" in tedd.draw(graph).text


@pytest.mark.parametrize(
    ("text", "old", "new", "kind"),
    [(KERNEL, "range(", "T.unroll(", "unrolled"), (RELAY, "exp", "log", "replaced")],
    ids=["tir", "relay"],
)
def test_several_dumps_in_one_log(text, old, new, kind):
    banner = "After Running Pass: The meta data of the pass - pass name: Edit, opt_level: 0"
    steps = read(f"=== start ===\n{text}{banner}\n{text.replace(old, new)}{text}").steps
    assert [step.name for step in steps][:2] == ["start", "Edit"] and len(steps) == 3
    assert [change.kind for change in steps[1].changes] == [kind]


def test_a_log_that_goes_from_relay_to_tvmscript():
    trace = read(f"imported\n{RELAY}lowered\n{module(KERNEL)}again\n{RELAY}")
    assert [(step.name, step.snapshot.dialect) for step in trace.steps] == [
        ("imported", "relay"),
        ("lowered", "tensorir"),
        ("again", "relay"),
    ]


def test_a_check_of_dumps_says_what_it_left_out(tmp_path, capsys):
    with pytest.raises(tedd.TeddError, match="no series of numbered dumps"):
        tedd.load(tmp_path)
    (tmp_path / "0_start.py").write_text(KERNEL)
    (tmp_path / "1_last.py").write_text("")
    main(["check", str(tmp_path)])
    said = " ".join(capsys.readouterr().out.split())
    assert "last is left out" in said and "only lowering shows" in said


def test_a_folder_of_numbered_dumps(tmp_path, capsys):
    wide = KERNEL.replace('binding(8, "', 'binding(2048, "')
    texts = {"1_start.py": KERNEL, "2_broken.py": "", "9_bind.py": wide, "10_Idle.py": wide}
    (folder := tmp_path / "dumps").mkdir()
    for name, text in {**texts, "README": "Hello"}.items():
        (folder / name).write_text(text)
    trace = tedd.load(folder)
    assert [(step.name, step.changed) for step in trace.steps[1:]] == [
        ("bind", True),
        ("Idle", False),
    ]
    assert "too-many-threads" in [finding.code for finding in trace.steps[1].findings]
    assert "2_broken.py: it is empty" in str(trace)
    assert main(["check", str(folder)]) == 1
    assert main(["draw", str(folder), "-o", str(tmp_path / "trace.json")]) == 0
    assert str(tedd.load(tmp_path / "trace.json")) == str(trace)
    main(["draw", str(folder), "-o", str(tmp_path / "each"), "--format", "txt"])
    assert (tmp_path / "each" / "9_bind.py.txt").exists()


def test_a_part_of_a_module_comes_from_the_whole():
    host, device = (KERNEL.replace("row_sums", name) for name in ("host", "device"))
    parts = host + device, host.replace("range(", "T.unroll("), device
    last = read("After Running Pass: tirx.Filter\n".join(map(module, parts))).steps[-1]
    assert [(change.kind, change.message[:4]) for change in last.changes] == [("filtered", "host")]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ('#[version = "0.0.5"]\n@main = primfn(a: handle) -> ()\n', "TIR in the text of TVM 0.11"),
        ('#include <cuda.h>\nextern "C" __global__ void k(float* A) {}', "CUDA source"),
        ('{"input": ["llvm", "dense", [], {}], "config": {}}\n' * 2, "AutoTVM tuning log"),
        ('{"i": [["[]", "llvm"], []], "r": [[0.1], 0, 1, 1], "v": "v0.6"}', "auto_scheduler"),
        ('[0,[[[["GetBlock",[],["C"],["b0"]]],[]],[0.1]]]', "meta_schedule tuning database"),
        ("; ModuleID = 'm'\ndefine i32 @f(i8* %0) {\n}", "LLVM IR"),
        ("Dear all,\nit is 5% slower (see below).", "no kind that tedd knows"),
        ("hello", "no kind that tedd knows"),
        ("1,2,3\n4,5,6\n", "no kind that tedd knows"),
    ],
)
def test_a_refusal_names_what_the_file_is(text, name):
    with pytest.raises(tedd.TeddError, match=name) as refusal:
        read(text)
    assert "invalid" not in str(refusal.value)


def test_relay_needs_no_variable():
    assert read("add(1f, 2f)").nodes[-1].op == "add"


def test_json_of_too_many_values_is_not_parsed(monkeypatch):
    monkeypatch.setattr(limits, "JSON_VALUES", 100)
    with pytest.raises(LimitError, match="100 JSON values"):
        read('{"type": "Graph", "nodes": [' + "[]," * 100)


def module(*functions):
    return f"@I.ir_module\nclass Module:\n{textwrap.indent(''.join(functions) or 'pass', '    ')}\n"


def told(*dumps):
    log = "".join(f"After Running Pass: {name}\n{text}" for name, text in dumps)
    return [(step.kind, [change.kind for change in step.changes]) for step in read(log).steps]


def test_a_pass_on_another_module_removes_no_function():
    graph = '@R.function\ndef main(x: R.Tensor((2,), dtype="int8")):\n    return x\n'
    first, second = (KERNEL.replace("row_sums", name) for name in ("first", "second"))
    unrolled = first.replace("range(", "T.unroll(")
    assert told(
        ("Start", module(graph, first)), ("Aside", module()), ("Kernels", module(unrolled))
    ) == [("added", []), ("pass", []), ("pass", ["unrolled"])]
    assert told(
        ("Lower", module(first)), ("Lower", module(second)), ("Joined", module(unrolled, second))
    ) == [("added", []), ("added", []), ("pass", ["unrolled"])]


def test_a_module_on_the_side_is_not_the_last_of_its_name():
    lowered = '@T.prim_func\ndef row_sums(A: T.Buffer((1,), "int8")):\n    A[0] = 1\n'
    steps = told(("Bind", module(KERNEL)), ("Lower", module(lowered)), ("Bind", module(KERNEL)))
    assert [kind for kind, _ in steps] == ["added", "pass", "added"]


def test_each_dump_of_a_report_has_its_own_release():
    old = f"# from tvm.script import tir as T\n{KERNEL}"
    new = old.replace("tir as", "tirx as").replace("T.block(", "T.sblock(")
    new = new.replace("T.alloc_buffer", "T.sblock_alloc_buffer")
    steps = read(f"works\n{old}fails\n{new}").steps
    assert [step.snapshot.stages for step in steps] == [read(old).stages, read(new).stages]


def test_the_printers_warnings_do_not_name_a_step():
    warning = "[10:00:00] expr.cc:246: Warning: No TScriptPrinterName attribute for tir.cuda.x\n"
    banner = "After Running Pass: The meta data of the pass - pass name: tir.LowerIntrin\n"
    text = sample("lowered")
    assert read(text + banner + warning * 300 + text).steps[1].name == "tir.LowerIntrin"


def test_a_log_from_before_each_pass_lists_only_those_that_changed():
    banner = "Before Running Pass: The meta data of the pass - pass name: {}, opt_level: 0\n"
    dumps = {"InferType": RELAY, "Legalize": RELAY, "FuseOps": RELAY.replace("exp", "log")}
    listed = str(read("".join(banner.format(name) + text for name, text in dumps.items())))
    assert "before FuseOps" in listed and "Legalize" not in listed


def test_a_name_with_a_line_break_leaves_a_change_on_one_line():
    changes = tedd.diff(read(KERNEL), read(KERNEL.replace('"twice"', '"twi\\nce"'))).changes
    assert any("twi\\nce" in str(change) for change in changes)
