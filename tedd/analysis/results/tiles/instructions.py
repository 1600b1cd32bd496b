"""What the calls of a lowered kernel do. One that is not known here makes the rest uncertain."""

import re
from collections.abc import Callable

import numpy as np

from tedd.analysis.results.tiles import copies, matrices, signals
from tedd.analysis.results.tiles.expressions import Interpreter
from tedd.analysis.results.tiles.memories import Crew, Pointer
from tedd.analysis.results.tiles.operands import Operands, Outcome, UnknownFormError
from tedd.analysis.results.tiles.ordering import Wait
from tedd.analysis.results.tiles.values import DATA, MURKY, UNKNOWN, Graded, computed
from tedd.ir import grammar as ir
from tedd.model.device import WARP

_HARMLESS = re.compile(
    r"fence|prefetch|set_?max_?n?reg|nano_?sleep|printf|assume|assert|noop_barrier|type_annotation"
    r"|^tl\.(warpgroup_(arrive|commit_batch|wait)|wait_wgmma|tma_store_(arrive|wait))$"
    r"|^ptx\.cp_async_bulk_(commit|wait)_group$"
)
_ATOMIC = re.compile(r"atomic|^ptx\.(atom|red)(_|$)", re.IGNORECASE)
_ARITHMETIC = re.compile(
    r"ptx\.(add|sub|mul|mad|fma|div|max|min|abs|neg|ex2|lg2|rcp|sqrt|rsqrt|tanh|cvt|mov)(_|$)"
)
_DEVICE = ("cuda.", "ptx", "tl.", "tvm_", "call_", "nvshmem", "shuffle", "vector")
"""How the calls begin that need not be plain arithmetic on one thread's values."""
_MAY_ORDER = re.compile(r"sync|wait|bar|call_extern|func_call")
_ALL_REDUCE = re.compile(r"tl::AllReduce<tl::(\w+)Op, (\d+), (\d+), \d+.*>::run(_hopper)?$")
_REDUCERS = {"sum": "Add", "max": "Max", "min": "Min"}
_SHUFFLES: dict[str, Callable[..., object]] = {
    "tvm_warp_shuffle": lambda lane, by, width: lane // width * width + by % width,
    "tvm_warp_shuffle_xor": lambda lane, by, width: lane ^ by,
    "tvm_warp_shuffle_down": lambda lane, by, width: lane + by * (lane % width + by < width),
    "tvm_warp_shuffle_up": lambda lane, by, width: lane - by * (lane % width >= by),
}


class Instructions:
    def __init__(self, *, is_flat: bool) -> None:
        self.interpreter = Interpreter(self._value, is_flat=is_flat)

    def run(self, call: ir.Call, crew: Crew) -> Wait | None:
        """As a statement. Gives what its threads then wait for."""
        found = self._outcome(call, crew, is_statement=True)
        return None if isinstance(found, Graded) else found

    def _value(self, call: ir.Call, crew: Crew) -> Graded:
        found = self._outcome(call, crew, is_statement=False)
        return found if isinstance(found, Graded) else UNKNOWN

    def _outcome(self, call: ir.Call, crew: Crew, *, is_statement: bool) -> Outcome:
        given = Operands(call, crew, self.interpreter)
        known = _KNOWN.get(call.name) or (_arithmetic if _ARITHMETIC.match(call.name) else None)
        if known is None and _HARMLESS.search(given.name):
            return None
        try:
            return known(given) if known else _unknown(given, is_statement)
        except UnknownFormError:
            return _unknown(given, is_statement)


def _unknown(given: Operands, is_statement: bool) -> Graded:
    crew, name, journal = given.crew, given.name, given.crew.block.journal
    results = [given.interpreter.result(each, crew) for each in given.call.args]
    values = [each for each in results if isinstance(each, Graded)]
    if not (is_statement or given.call.is_function) and len(values) == len(results):
        if not given.call.name.startswith(_DEVICE):
            return computed(name, values)
        if not _MAY_ORDER.search(given.call.name):
            return computed(name, values, MURKY)
    is_atomic = bool(_ATOMIC.search(name))
    for each in results:
        if isinstance(each, Pointer):
            each.memory.is_followed = False
        elif is_atomic and crew.is_certain:
            journal.use(each.worst, "an atomic update")
    # An instruction may write the registers that it is given.
    for cell in given.call.args if is_statement and not is_atomic else ():
        if isinstance(cell, ir.Load) and (at := given.interpreter.place(cell, crew)):
            if at.memory.is_private:
                given.interpreter.store(cell, UNKNOWN, crew)
            else:
                at.memory.is_followed = False
    may_order = not is_atomic and bool(crew.block.index)
    if crew.block.index or len(values) < len(results):
        is_skippable = given.call.name in _KNOWN and not crew.is_certain
        why = "data decides whether it runs" if is_skippable else "it is not modelled"
        journal.doubt(f"what {name} touches ({why})", may_order=may_order)
    return UNKNOWN


def _arithmetic(given: Operands) -> None:
    count = len(given.args) - 1 if "unpack" in given.name else 1
    value = computed(given.name, [given.value(n) for n in range(count, len(given.args))])
    for n in range(count):
        given.assign(n, computed(f"part {n}", (value,)))


def _shuffle(given: Operands) -> Graded:
    threads = given.crew.threads
    lanes = _SHUFFLES[given.name](threads % WARP, given.exact(2), given.exact(3))
    return given.of_threads(given.value(1), threads // WARP * WARP + lanes)


def _butterfly(given: Operands, value: Graded, op: str, width: int, least: int = 1) -> Graded:
    """Each thread ends with the values of all in its group."""
    first, step = int(given.crew.threads[0]) // WARP * WARP, width // 2
    while step >= least:
        others = ((given.crew.threads - first) ^ step) + first
        value = computed(_REDUCERS.get(op.lower(), "Add"), (value, given.of_threads(value, others)))
        step //= 2
    return Graded(value.number, np.maximum(value.grade, DATA))


def _warp_reduce(given: Operands) -> Graded:
    return _butterfly(given, given.value(0), given.words[0], given.uniform(1))


def _block_reduce(given: Operands) -> Graded:
    value = _butterfly(given, given.value(0), given.words[0], given.uniform(1) * WARP)
    given.order.join(given.crew.threads)
    return value


def _extern(given: Operands) -> Graded:
    if not (found := _ALL_REDUCE.match(given.name)):
        raise UnknownFormError
    value = _butterfly(given, given.value(0), found[1], int(found[2]), int(found[3]))
    if int(found[2]) > WARP:
        given.order.join(given.crew.threads)
    return value


def _elected(given: Operands) -> Graded:
    """Which lane it is does not matter. TileLang says among how many threads, or 0 for all."""
    among = given.uniform(0) if given.name.startswith("tl.") else WARP
    return Graded((given.crew.threads % (among or given.order.size) == 0).astype(np.int64))


_KNOWN: dict[str, Callable[[Operands], Outcome]] = {
    **copies.KNOWN,
    **matrices.KNOWN,
    **signals.KNOWN,
    **dict.fromkeys(_SHUFFLES, _shuffle),
    "cuda.warp_reduce": _warp_reduce,
    "cuda.cta_reduce": _block_reduce,
    "call_extern": _extern,
    **dict.fromkeys(("tl.tl_shuffle_elect", "cuda.elect_sync"), _elected),
    "cuda.thread_rank": lambda given: Graded(given.crew.threads),
}
