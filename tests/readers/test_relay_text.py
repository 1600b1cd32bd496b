import json
import random
import re

import pytest

import tedd
from tedd.base import limits
from tedd.errors import InputError, LimitError, TeddError
from tests.support import ROOT, public_data
from tests.texts import from_text, json_graph, relay_graph

CASES = ROOT / "tests" / "cases" / "relay_text"
NETWORK = {"nn.conv2d": 1, "nn.relu": 1, "add": 1, "nn.max_pool2d": 1}
OPS = {
    "composite": NETWORK,
    "dyn": {"add": 1},
    "fused": NETWORK,
    "if": {"exp": 1, "tanh": 1, "nn.relu": 1},
    "let": NETWORK,
    "match": {"exp": 1},
    "multi": {"exp": 1},
    "odd_names": {"concatenate": 1, "clip": 1},
    "odd_names_meta": {"concatenate": 1, "clip": 1},
    "optimized": {**NETWORK, "on_device": 4},
    "plain": NETWORK,
    "ref": {},
    "split12": {"exp": 1, "split": 1, "add": 1},
    "tuples": {"split": 1, "exp": 1, "concatenate": 1, "tanh": 1},
}


def text_of(name):
    return (CASES / f"{name}.txt").read_text(encoding="utf-8")


def case(name):
    return relay_graph(text_of(name))


def parents(graph, name):
    return [node.name for node in graph.parents(name)]


@pytest.mark.parametrize("name", OPS)
def test_each_case_reads_saves_and_draws(name):
    graph = case(name)
    assert graph.inspect()["ops"] == OPS[name]
    assert json_graph(json.loads(graph.to_json(), parse_constant=pytest.fail)) == graph
    for view in ("graph", "layers"):
        figure = tedd.draw(graph, view=view)
        assert "output" in figure.text
        assert "-> Output" in figure.dot


def test_names_are_taken_as_declared():
    graph = case("odd_names")
    names = ["input.1", "onnx::Conv_12", "v/l/0:0", "a b", "v0", "serving_default:0", "x-1"]
    names += ["x", "x1", "v权重", "a,b(c)"]
    assert [value.name for value in graph.inputs] == names
    assert parents(graph, "tuple") == names
    assert parents(graph, "clip") == ["input.1"]
    assert graph.find("concatenate").span == "/model/l.0/Concat; x:0:0"


def test_metadata_gives_narrow_scalars():
    def narrow(graph):
        return [n.attrs for n in graph.nodes if n.type and n.type.dtype in ("int8", "uint8")]

    assert all("value" in attrs for attrs in narrow(case("odd_names_meta")))
    assert narrow(case("odd_names")) == [{}, {}]


def test_items_past_nine_and_several_outputs():
    assert parents(case("split12"), "add") == ["split.1", "split.11"]
    assert [value.shape for value in case("tuples").outputs] == [(1, 2, 8, 8), (1, 1, 8, 8)]


def test_lets_dissolve():
    graph = case("let")
    assert [value.name for value in graph.inputs] == ["x", "w"]
    assert parents(graph, "x_3") == ["x_1", "x_2"]


def test_a_value_that_both_branches_use_belongs_to_neither():
    graph = relay_graph("fn (%c: bool, %x) { if (%c) { %0 = exp(%x); tanh(%0) } else { log(%0) } }")
    inside = {node.op: node.inside and node.inside[1] for node in graph.nodes}
    assert (inside["exp"], inside["tanh"], inside["log"]) == (None, 0, 1)


def test_device_addresses_are_left_out():
    assert "56386e" not in case("optimized").to_json()


def test_version_0_6():
    graph = relay_graph(
        "v0.0.4\nfree_var %x: Tensor[(2), float32]\nlet %r = ref(%x);\n"
        "let %u = (%r := exp(%x));\n%r^\n// meta data omitted\n"
    )
    assert [node.op for node in graph.nodes] == ["input", "ref", "exp", "ref_write", "ref_read"]


def test_hand_written_text():
    graph = relay_graph(
        """// a comment /* and /* a nested */ one */
        extern type T[A]
        def @f(%x:float32,%y:float32) { let %x = %x + %y * 2f; /* a /* b */ */ %x - 1f < %y }"""
    )
    assert graph.function == "f"
    assert list(graph.inspect()["ops"]) == ["multiply", "add", "subtract", "less"]
    assert parents(graph, "subtract")[0] == "x1"


def test_a_tir_function_is_passed_over():
    text = "@k = # from tvm.script import tir as T\n@T.prim_func\ndef k():\n  pass\n\n"
    assert relay_graph(text + text_of("let")) == case("let")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("log", ["", "[12:00:01] pass.cc:10: after (FuseOps)\n", "[1] a.cc:2: "])
def test_files_as_people_save_them(tmp_path, encoding, log):
    path = tmp_path / "dump.txt"
    path.write_bytes((log + text_of("odd_names_meta")).replace("\n", "\r\n").encode(encoding))
    assert tedd.load(path) == case("odd_names_meta")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("fn (%x) {\n  exp(%x\n}", "line 3, column 1: expected ',' or ')'"),
        ("fn (%x) {\n  exp(%y)\n}", "line 2, column 7: expected a variable that is declared"),
        ("fn (%x: Tensor[(1), float32) { %x }", "line 1, column 28: expected ']'"),
        ("fn (%x) { exp(%x)", "found the end of the text"),
        ("fn (%x) { %x }\n#[metadata]\n{", "metadata that starts at line 2"),
        ("def @a() { 1 }\ndef @b() { 2 }", "choose one with function= from a, b"),
    ],
)
def test_errors_say_where_and_what(text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        relay_graph(text)


def test_public_dumps():
    paths = sorted(public_data("visutvm").glob("*.txt"))
    assert paths
    for path in paths:
        text = re.sub(r"/\*.*?\*/", "", path.read_text(encoding="utf-8"))
        called = re.findall(r"(?:^\s*|= )([a-z][\w.]*)\(", text, re.MULTILINE)
        graph = tedd.load(path)
        assert graph.inspect()["ops"] == {op: called.count(op) for op in called}, path.name
        assert json_graph(json.loads(graph.layers().to_json())) == graph.layers()


@pytest.mark.parametrize("step", ["%{n} = exp({last});", "let %v{n} = exp({last});"])
def test_long_chains_need_no_recursion(step):
    prefix = "%v" if "let" in step else "%"
    lines = [step.format(n=n, last=f"{prefix}{n - 1}" if n else "%x") for n in range(5000)]
    graph = relay_graph("fn (%x) {\n" + "\n".join(lines) + f"\n{prefix}4999 }}")
    assert relay_graph(graph.to_relay()).inspect()["ops"] == {"exp": 5000}
    assert "x5000" in tedd.draw(graph).dot


def test_shared_values_are_read_once():
    lines = [f"%{n + 1} = (%{n}, %{n});" for n in range(100)]
    graph = relay_graph("fn (%x: float32) { %0 = exp(%x);" + "".join(lines) + "f(%100) }")
    assert len(graph.nodes) == 103
    assert len(graph.to_json() + graph.to_relay() + tedd.draw(graph, fold=False).dot) < 100_000


def nested_ifs(depth):
    return "fn (%c) {" + "if (%c) {" * depth + "exp(%c)" + "} else { %c }" * depth + "}"


def test_nesting_up_to_the_limit():
    graph = relay_graph(nested_ifs(limits.NESTING))
    assert json_graph(json.loads(graph.to_json())) == relay_graph(graph.to_relay())
    assert tedd.draw(graph).dot.count("subgraph") == limits.NESTING
    for text in (nested_ifs(limits.NESTING + 1), "(" * 5000, "fn (%x: " + "(" * 5000):
        with pytest.raises(LimitError):
            relay_graph(text)


def test_copies_of_fused_bodies_meet_the_node_limit(monkeypatch):
    monkeypatch.setattr(limits, "NODES", 1000)
    text = "def @f0(%x, Primitive=1) { exp(%x) }"
    for n in range(40):
        text += f"def @f{n + 1}(%x, Primitive=1) {{ @f{n}(@f{n}(%x)) }}"
    with pytest.raises(LimitError):
        relay_graph(text)


def damaged(text, rng):
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        at, other = rng.randrange(len(text) + 1), rng.randrange(len(text) + 1)
        piece = rng.choice(["", text[other : other + rng.randint(1, 30)], rng.choice("%(){};,.")])
        text = text[:at] + piece + text[at + rng.randint(0, 6) :]
    return text


def test_damaged_text_gives_a_valid_graph_or_our_error():
    rng = random.Random(0)
    texts = [re.sub(r" /\*.*?\*/", "", text_of(name)) for name in OPS]
    read = 0
    for _ in range(1500):
        try:
            graph = relay_graph(damaged(rng.choice(texts), rng))
        except TeddError:
            continue
        assert json_graph(json.loads(graph.to_json())) == graph
        assert tedd.draw(graph, view="layers").text
        read += 1
    assert 200 < read < 1050, "the damage must reach both the errors and the views"


@pytest.mark.parametrize("dump", [text_of("fused"), "fn (%x) { exp(%x) }\n"])
@pytest.mark.parametrize("form", ["\x1b[32m[1] a.cc:2: \x1b[0m{}", "```\n{}```", "{}[12:00] done"])
def test_what_a_terminal_puts_around_a_dump(form, dump):
    assert from_text(form.format(dump), "log") == relay_graph(dump)


def test_a_mistyped_definition_is_no_log_line():
    with pytest.raises(InputError, match="line 2, column 1"):
        relay_graph("def @main() { 1 }\ndeff @other() { 2 }")


@pytest.mark.parametrize("body", ["exp(%x)", "let %a = exp(%x); let %b = log(%a); %b"])
def test_the_output_has_the_declared_type(body):
    graph = relay_graph(f"fn (%x) -> Tensor[(2), float32] {{ {body} }}")
    assert graph.outputs[0].shape == (2,)
