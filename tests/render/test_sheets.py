from collections import Counter
from xml.etree import ElementTree

import pytest

import tedd
from tests.cases import handmade
from tests.pictures import edges, shown_text, svg_size


@pytest.mark.parametrize("view", ["tree", "itervars"])
def test_a_huge_picture_is_tiled_and_loses_nothing(view):
    figure = tedd.draw(handmade.chain(450), view)
    texts = Counter(shown_text(figure.svg))
    assert [texts[name] for name in ("Legend", "S1", "S201", "S450")] == [1, 1, 1, 1]
    assert figure.svg.count('class="graph"') == 3
    assert figure.svg.count('class="edge"') == len(edges(figure.dot))
    ids = [element.get("id") for element in ElementTree.fromstring(figure.svg).iter()]
    assert max(Counter(filter(None, ids)).values()) == 1


def test_a_wide_tree_runs_down_the_page():
    width, height = svg_size(tedd.draw(handmade.chain(40)).svg)
    assert width < height
