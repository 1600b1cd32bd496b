"""Whether the notes on speed point at the slow matmuls, and what the figures cost."""

import time
import timeit
from functools import partial
from typing import Any

import numpy as np
import tvm

import tedd
from benchmarks.measure import Work, report
from tedd.analysis.memory.notes import CODES
from tests.analysis.memory.schedules import ordered_matmul, packed_matmul
from tests.cases import dlight

SIZE = 512
THIS_CPU = tvm.target.Target({"kind": "llvm", "mcpu": tvm.target.codegen.llvm_get_system_cpu()})


def _ordered(order: str, *, vectorized: bool = False) -> Any:
    s = ordered_matmul("tensorir", order, SIZE)
    if vectorized:
        s.vectorize(s.out, s.split(s.out, s.loops(s.out)[-1], 16)[1])
    s.sch.decompose_reduction(s.out, s.loops(s.out)[order.index("k")])
    return s.sch


def _tiled(*, once: bool) -> Any:
    s = packed_matmul("tensorir", once=once)
    _, tiles, k, rows, _ = s.loops(s.out)
    s.sch.reverse_compute_at(s.sch.cache_write(s.out, 0, "local"), tiles)
    s.sch.unroll(rows)
    s.sch.decompose_reduction(s.out, k)
    return s.sch


def _least(work: Work) -> float:
    """Seconds of CPU time in the best of five calls. All the work here is on one thread."""
    return min(timeit.repeat(work, timer=time.process_time, number=1, repeat=5))


def _milliseconds(sch: Any) -> float:
    built = tvm.compile(sch.mod, THIS_CPU).mod
    arrays = [tvm.runtime.tensor(np.ones((SIZE, SIZE), "float32")) for _ in range(3)]
    return _least(partial(built, *arrays)) * 1e3


def notes_and_times() -> None:
    pairs = {
        "j, k, i": (_ordered("jki"), _ordered("kij")),
        "i, j, k": (_ordered("ijk"), _ordered("ikj")),
        "vectorized along i": (_ordered("jki", vectorized=True), _ordered("ikj", vectorized=True)),
        "B packed for each tile": (_tiled(once=False), _tiled(once=True)),
    }
    for name, pair in pairs.items():
        slow, mended = map(_milliseconds, pair)
        notes, left = (
            [f.code for f in tedd.check(each, "llvm") if f.code in CODES] for each in pair
        )
        is_right = bool(notes) and not left and slow > mended
        detail = f"{slow:.1f} ms {notes} -> {mended:.1f} ms {left}"
        report(f"{name}, and its remedy", f"{slow / mended:.1f}x", "> 1", is_right, detail)
    for case in dlight.CASES:
        work = partial(tedd.accesses, tedd.snapshot(case()))
        taken = timeit.timeit(work, timer=time.process_time, number=1)  # The first, with no caches.
        report(f"accesses of dlight's {case.__name__}", f"{taken:.3f} s", "< 0.2", taken < 0.2, "")
