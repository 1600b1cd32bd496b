"""A diff says only what happened, and all of it: whole modules, lowering, and TVM's pipelines."""

from dataclasses import replace

import pytest

from tests.readers.tensorir.support import IS_CURRENT, block, script

# isort: split
import numpy as np
import tvm
from tvm import relax, te
from tvm.relax import op, transform

import tedd
from tedd.cli import main
from tedd.readers.versions import tir
from tests.analysis.changes.support import told
from tests.cases.tensorir import Schedule

pytestmark = pytest.mark.tvm

Tensor = getattr(relax, "TensorStructInfo", None) or relax.TensorType
BUILD = tir.build if IS_CURRENT else tvm.build
WEIGHT = np.arange(16, dtype="float32").reshape(4, 4)


def module(build, *types, name="main"):
    inputs = [relax.Var(f"x{n}", Tensor(*each)) for n, each in enumerate(types)]
    builder = relax.BlockBuilder()
    with builder.function(name, inputs):
        with builder.dataflow():
            result = builder.emit_output(build(*inputs))
        builder.emit_func_output(result)
    return builder.get()


def dense(weight, name="main"):
    return module(lambda x: op.matmul(x, relax.const(weight)), ((4, 4), "float32"), name=name)


def scaling(factor):
    a = te.placeholder((64, 64), name="A")
    return te.create_prim_func([a, te.compute(a.shape, lambda i, j: a[i, j] * factor, name="B")])


def test_other_data_in_a_constant(tmp_path):
    expected = ["constant: the constant 4×4 float32 for matmul has other data"]
    assert told(dense(WEIGHT), dense(WEIGHT.T.copy())) == expected
    assert tedd.diff(dense(WEIGHT), dense(WEIGHT.copy())).text == "No changes."
    transposing = tvm.transform.module_pass(lambda *_: dense(WEIGHT.T.copy()), opt_level=0)
    with tedd.Trace() as trace:
        transposing(dense(WEIGHT))
    trace.save(tmp_path / "trace.json")
    for each in (trace, tedd.load(tmp_path / "trace.json")):
        assert [f"{c.kind}: {c.message}" for c in each.steps[0].changes] == expected


def test_a_snapshot_reads_no_data_and_says_so():
    before = tedd.snapshot(dense(WEIGHT))
    assert not any(node.digest for node in before.nodes)
    text = tedd.diff(before, dense(WEIGHT.T.copy())).text
    assert "No changes." not in text
    assert "constant tensors is not compared" in text


def test_other_functions_of_the_module():
    before = tvm.IRModule({"main": scaling(2), "helper": scaling(3), "spare": scaling(5)})
    after = tvm.IRModule({"main": scaling(2), "helper": scaling(4), "extra": scaling(6)})
    assert told(before, after.with_attr("level", 1)) == [
        "body: helper: B: body B[v_i, v_j] = A[v_i, v_j] * 3.0 -> B[v_i, v_j] = A[v_i, v_j] * 4.0",
        "removed: spare: function removed",
        "added: extra: function added",
        "attribute: the module: attribute level added",
    ]
    assert not tedd.diff(before, after, function="main").changes
    assert "2 other functions" in tedd.diff(tedd.snapshot(before), after).text


def test_a_module_with_no_main_function():
    before = tvm.IRModule({"decode": scaling(2), "prefill": scaling(3)})
    (change,) = tedd.diff(
        before, tvm.IRModule({"decode": scaling(2), "prefill": scaling(4)})
    ).changes
    assert change.message.endswith("* 4.0")


def test_the_command_compares_whole_modules(tmp_path, capsys):
    paths = [str(tmp_path / name) for name in ("before.py", "after.py")]
    for factor, path in enumerate(paths, 2):
        funcs = {"main": scaling(2), "helper": scaling(factor).with_attr("global_symbol", "helper")}
        (tmp_path / path).write_text(tvm.IRModule(funcs).script())
    main(["diff", "--exec", *paths])
    assert "helper: B: body" in capsys.readouterr().out


def test_what_no_graph_holds_is_told_by_its_lines():
    def returning(is_alias):
        x, builder = relax.Var("x", Tensor((4,), "float32")), relax.BlockBuilder()
        with builder.function("main", [x]):
            alias = builder.emit(x, "y")
            builder.emit_func_output(alias if is_alias else x)
        return builder.get()

    assert told(returning(True), returning(False)) == ["changed: return y -> return x"]
    with tedd.Trace() as trace:
        tvm.transform.module_pass(lambda *_: returning(False), opt_level=0)(returning(True))
    assert [change.message for change in trace.steps[0].changes] == ["return y -> return x"]


def tail(y):
    for _ in range(3):
        y = op.nn.softmax(op.nn.relu(y))
    return y


def positions(x):
    return tail(op.add(x, op.add(op.arange(0, 8, 1, "float32"), relax.const(1.0))))


def renamed_variables(mod):
    """As after an importer or another pass, so that the names are no evidence."""
    graph = tedd.snapshot(mod)
    return replace(graph, nodes=tuple(replace(n, name=f"value{n.index}") for n in graph.nodes))


@pytest.mark.parametrize("rename", [lambda mod: mod, renamed_variables], ids=["kept", "renamed"])
def test_one_folded_op_leaves_the_rest_op_by_op(rename):
    before = module(positions, ((1, 8), "float32"))
    assert told(before, rename(transform.LegalizeOps()(before))) == [
        "folded: 1 op folded to a constant: arange",
        "lowered: add lowered to call_tir add",
        "lowered: add lowered to call_tir add1",
        *["lowered: relu lowered to call_tir relu", "lowered: softmax lowered to call_tir softmax"]
        * 3,
    ]


@pytest.mark.parametrize("rename", [lambda mod: mod, renamed_variables], ids=["kept", "renamed"])
def test_one_expanded_op_leaves_the_rest_op_by_op(rename):
    def in_two(builder, call):
        return op.multiply(builder.emit(op.sigmoid(call.args[0])), call.args[0])

    before = module(lambda x: tail(op.nn.silu(tail(x))), ((1, 8), "float32"))
    after = transform.LegalizeOps()(transform.LegalizeOps({"relax.nn.silu": in_two})(before))
    found = told(before, rename(after))
    assert found.pop(6) == "replaced: silu replaced by tir_sigmoid, multiply"
    assert [text.split()[:3] for text in found] == [
        ["lowered:", name, "lowered"] for name in ("relu", "softmax") * 6
    ]


def test_weights_tell_parallel_ops_apart():
    def attention(x):
        q, k, v = (op.nn.relu(op.matmul(x, relax.const(WEIGHT + n))) for n in range(3))
        return op.subtract(v, op.multiply(k, op.nn.softmax(q)))

    before = module(attention, ((4, 4), "float32"))
    assert {c.kind for c in tedd.diff(before, relax.get_pipeline("zero")(before)).changes} == {
        "lowered"
    }


def test_a_lost_accumulator_type():
    types = ((3, 10), "float16"), ((10, 5), "float16"), ((10, 5), "float16")
    before = module(lambda x, a, b: op.matmul(x, op.add(a, b), out_dtype="float32"), *types)
    after = module(lambda x, a, b: op.add(op.matmul(x, a), op.matmul(x, b)), *types)
    assert "type: matmul: dtype float32 -> float16" in told(before, after)


def test_leaving_dataflow_blocks():
    before = tedd.snapshot(dense(WEIGHT))
    assert told(before, transform.ToNonDataflow()(dense(WEIGHT))) == [
        "dataflow: matmul no longer in a dataflow block"
    ]


def test_a_kernel_that_fills_a_tensor_is_still_read():
    before = module(lambda x: op.nn.softmax(op.exp(x)), ((8, 8), "float32"))
    for each in (transform.LegalizeOps, transform.ToNonDataflow, transform.RemovePurityChecking):
        before = each()(before)
    with tedd.Trace() as trace:
        after = transform.CallTIRRewrite()(before)
    expected = [
        "alloc_tensor added for the result of tir_exp",
        "tir_exp: call_tir -> call",
        "alloc_tensor added for the result of softmax",
        "softmax: call_tir -> call",
    ]
    assert [change.message for change in tedd.diff(before, after).changes] == expected
    assert [c.message.removeprefix("main: ") for c in trace.steps[0].changes] == expected


def test_a_shape_that_is_now_computed_is_not_unset():
    before = module(lambda x: op.exp(x), ((te.var("n", "int64"), 8), "float32"))
    with tedd.Trace() as trace:
        relax.get_pipeline("default_build")(before)
    (step,) = (step for step in trace.steps if step.name == "VMShapeLower")
    texts = [change.message for change in step.changes if change.kind == "attribute"]
    assert len(texts) >= 2
    assert all("-> the value of vm.builtin.make_" in text for text in texts), texts


def test_the_split_into_host_and_device():
    sch = Schedule(scaling(2))
    sch.bind(sch.get_loops(block(sch, "B"))[0], "threadIdx.x")
    with tedd.Trace() as trace:
        BUILD(sch.mod, target=tvm.target.Target("opencl", host="llvm"))
    changes = {s.name.rpartition(".")[2]: s.changes for s in trace.steps if s.changes}
    assert {change.kind for change in changes["Filter"]} == {"filtered"}
    kinds = [change.kind for change in changes["SplitHostDevice"]]
    assert "moved" in kinds
    assert not any("B[" in c.message for c in changes["SplitHostDevice"] if c.kind == "removed")


@pytest.mark.current
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_the_printers_other_spelling_of_a_view_is_no_new_buffer(dtype):
    a = te.placeholder((te.var("n", "int64"), 4), dtype, "A")
    func = te.create_prim_func([a, te.compute(a.shape, lambda i, j: -a[i, j], name="B")])
    sch = Schedule(func)
    sch.fuse(*sch.get_loops("B"))
    with tedd.Trace() as trace:
        BUILD(sch.mod, target="c")
    (step,) = (step for step in trace.steps if step.name.endswith("NarrowDataType"))
    assert not any("decl_buffer" in change.message for change in step.changes)
    assert "A: offset 0 (int64) -> 0 (int32)" in [change.message for change in step.changes]


def test_shared_storage_is_no_renaming():
    a = te.placeholder((64,), name="A")
    b = te.compute((64,), lambda i: a[i] + 1, name="B")
    c = te.compute((64,), lambda i: b[i] + 1, name="C")
    last = te.compute((64,), lambda i: c[i] + 1, name="D")
    mod = tvm.IRModule({"main": te.create_prim_func([a, last])})
    with tedd.Trace() as trace:
        BUILD(mod, target="llvm")
    step = next(s for s in trace.steps if s.name.endswith("StorageRewrite") and s.changed)
    assert "renamed" not in [change.kind for change in step.changes]
    assert any("`allocate C" in c.message and c.kind == "removed" for c in step.changes)


@pytest.mark.parametrize("rewrite", ["cache_write", "compute_inline"])
def test_an_edit_is_not_lost_beside_a_rewriting(rewrite):
    def scheduled(factor):
        a = te.placeholder((8,), name="A")
        b = te.compute((8,), lambda i: a[i] + 1, name="B")
        return Schedule(
            te.create_prim_func([a, te.compute((8,), lambda i: b[i] * factor, name="C")])
        )

    sch = scheduled(3)
    if rewrite == "cache_write":
        sch.cache_write(block(sch, "C"), 0, "local")
    else:
        sch.compute_inline(block(sch, "B"))
    assert len(told(scheduled(3), sch)) == 1
    assert any("* 2.0" in text and "* 3.0" in text for text in told(scheduled(2), sch))


def candidate(outer, inner, is_best):
    a = te.placeholder((256, 256), name="A")
    k = te.reduce_axis((0, 256), "k")
    c = te.compute(a.shape, lambda i, j: te.sum(a[i, k] * a[k, j], k), name="C")
    sch = Schedule(te.create_prim_func([a, c]))
    i, j, k = sch.get_loops(block(sch, "C"))
    i, j = sch.split(i, outer), sch.split(j, inner)
    sch.reorder(i[0], j[0], i[1], j[1], k, i[2], j[2])
    fused = sch.fuse(i[0], j[0])
    if is_best:
        fused = sch.fuse(fused)
        sch.vectorize(sch.fuse(j[2]))
    sch.parallel(fused)
    if not is_best:
        sch.annotate(fused, "pragma_auto_unroll_max_step", 512)
    sch.decompose_reduction(block(sch, "C"), k)
    return sch


def test_two_candidates_of_a_search():
    found = told(
        candidate([2, 32, 4], [128, 2, 1], False), candidate([1, 16, 16], [2, 8, 16], True)
    )
    assert not [text for text in found if text.startswith(("moved", "parallel"))]
    assert any(text.endswith("loses pragma_auto_unroll_max_step = 512") for text in found)


LOWERED = """
def main(A: T.Buffer((8,), "float32"), B: T.Buffer((8,), "float32")):
    for i in T.serial(8):
        A[i] = T.float32(1)
        B[i] = A[i] + T.float32(2)
    B[0] = T.float32(3)
"""


def test_a_hoisted_condition_still_holds_its_body():
    text = """
    def main(A: T.Buffer((8,), "float32"), n: T.int32):
        {}:
            {}:
                A[i] = T.float32(1)
    """
    lines = "for i in range(8)", "if n < 4"
    assert told(script(text.format(*lines)), script(text.format(*lines[::-1]))) == [
        "moved: `if n < 4` moved out of `for i in range(8)`",
        "moved: `for i in range(8)` moved into `if n < 4`",
    ]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("T.serial", "T.unroll", "unrolled: for i in range(8) -> for i in unrolled(8)"),
        ("(8):", "(T.int64(0), T.int64(8)):", "type: dtype of i int32 -> int64"),
        ("(8):", '(8, annotations={"a": 1}):', "annotation: gains a = 1 in `for i in range(8)`"),
        ("A[i] +", "A[0] +", "body: B[i] = A[i] + 2.0 -> B[i] = A[0] + 2.0"),
        ("    B[0]", "        B[0]", "moved: `B[0] = 3.0` moved into `for i in range(8)`"),
        ("        A[i] = T.float32(1)\n", "", "removed: `A[i] = 1.0` removed"),
    ],
)
def test_a_program_with_no_blocks_is_told_by_its_lines(old, new, expected):
    figure = tedd.diff(script(LOWERED), script(LOWERED.replace(old, new)))
    assert [f"{change.kind}: {change.message}" for change in figure.changes] == [expected]
    assert figure.dot


BOUND = """
def main(A: T.Buffer((64,), "float32")):
    for {} in T.grid({}):
        with T.block("B"):
            v = T.axis.spatial(64, {})
            T.where({})
            A[v] = T.float32(1)
"""


@pytest.mark.parametrize(
    ("extents", "binding", "condition", "ending"),
    [
        ("8, 8", "i_0 * 8 + i_1", "True", "i_0 (8) x i_1 (8)"),
        ("8, 8", "i_0 * 7 + i_1", "True", "bindings v = i -> v = i_0 * 7 + i_1"),
        ("8, 8", "i_0 * 8 + i_1", "i_1 < 3", "condition none -> i_1 < 3"),
        ("7, 10", "i_0 * 10 + i_1", "True", "tail 4, unguarded"),
        ("7, 10", "i_0 * 10 + i_1", "i_0 * 10 + i_1 < 64", "tail 4"),
        ("7, 10", "i_0 * 10 + i_1", "i_0 * 10 + i_1 < 63", "none -> i_0 * 10 + i_1 < 63"),
        ("7, 10", "i_0 * 10 + i_1", "i_0 * 10 + i_1 < 65", "none -> i_0 * 10 + i_1 < 65"),
        ("8, 8", "i_1", "True", "bindings v = i -> v = i_1"),
    ],
)
def test_a_faulty_split_does_not_pass_for_a_sound_one(extents, binding, condition, ending):
    before = script(BOUND.format("i", 64, "i", "True"))
    found = told(before, script(BOUND.format("i_0, i_1", extents, binding, condition)))
    assert found[-1].endswith(ending)


@pytest.mark.parametrize("bound", [999_999, 1_000_000, 1_000_001])
def test_a_wrong_bound_is_told_in_a_large_split(bound):
    text, value = BOUND.replace("64", "1000000"), "i_0 * 1024 + i_1"
    before = script(text.format("i", 1_000_000, "i", "True"))
    found = told(before, script(text.format("i_0, i_1", "977, 1024", value, f"{value} < {bound}")))
    assert found[-1].endswith("tail 576" if bound == 1_000_000 else f"-> {value} < {bound}")


PRODUCER = """
def main(A: T.Buffer((64,), "float32"), B: T.Buffer((64,), "float32")):
    for i in range({}):
        for ax0 in range({}):
            with T.block("A"):
                v = T.axis.spatial(64, {})
                A[v] = T.float32(1)
    {}for j in range({}):
            with T.block("B"):
                v = T.axis.spatial(64, {})
                B[v] = A[v]
"""


@pytest.mark.parametrize("binding", ["i * 8 + ax0", "i * 7 + ax0", "i * 8 + ax0 + 1"])
def test_faulty_bindings_are_told_beside_a_move(binding):
    before = script(PRODUCER.format(1, 64, "ax0", "", 64, "j"))
    after = script(PRODUCER.format(8, 8, binding, "    ", 8, "i * 8 + j"))
    found = [text for text in told(before, after) if "bindings" in text]
    is_news = binding != "i * 8 + ax0"
    assert found == [f"body: A: bindings v = ax0 -> v = {binding}"] * is_news


def test_the_command_does_not_call_a_changed_module_unchanged(tmp_path, capsys):
    growing = tvm.IRModule({"main": scaling(2), "helper": scaling(3)})
    with tedd.Trace() as trace:
        tvm.transform.module_pass(lambda *_: growing, opt_level=0)(
            tvm.IRModule({"main": scaling(2)})
        )
    trace.save(tmp_path / "trace.json")
    main(["diff", str(tmp_path / "trace.json"), "--step", "0"])
    assert capsys.readouterr().out.startswith("No changes in what was compared.")


def test_without_a_main_function_each_change_names_its_own():
    before = tvm.IRModule({"first": scaling(2), "second": scaling(2)})
    after = tvm.IRModule({"first": scaling(3), "second": scaling(4)})
    lines = tedd.diff(before, after).text.splitlines()
    assert [line.partition(":")[0] for line in lines] == ["first", "second"]


def test_functions_that_stop_sharing_their_variables():
    func = scaling(2)
    shared = tvm.IRModule({"main": func, "helper": func})
    apart = tvm.IRModule({"main": scaling(2), "helper": scaling(2)})
    assert "variables that they share" in tedd.diff(shared, apart).text
    again = tvm.IRModule({"main": scaling(2), "helper": scaling(2)})
    assert tedd.diff(again, apart).text == "No changes."


def test_a_round_trip_names_the_dtype_that_it_passes_through():
    plain = module(lambda x: op.exp(op.tanh(x)), ((4,), "float32"))
    rounded = module(
        lambda x: op.exp(op.astype(op.astype(op.tanh(x), "float16"), "float32")), ((4,), "float32")
    )
    assert told(plain, rounded) == ["added: 2 astype added before exp; via float16"]
    assert told(rounded, plain) == ["removed: 2 astype removed before exp; no longer via float16"]
