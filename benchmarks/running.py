"""Whether a profile's calls add up to a plain run, and how many builds a bisection takes."""

import itertools
import math
import os
import random
import time
from typing import Any

import numpy as np
import tvm
from tvm import relax

import tedd
from benchmarks import published
from benchmarks.measure import report, seconds
from tests.cases.runnable import IS_NEW, block, matmul, resnet, schedule
from tests.cases.workloads import relay_model

_IMAGE = np.random.default_rng(0).random((1, 3, 224, 224), np.float32)
_TOKENS = np.ones((1, 32), np.int64)


def _plain_relax(module: Any, inputs: list[Any]) -> float:
    machine = relax.VirtualMachine(tvm.compile(module, "llvm"), tvm.cpu())
    tensors = list(map(tvm.runtime.tensor, inputs))
    return seconds(lambda: machine["main"](*tensors))[0]


def _plain_relay(module: Any, inputs: list[Any]) -> float:
    run = tvm.relay.create_executor("vm", module, tvm.cpu(), "llvm").evaluate()
    return seconds(lambda: run(*inputs))[0]


def _add_up(name: str, module: Any, *inputs: Any) -> None:
    """The plain run is built and timed without tedd."""
    with tvm.transform.PassContext(opt_level=3):
        timed = tedd.profile(module, *inputs, runs=5)
        plain = (_plain_relax if IS_NEW else _plain_relay)(module, list(inputs))
    total = sum(call.seconds for call in timed.calls)
    unmatched = sum(call.node is None for call in timed.calls)
    detail = (
        f"{len(timed.calls)} calls, {unmatched} unmatched: {total * 1e3:.1f} ms; a plain run "
        f"{plain * 1e3:.1f} ms, and the profile's own {timed.seconds * 1e3:.1f} ms"
    )
    off = total / plain - 1
    report(f"{name}, calls against a run", f"{off:+.1%}", "+-25%", abs(off) <= 0.25, detail)


def sums() -> None:
    os.environ["TOPHUB_LOCATION"] = "NONE"  # Else Relay downloads tuning logs.
    model = resnet() if IS_NEW else relay_model("resnet", bind=True, num_layers=18)[0]
    _add_up("ResNet-18", model, _IMAGE)
    if IS_NEW:
        _add_up("MiniLM, 32 tokens", published.minilm(), _TOKENS, _TOKENS, _TOKENS)


def _planted(steps: int, fault: int | None) -> tedd.Trace:
    a, b, _, d = matmul(64)
    sch = schedule(a, b, d)
    product = block(sch, "C")
    outer, inner, _ = sch.get_loops(product)
    with tedd.Trace() as trace:
        for number in range(steps):
            if number == fault:
                sch.unsafe_set_dtype(product, 0, "float16")
            elif number % 4:
                sch.annotate(inner, f"mark{number}", number)
            else:
                outer, _ = sch.split(outer, [None, 2 if number < 16 else 1])
    return trace


def builds() -> None:
    for steps, is_faulty in itertools.product((8, 32, 128), (True, False)):
        fault = random.Random(steps).randrange(steps) if is_faulty else None
        trace, began = _planted(steps, fault), time.perf_counter()
        found = tedd.bisect(trace)
        most = 2 + math.ceil(math.log2(steps))
        is_right = (found and found.suspects) == (None if fault is None else (fault,))
        report(
            f"{steps} primitives, {'one' if is_faulty else 'no'} fault",
            f"{found.builds} builds" if found else "none",
            f"<= {most}" if is_faulty else "none",
            is_right and (not found or found.builds <= most),
            f"{time.perf_counter() - began:.1f} s",
        )
