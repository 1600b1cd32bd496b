"""TileLang's kernels as written. It brings its own TVM, so these run only in its environment."""

import pytest

import tedd
from tests.support import OTHER_TVM
from tests.tiles.support import sources, stage

tilelang = pytest.importorskip("tilelang", reason=OTHER_TVM)
T = pytest.importorskip("tilelang.language")
kernels = pytest.importorskip("tests.cases.tilelang_kernels")


def with_roles(columns_first=False):
    order = T.Layout((64, 64), (lambda i, j: [j, i]) if columns_first else (lambda i, j: [i, j]))

    @T.prim_func
    def main(A: T.Tensor((64, 64), "float16"), B: T.Tensor((128, 32), "float16")):
        with T.Kernel(1, threads=256):
            As = T.alloc_shared((64, 64), "float16")
            full = T.alloc_barrier(128)
            tall = T.view(As, (128, 32))
            T.annotate_layout({As: order})
            with T.ws(0):
                T.barrier_wait(full, 0)
                T.copy(tall, B)
            with T.ws(1):
                T.copy(A, As)
                T.barrier_arrive(full)

    return main


@pytest.fixture(scope="module")
def gemm():
    return tedd.snapshot(kernels.gemm())


def test_operations_are_stages(gemm):
    assert [each.compute for each in gemm.stages if each.op == "tile"] == [
        "fill 0 -> acc",
        "copy A[by*128:+128, k*32:+32] -> As",
        "copy B[k*32:+32, bx*128:+128] -> Bs",
        "gemm As, Bs, acc -> acc",
        "copy acc -> C[by*128:+128, bx*128:+128]",
    ]
    assert sources(gemm, "gemm to acc") == ["copy to As", "copy to Bs", "fill acc"]
    assert [each.name for each in gemm.stages if each.placement == "input"] == ["A", "B"]
    assert stage(gemm, "copy to C").is_output
    assert "for k in range(8):  # pipelined in 3 stages" in str(tedd.draw(gemm))


def test_a_kernel_is_saved_whole(gemm, tmp_path):
    gemm.save(tmp_path / "gemm.json")
    assert tedd.load(tmp_path / "gemm.json") == gemm


def test_a_reduction_that_does_not_clear_reads_its_target():
    snap = tedd.snapshot(kernels.flash_attention())
    assert "fill peak" in sources(snap, "reduce_max to peak")
    assert sources(snap, "reduce_sum to part") == ["scores"]


def test_roles_and_views_are_shown():
    snap = tedd.snapshot(with_roles())
    assert sources(snap, "copy to B") == ["copy to As"]
    assert stage(snap, "copy to B").level is None
    assert sum(bool(each.annotated("role")) for each in snap.stages) == 2
    listing = str(tedd.draw(snap, "code"))
    assert "view tall: float16[128, 32] of As" in listing
    assert "copy tall -> B" in listing


@pytest.mark.parametrize(
    ("edit", "kind", "message"),
    [
        ({"stages": 2}, "pipeline", "k: pipeline stages 3 -> 2"),
        ({"threads": 256}, "extent", "kernel: threads [128, 1, 1] -> [256, 1, 1]"),
        ({"depth": 64}, "tile", "As: float16[128, 32] -> float16[128, 64]"),
        ({"broken": True}, "removed", "`fill 0 -> acc` removed"),
    ],
)
def test_a_diff_names_the_edit(gemm, edit, kind, message):
    first = tedd.diff(gemm, kernels.gemm(**edit)).changes[0]
    assert (first.kind, first.message) == (kind, message)


def test_a_diff_tells_an_annotated_layout():
    (change,) = tedd.diff(with_roles(), with_roles(columns_first=True)).changes
    assert change.kind == "layout"
    assert change.message == "As: layout [_i, _j] at [_i, _j] -> [_i, _j] at [_j, _i]"


def with_options(width=4, order="relaxed", saturates=True):
    @T.prim_func
    def main(A: T.Tensor((128,), "float32"), B: T.Tensor((128,), "float8_e4m3fn")):
        with T.Kernel(1, threads=32):
            As = T.alloc_shared((128,), "float32")
            T.copy(A, As, coalesced_width=width)
            T.atomic_add(A[0], 1.0, memory_order=order)
            for i in T.Parallel(128):
                B[i] = T.cast(As[i], "float8_e4m3fn", sat=saturates)

    return main


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ({"width": 2}, "(coalesced_width=2)"),
        ({"order": "release"}, "atomic_add"),
        ({"saturates": False}, "sat = False"),
    ],
)
def test_a_diff_tells_the_options_of_an_operation_a_call_and_a_cast(edit, words):
    (change,) = tedd.diff(with_options(), with_options(**edit)).changes
    assert words in change.message


def test_a_jit_function_is_taken_if_it_needs_no_arguments():
    @tilelang.jit
    def ready(tile=64):
        return kernels.elementwise(tile=tile)

    assert "copy A[by*64:+64, bx*64:+64] -> As" in str(tedd.draw(ready))


def test_a_jit_function_that_needs_arguments_says_how_to_get_its_kernel():
    @tilelang.jit
    def sized(tile, broken=False):
        return kernels.elementwise(broken, tile)

    with pytest.raises(tedd.TeddError, match=r"kernel\.get_tir\(tile\)"):
        tedd.draw(sized)
    assert "copy A[by*16:+16, bx*16:+16] -> As" in str(tedd.draw(sized.get_tir(16)))


def test_a_jit_function_has_its_own_target_and_options():
    def threads(**options):
        @tilelang.jit(target={"kind": "cuda", "arch": "sm_90a"}, **options)
        def gemm():
            return kernels.gemm()

        return tedd.snapshot(gemm).kernels[0].block[0]

    plain = {tilelang.PassConfigKey.TL_DISABLE_WARP_SPECIALIZED: True}
    assert (threads(), threads(pass_configs=plain)) == (256, 128)
