import pytest

from tests.readers.tensorir.support import (
    IS_CURRENT,
    block,
    lowered,
    nest,
    s_tir,
    script,
    stage,
    tir,
)

pytestmark = pytest.mark.tvm

import tvm

import tedd
from tedd.errors import LimitError
from tedd.ir.printer import Printer
from tedd.model.schedule import Kind
from tedd.readers.tir.statements import lift_function
from tests.cases import dlight, tensorir

needs_tensorize = [] if tensorir.TENSORIZE_CRASHES else [tensorir.tensorized_dot]


def test_blocks_and_inputs_are_the_stages_in_program_order():
    snap = tedd.snapshot(tensorir.cpu_matmul())
    assert [(s.name, s.op, s.placement) for s in snap.stages] == [
        ("A", "placeholder", "input"),
        ("B", "placeholder", "input"),
        ("C_init", "block", "at"),
        ("C_update", "block", "root"),
        ("C_local", "block", "at"),
    ]
    assert (snap.dialect, snap.function) == ("tensorir", "main")
    assert [s.name for s in snap.stages if s.is_output] == ["C_local"]


def test_loops_have_their_kinds():
    snap = tedd.snapshot(tensorir.cpu_matmul())
    assert [(it.name, it.extent, it.kind, it.reduces) for it in nest(snap, snap.stages[3])] == [
        ("i_0_j_0_fused", 32, Kind.PARALLELIZED, False),
        ("k", 64, Kind.COMM_REDUCE, True),
        ("i_1", 8, Kind.DATA_PAR, False),
        ("j_1", 16, Kind.VECTORIZED, False),
    ]


def test_a_block_has_its_body_init_and_bindings():
    c = stage(tedd.snapshot(tensorir.gpu_matmul()), "C")
    assert c.compute == "C[v_i, v_j] = C[v_i, v_j] + A_shared[v_i, v_k] * B_shared[v_k, v_j]"
    assert c.init == "C[v_i, v_j] = 0.0"
    assert [(it.name, it.index, it.kind, it.binding) for it in c.itervars[1:3]] == [
        ("v_j", -1, Kind.DATA_PAR, "j_0 * 16 + j_1"),
        ("v_k", -1, Kind.COMM_REDUCE, "k_0 * 8 + k_1"),
    ]


def test_a_predicate_guards_the_loops_that_it_tests():
    b = stage(tedd.snapshot(tensorir.split_with_tail()), "B")
    assert b.predicate == "i_0 * 4 + i_1 < 10"
    assert [b.itervars[n].guarded for n in b.loops] == [True, True]


def test_annotations_of_loops_and_of_the_root_are_kept():
    sch = tensorir.sampled_with_postproc()
    sch.annotate(block(sch, "root"), "meta_schedule.parallel", 64)
    snap = tedd.snapshot(sch)
    assert nest(snap, stage(snap, "B"))[0].annotations == ("pragma_auto_unroll_max_step = 16",)
    assert snap.notes == ("root block: meta_schedule.parallel = 64",)


def test_symbolic_extents_are_text():
    snap = tedd.snapshot(tensorir.symbolic_extent())
    assert [(it.extent, it.thread) for it in nest(snap, stage(snap, "B"))] == [
        ("(n + 127) // 128", "blockIdx.x"),
        (128, "threadIdx.x"),
    ]


def test_a_blockized_reduction_holds_its_init_and_its_body():
    seen = []
    tensorir.cpu_matmul(seen)
    sch = s_tir.Schedule(seen[0])
    sch.blockize(sch.get_loops(block(sch, "C"))[1])
    snap = tedd.snapshot(sch)
    assert [(s.name, s.inside) for s in snap.stages[2:]] == [("C_o", None), ("C_init", 2), ("C", 2)]
    assert [it.name for it in nest(snap, stage(snap, "C"))] == ["i", "j", "k"]
    assert stage(snap, "C_init").annotations == ("init of C_o",)
    assert (3, 0) in stage(snap, "C").inputs


@pytest.mark.parametrize("case", needs_tensorize)
def test_the_trace_names_the_intrinsic(case):
    seen = []
    sch = case(seen)
    assert stage(tedd.snapshot(sch.mod), "C_update_o").annotations == ()
    for initial in (None, seen[0]):
        outer = stage(tedd.snapshot(sch, initial=initial), "C_update_o")
        assert outer.annotations == ("tensorized with dot_16x4_vnni",)
        assert [tensor.name for tensor in outer.outputs] == ["C"]
    replaced = [(it.name, it.intrin) for it in outer.itervars if it.kind == Kind.TENSORIZED]
    assert replaced == [("j_1", "dot_16x4_vnni"), ("k_1", "dot_16x4_vnni")]


def test_branches_and_lets_among_blocks_make_no_stages():
    snap = tedd.snapshot(
        script("""
        def main(A: T.Buffer((8,), "int32"), B: T.Buffer((8,), "int32"), n: T.int32):
            for i in range(8):
                if i < n:
                    with T.block("low"):
                        v = T.axis.spatial(8, i)
                        B[v] = A[v]
                else:
                    with T.block("high"):
                        v = T.axis.spatial(8, i)
                        T.where(i < 7)
                        for k in range(2):
                            B[v] = k
        """)
    )
    assert [(s.name, s.predicate) for s in snap.stages] == [
        ("A", None),
        ("low", "i < n"),
        ("high", "not i < n and i < 7"),
    ]
    assert stage(snap, "high").compute == "for k in range(2):\n  B[v] = k"


def test_a_hidden_loop_is_primed_in_bindings():
    seen = []
    tensorir.cpu_matmul(seen)
    sch = s_tir.Schedule(seen[0])
    outer = sch.cache_write(block(sch, "C"), 0, "global")
    inner = sch.cache_read(outer, 0, "local")
    sch.compute_at(inner, sch.get_loops(outer)[0], preserve_unit_loops=True)
    assert tedd.snapshot(sch).stages[3].itervars[0].binding == "ax0' + ax0"


def test_a_hidden_loop_is_primed_in_a_body():
    a = tir.decl_buffer((8,), "int32", name="A")
    outer, inner = tir.Var("i", "int32"), tir.Var("i", "int32")
    body = tir.BufferStore(a, outer, [inner])
    for var in (inner, outer):
        body = tir.For(var, 0, 8, tir.ForKind.SERIAL, body)
    text = Printer().body(lift_function(tir.PrimFunc([a], body)).program.body)
    assert text == "for i' in range(8):\n  for i in range(8):\n    A[i] = i'"


def _lowered_by_hand():
    a = tir.decl_buffer((8,), "int32", name="A")
    i, x = tir.Var("i", "int32"), tir.Var("x", "int32")
    branch = tir.IfThenElse(
        i < 4,
        tir.While(a[i] < 9, tir.BufferStore(a, a[i] + x, [i])),
        tir.Evaluate(tir.call_extern("int32", "log", i)),
    )
    body = tir.AttrStmt(i, "pragma_mine", tir.const(1), _let(x, i * 2, branch))
    return tir.PrimFunc([a], tir.For(i, 0, 8, tir.ForKind.SERIAL, body))


def _let(var, value, body):
    if not IS_CURRENT:
        return tir.LetStmt(var, value, body)
    return tir.SeqStmt([tir.Bind(var, value), body])


def test_a_function_without_blocks_has_a_stage_for_each_statement():
    snap = tedd.snapshot(_lowered_by_hand())
    assert [(s.op, s.inside, s.compute) for s in snap.stages[1:]] == [
        ("attr", None, "pragma_mine = 1"),
        ("let", 1, "x = i * 2"),
        ("if", 1, "if i < 4"),
        ("while", 3, "while A[i] < 9"),
        ("store", 4, "A[i] = A[i] + x"),
        ("else", 1, "else"),
        ("evaluate", 6, 'call_extern("log", i)'),
    ]
    assert [(it.name, it.kind) for it in nest(snap, snap.stages[5])] == [("i", Kind.ORDERED)]
    assert "while A[i] < 9" in tedd.draw(snap).text


@pytest.mark.parametrize("case", tensorir.CASES + dlight.CASES)
def test_fully_lowered_functions_draw(case):
    module = lowered(case().mod, dlight.CUDA if _is_for_gpu(case) else dlight.LLVM)
    for var in module.get_global_vars():
        snap = tedd.snapshot(module, function=var.name_hint)
        assert {"block", "unknown"}.isdisjoint(s.op for s in snap.stages)
        assert all(tedd.draw(snap, view=view).dot for view in ("tree", "itervars", "dataflow"))


def _is_for_gpu(case):
    return case in dlight.CASES or case in (tensorir.gpu_matmul, tensorir.symbolic_extent)


def test_an_unfamiliar_statement_is_a_placeholder():
    func = _lowered_by_hand()
    tir.While.__name__ = "Repeat"
    try:
        snap = tedd.snapshot(func)
    finally:
        tir.While.__name__ = "While"
    assert [(s.op, s.name, s.inside) for s in snap.stages[4:6]] == [
        ("unknown", "Repeat", 3),
        ("store", "A", 4),
    ]


def test_long_chains_need_no_recursion():
    a = tir.decl_buffer((1500,), "int32", name="A")
    names = [tir.Var(f"x{n}", "int32") for n in range(1500)]
    body = tir.SeqStmt([tir.BufferStore(a, a[n - 1] + names[n], [n]) for n in range(1, 1500)])
    if not IS_CURRENT:
        for var in reversed(names):
            body = tir.LetStmt(var, 1, body)
    else:
        body = tir.SeqStmt([*(tir.Bind(var, tir.const(1)) for var in names), body])
    snap = tedd.snapshot(tir.PrimFunc([a], body))
    assert len(snap.stages) == 3000
    assert {s.inside for s in snap.stages} == {None}
    assert snap.stages[-1].inputs == ((2998, 0),)


@pytest.mark.parametrize(("rounds", "shared"), [(5000, False), (20, True)])
def test_huge_expressions_finish(rounds, shared):
    func = script("""
        def main(A: T.Buffer((8,), "int32")):
            B = T.alloc_buffer((8,), "int32")
            with T.block("B"):
                B[0] = A[0]
        """)
    root, realize = func.body.block, func.body.block.body
    inner, value = realize.block, realize.block.body.value
    for _ in range(rounds):
        value = tir.Add(value, value if shared else tir.const(1))
    store = tir.BufferStore(inner.body.buffer, value, [0])
    make_block, make_realize = type(inner), type(realize)
    body = make_realize([], True, make_block([], inner.reads, inner.writes, "B", store))
    body = make_realize([], True, make_block([], [], [], "root", body, None, root.alloc_buffers))
    b = stage(tedd.snapshot(func.with_body(body)), "B")
    assert b.compute.endswith("…")
    too_deep = (None, ("the function is too deep for TVM to compact",))
    assert (b.outputs[0].bytes, b.outputs[0].size_notes) == (too_deep if shared else (4, ()))


def test_nesting_is_limited():
    def nested(depth):
        body = tir.Evaluate(tir.const(0))
        for n in range(depth):
            body = tir.For(tir.Var(f"i{n}", "int32"), 0, 2, tir.ForKind.SERIAL, body)
        return tir.PrimFunc([], body)

    assert len(tedd.snapshot(nested(200)).stages[0].loops) == 200
    with pytest.raises(LimitError, match="nested more than 200"):
        tedd.snapshot(nested(201))


def test_reading_changes_nothing_and_is_hidden_from_instruments(capfd):
    seen = []

    @tvm.instrument.pass_instrument
    class Watcher:
        def run_before_pass(self, module, info):
            seen.append(info.name)

    initial = []
    sch = dlight.matmul(initial)
    before = sch.mod.script(), str(sch.trace), initial[0].script()
    with tvm.transform.PassContext(instruments=[Watcher()]):
        tedd.snapshot(sch, initial=initial[0])
    assert (sch.mod.script(), str(sch.trace), initial[0].script()) == before
    assert (seen, capfd.readouterr().err) == ([], "")
