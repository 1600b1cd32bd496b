"""The findings of a real build: what TVM's code generator says, and then nvcc."""

import re
import shutil
from collections.abc import Iterator, Sequence
from typing import Any

import tvm

from tedd.base.phrases import counted, sentence
from tedd.model.finding import Finding
from tedd.readers.kinds import kind_of
from tedd.readers.lowering import nvcc
from tedd.readers.lowering.pipelines import Attempt, attempt, is_tile_program, with_symbol
from tedd.readers.modules import callees, choose_function, functions
from tedd.readers.own_work import own_work
from tedd.readers.target import read_device
from tedd.readers.tensors import default_schedule

SECONDS = 300.0
"""For TVM's build, and for each run of nvcc."""
_LEAST_STACK_BYTES = 256
"""CUDA's own routines, such as sinf, take a little."""

# These errors stop a build only where the refusal is about them: most fail later, or silently.
_WORDS_OF = {
    "shared-memory": r"shared",
    "too-many-threads": r"threads|workgroup",
    "launch-extent": r"blockIdx|threadIdx",
    "unbound-stage": r"bind|Memory verification",
    "thread-extents": r"extent",
    "bad-split": r"zero|factor",
}
_BUILD_ALL_THE_SAME = ("cross-kernel-buffer",)


@own_work()
def with_build(
    obj: Any, target: Any, function: str | None, *, is_gpu: bool, known: Sequence[Finding]
) -> list[Finding]:
    """The `known` findings of a live object, and those of its build. `is_gpu` picks a default."""
    if any(each.code == "ill-formed" for each in known):
        return list(known)
    whole = _buildable(obj, function)
    if whole is None:
        return [*known, _unbuilt("it calls functions of a module that was not given")]
    stated = target or _own_target(whole)
    target = stated or ("cuda" if is_gpu else "llvm")
    built = attempt(whole, target, seconds=SECONDS)
    if built.obstacle:
        return [*known, _unbuilt(built.obstacle)]
    if built.refusal and not stated and any(map(is_tile_program, _primfuncs(whole))):
        reason = f"no target was given, and TVM refuses it for {target}: {built.refusal}"
        return [*known, _unbuilt(reason)]
    if built.refusal:
        return [*known, *_tvm_errors(whole, target, built.refusal, known)]
    if _is_model(whole):  # Its pipeline has scheduled the kernels that were not.
        known = [each for each in known if each.code != "unbound-stage"]
    return [*known, *_device_findings(built, _kernels(whole), known)]


def _tvm_errors(whole: Any, target: Any, first: str, known: Sequence[Finding]) -> Iterator[Finding]:
    device = read_device(target)
    for where, cause in _refused(whole, target, first):
        if not _is_explained(cause, where, known):
            message = f"{sentence(cause)} That stops TVM's build for {device and device.kind}."
            yield Finding("error", "tvm-error", message, function=where, summary="TVM refuses it")


def _is_model(whole: Any) -> bool:
    return kind_of(whole) == "module" and len(_kernels(whole)) < len(functions(whole))


def _unbuilt(reason: str) -> Finding:
    message = f"There is no verdict from code generation, since {sentence(reason)}"
    return Finding("note", "partly-checked", message)


def _buildable(obj: Any, function: str | None) -> Any:
    """A TE schedule, a PrimFunc or a module; None for a function that needs its module."""
    kind = kind_of(obj)
    if kind == "tensors":
        return _buildable(default_schedule(obj), None)
    if kind in ("te schedule", "primfunc"):
        return None if kind == "primfunc" and callees(obj) else obj
    if kind in ("relax", "relay"):
        expr = obj.astuple() if type(obj).__name__ == "TupleWrapper" else obj
        if callees(expr):
            return None
        if kind == "relax":
            return tvm.IRModule({"main": expr.with_attr("global_symbol", "main")})
        return tvm.IRModule.from_expr(expr)
    module = obj if kind == "module" else obj.mod
    names = [choose_function(module, function)] if function else list(functions(module))
    if kind == "tensorir schedule":
        names = [name for name in names if kind_of(module[name]) == "primfunc"]
    is_model = any(kind_of(module[name]) != "primfunc" for name in names)
    return module if is_model else _part(module, names)


def _part(module: Any, names: list[str]) -> Any:
    """Those PrimFuncs, as entries, and all that they call."""
    found = functions(module)
    needed = list(names)
    called: set[str] = set()
    for name in needed:
        inner = callees(found[name]) & found.keys() - {name}
        called |= inner
        needed += sorted(inner.difference(needed))
    parts = {
        name: found[name] if name in called else with_symbol(found[name], name) for name in needed
    }
    variables = {module.get_global_var(name): func for name, func in parts.items()}
    return tvm.IRModule(variables, attrs=module.attrs)


def _kernels(whole: Any) -> dict[str, Any]:
    found = functions(whole) if kind_of(whole) == "module" else {}
    return {name: func for name, func in found.items() if kind_of(func) == "primfunc"}


def _primfuncs(whole: Any) -> list[Any]:
    return [whole] if kind_of(whole) == "primfunc" else list(_kernels(whole).values())


def _own_target(whole: Any) -> Any:
    funcs = _primfuncs(whole)
    return next((f.attrs["target"] for f in funcs if f.attrs and "target" in f.attrs), None)


def _refused(whole: Any, target: Any, cause: str) -> list[tuple[str | None, str]]:
    """TVM stops at the first refusal, and names no function. So each is built alone."""
    names = list(functions(whole)) if kind_of(whole) == "module" else []
    if len(names) == 1:
        return [(names[0], cause)]
    # A model's pipeline may fuse or schedule its kernels, so alone they can fail in other ways.
    is_model = _is_model(whole)
    found: list[tuple[str | None, str]] = []
    for name in _kernels(whole):
        own = attempt(_part(whole, [name]), target, seconds=SECONDS).refusal
        if own == cause or (own and not is_model):
            found.append((name, own))
    return found or [(None, cause)]


def _is_explained(cause: str, function: str | None, known: Sequence[Finding]) -> bool:
    return any(
        each.severity == "error"
        and each.code not in _BUILD_ALL_THE_SAME
        and (None in (function, each.function) or each.function == function)
        and re.search(_WORDS_OF.get(each.code, ""), cause)
        for each in known
    )


def _device_findings(
    built: Attempt, kernels: dict[str, Any], known: Sequence[Finding]
) -> Iterator[Finding]:
    program = shutil.which("nvcc")
    for source in built.cuda:
        found = nvcc.compiled(program, source, built.arch, SECONDS) if program else None
        if found is None or found.obstacle:
            reason = (
                f"nvcc could not judge it ({found.obstacle})" if found else "nvcc is not on PATH"
            )
            message = f"TVM generates the CUDA source, but {reason}, so it was not compiled."
            yield Finding("note", "partly-checked", message)
            return
        arch = found.arch if built.arch else f"{found.arch}, since the target states no arch"
        where = _function_of(found.kernel, kernels)
        if found.refusal and not _is_explained(found.refusal, where, known):
            message = (
                f"{sentence(found.refusal)} TVM generates {found.kernel or 'the CUDA source'}, "
                f"and nvcc refuses it for {arch}."
            )
            yield Finding("error", "nvcc-error", message, function=where, summary="nvcc refuses it")
        for usage in found.usages:
            if usage.spill_stores or usage.stack_bytes >= _LEAST_STACK_BYTES:
                where = _function_of(usage.kernel, kernels)
                message = _spill(usage, arch)
                yield Finding("warning", "register-spill", message, (), where, "spills registers")


def _spill(usage: nvcc.Usage, arch: str) -> str:
    uses = f"{usage.kernel} uses {counted(usage.registers, 'register')} a thread"
    if usage.spill_stores:
        return (
            f"{uses}, and spills to local memory: {usage.spill_stores:,} bytes of stores and "
            f"{usage.spill_loads:,} of loads (nvcc, for {arch}). Give each thread a smaller tile, "
            "or unroll less."
        )
    return (
        f"{uses}, and keeps {usage.stack_bytes:,} bytes in local memory, which is as slow as "
        f"global (nvcc, for {arch}). Make its local buffers smaller, or unroll the loops that "
        "index them."
    )


def _function_of(kernel: str | None, kernels: dict[str, Any]) -> str | None:
    """TVM names a kernel after its function's symbol."""
    stem = re.sub(r"_kernel(_?\d+)?$", "", kernel or "")
    named = (n for n, f in kernels.items() if stem in (n, f.attrs and f.attrs.get("global_symbol")))
    return next(iter(kernels)) if len(kernels) == 1 and not stem else next(named, None)
