from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import ROOT, only_te, public_data

pytestmark = only_te()

import numpy as np
import tvm
from tvm import relay
from tvm.relay import testing

import tedd
from tedd import weights
from tedd.errors import InputError
from tedd.formats.graph_json import validate
from tests.cases import workloads
from tests.texts import relay_graph

NETWORKS = {
    "mlp": lambda: testing.mlp.get_net(1),
    "resnet": lambda: testing.resnet.get_net(1, 1000, 50),
    "mobilenet": testing.mobilenet.mobile_net,
    "densenet": lambda: testing.densenet._make_dense_net(
        64, 32, [6, 12], (1, 3, 56, 56), "float32"
    ),
    "inception": lambda: testing.inception_v3.get_net(1, 1000, (3, 299, 299), "float32"),
    "squeezenet": lambda: testing.squeezenet.get_net(1, (3, 224, 224), 1000, "1.0", "float32"),
    "vgg": lambda: testing.vgg.get_net(1, (3, 224, 224), 1000, "float32"),
    "lstm": lambda: testing.lstm.get_net(2, 4),
    "dcgan": lambda: testing.dcgan.get_net(1),
    "dqn": lambda: testing.dqn.get_net(1),
}
HEADER = '#[version = "0.0.5"]\n'
PROGRAMS = {
    "recursion": """
        def @down(%n: int32) -> int32 { if (%n == 0) { 1 } else { %n * @down(%n - 1) } }
        def @main(%n: int32) { @down(%n) }""",
    "loop": """def @main(%n: int32) {
        let %loop = fn (%i: int32) -> int32 { if (%i < %n) { %loop(%i + 1) } else { %i } };
        %loop(0) }""",
    "lists": """type List[A] { Cons(A, List[A]), Nil, }
        def @map[A, B](%f: fn (A) -> B, %l: List[A]) -> List[B] {
          match (%l) { Cons(%h, %t) => Cons(%f(%h), @map(%f, %t)), Nil => Nil, } }
        def @twice(%v: float32) { %v + %v }
        def @main(%x: float32) -> List[float32] { @map(@twice, Cons(%x, Nil)) }""",
    "partial": """type Opt { Some(int32), Nope, }
        def @main(%x: int32) { match? ((Some(%x), %x)) { (Some(%a), _) => %a, } }""",
    "refs": """def @main(%x: float32) {
        let %r = ref(%x); let %u = ref_write(%r, 1f); ref_read(%r) }""",
    "shared group": """def @main(%x: float32) {
        %0 = fn (%p: float32, Primitive=1) { exp(%p) }; %0(%0(%x)) }""",
}


def typed(expr):
    module = expr if isinstance(expr, tvm.IRModule) else tvm.IRModule.from_expr(expr)
    return relay.transform.InferType()(module)


def tvm_edges(function):
    """Pairs of operators, seen through tuples, items and fused functions."""
    edges = Counter()

    def visit(expr, bound, seen):
        if expr not in seen:
            seen[expr] = sources(expr, bound, seen)
        return seen[expr]

    def sources(expr, bound, seen):
        if isinstance(expr, relay.Call):
            given = [visit(argument, bound, seen) for argument in expr.args]
            if isinstance(expr.op, relay.Function):
                fused = expr.op.attrs and "Primitive" in expr.op.attrs.keys()  # noqa: SIM118
                wired = zip(expr.op.params, given, strict=True)
                wired = {p: value if fused else ["parameter"] for p, value in wired}
                inner = visit(expr.op.body, wired, {} if fused else seen)
                return inner if fused else ["call"]
            edges.update((source, n, expr.op.name) for n, g in enumerate(given) for source in g)
            return [expr.op.name]
        if isinstance(expr, relay.Tuple):
            return [source for field in expr.fields for source in visit(field, bound, seen)]
        if isinstance(expr, relay.TupleGetItem):
            return visit(expr.tuple_value, bound, seen)
        if isinstance(expr, relay.Let):
            bound[expr.var] = visit(expr.value, bound, seen)
            return visit(expr.body, bound, seen)
        return bound.get(expr, [getattr(expr, "name_hint", "constant")])

    visit(function.body, {}, {})
    return edges


def our_edges(graph):
    def sources(index):
        node = graph.producer(graph.nodes[index])
        if node.kind in ("tuple", "item"):
            return [source for part in node.inputs for source in sources(part)]
        return [node.name if node.kind == "input" else node.op]

    calls = [node for node in graph.nodes if node.kind == "op"]
    return Counter((s, n, c.op) for c in calls for n, i in enumerate(c.inputs) for s in sources(i))


def assert_prints_back(module):
    graph = tedd.snapshot(module)
    validate(graph)
    for types in (True, False):
        parsed = relay.parse(graph.to_relay(types))
        tvm.ir.assert_structural_equal(parsed["main"], module["main"], map_free_vars=True)


@pytest.mark.parametrize("name", NETWORKS)
def test_networks_agree_with_tvm(name):
    plain = typed(NETWORKS[name]())
    counts = {str(op): int(n) for op, n in relay.analysis.list_op_freqs(plain).items()}
    fused = typed(relay.transform.FuseOps(2)(plain))
    for module in (plain, fused):
        graph = tedd.snapshot(module)
        assert graph.inspect()["ops"] == counts
        assert our_edges(graph) == tvm_edges(module["main"])
        assert our_edges(relay_graph(module.astext())) == our_edges(graph)
    assert_prints_back(fused)


@pytest.mark.parametrize("name", PROGRAMS)
def test_control_flow(name):
    module = relay.parse(HEADER + PROGRAMS[name])
    live, text = tedd.snapshot(module), relay_graph(module.astext())
    assert [(n.op, n.inputs, n.inside) for n in live.nodes] == [
        (n.op, n.inputs, n.inside) for n in text.nodes
    ]
    validate(live)
    tvm.ir.assert_structural_equal(relay.parse(live.to_relay()), module, map_free_vars=True)


@st.composite
def programs(draw):
    x, y = relay.var("x", shape=(4, 6)), relay.var("in.put:0", shape=(4, 6))
    condition = relay.var("c", shape=(), dtype="bool")
    counter = iter(range(1000))

    def block(values, depth):
        values = list(values)
        for _ in range(draw(st.integers(1, 5))):
            a, b = draw(st.sampled_from(values)), draw(st.sampled_from(values))
            values.append(step(draw(st.integers(0, 11 if depth else 7)), a, b, values, depth - 1))
        return values[-1]

    def step(choice, a, b, values, depth):
        if choice < 8:
            parts = relay.split(a, [2], axis=1)
            return [
                relay.subtract(a, b),
                relay.nn.leaky_relu(a, alpha=0.25),
                relay.multiply(a, relay.const(0.1)),
                relay.concatenate([parts[1], parts[0]], axis=1),
                relay.Tuple([a, b])[1],
                relay.reshape(relay.transpose(a), (4, 6)),
                relay.clip(a, -float("inf"), 6.0),
                relay.cast(relay.cast(a, "int8") + relay.const(-3, "int8"), "float32"),
            ][choice]
        if choice == 8:
            return relay.If(condition, block(values, depth), block(values, depth))
        variable = relay.var(f"v{next(counter)}", shape=(4, 6))
        if choice == 9:
            return relay.Let(variable, a, block([*values, variable], depth))
        if choice == 10:
            return relay.Function([variable], block([*values, variable], depth))(a)
        fused = relay.Function([variable], block([variable], 0))
        return fused.with_attr("Primitive", tvm.tir.IntImm("int32", 1))(a)

    return typed(relay.Function([x, y, condition], block([x, y], 2)))


@given(programs())
@settings(max_examples=60)
def test_a_program_and_its_text_give_one_graph(module):
    assert relay_graph(module.astext()) == tedd.snapshot(module)
    assert_prints_back(module)


def test_attributes_and_shapes_print_back():
    x = relay.var("x", shape=(relay.Any(), tvm.te.size_var("n"), 8))
    wide = [tvm.tir.IntImm("int64", n) for n in (0, 2)]
    fields = [
        relay.strided_slice(x, wide[:1], wide[1:], axes=[2]),
        relay.nn.leaky_relu(x, alpha=0.123456789),
        relay.clip(x, -1e40, 1.0),
        relay.arange(relay.const(3.0)),
        relay.cumsum(x, axis=2),
        relay.annotation.on_device(x, tvm.cpu(1)),
        relay.split(x, 2, axis=2).astuple(),
    ]
    module = typed(relay.Tuple(fields))
    graph = tedd.snapshot(module)
    assert graph.inputs[0].shape == (None, "n", 8)
    assert graph.find("split").attrs == {"indices_or_sections": 2, "axis": 2}
    assert_prints_back(module)


def test_fused_lets_print_back():
    fused = typed(relay.transform.FuseOps(2)(typed(testing.mlp.get_net(1))))
    module = typed(relay.transform.ToANormalForm()(fused))
    assert tedd.snapshot(module).inspect()["nodes"] == tedd.snapshot(fused).inspect()["nodes"]
    assert_prints_back(module)


def test_external_functions_are_groups():
    x = relay.var("x", shape=(2,))
    begin = relay.op.annotation.compiler_begin(x, "mine")
    module = typed(relay.op.annotation.compiler_end(relay.exp(begin), "mine"))
    module = typed(relay.transform.PartitionGraph()(module))
    graph = tedd.snapshot(module)
    assert graph.inspect()["nodes"] == {"total": 2, "input": 1, "external": 1}
    assert [node.op for node in graph.consumers("x")] == ["exp"]
    assert_prints_back(module)


def test_a_constant_without_data_prints_as_a_parameter():
    graph = tedd.load(ROOT / "tests" / "cases" / "relay_text" / "fused.txt")
    parameters = relay.parse(graph.to_relay())["main"].params
    assert [p.name_hint for p in parameters] == ["x", "w", "constant"]


def test_an_external_function_takes_its_constants_as_parameters():
    x = relay.var("x", shape=(2,))
    operands = (x, relay.const(np.ones(2, "float32")))
    scaled = relay.multiply(*[relay.op.annotation.compiler_begin(v, "mine") for v in operands])
    module = relay.transform.PartitionGraph()(
        typed(relay.op.annotation.compiler_end(scaled, "mine"))
    )
    parsed = tedd.snapshot(relay.parse(tedd.snapshot(module).to_relay()))
    assert [node.name for node in parsed.parents("multiply")] == ["x", "constant"]


@pytest.mark.parametrize("target", ["llvm -mattr=+avx2 -fast-math", "cuda -arch=sm_70"])
def test_an_optimized_module_prints_back(target):
    with tvm.transform.PassContext(opt_level=3):
        module, _ = relay.optimize(typed(testing.mlp.get_net(1)), target)
    assert_prints_back(module)


def test_a_dump_with_devices_prints_back():
    graph = tedd.load(ROOT / "tests" / "cases" / "relay_text" / "optimized.txt")
    assert relay.parse(graph.to_relay())["main"].virtual_device_.target.kind.name == "llvm"


def test_arithmetic_on_dimensions_prints_back():
    n = tvm.te.size_var("n")
    x = relay.var("x", shape=(n * 2 + 1, n // 4))
    assert_prints_back(typed(relay.concatenate([x, x], 1)))


@pytest.mark.parametrize(
    "make",
    [
        lambda x: relay.unique(x)[0],
        lambda x: relay.nn.dilate(x, (2,)),
        lambda x: relay.scatter_elements(x, x, x, reduction="add"),
        lambda x: relay.op.annotation.compiler_begin(x, "mine"),
    ],
)
def test_ops_that_register_no_attributes_print_back(make):
    module = typed(make(relay.var("x", shape=(2,), dtype="int32")))
    assert_prints_back(module)
    graph = tedd.snapshot(module)
    assert relay_graph(graph.to_relay()).to_relay() == graph.to_relay()


def test_a_missing_attribute_is_not_printed():
    with pytest.raises(InputError, match="metadata"):
        relay_graph(str(relay.split(relay.var("x"), 2).astuple())).to_relay()


@pytest.mark.parametrize("cuts", [3, [1, 4]])
def test_a_typed_split_needs_no_metadata(cuts):
    module = typed(relay.split(relay.var("x", shape=(2, 6)), cuts, axis=-1).astuple())
    assert relay_graph(str(module)) == tedd.snapshot(module)


def test_public_dumps_print_back():
    for path in sorted(public_data("visutvm").glob("*.txt")):
        graph = tedd.load(path)
        # TVM's parser infers types, which it cannot do from a constant that has none.
        inferable = all(node.type for node in graph.nodes if node.kind == "constant")
        if inferable and "virtual_device" not in graph.attrs:
            again = tedd.snapshot(relay.parse(graph.to_relay()))
            assert again.inspect()["ops"] == graph.inspect()["ops"], path.name


def test_functions_that_share_a_variable():
    x, helper = relay.var("x", shape=(2,)), relay.GlobalVar("helper")
    shared = relay.exp(x)
    functions = {helper: relay.tanh(shared), relay.GlobalVar("main"): helper(shared)}
    module = tvm.IRModule({name: relay.Function([x], body) for name, body in functions.items()})
    assert relay_graph(str(module)) == tedd.snapshot(module)


def test_a_module_lowered_for_the_vm():
    module, _ = relay.vm.VMCompiler().optimize(typed(testing.mlp.get_net(1)), "llvm")
    graph = tedd.snapshot(module)
    validate(graph)
    assert graph.inspect()["nodes"] == relay_graph(str(module)).inspect()["nodes"]
    with pytest.raises(InputError, match="no Relay definition"):
        graph.to_relay()


def test_an_untyped_function_has_its_declared_type():
    x = relay.var("x")
    function = relay.Function([x], relay.exp(x), relay.TensorType((2,)))
    assert tedd.snapshot(function).outputs[0].shape == (2,)


def test_an_untyped_expression():
    graph = tedd.snapshot(relay.split(relay.exp(relay.var("x", shape=(4,))), 2))
    assert [node.op for node in graph.nodes] == ["input", "exp", "split"]
    assert (graph.inputs[0].shape, graph.outputs[0].shape) == ((4,), None)


def test_weights_by_name_and_as_constants():
    module, params = testing.mlp.get_workload(1)
    graph = tedd.snapshot(module, params=params)
    assert [value.name for value in graph.inputs] == ["data"]
    assert [weight.role for weight in graph.weights] == ["weight", "bias"] * 3
    assert list(weights(module, params)) == [weight.name for weight in graph.weights]

    bound = relay.build_module.bind_params_by_name(module["main"], params)
    first = tedd.snapshot(bound).weights[0]
    np.testing.assert_array_equal(weights(bound)[first.name], params["fc1_weight"].numpy())
    assert len(tedd.snapshot(bound).to_json()) < 10_000


@pytest.mark.parametrize("make", [workloads.relay_chain, workloads.relay_lets])
def test_long_chains(make):
    assert sum(tedd.snapshot(make(3000)[0]).inspect()["ops"].values()) == 3000


def test_a_global_functions_constant_is_passed_down_from_main():
    x, y, z = (relay.var(name, shape=(2,)) for name in "xyz")
    inner, outer = relay.GlobalVar("inner"), relay.GlobalVar("outer")
    module = tvm.IRModule()
    module[inner] = relay.Function([x], x + relay.const([1.0, 2.0]), x.type_annotation)
    module[outer] = relay.Function([y], relay.exp(inner(y)), y.type_annotation)
    module["main"] = relay.Function([z], outer(z) * inner(z))
    graph = tedd.snapshot(relay.transform.InferType()(module))
    parsed = relay.parse(graph.to_relay())
    assert [len(parsed[name].params) for name in ("main", "outer", "inner")] == [2, 2, 2]
    assert tedd.snapshot(parsed).inspect()["ops"] == graph.inspect()["ops"]
