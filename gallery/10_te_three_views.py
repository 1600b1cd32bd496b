"""
Three views of a schedule
=========================

Find out what TOPI's CUDA schedule does to a convolution, without reading the schedule's source or
its lowered code. Needs **TVM 0.19**.
"""

# %%
# The computation
# ---------------
# A 3×3 convolution, a bias and a ReLU. Until it is scheduled, each of its stages is a loop nest of
# its own at the root, and writes a whole tensor to memory.

import logging
import os

import tvm
from tvm import te, topi

import tedd

os.environ["TOPHUB_LOCATION"] = "NONE"  # Or TOPI tries to download tuning logs.
logging.getLogger("autotvm").setLevel(logging.ERROR)  # It warns that nothing was tuned.

target = tvm.target.Target("cuda -arch=sm_80")
data = te.placeholder((32, 32, 256, 256), name="data")
weight = te.placeholder((3, 3, 256, 128), name="weight")
bias = te.placeholder((1, 128, 1), name="bias")
with target:
    conv = topi.cuda.conv2d_hwcn(data, weight, 1, "SAME", 1)
out = topi.nn.relu(topi.add(conv, bias))

print(tedd.draw(te.create_schedule(out.op)))

# %%
# The tree: where each stage runs
# -------------------------------
# Now let TOPI schedule it. A figure prints as text, as above, and in a notebook shows its picture.

with target:
    s = topi.cuda.schedule_conv2d_hwcn([out])

tedd.draw(s)

# %%
# Each box is a stage. Its rows are its loops, outermost first, with their extents, and its arrow
# points at the loop that it is computed in. From the top:
#
# * ``compute``, the ReLU, is the only stage left at the root, so there is one kernel. Its loops are
#   bound to a 4×2×1024 grid of blocks, each of 8×8 threads.
# * ``conv2d_hwcn`` is computed inside ``threadIdx.x``. Each thread sums a 4×4 tile in local memory,
#   once for each of its four virtual threads.
# * In each of the 288 rounds of the outer reduction loop, the threads of a block together fetch two
#   tiles of 2 KiB into shared memory. In the inner one, each copies its part to local memory.
# * The padding and the bias, in dashed boxes, are inlined. They have no loops and no buffers.
#
# The itervars: where each loop came from
# ---------------------------------------
# Why 288? This view leads from a stage's axes, through its splits and fuses, to its loops.
# ``focus=`` keeps to one stage.

tedd.draw(s, "itervars", focus="conv2d_hwcn")

# %%
# The 256 input channels were split by 8, and the 32 outer rounds were fused with the 3×3 window.
# A square box is a loop, and ``#2`` is its position. A rounded one was split or fused away.
#
# The dataflow: who reads what
# ----------------------------
# The tree says when a stage runs, but not what it reads. Here each input goes from global memory to
# shared to local, and each buffer says how much of its tensor it holds at one time.

tedd.draw(s, "dataflow")

# %%
# Keeping the result
# ------------------
# A figure saves as ``.svg``, ``.png``, ``.pdf``, ``.dot``, ``.txt`` or ``.html``. A snapshot saves
# the facts behind all three views, for someone who has no TVM.

from pathlib import Path
from tempfile import TemporaryDirectory

with TemporaryDirectory() as folder:
    tedd.draw(s).save(Path(folder) / "conv2d.svg")
    tedd.snapshot(s).save(Path(folder) / "conv2d.json")
    (kernel,) = tedd.load(Path(folder) / "conv2d.json").kernels

print(f"grid {kernel.grid}, block {kernel.block}, {kernel.shared_bytes} bytes of shared memory")

# %%
# Next, the same views on today's TVM: :doc:`20_tvm_tensorir`.
