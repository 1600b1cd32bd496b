"""Mistakes of a few lines in tirx, and their right neighbours, on which a check must be silent."""

import textwrap

import pytest

import tedd
from tests.tiles.support import live

pytestmark = pytest.mark.current
HEAD = """
from tvm.script import tirx as T
from tvm.script.tirx import tile as Tx
from tvm.tirx.layout import S, TileLayout

@T.prim_func
def main(A: T.Buffer((8, 128), "float32"), B: T.Buffer((8, 128), "float32")):
    T.device_entry()
    bx = T.cta_id([2])
    warp = T.warp_id([4])
    lane = T.lane_id([32])
    tx = T.thread_id([128])
    v = T.alloc_buffer((128,), "float32", scope="shared")
"""
FILL, SYNC, REVERSE = "v[tx] = A[bx, tx]", "T.cuda.cta_sync()", "B[bx, tx] = v[127 - tx]"


def handed_over(count, sync=SYNC):
    """Three warps write, and the fourth reads what the third wrote."""
    return [
        'm = T.alloc_buffer((1,), "uint64", scope="shared")',
        f"if tx == 0:\n    T.ptx.mbarrier.init.shared.b64(m.ptr_to([0]), {count})",
        sync,
        f"if warp < 3:\n    {FILL}\n    T.ptx.mbarrier.arrive.shared.b64(m.ptr_to([0]))",
        "else:\n    T.cuda.mbarrier_wait(m.ptr_to([0]), 0)\n    B[bx, lane] = v[lane + 64]",
    ]


def pooled(size):
    pool = f"pool = T.SMEMPool()\na = pool.alloc(({size},), 'float32')"
    return [pool, "b = pool.alloc((128,), 'float32')\npool.commit()", "a[tx] = A[bx, tx]"]


def shuffled(by):
    return f"T.tvm_warp_shuffle_down(T.uint32(0xFFFF), A[bx, tx], {by}, 32, 32)"


def last_reader_awaited(warps):
    """Four warps read, and one writes once those `warps` have."""
    meet = f"if {' or '.join(f'warp == {n}' for n in warps)}:"
    meet += f"\n    T.ptx.bar.sync(1, {32 * len(warps)})"
    return [FILL, SYNC, "B[bx, tx] = v[0]", meet, "if tx == 0:\n    v[0] = A[bx + 2, 0]"]


ALIKE, ADD = "v[0] = A[bx, 0]", "if tx == 0:\n    v[0] = v[0] + A[bx, 1]"
TRUNCATED = "T.float32(T.int32(A[0, 0]))"
RIGHT = [
    [f"B[bx, 0] = {TRUNCATED}"],
    [ALIKE, "B[bx, tx] = v[0]"],
    [ALIKE, SYNC, ADD, SYNC, "B[bx, tx] = v[0]"],
    [f"if warp < 2:\n    {ALIKE}", "if warp < 2:\n    B[bx, tx] = v[0]"],
    [
        f"if warp < 3:\n    {ALIKE}",
        "if warp == 1 or warp == 3:\n    T.ptx.bar.sync(1, 64)\n    B[bx, tx] = v[0]",
    ],
    [FILL, SYNC, FILL, REVERSE],
    last_reader_awaited([0, 1, 2, 3]),
    [f"if lane < 16:\n    x = {shuffled(8)}\n    if lane < 8:\n        B[bx, tx] = x"],
    [
        *handed_over(1)[:3],
        "if tx == 0:\n    T.cuda.mbarrier_wait(m.ptr_to([0]), 0)",
        "if tx == 32:\n    T.ptx.mbarrier.arrive.shared.b64(m.ptr_to([0]))",
        "B[bx, tx] = T.tvm_warp_shuffle(T.uint32(0xFFFFFFFF), A[bx, tx], 0, 32, 32)",
    ],
    ["if warp * 32 + lane < 127:\n    B[bx, tx] = A[bx, tx + 1]"],
    ["B[bx, tx] = T.if_then_else(tx > 0, A[bx + 1, tx - 1], T.float32(0))"],
    ["for i in range(130):\n    if i > 127:\n        break\n    v[tx] = A[0, i]"],
    ["for i in range(0, 130, 127):\n    v[tx] = A[0, i]"],
    [FILL, "T.ptx.bar.sync(1, 128)", REVERSE],
    handed_over(96),
    pooled(128),
]
WRONG = [
    (
        ["if tx == 0:\n    B[bx, 0] = A[0, 0]", f"if tx == 32:\n    B[bx, 0] = {TRUNCATED}"],
        "error race",
        "writes B[0, 0]",
    ),
    ([f"if warp == 0:\n    {ALIKE}", "B[bx, tx] = v[0]"], "error race", "reads v[0]"),
    ([ALIKE, ADD, SYNC, "B[bx, tx] = v[0]"], "error race", "writes v[0]"),
    (["B[0, tx] = T.float32(0)", "if bx == 1:\n    B[0, tx] = A[0, tx]"], "error race", "blocks"),
    (last_reader_awaited([0, 2, 3]), "error race", "reads it at blockIdx.x=0, threadIdx.x=63"),
    (
        [
            f"if warp == {n}:\n    B[bx, lane] = T.{op}(A[0, lane], A[1, lane])"
            for n, op in enumerate(("max", "min"))
        ],
        "error race",
        "writes B[0, 0]",
    ),
    ([f"if lane < 16:\n    B[bx, tx] = {shuffled(8)}"], "warning unwritten-read", "threadIdx.x=8"),
    (["B[bx, tx] = A[bx, tx + 1]"], "warning out-of-bounds", "A[0, 128] at bx=0, tx=127"),
    (["Tx.cta.copy(v, A[bx, bx * 64 : bx * 64 + 128])"], "warning out-of-bounds", "A[1, 128]"),
    (pooled(64), "warning out-of-bounds", "writes a[64]"),
    ([FILL, "T.ptx.bar.sync(1, 64)", REVERSE], "error race", "v[127]"),
    ([FILL, "T.ptx.bar.sync(1, 256)", REVERSE], "error deadlock", "waits for ever"),
    ([f"if lane < 16:\n    {SYNC}", SYNC], "warning barrier-in-condition", "threadIdx.x=16"),
    (handed_over(96, sync=""), "error race", "m[0]"),
    ([f"if A[0, 0] > 0:\n    {SYNC}"], "note partly-checked", "touches (data decides"),
    (handed_over(32), "error race", "v[64]"),
    (["B[bx, 0] = B[bx, 0] + A[bx, tx]"], "error race", "Update it atomically"),
    (["if tx == 0:\n    B[0, 0] = B[0, 0] + A[bx, 0]"], "error race", "two blocks"),
    ([FILL, SYNC, "Tx.warp.exp(v, v)"], "error race", "each warp runs all"),
    (
        [
            'p = T.alloc_buffer((2, 128), "float32", scope="shared", '
            "layout=TileLayout(S[(2, 128) : (132, 1)]))",
            "p[1, tx] = A[bx, tx]",
        ],
        "error out-of-bounds",
        "Put the padding in the shape",
    ),
]


def checked(folder, lines):
    kernel = live(folder, HEAD + textwrap.indent("\n".join(lines), "    "))
    return list(tedd.check(kernel, {"kind": "cuda", "arch": "sm_90a"}))


@pytest.mark.parametrize("lines", RIGHT)
def test_a_right_kernel_has_no_finding(tmp_path, lines):
    assert checked(tmp_path, lines) == []


@pytest.mark.parametrize(("lines", "kind", "words"), WRONG)
def test_a_mistake_is_one_finding(tmp_path, lines, kind, words):
    (finding,) = checked(tmp_path, lines)
    assert f"{finding.severity} {finding.code}" == kind
    assert words in finding.message
