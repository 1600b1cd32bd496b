"""
Hunt down a wrong result
========================

This stencil builds for CUDA without a word of complaint, and most of its numbers are wrong. We find
out why, and which line did it, with no GPU. Needs **today's TVM**.
"""

# %%
# The schedule
# ------------
# Each block copies its part of ``A`` with all its threads, and then adds up neighbours.

from tvm import s_tir, te

import tedd

A = te.placeholder((4098,), name="A")
B = te.compute((4096,), lambda i: A[i] + A[i + 1] + A[i + 2], name="B")


def schedule(scope):
    sch = s_tir.Schedule(te.create_prim_func([A, B]))
    block = sch.get_sblock("B")
    outer, inner = sch.split(sch.get_loops(block)[0], [None, 64])
    sch.bind(outer, "blockIdx.x")
    sch.bind(inner, "threadIdx.x")
    copy = sch.cache_read(block, 0, scope)
    sch.compute_at(copy, outer)
    _, threads = sch.split(sch.get_loops(copy)[-1], [None, 64])
    sch.bind(threads, "threadIdx.x")
    return sch


with tedd.Trace(target="cuda") as trace:
    wrong = schedule("local")

# %%
# What goes wrong
# ---------------
# The finding names one thread, one element, and the output that it spoils.

report = tedd.check(wrong, "cuda")
print(report)
assert report[0].code == "unwritten-read"

# %%
# The picture marks the stage that reads, and the loop that parts the copy among the threads.

tedd.draw(wrong, target="cuda")

# %%
# Which line did it
# -----------------
# While every thread made the whole copy, a ``local`` buffer was only wasteful. The last ``bind``
# gave each thread a part of the work, and left it the only one to see that part.

(step,) = [each for each in trace.steps if any(found.witness for found in each.findings)]
print(step.source.text)
assert step is trace.steps[-1]

# %%
# Mend it
# -------
# In ``shared`` memory all threads see the copy, and TVM puts a barrier after it.

mended = tedd.check(schedule("shared"), "cuda")
print(mended)
assert all(finding.severity == "note" for finding in mended)

# %%
# Next, watch a schedule take shape, one primitive at a time: :doc:`40_tvm_matmul_steps`.
