"""From what the runs of a model reported to the figures of each call."""

import functools
import statistics
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, cast

from tedd.analysis.loops.history import inferred_history
from tedd.analysis.loops.ownership import layout_of
from tedd.analysis.loops.sizes import Compaction
from tedd.analysis.loops.stages import schedule_of
from tedd.analysis.memory.figures import traffic_of
from tedd.analysis.running.matching import DYNAMIC, Heard, nodes_of_calls
from tedd.analysis.running.slots import evaluated_size
from tedd.ir import grammar as ir
from tedd.ir.node import IrNode, bottom_up, parts, replaced
from tedd.model.graph import GraphData
from tedd.model.profile import KernelCall
from tedd.model.schedule import ScheduleData

_LEAST_SERVED = 0.75


class Lap(NamedTuple):
    """One plain run and one measured run, in seconds."""

    plain: float
    measured: float | None
    calls: Sequence[float]


class Stint(NamedTuple):
    """The seconds that one lap took, on the clock and on any CPU."""

    wall: float
    cpu: float


def idle_notes(stints: Sequence[Stint]) -> list[str]:
    wall, cpu = sum(each.wall for each in stints), sum(each.cpu for each in stints)
    if cpu >= _LEAST_SERVED * wall:
        return []
    return [
        f"The runs had a CPU for only {cpu / wall:.0%} of their time. Unless the model waits for "
        "something, the machine is busy, and these times are too long."
    ]


def median_and_spread(times: Sequence[float]) -> tuple[float, float]:
    middle = statistics.median(times)
    return middle, statistics.median(abs(each - middle) for each in times)


def calls_of(
    graph: GraphData, heard: Sequence[Heard], dynamic: Collection[str], laps: Sequence[Lap]
) -> tuple[KernelCall, ...]:
    made = [each for each in heard if each.kind == "call"]
    times = [median_and_spread(each) for each in zip(*(lap.calls for lap in laps), strict=True)]
    total = sum(seconds for seconds, _ in times)

    @functools.cache
    def operations(kernel: str, arguments: tuple[tuple[int, ...] | int, ...]) -> int | None:
        return _operations(graph.kernels[kernel], arguments) if kernel in graph.kernels else None

    found = []
    nodes = nodes_of_calls(graph, heard, dynamic)
    for call, node, (seconds, spread) in zip(made, nodes, times, strict=True):
        kernel = node.callee if node and node.callee and call.name == DYNAMIC else call.name
        name, share = node.name if node else None, seconds / total if total else 0.0
        work = operations(kernel, call.arguments)
        found.append(KernelCall(kernel, name, seconds, spread, share, work, call.bytes))
    return tuple(found)


def _operations(kernel: ScheduleData, arguments: Sequence[tuple[int, ...] | int]) -> int | None:
    if kernel.program and (sizes := _sizes(kernel.program, arguments)):
        made: dict[IrNode, IrNode] = {}
        for node in bottom_up([cast(IrNode, kernel.program)], parts):
            made[node] = sizes.get(node) or _folded(type(node)(*replaced(node, made.__getitem__)))
        layout = layout_of(cast(ir.Function, made[kernel.program]), {})
        kernel = schedule_of(inferred_history(layout), None, Compaction)
    counts = [each.operations for each in traffic_of(kernel, None).kernels]
    return None if None in counts or not counts else sum(filter(None, counts))


def _folded(node: IrNode) -> IrNode:
    match node:
        case ir.Binary(_, ir.Int(), ir.Int(), dtype) | ir.Unary(_, ir.Int(), dtype):
            value = evaluated_size(node, {})
            return node if value is None else ir.Int(value, dtype)
    return node


def _sizes(
    program: ir.Function, arguments: Sequence[tuple[int, ...] | int]
) -> Mapping[IrNode, IrNode]:
    """What the symbolic sizes of a kernel were in one call."""
    found: dict[IrNode, IrNode] = {}
    for parameter, value in zip(program.parameters, arguments, strict=False):
        sizes = parameter.shape if isinstance(parameter, ir.Buffer) else (parameter,)
        for size, real in zip(sizes, (value,) if isinstance(value, int) else value, strict=False):
            if isinstance(size, ir.Var):
                found[size] = ir.Int(real, size.dtype)
    return found if len(arguments) == len(program.parameters) else {}
