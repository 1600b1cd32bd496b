"""
Optimise a matmul step by step
==============================

A schedule is a list of small changes. Here we record each one as we make a matmul fit the cache
and the vector units, and find the call that quietly went wrong. Needs **today's TVM**.
"""

# %%
# Record the schedule
# -------------------
# Nothing in the code changes but the ``with`` line around it.
from tvm import s_tir, te

import tedd

A = te.placeholder((1024, 1024), name="A")
B = te.placeholder((1024, 1000), name="B")
k = te.reduce_axis((0, 1024), name="k")
C = te.compute((1024, 1000), lambda i, j: te.sum(A[i, k] * B[k, j], axis=k), name="C")
func = te.create_prim_func([A, B, C])


def schedule(width):
    sch = s_tir.Schedule(func)
    block = sch.get_sblock("C")
    i, j, k = sch.get_loops(block)
    i0, i1 = sch.split(i, [None, 32])
    j0, j1 = sch.split(j, [None, width])
    sch.reorder(i0, j0, k, i1, j1)
    tile = sch.cache_write(block, 0, "local")
    sch.reverse_compute_at(tile, j0)
    sch.vectorize(j1)
    sch.parallel(i0)
    return sch


with tedd.Trace("llvm") as trace:
    schedule(width=16)

print(trace)

# %%
# Look at one step
# ----------------
# ``cache_write`` made a buffer as large as the result. Moving the copy into the loop over tiles
# shrinks it to one tile.
step = next(step for step in trace.steps if step.name == "reverse_compute_at")
tedd.diff(step.functions_before["main"], step.snapshot)

# %%
# Find the call that went wrong
# -----------------------------
# The schedule builds, but its inner loop is not vectorized. Each finding belongs to the step
# where it first appeared, so the trace names the line.
for step in trace.steps:
    for finding in step.findings:
        print(f"{finding.severity} [{finding.code}] at {step.source.text}")

# %%
# 16 does not divide 1000, so a guard tests every element. With tiles 8 wide there is none.
with tedd.Trace("llvm") as trace:
    sch = schedule(width=8)

print("findings:", [finding.code for step in trace.steps for finding in step.findings])
tedd.draw(trace.steps[-1].snapshot)

# %%
# After the fact
# --------------
# A schedule that was made with nothing recording gives the same steps, from the function that it
# began with. So does the folder of a tuning run.
print([step.name for step in tedd.Trace.replay(sch, initial=func).steps])

# %%
# ``trace.explore()`` steps through the pictures with the arrow keys, and
# ``trace.save("matmul.html")`` keeps that page. Next, why it is slow: :doc:`45_tvm_memory`.
