"""What a trace costs, against the compile that it records.

Times are CPU seconds, with those of child processes. Each piece of work gets a new trace, of which
nothing has been read, and the page's time includes that of the list.
"""

import functools
import gc
import multiprocessing
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import psutil

import tedd
from benchmarks import published
from benchmarks.measure import Work, report, silence


def _of_children() -> float:
    own = psutil.Process()
    children = [each.cpu_times() for each in own.children(recursive=True)]
    ended = own.cpu_times().children_user + own.cpu_times().children_system
    return ended + sum(each.user + each.system for each in children)


def _seconds(work: Work) -> float:
    gc.collect()
    with silence():
        started = _of_children() + time.process_time()
        work()
        return time.process_time() + _of_children() - started


def _recorded(work: Work) -> tuple[tedd.Trace, float]:
    trace = tedd.Trace()

    def record() -> None:
        with trace:
            work()

    return trace, _seconds(record)


def _against(work: str, taken: float, plain: float, target: float | None, more: str = "") -> None:
    goal, met = ("", None) if target is None else (f"<= {target}", taken <= target * plain)
    report(work, f"{taken / plain:.1f}x", goal, met, f"{taken:.2f} s against {plain:.2f} s{more}")


def minilm() -> None:
    import tvm

    model = published.minilm()

    def build() -> None:
        tvm.compile(model.clone(), "llvm")

    plain = sorted(_seconds(build) for _ in range(3))[1]
    trace, recording = _recorded(build)
    _against("MiniLM: compile, recorded", recording, plain, None, f"; {len(trace.steps)} steps")
    _against("MiniLM: print(trace)", _seconds(trace.text), plain, 1)
    _against("MiniLM: print(trace) again", _seconds(trace.text), plain, None)
    with tempfile.TemporaryDirectory() as folder:
        page, saved = Path(folder, "trace.html"), Path(folder, "trace.json")
        trace, _ = _recorded(build)
        _against("MiniLM: to HTML", _seconds(lambda: trace.save(page)), plain, 5)
        size = page.stat().st_size / 1e6
        report("MiniLM: the page", f"{size:.1f} MB", "< 10", size < 10, "")
        trace, _ = _recorded(build)
        taken = _seconds(lambda: trace.save(saved))
        _against("MiniLM: to JSON", taken, plain, None, f"; {saved.stat().st_size / 1e6:.1f} MB")
        _against("MiniLM: tedd.load", _seconds(lambda: tedd.load(saved)), plain, None)


def mobilenet() -> None:
    """With its weights, so that TVM also builds a kernel for each constant that it folds."""
    import tvm
    from tvm import relay
    from tvm.relay import testing

    model, weights = testing.mobilenet.get_workload()

    def build() -> None:
        with tvm.transform.PassContext(opt_level=3):
            relay.build(model, "llvm", params=weights)

    plain = _seconds(build)
    trace, recording = _recorded(build)
    steps = f"; {len(trace.steps):,} steps"
    _against("MobileNet: relay.build, recorded", recording, plain, None, steps)
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "trace.html")
        taken = _seconds(lambda: trace.save(page))
        _against("MobileNet: to HTML", taken, plain, 3, f"; {page.stat().st_size / 1e6:.1f} MB")


def _chain(blocks: int) -> Callable[[], None]:
    from tvm import te

    from tedd.readers.versions import s_tir

    def following(tensor: Any, n: int) -> Any:
        return te.compute((64,), lambda i: tensor[i] + 1, name=f"B{n}")

    first = te.placeholder((64,), name="A")
    last = functools.reduce(following, range(blocks), first)

    def schedule() -> None:
        sch = s_tir.Schedule(te.create_prim_func([first, last]))
        for n in range(blocks):
            (loop,) = sch.get_loops(sch.get_sblock(f"B{n}"))
            sch.vectorize(sch.split(loop, [None, 4])[1])

    return schedule


def _to_list(blocks: int, times: int) -> list[float]:
    return [_seconds(_recorded(_chain(blocks))[0].text) for _ in range(times)]


def growth() -> None:
    """A chain of blocks, each split and vectorized. A process's first list also loads modules."""
    times = {}
    for blocks in (6, 60):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            times[blocks] = pool.submit(_to_list, blocks, 4).result()
    for label, pick in (("first", lambda each: each[0]), ("later", lambda each: min(each[1:]))):
        _against(f"10x the blocks and steps: {label} list", pick(times[60]), pick(times[6]), 13)
