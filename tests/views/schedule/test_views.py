import re

import pytest

import tedd
from tests.cases import handmade
from tests.pictures import edges, shown_text

VIEWS = ("tree", "itervars", "dataflow")


def test_the_tree_as_text_is_the_loop_nest():
    assert tedd.draw(handmade.schedule()).text.splitlines() == [
        "input A: float32[100]",
        "stage C:  # float32[100] · 400 B",
        "^ note: 4 × 32 overshoots i (100): a guard masks the rest",
        "  for i.outer in range(4):",
        "    stage B:  # float32[32] of [100] · 128 B",
        "      for b in range(32):",
        "        B[b] = A[b] + 1.0",
        "    for i.inner in range(32):  # tail 4",
        "      C[i] = B[i] * 2.0",
    ]


def test_the_other_views_as_text():
    itervars, dataflow = (tedd.draw(handmade.schedule(), view).text for view in VIEWS[1:])
    assert "i (100) -> i.outer (4), i.inner (32)  # split factor=32 · tail 4" in itervars
    assert "C:\n  reads B\n  writes C: float32[100] · 400 B" in dataflow


def test_edges():
    tree, itervars, dataflow = (edges(tedd.draw(handmade.schedule(), v).dot) for v in VIEWS)
    assert set(tree) == {"Stage_0 -> ROOT", "Stage_1 -> Stage_2:IterVar_2_1", "Stage_2 -> ROOT"}
    assert "Split_Relation_2_0:Inner -> IterVar_2_2:itervar" in itervars
    assert {"Stage_0:O_0 -> Tensor_0_0", "Tensor_0_0 -> Stage_1:I_0"} <= set(dataflow)


@pytest.mark.tvm
def test_arrows_to_different_loops_of_one_box_can_be_told_apart():
    from tests.cases.dlight import matmul

    figure = tedd.draw(matmul())
    arrows = set(re.findall(r'-> (\w+:\w+) \[color="(#\w+)"', figure.dot))
    assert len(arrows) == len({loop for loop, _ in arrows}) == len({c for _, c in arrows}) == 2
    assert "rankdir=RL" in figure.dot


@pytest.mark.tvm
@pytest.mark.parametrize("view", VIEWS[:2])
def test_the_legend_has_both_names_of_the_kinds_in_use(view):
    from tests.cases.tensorir import gpu_matmul

    words = shown_text(tedd.draw(gpu_matmul(), view).svg, "legend")
    assert words == ["spatial", "kDataPar", "thread", "kThreadIndex", "reduce", "kCommReduce"]


def test_a_split_shows_its_factor_and_tail():
    svg = tedd.draw(handmade.schedule(), "itervars").svg
    assert "split factor=32 · tail 4" in shown_text(svg, "Split_Relation_2_0")


@pytest.mark.parametrize(("view", "count"), [("tree", 3), ("itervars", 1), ("dataflow", 3)])
def test_focus(view, count):
    figure = tedd.draw(handmade.chain(9), view, "S5")
    assert f"Around S5: {count} of 10 stages" in figure.text
    assert "Stage_5" in figure.dot
    assert "Stage_8" not in figure.dot


def test_bad_view_and_focus():
    with pytest.raises(tedd.TeddError, match="'tree', 'itervars', 'dataflow'"):
        tedd.draw(handmade.schedule(), "layers")
    with pytest.raises(tedd.TeddError, match=r"no stage is called 'S55'.*S5"):
        tedd.draw(handmade.chain(9), focus="S55")


@pytest.mark.parametrize("view", VIEWS)
def test_a_long_nest_needs_no_recursion(view):
    figure = tedd.draw(handmade.chain(3_000, nested=True), view)
    assert "Stage_3000" in figure.dot
    assert "S1:" in figure.text
