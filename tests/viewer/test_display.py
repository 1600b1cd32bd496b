"""Figures and traces in a real Jupyter kernel, in terminal IPython, and in a plain script."""

import os
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

import nbformat
import pytest
from nbclient import NotebookClient

import tedd
from tests.pictures import shown_text, svg_size
from tests.support import ROOT
from tests.viewer.support import SAVED, SCHEDULE, Visit

START = f"import tedd; s = tedd.load({str(SCHEDULE)!r})\n"
CELLS = {
    "bare": START + "tedd.draw(s)",
    "show_svg": "tedd.viz_dataflow_graph(s, show_svg=True)",
    "diff": "tedd.diff(s, s)",
    "wide": (
        "from tests.cases.tangles import experts; from tests.texts import relay_graph\n"
        "tedd.draw(relay_graph(experts(40)))"
    ),
    "explore": "tedd.draw(s).explore()",
    "trace": f"t = tedd.Trace(); t.add(tedd.load({str(SAVED / 'relax_graph.json')!r}), 'model'); t",
    "progress": (
        "import time\n"
        "from tedd.base import progress\n"
        "progress.PATIENCE = 0\n"
        "with progress.progress('Working'): time.sleep(0.3)\n"
        "progress.PATIENCE = 60"
    ),
    "no_layout": (
        "import dataclasses\n"
        "big = dataclasses.replace(s, stages=s.stages + s.stages[:1] * 500)\n"
        "tedd.draw(big, timeout=0.001)"
    ),
}


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    """Each cell's outputs. An error in any cell fails here."""
    cells = [nbformat.v4.new_code_cell(code) for code in CELLS.values()]
    folder = tmp_path_factory.mktemp("kernel")
    client = NotebookClient(
        nbformat.v4.new_notebook(cells=cells), kernel_name="python3", timeout=120
    )
    client.km = client.create_kernel_manager()
    # This interpreter, whichever kernels the machine has registered.
    client.km.kernel_spec.argv[0] = sys.executable
    notebook = client.execute(
        env={**os.environ, "IPYTHONDIR": str(folder), "PYTHONPATH": str(ROOT)}
    )
    return {name: cell.outputs for name, cell in zip(CELLS, notebook.cells, strict=True)}


@pytest.fixture
def notebook(tab, tmp_path):
    """Put outputs on a page, as a notebook does."""

    def show(*markup):
        path = tmp_path / "notebook.html"
        path.write_text(f"<!doctype html><meta charset=utf-8>{''.join(markup)}", encoding="utf-8")
        tab.goto(path.as_uri())
        return [Visit(frame) for frame in tab.main_frame.child_frames]

    return show


@pytest.mark.parametrize(("cell", "word"), [("bare", "ROOT"), ("show_svg", "B"), ("diff", "After")])
def test_a_figure_is_inline_svg_scaled_to_the_cell(outputs, notebook, tab, cell, word):
    (output,) = outputs[cell]
    assert set(output.data) == {"image/svg+xml", "text/plain"}
    svg = output.data["image/svg+xml"]
    assert word in shown_text(svg)
    notebook(f'<div style="width: 120px">{svg}</div>', f"<div>{svg}</div>")
    narrow, wide = (each.bounding_box() for each in tab.locator("svg").all())
    assert narrow["width"] == 120 < wide["width"]
    assert narrow["height"] / 120 == pytest.approx(wide["height"] / wide["width"], rel=0.02)


def test_as_an_image_a_wide_picture_fits_its_cell_and_a_small_one_keeps_its_size(
    outputs, notebook, tab
):
    """That is how JupyterLab shows it."""
    sources = (quote(outputs[cell][0].data["image/svg+xml"]) for cell in ("wide", "show_svg"))
    notebook(
        *(f'<div style="width: 800px"><img src="data:image/svg+xml,{s}"></div>' for s in sources)
    )
    wide, small = (each.bounding_box() for each in tab.locator("img").all())
    assert round(wide["width"]) == 800 > wide["height"] > 50
    assert small["width"] == pytest.approx(
        svg_size(tedd.draw(SCHEDULE, "dataflow").svg)[0] * 4 / 3, abs=2
    )


def test_a_frame_leaves_its_text_where_frames_and_styles_are_removed(outputs, notebook, tab):
    """As JupyterLab removes them from a notebook that is not trusted."""
    markup = outputs["explore"][0].data["text/html"]
    notebook(markup)[0].settled()
    assert not tab.inner_text("body").strip()
    tab.evaluate("document.querySelectorAll('iframe, style').forEach((each) => each.remove())")
    assert tedd.draw(SCHEDULE).text in tab.inner_text("body")


def test_a_failed_layout_shows_its_error_and_the_text(outputs):
    error, result = outputs["no_layout"]
    assert error.name == "stderr" and "layout took more than 0.001 s" in error.text
    assert list(result.data) == ["text/plain"]
    assert "for i.outer in range(16)" in result.data["text/plain"]


def test_frames_disturb_neither_each_other_nor_the_notebook(outputs, notebook, tab):
    (explored,), (trace,) = outputs["explore"], outputs["trace"]
    markup = [output.data["text/html"] for output in (explored, explored, trace)]
    first, second, steps = notebook(*markup)
    address, history = tab.url, tab.evaluate("history.length")
    first.settled().pick("Stage_1")
    first.switch("itervars")
    steps.page.frame_element().scroll_into_view_if_needed()
    steps.settled().click(".opener")
    assert len(steps.texts("#breadcrumbs button")) == 2
    assert (first.selected, second.settled().selected) == ("B", None)
    assert second.texts("[aria-selected=true]") == ["tree"]
    assert (tab.url, tab.evaluate("history.length")) == (address, history)
    assert first.page.evaluate("origin") == "null"
    first.page.frame_element().scroll_into_view_if_needed()
    with tab.expect_download() as waiting:
        first.click("#download")
    assert waiting.value.suggested_filename == "itervars.svg"


def test_a_frame_that_loads_hidden_fits_its_picture_once_shown(outputs, notebook, tab):
    (frame,) = notebook(f"<div hidden>{outputs['explore'][0].data['text/html']}</div>")
    tab.evaluate("document.querySelector('div').hidden = false")
    assert frame.settled().in_sight("#sheet svg")
    assert frame.picture["width"] > 200


def run(arguments, folder, **environment):
    desktop = ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")
    inherited = {name: value for name, value in os.environ.items() if name not in desktop}
    result = subprocess.run(
        [sys.executable, *arguments],
        env={**inherited, "TMPDIR": str(folder), "IPYTHONDIR": str(folder), **environment},
        capture_output=True,
        encoding="utf-8",
    )
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def saved_file(output):
    return Path(re.search("is in (.*)", output)[1])


def test_show_svg_in_a_script_prints_the_text_and_saves_the_picture(tmp_path):
    output = run(["-c", START + "tedd.viz_schedule_tree(s, show_svg=True)"], tmp_path)
    assert output.startswith(tedd.draw(SCHEDULE).text)
    assert "ROOT" in shown_text(saved_file(output).read_text(encoding="utf-8"))


def test_terminal_ipython_shows_the_text_and_lays_nothing_out(tmp_path):
    code = START + "import sys; display(tedd.draw(s)); print('tedd.render.engine' in sys.modules)"
    output = run(["-m", "IPython", "--colors=nocolor", "-c", code], tmp_path)
    assert f"{tedd.draw(SCHEDULE).text}\nFalse" in output


def test_explore_in_a_script_saves_the_page_and_opens_the_browser(tmp_path):
    browser = tmp_path / "browser"
    browser.write_text('#!/bin/sh\necho "opened $1"\n')
    browser.chmod(0o755)
    output = run(["-c", START + "tedd.draw(s).explore()"], tmp_path, BROWSER=str(browser))
    assert saved_file(output).read_text(encoding="utf-8") == tedd.draw(SCHEDULE).html
    assert f"opened {saved_file(output).as_uri()}" in output


def test_explore_with_no_desktop_prints_the_path(tmp_path):
    code = START + "import sys; sys.platform = 'linux'; tedd.draw(s).explore()"
    output = run(["-c", code + "; print('webbrowser' in sys.modules)"], tmp_path)
    assert saved_file(output).exists()
    assert output.endswith("False\n")


def test_progress_is_shown_in_its_cell_and_then_wiped(outputs):
    (output,) = outputs["progress"]
    assert (output.output_type, output.data) == ("display_data", {"text/plain": ""})
