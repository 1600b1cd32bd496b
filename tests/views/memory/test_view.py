"""The memory view: where its tiles lie, what its requests show, and its formats."""

from dataclasses import replace

import pytest

pytest.importorskip("tvm")

from tvm import te

import tedd
from tedd.model.finding import Finding, Setting, Witness
from tedd.views.diagram import Options
from tedd.views.memory.picture import MemoryPicture
from tedd.views.memory.sketch import Swatch, Writing
from tests.analysis.memory import schedules as cases
from tests.analysis.memory.schedules import DIALECTS, scheduled, shared_transpose, tiled
from tests.cases import handmade
from tests.pictures import shown_text

pytestmark = pytest.mark.tvm
each_dialect = pytest.mark.parametrize("dialect", DIALECTS)


def picture(sch, focus=None, findings=()):
    return MemoryPicture(tedd.snapshot(sch), findings, Options(focus=focus))


def swatches(panels, fill):
    return [s for p in panels for s in p.shapes if isinstance(s, Swatch) and s.fill == fill]


def in_elements(drawn, panels, fill, size):
    """Top, left, height and width, in a square buffer of this size."""
    grid = swatches(drawn.sketch.panels, "empty")[0]
    scale = size / grid.width
    return [
        tuple(round(n * scale) for n in (s.y - grid.y, s.x, s.height, s.width))
        for s in swatches(panels, fill)
    ]


@each_dialect
def test_a_block_reads_the_mirror_image_of_what_it_writes(dialect):
    drawn = picture(shared_transpose(dialect).sch)
    (layer,) = drawn.sketch.layers
    assert in_elements(drawn, layer, "read", 256) == [(32, 0, 32, 32)]
    assert in_elements(drawn, layer, "write", 256) == [(0, 32, 32, 32)]


@each_dialect
def test_the_tiles_move_and_the_last_is_cut_off(dialect):
    s = scheduled(dialect, cases.doubled(40, 40))
    s.split(s.out, s.loops(s.out)[0], 16)
    drawn = picture(s.sch)
    found = [in_elements(drawn, frame.panels, "read", 40) for frame in drawn.reels(8)[0].frames]
    assert found == [[(0, 0, 16, 40)], [(16, 0, 16, 40)], [(32, 0, 8, 40)]]


def test_a_focus_chooses_the_loop():
    sch = shared_transpose("tensorir").sch
    drawn = picture(sch, "B.i_0")
    assert in_elements(drawn, drawn.sketch.layers[0], "write", 256) == [(32, 0, 32, 256)]
    with pytest.raises(tedd.TeddError, match=r"the loops are B\.i_0, B\.j_0"):
        tedd.draw(sch, "memory", "nothing")


@each_dialect
def test_a_conflict_is_a_queue_and_waste_is_pale(dialect):
    def drawn(s, fill):
        cards = [panel for panel in picture(s.sch).sketch.panels if panel.id]
        return swatches(cards, fill)

    queue = drawn(shared_transpose(dialect), "error")
    assert len(queue) == 31 and len({each.x for each in queue}) == 1
    padded = shared_transpose(dialect, padding=(32, 1))
    assert drawn(padded, "error") == drawn(padded, "wasted") == []
    plain = scheduled(dialect, cases.transpose())
    tiled(plain)
    assert len(drawn(plain, "wasted")) == 32


def test_a_witness_is_marked_in_its_own_round():
    at = (Setting("blockIdx.y", 2), Setting("blockIdx.x", 3))
    finding = Finding(
        "error", "race", "It races.", ("Stage_2",), witness=Witness("B", (70, 99), at)
    )
    drawn = picture(shared_transpose("tensorir").sch, findings=[finding])
    (layer,) = drawn.sketch.layers
    assert in_elements(drawn, layer, "write", 256) == [(64, 96, 32, 32)]
    ((top, left, height, width),) = in_elements(drawn, layer, "wasted", 256)
    assert (top + height / 2, left + width / 2) == pytest.approx((70.5, 99.5), abs=1)
    words = [s.text for p in drawn.sketch.panels for s in p.shapes if isinstance(s, Writing)]
    assert any("It races. Witness: B[70, 99]." in text for text in words)


def test_an_overrun_shows_its_witness():
    s = scheduled("tensorir", cases.doubled(30, 40))
    s.sch.split(s.loops(s.out)[0], [None, 8], disable_predication=True)
    figure = tedd.draw(s.sch, "memory")
    assert "Witness: B[30, 0]." in " ".join(figure.text.split())
    assert "What one round of B.i_0 touches, at i_0 = 3" in shown_text(figure.svg)


def test_a_huge_buffer_is_drawn_to_scale():
    s = scheduled("tensorir", cases.transpose(2**15, 2**15))
    tiled(s)
    assert len(tedd.draw(s.sch, "memory").svg) < 50_000


def test_every_format_and_names_as_text(tmp_path):
    name = '<b>&"\\N\x1b'
    a = te.placeholder((64, 64), name=name)
    func = te.create_prim_func([a, te.compute(a.shape, lambda i, j: a[j, i], name="B")])
    figure = tedd.draw(func, "memory")
    assert '<b>&"\\N\\x1b' in shown_text(figure.svg)
    assert figure.text == str(tedd.accesses(func))
    for suffix, start in {"png": b"\x89PNG", "pdf": b"%PDF", "dot": b"graph"}.items():
        figure.save(tmp_path / f"memory.{suffix}")
        assert (tmp_path / f"memory.{suffix}").read_bytes().startswith(start)


def test_a_diff_has_both_sides():
    before, after = (shared_transpose("tensorir", padding=p).sch for p in (None, (32, 1)))
    texts = shown_text(tedd.diff(before, after, "memory").svg)
    assert texts.count("32-way conflict") == 1 and texts.count("no conflict") == 3


def test_a_file_with_no_program_says_so():
    figure = tedd.draw(replace(handmade.schedule(), program=None), "memory")
    assert "without its program" in figure.text and "without its program" in figure.svg
