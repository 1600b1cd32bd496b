"""One version, built and run in a child: for its results, or for the value of each op."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import tvm

from tedd.analysis.running.closeness import Results, nudged
from tedd.analysis.running.feeds import Feed
from tedd.analysis.running.first_op import Glimpse, Glimpser, Glimpses
from tedd.analysis.running.matching import Heard, nodes_of_calls
from tedd.base.child import allow, tell, yielded_in_child
from tedd.model.graph import GraphData, Node
from tedd.model.graph_lowered import written_positions
from tedd.readers.failure import refusals
from tedd.readers.kinds import kind_of
from tedd.readers.lowering.parts import kernels_in
from tedd.readers.relax import build_relax
from tedd.readers.relax_values import is_array
from tedd.readers.tir.statements import lift_function
from tedd.recording.running import relax_vm
from tedd.recording.running.apart import Raised, ending_of, on_new_thread
from tedd.recording.running.builds import (
    PLAIN,
    Runnable,
    arrays_in,
    built,
    machine_of,
    on_cpu,
    to_numpy,
)

_MOST_RUNS, _QUICK = 4, 0.25
"""A race does not show in every run, so a quick version is run several times."""
_JOLT = 16
"""In steps of the last bit: more than another order of rounding moves a value."""


class TimeLimits(NamedTuple):
    """In seconds."""

    build: float
    run: float


@dataclass(frozen=True)
class Tryout:
    unbuilt: str = ""
    """Why it cannot be built."""
    failure: str = ""
    """How its run ended, such as "crashed (Segmentation fault)"."""
    runs: Sequence[Results] = ()
    shaken: Results = field(default_factory=dict)
    """For a start, what it gives for inputs that differ in their last bits."""
    seconds: float = 0.0


def trial_of(
    program: Runnable, feed: Feed, target: Any, limits: TimeLimits, *, shake: bool
) -> Tryout:
    def work() -> Iterator[Results | None]:
        run = built(program, target)
        yield None
        began = time.monotonic()
        for count in range(_MOST_RUNS):
            if count <= shake or time.monotonic() - began < _QUICK:
                allow(limits.run)
                yield run(feed)
        if shake:
            yield run(replace(feed, values=_shaken(feed.values)))

    began = time.monotonic()
    done = yielded_in_child(lambda: on_new_thread(work), limits.build)
    results = [each for each in done.results if not isinstance(each, Raised)]
    end = done.crash or next((each for each in done.results if isinstance(each, Raised)), None)
    if end and not results:
        return Tryout(end.cause if isinstance(end, Raised) else f"TVM's build {ending_of(end)}")
    if end:
        return Tryout(failure=ending_of(end))
    runs = [each for each in results if each is not None]
    shaken = runs.pop() if shake else {}
    return Tryout(runs=runs, shaken=shaken, seconds=time.monotonic() - began)


def jolted_runs(program: Runnable, feed: Feed, target: Any, limits: TimeLimits) -> list[Results]:
    """What a version gives when its inputs move by several bits, each to and fro."""

    def work() -> Iterator[Results]:
        run = built(program, target)
        for seed, steps in itertools.product((1, 2), (_JOLT, -_JOLT)):
            allow(limits.run)
            yield run(replace(feed, values=_shaken(feed.values, steps, seed)))

    done = yielded_in_child(lambda: on_new_thread(work), limits.build)
    return [each for each in done.results if not isinstance(each, Raised)]


def _shaken(values: Sequence[Any], steps: int = 1, seed: int = 0) -> tuple[Any, ...]:
    return tuple(
        nudged(each, steps, (n, seed))
        if isinstance(each, np.ndarray)
        else _shaken(each, steps, seed)
        if type(each) is tuple
        else each
        for n, each in enumerate(values)
    )


class OpValues(NamedTuple):
    graph: GraphData
    values: Glimpses
    """From the first time that each node ran."""
    last: Node | None = None
    """If the run failed, the node that it had come to."""


def op_values(
    program: Runnable, shown: Any, feed: Feed, target: Any, limits: TimeLimits
) -> OpValues | None:
    """`shown` is the module whose ops name the calls of a lowered one. None if it cannot be had."""
    is_relay = program.host is None and kind_of(program.source()[program.entry]) == "relay"

    def work() -> Iterator[object]:
        if is_relay:
            return _relay_ops(program, feed, target, limits.run)
        return _relax_ops(program, shown, feed, target, limits.run)

    done = yielded_in_child(lambda: on_new_thread(work), limits.build)
    first, last = (done.results[0], done.results[-1]) if done.results else (None, None)
    if isinstance(last, OpValues):
        return last
    heard = [each for each in done.results if isinstance(each, Heard)]
    if not isinstance(first, _Named):
        return None
    nodes = nodes_of_calls(first.graph, heard, first.dynamic, is_cut=True)
    return OpValues(first.graph, {}, nodes[-1]) if nodes and nodes[-1] else None


class _Named(NamedTuple):
    graph: GraphData
    dynamic: set[str]


def _relax_ops(
    program: Runnable, shown: Any, feed: Feed, target: Any, seconds: float
) -> Iterator[object]:
    machine, model = machine_of(program, target)
    shown = shown or model.shown
    graph = build_relax(shown[program.entry], program.entry, shown).graph
    dynamic = relax_vm.dynamic_kernels(model.module)
    yield _Named(graph, dynamic)

    def run(hear: Callable[[Heard], None], after: Callable[[Sequence[Any]], None]) -> None:
        listener = relax_vm.Listener(relax_vm.graph_functions(model.module), hear, after)
        machine.set_instrument(listener.__call__)
        inputs = on_cpu(program, feed)
        allow(seconds)
        with refusals():
            machine[program.entry](*inputs)

    heard: list[Heard] = []

    def hear(each: Heard) -> None:
        tell(each)
        heard.append(each)

    run(hear, lambda _: None)  # To learn the node of each call, and so what it writes.
    nodes, glimpse = iter(nodes_of_calls(graph, heard, dynamic)), Glimpser()
    values: dict[str, list[Glimpse]] = {}
    kernels = kernels_in(shown)

    def keep(operands: Sequence[Any]) -> None:
        """Its memory is about to be used again."""
        node, tensors = next(nodes, None), list(filter(is_array, operands))
        if node and tensors and node.name not in values:
            results = _written(kernels.get(node.callee), node, tensors)
            values[node.name] = [glimpse(to_numpy(each)) for each in results]

    run(lambda _: None, keep)
    yield OpValues(graph, values)


def _written(kernel: Any, node: Node, tensors: Sequence[Any]) -> Sequence[Any]:
    """A kernel may work in place. The results of a library's function come last."""
    positions = written_positions(lift_function(kernel).program) if kernel else []
    count = max(len(node.type.fields) if node.type else 0, 1)
    return [tensors[n] for n in positions] or tensors[-count:]


def _relay_ops(program: Runnable, feed: Feed, target: Any, seconds: float) -> Iterator[OpValues]:
    """The model is built again, to return the value of each call that stands at its top level."""
    from tvm import relay

    from tedd.readers.relay.reader import read_relay
    from tedd.recording.running.relay_executors import RelayBuild

    module = program.source()
    graph = read_relay(module["main"], "main", module)
    with refusals():
        plain = relay.transform.InferType()(module)
    calls: list[Any] = []
    body, seen = plain["main"].body, set()
    pending = [(body, False)]
    while pending:
        expr, is_done = pending.pop()
        if is_done:
            calls += [expr] * isinstance(expr, relay.Call)
        elif expr not in seen:
            seen.add(expr)
            parts = [expr.tuple_value] if isinstance(expr, relay.TupleGetItem) else []
            parts += getattr(expr, "args", None) or getattr(expr, "fields", None) or ()
            pending += [(expr, True), *((part, False) for part in reversed(parts))]
    kinds = ("op", "call", "fused", "composite", "external")
    nodes = [node for node in graph.producers_first() if node.kind in kinds]
    ops = [each.op.name if isinstance(each.op, tvm.ir.Op) else None for each in calls]
    if ops != [node.op if node.kind == "op" else None for node in nodes]:
        return  # It has lets or branches.
    items = [_relay_items(*each) for each in zip(calls, ops, strict=True)]
    with refusals():
        whole = relay.Tuple([item for each in items for item in each])
        plain["main"] = relay.Function(plain["main"].params, whole)
    run = RelayBuild(plain, {}, target, PLAIN).runner(
        program.slots, on_cpu(program, feed), tvm.cpu()
    )
    allow(seconds)
    with refusals():
        results = run()
    glimpses = map(Glimpser(), arrays_in(results))
    pairs = zip(nodes, items, strict=True)
    yield OpValues(graph, {node.name: [next(glimpses) for _ in each] for node, each in pairs})


def _relay_items(call: Any, op: str | None) -> list[Any]:
    """Its tensors, as far as they can be built."""
    from tvm import relay

    if op in ("nn.batch_norm", "nn.dropout"):
        return [relay.TupleGetItem(call, 0)]
    if not isinstance(call.checked_type, relay.TupleType):
        return [call]
    return [relay.TupleGetItem(call, n) for n in range(len(call.checked_type.fields))]
