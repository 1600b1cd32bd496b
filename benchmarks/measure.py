"""Timing rivals in turns, so that whatever else the machine does hits them alike."""

import contextlib
import gc
import multiprocessing
import os
import resource
import statistics
import time
import tracemalloc
from collections.abc import Callable, Iterator

import psutil

Work = Callable[[], object]

_SHORTEST_TURN = 0.05
"""Seconds. Quicker work is repeated to fill a turn."""


def seconds(*rivals: Work, rounds: int = 5) -> list[float]:
    """Each rival's median wall time for one call, after a round to warm up."""
    times: list[list[float]] = [[] for _ in rivals]
    for _ in range(rounds + 1):
        for work, taken in zip(rivals, times, strict=True):
            gc.collect()
            with silence():
                start, calls = time.perf_counter(), 0
                while (elapsed := time.perf_counter() - start) < _SHORTEST_TURN or not calls:
                    work()
                    calls += 1
                taken.append(elapsed / calls)
    return [statistics.median(taken[1:]) for taken in times]


def python_peak(work: Work) -> int:
    """The most bytes that Python held at once for `work`."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def process_peak(work: Work) -> tuple[int, int]:
    """How far `work` raises the resident bytes of a fork, and the peak of its layout process."""
    ours, theirs = multiprocessing.Pipe()

    def measure() -> None:
        before = psutil.Process().memory_info().rss
        with silence():
            work()
        grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 - before
        theirs.send((max(grown, 0), sum(map(_high_water, psutil.Process().children()))))

    fork = multiprocessing.get_context("fork").Process(target=measure)
    fork.start()
    fork.join()
    return ours.recv()


def _high_water(process: psutil.Process) -> int:
    with open(f"/proc/{process.pid}/status") as status:
        return next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmHWM"))


@contextlib.contextmanager
def silence() -> Iterator[None]:
    """The original TEDD writes pages of C++ traces to stderr."""
    kept = os.dup(2)
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)


def report(work: str, result: str, target: str, met: bool | None, detail: str) -> None:
    verdict = {True: "met", False: "MISSED", None: ""}[met]
    print(f"{work:<46} {result:>8}  {target:<7} {verdict:<7} {detail}", flush=True)


def report_speedup(work: str, theirs: float, ours: float, target: float | None) -> None:
    ratio = theirs / ours
    met = None if target is None else ratio >= target
    goal = "" if target is None else f">= {target}"
    report(work, f"{ratio:.1f}x", goal, met, f"{theirs * 1e3:.1f} ms -> {ours * 1e3:.1f} ms")


def report_growth(work: str, small: Work, large: Work, *, layout: bool = False) -> None:
    """Time and peak memory at ten times the size. With `layout`, Graphviz's memory counts too."""
    before, after = seconds(small, large, rounds=3)
    peaks = [python_peak(w) + (process_peak(w)[1] if layout else 0) for w in (small, large)]
    ratio, grown = after / before, peaks[1] / peaks[0]
    report(
        work,
        f"{ratio:.1f}x",
        "<= 13",
        max(ratio, grown) <= 13,
        f"{before:.3f} s -> {after:.3f} s; memory {grown:.1f}x, to {peaks[1] / 1e6:.0f} MB",
    )
