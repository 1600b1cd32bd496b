import tedd
from tests.viewer.support import SAVED


def test_the_table_sorts_and_opens(visit):
    page = visit(tedd.load(SAVED / "candidates.json"))

    def order():
        return page.texts("#tables tbody td:first-child")

    assert order() == ["3", "4", "1"]
    page.click("#tables th button:text-is('time')")
    assert order() == ["4", "3", "1"]  # One that failed stays last.
    page.click("#tables th button:text-is('vector width')")
    assert order() == ["4", "1", "3"]
    page.click("#tables td:text-is('FAILED')")
    assert page.texts("#breadcrumbs button") == ["candidate 1"]
    assert "j_3_fused in vectorized(4)" in page["#code"].text_content()
    page.click("#tables button:text-is('diff')")
    page.page.reload()
    assert page.settled().texts("#tables [aria-current=true] td:first-child") == ["4"]
    assert "parallel tasks: 4 -> 128" in page.texts("#changes li")[0]
