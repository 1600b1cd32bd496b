"""Building a Relay model, and timing its calls with TVM's debug executor or its VM's profiler."""

import json
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import tvm
from tvm import relay
from tvm.contrib import graph_executor
from tvm.runtime import profiler_vm

from tedd.analysis.running.matching import Heard
from tedd.analysis.running.slots import Slot
from tedd.errors import InputError, TeddError
from tedd.ir.dtypes import bits_of
from tedd.model.graph import GraphData
from tedd.readers.failure import Refusal, cause_of, refusals
from tedd.readers.kinds import kind_of
from tedd.readers.modules import functions
from tedd.readers.relay.reader import read_relay
from tedd.readers.tensorir.reader import read_primfunc
from tedd.recording.running.apart import BuildOptions


class _Fusion:
    """An instrument that keeps the fused model and its kernels, which name each other by a hash."""

    def __init__(self) -> None:
        self.module: Any = None
        self.kernels: dict[str, Any] = {}
        self.folding = 0

    def run_before_pass(self, _module: Any, info: Any) -> None:
        self.folding += info.name == "FoldConstant"  # It builds small models of its own.

    def run_after_pass(self, module: Any, info: Any) -> None:
        self.folding -= info.name == "FoldConstant"
        if info.name == "LabelOps" and not self.folding and self.module is None:
            self.module = tvm.IRModule(module.functions, module.type_definitions)
        elif info.name == "LowerTE" and not self.folding:
            found = functions(module).items()
            self.kernels |= {name: func for name, func in found if kind_of(func) == "primfunc"}


def needs_vm(module: Any) -> bool:
    """Whether it has what the graph executor cannot run: control flow or dynamic shapes."""
    with refusals():
        typed = relay.transform.InferType()(relay.transform.RemoveUnusedFunctions()(module))
    nodes: list[Any] = []
    relay.analysis.post_order_visit(typed["main"], nodes.append)
    flow = (relay.If, relay.Match, relay.RefCreate, relay.Let, tvm.ir.GlobalVar)
    calls = (each for each in nodes if isinstance(each, relay.Call | relay.Var))
    return (
        any(isinstance(each, flow) for each in nodes)
        or any(isinstance(each.checked_type, relay.TupleType) for each in typed["main"].params)
        or any(relay.ty.is_dynamic(each.checked_type) for each in calls)
    )


class RelayBuild:
    """A model that is ready to run."""

    def __init__(
        self, module: Any, params: Mapping[str, Any], target: Any, options: BuildOptions
    ) -> None:
        watcher = tvm.ir.instrument.pass_instrument(_Fusion)()
        self.on_vm = needs_vm(module)
        with options.entered(watcher), refusals():
            build = relay.vm.compile if self.on_vm else relay.build
            own = tvm.IRModule(module.functions, module.type_definitions, module.attrs)
            self.built = build(own, target, params=dict(params))
        self.fused, self.kernels = watcher.module, watcher.kernels

    def graph(self) -> GraphData:
        """The fused model, in which each group calls its kernel."""
        graph = read_relay(self.fused["main"], "main", self.fused)
        named = {
            str(func.attrs["hash"]): name
            for name, func in self.kernels.items()
            if "hash" in func.attrs and "shape_func" not in name
        }
        nodes = tuple(
            replace(node, callee=named.get(node.attrs.get("hash", ""), node.callee))
            if node.kind == "fused"
            else node
            for node in graph.nodes
        )
        kernels, notes = {}, []
        for name in named.values():
            try:
                kernels[name] = read_primfunc(self.kernels[name], name, midway=True)
            except TeddError as error:  # One kernel must not cost the whole model.
                notes.append(f"The kernel {name} could not be read: {cause_of(error)}")
        return replace(graph, nodes=nodes, kernels=kernels, notes=tuple(notes), syntax=None)

    def runner(
        self, slots: Sequence[Slot], values: Sequence[Any], device: Any
    ) -> Callable[[], Any]:
        """What does a plain run, and gives its result."""
        with refusals():
            if self.on_vm:
                machine = tvm.runtime.vm.VirtualMachine(self.built, device)
                machine.set_input("main", *values)
                return lambda: machine.invoke("main")
            executor = graph_executor.GraphModule(self.built["default"](device))
            _set_inputs(executor, slots, values)

        def run() -> Any:
            executor.run()
            return list(map(executor.get_output, range(executor.get_num_outputs())))

        return run


def _set_inputs(executor: Any, slots: Sequence[Slot], values: Sequence[Any]) -> None:
    for slot, value in zip(slots, values, strict=True):
        if executor.get_input_index(slot.name) >= 0:
            executor.set_input(slot.name, value)


class GraphClock:
    """Runs a graph node by node."""

    def __init__(
        self, built: Any, slots: Sequence[Slot], values: Sequence[Any], device: Any
    ) -> None:
        if tvm.get_global_func("tvm.graph_executor_debug.create", True) is None:
            raise InputError("timing Relay needs a TVM that was built with USE_PROFILER; use one")
        with refusals():
            executor = graph_executor.GraphModule(built["debug_create"]("default", device))
            _set_inputs(executor, slots, values)
        self.execute, self.wait = executor.module["execute_node"], device.sync
        plan = json.loads(built.get_graph_json())
        rows, described = plan["node_row_ptr"], plan["attrs"]
        sizes = [
            math.prod(shape) * bits_of(dtype) // 8
            for shape, dtype in zip(described["shape"][1], described["dltype"][1], strict=True)
        ]
        self.calls: dict[int, Heard] = {}
        storages: dict[int, int] = {}
        for number, node in enumerate(plan["nodes"]):
            if node["op"] == "tvm_op" and node["attrs"]["func_name"] != "__nop":
                outputs = range(rows[number], rows[number + 1])
                entries = {*(rows[source] + item for source, item, _ in node["inputs"]), *outputs}
                size = sum(sizes[each] for each in entries)
                self.calls[number] = Heard("call", node["attrs"]["func_name"], (), size)
                for entry in outputs:
                    storage = described["storage_id"][1][entry]
                    storages[storage] = max(storages.get(storage, 0), sizes[entry])
        self.peak: int | None = sum(storages.values())

    def listen(self) -> Iterator[Heard]:
        for number, heard in self.calls.items():
            yield heard
            self._time(number)

    def lap(self) -> tuple[float | None, list[float] | None]:
        began = time.perf_counter()
        seconds = list(map(self._time, self.calls))
        return time.perf_counter() - began, seconds

    def _time(self, number: int) -> float:
        began = time.perf_counter()
        try:
            self.execute(number)  # With the nodes since the last one, which are no calls.
            self.wait()
        except Exception as error:  # As `refusals`, which would be timed too.
            raise Refusal(cause_of(error)) from error
        return time.perf_counter() - began


class MachineClock:
    """Asks TVM's profiler, which warms up each time, so that its overhead cannot be seen."""

    peak: int | None = None

    def __init__(self, built: Any, values: Sequence[Any], device: Any) -> None:
        if not profiler_vm.enabled():
            raise InputError("timing Relay needs a TVM that was built with USE_PROFILER; use one")
        with refusals():
            self.profiler = profiler_vm.VirtualMachineProfiler(built, device)
        self.values = values
        self.names: list[str] = []

    def listen(self) -> Iterator[Heard]:
        self.names = [name for name, _ in self._calls()]
        return (Heard("call", name) for name in self.names)

    def lap(self) -> tuple[float | None, list[float] | None]:
        calls = self._calls()
        is_alike = [name for name, _ in calls] == self.names
        return None, [seconds for _, seconds in calls] if is_alike else None

    def _calls(self) -> list[tuple[str, float]]:
        with refusals():
            report = self.profiler.profile(*self.values).json()
        calls = json.loads(report)["calls"]
        found = ((c["Name"]["string"], c["Duration (us)"]["microseconds"] / 1e6) for c in calls)
        return [(name, seconds) for name, seconds in found if not name.startswith("VM::")]
