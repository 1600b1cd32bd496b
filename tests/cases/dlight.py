"""Schedules that TVM itself writes: dlight's GPU rules and meta_schedule's design spaces.

They run on TVM 0.19 and 0.25-0.27, and none needs a GPU. As in `tensorir.py`, pass a list to get
the unscheduled function: `seen = []; case(seen)`; it is `seen[0]`.
"""

import importlib

import tvm
from tvm import te, topi

from tests.cases.tensorir import TENSORIZE_CRASHES, load_intrinsics

_NS = "tvm.s_tir" if hasattr(tvm, "s_tir") else "tvm"
_dlight = importlib.import_module(_NS + ".dlight")

CUDA = tvm.target.Target(
    {
        "kind": "cuda",
        "arch": "sm_80",
        "max_threads_per_block": 1024,
        "max_shared_memory_per_block": 49152,
        "thread_warp_size": 32,
    }
)
LLVM = tvm.target.Target({"kind": "llvm", "num-cores": 4})


def _apply(rule, tensors, seen):
    func = te.create_prim_func(tensors)
    if seen is not None:
        seen.append(func)
    return getattr(_dlight.gpu, rule)().apply(func, CUDA, False)


def _dense(m, n, k, dtype):
    a = te.placeholder((m, k), dtype, name="A")
    b = te.placeholder((n, k), dtype, name="B")
    r = te.reduce_axis((0, k), name="k")
    return [a, b, te.compute((m, n), lambda i, j: te.sum(a[i, r] * b[j, r], axis=r), name="C")]


def matmul(seen=None):
    """Reindexed and padded, with virtual threads and aligned shared tiles."""
    return _apply("Matmul", _dense(100, 128, 64, "float32"), seen)


def matmul_tensor_cores(seen=None):
    """Four wmma intrinsics, the scopes shared.dyn and wmma.*, and a software pipeline."""
    load_intrinsics()
    return _apply("Matmul", _dense(256, 256, 256, "float16"), seen)


def square_matmul(size, dtype):
    load_intrinsics()
    return _apply("Matmul", _dense(size, size, size, dtype), None)


def half_matmul(m, n, k, target):
    """With the matrix intrinsics of the target."""
    load_intrinsics()
    func = te.create_prim_func(_dense(m, n, k, "float16"))
    return _dlight.gpu.Matmul().apply(func, target, False)


def gemv(seen=None):
    """Two rfactors, so block names repeat, and a reduction across threads."""
    return _apply("GEMV", _dense(1, 1024, 1024, "float16"), seen)


def reduction(seen=None):
    """A sum over rows of 4096, across the threads of a block."""
    a = te.placeholder((64, 4096), name="A")
    return _apply("Reduction", [a, topi.sum(a, axis=1)], seen)


def general_reduction(seen=None):
    """Softmax: two reductions and an elementwise block in one kernel."""
    a = te.placeholder((64, 1000), name="A")
    return _apply("GeneralReduction", [a, topi.nn.softmax(a)], seen)


def fallback(seen=None):
    """A sum and its consumer, as two kernels."""
    a = te.placeholder((50, 60, 8), name="A")
    return _apply("Fallback", [a, topi.transpose(topi.sum(a, axis=2))], seen)


def design_spaces(target, seen=None):
    """Every schedule of meta_schedule's design space for a matmul."""
    load_intrinsics()
    meta_schedule = importlib.import_module(_NS + ".meta_schedule")
    func = te.create_prim_func(_dense(128, 128, 128, "float32"))
    if seen is not None:
        seen.append(func)
    context = meta_schedule.TuneContext(
        func, target=target, space_generator="post-order-apply", rand_state=1, num_threads=1
    )
    return list(context.generate_design_space())


CASES = [matmul, matmul_tensor_cores, gemv, reduction, general_reduction, fallback]
DESIGN_TARGETS = [LLVM, CUDA]
if TENSORIZE_CRASHES:
    CASES.remove(matmul_tensor_cores)
    DESIGN_TARGETS.clear()  # Making a TuneContext crashes in the same way.
