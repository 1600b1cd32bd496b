"""The page of a model: searching it, and going down into its parts and back."""

import os
from dataclasses import replace

import pytest

import tedd
from tests.support import ROOT
from tests.viewer.support import SAVED, SCHEDULE

FUSED = SAVED / "relay_graph.json"
LOWERED = SAVED / "relax_graph.json"


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("BIAS_ADD", "bias_add"),
        ("nn.relu", "fused"),
        ("1x3x8x8", "x"),
        ("4, 3, 3, 3", "w"),
        ("4×3×3×3", "w"),
    ],
)
def test_search_by_name_op_or_shape(visit, query, found):
    page = visit(tedd.draw(FUSED))
    page["#search"].fill(query)
    assert page.selected == found


def test_a_fused_group_opens_and_closes(visit):
    page = visit(tedd.draw(FUSED))
    page.click(".opener")
    assert page.texts("#breadcrumbs button") == ["main", "fused"]
    assert "nn.conv2d" in page.texts("#sheet text")
    assert page["#sheet .cluster"].count() == 0
    page.click("#breadcrumbs button")
    assert page.selected == "fused"


def test_an_op_leads_to_its_kernel_and_back(visit):
    page = visit(tedd.draw(LOWERED))
    key = tedd.load(LOWERED).find("relu").id
    page[f'#sheet .node[data-id="{key}"]'].dblclick()
    assert page.settled().texts("#tabs button") == [
        "tree",
        "itervars",
        "dataflow",
        "code",
        "memory",
    ]
    page.pick("Stage_1")
    assert page.fragment == f"#open=graph.{key}&view=tree&select=Stage_1"
    page.page.reload()
    assert page.settled().texts("#breadcrumbs button") == ["main", "relu"]
    page.press("Escape", "Escape")
    assert page.lit("selected") == {key}
    page.press("Enter")
    assert "ROOT" in page.texts("#sheet text")
    page.page.go_back()
    page[f'.halo.selected[data-for="{key}"]'].wait_for()
    page.click("#details .primary")
    assert "ROOT" in page.texts("#sheet text")


def test_a_fault_in_a_kernel_is_listed_with_the_model(visit):
    schedule = tedd.load(SCHEDULE)
    source, tile, result = schedule.stages
    tile = replace(tile, outputs=(replace(tile.outputs[0], bytes=2**20),))
    kernel = replace(schedule.kernels[0], shared_bytes=2**20)
    huge = replace(schedule, stages=(source, tile, result), kernels=(kernel,))
    (fault,) = (finding for finding in tedd.check(huge) if finding.severity == "error")
    page = visit(tedd.draw(replace(tedd.load(LOWERED), kernels={"relu": huge})))
    assert page.texts("#findings .error b") == [f"{fault.code} in relu"]
    page.click("#findings .entry.error")
    assert page.texts("#breadcrumbs button") == ["main", "relu"]
    assert page.lit("selected") == {fault.ids[0]}


def test_the_selection_follows_an_op_into_its_layer(visit, tmp_path):
    path = tmp_path / "model.txt"
    path.write_text(
        "def @main(%x: Tensor[(1, 4), float32], %w: Tensor[(4, 4), float32],"
        " %b: Tensor[(4), float32]) {\n"
        "%0 = nn.dense(%x, %w, units=4);\n%1 = nn.bias_add(%0, %b);\n%2 = exp(%1);\nsqrt(%2)\n}"
    )
    graph = tedd.load(path)
    (layer,) = (node for node in graph.layers().nodes if node.kind == "layer")
    page = visit(tedd.draw(graph))
    page.pick(graph.find("exp").id)
    page.switch("layers")
    assert graph.layers().find("exp").id != graph.find("exp").id
    assert page.lit("selected") == {graph.layers().find("exp").id}
    page.switch("graph")
    page.pick(graph.find("bias_add").id)
    page.switch("layers")
    assert page.selected == layer.name
    page.switch("graph")
    assert page.selected == "dense"


def test_a_graph_diff_lists_its_changes(visit):
    texts = ROOT / "tests" / "cases" / "relay_text"
    diff = tedd.diff(texts / "plain.txt", texts / "fused.txt")
    page = visit(diff)
    assert page.texts("#changes .entry") == diff.text.replace("  # ", "").splitlines()
    page.click("#changes .entry")
    assert "Changes" in page.texts("#details dt")
    assert page.in_sight(".halo.selected")


@pytest.mark.tvm
def test_llama_is_small_and_its_repeat_opens(visit, tmp_path):
    from tests.cases.llama import llama

    page = visit(tedd.draw(llama(32), timeout=20))
    assert os.path.getsize(tmp_path / "page.html") < 5_000_000
    folded = page["#sheet .node"].count()
    assert folded < 100
    page.click('.opener[data-id^="Repeat"]')
    assert page.texts("#breadcrumbs button")[-1].endswith("32 blocks")
    assert page["#sheet .node"].count() > 2 * folded
    page.search("layers.31.down")
    assert page.texts("#breadcrumbs button")[-1] == "31 to 32 of 32 blocks"
    assert page.in_sight(".halo.selected")
