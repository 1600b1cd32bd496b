"""What each tile operation of tirx and of TileLang reads and writes, and which calls are barriers.

An operation that is not here is opaque: it may read and write every tile that it is given.
"""

from collections.abc import Mapping
from typing import NamedTuple

from tedd.ir.grammar import ThreadGroup, TileLanguage


class Effects(NamedTuple):
    parameters: tuple[str, ...]
    """The names of its arguments, in their order in the program."""
    reads: tuple[str, ...]
    """Each may be a tile or a scalar."""
    writes: tuple[str, ...]
    defaults: Mapping[str, object] = {}
    adds_to: tuple[str, str, object] | None = None
    """A tile that it also reads, unless that argument has this value: ("dst", "accum", False)."""


def _op(
    parameters: str,
    reads: str,
    writes: str = "dst",
    adds_to: tuple[str, str, object] | None = None,
    **defaults: object,
) -> Effects:
    names = (*parameters.split(), *defaults)
    return Effects(names, tuple(reads.split()), tuple(writes.split()), defaults, adds_to)


def _each(names: str, effects: Effects) -> dict[str, Effects]:
    return dict.fromkeys(names.split(), effects)


_ACCUMULATES = ("dst", "accum", False)
_LAST = (-1,)
_TIRX = {
    **_each("copy copy_async cast reciprocal silu permute_layout", _op("dst src", "src")),
    "zero": _op("dst src", ""),
    **_each("fill memset", _op("dst value", "value")),
    **_each("sqrt exp exp2 log2", _op("dst src", "src bias scale", bias=None, scale=None)),
    **_each("add sub mul fdiv maximum minimum", _op("dst src1 src2", "src1 src2")),
    "fma": _op("dst src scale bias", "src scale bias"),
    "select": _op("dst true_value false_value pred", "true_value false_value"),
    **_each("sum max min", _op("dst src", "src", "dst", _ACCUMULATES, axes=_LAST, accum=False)),
    "gemm": _op(
        *("D A B C", "A B", "D", ("C", "beta", 0)),
        transpose_A=False,
        transpose_B=False,
        alpha=1.0,
        beta=0.0,
    ),
    "gemm_async": _op(
        "C A B", "A B", "C", ("C", "accum", False), transA=False, transB=False, accum=False
    ),
    "binary_chain": _op(
        "output data operand0 operand1 op0 op1", "data operand0 operand1", "output", reverse1=False
    ),
    "binary_reduce": _op(
        "binary_output reduce_output binary_input1 binary_input2 binary_op reduce_op",
        "binary_input1 binary_input2",
        "binary_output reduce_output",
        reduce_axes=_LAST,
    ),
    "unary_reduce": _op(
        "unary_output reduce_output unary_input unary_op reduce_op",
        "unary_input bias scale",
        "unary_output reduce_output",
        bias=None,
        scale=None,
        reduce_axes=_LAST,
    ),
    "reduce_negate": _op(
        *("output input", "input", "output", ("output", "accum", False)),
        reduce_axes=_LAST,
        accum=False,
        reduce_op=None,
    ),
}
SCALED_GEMM = _TIRX["gemm_async"]._replace(
    parameters=("C", "A", "B", "SFA", "SFB", "transA", "transB", "accum"),
    reads=("A", "B", "SFA", "SFB"),
)
"""tirx's `gemm_async` where it has scale factors, which only its number of arguments tells."""

_COPY = _op("src dst", "src")
_CLEARS = ("C", "clear_accum", True)
_PLAIN = {"transpose_A": False, "transpose_B": False, "policy": 0, "clear_accum": False}
_GEMM = _op("A B C transpose_A transpose_B M N K policy clear_accum mbar c_row c_col", "A B", "C")
_GEMM = _GEMM._replace(adds_to=_CLEARS, defaults={**_PLAIN, "mbar": 0, "c_row": 0, "c_col": 0})
_SCALED = _GEMM._replace(
    parameters=(*_GEMM.parameters, "SFA", "SFB", "k_start"), reads=("A", "B", "SFA", "SFB")
)
_SPARSE = _op(
    "A E B C transpose_A transpose_E transpose_B M N K policy clear_accum", "A E B", "C", _CLEARS
)._replace(defaults={**_PLAIN, "transpose_E": False})
_TILELANG = {
    **_each("copy async_copy tma_copy transpose ascend_copy", _COPY),
    "im2col": _op("src dst nhw_step c_step kernel stride dilation pad", "src"),
    **_each("fill reducer_init", _op("dst value", "value")),
    **_each("gemm wgmma_gemm tcgen05_gemm", _GEMM),
    **_each("gemm_blockscaled tcgen05_gemm_blockscaled", _SCALED),
    **_each("gemm_sp wgmma_gemm_sp tcgen05_gemm_sp", _SPARSE),
    "reduce": _op("src dst kind dim", "src", "dst", ("dst", "clear", True), clear=True),
    **_each("cumsum cummax", _op("src dst dim", "src", reverse=False)),
    **_each("atomicadd atomicmax atomicmin", _op("src dst", "src dst")),
    "finalize_reducer": _op("dst", "dst"),
    "finalize_reducer_v2": _COPY,
}
EFFECTS: dict[TileLanguage, dict[str, Effects]] = {"tirx": _TIRX, "tilelang": _TILELANG}

IMPLIED = ("M", "N", "K")
"""Arguments that only repeat the extents of the tiles."""

BARRIERS: dict[str, ThreadGroup] = {
    **dict.fromkeys(("cuda.cta_sync", "tvm_storage_sync"), "block"),
    **dict.fromkeys(("ptx.bar_sync", "ptx.barrier_sync"), "block"),
    **dict.fromkeys(("cuda.warp_sync", "ptx.bar_warp_sync", "tl.sync_warp"), "warp"),
    "cuda.warpgroup_sync": "warpgroup",
    **dict.fromkeys(("cuda.cluster_sync", "tl.cluster_sync"), "cluster"),
    **dict.fromkeys(("cuda.grid_sync", "tl.sync_grid"), "grid"),
}
"""The calls at which all the threads of a level wait for each other."""

SIGNALS = (
    *("ptx.mbarrier_", "ptx.bar_", "ptx.barrier_", "ptx.fence", "ptx.cp_async_mbarrier"),
    *("ptx.cp_async_wait", "ptx.cp_async_commit", "ptx.cp_async_bulk_wait"),
    *("ptx.cp_async_bulk_commit", "ptx.wgmma_wait", "ptx.wgmma_commit", "ptx.wgmma_fence"),
    *("ptx.tcgen05_wait", "ptx.tcgen05_commit", "ptx.tcgen05_fence"),
    *("cuda.mbarrier_wait", "cuda.thread_fence", "cuda.wait_until"),
    *("ptx_wait_", "ptx_commit_group", "ptx_arrive_barrier", "ptx_cp_async_barrier"),
    *("tl.mbarrier_", "tl.named_barrier_", "tl.fence_", "tl.tma_store_wait", "tl.wait_wgmma"),
    *("tl.warpgroup_wait", "tl.cluster_arrive", "tl.cluster_wait", "tvm_storage_sync"),
)
"""How the names start of the other calls that order threads: to arrive, wait, commit or fence."""
