"""The manual is true: its examples run, and its outputs, pictures and lists are the product's.

A page's Python blocks run in order, in one namespace. `<!-- needs: te -->` (or `current`, or `tvm`)
on the line before a block names the TVM that it needs. A text block right after one is what it
prints, where "..." stands for anything. An SVG that a page saves and shows is held to docs/images.
"""

import doctest
import itertools
import re
import sys
import types
from typing import NamedTuple

import pytest

import tedd
from tests.pictures import shown_text
from tests.support import ROOT, skip_older_tirx

DOCS = ROOT / "docs"
BLOCK = re.compile(
    r"(?:^<!-- needs: (\w+) -->\n)?^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```$)?",
    re.MULTILINE | re.DOTALL,
)


class Block(NamedTuple):
    needs: str
    code: str
    output: str


def read(path):
    return path.read_text(encoding="utf-8")


def runs():
    """Each page, once for each TVM that some block of it asks for."""
    for page in [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]:
        blocks = [Block(*found) for found in BLOCK.findall(read(page))]
        needs = {block.needs for block in blocks}
        assert needs <= {"", "te", "current", "tvm"}, page
        assert len(blocks) == read(page).count("```python"), f"{page} has an indented block"
        for marker in sorted(needs & {"te", "current"} or needs & {"tvm"} or needs):
            yield pytest.param(
                page,
                [block for block in blocks if block.needs in ("", "tvm", marker)],
                marks=[getattr(pytest.mark, marker)] if marker else [],
                id=f"{page.name}-{marker or 'no-tvm'}",
            )


@pytest.mark.parametrize(("page", "blocks"), list(runs()))
def test_examples(page, blocks, tmp_path, monkeypatch, capsys):
    if page.name == "tiles.md":
        skip_older_tirx()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("webbrowser.open", lambda url: True)
    module = types.ModuleType("example")
    monkeypatch.setitem(sys.modules, "example", module)
    for number, block in enumerate(blocks):
        # TVMScript and traces read the source, so it must be in a file.
        script = tmp_path / f"example{number}.py"
        script.write_text(block.code, encoding="utf-8")
        module.__file__ = str(script)
        exec(compile(block.code, script, "exec"), vars(module))
        printed = capsys.readouterr().out
        if block.output:
            same = doctest.OutputChecker().check_output(block.output, printed, doctest.ELLIPSIS)
            assert same, f"the page shows\n{block.output}\nbut the example prints\n{printed}"
    for made in tmp_path.glob("*.svg"):
        if f"images/{made.name}" in read(page):
            kept = DOCS / "images" / made.name
            same = sorted(shown_text(read(kept))) == sorted(shown_text(read(made)))
            assert same, f"the picture has changed: copy {made} to {kept}"


def test_the_api_page_has_every_public_name():
    listed = re.findall(r"^\.\. auto\w+:: tedd\.(\w+)$", read(DOCS / "api.md"), re.MULTILINE)
    assert sorted(listed) == sorted(tedd.__all__)


def test_each_tutorial_names_its_tvm_and_leads_to_the_next():
    scripts = sorted((ROOT / "gallery").glob("*.py"))
    for script in scripts:
        needed = {"te": "TVM 0.19", "tvm": "today's TVM"}[script.name.split("_")[1]]
        assert f"Needs **{needed}**" in " ".join(read(script).split()), script
    for script, following in itertools.pairwise(scripts):
        assert f":doc:`{following.stem}`" in read(script), script
