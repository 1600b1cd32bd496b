"""A picture that is drawn more cheaply is read back, and must say all that the whole one does."""

import re
from collections import Counter
from dataclasses import replace

import pytest

import tedd
from tedd.render.cost import holders, layout_cost
from tedd.render.economy import affordable
from tedd.views.diagram import Edge
from tests.cases.tangles import TANGLES, dense_block, dense_schedule
from tests.pictures import edges, shown_text
from tests.texts import relay_graph


def diagram(graph):
    return tedd.draw(graph, fold=False)._view.diagram()


def entries(node, word):
    texts = (cell.text for row in node.rows for cell in row.cells)
    return [e for t in texts if t.startswith(word) for e in t.removeprefix(word).split(", ")]


@pytest.mark.parametrize("name", TANGLES)
def test_a_tangle_is_made_cheap_and_loses_no_edge_operand_or_shape(name):
    whole = diagram(relay_graph(TANGLES[name](1000)))
    cheap = affordable(whole)
    assert layout_cost(cheap) < 2.5 and layout_cost(cheap) < layout_cost(whole)
    nodes = {node.id: node for holder in holders(cheap) for node in holder.nodes}
    words = {key: [cell.text for row in n.rows for cell in row.cells] for key, n in nodes.items()}
    sources = {key: set(entries(node, "from ")) for key, node in nodes.items()}
    targets = {key: set(entries(node, "to ")) for key, node in nodes.items()}
    drawn = Counter(edge[:2] for edge in cheap.edges)
    assert drawn <= Counter(edge[:2] for edge in whole.edges)
    for edge in whole.edges:
        source, target = nodes[edge.source], nodes[edge.target]
        assert not edge.carries or edge.carries in words[source.id]
        if edge.label or not drawn[edge[:2]]:
            assert f"{source.name} {edge.label}".strip() in sources[target.id]
            assert any(text.endswith(source.name) for text in words[source.id])
        if not drawn[edge[:2]]:
            assert (target.name or "output") in targets[source.id]
    assert {end for edge in drawn for end in edge} == set(nodes)


def test_what_is_quick_is_left_as_it_is():
    for text in (dense_block(50), TANGLES["experts"](300), TANGLES["fused decoder"](100)):
        whole = diagram(relay_graph(text))
        assert affordable(whole) is whole


def test_shapes_move_before_any_edge_is_left_out():
    whole = diagram(relay_graph(TANGLES["nested U-Net"](200)))
    cheap = affordable(whole)
    assert len(cheap.edges) == len(whole.edges) and not cheap.captions
    assert not any(edge.carries for edge in cheap.edges)


def test_every_form_is_the_cheap_one_and_the_page_still_has_every_link():
    graph = relay_graph(dense_block(150))
    figure = tedd.draw(graph, fold=False, timeout=30)
    assert figure.svg.count('class="edge"') == len(edges(figure.dot)) < len(diagram(graph).edges)
    assert any(re.match(r"from x \[0\], ", text) for text in shown_text(figure.svg))
    assert any("edges are left out" in text for text in shown_text(figure.svg))
    assert len(figure._view.details()["Node_0"].consumers) == len(graph.children("x"))


def test_the_classic_calls_keep_every_edge():
    schedule = dense_schedule(200)
    count = sum(len(stage.inputs) + 1 for stage in schedule.stages)
    assert len(edges(tedd.viz_dataflow_graph(schedule, output_dot_string=True))) == count
    assert len(edges(tedd.draw(schedule, "dataflow").dot)) < count


def test_a_cycle_has_a_cost_too():
    whole = diagram(relay_graph(dense_block(50)))
    looped = replace(whole, edges=[*whole.edges, Edge("Output", "Node_0")])
    assert layout_cost(whole) < layout_cost(looped) < 1
