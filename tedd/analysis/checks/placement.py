"""Rules on where stages are computed: compute_at, inlining and scopes."""

import difflib
from collections.abc import Iterator

from tedd.analysis.checks.subject import Subject
from tedd.analysis.wording import listed
from tedd.model.finding import Finding
from tedd.model.schedule import Kind, Stage

_SCOPES = ("global", "shared", "local", "warp", "texture")
_SPECIAL_SCOPES = ("wmma.", "m16n8k8.", "amx.", "metal.")


def attach_cycles(subject: Subject) -> Iterator[Finding]:
    for cycle in subject.nest.cycles:
        names = [subject.stages[n].name for n in [*cycle, cycle[0]]]
        yield subject.finding(
            "error",
            "attach-cycle",
            cycle,
            "its compute_at forms a cycle",
            f"{' is computed inside '.join(names[:2])}"
            + "".join(f", which is computed inside {name}" for name in names[2:])
            + ". Attach only a producer to its consumer, and call compute_root() on the consumer.",
        )


def attach_targets(subject: Subject) -> Iterator[Finding]:
    for number, stage in subject.running:
        if stage.lost and stage.lost.foreign:
            yield subject.finding(
                "error",
                "attach-lost",
                [number],
                f"attached to {stage.lost.foreign}, which is not in this schedule",
                f"{stage.name} is computed at {stage.lost.foreign}.{stage.lost.name}, but that "
                f"stage of {stage.lost.foreign} is not in this schedule. Attach it to a stage of "
                "the same schedule that reads it.",
            )
        elif stage.lost:
            owner = [] if stage.lost.stage is None else [stage.lost.stage]
            where = "".join(f"{subject.stages[n].name}." for n in owner) + stage.lost.name
            yield subject.finding(
                "error",
                "attach-lost",
                [number, *owner],
                f"attached to {stage.lost.name}, which is no longer a loop",
                f"{stage.name} is computed at {where}, which is not one of that stage's loops: "
                "a later fuse, cache_write, rfactor or transform_layout replaced it. Call "
                "compute_at after those, with a loop that they leave.",
            )
        elif stage.attach and subject.stages[stage.attach[0]].placement == "inline":
            host = subject.stages[stage.attach[0]].name
            yield subject.finding(
                "error",
                "attach-inlined",
                [number, stage.attach],
                f"attached to {host}, which is inlined",
                f"{stage.name} is computed at {subject.name(stage.attach)}, but {host} is inlined "
                f"and has no loops. Attach it to the stage that {host} is inlined into.",
            )
        elif stage.attach and stage.is_output and subject.schedule.dialect == "te":
            yield subject.finding(
                "error",
                "attach-output",
                [number, stage.attach],
                "an output cannot be computed inside a loop",
                f"{stage.name} is an output of the schedule, so all of it must be computed, but it "
                f"is attached at {subject.name(stage.attach)}. Call compute_root() on it, or "
                "attach a cache_write of it instead.",
            )


def consumers_outside(subject: Subject) -> Iterator[Finding]:
    """TensorIR's primitives refuse this themselves, and its buffers outlive their loops."""
    if subject.schedule.dialect != "te" or subject.schedule.classic:
        return
    nest, stages = subject.nest, subject.stages
    adrift = {n for cycle in nest.cycles for n in cycle}
    for number in nest.order:
        loop = nest.attach[number]
        if stages[number].lost or (
            loop and (loop[0] in adrift or stages[loop[0]].placement == "inline")
        ):
            adrift.add(number)  # Another rule reports it.
    for number, stage in subject.running:
        loop = nest.attach[number]
        if loop is None or number in adrift:
            continue
        outside = [
            n
            for n in nest.running_consumers(number)
            if n not in adrift and loop not in nest.outward(nest.innermost(n))
        ]
        if outside:
            readers, where = listed(stages[n].name for n in outside), subject.name(loop)
            yield subject.finding(
                "error",
                "consumer-outside",
                [number, *outside, loop],
                f"read by {readers}, outside {where}",
                f"{stage.name} is computed at {where}, but is read outside that loop by {readers}. "
                f"Compute {readers} at {where} or deeper too, or move {stage.name} out to a loop "
                "around all of its readers, or to the root.",
            )


def inlining(subject: Subject) -> Iterator[Finding]:
    for number, stage in enumerate(subject.stages):
        if stage.inline_refused:
            yield subject.finding(
                "warning",
                "inline-ignored",
                [number],
                "compute_inline is ignored",
                f"{stage.name} was asked to inline, but an extern op reads it, so TVM keeps it as "
                "a stage with a buffer. Schedule it like any other stage.",
            )
        elif stage.placement == "inline" and (obstacle := _inline_obstacle(stage)):
            code, what, remedy = obstacle
            yield subject.finding(
                "error",
                code,
                [number],
                f"{what} cannot be inlined",
                f"{stage.name} is inlined, but {what} cannot be. {remedy}",
            )


def _inline_obstacle(stage: Stage) -> tuple[str, str, str] | None:
    attach = "Use compute_at on a loop of its consumer instead."
    if stage.group:
        return "inline-group", "a whole group", "Inline its stages one by one, or use compute_at."
    if "scan_init" in stage.annotation_kinds:
        return "inline-op", "the init of a scan", "Leave it where the scan puts it."
    if stage.is_output:
        return "inline-output", "an output", "Leave it at the root, and inline its producers."
    if any(itervar.reduces for itervar in stage.itervars):
        return "inline-reduction", "a reduction", attach
    if stage.op != "compute":
        return "inline-op", f"an op of the kind {stage.op}", attach
    if len(stage.outputs) > 1:
        return "inline-op", "an op with several outputs", attach
    if any(r.sources for r in stage.relations) or any(loop.thread for loop in stage.itervars):
        remedy = "Remove its splits, fuses and bindings, or do not inline it."
        return "inline-scheduled", "a stage whose loops are scheduled", remedy
    return None


def scopes(subject: Subject) -> Iterator[Finding]:
    schedule = subject.schedule
    if schedule.dialect == "te" and schedule.ranges == "exact":
        return  # This TVM, which may be a fork, has accepted every scope.
    for number, stage in subject.running:
        if not stage.scope or stage.scope.startswith(_SCOPES + _SPECIAL_SCOPES):
            continue
        meant = difflib.get_close_matches(stage.scope.lower(), _SCOPES, n=1)
        if meant or stage.scope in (schedule.failure or ""):
            yield subject.finding(
                "error",
                "bad-scope",
                [number],
                f"unknown scope {stage.scope!r}",
                f"{stage.name} has the scope {stage.scope!r}, which TVM does not know. "
                + (f"Did you mean {meant[0]!r}?" if meant else f"Use one of {', '.join(_SCOPES)}."),
            )


def double_buffers(subject: Subject) -> Iterator[Finding]:
    schedule, nest = subject.schedule, subject.nest
    if schedule.dialect != "te" or schedule.ranges != "exact":
        return
    for number, stage in subject.running:
        if "double_buffer" not in stage.annotation_kinds or stage.is_output:
            continue
        around = map(schedule.itervar, nest.outward(nest.attach[number]))
        if all(loop.thread or loop.extent == 1 or loop.kind == Kind.VECTORIZED for loop in around):
            yield subject.finding(
                "error",
                "double-buffer",
                [number],
                "double buffered, but in no loop",
                f"{stage.name} is double buffered, but no serial loop runs around it, so there is "
                "no next tile to fetch. Compute it at a loop of its consumer.",
            )
        elif "scope_unset" in stage.annotation_kinds:
            yield subject.finding(
                "error",
                "double-buffer",
                [number],
                "double buffered, but its scope is not set",
                f"{stage.name} is double buffered, but its scope is left to TVM, which then loses "
                f"track of the buffer. Call set_scope({stage.scope!r}) on it.",
            )
