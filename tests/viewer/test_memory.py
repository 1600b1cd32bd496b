"""The memory view in the page."""

import pytest

import tedd

pytestmark = pytest.mark.tvm


def test_stepping_through_a_loop_moves_the_tiles(visit):
    from tests.analysis.memory.schedules import shared_transpose

    page = visit(tedd.draw(shared_transpose("tensorir").sch))
    assert not page["#rounds"].is_visible()
    assert "bank-conflict" in page["#findings"].text_content()
    page.switch("memory")

    def tile():
        box = page[".layer rect"].first.bounding_box()
        return box["x"], box["y"], box["height"]

    x, y, height = tile()
    page.click("#later")
    assert tile() == pytest.approx((x, y + height, height), abs=0.5)
    page.press(",", ",")
    assert tile() == pytest.approx((x, y - height, height), abs=0.5)
    assert page["#which"].text_content() == "round 0 of 0…7"
    page["#loop"].select_option(label="B.i_0 (blockIdx.y)")
    assert tile()[2] == pytest.approx(8 * height, abs=0.5)
    page.switch("tree")
    assert not page["#rounds"].is_visible()
