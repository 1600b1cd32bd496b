"""
A kernel in tiles
=================

We read a matmul that is written in tirx, see which lane holds what, find the barrier that it lacks,
and compare two tile sizes, all with no GPU. Needs **today's TVM**.
"""

# %%
# The kernel
# ----------
# A block copies tiles of A and B to shared memory. Each of its four warps then takes 16 rows into
# registers, laid out as the tensor cores want them, and multiplies.
from tvm.script import tirx as T
from tvm.script.tirx import tile as Tx
from tvm.tirx.layout import S, TileLayout, laneid

import tedd


def by_rows(rows, columns):
    extents = (rows // 8, 8, columns // 8, 4, 2)
    return TileLayout(S[extents : (2, 4 @ laneid, rows // 4, 1 @ laneid, 1)])


def by_columns(rows, columns):
    extents = (rows // 8, 4, 2, columns // 8, 8)
    return TileLayout(S[extents : (2, 1 @ laneid, 1, rows // 4, 4 @ laneid)])


def matmul(depth=32, waits=True):
    @T.prim_func
    def main(
        A: T.Buffer((128, 128), "float16"),
        B: T.Buffer((128, 64), "float16"),
        C: T.Buffer((128, 64), "float32"),
    ):
        T.device_entry()
        bx = T.cta_id([2])
        warp = T.warp_id([4])
        _lane = T.lane_id([32])
        As = T.alloc_buffer((64, depth), "float16", scope="shared")
        Bs = T.alloc_buffer((depth, 64), "float16", scope="shared")
        a = T.alloc_buffer((16, depth), "float16", scope="local", layout=by_rows(16, depth))
        b = T.alloc_buffer((depth, 64), "float16", scope="local", layout=by_columns(depth, 64))
        acc = T.alloc_buffer((16, 64), "float32", scope="local", layout=by_rows(16, 64))
        Tx.warp.zero(acc)
        for k in range(128 // depth):
            Tx.cta.copy(As, A[bx * 64 : bx * 64 + 64, k * depth : k * depth + depth])
            Tx.cta.copy(Bs, B[k * depth : k * depth + depth, :])
            if waits:
                T.cuda.cta_sync()
            Tx.warp.copy(a, As[warp * 16 : warp * 16 + 16, :])
            Tx.warp.copy(b, Bs)
            Tx.warp.gemm(acc, a, b, acc, alpha=1.0, beta=1.0)
            T.cuda.cta_sync()
        Tx.warp.copy(C[bx * 64 + warp * 16 : bx * 64 + warp * 16 + 16, :], acc)

    return main


tedd.draw(matmul())

# %%
# Each row is one operation: who carries it out, what it reads and writes, and which memory the
# result is in. ``k*32:+32`` is the 32 elements from ``k*32`` on. The grey rows are barriers. The
# figures in the title are those of tirx's own lowering.
#
# Who holds what
# --------------
# The memory view has the layouts of an operation's tiles. Row 1 of ``a`` starts in lane 4.
tedd.draw(matmul(), "memory", focus="copy to a")

# %%
# The rows of ``As`` are 64 bytes apart, so four of any eight start at the same bank. A swizzle
# would part them.
#
# A missing barrier
# -----------------
# tirx leaves barriers to the author. Without the first one, the kernel still builds.
hasty = matmul(waits=False)
report = tedd.check(hasty, "cuda")
print(report)
assert {finding.code for finding in report if finding.severity == "error"} == {"race"}

# %%
# A diff shows where the barrier stood.
tedd.diff(matmul(), hasty)

# %%
# Another tile size
# -----------------
# Tiles twice as deep halve the rounds, and double the shared memory.
print(tedd.diff(matmul(), matmul(depth=64)))

# %%
# :doc:`../tiles` has the operations, and TileLang. Next, a whole model: :doc:`50_tvm_relax_model`.
