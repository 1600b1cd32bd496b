import json
import random
import re

import pytest

import tedd
from tedd.analysis.graph import with_params
from tedd.analysis.graph.repeats import find_repeats
from tedd.errors import InputError, InputTypeError, TeddError
from tedd.model.graph_json import graph_from, validate
from tedd.readers.relay_text import read_relay_text
from tests.support import ROOT

CASES = ROOT / "tests" / "cases" / "relay_text"
IMAGE = "Tensor[(1, 4, 8, 8), float32]"
TY = f" /* ty={IMAGE} */"


def graph_of(body):
    """A function of an image x, a kernel w, a vector b, and per-channel and per-column values."""
    shapes = {"w": "4, 4, 1, 1", "b": "4", "channel": "4, 1, 1", "column": "8"}
    rest = "".join(f", %{name}: Tensor[({s}), float32]" for name, s in shapes.items())
    return read_relay_text(f"fn (%x: {IMAGE}{rest}) {{ {body} }}")


CONV = f"%0 = nn.conv2d(%x, %w){TY};"
NORM = "nn.batch_norm({}, %b, %b, %b, %b)"


@pytest.mark.parametrize(
    ("body", "layers"),
    [
        (CONV + "%0", ["nn.conv2d"]),
        (CONV + "nn.bias_add(%0, %b)", ["conv2d_bias"]),
        (CONV + "add(%channel, %0)", ["conv2d_bias"]),
        (CONV + "add(%0, %column)", ["nn.conv2d", "add"]),
        (CONV + "add(%0, %x)", ["nn.conv2d", "add"]),
        (CONV + NORM.format("%0") + ".0", ["conv2d_bn"]),
        (CONV + NORM.format("nn.bias_add(%0, %b)") + ".0", ["conv2d_bias_bn"]),
        (CONV + "(nn.bias_add(%0, %b), %0)", ["nn.conv2d", "nn.bias_add", "tuple"]),
        (f"%1 = {NORM.format('%x')}; (%1.0, %1.1)", ["nn.batch_norm", *["get_item"] * 2, "tuple"]),
        ("nn.dropout(%x).0", ["nn.dropout"]),
        ("nn.bias_add(nn.dense(%x, transpose(%w)), %b)", ["linear_bias"]),
        ("nn.bias_add(qnn.conv2d(%x, %w, 0, 0, 1f, 1f), %b)", ["qnn.conv2d_bias"]),
    ],
)
def test_layers(body, layers):
    graph = graph_of(body)
    merged = graph.layers()
    validate(merged)
    assert [node.op for node in merged.producers_first() if node.kind != "input"] == layers
    assert merged.inspect()["ops"] == graph.inspect()["ops"]
    assert merged.layers() == merged


def test_a_layer_gives_its_parts_and_weights():
    layers = with_params(graph_of(CONV + "nn.bias_add(%0, %b)"), {"w": 0, "b": 0}).layers()
    assert [part.op for part in layers.parts("conv2d_bias")] == ["nn.conv2d", "nn.bias_add"]
    assert [(w.name, w.role, w.layout) for w in layers.weights_of("conv2d_bias")] == [
        ("w", "weight", "OIHW"),
        ("b", "bias", ""),
    ]
    with pytest.raises(InputError, match="derived"):
        layers.to_relay()


def test_params_must_be_names():
    with pytest.raises(InputTypeError):
        with_params(graph_of("%x"), "w")


@pytest.mark.parametrize(
    ("body", "before", "after"),
    [
        ("nn.relu(%x)", "", ""),
        (f"nn.relu(nn.conv2d(exp(%x), %w){TY})", "NCHW", "NCHW"),
        ('nn.max_pool2d(transpose(%x, axes=[0, 2, 3, 1]), layout="NHWC")', "NCHW", "NHWC"),
        (CONV + "transpose(%0, axes=[0, 2, 3, 1])", "NCHW", "NHWC"),
        (CONV + "mean(%0, axis=[-2, -1])", "NCHW", "NC"),
        (CONV + "reshape(%0, newshape=[8, 8, 4, 1])", "NCHW", ""),
        ('layout_transform(%x, src_layout="NCHW", dst_layout="NCHW4c")', "NCHW", "NCHW4c"),
        (CONV + 'f(%0, nn.max_pool2d(%x, layout="NHWC"))', "", ""),
    ],
)
def test_layouts(body, before, after):
    graph = graph_of(body)
    assert (graph.inputs[0].layout, graph.outputs[0].layout) == (before, after)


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


BLOCK = "%{a} = nn.leaky_relu({last}, alpha=0.1f){ty};"
BLOCK += "%{b} = add(%{a}, 1f); %{c} = subtract(%{b}, {last});"


def stack(blocks):
    body, last = f"%0 = exp(%x){TY};", "%0"
    for n, block in enumerate(blocks):
        body += block.format(a=3 * n + 1, b=3 * n + 2, c=3 * n + 3, last=last, ty=TY)
        body = body[:-1] + TY + ";"
        last = f"%{3 * n + 3}"
    return graph_of(body + last)


def counts(graph):
    return [len(repeat.rounds) for repeat in find_repeats(graph)]


def test_equal_blocks_repeat():
    assert counts(stack([BLOCK] * 7)) == [7]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("add", "multiply"),
        ("0.1f", "0.2f"),
        ("1f);", "2f);"),
        ("{ty}", " /* ty=Tensor[(1, 4, 8, 9), float32] */"),
        ("%{b}, {last}", "{last}, %{b}"),
        ("%{b}, {last}", "%{b}, %0"),
    ],
)
def test_a_block_that_differs_in_one_thing_is_not_folded(old, new):
    graph = stack([BLOCK] * 3 + [BLOCK.replace(old, new)] + [BLOCK] * 3)
    assert counts(graph)
    assert max(counts(graph)) <= 3


def test_a_value_that_leaves_one_round_ends_the_repeat():
    lines = "".join(f"%{n + 1} = exp(%{n});" for n in range(10))
    assert max(counts(graph_of(f"%0 = log(%x); {lines} add(%10, %5)"))) == 5


def loaded(name, change):
    document = json.loads(tedd.load(CASES / f"{name}.txt").to_json())
    change(document)
    return graph_from(document)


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
            graph = graph_from(document)
            figure = tedd.draw(graph, view=rng.choice(["graph", "layers"]), fold=True)
            used += all((figure.dot, figure.text, graph.inspect(), graph.to_relay()))
        except TeddError:
            continue
    assert used
