"""
Debug a GPU schedule
====================

A CUDA schedule has three mistakes, and TVM names the stage of none. Find and fix them with
``tedd.check``. Needs **TVM 0.19**.
"""

# %%
# The schedule
# ------------
# Scale a vector, and multiply a matrix by it. Each thread sums one row, and the 64 threads of a
# block fetch their rows into shared memory together. The options are the things that we will fix.

import tvm
from tvm import te

import tedd

A = te.placeholder((256, 1024), name="A")
x = te.placeholder((1024,), name="x")
k = te.reduce_axis((0, 1024), name="k")
scaled = te.compute((1024,), lambda n: x[n] * 0.5, name="scaled")
y = te.compute((256,), lambda row: te.sum(A[row, k] * scaled[k], axis=k), name="y")


def schedule(fetch_threads=32, inline_scaled=False, fetch_at="row.inner"):
    s = te.create_schedule(y.op)
    tile = s.cache_read(A, "shared", [y])
    thread_x = te.thread_axis("threadIdx.x")

    row_outer, row_inner = s[y].split(y.op.axis[0], factor=64)
    k_outer, _ = s[y].split(k, factor=16)
    s[y].bind(row_outer, te.thread_axis("blockIdx.x"))
    s[y].bind(row_inner, thread_x)

    s[tile].compute_at(s[y], {"row.inner": row_inner, "k.outer": k_outer}[fetch_at])
    _, lane = s[tile].split(s[tile].fuse(*tile.op.axis), factor=fetch_threads)
    s[tile].bind(lane, thread_x)

    if inline_scaled:
        s[scaled].compute_inline()
    return s


try:
    tvm.lower(schedule(), [A, x, y])
except tvm.TVMError as error:
    print(str(error).splitlines()[-1])

# %%
# Ask tedd
# --------
# ``tedd.check`` compiles nothing. It names the two loops behind that message, and finds the mistake
# that ``tvm.build`` would have raised next, as "Did you forget to bind?".

print(tedd.check(schedule(), "cuda"))

# %%
# A broken schedule still draws, with its findings marked. TVM could not infer the bounds, so the
# extents are the declared ones, and are starred.

tedd.draw(schedule(), target="cuda")

# %%
# It lowers, but would not run
# ----------------------------
# Fetch with all 64 threads, and inline ``scaled``. Now the schedule lowers, but TVM's GPU verifier
# rejects it, and gives no reason.

s = schedule(fetch_threads=64, inline_scaled=True)
limits = {"max_shared_memory_per_block": 49152, "max_threads_per_block": 1024}
print(tvm.tir.analysis.verify_gpu_code(tvm.lower(s, [A, x, y])["main"], limits))

# %%
# With bounds, tedd knows the size of each buffer, and which loop would make it smaller.

print(tedd.check(s, "cuda"))

# %%

tedd.draw(s, target="cuda")

# %%
# Fixed
# -----
# At ``k.outer`` the tile is 64×16, or 4 KiB.

s = schedule(fetch_threads=64, inline_scaled=True, fetch_at="k.outer")
tedd.draw(s, target="cuda")

# %%
# TVM agrees. A report is a sequence of findings, so a test can hold a schedule to it.

assert tvm.tir.analysis.verify_gpu_code(tvm.lower(s, [A, x, y])["main"], limits)
assert not [finding for finding in tedd.check(s, "cuda") if finding.severity == "error"]

# %%
# :doc:`/checks` lists every finding, beside TVM's own words for it. ``tedd.check`` takes a TensorIR
# schedule or a whole module too.
#
# Next, a schedule that builds, and computes the wrong numbers: :doc:`35_tvm_wrong_result`.
