from itertools import pairwise

import pytest

import tedd
from tedd.errors import InputError
from tedd.views.diagram import Options
from tedd.views.graph.view import GraphView
from tests.analysis.graph.support import CONV, graph_of
from tests.support import ROOT
from tests.texts import relay_graph

CASES = sorted((ROOT / "tests" / "cases" / "relay_text").iterdir())


def case(name):
    return tedd.load(CASES[0].with_name(f"{name}.txt"))


def chain(step, count):
    lines = [step.format(n=n + 1, last=n) for n in range(count)]
    return relay_graph(f"fn (%x) {{ %0 = log(%x); {' '.join(lines)} tanh(%{count}) }}")


def contents(holder):
    """The nodes and the groups of a diagram, at any depth."""
    nodes, groups = list(holder.nodes), list(holder.groups)
    for group in holder.groups:
        inner = contents(group)
        nodes, groups = nodes + inner[0], groups + inner[1]
    return nodes, groups


def edges(graph, view="graph", **options):
    subject = graph.layers() if view == "layers" else graph
    names = {node.id: node.name for node in subject.nodes}
    return {
        (names.get(edge.source, edge.source), names.get(edge.target, edge.target)): (
            f"{edge.label} {edge.carries}".strip()
        )
        for edge in GraphView(graph, view, Options(**options)).diagram().edges
    }


FUSED_STEP = "%{n} = fn (%p, %w, Primitive=1) {{ exp(nn.dense(%p, %w)) }}"
FUSED_STEP += "(%{last}, meta[relay.Constant][{n}]);"


@pytest.mark.parametrize("graph", [*map(tedd.load, CASES), chain(FUSED_STEP, 4)])
@pytest.mark.parametrize("view", GraphView.names)
def test_every_form_refers_only_to_what_is_drawn(graph, view):
    for options in (Options(fold=True), *[Options(focus=node.name) for node in graph.nodes]):
        diagram = GraphView(graph, view, options).diagram()
        nodes, groups = contents(diagram)
        drawn = {node.id for node in nodes}
        assert len(drawn) == len(nodes)
        assert {end for edge in diagram.edges for end in edge[:2]} <= drawn
        drawn |= {group.id for group in groups} | {row.id for node in nodes for row in node.rows}
        assert {line.id for line in GraphView(graph, view, options).outline()} <= drawn | {""}
        assert {node.id for node in nodes} <= set(GraphView(graph, view, options).details())
        for _, opened in GraphView(graph, view, options).openings().values():
            assert opened.opening.of in drawn


def test_fused_bodies_are_wired_in():
    assert edges(case("fused")) == {
        ("x", "conv2d"): "1×3×8×8 float32",
        ("conv2d", "relu"): "1×4×6×6 float32",
        ("relu", "add"): "1×4×6×6 float32",
        ("add", "max_pool2d"): "1×4×6×6 float32",
        ("max_pool2d", "Output"): "1×4×5×5 float32",
    }
    assert set(edges(case("fused"), shapes=False).values()) == {""}


@pytest.mark.parametrize(
    ("name", "labels"),
    [("composite", ["my.conv_relu"]), ("if", ["then", "else"]), ("match", ["Some(v)", "Nope"])],
)
def test_boxes_are_named(name, labels):
    assert [
        group.label for group in GraphView(case(name), "graph", Options()).diagram().groups
    ] == labels


def test_operands_are_numbered_where_order_matters():
    graph = relay_graph("fn (%a, %b) { divide(1f, add(subtract(%b, %a), %a)) }")
    found = edges(graph)
    assert [found["b", "subtract"], found["a", "subtract"], found["a", "add"]] == ["[0]", "[1]", ""]
    assert found["add", "divide"] == "[1]"
    assert "[0] 1.0" in tedd.draw(graph).dot


def test_the_text_form():
    assert tedd.draw(case("if"), shapes=False).text.splitlines() == [
        "input c",
        "input x",
        "if = if(c)",
        "  then:",
        "    exp = exp(x)",
        "    gives exp",
        "  else:",
        "    tanh = tanh(x)",
        "    gives tanh",
        "relu = nn.relu(if)",
        "output relu",
    ]


def test_large_graphs_fold_unless_told_not_to():
    step = "%{n} = exp(%{last});"
    assert "x200" in tedd.draw(chain(step, 200)).text
    assert "x200" not in tedd.draw(chain(step, 200), fold=False).text
    assert "x20" not in tedd.draw(chain(step, 20)).text
    assert set(edges(chain(step, 20), fold=True)) == {
        ("x", "log"),
        ("log", "exp"),
        ("exp", "tanh"),
        ("tanh", "Output"),
    }


def test_focus_shows_two_steps_each_way():
    graph = chain("%{n} = exp(%{last});", 20)
    names = ["Rest", *[f"exp_{n}" for n in range(8, 13)], "Rest_entry"]
    assert set(edges(graph, focus="exp_10")) == set(pairwise(names))
    with pytest.raises(InputError, match="no node named"):
        edges(graph, focus="nothing")


def test_a_page_focused_on_a_layer_has_its_last_op_in_the_other_views():
    graph = graph_of(CONV + "exp(nn.bias_add(%0, %b))")
    assert tedd.draw(graph, "layers", focus="conv2d_bias").html
    assert edges(graph, focus="conv2d_bias") == edges(graph, focus="bias_add")


def test_names_stay_text():
    graph = relay_graph('fn (%a<b>&"c\x07: float32) { exp(%a<b>&"c\x07) }')
    assert "a&lt;b&gt;&amp;" in tedd.draw(graph).svg


def test_a_called_function_is_not_its_own_argument():
    graph = relay_graph("fn (%x, %y) { let %f = fn (%a, %b) { %a - %b }; %f(%x, %y) }")
    found = edges(graph)
    assert [found[source, "call"] for source in "fxy"] == ["callee", "[0]", "[1]"]
    assert [g.label for g in GraphView(graph, "graph", Options()).diagram().groups] == ["body of f"]


def test_a_name_that_only_ends_like_its_op_is_shown():
    graph = relay_graph("fn (%x) { let %p = exp(%x); log(%p) }")
    _, exp, log, _ = GraphView(graph, "graph", Options()).diagram().nodes
    assert [[cell.text for cell in n.rows[0].cells] for n in (exp, log)] == [["exp", "p"], ["log"]]


def test_among_hundreds_of_repeats_only_the_long_ones_fold():
    short = "".join(f"let %v = op{n}(op{n}(op{n}(%v)));" for n in range(300))
    graph = relay_graph(f"fn (%v) {{ {short} {'let %v = exp(%v);' * 30} %v }}")
    assert [g.label for g in GraphView(graph, "graph", Options()).diagram().groups] == ["x30"]


def test_a_function_that_is_passed_on_is_not_written_as_a_call():
    assert "f = @f" in tedd.draw(relay_graph("fn (%x) { @map(@f, %x) }")).text.splitlines()
