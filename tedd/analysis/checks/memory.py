"""The rule on a kernel's shared memory."""

from collections.abc import Iterator

from tedd.analysis.checks.limits import Limit, shared_limit, static_limit
from tedd.analysis.checks.subject import Subject
from tedd.analysis.kernels import Launch
from tedd.analysis.wording import listed
from tedd.model.finding import Finding
from tedd.model.schedule import Path


def shared_memory(subject: Subject) -> Iterator[Finding]:
    tensor, whole = subject.schedule.tensor, shared_limit(subject.device)
    for launch in subject.launches if subject.on_gpu else ():
        sizes = {path: tensor(path).bytes or 0 for path in launch.shared}
        static = {path: n for path, n in sizes.items() if tensor(path).scope != "shared.dyn"}
        found: list[Finding] = []
        if (limit := static_limit(subject.device)) and limit.most <= whole.most:
            found += _excess(subject, launch, static, limit, is_static=subject.device is not None)
        found += _excess(subject, launch, sizes, whole, is_static=False)
        yield from sorted(found, key=lambda finding: finding.severity != "error")[:1]


def _excess(
    subject: Subject, launch: Launch, sizes: dict[Path, int], limit: Limit, *, is_static: bool
) -> Iterator[Finding]:
    total = sum(sizes.values())
    if total <= limit.most:
        return
    buffers, peak = sorted(sizes, key=lambda path: -sizes[path]), _peak(subject, sizes)
    caveat = ""
    if peak <= limit.most:
        caveat = " They may not all be in use at once, so TVM's storage reuse may make them fit."
    elif peak <= limit.certain_past:
        caveat = " Some GPUs grant more; state the architecture or the limit in the target."
    elif is_static and total <= shared_limit(subject.device).most:
        caveat = " That is for static shared memory; in the scope shared.dyn it would fit."
    yield subject.finding(
        "error" if peak > max(limit.most, limit.certain_past) else "warning",
        "shared-memory",
        [*(path[0] for path in buffers), launch.loop[0]],
        f"{total:,} bytes of shared memory; the limit is {limit.most:,}",
        f"{_need(subject, buffers, sizes)}; the limit is {limit.most:,}{limit.origin}.{caveat} "
        + _remedy(subject, buffers[0]),
    )


def _need(subject: Subject, buffers: list[Path], sizes: dict[Path, int]) -> str:
    tensors = [subject.schedule.tensor(path) for path in buffers]
    least = "at least " if any(t.at_least or t.bytes is None for t in tensors) else ""
    amount = f"{least}{sum(sizes.values()):,} bytes of shared memory"
    if len(tensors) == 1:
        return f"{tensors[0].name} needs {amount}"
    parts = (t.name if t.bytes is None else f"{t.name} ({t.bytes:,})" for t in tensors)
    return f"{listed(parts)} need {amount} before reuse"


def _peak(subject: Subject, sizes: dict[Path, int]) -> int:
    """The most bytes that are in use at once, which no storage reuse can lower."""
    first: dict[Path, int] = {}
    last: dict[Path, int] = {}
    for number, stage in subject.running:
        for n, tensor in enumerate(stage.outputs):
            if (buffer := tensor.same_buffer or (number, n)) in sizes:
                first.setdefault(buffer, number)
                readers = subject.nest.running_consumers(number)
                last[buffer] = max([last.get(buffer, 0), number, *readers])

    def in_use(now: int) -> int:
        live = [b for b in first if first[b] <= now <= last[b]]
        # The statements of one stage may use these in turn.
        brief = [sizes[b] for b in live if first[b] == last[b]]
        # TVM lets a stage that works element by element write over what it reads last.
        ending = {sizes[b] for b in live if first[b] < now == last[b]}
        starting = {sizes[b] for b in live if first[b] == now < last[b]}
        reduces = any(axis.reduces for axis in subject.stages[now].itervars)
        in_place = 0 if reduces else max(ending & starting, default=0)
        return sum(sizes[b] for b in live) - sum(brief) + max(brief, default=0) - in_place

    return max(map(in_use, first.values()), default=0)


def _remedy(subject: Subject, buffer: Path) -> str:
    stage = subject.stages[buffer[0]]
    if stage.attach is None:
        return f"Compute {stage.name} at a loop of its consumer, so that it holds only a tile."
    where = f"{stage.name} is computed at {subject.name(stage.attach)}"
    loop = shrinking_loop(subject, buffer)
    if loop is None:
        return f"{where}; use smaller tiles, or compute it at a deeper loop."
    name = subject.schedule.itervar(loop).name
    return f"{where}, outside {name}; at {name} it would shrink."


def shrinking_loop(subject: Subject, buffer: Path) -> Path | None:
    """The outermost serial loop, inside the attachment, that moves where the buffer is read."""
    nest, attach = subject.nest, subject.stages[buffer[0]].attach
    readers = nest.running_consumers(buffer[0])
    if len(readers) != 1:
        return None
    around = list(nest.outward(nest.innermost(readers[0])))
    if attach not in around:
        return None
    moving = _indexing_loops(subject, buffer)
    for loop in reversed(around[: around.index(attach)]):
        itervar = subject.schedule.itervar(loop)
        if loop in moving and not itervar.thread and itervar.extent != 1:
            return loop
    return None


def _indexing_loops(subject: Subject, tensor: Path) -> set[Path]:
    """The loops that index a tensor, or a cache of it that is read in its place."""
    found: set[Path] = set()
    while len(readers := subject.nest.consumers[tensor[0]]) == 1 and readers[0] > tensor[0]:
        reader = subject.stages[readers[0]]
        for path, access in zip(reader.inputs, reader.reads, strict=False):
            if path == tensor:
                found.update(subject.lineage.descendants((readers[0], n) for n in access.axes))
        if len(reader.inputs) > 1 or any(axis.reduces for axis in reader.itervars):
            break
        tensor = (readers[0], 0)
    return found
