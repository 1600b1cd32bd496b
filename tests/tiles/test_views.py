"""The pictures of a tile program."""

import re

import pytest

import tedd
from tedd.views.choice import view_of
from tedd.views.diagram import Options, holders
from tests.pictures import shown_text
from tests.tiles.support import from_text


def contents(group):
    """The statements in a box, at any depth."""
    return {row.cells[1].text for box in holders(group) for node in box.nodes for row in node.rows}


def test_the_text_form_has_a_line_for_each_statement(tmp_path):
    lines = [line.partition("  #") for line in str(tedd.draw(from_text(tmp_path))).splitlines()]
    start = next(n for n, line in enumerate(lines) if "view" in line[0])
    assert [(text, remark.strip()) for text, _, remark in lines[start:]] == [
        ("  view mine: float32[16] of part", ""),
        ("  for k in range(2):", ""),
        ("    if warp == 0:", "role"),
        ("      copy A[bx*64 + k*32:+32, 0:16] -> As", "warp"),
        ("    cuda.cta_sync()", "block barrier"),
        ("    if warp == 1:", "role"),
        ("      copy As -> part", "warp"),
        ("      sqrt part -> part", "warp"),
        ("      for i in range(16):", "unrolled"),
        ("        mine[i] = mine[i] * 2.0", ""),
        ("      copy part -> B[bx*64 + k*32:+32, 0:16]", "warp"),
        ("    cuda.cta_sync()", "block barrier"),
    ]


def test_a_loop_around_several_statements_is_a_box_around_them(tmp_path):
    view = view_of(from_text(tmp_path), "tree", Options())
    (kernel,) = view.diagram().groups
    (loop,) = kernel.groups
    fetching, working = loop.groups
    assert loop.label == "for k in range(2)"
    assert (fetching.label, working.label) == ("if warp == 0 · role", "if warp == 1 · role")
    assert contents(loop) == contents(fetching) | contents(working) | {"cuda.cta_sync()"}
    assert "for i in 16: mine[i] = mine[i] * 2.0" in contents(working)
    assert contents(kernel) - contents(loop) == {"view mine: float32[16] of part"}


def test_every_stage_can_be_selected(tmp_path):
    snap = from_text(tmp_path)
    view = view_of(snap, "tree", Options())
    boxes = list(holders(view.diagram()))
    drawn = {row.id for box in boxes for node in box.nodes for row in node.rows}
    drawn |= {box.id for box in boxes[1:]}
    assert {f"Stage_{n}" for n in range(len(snap.stages))} <= drawn <= view.details().keys()


@pytest.mark.parametrize("view", ["tree", "code"])
def test_only_a_layout_that_is_not_row_major_is_shown(tmp_path, view):
    text = str(tedd.draw(from_text(tmp_path), view))
    assert re.findall(r"\([\d, ]+\):\(.*?\)", text) == ["(32, 16):(1@laneid, 1)"]


def test_a_focus_keeps_the_neighbours_and_the_boxes_around_them(tmp_path):
    text = str(tedd.draw(from_text(tmp_path), focus="copy to As"))
    assert all(part in text for part in ("for k", "if warp == 1", "copy As -> part"))
    assert "copy part -> B" not in text


def test_a_change_is_written_under_its_row(tmp_path):
    difference = tedd.diff(from_text(tmp_path), from_text(tmp_path, "sqrt", "exp"))
    difference.save(tmp_path / "diff.svg")
    assert "became `exp part -> part`" in " ".join(shown_text((tmp_path / "diff.svg").read_text()))


@pytest.mark.current
def test_a_flash_attention_reads_from_top_to_bottom_on_a_laptop(tmp_path):
    from tests.cases.tirx_kernels import flash_attention

    snap = tedd.snapshot(flash_attention())
    for view, tallest in (("dataflow", 1300), ("tree", 1100)):
        tedd.draw(snap, view).save(tmp_path / "attention.svg")
        svg = (tmp_path / "attention.svg").read_text()
        points = re.search(r'"(\d+)pt" height="(\d+)pt', svg).groups()
        width, height = (int(n) * 4 / 3 for n in points)
        assert width <= 1440
        assert height <= tallest
    rows = re.findall(r'<text [^>]*\by="(-?[\d.]+)"[^>]*>\W*(\w+) [^<]*&gt; ', svg)
    verbs = [verb for _, verb in sorted(rows, key=lambda row: float(row[0]))]
    assert verbs == [stage.compute.split()[0] for stage in snap.stages if stage.op == "tile"]
