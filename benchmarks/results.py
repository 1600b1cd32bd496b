"""What it costs to look for wrong results: TOPI's kernels on TVM 0.19, and dlight's on today's."""

import functools
from collections.abc import Callable
from typing import Any

from tvm import te

import tedd
from benchmarks.measure import python_peak, report, seconds
from tedd.analysis.nest import Nest
from tedd.analysis.results.findings import wrong_results
from tedd.base.phrases import counted
from tests.cases import dlight, workloads


def _matmul(size: int, dtype: str) -> Any:
    return dlight.square_matmul(size, dtype)


def _kernels() -> dict[str, Callable[[], Any]]:
    if hasattr(te, "create_schedule"):
        return {
            f.__name__: f for f in (workloads.matmul, workloads.conv2d_hwcn, workloads.winograd)
        }
    large = {
        f"{t} matmul, 4096": functools.partial(_matmul, 4096, t) for t in ("float32", "float16")
    }
    return {f"dlight {case.__name__}": case for case in dlight.CASES} | large


def _follow(snapshot: Any) -> None:
    wrong_results(Nest(snapshot), None, [])


def costs() -> None:
    for name, make in _kernels().items():
        sch = make()
        follow = functools.partial(_follow, tedd.snapshot(sch, lower=True))
        lower = functools.partial(tedd.snapshot, sch, lower=True)
        (reading, following), peak = seconds(lower, follow, rounds=3), python_peak(follow)
        taken = reading + following
        detail = (
            f"{reading:.2f} s to read and lower, {following:.2f} s to follow; {peak / 1e6:.0f} MB"
        )
        kernels = max(len(tedd.snapshot(sch).kernels), 1)
        is_met = taken < kernels and peak < 200e6
        report(
            f"{name}, {counted(kernels, 'kernel')}", f"{taken:.2f} s", "< 1 each", is_met, detail
        )
    for dtype in () if hasattr(te, "create_schedule") else ("float32", "float16"):
        snapshots = (tedd.snapshot(_matmul(size, dtype), lower=True) for size in (1024, 10240))
        small, large = seconds(*(functools.partial(_follow, each) for each in snapshots), rounds=3)
        detail = f"{small:.2f} s -> {large:.2f} s"
        report(
            f"{dtype} matmul, 10x each extent",
            f"{large / small:.1f}x",
            "<= 2",
            large <= 2 * small,
            detail,
        )
