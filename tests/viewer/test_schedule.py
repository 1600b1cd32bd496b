"""The page of a schedule, and all that is the same on every page."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import tedd
from tests.cases import handmade
from tests.pictures import shown_text
from tests.viewer.support import SCHEDULE


@pytest.fixture(scope="module")
def figure():
    return tedd.draw(SCHEDULE)


def loop_id(name):
    stage = tedd.load(SCHEDULE).stages[2]
    return f"IterVar_2_{[loop.name for loop in stage.itervars].index(name)}"


def test_drag_pans_and_selects_nothing(visit, figure):
    page = visit(figure)
    before, node = page.picture, page['[data-id="Stage_2"]'].bounding_box()
    page.page.mouse.move(node["x"] + 9, node["y"] + 9)
    page.page.mouse.down()
    page.page.mouse.move(node["x"] + 109, node["y"] + 59, steps=3)
    page.page.mouse.up()
    moved = (page.picture["x"] - before["x"], page.picture["y"] - before["y"])
    assert moved == pytest.approx((100, 50), abs=1)
    assert page.selected is None
    page.press("ArrowRight")
    assert page.picture["x"] < before["x"] + 100


def test_wheel_zooms_around_the_pointer_and_fit_undoes_it(visit, figure):
    page = visit(figure)
    before = page.picture
    x, y = round(before["x"]), round(before["y"])
    page.page.mouse.move(x, y)
    page.page.mouse.wheel(0, -400)
    page["#scale:not(:text-is('100%'))"].wait_for()
    assert page.picture["width"] > before["width"] * 1.3
    assert (page.picture["x"], page.picture["y"]) == pytest.approx((x, y), abs=2)
    page.click("#fit")
    assert page.picture == before


def test_buttons_and_keys_zoom(visit, figure):
    page = visit(figure)
    page.press("0", "+")
    assert page.texts("#scale") == ["125%"]
    page.click("#zoom-out")
    page.press("-")
    assert page.texts("#scale") == ["80%"]
    page.press(*"++++++")
    assert not page.in_sight("#sheet svg")
    page.press("f")
    assert page.in_sight("#sheet svg")


def test_a_stage_shows_its_details_and_lights_its_neighbours(visit, figure):
    page = visit(figure)
    page.pick("Stage_1")
    assert page.selected == "B"
    assert "B[i] = A[i] * 2.0" in page.texts("#details pre")
    assert page.lit("selected") == {"Stage_1"}
    assert (page.lit("producer"), page.lit("consumer")) == ({"Stage_0"}, {"Stage_2"})
    assert page.lit("lineage") == {loop_id("i.outer")}
    page.click("#details .consumer button")
    assert page.selected == "C"
    page["#canvas"].click(position={"x": 5, "y": 5})
    assert (page.selected, page.lit("selected")) == (None, set())


def test_a_loop_stays_selected_across_views(visit, figure):
    page = visit(figure)
    page.pick(loop_id("i.inner"))
    assert "min 0, extent 64" in page.texts("#details pre")
    page.switch("itervars")
    assert page.lit("selected") == {loop_id("i.inner")}
    assert loop_id("i") in page.lit("lineage")
    page.press("3")
    assert page.texts("[aria-selected=true]") == ["dataflow"]
    assert (page.selected, page.lit("selected")) == ("i.inner", {"Stage_2"})
    assert "Not drawn in this view." in page.texts("#details p")


def test_it_opens_on_the_view_that_was_drawn(visit):
    page = visit(tedd.draw(SCHEDULE, "dataflow"))
    assert page.texts("#tabs button") == ["tree", "itervars", "dataflow", "code", "memory"]
    assert page.texts("[aria-selected=true]") == ["dataflow"]


def test_search_goes_round_its_matches(visit, figure):
    page = visit(figure)
    page.press("/", *"i.")
    assert (page.selected, page.texts("#count")) == ("i.outer", ["1 of 2"])
    assert page.lit("match") == {loop_id("i.outer"), loop_id("i.inner")}
    page.press("Enter")
    assert page.selected == "i.inner"
    page.click("#next")
    assert page.selected == "i.outer"
    page.click("#previous")
    assert page.texts("#count") == ["2 of 2"]
    page["#search"].fill("nothing like it")
    assert page.texts("#count") == ["None here"]
    page.press("Escape")
    assert (page.texts("#count"), page.lit("match")) == ([""], set())


def test_the_keyboard_alone_reaches_every_stage(visit, figure):
    page = visit(figure)
    page.press("j", "j")
    assert page.selected == "B"
    page.press("k", "k")
    assert page.selected == "i.inner"
    page.press("Escape", "p")
    assert page["#panel"].is_hidden()


def test_a_picture_tiled_from_sheets_is_lit_in_the_right_place(visit):
    schedule = tedd.load(SCHEDULE)
    wide = replace(schedule, stages=schedule.stages + schedule.stages[:1] * 210)
    page = visit(tedd.draw(wide), "#select=Stage_212")
    assert page["#sheet .graph"].count() == 2
    halo, node = page[".halo.selected"].bounding_box(), page['[data-id="Stage_212"]'].bounding_box()
    assert halo == pytest.approx(node, abs=12)
    assert page.in_sight(".halo.selected")


def test_the_fragment_holds_the_place(visit, figure):
    page = visit(figure)
    page.switch("dataflow")
    page.pick("Tensor_1_0")
    assert page.fragment == "#view=dataflow&select=Tensor_1_0"
    page.page.reload()
    assert page.settled().lit("selected") == {"Tensor_1_0"}
    page.page.evaluate("location.hash = 'view=tree&select=Stage_0'")
    page['.halo.selected[data-for="Stage_0"]'].wait_for()


def test_a_stale_fragment_gives_the_nearest_place(visit, figure):
    page = visit(figure, "#step=x&function=%&open=a.constructor&view=__proto__&select=toString")
    assert page.fragment == "#view=tree"


def test_the_download_is_the_plain_picture(visit, figure):
    page = visit(figure, "#select=Stage_1")
    with page.page.expect_download() as waiting:
        page.click("#download")
    assert waiting.value.suggested_filename == "tree.svg"
    svg = Path(waiting.value.path()).read_text(encoding="utf-8")
    assert shown_text(svg) == shown_text(figure.svg)
    assert "halo" not in svg and "href" not in svg


def test_the_theme_follows_the_system_and_the_button(tab, visit, figure):
    def is_light(selector, style):
        colour = page[selector].first.evaluate(f"element => getComputedStyle(element).{style}")
        return sum(map(int, colour[4:-1].split(","))) > 384

    tab.emulate_media(color_scheme="dark")
    page = visit(figure)
    for light in (False, True):
        assert is_light("body", "backgroundColor") == light
        assert is_light('[data-id="Stage_0"] path', "fill") == light
        assert is_light('[data-id="Stage_0"] text', "fill") != light
        page.click("#theme")


@pytest.mark.parametrize("width", [1280, 800, 420])
def test_it_fits_the_window(tab, visit, figure, width):
    tab.set_viewport_size({"width": width, "height": 720})
    page = visit(figure, "#select=Stage_2")
    sizes = "[document.documentElement.scrollWidth, document.documentElement.scrollHeight]"
    assert tab.evaluate(sizes) == [width, 720]
    assert page["#canvas"].bounding_box()["width"] > width / 2


@pytest.mark.tvm
def test_a_finding_jumps_to_the_fault(visit):
    from tvm.target import Target

    from tests.cases.tensorir import gpu_matmul

    schedule = gpu_matmul()
    target = Target({"kind": "cuda", "arch": "sm_80", "max_shared_memory_per_block": 512})
    figure = tedd.draw(schedule, target=target)
    (fault,) = (f for f in tedd.check(schedule, target) if f.severity == "error")
    page = visit(figure)
    page.press(*["ArrowUp"] * 12)
    assert not page.in_sight(f'[data-id="{fault.ids[0]}"]')
    assert fault.message in page["#findings .error"].first.text_content()
    page.click("#findings .entry.error")
    assert page.lit("selected") == {fault.ids[0]}
    assert page.in_sight(f'[data-id="{fault.ids[0]}"]')
    assert f"{fault.code} (error)" in page.texts("#details pre")


@pytest.mark.parametrize(
    "name",
    [
        "</script><script>alert(1)</script>",
        '"><img src=x onerror=alert(1)>',
        "<!-- $packs --> &amp; \\N </noscript></title>",
        '<a id="x" href="#y"> 权重',
    ],
)
def test_names_stay_text(visit, name):
    schedule = tedd.load(SCHEDULE)
    stages = (replace(schedule.stages[0], name=name), *schedule.stages[1:])
    page = visit(tedd.draw(replace(schedule, stages=stages, function=name)))
    page.pick("Stage_0")
    assert page.selected == name
    assert page.texts('[data-id="Stage_0"] text')[0] == name
    assert page.texts("h1") == [name]
    assert (page["script"].count(), page["img, a"].count()) == (2, 0)


def test_control_characters_are_shown_as_escapes(visit):
    schedule = tedd.load(SCHEDULE)
    stages = (replace(schedule.stages[0], name="a\0\u202e\ud800b"), *schedule.stages[1:])
    page = visit(tedd.draw(replace(schedule, stages=stages)), "#select=Stage_0")
    assert page.selected == r"a\x00\u202e\ud800b"


def test_the_policy_refuses_other_scripts_and_every_request(context, figure, tmp_path):
    (tmp_path / "other.js").write_text("window.ran = true")
    extra = '<script>window.ran = true</script><script src="other.js"></script></body>'
    path = tmp_path / "page.html"
    path.write_text(figure.html.replace("</body>", extra), encoding="utf-8")
    with context.new_page() as tab:
        tab.goto(path.as_uri())
        assert tab.evaluate("window.ran") is None
    assert "default-src 'none'" in figure.html


def test_without_scripts_it_shows_the_text(browser, figure):
    with browser.new_context(java_script_enabled=False) as context:
        tab = context.new_page()
        tab.set_content(figure.html)
        assert tab.locator("noscript pre").inner_text() == figure.text


def test_another_process_writes_the_same_bytes(figure, tmp_path):
    code = "import sys, tedd; tedd.draw(tedd.load(sys.argv[1])).save(sys.argv[2])"
    subprocess.run([sys.executable, "-c", code, SCHEDULE, tmp_path / "page.html"], check=True)
    assert (tmp_path / "page.html").read_bytes() == figure.html.encode()


def test_a_name_in_a_change_is_not_taken_for_a_remark(visit):
    page = visit(tedd.diff(handmade.schedule(), handmade.schedule(name="a  # b")))
    assert any("# b" in text for text in page.texts("#changes button"))
    assert page.texts("#changes small") == []
