"""Diffs of files, sites, dimmed text and the arrow keys."""

import pytest

import tedd
from tests.cases.stacks import stack
from tests.cases.tangles import experts
from tests.viewer.support import SCHEDULE, Visit
from tests.viewer.test_display import run

LEAST_CONTRAST = """() => {
  const parts = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map(Number);
  const mixed = (over, under, share) => over.map((c, n) => c * share + under[n] * (1 - share));
  const linear = (c) => (c <= 10 ? c / 3295 : ((c / 255 + 0.055) / 1.055) ** 2.4);
  const shares = [0.2126, 0.7152, 0.0722];
  const light = (rgb) => rgb.reduce((sum, c, n) => sum + linear(c) * shares[n], 0.05);
  const paper = parts(getComputedStyle(document.body).backgroundColor);
  const ratios = [...document.querySelectorAll(".dim text")].map((text) => {
    const { x, y, width, height } = text.getBoundingClientRect();
    const shapes = document.elementsFromPoint(x + width / 2, y + height / 2).reverse();
    const behind = shapes
      .filter((each) => each.matches("#sheet :is(path, polygon, ellipse)"))
      .map((each) => getComputedStyle(each))
      .filter(({ fill }) => fill !== "none")
      .reduce((under, { fill, fillOpacity }) => mixed(parts(fill), under, fillOpacity), paper);
    const share = getComputedStyle(text.closest(".dim")).opacity;
    const [a, b] = [light(mixed(parts(getComputedStyle(text).fill), behind, share)), light(behind)];
    return Math.max(a / b, b / a);
  });
  return [ratios.length, Math.min(...ratios)];
}"""


@pytest.fixture
def files(tmp_path):
    paths = [tmp_path / folder / "model.txt" for folder in ("old", "new")]
    for path, text in zip(paths, (experts(30), experts(30).replace("relu", "gelu")), strict=True):
        path.parent.mkdir()
        path.write_text(text)
    return paths


def test_a_diff_opens_with_both_sides_in_view_under_their_files(visit, files):
    titles = ["Before: old/model.txt", "After: new/model.txt"]
    page = visit(tedd.diff(*files))
    assert page.texts("h1") == ["old/model.txt → new/model.txt"]
    assert page.texts("#sides b:visible") == titles
    stage = page["#stage"].bounding_box()
    assert page.picture["x"] >= stage["x"] and page.picture["width"] <= stage["width"]
    page.switch("code")
    assert page.texts("#code .titles b") == titles


def test_a_sites_pages_lead_back_to_its_index(tab, tmp_path, files):
    folders = [str(path.parent) for path in files]
    run(["-m", "tedd", "diff", *folders, "-o", str(tmp_path / "site")], tmp_path)
    index = (tmp_path / "site" / "index.html").as_uri()
    tab.goto(index)
    tab.get_by_role("link").click()
    assert Visit(tab).settled().texts("h1") == ["old/model.txt → new/model.txt"]
    tab.get_by_role("link", name="Index").click()
    tab.wait_for_url(index)
    assert 'id="index"' not in tedd.diff(*files).html


@pytest.mark.parametrize("keys", ["f", "ft"])
def test_dimmed_text_can_be_read_in_both_themes(visit, tmp_path, keys):
    (tmp_path / "model.txt").write_text(stack(2))
    for subject, key in ((SCHEDULE, "Stage_0"), (tmp_path / "model.txt", "Node_0")):
        page = visit(tedd.draw(subject))
        page.press(*keys)
        page.pick(key)
        count, least = page.page.evaluate(LEAST_CONTRAST)
        assert count > 5 and least >= 4.5


def test_arrows_act_on_what_has_the_focus(visit, tmp_path):
    trace = tedd.Trace()
    for layers in (20, 21, 22):
        (tmp_path / "model.txt").write_text(stack(layers))
        trace.add(tedd.load(tmp_path / "model.txt"), f"{layers} layers")
    page = visit(trace, "#step=0&view=code")

    def step():
        return page["#step h3"].text_content()

    page.click("#code .line")
    page.press("ArrowDown")
    assert (step(), page["#code"].evaluate("code => code.scrollTop")) == ("20 layers", 80)
    page.switch("layers")
    page.press("ArrowLeft")
    assert (step(), page.texts("[aria-selected=true]")) == ("20 layers", ["graph"])
    page["#canvas"].focus()
    top = page.picture["y"]
    page.press("ArrowDown")
    assert (step(), page.picture["y"]) == ("20 layers", pytest.approx(top - 80))
    page.press("]")
    assert step() == "21 layers"
    page.click("#steps [aria-current=true]")
    page.press("ArrowDown")
    assert step() == "22 layers"
    page["#changes .entry"].first.focus()
    page.press("ArrowDown")
    assert step() == "22 layers"
    assert page["#changes .entry"].nth(1).evaluate("entry => entry === document.activeElement")
