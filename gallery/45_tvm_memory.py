"""
From slow to fast
=================

We follow tedd's notes to mend a GPU transpose, with no GPU, and then a matmul on this CPU, which
we time. Needs **today's TVM**.
"""

# %%
# A transpose
# -----------
# Each block of 32 × 32 threads moves one tile.
import numpy as np
import tvm
from tvm import s_tir, te

import tedd

A = te.placeholder((256, 256), name="A")
B = te.compute(A.shape, lambda i, j: A[j, i], name="B")
sch = s_tir.Schedule(te.create_prim_func([A, B]))
(i0, i1), (j0, j1) = (sch.split(loop, [None, 32]) for loop in sch.get_loops("B"))
sch.reorder(i0, j0, i1, j1)
sch.bind(i0, "blockIdx.y")
sch.bind(j0, "blockIdx.x")
sch.bind(i1, "threadIdx.y")
sch.bind(j1, "threadIdx.x")

tedd.draw(sch, "memory")

# %%
# A warp reads a column of A. Memory comes in sectors of 32 bytes, so seven eighths of what is
# fetched, the pale part, is thrown away. The note asks for a tile in shared memory.
before = tedd.snapshot(sch)
tile = sch.cache_read("B", 0, "shared")
sch.compute_at(tile, j0)
rows, columns = sch.get_loops(tile)[-2:]
sch.bind(rows, "threadIdx.y")
sch.bind(columns, "threadIdx.x")

print(*tedd.diff(before, sch).figures, sep="\n")
tedd.draw(sch, "memory")

# %%
# Global memory is mended, but the column is now read from the tile, where all of it lies in one
# bank. The note has the padding that spreads it over all 32.
sch.storage_align(tile, 0, axis=0, factor=32, offset=1)

print(tedd.check(sch, "cuda"))
tedd.draw(sch, "memory")

# %%
# A matmul
# --------
# We start with the loops as they are written.
A, B = (te.placeholder((512, 512), name=name) for name in "AB")
k = te.reduce_axis((0, 512), name="k")
C = te.compute(A.shape, lambda i, j: te.sum(A[i, k] * B[k, j], axis=k), name="C")
matmul = te.create_prim_func([A, B, C])
this_cpu = tvm.target.Target({"kind": "llvm", "mcpu": tvm.target.codegen.llvm_get_system_cpu()})


def measure(sch):
    built = tvm.compile(sch.mod, this_cpu).mod
    arrays = [tvm.runtime.tensor(np.ones((512, 512), "float32")) for _ in range(3)]
    seconds = built.time_evaluator("main", tvm.cpu(), number=1, repeat=3)(*arrays).min
    print(f"{seconds * 1e3:.1f} ms", tedd.check(sch, "llvm"), sep="\n")


sch = s_tir.Schedule(matmul)
measure(sch)

# %%
# With j innermost, every buffer is read along its rows.
i, j, k = sch.get_loops("C")
sch.reorder(i, k, j)
sch.decompose_reduction("C", k)
measure(sch)

# %%
# No access is wasteful now, but the table shows what is left: one round of i goes through all of
# B, and uses each element once.
print(tedd.accesses(sch))


# %%
# Tiles of 4 × 16 use each element four times, and keep their sums in registers. We also pack the
# panel of B that a tile needs.
def tiled(order):
    sch = s_tir.Schedule(matmul)
    i, j, k = sch.get_loops("C")
    (i0, i1), (j0, j1) = sch.split(i, [None, 4]), sch.split(j, [None, 16])
    outer, inner = {"ij": (i0, j0), "ji": (j0, i0)}[order]
    sch.reorder(outer, inner, k, i1, j1)
    sch.compute_at(sch.cache_read("C", 1, "global"), j0)
    sch.reverse_compute_at(sch.cache_write("C", 0, "local"), inner)
    sch.unroll(i1)
    sch.vectorize(j1)
    sch.decompose_reduction("C", k)
    return sch


measure(tiled("ij"))

# %%
# With the loop over panels outermost, each is packed once.
sch = tiled("ji")
measure(sch)
tedd.draw(sch, "memory", focus="i_0")

# %%
# ``tedd.draw(sch, "memory").explore()`` steps through the rounds of any loop. Next, a kernel
# in tiles: :doc:`47_tvm_tiles`.
