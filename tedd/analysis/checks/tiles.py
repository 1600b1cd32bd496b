"""The rules for a tile program. Its language has the last word on whether it builds."""

import math
import re
from collections.abc import Iterator

from tedd.analysis.checks.limits import (
    Limit,
    extent_limits,
    shared_limit,
    static_limit,
    thread_limit,
)
from tedd.analysis.checks.subject import Subject
from tedd.analysis.tile_figures import is_shared
from tedd.analysis.wording import listed, size_text
from tedd.base.phrases import sentence
from tedd.ir import grammar as ir
from tedd.model.finding import Finding
from tedd.model.schedule import Kernel

_NAMES = {"tirx": "tirx", "tilelang": "TileLang", None: ""}


def launches(subject: Subject) -> Iterator[Finding]:
    for kernel in subject.schedule.kernels if subject.device is None or subject.device.gpu else ():
        yield from list(_threads(subject, kernel)) or _extents(subject, kernel)
        found = sorted(_shared_memory(subject, kernel), key=lambda each: each.severity != "error")
        yield from found[:1]


def _threads(subject: Subject, kernel: Kernel) -> Iterator[Finding]:
    limit, origin, certain_past = thread_limit(subject.device)
    threads = math.prod(size for size in kernel.block if isinstance(size, int))
    if threads > limit:
        lowered = f", as lowered for {kernel.lowered_for}" if kernel.lowered_for else ""
        yield subject.finding(
            "error" if threads > certain_past else "warning",
            "too-many-threads",
            kernel.stage,
            f"{threads:,} threads in a block; the limit is {limit:,}",
            f"The kernel has {threads:,} threads in a block{lowered}. The limit is {limit:,}"
            f"{origin}. Launch fewer threads, and give each more of the tile.",
        )


def _extents(subject: Subject, kernel: Kernel) -> Iterator[Finding]:
    tags = (f"{level}.{axis}" for level in ("blockIdx", "threadIdx") for axis in "xyz")
    limits = extent_limits(subject.device)
    for tag, extent in zip(tags, (*kernel.grid, *kernel.block), strict=True):
        if subject.device and isinstance(extent, int) and extent > limits.get(tag, extent):
            allowed = f"{subject.device.kind} allows {limits[tag]:,}"
            message = f"The kernel gives {tag} the extent {extent:,}, but {allowed}. Put it first."
            summary = f"{tag} is {size_text(extent)}; {allowed}"
            yield subject.finding("error", "launch-extent", kernel.stage, summary, message)


def _shared_memory(subject: Subject, kernel: Kernel) -> Iterator[Finding]:
    end = min(
        (k.stage[0] for k in subject.schedule.kernels if k.stage > kernel.stage), default=None
    )
    written = (t for stage in subject.stages[kernel.stage[0] : end] for t in stage.outputs)
    tensors = {t.name: t for t in written if is_shared(t.scope) and t.bytes}
    static = kernel.static_bytes
    if static is None:
        static = sum(t.bytes or 0 for t in tensors.values() if t.scope != "shared.dyn")
    whole = shared_limit(subject.device)
    limits: list[tuple[int, Limit | None]] = [
        (static, static_limit(subject.device)),
        (kernel.shared_bytes or 0, whole),
    ]
    for size, limit in limits:
        if limit is None or size <= limit.most:
            continue
        # tirx reuses no storage, so what it states is the least that it takes.
        is_known = bool(kernel.lowered_for) or subject.schedule.language == "tirx"
        remedy = "Use smaller tiles, or fewer pipeline stages."
        if not is_known:
            remedy = "That is as written, and lowering may make them fit by reusing storage."
        elif size <= limit.certain_past:
            remedy = "Some GPUs grant more; state the architecture or the limit in the target."
        elif (kernel.shared_bytes or 0) <= whole.most:
            remedy = "That is for static shared memory; in the scope shared.dyn it would fit."
        largest = sorted(tensors.values(), key=lambda each: -(each.bytes or 0))
        parts = f": {listed(f'{t.name} ({t.bytes:,})' for t in largest)}" if largest else ""
        if kernel.lowered_for and sum(t.bytes or 0 for t in largest) > (kernel.shared_bytes or 0):
            parts += ", of which some take turns in one place"
        yield subject.finding(
            "error" if is_known and size > limit.certain_past else "warning",
            "shared-memory",
            kernel.stage,
            f"{size:,} bytes of shared memory; the limit is {limit.most:,}",
            f"The kernel needs {size:,} bytes of shared memory{parts}. The limit is "
            f"{limit.most:,}{limit.origin}. {remedy}",
        )


def verdict(subject: Subject) -> Iterator[Finding]:
    """What the language's own pipeline said, and where that is not the whole answer."""
    schedule, device = subject.schedule, subject.device
    language, target = _NAMES[schedule.language], schedule.lowered_for
    if schedule.failure:
        message = f"{language} refuses it for {target}: {sentence(schedule.failure)}"
        at = _named_in(subject, schedule.failure)
        yield subject.finding("error", "tvm-error", at, f"{language} refuses it", message)
    elif schedule.doubt:
        message = f"There is no verdict from {language}, since {sentence(schedule.doubt)}"
        yield subject.finding("note", "partly-checked", [], "", message)
    if target and device and not _is_for(target, device.kind, device.arch):
        message = (
            f"The snapshot has the figures and the verdict for {target}. For this target, check "
            "the function itself, or a snapshot taken with that target."
        )
        yield subject.finding("note", "partly-checked", [], "", message)


def _is_for(target: str, kind: str, arch: str | None) -> bool:
    """With no architecture, TVM fills in sm_50."""
    is_open = kind == "cuda" and arch in (None, "sm_50")
    return target in (kind, arch) or (is_open and target.startswith("sm_"))


def _named_in(subject: Subject, cause: str) -> list[int]:
    """The operations whose verb and tiles all stand in the language's words."""
    words = set(re.findall(r"\w+", cause))
    return [
        number
        for number, op in subject.tile_ops.items()
        if words >= {op.name, *(arg.buffer.name for arg in op.args if isinstance(arg, ir.Region))}
    ]
