"""Building one recorded version for the CPU, however far it was lowered. Only a child does this.

A version is finished with as few passes as will do. Were it optimized, the fault of an optimization
would be in the start too, and no step would seem to bring it in.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tvm

from tedd.analysis.nest import is_virtual
from tedd.analysis.running.closeness import Results
from tedd.analysis.running.draws import Demand, drawn
from tedd.analysis.running.feeds import Feed
from tedd.analysis.running.slots import Slot
from tedd.ir.values import Array
from tedd.readers.failure import Refusal, refusals
from tedd.readers.kinds import kind_of
from tedd.readers.lowering.parts import kernels_in, part_of
from tedd.readers.lowering.pipelines import is_tile_program
from tedd.readers.relax_values import is_array
from tedd.readers.versions import find_pass, nodes_in, tir
from tedd.recording.running import relax_vm
from tedd.recording.running.apart import BuildOptions, is_cpu, on_device

Runner = Callable[[Feed], Results]

PLAIN = BuildOptions(opt_level=0)
_FOR_A_GPU = "it is scheduled for a GPU, and only versions for the CPU are run"
_BEFORE_THE_VM = (
    "DispatchSampling DispatchSortScan LambdaLift LegalizeOps ToNonDataflow RemovePurityChecking "
    "CallTIRRewrite LowerAllocTensor KillAfterLastUse LowerRuntimeBuiltin ComputePrimValue "
    "VMShapeLower"
)
_BEFORE_CODEGEN = (
    "FP8StorageLegalize BF16StorageLegalize LowerDeviceKernelLaunch LowerTVMBuiltin "
    "LowerCustomDatatypes LowerIntrin LowerDeviceStorageAccessInfo CombineContextCall"
)


@dataclass(frozen=True)
class Runnable:
    """One version, and how to call it."""

    source: Callable[[], Any]
    """Gives its module or its TE schedule."""
    entry: str
    slots: Sequence[Slot]
    host: Any = None
    """For a module of kernels, the lowered Relax model that calls them."""


def built(program: Runnable, target: Any) -> Runner:
    source = program.source()
    if kind_of(source) == "te schedule":
        return _te_run(source, program.slots, target)
    kind = kind_of((program.host or source)[program.entry])
    if kind == "primfunc":
        part = part_of(source, [program.entry])
        library, symbol = _kernels(part, target), str(part[program.entry].attrs["global_symbol"])
        with refusals():
            kernel = library[symbol.removeprefix("__tvm_ffi_")]  # Which MakePackedAPI adds.
        return lambda feed: _filled(kernel, program.slots, feed.values)
    if kind == "relay":
        from tedd.recording.running.relay_executors import RelayBuild

        build = RelayBuild(source, {}, target, PLAIN)
        return lambda feed: _results(build.runner(program.slots, on_cpu(program, feed), tvm.cpu()))
    run = machine_of(program, target)[0][program.entry]

    def results(feed: Feed) -> Results:
        values = on_cpu(program, feed)
        return _results(lambda: run(*values))

    return results


def on_cpu(program: Runnable, feed: Feed) -> list[Any]:
    return [on_device(*each, tvm.cpu()) for each in zip(program.slots, feed.values, strict=True)]


def machine_of(program: Runnable, target: Any) -> tuple[Any, relax_vm.ForTheVm]:
    """A Relax machine that has the model loaded."""
    from tvm import relax

    def finish(module: Any) -> Any:
        for name in _BEFORE_THE_VM.split():
            if make := getattr(relax.transform, name, None) or getattr(relax.backend, name, None):
                module = make()(module)
        return module

    source = program.source()
    _refuse_threads(source)
    model = relax_vm.lowered(program.host or source, target, finish, PLAIN)
    if program.host is None:
        executable = relax_vm.executable(model.module, target, PLAIN)
    else:
        kernels, builder, attrs = _kernels(source, target), relax.ExecBuilder(), model.module.attrs
        with refusals():
            relax._ffi_api.VMCodeGen(builder, model.module)
            libraries, constants = (
                attrs.get(n) for n in ("external_mods", "const_name_to_constant")
            )
            executable = relax._ffi_api.VMLink(
                builder, target, kernels, libraries or [], constants or {}
            )
    with refusals():
        return relax.VirtualMachine(executable, tvm.cpu()), model


def _refuse_threads(module: Any) -> None:
    for func in kernels_in(module).values():
        if func.attrs and "target" in func.attrs and not is_cpu(func.attrs["target"]):
            raise Refusal(_FOR_A_GPU)
        for node in nodes_in(func.body):
            axis = node.thread_binding if isinstance(node, tir.For) else None
            if isinstance(node, tir.AttrStmt) and node.attr_key == "thread_extent":
                axis = node.node
            if axis is not None and not is_virtual(str(axis.thread_tag)):
                raise Refusal(_FOR_A_GPU)


def is_packed(func: Any) -> bool:
    """Whether a PrimFunc has been given its calling convention, which hides its parameters."""
    return bool(func.attrs and "calling_conv" in func.attrs and int(func.attrs["calling_conv"]))


def _kernels(module: Any, target: Any) -> Any:
    _refuse_threads(module)
    funcs = list(kernels_in(module).values())
    with BuildOptions().entered(), refusals():
        if any(map(is_packed, funcs)):
            for each in filter(None, map(find_pass, _BEFORE_CODEGEN.split())):
                module = each(module)
            return tvm.get_global_func("target.build.llvm")(module, target)
        if not hasattr(tvm, "tirx"):
            return tvm.build(module, target=target)
        return tir.build(module, target, "tirx" if all(map(is_tile_program, funcs)) else "default")


def _te_run(schedule: Any, slots: Sequence[Slot], target: Any) -> Runner:
    from tedd.readers.lowering.te_arguments import arguments_of

    arguments = arguments_of(schedule)
    with BuildOptions().entered(), refusals():
        module = tvm.lower(schedule, arguments)
    kernel = _kernels(module, target)["main"]
    scalars = arguments[: len(arguments) - len(slots)]

    def run(feed: Feed) -> Results:
        numbers = [
            feed.sizes.get(
                each.name, drawn(each.name, (), each.dtype, Demand(is_positive=True)).item()
            )
            for each in scalars
        ]
        return _filled(lambda *tensors: kernel(*numbers, *tensors), slots, feed.values)

    return run


def _filled(kernel: Callable[..., Any], slots: Sequence[Slot], values: Sequence[Any]) -> Results:
    """Every buffer after the run, so that a write to an input shows too."""
    given = [on_device(*each, tvm.cpu()) for each in zip(slots, values, strict=True)]
    with refusals():
        kernel(*given)
    return {s.name: to_numpy(v) for s, v in zip(slots, given, strict=True) if s.kind == "tensor"}


def _results(run: Callable[[], Any]) -> Results:
    with refusals():
        result = run()
    arrays = arrays_in(result)
    return {f"output {n}" if arrays[1:] else "the output": each for n, each in enumerate(arrays)}


def arrays_in(result: Any) -> list[Array]:
    """The tensors and numbers of a result, with its tuples taken apart."""
    if is_array(result):
        return [to_numpy(result)]
    if isinstance(result, int | float):
        return [np.asarray(result)]
    if isinstance(result, str) or not hasattr(result, "__len__"):
        return []
    return [each for n in range(len(result)) for each in arrays_in(result[n])]


def to_numpy(tensor: Any) -> Array:
    array: Array = tensor.numpy()
    is_raw = str(tensor.dtype) == "bfloat16" and array.dtype == np.uint16  # As on TVM 0.19.
    return array.view("bfloat16") if is_raw else array
