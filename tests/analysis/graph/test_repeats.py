import pytest

from tedd.analysis.graph.params import with_params
from tedd.analysis.graph.repeats import find_repeats
from tests.analysis.graph.support import IMAGE, TY, graph_of
from tests.texts import relay_graph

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


@pytest.mark.parametrize(("turns", "rounds"), [("ab", 6), ("aab", 4)])
def test_layers_that_take_turns_between_masks_repeat_together(turns, rounds):
    weights = [f"layers_{n}_fc_weight" for n in range(12)]
    inputs = ", ".join(f"%{name}: {IMAGE}" for name in ("x", "a", "b", *weights))
    body = f"%0 = log(%x){TY};"
    for n, (weight, mask) in enumerate(zip(weights, turns * rounds, strict=True)):
        body += f"%{n + 1} = add(multiply(%{n}, %{weight}), %{mask}){TY};"
    graph = with_params(relay_graph(f"fn ({inputs}) {{ {body} %12 }}"), dict.fromkeys(weights))
    found = [(len(repeat.rounds), repeat.title) for repeat in find_repeats(graph)]
    assert found == [(rounds, "layers_0 to 11")]
