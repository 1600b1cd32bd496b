"""Graph diffs from Relay text, which needs no TVM."""

import random
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tedd
from tedd.model.graph import Node
from tedd.snapshots.graph import Graph
from tests.analysis.changes.support import graph, told
from tests.support import ROOT, public_data

TEXTS = sorted((ROOT / "tests" / "cases" / "relay_text").glob("*.txt"))
SAME = {"odd_names_meta": "odd_names", "let": "plain"}
CONSTANT = "meta[relay.Constant]"
BRANCHES = "if (all(%x)) {{ {} }} else {{ {} }}"
FUSED = "%0 = fn (%p, {}) {{ exp(tanh(%p)) }}; %0(%x)"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("%0 = exp(%x); %1 = sin(%y); add(%0, %1)", "%7 = sin(%y); %3 = exp(%x); add(%3, %7)"),
        ("%0 = exp(%x); add(%0, %0)", "let %v = exp(%x); add(%v, %v)"),
        ("exp(%x)", "exp(%x) /* ty=Tensor[(4, 4), float32] span=a:1:2 */"),
        (f"add({CONSTANT}[0], {CONSTANT}[1])", f"add({CONSTANT}[5], {CONSTANT}[2])"),
        ("add(%x, nanf)", "add(%x, nanf)"),
        (FUSED.format('Primitive=1, hash="a"'), FUSED.format('Primitive=1, hash="b"')),
    ],
)
def test_spelling_is_no_change(before, after):
    assert told(graph(before), graph(after)) == []


def test_names_of_inputs_are_no_change():
    before = graph("subtract(%lv1, %lv2)", "%lv1, %lv2")
    assert told(before, graph("subtract(%lv2, %lv3)", "%lv2, %lv3")) == []


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("sum(%x, axis=[0])", "sum(%x, axis=[1])", "attribute: sum: axis [0] -> [1]"),
        ("sum(%x)", "sum(%x, keepdims=True)", "attribute: sum: keepdims default -> True"),
        ("exp(%x)", "exp(%y)", "rewired: exp: operand 0 x -> y"),
        ("divide(%x, %y)", "divide(%y, %x)", "rewired: divide: operands 0 and 1 swapped"),
        ("(%x, %y, exp(%x))", "(%x, exp(%x))", "rewired: tuple: operand 1 (y) removed"),
        ("%x", "%y", "rewired: the output: x -> y"),
        ("add(%x, 1f)", "add(%x, 2f)", "constant: add: operand 1 1.0 -> 2.0"),
        ("add(%x, 0f)", "add(%x, -0f)", "constant: add: operand 1 0.0 -> -0.0"),
        ("add(%x, 1)", "add(%x, 1i64)", "constant: add: operand 1 1 int32 -> 1 int64"),
        ("exp(%x)", "exp(sin(%x))", "added: sin added before exp"),
        (
            "exp(sin(%x))",
            "exp(%y)",
            "removed: sin removed before exp; no longer reads x; now reads y",
        ),
        ("let %v = sin(%x); exp(%x)", "exp(%x)", "removed: unused sin removed"),
        ("exp(sin(%x))", "exp(cos(%x))", "replaced: sin replaced by cos"),
        ("add(%x, sqrt(4f))", "add(%x, 2f)", "folded: 1 op folded to a constant: sqrt"),
        (
            "%0 = exp(%x); add(%0, %0)",
            "add(exp(%x), exp(%x))",
            "duplicated: exp now computed 2 times",
        ),
        (
            f"add(add(%x, {CONSTANT}[0]), {CONSTANT}[0])",
            f"add(add(%x, {CONSTANT}[0]), {CONSTANT}[1])",
            "rewired: add: operand 1 constant -> constant_1",
        ),
        (
            BRANCHES.format("%x", "%y"),
            BRANCHES.format("%y", "%x"),
            "rewired: if: operands 1 and 2 swapped",
        ),
        (
            "let %v = exp(%x); " + BRANCHES.format("%v", "%y"),
            BRANCHES.format("exp(%x)", "%y"),
            "moved: exp moved to the then branch",
        ),
        (
            "let %r = ref(%x); let %a = ref_write(%r, %y); let %b = ref_read(%r); (%a, %b)",
            "let %r = ref(%x); let %b = ref_read(%r); let %a = ref_write(%r, %y); (%a, %b)",
            "reordered: ref_write changed places with another side effect",
        ),
        (
            FUSED.format("Primitive=1"),
            "exp(tanh(%x))",
            "unfused: tanh, exp taken out of a fused function",
        ),
        (
            "exp(tanh(%x))",
            FUSED.format('Primitive=1, Compiler="dnnl"'),
            "external: tanh, exp grouped into a function for dnnl",
        ),
        (
            FUSED.format('Composite="a"'),
            FUSED.format('Composite="b"'),
            "attribute: composite b of tanh, exp: Composite a -> b",
        ),
    ],
)
def test_one_difference_is_one_change(before, after, expected):
    assert told(graph(before), graph(after)) == [expected]


def test_a_new_shape_is_told_where_it_starts():
    def typed(n):
        tensor = f"Tensor[({n}), float32]"
        return graph(f"exp(sin(%x) /* ty={tensor} */) /* ty={tensor} */", f"%x: {tensor}")

    assert told(typed(4), typed(8)) == ["type: input x: 4 float32 -> 8 float32"]


def test_inputs_that_come_go_and_move():
    assert told(graph("exp(%a)", "%a, %b"), graph("exp(%a)", "%a")) == ["removed: input b removed"]
    assert told(graph("add(%a, %b)", "%a, %b"), graph(f"add(%a, {CONSTANT}[0])", "%a")) == [
        "bound: input b bound to constant data"
    ]
    assert told(graph("add(%a, %b)", "%a, %b"), graph("add(%a, %b)", "%b, %a")) == [
        "reordered: input b moved in the signature"
    ]


@pytest.mark.parametrize("path", TEXTS, ids=lambda path: path.stem)
def test_any_two_programs_compare(path):
    before = tedd.load(path)
    for other in TEXTS:
        for view in ("graph", "layers"):
            figure = tedd.diff(before, other, view)
            same = SAME.get(path.stem, path.stem) == SAME.get(other.stem, other.stem)
            assert bool(figure.changes) != same
            assert figure.dot
            assert figure.text


def random_program(rng):
    """Each op has one or two earlier values as operands, and all values are returned."""
    return [
        (rng.choice(["exp", "sin"]), rng.randrange(n))
        if rng.random() < 0.5
        else (rng.choice(["add", "divide"]), rng.randrange(n), rng.randrange(n))
        for n in range(2, rng.randrange(4, 30))
    ]


def graph_of(program, rng):
    """The program with its values numbered at random."""
    names = ["%x", "%y", *[f"%{n}" for n in rng.sample(range(100), len(program))]]
    lines = [
        f"{name} = {op}({', '.join(names[n] for n in operands)});"
        for name, (op, *operands) in zip(names[2:], program, strict=True)
    ]
    return graph(f"{' '.join(lines)} ({', '.join(names)})")


@settings(max_examples=60)
@given(st.integers())
def test_only_a_changed_program_has_changes(seed):
    rng = random.Random(seed)
    program = random_program(rng)
    assert told(graph_of(program, rng), graph_of(program, rng)) == []
    place = rng.randrange(len(program))
    op, first, *others = program[place]
    for edit in [("power", first, *others), (op, (first + 1) % (place + 2), *others)]:
        edited = [*program[:place], edit, *program[place + 1 :]]
        assert len(told(graph_of(program, rng), graph_of(edited, rng))) == 1


def chain(ops):
    nodes = [Node(n, f"v{n}", "op", op, (n - 1,)) for n, op in enumerate(ops, 1)]
    return Graph((Node(0, "x", "input", "input"), *nodes), len(nodes), "relay")


def test_a_long_chain_needs_no_recursion_and_folds():
    figure = tedd.diff(chain(["exp"] * 20_000), chain(["exp"] * 9_000 + ["sin"] + ["exp"] * 11_000))
    assert [change.message for change in figure.changes] == ["sin added before exp"]
    assert len(figure.dot) < 5_000


def test_scattered_edits_stay_apart():
    ops = ["exp", "sin"] * 200
    edited = ["cos" if n % 97 == 0 else op for n, op in enumerate(ops)]
    assert [change.kind for change in tedd.diff(chain(ops), chain(edited)).changes] == [
        "replaced"
    ] * 5


def test_a_function_attribute_and_a_dialect_are_changes():
    plain = chain(["exp"])
    assert told(plain, replace(plain, attrs={"num_input": 1}, dialect="relax")) == [
        "dialect: Relay became Relax",
        "attribute: the function: num_input unset -> 1",
    ]


PUBLIC = {
    "atrous_fac": [
        "removed: space_to_batch_nd removed before conv2d",
        "attribute: conv2d: padding [1, 1, 1, 1] -> [2, 2, 2, 2], dilation default -> [2, 2]",
        "removed: batch_to_space_nd removed before the output",
    ],
    "custom_net_ecs": ["merged: 2 equal add merged into one"],
    "custom_net_fc": ["folded: 2 ops folded to a constant: add, multiply"],
    "example_cpbm": [
        "combined: 3 batch_matmul combined into one batch_matmul, with concatenate, 3 strided_slice"
    ],
    "example_cpc2d": [
        "combined: 3 conv2d combined into one conv2d, with concatenate, 3 strided_slice"
    ],
    "example_cpd": [
        "combined: 3 dense combined into one batch_matmul, with 2 stack, split, 3 squeeze"
    ],
    "example_fm": [
        "replaced: tanh replaced by fast_tanh",
        "replaced: softmax replaced by fast_softmax",
    ],
    "example_fo": [
        "fused: add fused alone",
        "fused: conv2d, add, add fused",
        "fused: conv2d fused alone",
        "fused: conv2d, add fused",
    ],
    "example_ruf": [],
    "example_si": [
        "replaced: batch_norm replaced by 11 ops "
        "(3 add, sqrt, divide, 3 multiply, 2 expand_dims, negative)"
    ],
    "tvm_case_mc": [
        "composite: conv2d, bias_add, relu grouped into composite conv2d_bias_relu",
        "composite: add, relu grouped into composite add_relu",
    ],
}
"""Model-labelled, from reading each pair of files."""


def public_pair(name):
    return [public_data(f"visutvm/{name}_{side}.txt") for side in ("bp", "ap")]


@pytest.mark.parametrize("name", PUBLIC)
def test_public_examples(name):
    assert told(*public_pair(name)) == PUBLIC[name]


@pytest.mark.parametrize("name", ["resnet18", "resnet18_onnx", "resnet50", "mobilenet_v2"])
def test_public_models_change_by_their_fused_functions_alone(name):
    before, after = public_pair(f"{name}_fo")
    kinds = [change.kind for change in tedd.diff(before, after).changes]
    assert kinds == ["fused"] * after.read_text().count("Primitive=1")
