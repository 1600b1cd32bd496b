"""A tile program put through its own language's pipeline, in a child, and what that shows.

One build gives the verdict, the figures, the layouts and the program that is run for wrong results.
"""

import functools
import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import tvm

from tedd.analysis.tile_figures import TileLowering, with_lowering
from tedd.base.child import Crash, in_child
from tedd.base.progress import progress
from tedd.ir import grammar as ir
from tedd.ir.walks import OPERATION_MARK
from tedd.model.schedule import ScheduleData
from tedd.readers.failure import Refusal, cause_of, refusals
from tedd.readers.lowering.languages import build_tiles
from tedd.readers.lowering.layouts import inferred_layouts
from tedd.readers.lowering.passes import TOO_DEEP, is_tractable, run
from tedd.readers.lowering.pipelines import capture_cuda, crash_text, with_symbol
from tedd.readers.lowering.targets import has_generator, live_target, stated_arch
from tedd.readers.modules import callees
from tedd.readers.target import aim
from tedd.readers.tir.live import address
from tedd.readers.tir.statements import lift_function
from tedd.readers.versions import find_pass, tir, with_replaced

_SECONDS = 300.0
_ARCHS = ("sm_80", "sm_90a", "sm_100a")
"""Where none is stated, a program is lowered for the first of these that takes it."""
_KERNEL_LAUNCH = 2
_DISPATCH = re.compile(r"dispatch failed: op=tirx\.tile\.(\w+)")
_VARIANT = re.compile(r"^\| (\S+) \(prio=\d+\) *\| (.*?) *\|$", re.MULTILINE)
_CALL = re.compile(r"^\| +\| +T\.\w+\.(\w+\(.*?) *\|$", re.MULTILINE)
_REASON = re.compile(r"(?:rejected: \w+|exception|declined) — ")
_UNDEFINED = re.compile(r"Invalid use of undefined variable \w+")


@dataclass(frozen=True)
class _Source:
    """A live function and a target, as a key. It holds the function, and so keeps its address."""

    key: tuple[int, str, str]
    func: Any
    target: Any
    options: dict[str, Any]

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Source) and self.key == other.key


def with_tile_facts(schedule: ScheduleData, func: Any) -> ScheduleData:
    """The snapshot of `func`, a tile program, with the figures and the verdict of its lowering."""
    found = _lowering(schedule, func)
    return (
        replace(schedule, doubt=found) if isinstance(found, str) else with_lowering(schedule, found)
    )


def lowered_tiles(schedule: ScheduleData, func: Any) -> ir.Function | str:
    """Its kernels with every barrier that they will have; or why there are none."""
    found = _lowering(schedule, func)
    return found if isinstance(found, str) else found.program or str(found.refusal)


def _lowering(schedule: ScheduleData, func: Any) -> TileLowering | str:
    """Or why there is no verdict."""
    program, language = schedule.program, schedule.language
    assert program and language
    own = func.attrs["target"] if func.attrs and "target" in func.attrs else None
    if language == "tilelang" and own is not None and own.host:
        return "it is part of the way through TileLang's pipeline"
    if callees(func):
        return "it calls other functions of its module"
    if not is_tractable(program):
        return TOO_DEEP
    target = own or aim() or tvm.target.Target.current(allow_none=True)
    options = dict(tvm.transform.PassContext.current().config)
    source = _Source((address(func), str(target), str(options)), func, target, options)
    return _remembered(source, language)


@functools.lru_cache(maxsize=32)
def _remembered(source: _Source, language: ir.TileLanguage) -> TileLowering | str:
    """A picture, a check and a diff of one kernel each ask, and TileLang takes seconds."""
    with progress(f"lowering with {language}"):
        found = in_child(lambda: _for_any_arch(source, language), _SECONDS)
    if isinstance(found, Crash):
        text = crash_text(found)
        found = text if found.stopped else TileLowering("the target", refusal=text)
    if source.target is None and isinstance(found, TileLowering) and found.refusal:
        return f"no target was given, and it is refused for cuda: {found.refusal}"
    return found


def _for_any_arch(source: _Source, language: ir.TileLanguage) -> TileLowering | str:
    try:
        targets = [target := live_target(source.target or "cuda", optimises=False)]
        if target.kind.name == "cuda" and not stated_arch(target):
            stated = {str(key): value for key, value in target.export().items()}
            targets = [live_target(stated | {"arch": arch}, optimises=False) for arch in _ARCHS]
    except Refusal as refusal:
        return f"this TVM does not take the target: {refusal}"
    kind = str(target.kind.name)
    if language == "tirx" and not has_generator(kind):
        return f"this TVM was built without the {kind} back end"
    capture_cuda()
    tried = []
    for each in targets:
        tried.append(_built(source, language, each))
        if not tried[-1].refusal:
            return tried[-1]
    return tried[0]


def _built(source: _Source, language: ir.TileLanguage, target: Any) -> TileLowering:
    name = str(stated_arch(target) or target.kind.name)
    module = tvm.IRModule({"main": with_symbol(source.func, "main")})
    seen: dict[str, Any] = {}
    try:
        options = source.options
        with refusals(), tvm.transform.PassContext(3, config=options, instruments=[_watch(seen)]):
            build_tiles(module, language, target)
    except Refusal as refusal:
        return TileLowering(name, refusal=_cause(refusal))
    kernels = _kernels(seen.get("tirx.MakePackedAPI") or seen.get("tl.LowerDeviceKernelLaunch"))
    if language == "tirx":
        return TileLowering(name, kernels, _marked_and_lowered(module, target))
    inferred = seen["tl.LayoutInference"].functions.values()
    parameters = lift_function(source.func).program.parameters
    program = ir.Function(parameters, tuple(ir.Scope(each.body) for each in kernels))
    found = tuple(layout for func in inferred for layout in inferred_layouts(func))
    return TileLowering(name, kernels, program, found)


def _watch(seen: dict[str, Any]) -> Any:
    """An instrument that keeps the module after each pass, by the name of the pass."""

    class Watch:
        def run_after_pass(self, module: Any, info: Any) -> None:
            seen[str(info.name)] = tvm.IRModule(dict(module.functions.items()))

    return tvm.instrument.pass_instrument(Watch)()


def _kernels(module: Any) -> tuple[ir.Function, ...]:
    """In the order of their launches, by which they are numbered."""
    found = {
        str(var.name_hint): func
        for var, func in (module.functions.items() if module else ())
        if func.attrs and int(func.attrs.get("calling_conv", 0)) == _KERNEL_LAUNCH
    }
    names = sorted(found, key=lambda name: (len(name), name))
    return tuple(lift_function(found[name]).program for name in names)


def _marked_and_lowered(module: Any, target: Any) -> ir.Function:
    """tirx adds no barrier after this pass. Each operation's code is marked with its number."""
    numbers: Callable[[], int] = itertools.count().__next__

    def mark(op: Any) -> Any:
        return tir.AttrStmt(0, OPERATION_MARK, numbers(), op)

    func = module["main"]
    module = tvm.IRModule(
        {"main": func.with_body(with_replaced(func.body, "TilePrimitiveCall", mark))}
    )
    with target:
        module = run([find_pass("BindTarget", target), find_pass("LowerTIRx")], module)
    return lift_function(module["main"]).program


def _cause(refusal: Refusal) -> str:
    """Where no implementation of an operation fits, tirx prints a table of them all."""
    text = str(refusal.__cause__)
    failed, call = _DISPATCH.search(text), _CALL.search(text)
    if not failed:
        return str(refusal)
    variants = _VARIANT.findall(text)
    # One that passed its tests and then failed is the one that was meant.
    meant = [each for each in variants if not each[1].startswith("rejected")] or variants
    reasons = [f"{name}: {cause_of(ValueError(_REASON.sub('', why)))}" for name, why in meant]
    if undefined := _UNDEFINED.search(text):
        reasons = [f"TVM's own code for it is ill-formed: {undefined[0]}"]
    told = " | ".join(reasons) or text[failed.end() :].partition("\n")[2].partition("\n")[0]
    return f"no implementation fits {call[1] if call else failed[1]}: {told}"
