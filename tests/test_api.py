import pickle

import graphviz
import pytest

import tedd
from tedd.errors import InputError, Keyword
from tests.cases import handmade
from tests.support import ROOT

CALLS = [tedd.snapshot, tedd.draw, tedd.check, tedd.dump_json, tedd.viz_schedule_tree]


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("wrong", [None, 3, [], {}, object()])
def test_a_wrong_type_says_what_to_pass(call, wrong):
    with pytest.raises(tedd.TeddError, match="pass a TE or TensorIR schedule") as caught:
        call(wrong)
    assert isinstance(caught.value, TypeError)


def test_a_model_with_no_kernels_gets_no_clean_bill():
    (note,) = tedd.check(ROOT / "tests" / "cases" / "relay_text" / "plain.txt")
    assert (note.severity, note.code) == ("note", "partly-checked")


def test_a_string_is_not_taken_for_a_path():
    with pytest.raises(tedd.TeddError, match=r"pathlib\.Path"):
        tedd.draw("schedule.json")


@pytest.mark.parametrize("target", [3, "cdua", "cuda -max_num_threads=many"])
def test_a_bad_target(target):
    with pytest.raises(tedd.TeddError, match="target"):
        tedd.check(handmade.schedule(), target)


@pytest.mark.parametrize(
    ("suffix", "start"),
    [
        (".dot", b"digraph"),
        (".svg", b"<?xml"),
        (".PNG", b"\x89PNG"),
        (".pdf", b"%PDF"),
        (".txt", b"input A"),
    ],
)
def test_each_format(suffix, start, tmp_path):
    tedd.draw(handmade.schedule()).save(tmp_path / f"x{suffix}")
    assert (tmp_path / f"x{suffix}").read_bytes().startswith(start)


def test_an_unknown_suffix_lists_the_known_ones(tmp_path):
    with pytest.raises(tedd.TeddError, match=r"\.dot, \.svg, \.png"):
        tedd.draw(handmade.schedule()).save(tmp_path / "x.gif")
    assert not list(tmp_path.iterdir())


def test_a_figure_prints_and_converts():
    figure = tedd.draw(handmade.schedule())
    assert str(figure) == figure.text
    assert isinstance(figure.source, graphviz.Source)
    assert figure.source.source == figure.dot
    assert '<polygon fill="#ffffff"' in figure.svg


def test_an_error_keeps_its_parts_through_pickling():
    error = InputError("choose with ", Keyword("function", "f"))
    error.blame("a.txt")
    copy = pickle.loads(pickle.dumps(error))
    assert (str(copy), copy.parts) == ("a.txt: choose with function='f'", error.parts)
