"""A plain check of a live object has TVM's own verdict, where no rule knows the refusal."""

import pytest

from tests.readers.tensorir.support import block, s_tir, script, tir

pytestmark = pytest.mark.tvm

import tvm
from tvm import te

import tedd
from tedd.analysis.checks import barriers, rules
from tests.analysis.checks import oracle
from tests.cases import dlight
from tests.readers.lowering.test_build import mapped, model, on_threads, shuffled, told
from tests.support import faults, skip_on_tvm


def test_a_vector_that_storage_rewriting_cannot_make():
    sch = dlight.matmul()
    assert "me->coeff" in oracle.outcome(sch.mod, "webgpu").fault
    (error,) = (f for f in tedd.check(sch, "webgpu") if f.severity == "error")
    assert "me->coeff" in error.message and error.function == "main"


def test_a_fragment_that_is_not_tensorized():
    sch = on_threads(mapped(lambda x: x + 1))
    copy = sch.cache_read(block(sch, "B"), 0, "wmma.matrix_a")
    sch.compute_at(copy, sch.get_loops(block(sch, "B"))[0])
    copy_name = sch.get(copy).name_hint
    for kind in sorted({"cuda", "metal"}.intersection(oracle.KINDS)):
        assert oracle.outcome(sch.mod, kind).fault
        (error,) = tedd.check(sch, kind)
        assert "a store to A_wmma.matrix_a" in error.message
        assert [tedd.snapshot(sch).stages[int(n[6:])].name for n in error.ids] == [copy_name]


@pytest.mark.te
def test_a_barrier_under_a_fused_symbolic_grid():
    a, k = te.placeholder((te.var("n"), 8, 64), name="A"), te.reduce_axis((0, 64), "k")
    w = te.placeholder((64,), name="W")
    b = te.compute(a.shape[:2], lambda i, j: te.sum(a[i, j, k] * w[k], k), name="B")
    s = te.create_schedule(b.op)
    copy, thread = s.cache_read(w, "shared", [b]), te.thread_axis("threadIdx.x")
    rows, inner = s[b].split(b.op.axis[0], 32)
    s[b].reorder(rows, b.op.axis[1], inner)
    s[b].bind(s[b].fuse(rows, b.op.axis[1]), te.thread_axis("blockIdx.x"))
    s[b].bind(inner, thread)
    s[copy].compute_at(s[b], s[b].split(k, 32)[0])
    s[copy].bind(s[copy].split(copy.op.axis[0], 32)[1], thread)
    assert "syncs inside" in oracle.outcome(s, "opencl", [a, w, b]).fault
    assert "error" in [each.severity for each in tedd.check(s, "cuda")]


@pytest.mark.te
def test_a_scalar_that_only_a_primitive_uses_is_an_argument():
    _, b = mapped(lambda x: x + 1)
    s = te.create_schedule(b.op)
    s[b].set_store_predicate(te.var("wanted") > 0)
    s[b].split(b.op.axis[0], te.size_var("factor"))
    assert [each.code for each in tedd.check(s, "llvm")] == ["tail", "partly-checked"]


def test_with_no_target_a_generators_refusal_is_no_error():
    (note,) = tedd.check(shuffled(te.placeholder((64,), name="A")))
    assert note.severity == "note" and "no target was given" in note.message


def test_with_no_target_a_refusal_by_the_passes_is_an_error():
    func = script("""
        def f(A: T.Buffer((8, 8), "int32")):
            for i in range(8):
                with T.block("row"):
                    row = T.match_buffer(A[i, 0:8], (8,), "int32")
                    row[0] = 0
    """)
    (error,) = tedd.check(func)
    assert error.code == "tvm-error" and "elem_offset" in error.message


def test_a_crash_spares_the_other_functions():
    crashes = s_tir.Schedule(te.create_prim_func(list(mapped(lambda x: x + 1))))
    for loop in crashes.split(crashes.get_loops(block(crashes, "B"))[0], [8, 8]):
        crashes.parallel(loop)
    a = te.placeholder((64,), name="A")
    funcs = {"a": crashes.mod["main"], "b": te.create_prim_func([a, shuffled(a)])}
    funcs["c"] = te.create_prim_func(list(mapped(lambda x: x + 1)))
    module = tvm.IRModule({n: f.with_attr("global_symbol", n) for n, f in funcs.items()})
    found = told(tedd.check(module, "llvm"))
    assert found == [("error", "nested-parallel", "a"), ("error", "tvm-error", "b")]


@pytest.mark.parametrize("build", [False, True])
def test_tvm_overrules_a_rule_that_foresees_a_refusal(monkeypatch, build):
    def mistaken(subject):
        yield subject.finding("error", "barrier-in-condition", [], "", "It needs a barrier.")

    listed = [
        mistaken if rule is barriers.barriers else rule for rule in rules._RULES_FOR_KNOWN_CODE
    ]
    monkeypatch.setattr(rules, "_RULES_FOR_KNOWN_CODE", tuple(listed))
    sch = on_threads(mapped(lambda x: x + 1))
    assert tedd.check(tedd.snapshot(sch), "metal")
    assert not tedd.check(sch, "metal", build=build)


@pytest.mark.parametrize("build", [False, True])
def test_what_an_installation_cannot_build_for_is_not_the_programs_fault(build):
    func = te.create_prim_func(list(mapped(lambda x: tir.exp(x))))
    nowhere = {"kind": "llvm", "mtriple": "nonesuch-unknown-none"}
    (note,) = tedd.check(func, nowhere, build=build)
    assert (note.severity, note.code) == ("note", "partly-checked")
    report = tedd.check(on_threads(mapped(lambda x: x + 1)), "rocm", build=build)
    assert "error" not in [each.severity for each in report]


def test_a_refusal_names_the_store_that_it_comes_in_with():
    _, first = mapped(lambda x: x + 1)
    odd = shuffled(first)
    last = te.compute((64,), lambda i: odd[i] * 2, name="last")
    (error,) = tedd.check(last, "llvm")
    assert error.message.endswith("comes in with a store to compute.")
    (at,) = error.ids
    assert tedd.snapshot(last).stages[int(at.removeprefix("Stage_"))].name == "compute"


@pytest.mark.te
@pytest.mark.parametrize("reads", [1, 2])
def test_inlining_that_multiplies_is_not_left_to_tvm(reads):
    chain = [te.placeholder((8, 8), name="A")]
    for n in range(40):
        before = chain[-1]
        body = lambda i, j: before[i, j] * (before[j, i] if reads == 2 else 3)  # noqa: E731, B023
        chain.append(te.compute((8, 8), body, name=f"T{n}"))
    s = te.create_schedule(chain[-1].op)
    for tensor in chain[1:-1]:
        s[tensor].compute_inline()
    assert "T39" in tedd.viz_schedule_tree(s, output_dot_string=True)
    assert ["inlining gives T" in each.message for each in tedd.check(s)] == [True] * (reads - 1)


def staged(second_dtype, *lines):
    """Two shared buffers of 20 KiB, of which metal holds one."""
    body = "".join(f"\n{' ' * 20}{line}" for line in lines)
    return script(f"""
        def f(A: T.Buffer((5120,), "float32"), B: T.Buffer((5120,), "float32")):
            T.func_attr({{"global_symbol": "f"}})
            for b in T.thread_binding(1, thread="blockIdx.x"):
                with T.block("tile"):
                    S = T.alloc_buffer((5120,), "float32", scope="shared")
                    U = T.alloc_buffer((5120,), "{second_dtype}", scope="shared"){body}
    """)


@pytest.mark.parametrize("dtype", ["float32", "int32"])
@pytest.mark.parametrize("second", ["A[i]", "S[i] * 2", "S[5119 - i]"])
def test_shared_memory_is_what_tvm_allocates(dtype, second):
    stores = ["S[i] = A[i]", "B[i] = S[5119 - i]", f'U[i] = T.Cast("{dtype}", {second})']
    stores.append('B[i] = B[i] + T.Cast("float32", U[5119 - i])')
    func = staged(dtype, *(line for s in stores for line in ("for i in range(5120):", f" {s}")))
    fault = oracle.outcome(func, "metal").fault
    assert not fault or "passes a limit" in fault
    found = [f.severity for f in tedd.check(func, "metal") if f.code == "shared-memory"]
    assert found == ["error"] * bool(fault)
    assert [f.severity for f in faults(tedd.check(tedd.snapshot(func), "metal"))] == ["warning"]


def test_a_stage_may_write_over_the_shared_buffer_that_it_reads():
    _, first = tensors = mapped(lambda x: x + 1, 5120)
    out = te.compute((5120,), lambda i: first[5119 - i], name="out")
    sch = s_tir.Schedule(te.create_prim_func([tensors[0], out]))
    outer, _ = sch.split(sch.get_loops(block(sch, "out"))[0], [1, None])
    sch.bind(outer, "blockIdx.x")
    sch.set_scope(block(sch, "B"), 0, "shared")
    sch.compute_at(block(sch, "B"), outer)
    sch.compute_at(sch.cache_read(block(sch, "B"), 0, "shared"), outer)
    assert not oracle.outcome(sch.mod, "metal").fault
    assert not tedd.check(sch, "metal")
    assert [f.severity for f in faults(tedd.check(tedd.snapshot(sch), "metal"))] == ["warning"]


def test_the_scratch_space_of_a_reduction_counts():
    a, k = te.placeholder((2, 8192), name="A"), te.reduce_axis((0, 8192), "k")
    sch = s_tir.Schedule(te.create_prim_func([a, te.compute((2,), lambda i: te.sum(a[i, k], k))]))
    row, along = sch.get_loops(block(sch, "compute"))
    sch.compute_at(sch.cache_read(block(sch, "compute"), 0, "shared"), row)
    sch.bind(row, "blockIdx.x")
    sch.bind(sch.split(along, [None, 64])[1], "threadIdx.x")
    assert "passes a limit" in oracle.outcome(sch.mod, "metal").fault
    for build in (False, True):
        assert ("error", "shared-memory", "main") in told(tedd.check(sch, "metal", build=build))


@pytest.mark.te
@pytest.mark.parametrize("threads", [16, 32])
def test_an_extern_op_that_launches_its_own_threads(threads):
    def body(inputs, outputs):
        builder, t = tir.ir_builder.create(), te.thread_axis("threadIdx.x")
        builder.scope_attr(t, "thread_extent", 32)
        tile = builder.allocate("float32", 32, "tile", scope="shared")
        with builder.if_scope(t < threads) if threads < 32 else builder.new_scope():
            tile[t] = builder.buffer_ptr(inputs[0])[t]
            builder.buffer_ptr(outputs[0])[t] = tile[threads - 1 - t]
        return builder.get()

    flipped = te.extern((32,), [te.placeholder((32,), name="A")], body, name="flipped")
    for target in (None, "cuda", "opencl"):
        found = ["syncs inside" in each.message for each in tedd.check(flipped, target)]
        assert found == [True] * (threads < 32)


@pytest.mark.current
def test_a_function_that_a_kernel_calls_needs_no_threads():
    skip_on_tvm("0.25", reason="refuses a function that has no threads, whoever calls it")
    module = tvm.script.from_source("""
@I.ir_module
class Module:
    @T.prim_func(private=True, s_tir=True)
    def double(pointer: T.handle("float32"), i: T.int32):
        P = T.decl_buffer((32,), "float32", data=pointer)
        P[i] = P[i] * 2

    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((32,), "float32")):
        for t in T.thread_binding(32, "threadIdx.x"):
            Module.double(A.data, t)
""")
    oracle.build(module, "cuda")
    for function in (None, "double", "main"):
        assert "error" not in [f.severity for f in tedd.check(module, "cuda", function=function)]


def test_kernels_that_a_models_pipeline_schedules_are_one_note():
    obj, note = model(), [("note", "unbound-stage", None)]
    errors = [("error", "unbound-stage", name) for name in ("exp", "second")]
    builds = not told(tedd.check(obj, "metal", build=True))
    assert builds == hasattr(tvm, "compile")
    assert told(tedd.check(obj, "metal")) == (note if builds else errors)
    assert told(tedd.check(obj, "metal", function="exp")) == errors[:1]
    (found,) = tedd.check(tedd.snapshot(obj), "metal")
    assert found.severity == "note" and "exp, second" in found.message
    obj["exp"] = obj["exp"].with_attr(f"{tir.__name__.rpartition('.')[2]}.is_scheduled", True)
    assert told(tedd.check(tedd.snapshot(obj), "metal")) == errors[:1] + note
