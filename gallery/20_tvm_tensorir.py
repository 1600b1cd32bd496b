"""
Read a TensorIR schedule
========================

Schedule a matmul for a GPU, and look at the result in tedd's three views.
Needs **today's TVM**.
"""

# %%
# The starting point
# ------------------
# A function that has not been scheduled is one block under three loops.

from tvm import s_tir, te

import tedd

A = te.placeholder((128, 128), name="A")
B = te.placeholder((128, 128), name="B")
k = te.reduce_axis((0, 128), name="k")
C = te.compute((128, 128), lambda i, j: te.sum(A[i, k] * B[k, j], axis=k), name="C")
func = te.create_prim_func([A, B, C])

tedd.draw(func)

# %%
# The tree
# --------
# Give each thread block a 16×16 tile of the result, and each thread one element of it. The
# threads of a block load tiles of ``A`` and ``B`` into shared memory together.

sch = s_tir.Schedule(func)
block = sch.get_sblock("C")
i, j, k = sch.get_loops(block)
by, ty = sch.split(i, [None, 16])
bx, tx = sch.split(j, [None, 16])
k0, k1 = sch.split(k, [None, 16])
sch.reorder(by, bx, ty, tx, k0, k1)
sch.bind(by, "blockIdx.y")
sch.bind(bx, "blockIdx.x")
sch.bind(ty, "threadIdx.y")
sch.bind(tx, "threadIdx.x")

for index in (0, 1):
    copy = sch.cache_read(block, index, "shared")
    sch.compute_at(copy, k0)
    row, column = sch.get_loops(copy)[-2:]
    sch.bind(row, "threadIdx.y")
    sch.bind(column, "threadIdx.x")

sch.decompose_reduction(block, k0)

# sphinx_gallery_thumbnail_number = 2
tedd.draw(sch)

# %%
# The shared loops are listed once, in ``C_update``, which does most of the work; the other blocks
# attach to them. TVMScript would show each shared buffer as 128×128. The picture has the size that
# lowering leaves: 16×16, or 1 KiB.
#
# Where each loop came from
# -------------------------
# From the schedule alone, tedd infers the splits from the blocks' bindings, and says so. A copy's
# iterators are windows: they cover only what one round of ``k_0`` needs.

tedd.draw(sch, view="itervars")

# %%
# Given the function that the schedule began with, it replays the trace for the exact history.

tedd.draw(tedd.snapshot(sch, initial=func), view="itervars")

# %%
# Dataflow
# --------
# ``C`` now has two writers. Each has a tensor of its own, so the update reads what the init wrote.

tedd.draw(sch, view="dataflow")

# %%
# The figures behind the pictures
# -------------------------------
# A snapshot holds no TVM object. It can be queried, or saved and drawn where TVM is not installed.

(kernel,) = tedd.snapshot(sch).kernels
print(f"grid {kernel.grid}, block {kernel.block}, {kernel.shared_bytes} bytes of shared memory")

# %%
# Next, a schedule that does not work: :doc:`30_te_debug_gpu`.
