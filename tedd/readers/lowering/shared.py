"""Shared memory as TVM really allocates it: after its reuse of storage, and with its scratch space.

The rule has only the sizes before that, so where they are near a limit, TVM is asked.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tedd.analysis.checks.limits import Limit, shared_limit, static_limit
from tedd.model.device import Device
from tedd.model.finding import Finding, Severity
from tedd.model.schedule import ScheduleData, stage_id
from tedd.readers.lowering.parts import own_target
from tedd.readers.lowering.pipelines import attempt
from tedd.readers.target import read_device

_MOST_SCRATCH = 16_384
"""Bytes: a reduction of two values of 64 bits across 1,024 threads."""


def with_real_sizes(
    known: Sequence[Finding], whole: Any, schedule: ScheduleData, target: Any
) -> list[Finding]:
    """`known`, with the shared memory findings of `schedule` as its build bears them out.

    `target` is the one that was given, or None.
    """
    own = [f for f in known if f.code == "shared-memory" and f.function == schedule.function]
    device = read_device(target)
    least = (static_limit(device) or shared_limit(device)).most - _MOST_SCRATCH
    is_near = any(k.at_least and (k.shared_bytes or 0) > least for k in schedule.kernels)
    if not (own or is_near) or not (device is None or device.gpu) or own_target(whole):
        return list(known)
    sizes = attempt(whole, target or "cuda", "lower").shared
    if sizes is None:
        return list(known)
    others = [each for each in known if each not in own]
    over = [found for size in sizes if (found := _excess(*size, device))]
    if over and len(over) == len(own) and len({severity for severity, _, _ in over}) == 1:
        severity, size, _ = over[0]
        told = f" In the end, TVM allocates {size:,} bytes." if len(over) == 1 else ""
        return [*others, *(_settled(each, severity, told) for each in own)]
    if over and own:
        return list(known)  # There is no telling which kernel is which.
    ids = (stage_id(schedule.kernels[0].stage[0]),) if len(schedule.kernels) == 1 else ()
    return [*others, *(_unforeseen(*each, ids, schedule.function) for each in over)]


def _excess(static: int, dynamic: int, device: Device | None) -> tuple[Severity, int, Limit] | None:
    used = [(static, static_limit(device)), (static + dynamic, shared_limit(device))]
    passed = [(size, limit) for size, limit in used if limit and size > limit.most]
    sure = [(size, limit) for size, limit in passed if size > limit.certain_past]
    if sure:
        return "error", *sure[0]
    return ("warning", *passed[0]) if passed else None


def _settled(finding: Finding, severity: Severity, told: str) -> Finding:
    if severity == finding.severity:
        return finding
    return replace(finding, severity=severity, message=finding.message + told)


def _unforeseen(
    severity: Severity, size: int, limit: Limit, ids: tuple[str, ...], function: str | None
) -> Finding:
    summary = f"{size:,} bytes of shared memory; the limit is {limit.most:,}"
    message = (
        f"With what lowering adds to its buffers, a kernel has {summary}{limit.origin}. Use "
        "smaller tiles."
    )
    return Finding(severity, "shared-memory", message, ids, function, summary)
