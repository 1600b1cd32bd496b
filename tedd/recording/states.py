"""A module as it was at one moment, held now and read later.

TVM never changes a function that someone else holds: it makes a new one. So a shallow copy of a
module is a true record, and a function's address tells that it has been read before.
"""

import hashlib
from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import tvm

from tedd.errors import TeddError
from tedd.ir import grammar as ir
from tedd.model.finding import Finding
from tedd.model.graph import GraphData
from tedd.model.schedule import ScheduleData
from tedd.model.trace import Snapshot, State
from tedd.readers import modules
from tedd.readers.digests import Known, comparing
from tedd.readers.equality import script_lines
from tedd.readers.failure import cause_of
from tedd.readers.kinds import kind_of
from tedd.readers.lowering.batch import Batch
from tedd.readers.lowering.whole import with_lowered
from tedd.readers.own_work import own_work
from tedd.readers.quiet import without_tvm_log
from tedd.readers.tir.live import address
from tedd.readers.wellformed import ill_formed


def digest_of(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def _structural_hash() -> Any:
    if hasattr(tvm.ir, "structural_hash"):
        return tvm.ir.structural_hash
    import tvm_ffi

    return tvm_ffi.structural_hash


class Library:
    """What the states of one trace have worked out, so that nothing is worked out twice."""

    def __init__(self) -> None:
        self._digests: dict[int, tuple[Any, str]] = {}
        """By a function's address: the function, which keeps that address taken, and its digest."""
        self.arrays: Known = {}
        self._printed: dict[tuple[str, int], str] = {}
        self.batch = Batch()
        self.kernels: dict[tuple[str, str], ScheduleData] = {}
        self.lowered: dict[tuple[str, str], ScheduleData] = {}
        self.graphs: dict[tuple[str, int], list[tuple[GraphData, dict[str, int]]]] = defaultdict(
            list
        )
        """Each with the addresses of the other functions whose bodies it holds."""
        self.defaults: dict[tuple[tuple[str, str], ...], str | None] = {}
        self.faults: dict[Hashable, tuple[Finding, ...]] = {}

    def digest(self, func: Any) -> str:
        """A PrimFunc is its text, names and all. In a graph, names are only counters."""
        if address(func) not in self._digests:
            digest = str(_structural_hash()(func, True))
            if type(func).__name__ == "PrimFunc":
                # Most passes give back a new function around the same body; printing is slow.
                key = digest, address(func.body)
                digest = self._printed[key] = self._printed.get(key) or _text_digest(func, digest)
            self._digests[address(func)] = func, digest
        return self._digests[address(func)][1]


def _text_digest(func: Any, structure: str) -> str:
    with without_tvm_log():  # The printer warns of each op that TVMScript has no name for.
        try:
            text = str(func.script())
        except Exception:  # The printer refuses some half-lowered functions.
            return structure
    # The text only refers to the data of a constant.
    return digest_of(text + (structure if "metadata[" in text else ""))


def _copy_of(module: Any) -> Any:
    if hasattr(module, "clone"):
        return module.clone()
    attributes: Any = getattr(module, "attrs", None)  # This is a TVM before 0.16.
    copy = tvm.IRModule(module.functions, module.type_definitions)
    for key in attributes.keys() if attributes else ():
        copy = copy.with_attr(key, attributes[key])
    return copy


def working_function(sch: Any) -> str | None:
    """The function that a TensorIR schedule works on, if its TVM can say."""
    working = getattr(sch, "func_working_on", None)
    return None if working is None else str(working.name_hint)


class ModuleState(State):
    def __init__(self, module: Any, library: Library, working: str | None = None) -> None:
        self._module, self._library = _copy_of(module), library
        library.batch.add(self._module)
        self.working = working
        """The function that a schedule works on."""
        self.key = address(self._module.functions)
        """Equal for two states while no function has been replaced."""
        self._contents: dict[str, Snapshot | str] = {}

    @cached_property
    def live(self) -> Mapping[str, Any]:
        """TVM's functions, by name."""
        return modules.functions(self._module)

    @cached_property
    def bodies(self) -> Mapping[int, str]:
        """The name of each function by the address of its body, which outlasts `with_attr`."""
        return {address(func.body): name for name, func in self.live.items()}

    def variables(self) -> list[int]:
        """The addresses of the module's global variables."""
        return [address(variable) for variable in self._module.get_global_vars()]

    @cached_property
    def digests(self) -> Mapping[str, str]:
        return {name: self._library.digest(func) for name, func in self.live.items()}

    @cached_property
    def attributes(self) -> str:
        module = self._module
        names = sorted(str(variable.name_hint) for variable in module.get_global_vars())
        parts = [name for name in names if name not in self.live]
        for field in ("attrs", "global_infos"):
            if (value := getattr(module, field, None)) is not None:
                parts.append(_attribute_digest(value))
        return " ".join(filter(None, parts))

    @cached_property
    def default(self) -> str | None:
        if self.working in self.live:
            return self.working
        key = tuple(self.digests.items())
        if key not in self._library.defaults:
            self._library.defaults[key] = modules.default_function(self._module, self._program)
        return self._library.defaults[key]

    def _program(self, name: str) -> ir.Function | None:
        found = self.read(name) if kind_of(self.live[name]) == "primfunc" else None
        return found.program if isinstance(found, ScheduleData) else None

    @cached_property
    def faults(self) -> tuple[Finding, ...]:
        graphs = {name for name, func in self.live.items() if type(func).__name__ != "PrimFunc"}
        if not graphs:
            return ()
        # Of a kernel, only that it is there bears on the graphs. Asking TVM takes a process.
        key = tuple((name, name in graphs and each) for name, each in self.digests.items())
        if key not in self._library.faults:
            self._library.faults[key] = tuple(ill_formed(self._module))
        return self._library.faults[key]

    @own_work()
    def read(self, name: str) -> Snapshot | str:
        if name not in self._contents:
            try:
                is_kernel = kind_of(self.live[name]) == "primfunc"
                with comparing(self._library.arrays):
                    read = self.read_primfunc if is_kernel else self._graph
                    self._contents[name] = read(name)
            except TeddError as error:  # One function must not cost the whole trace.
                self._contents[name] = cause_of(error)
        return self._contents[name]

    @own_work()
    def script(self, name: str) -> list[str]:
        return [] if kind_of(self.live[name]) == "relay" else script_lines(self.live[name])

    @own_work()
    def _lower(self, name: str, schedule: ScheduleData) -> ScheduleData:
        key = name, self.digests[name]
        if key not in self._library.lowered:
            self._library.lowered[key] = with_lowered(schedule, self.live[name])
        known = self._library.lowered[key]
        return replace(schedule, lowered=known.lowered, not_lowered=known.not_lowered)

    def read_primfunc(self, name: str) -> ScheduleData:
        from tedd.readers.tensorir.reader import read_primfunc

        kernels, key = self._library.kernels, (name, self.digests[name])
        if key not in kernels:
            kernels[key] = read_primfunc(self.live[name], name, midway=True)
        return kernels[key]

    def _graph(self, name: str) -> GraphData:
        func = self.live[name]
        known = self._library.graphs[name, address(func)]
        for graph, callees in known:
            if all(self._graph_address(callee) == found for callee, found in callees.items()):
                return graph
        if kind_of(func) == "relax":
            from tedd.readers.relax import build_relax

            graph = build_relax(func, name, self._module).graph
        else:
            from tedd.readers.relay.reader import read_relay

            graph = read_relay(func, name, self._module)
        called = {node.callee for node in graph.nodes if node.callee}
        known.append((graph, {callee: self._graph_address(callee) for callee in called}))
        return graph

    def _graph_address(self, name: str) -> int:
        func = self.live.get(name)
        return 0 if func is None or type(func).__name__ == "PrimFunc" else address(func)


def _attribute_digest(value: Any) -> str:
    """Nothing for an empty table. Some values, such as compiled modules, have no structure."""
    keys, structural_hash = sorted(map(str, value.keys())), _structural_hash()
    try:
        return str(structural_hash(value, True)) if keys else ""
    except Exception:  # TVM raises many types, and no common base.
        return ",".join(keys)
