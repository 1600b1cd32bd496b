"""The findings of a real build: what TVM's code generator says, and then nvcc."""

import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from tedd.base.phrases import counted, sentence
from tedd.base.progress import progress
from tedd.model.finding import Finding
from tedd.model.schedule import ScheduleData
from tedd.model.usage import Usage
from tedd.readers.kinds import kind_of
from tedd.readers.lowering import nvcc
from tedd.readers.lowering.parts import buildable, kernels_in, own_target, part_of, primfuncs_in
from tedd.readers.lowering.pipelines import (
    Attempt,
    assumed_target,
    attempt,
    attempts,
    is_tile_program,
)
from tedd.readers.lowering.refused import (
    LACKS_MODULE,
    for_assumed_target,
    is_disproved,
    is_explained,
    kind_of_target,
    no_verdict,
    refusal_error,
)
from tedd.readers.lowering.shared import with_real_sizes
from tedd.readers.lowering.targets import live_target, stated_arch
from tedd.readers.modules import functions
from tedd.readers.own_work import own_work

SECONDS = 300.0
"""For TVM's build, and for each run of nvcc."""
_LEAST_STACK_BYTES = 256
"""CUDA's own routines, such as sinf, take a little."""


@own_work()
def with_build(
    obj: Any,
    target: Any,
    function: str | None,
    schedules: Sequence[ScheduleData],
    known: Sequence[Finding],
) -> tuple[list[Finding], list[Usage]]:
    """The `known` findings of a live object with those of its build, and what its kernels use."""
    if any(each.code == "ill-formed" for each in known):
        return list(known), []
    whole = buildable(obj, function)
    if whole is None:
        return [*known, no_verdict(LACKS_MODULE)], []
    given, stated = target, target or own_target(whole)
    is_gpu = any(schedule.kernels for schedule in schedules)
    target = stated or ("cuda" if is_gpu else assumed_target(*(s.program for s in schedules)))
    if any(each.language and each.failure for each in schedules):
        return list(known), []
    assumed = next((each.lowered_for for each in schedules if each.lowered_for), None)
    if assumed and kind_of_target(target) == "cuda" and not stated_arch(live_target(target)):
        target = {"kind": "cuda", "arch": assumed}
    with progress(f"building for {kind_of_target(target)}"):
        built = attempt(whole, target, "build", SECONDS)
    if built.obstacle:
        return [*known, no_verdict(built.obstacle)], []
    if built.refusal and not stated and any(map(is_tile_program, primfuncs_in(whole))):
        return [*known, for_assumed_target(built.refusal, target)], []
    if built.refusal:
        return _with_refusals(whole, target, built.refusal, schedules, known), []
    known = [each for each in known if not is_disproved(each, built, target)]
    for schedule in (each for each in schedules if each.kernels and not each.language):
        name = schedule.function
        part = part_of(whole, [name]) if name and kind_of(whole) == "module" else whole
        known = with_real_sizes(known, part, schedule, given)
    if _is_model(whole):  # Its pipeline has scheduled the kernels that were not.
        known = [each for each in known if each.code != "unbound-stage"]
    with progress("running nvcc"):
        told = list(_from_nvcc(built, kernels_in(whole), known))
    found = [each for each in told if isinstance(each, Finding)]
    return [*known, *found], [each for each in told if isinstance(each, Usage)]


def _with_refusals(
    whole: Any, target: Any, first: str, schedules: Sequence[ScheduleData], known: Sequence[Finding]
) -> list[Finding]:
    with progress("finding the functions that TVM refuses"):
        refused = _refused(whole, target, first)
    found, by_name = list(known), {schedule.function: schedule for schedule in schedules}
    for where, cause in refused:
        if not is_explained(cause, where, known):
            schedule = by_name.get(where)
            part = part_of(whole, [where]) if where and schedule else whole
            error = refusal_error(cause, target, part, schedule, found)
            found.append(replace(error, function=where))
    return found


def _is_model(whole: Any) -> bool:
    return kind_of(whole) == "module" and len(kernels_in(whole)) < len(functions(whole))


def _refused(whole: Any, target: Any, cause: str) -> list[tuple[str | None, str]]:
    """TVM stops at the first refusal, and names no function. So each is built alone."""
    names = list(functions(whole)) if kind_of(whole) == "module" else []
    if len(names) == 1:
        return [(names[0], cause)]
    # A model's pipeline may fuse or schedule its kernels, so alone they can fail in other ways.
    is_model = _is_model(whole)
    found: list[tuple[str | None, str]] = []
    parts = {name: part_of(whole, [name]) for name in kernels_in(whole)}
    alone = attempts(list(parts.values()), target, "generate", SECONDS)
    for name, own in zip(parts, (each.refusal for each in alone), strict=True):
        if own == cause or (own and not is_model):
            found.append((name, own))
    return found or [(None, cause)]


def _from_nvcc(
    built: Attempt, kernels: dict[str, Any], known: Sequence[Finding]
) -> Iterator[Finding | Usage]:
    program = shutil.which("nvcc")
    for source in built.cuda:
        found = (
            nvcc.compiled((program, *built.flags), source, built.arch, SECONDS) if program else None
        )
        if found is None or found.obstacle:
            reason = (
                f"nvcc could not judge it ({found.obstacle})" if found else "nvcc is not on PATH"
            )
            message = f"TVM generates the CUDA source, but {reason}, so it was not compiled."
            yield Finding("note", "partly-checked", message)
            return
        arch = found.arch if built.arch else f"{found.arch}, since the target states no arch"
        where = _function_of(found.kernel, kernels)
        if found.refusal and not is_explained(found.refusal, where, known):
            message = (
                f"{sentence(found.refusal)} TVM generates {found.kernel or 'the CUDA source'}, "
                f"and nvcc refuses it for {arch}."
            )
            yield Finding("error", "nvcc-error", message, function=where, summary="nvcc refuses it")
        for usage in found.usages:
            yield usage
            if usage.spill_stores or usage.stack_bytes >= _LEAST_STACK_BYTES:
                where = _function_of(usage.kernel, kernels)
                message = _spill(usage, arch)
                yield Finding("warning", "register-spill", message, (), where, "spills registers")


def _spill(usage: Usage, arch: str) -> str:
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
