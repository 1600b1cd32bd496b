import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tedd
from tedd.render.quoting import label_text, visible
from tests.cases import handmade
from tests.pictures import shown_text
from tests.support import needs_dot

HARD = [
    "a<b>c",
    "q&k",
    "&lt;",
    '"',
    "\\",
    "\\N\\G\\n",
    "]",
    "]]>",
    "a:b",
    "<br/>",
    "--",
    "卷积",
    "🙂",
]


@pytest.mark.parametrize("name", HARD)
def test_names_are_shown_as_they_are(name):
    assert name in shown_text(tedd.draw(handmade.schedule(name)).svg, "Stage_2")
    assert name in shown_text(tedd.draw(handmade.schedule(name), "itervars").svg)


@needs_dot
@pytest.mark.parametrize(
    "name", [*HARD, "", " ", "x" * 20_000, "\x00\x1b"], ids=lambda n: repr(n[:8])
)
def test_a_stock_dot_reads_them(name):
    dot = tedd.draw(handmade.schedule(name, name)).dot
    result = subprocess.run(["dot", "-Tsvg"], input=dot.encode(), capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")
    assert "ROOT" in shown_text(result.stdout)


@given(st.text(st.characters(), max_size=200), st.sampled_from(["tree", "itervars", "dataflow"]))
@settings(max_examples=60)
def test_any_name_draws(name, view):
    figure = tedd.draw(handmade.schedule(name, name), view)
    assert "B" in shown_text(figure.svg)
    assert not any(ord(character) < 32 for character in figure.text.replace("\n", ""))


def test_controls_become_escapes():
    assert visible("a\x1b[0m\u202e\ud800") == "a\\x1b[0m\\u202e\\ud800"


def test_wrapping_is_at_operators():
    text = "C.local[i, j] = sum(A.shared[i, k] * B.shared[k, j], axis=k)"
    assert label_text(text, 30).split("<br/>") == [
        "C.local[i, j]",
        "  = sum(A.shared[i, k]",
        "  * B.shared[k, j], axis=k)",
    ]


@given(st.integers(0, 200), st.text(" ,+[]()ab", max_size=300), st.integers(10, 70))
def test_wrapping_ends_and_loses_nothing(indent, text, width):
    wrapped = label_text(" " * indent + text, width).replace("&#93;", "]")
    assert "…" in wrapped or wrapped.replace("<br/>", "").replace(" ", "") == text.replace(" ", "")


def test_a_label_that_is_cut_says_so():
    assert label_text("x" * 20_000, 60).endswith("… (20,000 characters in all)")
