"""Building a Relax model, and listening to its virtual machine, which has no profiler."""

import math
import time
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import tvm
from tvm import relax

from tedd.analysis.running.matching import CLOSURE, DYNAMIC, Heard
from tedd.errors import InputError, InputTypeError, Keyword
from tedd.ir.dtypes import bits_of
from tedd.readers.failure import refusals
from tedd.readers.kinds import kind_of
from tedd.readers.lowering.pipelines import is_for_the_vm
from tedd.readers.modules import functions
from tedd.readers.relax_values import is_array
from tedd.readers.tir.live import address
from tedd.recording.running.apart import BuildOptions

MOST_CALLS = 200_000
_ALLOCATING, _LAST = "CallTIRRewrite", "VMShapeLower"
_BRANCH = "vm.builtin.read_if_cond"
_STORAGE = "vm.builtin.alloc_storage"
_CHORES = "alloc_ check_ match_ make_ null_value reshape copy tuple_ shape_of tensor_to_shape"
_BOOKKEEPING = (*(f"vm.builtin.{name}" for name in _CHORES.split()), _BRANCH)
"""How the names begin of the calls that do no work on tensors."""


class ForTheVm(NamedTuple):
    """A model after its pipeline."""

    module: Any
    shown: Any
    """As it was before allocations were spelled out, when each kernel was still one op."""


def graph_functions(module: Any) -> dict[str, Any]:
    return {name: func for name, func in functions(module).items() if kind_of(func) == "relax"}


def is_lowered(module: Any) -> bool:
    return any(map(is_for_the_vm, graph_functions(module).values()))


def pipeline_for(pipeline: Any, target: Any) -> Callable[[Any], Any]:
    """The pass that `pipeline` means, as in `tvm.compile`."""
    if callable(pipeline):
        return pipeline  # type: ignore[no-any-return]
    if not isinstance(pipeline, str):
        raise InputTypeError(Keyword("pipeline"), " is a pass, or the name of one of TVM's")
    names = dict.fromkeys(["default", *relax.pipeline.PIPELINE_MAP])
    if pipeline not in names:
        choices = f" is not one of TVM's; choose from {', '.join(names)}"
        raise InputError(Keyword("pipeline", pipeline), choices)

    def apply(module: Any) -> Any:
        if pipeline != "default":
            return relax.get_pipeline(pipeline)(module)
        if "gpu" in target.keys and hasattr(relax, "get_default_pipeline"):
            return relax.get_default_pipeline(target)(module)
        return relax.get_pipeline("default_build")(module)

    return apply


def lowered(
    module: Any, target: Any, pipeline: Callable[[Any], Any], options: BuildOptions
) -> ForTheVm:
    """What `pipeline` leaves undone, as one that only fuses does, TVM's default one does."""
    seen: dict[str, Any] = {}
    names = graph_functions(module).keys()

    class _Stages:
        def run_before_pass(self, given: Any, info: Any) -> None:
            if info.name in (_ALLOCATING, _LAST) and not names.isdisjoint(functions(given)):
                seen.setdefault(str(info.name), given.clone())

    watcher = tvm.ir.instrument.pass_instrument(_Stages)()
    result = module.clone()
    for each in (pipeline, pipeline_for("default", target)):
        if _LAST not in seen and not is_lowered(result):
            with options.entered(watcher), target, refusals():
                result = each(result)
    return ForTheVm(result, seen.get(_ALLOCATING, module))


def executable(module: Any, target: Any, options: BuildOptions) -> Any:
    with options.entered(), refusals():
        named = relax.transform.AttachGlobalSymbol()(module)
        return relax.build(named, target, None, None)  # No params, and no pipeline.


def dynamic_kernels(module: Any) -> set[str]:
    """Those that the machine calls as `DYNAMIC`."""
    nodes: list[Any] = []
    for func in graph_functions(module).values():
        relax.analysis.post_order_visit(func, nodes.append)
    return {
        str(each.args[0].name_hint)
        for each in nodes
        if isinstance(each, relax.Call) and getattr(each.op, "global_symbol", "") == DYNAMIC
    }


class Stopwatch:
    """An instrument that times each call, and does as little else as it can."""

    def __init__(self, graphs: Collection[str], wait: Callable[[], None]) -> None:
        self.graphs, self.wait = {*graphs, CLOSURE}, wait
        self.names: list[str] = []
        self.seconds: list[float] = []
        self.depth, self.began = 0, 0.0

    def __call__(self, _func: Any, name: str, before: bool, *_: Any) -> int:
        if name.startswith(_BOOKKEEPING) or name in self.graphs:
            return 0
        # A library's function may call back into the machine. Only the outer call counts.
        self.depth += 1 if before else -1
        if before and self.depth == 1:
            self.names.append(name)
            self.wait()
            self.began = time.perf_counter()
        elif not before and not self.depth:
            self.wait()
            self.seconds.append(time.perf_counter() - self.began)
        return 0


class Listener:
    """An instrument that tells of each call before it is made, and follows the memory."""

    def __init__(
        self,
        graphs: Collection[str],
        hear: Callable[[Heard], None],
        after: Callable[[Sequence[Any]], None],
    ) -> None:
        self.graphs, self.hear, self.after = {*graphs, CLOSURE}, hear, after
        self.depth = self.count = self.peak = 0
        self.storages: list[tuple[Any, int]] = []
        self.uses = tvm.get_global_func("testing.object_use_count")
        """The machine does not say what it frees, but then only we hold it."""
        self.unused = self.uses(tvm.ir.GlobalVar("held"))

    def __call__(self, _func: Any, name: str, before: bool, result: Any, *args: Any) -> int:
        name = "".join(name)  # TVM's own subclass of str does not pickle.
        if name == _STORAGE and not before:
            self.storages = [each for each in self.storages if self.uses(each[0]) > self.unused]
            self.storages.append((result, _storage_bytes(args[1], str(args[3]))))
            self.peak = max(self.peak, sum(size for _, size in self.storages))
        elif name == _BRANCH and not before and not self.depth:
            self.hear(Heard("then" if result else "else"))
        elif name in self.graphs and not self.depth:
            self.tell(Heard("enter", name) if before else Heard("leave"))
        elif not name.startswith(_BOOKKEEPING) and name not in self.graphs:
            self.depth += 1 if before else -1
            if before and self.depth == 1:
                self.tell(_call(name, args))
            elif not before and not self.depth:
                self.after([*args, result])
        return 0

    def tell(self, heard: Heard) -> None:
        self.count += 1
        if self.count > MOST_CALLS:
            raise ValueError(f"it makes over {MOST_CALLS:,} calls, which is tedd's limit")
        self.hear(heard)


def _storage_bytes(shape: Sequence[int], dtype: str) -> int:
    return math.prod(map(int, shape)) * (bits_of(dtype) // 8 if len(shape) > 1 else 1)


def _call(name: str, args: Sequence[Any]) -> Heard:
    if name == DYNAMIC:
        args = [*args[1:-1], *map(int, args[-1])]
    known = [each for each in args if is_array(each) or isinstance(each, int)]
    shapes = tuple(each if isinstance(each, int) else tuple(map(int, each.shape)) for each in known)
    tensors = {address(each): each for each in args if is_array(each)}
    bits = [math.prod(each.shape) * bits_of(str(each.dtype)) for each in tensors.values()]
    return Heard("call", name, shapes, int(sum(bits)) // 8 if bits else None)
