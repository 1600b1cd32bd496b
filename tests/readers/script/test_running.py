"""TVMScript files as TVM prints them and as people write them."""

import re
import textwrap

import pytest

import tedd
from tedd.formats.kinds import text_kind
from tedd.readers.script.running import run_tvmscript

pytestmark = pytest.mark.tvm

OLD = """\
@T.prim_func
def double(A: T.Buffer((8,), "float32"), C: T.Buffer((8,), "float32")):
    T.func_attr({"tir.noalias": True})
    B = T.alloc_buffer((8,))
    for i in range(8):
        with T.block("B"):
            v = T.axis.spatial(8, i)
            T.block_attr({"note": 1})
            B[v] = A[v] * T.float32(2)
        with T.block("C"):
            v = T.axis.spatial(8, i)
            C[v] = B[v]
"""
CURRENT = """\
@T.prim_func(private=True, s_tir=True)
def double(A: T.Buffer((8,), "float32"), C: T.Buffer((8,), "float32")):
    T.func_attr({"tirx.noalias": True})
    B = T.sblock_alloc_buffer((8,))
    for i in range(8):
        with T.sblock("B"):
            v = T.axis.spatial(8, i)
            T.sblock_attr({"note": 1})
            B[v] = A[v] * T.float32(2)
        with T.sblock("C"):
            v = T.axis.spatial(8, i)
            C[v] = B[v]
"""
CALLER = """\
@R.function
def main(x: R.Tensor((8,), "float32")):
    return R.call_tir(Module.double, (x,), out_sinfo=R.Tensor((8,), "float32"))
"""


def read(text, function=None):
    assert text_kind(text) == "tvmscript"
    return tedd.snapshot(*run_tvmscript(text, function))


def module(name, *functions):
    return f"@tvm.script.ir_module\nclass {name}:\n{textwrap.indent(''.join(functions), '    ')}\n"


def model():
    import numpy
    from tvm import relax

    tensor = getattr(relax, "TensorStructInfo", None) or relax.TensorType
    x = relax.Var("x", tensor((3, 4), "float32"))
    builder = relax.BlockBuilder()
    with builder.function("main", [x]):
        weight = relax.const(numpy.ones((4, 2), "float32"))
        builder.emit_func_output(builder.emit(relax.op.matmul(x, weight)))
    return relax.transform.LegalizeOps()(builder.get())


@pytest.mark.parametrize("case", ["gpu_matmul", "symbolic_extent", "stencil_compute_at"])
def test_what_tvm_prints_reads_as_the_module_itself(case, capfd):
    from tests.cases import tensorir

    mod = getattr(tensorir, case)().mod
    uncommented = re.sub("^# from", "from", mod.script(), flags=re.MULTILINE)
    for text in (mod.script(), mod["main"].script(), uncommented):
        assert tedd.draw(read(text)).text == tedd.draw(mod).text
    assert capfd.readouterr() == ("", "")


def test_a_model_needs_its_constants_from_the_same_release():
    import tvm

    from tedd.readers.versions import writing_json_crashes

    mod = model()
    with pytest.raises(tedd.TeddError, match="leave out --exec"):
        read(mod.script())
    if not writing_json_crashes():
        text = mod.script(show_meta=True)
        assert read(text).inspect() == tedd.snapshot(mod).inspect()
        with pytest.raises(tedd.TeddError, match=r"saved by TVM 0\.7\.0"):
            read(text.replace(tvm.__version__, "0.7.0"))


def test_either_dialect_with_real_imports():
    old = read("import tvm\nfrom tvm.script import ir as I, tir as T\n" + OLD)
    current = read("from tvm.script import tirx as T\nfrom tvm.tirx.layout import Axis\n" + CURRENT)
    assert [stage.name for stage in old.stages] == ["A", "B", "C"]
    assert old.stages == current.stages
    assert read(module("Module", OLD, CALLER)).kernels["double"].stages == old.stages


def test_python_around_the_script():
    made = f"def make(N):\n{textwrap.indent(OLD.replace('8', 'N'), '    ')}    return double\n"
    ending = "double = alias = make(SIZE)\nif __name__ == '__main__':\n    raise SystemExit\n"
    schedule = read(f"SIZE = 5\n{made}{ending}")
    assert (schedule.function, schedule.stages[0].outputs[0].shape) == ("double", (5,))


def test_choosing_among_modules():
    text = module("Before", OLD) + module("After", OLD.replace("8", "4"))
    assert read(text, "After").stages[0].outputs[0].shape == (4,)
    assert read(text, "Before.double").stages[0].outputs[0].shape == (8,)
    with pytest.raises(tedd.TeddError, match="modules Before, After; choose"):
        read(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n\n" + OLD.replace("= B[v]", "= D[v]"), "line 14: Undefined variable: D"),
        (OLD + "  oops(\n", "line 13: "),
        ("import tvm\nimport no_such_module\n" + OLD, "line 2: ModuleNotFoundError"),
        (OLD + "raise SystemExit(0)\n", "line 13: SystemExit"),
        (OLD + "del double\n", "no module or function"),
    ],
    ids=["name", "syntax", "import", "exit", "nothing"],
)
def test_an_error_names_its_line(text, cause, capfd):
    with pytest.raises(tedd.TeddError, match=cause):
        read(text)
    assert capfd.readouterr() == ("", "")


def test_what_the_file_writes_to_stderr_is_kept(capfd):
    line = "[12:00:00] mine.py:1: like TVM's log\n"
    with pytest.raises(tedd.TeddError, match="leaves no module"):
        run_tvmscript(f"import os; os.write(2, {line.encode()})")
    assert capfd.readouterr().err == line
