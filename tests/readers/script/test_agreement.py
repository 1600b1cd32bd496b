"""What TVM prints reads as the program itself, with TVM blocked."""

import contextlib
import os
import random

import pytest

from tests.readers.tensorir.support import IS_CURRENT, lowered  # isort: skip

import tvm
from tvm import relax

import tedd
from tedd.ir import grammar as ir
from tedd.ir.differences import differences
from tedd.ir.walks import descend
from tedd.readers.script.relax_calls import ARGUMENTS
from tedd.readers.script.running import run_tvmscript
from tedd.readers.versions import s_tir, writing_json_crashes
from tests.analysis.changes.test_equality import DATA, OPS, model
from tests.analysis.checks import random_kernels
from tests.analysis.memory.schedules import random_gpu
from tests.cases import dlight, tensorir
from tests.cases.llama import llama
from tests.readers.script.support import read, sample, structure, wrong_sizes
from tests.support import skip_older_tirx, skip_on_tvm

pytestmark = pytest.mark.tvm

SEEDS = range(int(os.environ.get("TEDD_SCRIPT_SEEDS", 12)))
PLAIN_POINTERS = "prints `B.data` as later ones do, but does not make it a call"


def agreeing(mod, function=None):
    ours, theirs = read(mod.script(), function), tedd.snapshot(mod, function)
    assert structure(ours) == structure(theirs), mod.script()
    if hasattr(ours, "stages"):
        assert not wrong_sizes(ours, theirs), mod.script()
    return ours, theirs


def changes(before, after):
    return [str(each) for each in tedd.diff(before, after).changes if each.kind != "renamed"]


@pytest.mark.parametrize("case", tensorir.CASES + dlight.CASES)
def test_the_cases(case, tmp_path):
    agreeing(mod := case().mod)
    (path := tmp_path / "dump.py").write_text(mod.script())
    assert tedd.diff(path, mod).changes == ()


@pytest.mark.parametrize("case", [tensorir.gpu_matmul, dlight.reduction, dlight.gemv])
def test_lowered_kernels(case, tmp_path):
    skip_on_tvm("0.25", reason=PLAIN_POINTERS)
    mod = lowered(case().mod)
    (path := tmp_path / "dump.py").write_text(mod.script())
    assert tedd.diff(path, mod).changes == tedd.diff(mod, path).changes == ()
    for name in (variable.name_hint for variable in mod.get_global_vars()):
        ours, theirs = agreeing(mod, name)
        assert [f.code for f in tedd.check(ours)] == [f.code for f in tedd.check(theirs)]


@pytest.mark.te
def test_lowered_te_schedules():
    from tedd.readers.lowering.te_arguments import arguments_of
    from tests.cases import te_mistakes, te_schedules

    for name, make in te_schedules.CASES.items():
        if not name.startswith("bad_"):  # TVM refuses these.
            agreeing(tvm.lower(schedule := make(), arguments_of(schedule)))
    for make, _, _ in te_mistakes.MISTAKES:
        agreeing(tvm.lower(*getattr(te_mistakes, f"{make.__name__}_fixed")()))


@pytest.mark.parametrize("case", [dlight.reduction, dlight.gemv])
def test_a_thread_has_one_place_in_its_own_buffer(case):
    ours, _ = agreeing(case().mod)
    held = [t for stage in ours.stages for t in stage.outputs if t.scope == "local"]
    assert held and all(t.bytes for t in held)


def live(text):
    return run_tvmscript("# from tvm.script import tir as T\n" + text)[0]


STAGED = """
@T.prim_func
def main(a: T.handle, s: T.Buffer((), "float32")):
    n = T.int32()
    A = T.match_buffer(a, (n * 64, 2))
    B = T.alloc_buffer((n * 64,), scope="shared")
    for i in T.thread_binding(n * 4, thread="blockIdx.x"):
        for v in T.thread_binding(2, thread="vthread.x"):
            for j in range(16):
                with T.block("B"):
                    B[i * 16 + j] = SOURCE + s[()]
            for j in range(16):
                with T.block("A"):
                    A[i * 16 + j, v] = B[i * 16 + 15 - j]
"""


@pytest.mark.parametrize("source", ["s[()]", "A[i * 16 + j, 0]"])
def test_a_tile_of_a_padded_buffer_under_virtual_threads(source):
    ours, theirs = agreeing(live(STAGED.replace("SOURCE", source)))
    (held,) = next(stage for stage in ours.stages if stage.name == "B").outputs
    assert (held.bytes, bool(held.at_least)) == (64, "A" in source)
    assert not any(differences(theirs.program, ours.program))


@pytest.mark.parametrize(("source", "size"), [("B[i, 0]", 32), ("0", 2048)])
def test_a_buffer_whose_pointer_is_passed_on(source, size):
    skip_on_tvm("0.25", reason=PLAIN_POINTERS)
    ours, _ = agreeing(
        live(f"""
@T.prim_func
def main(A: T.Buffer((64,), "int32")):
    B = T.alloc_buffer((64, 8), "int32")
    for i in range(64):
        with T.block("B"):
            T.reads()
            T.writes(B[i, 0:8])
            T.call_extern("int32", "fill", B.data)
        with T.block("A"):
            v = T.axis.spatial(64, i)
            A[v] = {source}
""")
    )
    assert ours.stages[0].outputs[0].bytes == size


def test_fewer_strides_than_axes_as_cache_index_writes():
    mod = live("""
@T.prim_func
def main(A: T.Buffer((8, 8), "int32")):
    B = T.alloc_buffer((8, 8), "int32", strides=(1,))
    for i, j in T.grid(8, 8):
        with T.block("B"):
            v, w = T.axis.remap("SS", [i, j])
            B[v, w] = v
    for i, j in T.grid(8, 8):
        with T.block("A"):
            v, w = T.axis.remap("SS", [i, j])
            A[v, w] = B[w, v]
""")
    ours, theirs = agreeing(mod)
    assert [finding.code for finding in tedd.check(theirs)] == ["partly-checked"]
    assert all("B[w, v]" in str(tedd.accesses(snap)) for snap in (ours, theirs))


@pytest.mark.te
def test_a_constant_inside_a_function():
    function = live("""
@T.prim_func
def main(A: T.Buffer((2,), "int32")):
    data = T.allocate_const([3, 4], "int32", [2])
    K = T.Buffer((2,), "int32", data=data)
    A[0] = K[1]
""")
    agreeing(function)


def test_random_schedules():
    known = []
    for seed in SEEDS:
        for made in (
            random_kernels.schedule(seed, "tensorir", ("cuda", "llvm")[seed % 2]),
            random_gpu(seed, "tensorir"),
        ):
            ours, theirs = agreeing(made.sch.mod)
            assert not any(differences(theirs.program, ours.program))
            known.append(all(t.bytes for stage in ours.stages for t in stage.outputs))
    assert sum(known) > 0.7 * len(known), "most sizes must be worked out"


@pytest.mark.parametrize("seed", SEEDS)
def test_random_models(seed):
    rng = random.Random(seed)
    mod = model([rng.random() for _ in range(6)], "nxy", seed % 2, OPS + DATA)
    agreeing(mod)
    plain = model([rng.random() for _ in range(6)], "nxy", seed % 2, OPS)
    assert changes(*agreeing(plain)) == []


def test_a_language_model_after_fusion():
    ours, _ = agreeing(relax.get_pipeline("zero")(llama(1)))
    assert len(ours.kernels) > 10


def test_literals_are_named_as_tvm_names_them():
    from tedd.readers.relax import _operator

    for op, names in ARGUMENTS.items():
        with contextlib.suppress(AttributeError, tvm.error.InternalError):  # This TVM lacks it.
            found = _operator(tvm.ir.Op.get(f"relax.{op}"))[1]
            assert found[1:] == names[1 : len(found)], op


def test_a_script_by_hand_is_completed_as_tvm_does():
    theirs = tedd.snapshot(*run_tvmscript(sample("blocks")))
    assert read(sample("blocks")).stages == theirs.stages


def test_a_buffer_by_hand_has_the_scope_of_the_pointer_that_it_shares():
    def scopes(snapshot):
        statements = (stmt for stmt, _ in descend(snapshot.program.body))
        tensors = (tensor for stage in snapshot.stages for tensor in stage.outputs)
        views = (stmt.buffer for stmt in statements if isinstance(stmt, ir.Declare))
        return [each.scope for each in (*tensors, *views)]

    if IS_CURRENT:
        skip_older_tirx()
    text = sample("pool" if IS_CURRENT else "pointers")
    assert scopes(read(text)) == scopes(tedd.snapshot(*run_tvmscript(text)))
    assert "shared" in scopes(read(text))


def test_text_against_the_live_module(tmp_path):
    sch = tensorir.split_with_tail()
    (path := tmp_path / "before.py").write_text(sch.mod.script())
    assert tedd.diff(path, sch).changes == ()
    block = (sch.get_sblock if IS_CURRENT else sch.get_block)(tedd.load(path).stages[-1].name)
    sch.unroll(sch.get_loops(block)[0])
    assert [change.kind for change in tedd.diff(path, sch.mod).changes] == ["unrolled"]


def test_a_log_of_passes_has_the_changes_of_a_recording(tmp_path, capsys):
    passes = [relax.transform.LegalizeOps(), relax.transform.ToNonDataflow()]
    mod = model([0.1, 0.2], "nxy", True, OPS[:2])
    print(mod)
    printing = tvm.transform.PassContext(instruments=[tvm.ir.instrument.PrintAfterAll()])
    with tedd.Trace() as recorded, printing:
        passes[1](passes[0](mod))
    ours = read(capsys.readouterr().out).steps[1:]
    assert [(step.name, step.changed_functions) for step in ours] == [
        (step.name, step.changed_functions) for step in recorded.steps
    ]


def test_the_program_in_an_error_of_tvms():
    sch = tensorir.gpu_matmul()
    block = (sch.get_sblock if IS_CURRENT else sch.get_block)("C")
    with pytest.raises(s_tir.ScheduleError) as refusal:
        sch.reorder(*sch.get_loops(block)[:1] * 2)
    whole = structure(tedd.snapshot(sch.mod))
    assert "^^^" in str(refusal.value) and structure(read(str(refusal.value))) == whole
    assert structure(read(sch.mod.script(print_line_numbers=True))) == whole


def test_what_save_json_wrote(tmp_path):
    if writing_json_crashes():
        pytest.skip("for the other TVM: this one cannot write JSON")
    mod, path = s_tir.Schedule(tensorir.cpu_matmul().mod).mod, tmp_path / "saved.json"
    path.write_text(text := tvm.ir.save_json(mod))
    assert tedd.load(path).stages == tedd.snapshot(mod).stages
    for damaged, cause in [
        (text.replace(tvm.__version__, "0.7.0"), r"saved by TVM 0\.7\.0"),
        (text[: len(text) // 2], "TVM cannot load it"),
    ]:
        path.write_text(damaged)
        with pytest.raises(tedd.TeddError, match=cause):
            tedd.load(path)
