"""The code view in the page, and the names that lead to blocks and buffers."""

import pytest

import tedd
from tests.cases import handmade
from tests.viewer.support import SAVED

pytestmark = pytest.mark.tvm


@pytest.fixture(scope="module")
def figure():
    from tests.cases.dlight import matmul

    return tedd.draw(matmul(), "code")


def line(text):
    return f'#code .line:has(code:has-text("{text}"))'


def test_loops_fold_and_open_their_way_to_a_selection(visit, figure):
    page = visit(figure)
    shown = page["#code .line:visible"].count()
    page.click(line("for ax3_0 in") + " .fold")
    assert page[line("block C_update")].is_hidden()
    assert page[line("block C_init")].is_visible()
    hidden = shown - page["#code .line:visible"].count()
    assert page.texts("#code .folded") == [f"… {hidden} lines"]
    assert page["#code .folded .sign.note"].count() == 1
    assert page.selected is None
    page["#search"].fill("C_update")
    assert page.in_sight(line("block C_update"))
    page.press("Escape", "z")
    assert page.texts("#code .folded") == ["… 4 lines"]


def test_the_selection_is_shared_with_the_pictures(visit, figure):
    page = visit(figure)
    page.click(line("for ax3_1 in"))
    key = page[line("for ax3_1 in")].get_attribute("data-id")
    page.switch("tree")
    assert (page.selected, page.lit("selected")) == ("ax3_1", {key})
    page.press("f")
    page.pick("Stage_4")
    page.switch("code")
    assert page.texts("#code .selected code")[0] == "block B_reindex_shared:"
    assert page.texts("#code .producer code") == ["input B: float32[128, 64]"]
    assert page.in_sight("#code .selected")


def test_a_buffers_name_leads_to_the_buffer(visit, figure):
    """The block that is called C_reindex_pad_local only reads the buffer of that name."""
    name = "C_reindex_pad_local"
    page = visit(figure)
    page.click(f'{line("+ A_reindex_pad_shared")} span:text-is("{name}")')
    assert page.fragment.endswith("select=Tensor_2_0")
    assert page.texts("#details .producer button") == ["C_init", "C_update"]
    assert page["#code span.selected"].count() == 5
    page.switch("tree")
    for way in (f'#details pre button:text-is("{name}")', f'.buffer button:text-is("{name}")'):
        page.press("f")
        page.pick("Stage_6")
        page.click(way)
        assert page.fragment.endswith("select=Tensor_2_0")
    page.press("Escape")
    page["#search"].fill(name)
    assert page.fragment.endswith("select=Tensor_2_0")
    page.press("Enter")
    assert page.fragment.endswith("select=Stage_6")


def test_lineage_chips_name_their_block(visit, figure):
    page = visit(figure)
    page.click(line("for blockIdx.x in"))
    chips = page.texts("#details .lineage button")
    assert {"v1 in C_init", "v1 in C_update"} <= set(chips)
    assert len(set(chips)) == len(chips)


def test_words_and_margins_stand_out_in_both_themes(visit, figure):
    def lightness(selector, style):
        colour = page[selector].first.evaluate(f"element => getComputedStyle(element).{style}")
        return sum(map(int, colour[4:-1].split(","))) / 765

    page = visit(figure)
    for _ in ("light", "dark"):
        paper = lightness("body", "backgroundColor")
        for part in (".word-keyword", ".word-thread", ".word-value", ".margin", ".margin b"):
            assert abs(lightness(f"#code {part}", "color") - paper) > 0.45, part
        page.click("#theme")


def test_a_diff_is_side_by_side_with_its_lines_marked(visit):
    from tests.cases.tensorir import split_with_tail

    seen = []
    after = split_with_tail(seen)
    page = visit(tedd.diff(seen[0], after, "code"))
    old, new = (page[line(text)].bounding_box() for text in ("for i in", "for i_0 in"))
    assert old["y"] == new["y"] and old["x"] + old["width"] <= new["x"] + 1
    assert "for i in range(10):" in page.texts("#code .line.removed code")
    assert "for i_1 in vectorized(4):" in page.texts("#code .line.added code")
    assert "".join(page.texts(line("for i_0 in") + " .stressed")) == "i_0 in range(3"
    assert page[line("input A") + ":is(.added, .removed)"].count() == 0
    page.click("#changes .entry")
    assert page.texts("#details h2") == ["Details · after"]
    assert "split" in page.texts("#details pre")[0]


def test_what_did_not_change_folds_away(visit):
    page = visit(tedd.diff(handmade.chain(40), handmade.chain(41), "code"))
    assert page[line("stage S20:")].first.is_hidden()
    assert page.in_sight("#code .line.added")
    page.click("#code .far")
    assert page[line("stage S20:")].first.is_visible()


@pytest.mark.parametrize(("target", "start"), [("opencl", "__kernel void"), ("llvm", "define ")])
def test_generated_code_stands_beside_its_kernel(visit, monkeypatch, target, start):
    import tvm

    from tedd.render.page import pictures
    from tests.cases import dlight, tensorir

    monkeypatch.setattr(pictures, "BUDGET", 0)
    schedule = dlight.fallback() if target == "opencl" else tensorir.split_with_tail()
    with tedd.Trace() as trace:
        (getattr(tvm, "compile", None) or tvm.build)(schedule.mod, target=target)
    trace.steps[:] = [step for step in trace.steps if step.code and start in step.code][:1]
    page = visit(trace)
    assert len(trace.steps[0].functions) == (2 if target == "opencl" else 1)
    for name in trace.steps[0].functions:
        page["#functions"].select_option(name)
        head = page.settled().texts("#generated code")[0]
        assert head.startswith(start) and f"{name}(" in head
        assert page["#code"].bounding_box()["x"] < page["#generated"].bounding_box()["x"]
    page["#functions"].select_option("generated code")
    assert page.settled()["#beside"].is_hidden()


def test_an_op_opens_the_code_of_its_kernel(visit):
    page = visit(tedd.draw(SAVED / "relax_graph.json", "code"))
    page.click("#code .opener")
    assert page.texts("#breadcrumbs button") == ["main", "relu"]
    assert "block compute:" in page.texts("#code code")


def test_names_stay_text(visit):
    name = '"><img src=x onerror=alert(1)>'
    page = visit(tedd.draw(handmade.schedule(name), "code"))
    assert f"stage {name}:" in page.texts("#code code")
    assert page["img"].count() == 0
