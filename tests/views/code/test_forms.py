"""The code view of graphs and diffs, and its formats. No TVM is needed."""

from dataclasses import replace
from xml.etree import ElementTree

import pytest

import tedd
from tedd.command.colour import coloured
from tedd.render import engine, sheets
from tedd.views.code.generated import GeneratedCode
from tests.cases import handmade
from tests.support import ROOT

FUSED = ROOT / "tests" / "cases" / "relay_text" / "fused.txt"


def rows(svg):
    texts = ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")
    return ["".join(text.itertext()) for text in texts]


def chain(tmp_path, name, ops):
    body = "".join(f"%{n + 1} = {op}(%{n});\n" for n, op in enumerate(ops))
    (tmp_path / name).write_text(f"fn (%x) {{\n%0 = abs(%x);\n{body}negative(%{len(ops)})\n}}")
    return tmp_path / name


def test_a_graph_has_a_line_for_each_value_and_its_type_in_the_margin():
    lines = [" ".join(line.split()) for line in tedd.draw(FUSED, "code").text.splitlines()]
    assert lines[1] == "input w # 4×3×3×3 float32 · 432 B"
    assert lines[4] == "conv2d = nn.conv2d(x, w) # 1×4×6×6 float32 · 576 B"
    assert "float32" not in tedd.draw(FUSED, "code", shapes=False).text


def test_repeats_are_listed_unless_asked_to_fold(tmp_path):
    model = chain(tmp_path, "model.txt", ["exp", "tanh", "sqrt"] * 80)
    assert tedd.draw(model, "code").text.count("= tanh(") == 80
    assert tedd.draw(model, "code", fold=True).text.count("= tanh(") == 1


def test_a_diff_prints_its_changes_and_then_the_lines_that_differ(tmp_path):
    old = chain(tmp_path, "old.txt", ["exp"] * 50 + ["tanh"])
    new = chain(tmp_path, "new.txt", ["exp"] * 50 + ["erf"])
    lines = tedd.diff(old, new, "code").text.splitlines()
    assert lines[0] == str(tedd.diff(old, new))
    assert [line for line in lines if line.startswith(("-", "+"))] == [
        "- tanh = tanh(exp_49)",
        "- negative = negative(tanh)",
        "+ erf = erf(exp_49)",
        "+ negative = negative(erf)",
    ]
    assert "  … 46 unchanged lines" in lines
    assert "unchanged" not in tedd.diff(old, new, "code", fold=False).text
    same = tedd.diff(old, old, "code").text
    assert same.startswith("No changes.\n") and "\n-" not in same


def test_a_diff_is_drawn_side_by_side():
    svg = tedd.diff(handmade.schedule(), handmade.schedule(loop="n"), "code").svg
    texts = list(ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text"))
    old, new = (
        next(text for text in texts if "".join(text.itertext()).startswith(f"for {name}.outer"))
        for name in "in"
    )
    assert old.get("y") == new.get("y")
    assert float(old.get("x")) < float(new.get("x"))


def test_text_svg_dot_and_the_page_need_no_layout_engine(monkeypatch, tmp_path):
    def refuse(*_):
        raise tedd.errors.LayoutError("no layout engine")

    monkeypatch.setattr(engine, "layout", refuse)
    monkeypatch.setattr(sheets, "layout", refuse)
    figure = tedd.draw(handmade.schedule(), "code")
    for suffix in ("txt", "svg", "dot", "html"):
        figure.save(tmp_path / f"code.{suffix}")
    assert "i = i.outer * 32 + i.inner" in rows(figure._repr_svg_())


@pytest.mark.parametrize("name", ["C", '<b>&"\\N]', "a\nb\0 权重", "]"])
def test_any_name_saves_in_every_format(name, tmp_path):
    figure = tedd.draw(handmade.schedule(name), "code")
    shown = name.replace("\n", "\\n").replace("\0", "\\x00")
    assert f"stage {shown}:" in rows(figure.svg)
    assert f"stage {shown}:" in figure.text
    for suffix, start in (("png", b"\x89PNG"), ("pdf", b"%PDF")):
        figure.save(tmp_path / f"code.{suffix}")
        assert (tmp_path / f"code.{suffix}").read_bytes().startswith(start)


def test_a_long_line_wraps_in_the_picture_and_loses_nothing():
    long = " + ".join(f"A[i, {n}]" for n in range(400))
    schedule = handmade.chain(1)
    stages = (schedule.stages[0], replace(schedule.stages[1], compute=f"S1[i] = {long}"))
    found = rows(tedd.draw(replace(schedule, stages=stages), "code").svg)
    assert max(len(row) for row in found if "A[i" in row) <= 100
    assert long.replace(" ", "") in "".join(found).replace(" ", "")


def test_a_terminal_gets_colours():
    text = coloured(tedd.draw(handmade.schedule(), "code")._prose())
    assert "\x1b[35mfor\x1b[0m i.outer" in text


def test_a_long_nest_needs_no_recursion():
    assert "stage S1:" in tedd.draw(handmade.chain(1_500, nested=True), "code").text


def test_generated_code_is_cut_into_its_functions():
    source = GeneratedCode(
        'extern "C" void __launch_bounds__(8) add_kernel(float* A);\n'
        "static float helper(float x) {\n  return x;\n}\n"
        'extern "C" void __launch_bounds__(8) add_kernel(float* A) {\n  helper(A[0]);\n}\n\n'
        "kernel void add_kernel_1(device float* A [[ buffer(0) ]],\n  uint i [[grid]]\n) {\n}\n"
    )
    texts = [line.text for line in source.of("add_kernel").lines if line.text.endswith("{")]
    assert [text.partition("(float")[0].split()[-1] for text in texts] == ["add_kernel", "helper"]
    assert source.of("add_kernel_1").lines[0].text.startswith("kernel void add_kernel_1(")
    assert source.of("add") is None
