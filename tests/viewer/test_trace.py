"""The page of a trace, and what stands in for a picture that is left out."""

from dataclasses import replace

import pytest

import tedd
from tedd.base import limits
from tedd.model.trace import Failure, Source
from tedd.render.page import pictures
from tedd.render.page.documents import IndexEntry, index_page
from tedd.render.sheets import to_svg
from tests.cases import handmade
from tests.viewer.support import SCHEDULE


@pytest.fixture
def trace():
    """A pass that lowers a model, then a split."""
    from tvm import relax

    from tests.cases.tensorir import split_with_tail
    from tests.readers.test_relax import model

    module = model(relax.op.nn.relu, [(8,)])
    with tedd.Trace() as trace:
        relax.transform.LegalizeOps()(module)
        split_with_tail()
    del trace.steps[2:]
    return trace


@pytest.fixture
def layouts(monkeypatch):
    """The diagram of each layout that is made."""
    made = []

    def counted(diagram, *arguments, **options):
        made.append(diagram)
        return to_svg(diagram, *arguments, **options)

    monkeypatch.setattr(pictures, "to_svg", counted)
    return made


def idle(step, name, depth=0):
    return replace(step, name=name, kind="pass", before=step.after, depth=depth)


@pytest.mark.tvm
def test_arrows_step_and_each_step_tells_its_changes(visit, trace):
    page = visit(trace)
    assert page.texts("#step h3") == ["LegalizeOps"]
    assert page.texts("[aria-selected=true]") == ["code"]
    page.press("2", "1", "ArrowDown", "1")
    assert page.texts("#step h3") == ["split"]
    assert page.texts("#changes .entry") == [change.message for change in trace.steps[1].changes]
    assert f"{trace.steps[1].source}\n{trace.steps[1].source.text}" in page.texts("#step pre")
    assert any(text.startswith("Δ") for text in page.texts("#sheet text"))
    page.press("ArrowRight")
    assert page.fragment == "#step=1&view=tree"
    page.page.reload()
    page.settled().click("#changes .entry")
    assert all(key.startswith("after_") for key in page.lit("selected"))
    assert page.texts("#details h2") == ["Details · after"]
    assert page['.dim[data-id^="before_"]'].count() == 0
    page.press("ArrowLeft")
    assert page.texts("#steps [aria-current=true] .number") == ["0"]


@pytest.mark.tvm
def test_each_function_of_a_module_can_be_shown(visit, trace):
    page = visit(trace)
    assert page.texts("#functions option") == ["Δ main", "Δ relu"]
    page["#functions"].select_option("relu")
    assert "function=relu" in page.settled().fragment
    assert page.texts("#notice p") == ["relu: function added. "]
    assert "block compute:" in page.texts("#code code")


@pytest.mark.tvm
def test_idle_passes_are_hidden_until_asked_for(visit, trace):
    lower, split = trace.steps
    trace.steps = [lower, idle(lower, "Inner", 1), idle(lower, "Innermost", 2), split]
    page = visit(trace)
    assert page.texts("#steps li:visible .number") == ["0", "3"]
    page.press("ArrowDown")
    assert page.texts("#step h3") == ["split"]
    page.page.get_by_label("Hide 2 unchanged").uncheck()
    page.press("ArrowUp")
    assert page.texts("#step h3") == ["Innermost"]
    assert page["#changes"].is_hidden()
    indents = [name.bounding_box()["x"] for name in page["#steps .name"].all()]
    assert indents[3] == indents[0] < indents[1] < indents[2]


@pytest.mark.tvm
def test_it_opens_on_the_step_that_failed(visit):
    from tests.cases.tensorir import gpu_matmul

    schedule = gpu_matmul()
    block = getattr(schedule, "get_sblock", None) or schedule.get_block
    loop = schedule.get_loops(block("C"))[-1]
    with pytest.raises(Exception, match=r"ScheduleError|split"), tedd.Trace() as trace:
        _, loop = schedule.split(loop, [None, 8])
        schedule.split(loop, [3, 2])
    page = visit(trace)
    assert page.texts("#step h3") == ["split"]
    assert page.texts("#step .failure") == [trace.steps[-1].error]
    assert "schedule.split(loop, [3, 2])" in page["#step"].text_content()
    assert "block A_shared:" in page.texts("#code code")


@pytest.mark.tvm
def test_it_does_not_open_on_an_error_that_was_caught(visit, trace):
    trace.steps[1] = replace(trace.steps[1], error="it broke", handled=True)
    page = visit(trace)
    assert page.texts("#step h3") == ["LegalizeOps"]
    page.press("ArrowDown")
    assert page["#step .failure"].count() == page["#steps .error"].count() == 0
    assert "it broke" in page["#step"].text_content()


def test_it_shows_generated_code_and_how_the_block_ended(visit):
    trace = tedd.Trace()
    trace.add(SCHEDULE, "first")
    trace.steps.append(replace(idle(trace.steps[0], "codegen"), kind="codegen", code="a<b>\nc"))
    trace.failure = Failure("KeyError: 7", source=Source("build.py", 12))
    page = visit(trace)
    assert page.texts("#notice p") == ["The block ended at build.py:12, with KeyError: 7"]
    assert page.texts("#listing pre") == ["a<b>\nc"]


def test_an_empty_trace_says_so(visit):
    trace = tedd.Trace()
    trace.notes.append("Nothing was <b>recorded</b>.")
    page = visit(trace)
    assert page.texts("#notice p") == [*trace.notes, "This trace has no steps."]
    page.press("ArrowDown", "j", "Enter", "Escape", "f")


def test_a_picture_is_laid_out_and_stored_once(layouts):
    once, often = tedd.Trace(), tedd.Trace()
    once.add(SCHEDULE, "first")
    for number in range(20):
        often.add(SCHEDULE, f"copy {number}")
    size = len(often.html)
    assert len(layouts) == 3
    assert size < len(once.html) + 3000


@pytest.mark.tvm
def test_past_the_budget_the_code_stands_in_and_says_so(visit, trace, monkeypatch, layouts):
    monkeypatch.setattr(pictures, "BUDGET", 0.02)
    trace.steps[1] = replace(trace.steps[1], error="it broke")
    page = visit(trace, "#view=tree")
    assert len(layouts) == 1
    assert page["#sheet svg"].is_visible()
    page.press("2")
    assert "The picture is left out" in page["#notice"].text_content()
    assert page.texts("[aria-selected=true]") == ["itervars"]
    assert "for i_0 in range(3):" in page.texts("#code .added code")
    assert page["#download"].is_disabled()


def test_after_a_timeout_the_text_form_can_be_explored(visit, layouts, tmp_path):
    nodes = "".join(f"%{n + 1} = add(%{n}, %x);\n" for n in range(300))
    text = f"def @main(%x: Tensor[(2), float32]) {{\n%0 = exp(%x);\n{nodes}sqrt(%300)\n}}"
    (tmp_path / "chain.txt").write_text(text)
    figure = tedd.draw(tmp_path / "chain.txt", fold=False, timeout=0.001)
    page = visit(figure)
    assert len(layouts) == 1
    assert "layout took more than 0.001 s" in page["#notice"].text_content()
    assert page.texts("#listing pre") == figure.text.splitlines()
    page["#search"].fill("sqrt")
    assert page.in_sight("#listing .selected")
    page.click("#listing .producer")
    assert page.selected.startswith("add")


def test_the_index_links_to_its_pages(tab, tmp_path):
    name = "javascript:<b>a #1?.html"
    tedd.draw(SCHEDULE).save(tmp_path / name)
    entries = [
        IndexEntry("<b>good", name, "3 stages", None),
        IndexEntry("bad", None, "", "<i>cut off"),
    ]
    (tmp_path / "index.html").write_text(index_page("dumps", entries), encoding="utf-8")
    tab.goto((tmp_path / "index.html").as_uri())
    assert tab.locator("li").all_text_contents() == ["<b>good3 stages", "bad <i>cut off"]
    tab.get_by_role("link").click()
    tab.locator("#sheet svg").wait_for()
    assert tab.title() == "Schedule · tedd"


@pytest.mark.tvm
def test_with_no_time_for_pictures_every_function_at_every_step_has_its_code(visit, monkeypatch):
    import tvm

    from tests.cases.dlight import fallback

    monkeypatch.setattr(pictures, "BUDGET", 0)
    module = fallback().mod
    with tedd.Trace() as trace:
        (getattr(tvm, "compile", None) or tvm.build)(module, target="opencl")
    kept = ("FlattenBuffer", "SplitHostDevice")
    trace.steps[:] = [s for s in trace.steps if s.name.endswith(kept) or s.arguments == "opencl"]
    page = visit(trace, "#view=tree")
    counted = []
    for number, step in enumerate(trace.steps):
        page.click(f"#steps li:nth-child({number + 1}) button")
        for name in step.functions:
            if len(step.functions) > 1:
                page["#functions"].select_option(name)
            assert page.settled()["#code .line"].count() > 3
            is_diff = name in step.changed_functions and name in step.functions_before
            assert bool(page["#code .line:is(.added, .removed)"].count()) == is_diff
        counted.append("sector" in page["#code"].text_content())
    assert counted == [False, False, True]


@pytest.mark.tvm
def test_a_function_past_the_limits_shows_its_script(visit, trace, monkeypatch):
    monkeypatch.setattr(limits, "NESTING", 0)
    page = visit(trace, "#step=0&function=relu")
    assert "levels deep" in page["#notice"].text_content()
    assert "    for i0 in range(" in page["#listing"].text_content()


def test_steps_share_the_lines_and_details_that_they_have_in_common(monkeypatch):
    monkeypatch.setattr(pictures, "BUDGET", 0)
    sizes = []
    for count in (0, 1, 7):
        trace = tedd.Trace()
        for length in range(300, 300 + count):
            trace.add(handmade.chain(length), "longer")
        sizes.append(len(trace.html))
    assert (sizes[2] - sizes[1]) / 6 < (sizes[1] - sizes[0]) / 5
