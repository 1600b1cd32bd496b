"""tirx kernels against what TVM makes of them: figures, layouts, limits and traces."""

import numpy as np
import pytest

import tedd
from tedd.analysis.memory.layouts import placed
from tedd.readers.lowering.pipelines import capture_cuda
from tests.tiles.generated import assert_clean, assert_same_figures
from tests.tiles.support import edited, from_text, live, tirx_kernels

pytestmark = pytest.mark.current
A100 = {"kind": "cuda", "arch": "sm_80"}
SHARED = 'As = T.alloc_buffer((32, 16), "float32", scope="shared", layout=TileLayout(S[32, 16]))'


@pytest.fixture
def compiled():
    """Builds with no nvcc, and gives the split module's text and the CUDA."""
    import tvm

    def build(func):
        scripts = []

        @tvm.instrument.pass_instrument
        class Watch:
            def run_before_pass(self, module, info):
                if info.name == "tirx.MakePackedAPI":
                    scripts.append(module.script())

        context = tvm.transform.PassContext.current()
        with tvm.transform.PassContext(instruments=[*context.instruments, Watch()]):
            tvm.compile(tvm.IRModule({"main": func}), A100, tir_pipeline="tirx")
        return scripts[0], sources[-1]

    names = "tvm_callback_cuda_postproc", "tvm_callback_cuda_compile"
    before = {name: tvm.get_global_func(name, True) for name in names}
    sources = capture_cuda()
    yield build
    for name, func in before.items():
        if func:
            tvm.register_global_func(name, func, override=True)
        else:
            pytest.importorskip("tvm_ffi").remove_global_func(name)


@pytest.mark.parametrize("name", ["elementwise", "gemm", "softmax", "flash_attention"])
def test_the_figures_are_the_cudas_and_the_trace_is_clean(compiled, name):
    func = getattr(tirx_kernels(), name)()
    with tedd.Trace(A100) as trace:
        script, cuda = compiled(func)
    assert_same_figures(tedd.snapshot(func, target=A100), script, cuda)
    assert_clean(trace)


def test_layouts_put_each_element_where_tvm_does():
    kernels = tirx_kernels()
    layouts = {each.buffer.name: placed(each) for each in tedd.snapshot(kernels.gemm()).layouts}
    stated = {
        "acc": kernels.rows_fragment(16, 64),
        "b": kernels.columns_fragment(32, 64),
        "Bs": kernels.swizzled(32, 64),
    }
    for name, layout in stated.items():
        table = layouts[name]
        for at in list(np.ndindex(table.cells.shape))[::37]:
            ours = {"m": table.cells[at]}
            ours |= {} if table.threads is None else {"laneid": table.threads[at][0]}
            theirs = layout.apply(*at, shape=list(table.cells.shape))
            assert ours == {str(axis): int(value) for axis, value in theirs.items()}


def test_the_memory_view_has_the_holders_and_the_swizzle():
    snap = tedd.snapshot(tirx_kernels().gemm())
    text = str(tedd.draw(snap, "memory"))
    assert "acc: float32[16, 64], 32 elements in each of 32 lanes" in text
    plain, swizzled = text.split("As: float16[64, 32] in shared, row-major")[1].split("swizzled")
    assert "a 4-way bank conflict" in plain
    assert "no bank conflict" in swizzled
    assert "acc" not in str(tedd.draw(snap, "memory", focus="copy to b"))


@pytest.mark.parametrize(
    ("edits", "code"),
    [
        (("T.warp_id([2])", "T.warp_id([64])"), "too-many-threads"),
        (("bx = T.cta_id([2])", "bx, by = T.cta_id([2, 70000])"), "launch-extent"),
        ((SHARED, f"{SHARED}\n    big = T.alloc_buffer((16384,), 'float32', scope='shared')\n"
          "    big[lane] = A[0, 0]\n    B[0, 0] = big[lane]"), "shared-memory"),
    ],
)  # fmt: skip
def test_limits_are_checked_live_and_from_text(tmp_path, edits, code):
    for kernel in (live(tmp_path, edited(*edits)), from_text(tmp_path, *edits)):
        assert code in [each.code for each in tedd.check(kernel, A100) if each.severity == "error"]


def test_a_refusal_is_told_in_the_words_of_tirx(tmp_path):
    kernel = live(tmp_path, edited("Tx.warp.sqrt(part, part)", "Tx.warp.gemm(part, As, As, part)"))
    (finding,) = (each for each in tedd.check(kernel, A100) if each.severity == "error")
    assert finding.code == "tvm-error"
    assert "no implementation fits gemm" in finding.message


def test_a_parameter_does_not_take_the_size_of_its_namesake(tmp_path):
    unnamed = '    own = T.alloc_local((4,), "float32").view(2, 2)\n    own[0, 0] = 0.0\n    mine ='
    text = edited("main(", "main(p: T.handle, ", "    mine =", unnamed)
    text = text.replace(
        "    T.device_entry", "    T.match_buffer(p, (128, 16))\n    T.device_entry"
    )
    snap = tedd.snapshot(live(tmp_path, text))
    assert snap.stages[0].outputs[0].bytes == 128 * 16 * 4
