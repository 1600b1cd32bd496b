"""Building anything as TVM does by default, in a child process."""

import functools
import os
import re
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import tvm

from tedd.base.child import SECONDS, Crash, in_child
from tedd.base.phrases import sentence
from tedd.readers.failure import Refusal, cause_of, refusals
from tedd.readers.kinds import kind_of
from tedd.readers.own_work import own_work
from tedd.readers.versions import register_function, tir

_OPTION = re.compile(r"(?<!\S)--?([\w-]+)(?:[= ]+([^\s-]\S*))?")
_LISTS = ("keys", "libs", "mattr")
_BACK_END = re.compile(r"target\.build\.(\w+)")
_SHAPE_CHECK = "vm.builtin.check_tensor_info"
"""What VMShapeLower calls, at the end of every pipeline."""
_LOCATION = re.compile(r" Error in pass: .*")
_LAST_WORDS = re.compile(r"^(?:\s*what\(\):|LLVM ERROR:)(.*)", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Attempt:
    """How a build went."""

    refusal: str | None = None
    """Why the program cannot be built."""
    obstacle: str | None = None
    """Why there is no verdict, which is no fault of the program."""
    cuda: tuple[str, ...] = ()
    """The CUDA source of each device module."""
    arch: str | None = None
    """The architecture that the target or the function states."""


def attempt(
    obj: Any, target: Any, *, lower_only: bool = False, seconds: float = SECONDS
) -> Attempt:
    """Build a TE schedule, a PrimFunc, or a module. `lower_only` stops before code generation."""
    options = dict(tvm.transform.PassContext.current().config)

    def work() -> Attempt:
        # Folding a constant runs a kernel. TVM has a pool of workers for each thread, and those
        # of this thread are not in the child, which would wait for them for ever.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(_attempt, obj, target, options, lower_only).result()

    found = in_child(work, seconds)
    if not isinstance(found, Crash):
        return found
    return Attempt(obstacle=crash_text(found)) if found.stopped else Attempt(crash_text(found))


def crash_text(crash: Crash) -> str:
    if crash.stopped:
        return f"TVM did not finish ({crash.cause})"
    words = _LAST_WORDS.search(crash.log)
    crashed = f"TVM crashes the process ({crash.cause})"
    return f"{sentence(cause_of(ValueError(words[1])))} Then {crashed}" if words else crashed


class _LoweredError(Exception):
    """Raised in place of code generation."""


@own_work()
def _attempt(obj: Any, described: Any, options: dict[str, Any], lower_only: bool) -> Attempt:
    try:
        target = _target(described)
    except Refusal as refusal:
        return Attempt(obstacle=f"this TVM does not take the target: {refusal}")
    os.environ["TOPHUB_LOCATION"] = "NONE"  # Else Relay downloads tuning logs.
    sources = _capture_cuda()
    if lower_only:
        for kind in ("llvm", "c", str(target.kind.name)):
            register_function(f"target.build.{kind}", _stop)
    refused: list[str] = []
    for build in _builds(obj, target):
        try:
            with tvm.transform.PassContext(opt_level=3, config=options), refusals():
                build()
        except Refusal as refusal:
            if _LoweredError.__name__ in str(refusal):
                return Attempt()
            if lacking := _lacking(str(refusal.__cause__)):
                return Attempt(obstacle=f"this TVM was built without the {lacking} back end")
            refused.append(_LOCATION.sub("", str(refusal)))
        else:
            return Attempt(cuda=tuple(sources), arch=_stated_arch(described))
    return Attempt(refused[0])


def _stop(*_: Any) -> None:
    raise _LoweredError(_LoweredError.__name__)


def _lacking(message: str) -> str | None:
    named = _BACK_END.search(message)
    return named[1] if named and tvm.get_global_func(named[0], True) is None else None


def _capture_cuda() -> list[str]:
    """Where TVM has CUDA, it would call nvcc itself, and keep its report."""
    sources: list[str] = []
    users = tvm.get_global_func("tvm_callback_cuda_postproc", True)

    def keep(code: str, target: Any) -> str:
        sources.append(str(users(code, target) if users else code))
        return sources[-1]

    register_function("tvm_callback_cuda_postproc", keep)
    register_function("tvm_callback_cuda_compile", lambda *_: bytearray(b"// Never loaded."))
    return sources


def _configuration(described: Any) -> Any:
    """Today's TVM takes no options in a string, which tedd does."""
    if not isinstance(described, str) or described.lstrip().startswith("{"):
        return dict(described) if isinstance(described, Mapping) else described
    kind, _, options = described.strip().partition(" ")
    found: dict[str, Any] = {"tag" if "/" in kind else "kind": kind}
    for name, value in _OPTION.findall(options):
        is_number = value.isdecimal()
        found[name] = value.split(",") if name in _LISTS else int(value) if is_number else value
        found[name] = True if value == "" else found[name]
    return found if options else kind


def _target(described: Any) -> Any:
    configuration = _configuration(described)
    with refusals():
        target = tvm.target.Target(configuration)
    is_cpu = target.kind.name in ("llvm", "c")
    host = "llvm" if tvm.get_global_func("target.build.llvm", True) else "c"
    return target if is_cpu or target.host else target.with_host(tvm.target.Target(host))


def _stated_arch(described: Any) -> str | None:
    """With none, TVM fills in one that today's nvcc has dropped."""
    arch = dict(_target(described).attrs).get("arch")
    return None if arch is None or str(arch) == "sm_50" else str(arch)


def _builds(obj: Any, target: Any) -> list[Callable[[], Any]]:
    """Each of TVM's ways to build it, the likeliest first."""
    if kind_of(obj) == "te schedule":
        from tedd.readers.lowering.te_arguments import arguments_of

        arguments = arguments_of(obj)
        return [lambda: tvm.build(obj, arguments, target)]
    module = tvm.IRModule({"main": with_symbol(obj, "main")}) if kind_of(obj) == "primfunc" else obj
    parts = [func for _, func in module.functions.items()]
    kinds = {kind_of(func) for func in parts if hasattr(func, "body")}
    if "relay" in kinds:
        from tvm import relay

        # The virtual machine also takes the dynamic shapes and recursion that a graph cannot.
        return [lambda: relay.build(module, target), lambda: relay.vm.compile(module, target)]
    if "relax" in kinds:
        from tvm import relax

        if any(_is_for_the_vm(func) for func in parts if isinstance(func, relax.Function)):
            return [lambda: relax.build(module, target, None, None)]  # No params, and no pipeline.
        builds = [lambda: relax.build(module, target)]
        if hasattr(relax, "get_default_pipeline") and "gpu" in map(str, target.keys):
            pipeline = relax.get_default_pipeline
            builds.insert(0, lambda: relax.build(module, target, relax_pipeline=pipeline(target)))
        return builds
    if not hasattr(tvm, "tirx"):
        return [lambda: tvm.build(module, target=target)]
    names = ("tirx", "default") if all(map(is_tile_program, parts)) else ("default",)
    return [functools.partial(tir.build, module, target, name) for name in names]


def _is_for_the_vm(func: Any) -> bool:
    """Whether a Relax function has been through a whole pipeline, which cannot run twice."""
    from tvm import relax

    nodes: list[Any] = []
    relax.analysis.post_order_visit(func, nodes.append)
    return any(
        isinstance(each, relax.ExternFunc) and each.global_symbol == _SHAPE_CHECK for each in nodes
    )


def is_tile_program(func: Any) -> bool:
    """It is TIRx, which has a pipeline of its own, and whose loops do not show its device."""
    return hasattr(tvm, "tirx") and not (func.attrs and func.attrs.get("s_tir"))


def with_symbol(func: Any, name: str) -> Any:
    """TVM generates no entry for a function that has no symbol."""
    is_public = func.attrs and "global_symbol" in func.attrs
    return func if is_public else func.with_attr("global_symbol", name)
