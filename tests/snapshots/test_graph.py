import json
import random
import re

import pytest

import tedd
from tedd.errors import InputError, TeddError
from tests.support import ROOT
from tests.texts import json_graph

CASES = ROOT / "tests" / "cases" / "relay_text"


def test_finding_your_way():
    graph = tedd.load(CASES / "fused.txt").with_aliases(["image", "kernel"], ["pooled"])
    assert graph.find("image").name == "x"
    assert graph.producer("pooled").op == "nn.max_pool2d"
    assert [node.op for node in graph.consumers("image")] == ["nn.conv2d"]
    assert [node.op for node in graph.consumers("add")] == ["nn.max_pool2d"]
    assert [node.name for node in graph.children("x")] == ["fused"]
    assert [node.name for node in graph.consumers_first()][:2] == ["fused_1", "fused"]
    assert graph.inspect()["outputs"][0]["name"] == "pooled"
    with pytest.raises(InputError, match="try 'conv2d'"):
        graph.find("conv")
    for inputs in (["one"], ["relu", "other"]):
        with pytest.raises(InputError):
            graph.with_aliases(inputs)


def loaded(name, change):
    document = json.loads(tedd.load(CASES / f"{name}.txt").to_json())
    change(document)
    return json_graph(document)


@pytest.mark.parametrize(
    ("change", "where"),
    [
        (lambda d: d["nodes"][3].update(inputs=[5]), "nodes[3].inputs"),
        (lambda d: d["nodes"][5].update(inputs=[3]), "nodes[5].inputs"),
        (lambda d: d["nodes"][5].update(inside=[0, 0]), "nodes[5].inside"),
        (lambda d: d["nodes"][1].update(name="c"), "nodes[1].name"),
        (lambda d: d["nodes"][1].update(kind=3), "nodes[1].kind"),
        (lambda d: d["nodes"][2]["bodies"][0].update(result=4), "nodes[2].bodies[0].result"),
        (lambda d: d.update(result=99), "result"),
        (lambda d: d["syntax"].update(result=["let", 0]), "syntax.result"),
    ],
)
def test_loading_says_where_a_rule_is_broken(change, where):
    with pytest.raises(InputError, match=re.escape(f"at {where}:")):
        loaded("if", change)


def test_damaged_json_gives_a_usable_graph_or_our_error():
    rng = random.Random(0)
    texts = [tedd.load(path).to_json() for path in sorted(CASES.iterdir())]
    values = [0, 1, 2, 5, -1, None, "", "op", "fused", "tuple", "transpose", [], [0], [1, 0], {}]
    used = 0
    for _ in range(1500):
        document = holder = json.loads(rng.choice(texts))
        while True:
            key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
            if not (holder[key] and isinstance(holder[key], dict | list)) or rng.random() < 0.1:
                break
            holder = holder[key]
        holder[key] = rng.choice(values)
        try:
            graph = json_graph(document)
            figure = tedd.draw(graph, view=rng.choice(["graph", "layers"]), fold=True)
            assert all((figure.dot, figure.text, graph.inspect(), graph.to_relay()))
        except TeddError:
            continue
        used += 1
    assert 450 < used < 1050, "the damage must reach both the errors and the views"
