"""TVM's programs in the IR: that nothing is lost, and that the rest follows with no TVM."""

import json
import pickle
import subprocess
import sys

import pytest

from tests.readers.tensorir.support import IS_CURRENT, block, lowered, s_tir, script, tir

pytestmark = pytest.mark.tvm

import tvm
from tvm import te

import tedd
from tedd.ir import grammar as ir
from tedd.ir.differences import differences
from tedd.ir.printer import Printer, text_of
from tedd.ir.walks import descend, variables
from tedd.readers.tir.expressions import lift_expr, live_size
from tedd.readers.versions import structural_equal
from tests.cases import dlight, tensorir
from tests.support import faults

i, j, x = tir.Var("i", "int64"), tir.Var("j", "int64"), tir.Var("x", "float32")


@pytest.mark.parametrize(
    ("expr", "text"),
    [
        ((i + 1) * 4 - j // 2, "(i + 1) * 4 - j // 2"),
        (i << 2 | ~j, "i << 2 | ~j"),
        (tir.exp(x) / 0.1, "exp(x) / 0.1"),
        (i.astype("float16"), "float16(i)"),
        (tir.Select(tir.all(i < 1, tir.Not(j > 2)), x, x), "select(i < 1 and not j > 2, x, x)"),
        (tir.call_extern("int32", "f", tir.const(True), 1), 'call_extern("f", True, 1)'),
        (tir.decl_buffer((4,), name="B")[j] * -0.5, "B[j] * -0.5"),
        (tir.FloatImm("float32", -0.0), "-0.0"),
        (tir.Broadcast(x, 4), "broadcast(x, 4)"),
    ],
)
def test_text(expr, text):
    assert text_of(lift_expr(expr)) == text


def test_a_size_is_a_number_where_it_can_be():
    assert [live_size(tir.const(4, "int64")), live_size(i * 4)] == [4, "i * 4"]


def test_variables_of_one_name_stay_apart():
    both = lift_expr(i + tir.Var("i", "int64") + i)
    first, twin = variables(both)
    assert text_of(both, {twin: "i'"}) == "i + i' + i"
    assert first.name == twin.name


TEMPLATE = """
def f(a: T.handle, B: T.Buffer((32, 32), "float32", align=64)):
    T.func_attr({"mine": 1})
    A = T.match_buffer(a, (32, 32), "float32", strides=[32, 1], elem_offset=0)
    S = T.alloc_buffer((32, 32), "float32")
    for i in T.serial(32, annotations={"hint": [1, 2]}):
        for j in range(32):
            with T.block("S"):
                vi, vj = T.axis.remap("SS", [i, j])
                T.reads(A[vj, vi])
                T.writes(S[vi, vj])
                S[vi, vj] = A[vj, vi] * T.float32(0.5) + T.Cast("float32", T.int8(3))
    for i, j in T.grid(32, 32):
        with T.block("B"):
            vi, vj = T.axis.remap("SS", [i, j])
            T.reads(S[vi, vj])
            T.writes(B[vi, vj])
            assert S[vi, vj] > T.float32(0), "negative"
            B[vi, vj] = T.call_pure_extern("float32", "g", S[vi, vj], T.int32(7))
"""
EDITS = [
    ("strides=[32, 1]", "strides=[33, 1]", "A: strides [32, 1] -> [33, 1]"),
    ("elem_offset=0", "elem_offset=4", "A: offset none -> 4"),
    ("elem_offset=0", "elem_offset=T.int64(0)", "A: offset 0 (int32) -> 0 (int64)"),
    ("align=64", "align=16", "B: alignment 64 -> 16"),
    (
        'S = T.alloc_buffer((32, 32), "float32"',
        'S = T.alloc_buffer((32, 32), "float32", align=8',
        "8",
    ),
    ("T.int32(7)", "T.int64(7)", "B: dtype of 7 int32 -> int64"),
    ('"negative"', '"below zero"', "below zero"),
    ("[1, 2]", "[1, 3]", "[1, 3]"),
    ('{"mine": 1}', '{"mine": 1, "tir.noalias": True}', "noalias"),
    ("T.float32(0.5)", "T.float32(0.25)", "0.25"),
    ("T.reads(A[vj, vi])", "T.reads(A[0:32, vi])", "0:32"),
]


@pytest.mark.parametrize(("old", "new", "told"), EDITS, ids=[edit[1] for edit in EDITS])
def test_what_tvm_tells_apart_is_a_change(old, new, told, tmp_path):
    before, after = script(TEMPLATE), script(TEMPLATE.replace(old, new))
    assert not structural_equal(before, after)
    tedd.snapshot(before).save(tmp_path / "before.json")
    assert told in str(tedd.diff(before, after)) == str(tedd.diff(tmp_path / "before.json", after))


def test_other_names_are_no_change():
    renamed = (
        TEMPLATE.replace("vi", "row")
        .replace("for j", "for k")
        .replace('", [i, j])', '", [i, k])', 1)
    )
    before, after = script(TEMPLATE), script(renamed)
    assert structural_equal(before, after)
    assert str(tedd.diff(before, after)) == "No changes."


def test_a_change_of_strides_is_told_beside_others():
    sch = s_tir.Schedule(script(TEMPLATE.replace("[32, 1]", "[33, 1]")))
    sch.split(sch.get_loops(block(sch, "B"))[0], [None, 4])
    assert [c.kind for c in tedd.diff(script(TEMPLATE), sch).changes] == ["buffer", "split"]


@pytest.mark.parametrize("case", [*tensorir.CASES, *dlight.CASES])
def test_programs_are_equal_when_tvm_says_so(case):
    seen = []
    funcs = [case(seen).mod["main"], case().mod["main"], seen[0]]
    first, again, initial = (tedd.snapshot(func).program for func in funcs)
    assert first is again
    assert any(differences(initial, first)) == (not structural_equal(funcs[2], funcs[0]))


@pytest.mark.parametrize("case", [tensorir.gpu_matmul, dlight.general_reduction, dlight.gemv])
def test_a_lowered_function_has_nothing_unfamiliar(case):
    for func in lowered(case().mod).functions.values():
        text = Printer().body(tedd.snapshot(func).program.body)
        assert "<" not in text.replace(" < ", "").replace(" <= ", "").replace(" << ", "")


_WITHOUT_TVM = """
import sys
sys.modules["tvm"] = None
import tedd
from tedd.analysis.loops import history, ownership, sizes, stages
from tedd.formats.schedule_json import schedule_text
program = tedd.load(sys.argv[1]).program
known = history.inferred_history(ownership.layout_of(program, {}))
print(schedule_text(stages.schedule_of(known, "main", lambda: sizes.Compaction(obstacle="no TVM"))))
"""


@pytest.mark.parametrize("case", [dlight.matmul, tensorir.symbolic_extent])
def test_the_stages_follow_from_a_saved_program_with_no_tvm(case, tmp_path):
    snap = tedd.snapshot(case().mod)
    snap.save(tmp_path / "s.json")
    text = subprocess.check_output([sys.executable, "-c", _WITHOUT_TVM, tmp_path / "s.json"])
    live, again = (json.loads(each)["stages"] for each in (snap.to_json(), text))
    for stage in (*live, *again):
        stage["output_tensors"] = [tensor["name"] for tensor in stage["output_tensors"]]
    assert live == again


def test_a_snapshot_is_pickled_with_its_program():
    snap = tedd.snapshot(tensorir.gpu_matmul(), lower=True)
    assert pickle.loads(pickle.dumps(snap)) == snap


def test_lowering_is_kept_only_when_asked_for(tmp_path):
    sch = tensorir.gpu_matmul()
    assert tedd.snapshot(sch).lowered is None
    tedd.snapshot(sch, lower=True).save(tmp_path / "s.json")
    found = [stmt for stmt, _ in descend(tedd.load(tmp_path / "s.json").lowered.body)]
    held = {s.buffer.name: text_of(*s.buffer.shape) for s in found if isinstance(s, ir.Allocate)}
    assert held == {"A_shared": "128", "B_shared": "128"}
    assert {len(s.indices) for s in found if isinstance(s, ir.Store)} == {1}
    assert not any(isinstance(stmt, ir.Block) for stmt in found)


def test_a_crash_while_lowering_is_told():
    sch = tensorir.symbolic_extent(seen := []) and s_tir.Schedule(seen[0])
    sch.bind(sch.get_loops(block(sch, "B"))[0], "vthread.x")
    snap = tedd.snapshot(sch, lower=True)
    assert snap.lowered is None
    assert snap.not_lowered or snap.failure


def test_a_thread_extent_may_name_a_plain_variable():
    a, t = tir.decl_buffer((8,), "int32", name="A"), tir.Var("threadIdx.x", "int32")
    body = tir.AttrStmt(t, "thread_extent", tir.const(8), tir.BufferStore(a, t, [t]))
    assert tedd.snapshot(tir.PrimFunc([a], body)).kernels[0].block == (8, 1, 1)


def both_dialects(compute, dtype="float32"):
    """The stage of one tensor as TE reads it, where there is TE, and as TensorIR does."""
    a = te.placeholder((64, 64), dtype, name="A")
    b = te.compute((64, 64), lambda i, j: compute(a, i, j), name="B")
    objects = [te.create_prim_func([a, b])] + ([] if IS_CURRENT else [te.create_schedule(b.op)])
    return [tedd.snapshot(each).stages[1] for each in objects]


def test_accesses_tell_their_elements():
    for read, region in [
        (lambda a, i, j: a[i, j], "[i, j]"),
        (lambda a, i, j: a[j, i], "[j, i]"),
        (lambda a, i, j: a[i + 100, j * 7], "[i + 100, j * 7]"),
    ]:
        assert {s.reads[0].region.replace("v_", "") for s in both_dialects(read)} == {region}


def test_te_and_tensorir_agree_on_text_and_bytes():
    stages = both_dialects(lambda a, i, j: tir.call_extern("float32", "f", a[i, j]))
    assert {s.compute.replace("v_", "") for s in stages} == {'B[i, j] = call_extern("f", A[i, j])'}
    assert {s.outputs[0].bytes for s in both_dialects(lambda a, i, j: a[i, j], "int4")} == {2048}


@pytest.mark.parametrize(
    ("body", "recomputed"),
    [
        (lambda a: a * 2, True),
        (lambda a: 2 * a, True),
        (lambda a: 1 / a, True),
        (lambda a: a, False),
    ],
)
def test_only_a_copy_is_spared_the_note_on_recomputing(body, recomputed):
    a = te.placeholder((64,), name="A")
    b = te.compute((64,), lambda i: body(a[i]), name="B")
    c = te.compute((64, 64), lambda i, j: b[j] + 1, name="C")
    sch = s_tir.Schedule(te.create_prim_func([a, c]))
    sch.compute_at(block(sch, "B"), sch.get_loops(block(sch, "C"))[0])
    schedules = [sch]
    if not IS_CURRENT:
        schedules.append(te.create_schedule(c.op))
        schedules[1][b].compute_at(schedules[1][c], c.op.axis[0])
    for each in schedules:
        assert [finding.code for finding in faults(tedd.check(each))] == ["recomputed"] * recomputed


@pytest.mark.te
def test_a_te_schedule_holds_its_bodies_and_its_lowered_form():
    a = te.placeholder((10,), name="A")
    b = te.compute((10,), lambda i: a[i] + 1, name="B")
    s = te.create_schedule(b.op)
    s[b].split(b.op.axis[0], factor=4)
    snap = tedd.snapshot(s, lower=True)
    assert Printer().body(snap.program.body) == "block B:\n  B[i] = A[i] + 1.0"
    assert Printer().body(snap.realized.body).split("\n") == [
        "allocate B: float32[10] in global",
        "for i.outer in range(3):",
        "  for i.inner in range(4):",
        "    if likely(i.inner + i.outer * 4 < 10):",
        "      B[i.inner + i.outer * 4] = A[i.inner + i.outer * 4] + 1.0",
    ]
    assert snap.realized.parameters == snap.program.parameters


@pytest.mark.skipif(not IS_CURRENT, reason="for the other TVM")
def test_the_extent_of_an_id_is_compared():
    def kernel(extent):
        return tvm.script.from_source(
            "@T.prim_func\ndef f(A: T.Buffer((8,), 'float32')):\n"
            f"    T.device_entry()\n    t = T.thread_id([{extent}])\n    A[t] = 1.0\n"
        )

    pytest.importorskip("tvm.tirx.layout", reason="for the other TVM")
    assert any(stage.op == "ids" for stage in tedd.snapshot(kernel(8)).stages)
    assert "thread_id(8) -> t = thread_id(4)" in str(tedd.diff(kernel(8), kernel(4)))


def test_another_return_type_is_a_change():
    def returning(dtype):
        return tir.PrimFunc([], tir.Evaluate(0), tvm.ir.PrimType(dtype))

    assert "int32 -> int64" in str(tedd.diff(returning("int32"), returning("int64")))


@pytest.mark.te
def test_a_hybrid_allocation_has_its_scope_and_extent():
    from tests.cases.hybrid import with_scratch

    stage = tedd.snapshot(with_scratch(te.placeholder((4,), name="A"))).stages[1]
    assert "allocate t: float32[1] in local" in stage.compute


@pytest.mark.te
def test_the_body_of_an_intrinsic_is_compared():
    def tensorized(callee):
        a, x = te.placeholder((16,), name="A"), te.placeholder((8,), name="x")
        b = te.compute((16,), lambda i: a[i] * 2, name="B")
        y = te.compute((8,), lambda i: x[i] * 2, name="y")
        intrin = te.decl_tensor_intrin(y.op, lambda *_: tir.call_extern("int32", callee))
        s = te.create_schedule(b.op)
        s[b].tensorize(s[b].split(b.op.axis[0], factor=8)[1], intrin)
        return tedd.snapshot(s)

    assert not tedd.diff(tensorized("fast"), tensorized("fast")).changes
    assert "wrong" in str(tedd.diff(tensorized("fast"), tensorized("wrong")))


@pytest.mark.current
def test_flattening_a_sequence_is_a_change():
    """FP8StorageLegalize does only that to most functions, and TVMScript does not show it."""
    with tedd.Trace() as trace:
        tvm.compile(tensorir.split_with_tail().mod, target="c")
    (step,) = (step for step in trace.steps if step.name.endswith("FP8StorageLegalize"))
    (change,) = step.changes
    assert "the same statements are nested differently" in change.message
