"""Every rule, and the findings that they give together."""

import re
from collections.abc import Callable, Iterable

from tedd.analysis.checks import loops, memory, placement, recomputation, tensorize, threads
from tedd.analysis.checks.subject import Subject
from tedd.analysis.nest import Nest
from tedd.model.device import Device
from tedd.model.finding import SEVERITIES, Finding

_RULES: tuple[Callable[[Subject], Iterable[Finding]], ...] = (
    placement.attach_cycles,
    placement.attach_targets,
    placement.inlining,
    placement.consumers_outside,
    placement.scopes,
    placement.double_buffers,
    recomputation.recomputation,
    loops.shared_reduce_axes,
    loops.splits,
    loops.symbolic_extents,
    loops.vector_guards,
    loops.nested_vectors,
    loops.nested_parallelism,
    tensorize.intrinsics,
    threads.unbound_stages,
    threads.threads_on_cpu,
    threads.thread_extents,
    threads.launch_shapes,
    memory.shared_memory,
)


def findings_of(nest: Nest, device: Device | None = None) -> tuple[Finding, ...]:
    """What is wrong with the schedule of `nest`, errors first."""
    subject = Subject(nest, device)
    found = [finding for rule in _RULES for finding in rule(subject)]
    found += _unexplained(subject, found)
    return tuple(sorted(found, key=lambda finding: SEVERITIES.index(finding.severity)))


def _unexplained(subject: Subject, found: list[Finding]) -> list[Finding]:
    schedule = subject.schedule
    # TVM's bound inference knows nothing of targets, so a target's limits do not explain it.
    by_target = ("unbound-stage", "too-many-threads", "threads-on-cpu", "launch-extent")
    explained = any(f.severity == "error" and f.code not in by_target for f in found)
    if schedule.failure and not explained:
        words = set(re.findall(r"[\w.]+", schedule.failure))
        named = [n for n, stage in subject.running if stage.name in words]
        message = f"TVM refuses this schedule: {schedule.failure}"
        return [subject.finding("error", "tvm-error", named, "TVM refuses it", message)]
    if not schedule.failure and (schedule.ranges != "exact" or schedule.classic):
        message = (
            "The snapshot lacks TVM's own bounds or sizes, so the rules that need them did not "
            "run. Check tedd.snapshot(s, ranges=True) to run them all."
        )
        return [subject.finding("note", "partly-checked", [], "", message)]
    if schedule.doubt and not explained:
        message = f"Not all sizes are known, since lowering stopped: {schedule.doubt}"
        return [subject.finding("note", "partly-checked", [], "", message)]
    if schedule.program is None and not schedule.failure:
        message = (
            "The snapshot was saved without its program, so only what its stages say was checked. "
            "Save it again from its source to have the program checked too."
        )
        return [subject.finding("note", "partly-checked", [], "", message)]
    return []
