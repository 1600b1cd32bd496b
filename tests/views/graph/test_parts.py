"""Whatever is folded, every node can be reached, and has the links of the real graph."""

import pytest

import tedd
from tedd.model.graph import GROUPS, LEAVES
from tedd.render.cost import holders
from tedd.views.diagram import Options
from tedd.views.graph.parts import held_ids, hidden_ids
from tedd.views.graph.view import GraphView
from tests.cases.stacks import stack
from tests.support import ROOT
from tests.texts import relay_graph

CASES = sorted((ROOT / "tests" / "cases" / "relay_text").iterdir())


def drawn(view):
    boxes = list(holders(view.diagram()))
    nodes = [node for holder in boxes for node in holder.nodes]
    return {each.id for each in (*boxes[1:], *nodes, *[r for n in nodes for r in n.rows])}


def parts(view):
    return [part for _, part in view.openings().values() if isinstance(part, GraphView)]


def reached(view):
    """The ids that a picture has, and those that its openings lead to."""
    found = drawn(view) & set(held_ids(view.scene))
    for part in parts(view):
        if hidden := set(hidden_ids(part.scene, view.scene)):
            assert hidden <= reached(part)
            found |= hidden
    return found


def assert_true_to(graph):
    for name in ("graph", "layers"):
        view = GraphView(graph, name, Options(fold=True))
        shown, details = view.scene.graph, view.details()
        assert {node.id for node in shown.nodes} <= reached(view)

        def seen(node, other, shown=shown):
            """From outside, a layer is one node."""
            owner = node.inside and shown.nodes[node.inside[0]]
            is_merged = owner and owner.kind == "layer" and other.inside != node.inside
            return (owner if is_merged and node.kind not in LEAVES else node).id

        for node in shown.nodes:
            if node.kind in GROUPS or node.bodies:
                continue
            sources = (shown.source(shown.origins[n], node.index) for n in node.inputs)
            assert set(details[node.id].producers) == {seen(shown.nodes[n], node) for n in sources}
            if node.index not in shown.fillers:
                users = {seen(user, node) for user in shown.consumers(node)}
                assert set(details[node.id].consumers) - {"Output"} == users
        for part in parts(view):
            for source, target, *_ in part.diagram().edges:
                ends = (shown.find(end) for end in (source, target) if end != "Output")
                if all(end.kind != "parameter" for end in ends):
                    assert (
                        target in details[source].consumers or source in details[target].producers
                    )


@pytest.mark.parametrize("graph", [*map(tedd.load, CASES), relay_graph(stack(60))])
def test_every_node_is_reached_and_has_its_real_links(graph):
    assert_true_to(graph)


@pytest.mark.tvm
def test_the_same_for_llama():
    from tests.cases.llama import llama

    assert_true_to(tedd.snapshot(llama(8)))


def test_an_opened_repeat_names_its_neighbours_and_invents_none():
    graph = relay_graph(stack(60))
    view = GraphView(graph, "graph", Options())
    opened = {title: part for title, part in view.openings().values() if "blocks" in title}
    assert list(opened) == [f"{a} to {b} of 60 blocks" for a, b in ((1, 25), (26, 50), (51, 60))]
    diagram = opened["26 to 50 of 60 blocks"].diagram()
    outside = [[row.cells[0].text for row in node.rows] for node in diagram.nodes]
    assert sorted(outside) == [
        ["from h25", "block 25 of 60"],
        ["from mask"],
        ["to d50", "block 51 of 60"],
        ["to h51", "block 51 of 60"],
    ]
    assert [group.label for group in diagram.groups] == [f"block {n} of 60" for n in range(26, 51)]


def test_the_edge_that_leaves_a_repeat_names_its_real_source():
    graph = relay_graph(stack(60))
    edges = GraphView(graph, "graph", Options()).diagram().edges
    assert [e.label for e in edges if e.target == graph.find("tanh").id] == ["(h60 of block 60)"]
