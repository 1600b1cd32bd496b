"""Whether TVM takes each kernel: its own passes and code generator, which no rule can match.

A kernel is built alone and unoptimised, which takes about as long as to read it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tedd.analysis.kernels import is_subroutine
from tedd.base.phrases import counted
from tedd.base.progress import progress
from tedd.ir import grammar as ir
from tedd.ir.walks import descend, expressions, walk
from tedd.model.finding import Finding
from tedd.model.schedule import ScheduleData
from tedd.readers.kinds import kind_of
from tedd.readers.lowering import refused
from tedd.readers.lowering.languages import is_tilelangs
from tedd.readers.lowering.parts import buildable, own_target, part_of, primfuncs_in
from tedd.readers.lowering.pipelines import (
    Attempt,
    assumed_target,
    attempt,
    attempts,
    is_tile_program,
)
from tedd.readers.lowering.shared import with_real_sizes
from tedd.readers.own_work import own_work

_SECOND_GUESS = {
    "cuda": "metal",
    "llvm": {"kind": "llvm", "mtriple": "aarch64-linux-gnu", "mattr": ["+sve"]},
}
"""With no target, what else a program may have been written for."""


@dataclass(frozen=True)
class _Unit:
    """What is built in one piece."""

    whole: Any
    schedule: ScheduleData
    functions: frozenset[str | None]
    """Its own name, and those of all that it calls."""
    target: Any
    is_assumed: bool


@own_work()
def with_verdicts(
    obj: Any, target: Any, schedules: Sequence[ScheduleData], known: Sequence[Finding]
) -> list[Finding]:
    """The `known` findings of a live object, less those that TVM disproves, and its refusals."""
    found = list(known)
    settled = {each.function for each in known if refused.settles(each)}
    by_target: dict[str, list[_Unit]] = {}
    for unit in _units(obj, target, schedules, settled):
        if unit.whole is None:
            found.append(refused.no_verdict(refused.LACKS_MODULE))
        elif settled.isdisjoint(unit.functions):
            by_target.setdefault(str(unit.target), []).append(unit)
    for units in by_target.values():
        with progress(f"lowering {counted(len(units), 'function')}"):
            tried = attempts([unit.whole for unit in units], units[0].target, "generate")
            for unit, built in zip(units, tried, strict=True):
                if built.obstacle:  # Most are the same for every function, and are told once.
                    where = unit.schedule.function if tried.count(built) == 1 else None
                    found.append(refused.no_verdict(built.obstacle, where))
                else:
                    found = _squared(found, unit, built)
                if (
                    built.refusal is None
                    and len(unit.functions) == 1
                    and not unit.schedule.language
                ):
                    found = with_real_sizes(found, unit.whole, unit.schedule, target)
    return list(dict.fromkeys(found))


def _units(
    obj: Any, target: Any, schedules: Sequence[ScheduleData], settled: set[str | None]
) -> Iterator[_Unit]:
    module = {"module": obj, "tensorir schedule": getattr(obj, "mod", None)}.get(kind_of(obj))
    called = {name for each in schedules for name in _callees(each) - {each.function}}
    for schedule in schedules:
        name = schedule.function
        if name in settled or name in called or not _is_to_be_lowered(schedule):
            continue
        whole = part_of(module, [name]) if module and name else buildable(obj, None)
        names = [str(var.name_hint) for var in whole.functions] if module else [name]
        stated = target or (whole is not None and own_target(whole))
        assumed = "cuda" if schedule.kernels else assumed_target(schedule.program)
        yield _Unit(whole, schedule, frozenset(names), stated or assumed, not stated)


def _callees(schedule: ScheduleData) -> set[str]:
    nodes = walk(*expressions(schedule.program.body)) if schedule.program else ()
    return {each.name for each in nodes if isinstance(each, ir.Call) and each.is_function}


def _is_to_be_lowered(schedule: ScheduleData) -> bool:
    """Not if that would take minutes, if it has no code, or if a pipeline is done with it."""
    if schedule.ranges != "exact" or schedule.program is None:
        return False
    if schedule.language:  # Its snapshot has the verdict, unless that takes its module.
        return bool(_callees(schedule))
    if is_tilelangs(schedule.program):
        return False
    has_code = any(stage.placement in ("root", "at") for stage in schedule.stages)
    return has_code and all(entry.key != "calling_conv" for entry in schedule.program.attributes)


def _squared(known: list[Finding], unit: _Unit, built: Attempt) -> list[Finding]:
    own = [each for each in known if each.function in unit.functions]
    if built.refusal is None:
        disproved = [each for each in own if refused.is_disproved(each, built, unit.target)]
        return [each for each in known if each not in disproved]
    if refused.is_explained(built.refusal, None, own):
        return known
    return [*known, *_unexplained(unit, built.refusal, known)]


def _unexplained(unit: _Unit, cause: str, known: list[Finding]) -> Iterator[Finding]:
    name = unit.schedule.function
    if unit.is_assumed:
        other = _SECOND_GUESS[unit.target]
        if attempt(unit.whole, other, "generate").is_generated:
            return
        # Only a refusal by the passes is likely to hold for the target that was meant.
        lowered = (attempt(unit.whole, each, "lower") for each in (unit.target, other))
        is_tiled = any(map(is_tile_program, primfuncs_in(unit.whole)))
        if is_tiled or not all(each.refusal == cause or each.obstacle for each in lowered):
            yield refused.for_assumed_target(cause, unit.target, name)
            return
    if is_subroutine(unit.schedule.program):
        yield refused.no_verdict(f"its caller was not built, and alone it fails: {cause}", name)
    elif _may_be_midway(unit):
        reason = f"it may be part of the way through a pipeline, and a second start fails: {cause}"
        yield refused.no_verdict(reason, name)
    else:
        yield refused.refusal_error(cause, unit.target, unit.whole, unit.schedule, known)


def _may_be_midway(unit: _Unit) -> bool:
    """A pipeline first binds a target with a host, and soon takes the iterators from the blocks."""
    program, target = unit.schedule.program, own_target(unit.whole)
    blocks = (s for s, _ in descend(program.body if program else ()) if isinstance(s, ir.Block))
    return bool(target and target.host) and not any(block.iterators for block in blocks)
