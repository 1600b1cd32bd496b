"""Whole models: their layers, weights, repeats and modules, as imported and as lowered."""

import re

import pytest

from tests.support import HAS_TVM, OTHER_TVM

if not HAS_TVM:
    pytest.skip(OTHER_TVM, allow_module_level=True)

import tvm
from tvm import relax
from tvm.relax import op
from tvm.relax.frontend import nn

import tedd
from tedd.analysis.graph.repeats import find_repeats
from tests.cases.transformers import bert, bind, const, dotted, flattened, model, normalized, number

pytestmark = pytest.mark.tvm
MEMORY = "StaticPlanBlockMemory LowerAllocTensor KillAfterLastUse LowerRuntimeBuiltin VMShapeLower"


def lowered(module, passes=MEMORY):
    first = "LegalizeOps ToNonDataflow RemovePurityChecking CallTIRRewrite AttachGlobalSymbol"
    for name in (*first.split(), *passes.split()):
        module = getattr(relax.transform, name)()(module)
    return module


def test_a_bert_is_its_layers_and_has_every_weight():
    module = bert(6)
    counts = tedd.snapshot(module).layers().inspect()["nodes"]
    wanted = {"attention": 6, "linear_bias": 36, "layer_norm": 13, "gelu": 6, "add": 12}
    assert {name: counts[name] for name in wanted} == wanted
    assert len(tedd.weights(module)) == 2 * (36 + 13)


@pytest.mark.parametrize(
    ("layers", "path", "title"),
    [
        (6, None, ""),
        (2, None, ""),
        (6, dotted, "encoder.layer.0 to 5"),
        (6, flattened, "encoder_layer_0 to 5"),
    ],
)
def test_equal_layers_fold_at_their_edge(layers, path, title):
    graph = tedd.snapshot(bert(layers, path))
    for view, shown in (("graph", graph), ("layers", graph.layers())):
        (repeat,) = find_repeats(shown)
        assert (len(repeat.rounds), repeat.title) == (layers, title)
        assert shown.result in repeat.rounds[-1]
        lines = tedd.draw(graph, view, fold=True).text.splitlines()
        (start,) = (n for n, line in enumerate(lines) if line.startswith(f"x{layers}"))
        assert title in lines[start]
        assert all(line.startswith("  ") for line in lines[start + 1 : -1]), "the mask comes before"


def test_a_layer_shows_its_module_unless_its_weight_is_tied():
    def body(x, named):
        return op.linear(op.linear(op.linear(x, named["a.0.w"]), named["b.w"]), named["b.w"])

    figure = tedd.draw(model(body, (2, 4), weights={"a.0.w": (4, 4), "b.w": (4, 4)}), "layers")
    assert re.findall(r"  in (\S+)", figure.text) == ["a.0"]
    assert ">a.0<" in figure.dot


def test_bundled_weights_fold_too():
    module = relax.transform.BundleModelParams()(bert(3, dotted))
    assert [len(repeat.rounds) for repeat in find_repeats(tedd.snapshot(module))] == [3]


class Cached(nn.Module):
    def __init__(self):
        self.cache, self.fc = nn.KVCache(4, [8]), nn.Linear(8, 8)

    def forward(self, x):
        self.cache.append(x)
        return self.fc(nn.op.sum(self.cache.view(4), 0, keepdims=True)) + x


class Decoder(nn.Module):
    def __init__(self):
        self.layers = nn.ModuleList([Cached() for _ in range(4)])

    def forward(self, x):
        return self.layers(x)


@pytest.mark.parametrize(("mode", "title"), [("plain", "layers.0"), ("packed", "layers_0")])
def test_layers_that_return_their_caches_all_fold(mode, title):
    modes = {"param_mode": mode, "effect_mode": mode}
    spec = {"forward": {"x": nn.spec.Tensor((1, 8), "float32"), "$": modes}}
    module, _ = Decoder().export_tvm(spec, debug=True)
    for each in (module, lowered(module)):
        assert f"x4 {title} to 3:" in tedd.draw(each, function="forward", fold=True).text


def drawn(graph, **options):
    return set(re.findall(r"(\w+) -> (\w+)", tedd.draw(graph, **options).dot))


def stack(x, named):
    for weight in named.values():
        x = bind(op.exp(op.matmul(x, weight)) + x)
    return x


@pytest.mark.parametrize("count", range(6))
def test_a_lowered_model_is_its_kernels_at_every_stage(count):
    weights = {f"block.{n}.weight": (4, 4) for n in range(5)}
    rows = getattr(tvm, "tirx", None) or tvm.tir
    module = model(stack, (rows.Var("n", "int64"), 4), weights=weights)
    graph = tedd.snapshot(lowered(module, " ".join(MEMORY.split()[:count])), "main")
    text = tedd.draw(graph, fold=True).text
    assert "x5 block.0 to 4" in text
    assert len(re.findall(" = ", text)) == 3
    assert not re.search("alloc|kill|shape_|check_", text + tedd.draw(graph, "code").text)
    assert "alloc_tensor" in tedd.draw(graph, bookkeeping=True).text
    linked = {(p.id, n.id) for n in graph.nodes for p in graph.parents(n) if p.kind != "weight"}
    assert drawn(graph, fold=False) == linked | {(graph.producer(graph.outputs[0]).id, "Output")}
    assert linked <= {(n.id, child.id) for n in graph.nodes for child in graph.children(n)}
    assert [n.callee for n in graph.children("x0")] == ["matmul", "add"]


def test_a_focus_on_a_tensor_is_on_its_kernel_and_one_on_a_kill_shows_it():
    graph = tedd.snapshot(lowered(model(lambda x: op.log(op.exp(x)) + const(4), (4,))), "main")
    tensor = next(node for node in graph.nodes if node.op == "vm.alloc_tensor")
    kill = next(node for node in graph.nodes if node.op == "vm.kill_object")
    assert drawn(graph, focus=tensor.name) == drawn(graph, focus=graph.producer(tensor).name)
    assert any(kill.id in edge for edge in drawn(graph, focus=kill.name))


@pytest.mark.parametrize("passes", ["", MEMORY])
def test_the_tensor_that_a_branch_gives_is_hidden_too(passes):
    module = model(lambda x: relax.If(op.max(x) > number(0.0), op.sin(x), op.cos(x)), (4,))
    graph = tedd.snapshot(lowered(module, passes), "main")
    assert "alloc" not in tedd.draw(graph).text
    (sine,) = (node for node in graph.nodes if node.callee == "tir_sin")
    assert [node.name for node in graph.parents(sine)] == ["x0"]
    (branching,) = graph.consumers(sine)
    assert branching.kind == "if" and (sine.id, branching.id) in drawn(graph)


def test_a_diff_shows_the_bookkeeping_only_if_it_changed():
    def of(first, passes):
        return lowered(model(lambda x: op.sin(op.log(first(x))), (4,)), passes)

    planned = tedd.diff(of(op.exp, ""), of(op.exp, "StaticPlanBlockMemory"), function="main")
    assert "alloc_storage" in planned.dot
    assert "alloc_tensor" not in tedd.diff(of(op.exp, ""), of(op.cos, ""), function="main").dot


def test_data_flows_through_a_kernel_that_works_in_place():
    module = relax.transform.LegalizeOps()(model(lambda x: op.log(op.exp(x)), (4,)))
    exp, log = (module.get_global_var(name) for name in ("tir_exp", "tir_log"))
    x = module["main"].params[0]
    builder = relax.BlockBuilder(module)
    with builder.function("other", [x], pure=False):
        target = builder.emit(op.builtin.alloc_tensor(relax.ShapeExpr([4]), "float32", 0))
        for kernel, source in ((exp, x), (log, target)):
            builder.emit(relax.Call(kernel, [source, target]))
        builder.emit_func_output(target)
    graph = tedd.snapshot(builder.get(), "other")
    last = graph.producer(graph.outputs[0])
    assert [last.callee, *[node.callee for node in graph.parents(last)]] == ["tir_log", "tir_exp"]


def test_a_dump_has_every_weight_although_it_lacks_their_shapes(tmp_path):
    def body(x):
        rows = bind(op.take(const(9, 8), op.astype(x, "int64"), 0))
        y = const(8) + op.matmul(normalized(rows) * const(8) + const(8), const(8, 8))
        return op.where(y > number(0.0), y, number(float("-inf")))

    (path := tmp_path / "dump.py").write_text(model(body, (2, 4)).script())
    graph = tedd.load(path)
    assert len(graph.weights) == 5
    assert graph.layers().inspect()["nodes"]["embedding"] == 1
    assert "-inf" in tedd.draw(graph).text
