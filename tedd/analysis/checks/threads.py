"""Rules on GPU thread bindings."""

import math
import re
from collections import defaultdict
from collections.abc import Hashable, Iterator

from tedd.analysis.checks.limits import extent_limits, thread_limit
from tedd.analysis.checks.subject import Subject
from tedd.analysis.kernels import dimensions, is_subroutine
from tedd.analysis.wording import listed, size_text
from tedd.model.device import Device
from tedd.model.finding import Finding
from tedd.model.schedule import Path, Stage

_FIXED_BLOCKS = ("webgpu", "vulkan")
"""The kinds whose code states the size of a block."""
_TWO_EXTENTS = re.compile(r"domain already inferred.* the same (.+) vs (.+)")


def unbound_stages(subject: Subject) -> Iterator[Finding]:
    if not subject.on_gpu or subject.nest.cycles or subject.names_devices:
        return
    if is_subroutine(subject.schedule.program):
        return
    nest = subject.nest
    holders = {stage.inside for stage in subject.stages}
    unbound = {
        number
        for number, stage in subject.running
        if nest.innermost(number) not in nest.launch
        and number not in holders
        and _touches_device_memory(subject, stage)
    }
    assumed = "" if subject.device else " (assumed from the other stages' thread bindings)"
    function = f" in {subject.schedule.function}" if subject.schedule.function else ""
    for number in sorted(unbound):
        stage = subject.stages[number]
        if stage.lost or (stage.attach and stage.attach[0] in unbound):
            continue  # Mending the stage that it is attached to mends it.
        yield subject.finding(
            "error",
            "unbound-stage",
            [number, *nest.loops[number][:1]],
            "bound to no GPU thread",
            f"{stage.name}{function} is bound to no thread, so it would run on the host, but the "
            f"target is a GPU{assumed}. Bind its loops to blockIdx and threadIdx, inline it, or "
            "compute it at a loop of a stage that is bound.",
        )


def _touches_device_memory(subject: Subject, stage: Stage) -> bool:
    """Extern ops and calls may launch their own kernels, and host code has its stack."""
    is_opaque = stage.op == "block" and not stage.itervars
    if stage.op == "store" or (is_opaque and stage.stores):
        sources = (subject.stages[path[0]] for path in stage.inputs)
        return stage.is_output or any(source.placement == "input" for source in sources)
    return stage.op in ("compute", "tensor_compute", "block") and not is_opaque


def threads_on_cpu(subject: Subject) -> Iterator[Finding]:
    if subject.device and subject.device.kind in ("llvm", "c") and not subject.names_devices:
        for launch in subject.launches:
            tag = subject.schedule.itervar(launch.loop).thread
            yield subject.finding(
                "error",
                "threads-on-cpu",
                [launch.loop],
                f"{tag} on a CPU target",
                f"{subject.name(launch.loop)} is bound to {tag}, but the target "
                f"{subject.device.kind} has no GPU threads. Use parallel, or a GPU target.",
            )


def thread_extents(subject: Subject) -> Iterator[Finding]:
    """TE demands one extent of each thread axis object, and TensorIR of each tag in a kernel."""
    by_axis: dict[Hashable, list[Path]] = defaultdict(list)
    by_tag: dict[Hashable, list[Path]] = defaultdict(list)
    for path, loop in subject.loops():
        if loop.axis:
            by_axis[loop.axis.number].append(path)
        if (
            loop.thread
            and loop.thread not in ("vthread", "cthread")
            and path in subject.nest.launch
        ):
            by_tag[subject.nest.launch[path], loop.thread].append(path)
    reported: set[Path] = set()
    for loops in by_axis.values():
        if clash := _clash(subject, loops):
            reported.update(loops)
            yield _conflict(subject, clash, "One te.thread_axis object for")
    if not reported:
        yield from _conflict_seen_by_tvm(subject, list(by_axis.values()))
    for loops in by_tag.values():
        if not reported.intersection(loops) and (clash := _clash(subject, loops)):
            if any(subject.stages[path[0]].op == "block" for path in clash):
                yield _conflict(subject, clash, "In one kernel,")
            else:
                yield _inconsistent(subject, clash)


def _clash(subject: Subject, loops: list[Path]) -> list[Path]:
    """One loop for each extent, if the extents are sure to differ."""
    if len(loops) < 2:
        return []
    certain = [path for path in loops if subject.is_certain(path)]
    first = {subject.schedule.itervar(path).extent: path for path in reversed(certain)}
    # Two symbolic extents may be equal though written differently.
    differ = len(first) > 1 and any(isinstance(extent, int) for extent in first)
    return sorted(first.values()) if differ and None not in first else []


def _bound_loops(subject: Subject, loops: list[Path]) -> tuple[str | None, str]:
    itervars = [subject.schedule.itervar(path) for path in loops]
    return itervars[0].thread, listed(
        f"{subject.name(path)} (extent {size_text(loop.extent)})"
        for path, loop in zip(loops, itervars, strict=True)
    )


def _conflict(subject: Subject, loops: list[Path], opening: str) -> Finding:
    tag, bound = _bound_loops(subject, loops)
    return subject.finding(
        "error",
        "thread-extents",
        loops,
        f"{tag} is bound to different extents",
        f"{opening} {tag} is bound to {bound}. The extents must be equal: TVM refuses this, or "
        "launches only one of them. Split those loops by the same factor and bind the inner parts.",
    )


def _conflict_seen_by_tvm(subject: Subject, groups: list[list[Path]]) -> Iterator[Finding]:
    """Bound inference stopped at a conflict, so its message has the only true extents."""
    failure = subject.schedule.failure or ""
    found = _TWO_EXTENTS.search(failure)
    if not found:
        return
    itervar = subject.schedule.itervar
    # TVM names the axis's variable, in a spelling that varies with its printer.
    spelled = re.sub(r"\W", "_", failure)
    suspects = [
        loops
        for loops in groups
        if len(loops) > 1
        and (axis := itervar(loops[0]).axis)
        and re.sub(r"\W", "_", axis.name) in spelled
    ]
    extents = set(found.groups())
    suspects.sort(key=lambda g: -len(extents & {str(itervar(path).extent) for path in g}))
    for loops in suspects[:1]:
        tag = itervar(loops[0]).thread
        yield subject.finding(
            "error",
            "thread-extents",
            loops,
            f"{tag} is bound to extents {found[1]} and {found[2]}",
            f"One te.thread_axis object for {tag} is bound to {listed(map(subject.name, loops))}, "
            f"and TVM infers the extents {found[1]} and {found[2]}; they must be equal. Split "
            "those loops by the same factor and bind the inner parts, or give each kernel a "
            "thread axis of its own.",
        )


def _inconsistent(subject: Subject, loops: list[Path]) -> Finding:
    tag, bound = _bound_loops(subject, loops)
    return subject.finding(
        "warning",
        "thread-tag-extents",
        loops,
        f"{tag} has two extents in this kernel",
        f"In one kernel, {tag} is bound to {bound}. It lowers, but the kernel is launched with "
        "only one of them, so work is skipped or done out of bounds. Use the same extent.",
    )


def launch_shapes(subject: Subject) -> Iterator[Finding]:
    limit, origin, certain_past = thread_limit(subject.device)
    for launch in subject.launches if subject.on_gpu else ():
        block = {tag: at[0] for tag, at in launch.threads.items() if tag.startswith("threadIdx")}
        sizes = dimensions(subject.schedule, launch, "threadIdx")
        threads = math.prod(size for size in sizes if isinstance(size, int))
        if threads > limit and all(map(subject.is_certain, block.values())):
            least = "" if all(isinstance(size, int) for size in sizes) else "at least "
            parts = " × ".join(
                f"{size_text(subject.schedule.itervar(path).extent)} ({tag}, {subject.name(path)})"
                for tag, path in sorted(block.items())
            )
            yield subject.finding(
                "error" if threads > certain_past else "warning",
                "too-many-threads",
                [launch.loop[0], *block.values()],
                f"{least}{threads:,} threads in a block; the limit is {limit:,}",
                f"{subject.stages[launch.loop[0]].name} has {least}{threads:,} threads in a "
                f"block: {parts}. The limit is {limit:,}{origin}. Split "
                "those loops by smaller factors.",
            )
        elif subject.device:
            yield from _extents(subject, subject.device, launch.threads)


def _extents(subject: Subject, device: Device, threads: dict[str, list[Path]]) -> Iterator[Finding]:
    for tag, (path, *_) in threads.items():
        extent, limit = subject.schedule.itervar(path).extent, extent_limits(device).get(tag)
        if device.kind == "webgpu" and tag == "blockIdx.z":
            allowed, remedy = "keeps that axis for itself", "Bind that loop to blockIdx.x or .y."
        elif not subject.is_certain(path):
            continue
        elif device.kind in _FIXED_BLOCKS and tag.startswith("thread") and isinstance(extent, str):
            allowed, remedy = "needs a constant", "Split it by one, and bind the inner part."
        elif limit and isinstance(extent, int) and extent > limit:
            allowed = f"allows {limit:,}"
            remedy = "Split it." if tag[-1] == "x" else f"Bind it to {tag[:-1]}x, or split it."
        else:
            continue
        size = f"{extent:,}" if isinstance(extent, int) else size_text(extent)
        yield subject.finding(
            "error",
            "launch-extent",
            [path],
            f"{tag} is {size}; {device.kind} {allowed}",
            f"{subject.name(path)} gives {tag} the extent {size}, but {device.kind} {allowed}. "
            + remedy,
        )
