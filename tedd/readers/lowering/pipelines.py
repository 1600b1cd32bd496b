"""Building anything as TVM does by default, in a child process."""

import functools
import os
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, Literal

import tvm

from tedd.analysis.nest import is_virtual
from tedd.base.child import SECONDS, Crash, yielded_in_child
from tedd.base.phrases import sentence
from tedd.ir import grammar as ir
from tedd.ir.lengths import byte_count, constant
from tedd.ir.tiles import language_of
from tedd.ir.walks import descend
from tedd.readers.failure import Refusal, cause_of, refusals
from tedd.readers.kinds import kind_of
from tedd.readers.lowering.languages import build_tiles, tilelang_flags
from tedd.readers.lowering.targets import has_generator, live_target, stated_arch
from tedd.readers.own_work import own_work
from tedd.readers.tir.statements import lift_function
from tedd.readers.versions import register_function, s_tir, tir

Depth = Literal["lower", "generate", "build"]
"""TVM's passes alone; its code generator too, where that runs no other program; or all of it."""

_NEED_TOOLS = ("rocm", "nvptx", "hexagon")
"""Their generators call on a vendor's linker or libraries."""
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
    is_generated: bool = False
    """It went through the code generator, and not only through the passes."""
    cuda: tuple[str, ...] = ()
    """The CUDA source of each device module."""
    flags: tuple[str, ...] = ()
    """What nvcc needs for them."""
    arch: str | None = None
    """The architecture that the target or the function states."""
    shared: tuple[tuple[int, int], ...] | None = None
    """At the depth "lower", each kernel's static and dynamic shared bytes, if all are constant."""


def attempt(obj: Any, target: Any, depth: Depth, seconds: float = SECONDS) -> Attempt:
    """Build a TE schedule, a PrimFunc, or a module."""
    return attempts([obj], target, depth, seconds)[0]


def attempts(
    objs: Sequence[Any], target: Any, depth: Depth, seconds: float = SECONDS
) -> list[Attempt]:
    """Build each, within `seconds`. They share a child, for as long as it lives."""
    found = _in_children([functools.partial(_builds, obj) for obj in objs], target, depth, seconds)
    if not any(each.refusal for each in found):
        return found
    # What is said of the simplest kernel too is about this installation, not about the program.
    always = _in_children([_simplest_builds], target, depth, seconds)[0].refusal
    unable = Attempt(obstacle=f"this TVM builds nothing for the target: {always}")
    return [unable if always and each.refusal == always else each for each in found]


def refusal_of(make: Callable[[], Any], target: Any) -> str | None:
    """Why TVM generates no code for what `make` gives, which runs in the child too."""
    return _in_children([lambda live: _builds(make(), live)], target, "generate", SECONDS)[
        0
    ].refusal


_Build = Callable[[], Any]
_Ways = Callable[[Any], list[_Build]]
"""Given a target, each of TVM's ways to build one thing, the likeliest first."""


def _in_children(jobs: list[_Ways], target: Any, depth: Depth, seconds: float) -> list[Attempt]:
    options = dict(tvm.transform.PassContext.current().config)
    found: list[Attempt] = []
    while left := jobs[len(found) :]:
        done = yielded_in_child(functools.partial(_each, left, target, depth, options), seconds)
        found += done.results
        if done.crash and len(found) < len(jobs):
            text = crash_text(done.crash)
            found.append(Attempt(obstacle=text) if done.crash.stopped else Attempt(text))
    return found


def crash_text(crash: Crash) -> str:
    if crash.stopped:
        return f"TVM did not finish ({crash.cause})"
    words = _LAST_WORDS.search(crash.log)
    crashed = f"TVM crashes the process ({crash.cause})"
    return f"{sentence(cause_of(ValueError(words[1])))} Then {crashed}" if words else crashed


class _LoweredError(Exception):
    """Raised in place of code generation."""


def _each(
    jobs: list[_Ways], described: Any, depth: Depth, options: dict[str, Any]
) -> Iterator[Attempt]:
    try:
        target = live_target(described, optimises=depth == "build")
    except Refusal as refusal:
        yield from [Attempt(obstacle=f"this TVM does not take the target: {refusal}")] * len(jobs)
        return
    os.environ["TOPHUB_LOCATION"] = "NONE"  # Else Relay downloads tuning logs.
    sources, kind = capture_cuda(), str(target.kind.name)
    lowered: list[Any] = []
    is_at_hand = kind not in _NEED_TOOLS and has_generator(kind)
    if depth == "lower" or (depth == "generate" and not is_at_hand):
        for each in ("llvm", "c", kind):
            register_function(f"target.build.{each}", functools.partial(_stop, lowered))
    # Folding a constant runs a kernel. TVM has a pool of workers for each thread, and those of
    # this thread are not in the child, which would wait for them for ever.
    with ThreadPoolExecutor(1) as thread:
        for ways in jobs:
            sources.clear()
            lowered.clear()
            found = thread.submit(_attempt, ways, target, options).result()
            shared = _shared_bytes(lowered[0]) if depth == "lower" and lowered else None
            yield replace(
                found, cuda=found.cuda or tuple(sources), arch=stated_arch(target), shared=shared
            )


@own_work()
def _attempt(ways: _Ways, target: Any, options: dict[str, Any]) -> Attempt:
    try:
        builds = ways(target)
    except Refusal as refusal:
        return Attempt(str(refusal))
    refused: list[str] = []
    for build in builds:
        try:
            with tvm.transform.PassContext(opt_level=3, config=options), refusals():
                made = build()
        except Refusal as refusal:
            if _LoweredError.__name__ in str(refusal):
                return Attempt()
            if (named := _BACK_END.search(str(refusal.__cause__))) and not has_generator(named[1]):
                return Attempt(obstacle=f"this TVM was built without the {named[1]} back end")
            refused.append(_LOCATION.sub("", str(refusal)))
        else:
            if isinstance(made, str) and target.kind.name == "cuda":
                return Attempt(is_generated=True, cuda=(made,), flags=tilelang_flags())
            return Attempt(is_generated=True)
    return Attempt(refused[0])


def _stop(lowered: list[Any], module: Any, *_: Any) -> None:
    """TVM comes to the device's code first."""
    lowered.append(tvm.IRModule(dict(module.functions.items())))
    raise _LoweredError(_LoweredError.__name__)


def _shared_bytes(module: Any) -> tuple[tuple[int, int], ...] | None:
    found = []
    for _, func in module.functions.items():
        totals = {"shared": 0, "shared.dyn": 0}
        for stmt, _ in descend(lift_function(func).program.body):
            if isinstance(stmt, ir.Allocate) and stmt.buffer.scope in totals:
                size = constant(byte_count(stmt.buffer.dtype, stmt.buffer.shape))
                if size is None:
                    return None
                totals[stmt.buffer.scope] += size
        found.append((totals["shared"], totals["shared.dyn"]))
    return tuple(found)


def capture_cuda() -> list[str]:
    """Where TVM has CUDA, it would call nvcc itself, and keep its report."""
    sources: list[str] = []
    users = tvm.get_global_func("tvm_callback_cuda_postproc", True)

    def keep(code: str, target: Any) -> str:
        sources.append(str(users(code, target) if users else code))
        return sources[-1]

    register_function("tvm_callback_cuda_postproc", keep)
    register_function("tvm_callback_cuda_compile", lambda *_: bytearray(b"// Never loaded."))
    return sources


def _simplest_builds(target: Any) -> list[_Build]:
    from tvm import te

    filled = te.compute((2,), lambda i: i, name="filled")
    schedule = s_tir.Schedule(te.create_prim_func([filled]))
    if "gpu" in map(str, target.keys):
        block = (getattr(schedule, "get_sblock", None) or schedule.get_block)("filled")
        schedule.bind(schedule.get_loops(block)[0], "threadIdx.x")
    return _builds(schedule.mod["main"], target)


def _builds(obj: Any, target: Any) -> list[_Build]:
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

        if any(is_for_the_vm(func) for func in parts if isinstance(func, relax.Function)):
            return [lambda: relax.build(module, target, None, None)]  # No params, and no pipeline.
        builds = [lambda: relax.build(module, target)]
        if hasattr(relax, "get_default_pipeline") and "gpu" in map(str, target.keys):
            pipeline = relax.get_default_pipeline
            builds.insert(0, lambda: relax.build(module, target, relax_pipeline=pipeline(target)))
        return builds
    if not hasattr(tvm, "tirx"):
        return [lambda: tvm.build(module, target=target)]
    is_tiled = all(map(is_tile_program, parts))
    stated = (language_of(lift_function(func).program) for func in parts if is_tiled)
    if language := next(filter(None, stated), None):
        return [functools.partial(build_tiles, module, language, target)]
    names = ("tirx", "default") if is_tiled else ("default",)
    return [functools.partial(tir.build, module, target, name) for name in names]


def is_for_the_vm(func: Any) -> bool:
    """Whether a Relax function has been through a whole pipeline, which cannot run twice."""
    from tvm import relax

    nodes: list[Any] = []
    relax.analysis.post_order_visit(func, nodes.append)
    return any(
        isinstance(each, relax.ExternFunc) and each.global_symbol == _SHAPE_CHECK for each in nodes
    )


def assumed_target(*programs: ir.Function | None) -> str:
    """What is built for when nothing says."""
    statements = (s for program in programs if program for s, _ in descend(program.body))
    threads = (stmt.thread for stmt in statements if isinstance(stmt, ir.For))
    return "cuda" if any(thread and not is_virtual(thread) for thread in threads) else "llvm"


def is_tile_program(func: Any) -> bool:
    """It is TIRx, which has a pipeline of its own, and whose loops do not show its device."""
    return hasattr(tvm, "tirx") and not (func.attrs and func.attrs.get("s_tir"))


def with_symbol(func: Any, name: str) -> Any:
    """TVM generates no entry for a function that has no symbol."""
    is_public = func.attrs and "global_symbol" in func.attrs
    return func if is_public else func.with_attr("global_symbol", name)
