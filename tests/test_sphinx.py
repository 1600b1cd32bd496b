"""The image scraper, in a real gallery that has only the one line of configuration."""

import re
import subprocess
import sys

import pytest

from tests.pictures import shown_text
from tests.support import ROOT

CONF = """
extensions = ["sphinx_gallery.gen_gallery"]
exclude_patterns = ["examples"]
sphinx_gallery_conf = {
    "examples_dirs": "examples",
    "gallery_dirs": "built",
    "reset_modules": (),  # By default, sphinx-gallery imports Matplotlib to reset it.
    "image_scrapers": ("tedd",),
}
"""
EXAMPLE = '''"""
Title
=====
"""
import tedd

schedule = tedd.load({schedule!r})
figure = tedd.draw(schedule)
figure

# %%
# A cell with no last expression, then one whose figure is not its last.
unseen = tedd.draw(schedule, "itervars")

# %%
tedd.draw(schedule, "itervars")
"kept" + " output"

# %%
tedd.viz_itervar_relationship_graph(schedule, show_svg=True)
tedd.viz_dataflow_graph(schedule, show_svg=True)
tedd.draw(schedule, "dataflow")

# %%
tedd.diff(schedule, schedule)
'''


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    source = tmp_path_factory.mktemp("gallery")
    schedule = ROOT / "tests" / "fixtures" / "format1" / "te_schedule.json"
    (source / "examples").mkdir()
    (source / "examples" / "README.rst").write_text("Gallery\n=======\n")
    (source / "examples" / "plot_a.py").write_text(EXAMPLE.format(schedule=str(schedule)))
    (source / "index.rst").write_text(".. toctree::\n\n   built/index\n")
    (source / "conf.py").write_text(CONF)
    command = [sys.executable, "-m", "sphinx", "-q", "-W", source, source / "html"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return source / "html"


def pictures(page):
    return [page.parent / name for name in re.findall(r'<img[^>]* src="(.*?)"', page.read_text())]


def test_each_figure_is_shown_once_and_in_order(site):
    shown = [path.read_text(encoding="utf-8") for path in pictures(site / "built" / "plot_a.html")]
    assert [re.search("<title>(.*?)<", svg)[1] for svg in shown[:3]] == [
        "Schedule Tree",
        "IterVar Relationship Graph",
        "Dataflow Graph",
    ]
    assert len(shown) == 4


def test_only_other_output_is_printed(site):
    page = (site / "built" / "plot_a.html").read_text()
    assert "kept output" in page
    assert "&lt;tedd." not in page
    assert "The picture is in" not in page


def test_the_first_figure_is_the_thumbnail(site):
    (thumbnail,) = pictures(site / "built" / "index.html")
    assert "ROOT" in shown_text(thumbnail.read_text(encoding="utf-8"))
