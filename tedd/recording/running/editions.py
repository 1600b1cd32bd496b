"""What a recorded version is, as far as can be told without building it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import tvm

from tedd.analysis.running.draws import Demand, kernel_demands
from tedd.analysis.running.slots import Slot
from tedd.analysis.running.strands import Rendition
from tedd.analysis.running.sums import graph_accumulators, kernel_accumulators
from tedd.ir import grammar as ir
from tedd.ir.walks import expressions, walk
from tedd.model.graph import GraphData
from tedd.model.graph_names import UniqueNames
from tedd.model.schedule import ScheduleData
from tedd.model.trace import UNNAMED, UNRECORDED, State, StepData, StoredState
from tedd.readers.kinds import kind_of
from tedd.readers.modules import callees
from tedd.readers.tir.expressions import lift_expr
from tedd.recording.running import relax_vm
from tedd.recording.running.builds import Runnable, is_packed
from tedd.recording.running.signatures import demands_of, slots_of
from tedd.recording.states import ModuleState

T = TypeVar("T")


def _remembered(ask: Callable[[State], T]) -> Callable[[State], T]:
    known: WeakKeyDictionary[State, T] = WeakKeyDictionary()
    return lambda state: known[state] if state in known else known.setdefault(state, ask(state))


@_remembered
def kinds_in(state: State) -> set[str]:
    """Among "relax", "relay" and "primfunc". A TE schedule has none."""
    return set(map(kind_of, state.live.values())) if isinstance(state, ModuleState) else set()


def is_model(state: State) -> bool:
    return bool(kinds_in(state) - {"primfunc"})


def programs_in(strand: Sequence[Rendition]) -> Iterator[tuple[list[Rendition], bool]]:
    """The stretches of a strand that are each one program, and whether Relay's build made it.

    Relax's kernels are run by the model that they were taken from. Once Relay has kernels, nothing
    can be built of it but each kernel.
    """
    stretch: list[Rendition] = []
    is_lowered = False
    for edition in strand:
        kinds = kinds_in(edition.state)
        is_kept = not isinstance(edition.state, StoredState) and kinds != {"relay", "primfunc"}
        was_model = bool(stretch) and is_model(_host_of(stretch) or stretch[-1].state)
        if stretch and (
            not is_kept or was_model != is_model(_host_of([*stretch, edition]) or edition.state)
        ):
            yield stretch, is_lowered
            stretch = []
        is_lowered = is_lowered or kinds == {"relay", "primfunc"}
        stretch += [edition] * (is_kept and not (is_lowered and "relay" in kinds))
    if stretch:
        yield stretch, is_lowered


@_remembered
def _is_host(state: State) -> bool:
    return (
        isinstance(state, ModuleState)
        and "relax" in kinds_in(state)
        and relax_vm.is_lowered(state.module)
    )


def _host_of(line: Sequence[Rendition]) -> ModuleState | None:
    """For the last of `line`, if it has only the kernels of a lowered Relax model: that model."""
    if kinds_in(line[-1].state) != {"primfunc"}:
        return None
    model = next((each.state for each in reversed(line) if is_model(each.state)), None)
    return model if isinstance(model, ModuleState) and _is_host(model) else None


def entries_of(line: Sequence[Rendition]) -> list[str]:
    """The functions to run: a model's public ones, or the kernels that some step changed."""
    start = line[0].state
    if not isinstance(start, ModuleState):
        return [UNNAMED]
    if "relay" in kinds_in(start):
        return ["main"] if "main" in start.live else []
    funcs = relax_vm.graph_functions(start.module) or start.live
    called = {n for name, f in funcs.items() if len(funcs) > 1 for n in callees(f) - {name}}
    tops = [name for name in funcs if name not in called or name == "main"]
    if is_model(start):
        public = [
            name for name in tops if funcs[name].attrs and "global_symbol" in funcs[name].attrs
        ]
        return sorted(public or tops, key=lambda name: name != "main")
    changed = {
        n for each in line for n, d in start.digests.items() if each.state.digests.get(n) != d
    }
    return [name for name in tops if name in changed or changed & called]


def runnable(line: Sequence[Rendition], entry: str, known: Sequence[Slot] | None) -> Runnable | str:
    """The last of `line`, or why it cannot be run. `known` are the parameters of the one before."""
    state = line[-1].state
    if not isinstance(state, ModuleState):
        return _te_runnable(state)
    if host := _host_of(line):
        return Runnable(state.module.clone, entry, known or slots_of(host.live[entry]), host.module)
    if entry not in state.live:
        return f"it has no function {entry}"
    func = state.live[entry]
    if kind_of(func) == "primfunc" and is_packed(func):
        return Runnable(state.module.clone, entry, known) if known else "its parameters are packed"
    return Runnable(state.module.clone, entry, slots_of(func))


def _te_runnable(state: Any) -> Runnable | str:
    if (schedule := state.schedule()) is None:
        return "TVM cannot work out its loops"
    inputs = [each for each in schedule.stages if isinstance(each.op, tvm.te.PlaceholderOp)]
    if any(
        each.layout_transforms for each in (*inputs, *map(schedule.__getitem__, schedule.outputs))
    ):
        return "it lays a parameter out in another way"
    ops = [*(each.op for each in inputs), *schedule.outputs]
    tensors = dict.fromkeys(op.output(n) for op in ops for n in range(op.num_outputs))
    names = UniqueNames()
    slots = [
        Slot(
            names.take(str(each.name)), "tensor", tuple(map(lift_expr, each.shape)), str(each.dtype)
        )
        for each in tensors
    ]
    return Runnable(lambda: schedule, UNNAMED, slots)


def moves_a_parameter(step: StepData, entry: str) -> bool:
    """Whether it gave a kernel's buffer another layout, which may leave its shape as it was."""
    if step.name not in ("transform_layout", UNRECORDED):
        return False
    funcs = [s.live.get(entry) for s in (step.before, step.after) if isinstance(s, ModuleState)]
    if len(funcs) < 2 or any(each is None or kind_of(each) != "primfunc" for each in funcs):
        return False
    old, new = ([getattr(f, "buffer_map", {}).get(p, p) for p in f.params] for f in funcs if f)
    return not all(one.same_as(other) for one, other in zip(old, new, strict=False))


def demands_in(state: State, entry: str) -> Mapping[str, Demand]:
    if isinstance(state, ModuleState):
        return demands_of(state.module, entry) if entry in state.live else {}
    found = state.read(entry)
    return (
        kernel_demands(found.program) if isinstance(found, ScheduleData) and found.program else {}
    )


def dtypes_in(state: State, entry: str) -> frozenset[str]:
    """Those that a version computes in."""
    found = state.read(entry) if entry in state.digests else None
    if isinstance(found, GraphData):
        return frozenset(node.type.dtype for node in found.nodes if node.type)
    if not (isinstance(found, ScheduleData) and found.program):
        return frozenset()
    values = walk(*expressions(found.program.body))
    return frozenset(each.dtype for each in values if isinstance(each, ir.Load | ir.Unary))


def sum_dtypes_in(state: State, entry: str) -> frozenset[str]:
    found = state.read(entry) if entry in state.digests else None
    if isinstance(found, GraphData):
        return frozenset(graph_accumulators(found))
    if not (isinstance(found, ScheduleData) and found.program):
        return frozenset()
    return frozenset(kernel_accumulators(found.program))
