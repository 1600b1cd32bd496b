"""Rules on the buffers that GPU kernels allocate, and the dtypes that they use."""

from collections import Counter
from collections.abc import Iterator

from tedd.analysis.checks.code import StageCode
from tedd.analysis.checks.subject import Subject
from tedd.analysis.kernels import buffer_users
from tedd.analysis.wording import listed
from tedd.ir import grammar as ir
from tedd.ir.walks import descend, walk
from tedd.model.finding import Finding
from tedd.model.schedule import Path, Tensor

_MISSING_DTYPES = {"metal": ("float64",), "webgpu": ("float64", "int64", "uint64")}


def kernel_buffers(subject: Subject) -> Iterator[Finding]:
    if not subject.on_gpu or not subject.launches or subject.nest.cycles:
        return
    nest = subject.nest
    placed = {} if subject.schedule.dialect == "te" else _placements(subject)
    kind = subject.device.kind if subject.device else None
    fixed = ["shared", "local", *["shared.dyn"] * (kind in ("opencl", "webgpu"))]
    for buffer, users in buffer_users(nest).items():
        tensor, stage = subject.schedule.tensor(buffer), subject.stages[buffer[0]]
        starts = {number: nest.launch.get(nest.innermost(number)) for number in users}
        kernels = set(starts.values())
        if subject.schedule.dialect == "te":
            if stage.is_output or stage.placement not in ("root", "at"):
                continue
            is_inside = nest.attach[buffer[0]] in nest.launch
        elif tensor.name not in placed:
            continue
        elif (explicit := placed[tensor.name]) is None:
            is_inside = len(kernels) == 1 and _plans_inside(subject, tensor, starts[users[0]])
        else:
            is_inside = explicit
        if is_inside and tensor.scope == "global":
            yield _global(subject, buffer)
        elif is_inside and tensor.scope == "shared.dyn" and kind == "metal":
            yield _dynamic(subject, buffer)
        elif is_inside and tensor.bytes_formula and tensor.scope in fixed:
            yield _symbolic(subject, buffer)
        elif len(kernels - {None}) > 1 and not is_inside and not tensor.scope.startswith("global"):
            first = {start: number for number, start in reversed(starts.items()) if start}
            yield _across(subject, buffer, sorted(first.values()))


def _placements(subject: Subject) -> dict[str, bool | None]:
    """By name, whether a buffer is allocated inside a kernel; None if lowering decides that."""
    program = subject.schedule.program
    found: list[tuple[str, bool | None]] = []
    kernel: int | None = None
    for stmt, depth in descend(program.body if program else ()):
        kernel = None if kernel is not None and depth <= kernel else kernel
        if isinstance(stmt, ir.For) and (stmt.thread or "").startswith(("blockIdx", "threadIdx")):
            kernel = depth if kernel is None else kernel
        elif isinstance(stmt, ir.Allocate) and not _may_lack_scope(stmt):
            found.append((stmt.buffer.name, kernel is not None))
        elif isinstance(stmt, ir.Block):
            # Once a function's blocks are opaque, its buffers have been placed.
            found += [(b.name, True if kernel is not None else None) for b in stmt.allocations]
    counts = Counter(name for name, _ in dict.fromkeys(found))
    return {name: inside for name, inside in found if counts[name] == 1}


def _may_lack_scope(stmt: ir.Allocate) -> bool:
    """Until TE's buffers are flattened, one that will get its scope from its place reads global."""
    return stmt.buffer.scope == "global" and bool(stmt.spans or not stmt.buffer.shape)


def _plans_inside(subject: Subject, tensor: Tensor, start: Path | None) -> bool:
    """TVM allocates around all uses, and a global buffer around every blockIdx loop too."""
    others = (launch for launch in subject.launches if launch.loop != start)
    has_grid = any(tag.startswith("blockIdx") for launch in others for tag in launch.threads)
    return start is not None and not (tensor.scope == "global" and has_grid)


def _global(subject: Subject, buffer: Path) -> Finding:
    name = subject.schedule.tensor(buffer).name
    return subject.finding(
        "error",
        "global-in-kernel",
        [buffer[0]],
        f"{name} is global, but allocated in a kernel",
        f"{subject.stages[buffer[0]].name} writes {name}, which has the scope global and is "
        "allocated inside a kernel, where there is only shared and local memory. Give it one of "
        "those scopes, or compute it in a kernel of its own.",
    )


def _dynamic(subject: Subject, buffer: Path) -> Finding:
    return subject.finding(
        "error",
        "bad-scope",
        [buffer[0]],
        "metal has no scope 'shared.dyn'",
        f"{subject.stages[buffer[0]].name} has the scope 'shared.dyn', which TVM's code generator "
        "for metal does not know. Use 'shared'.",
    )


def _symbolic(subject: Subject, buffer: Path) -> Finding:
    tensor = subject.schedule.tensor(buffer)
    return subject.finding(
        "error",
        "symbolic-buffer",
        [buffer[0]],
        f"{tensor.name} has no constant size",
        f"{subject.stages[buffer[0]].name} writes {tensor.name}, which takes "
        f"{tensor.bytes_formula} bytes of {tensor.scope} memory, and a kernel allocates only "
        "constant sizes there. Compute it at a loop where it holds a tile of a constant size.",
    )


def _across(subject: Subject, buffer: Path, users: list[int]) -> Finding:
    tensor = subject.schedule.tensor(buffer)
    return subject.finding(
        "error",
        "cross-kernel-buffer",
        [buffer[0], *users],
        f"{tensor.name} is {tensor.scope}, but {len(users)} kernels use it",
        f"{tensor.name} has the scope {tensor.scope}, which lasts for one kernel, but "
        f"{listed(subject.stages[n].name for n in users)} use it in different kernels. Give it "
        "the scope global, or compute it at a loop of its consumer.",
    )


def missing_dtypes(subject: Subject) -> Iterator[Finding]:
    device = subject.device
    if device is None or device.kind not in _MISSING_DTYPES:
        return
    told: set[str] = set()
    for buffer, users in buffer_users(subject.nest).items():
        tensor = subject.schedule.tensor(buffer)
        inside = [number for number in users if subject.in_kernel(number)]
        is_held = subject.stages[buffer[0]].placement != "inline"
        if tensor.dtype in set(_MISSING_DTYPES[device.kind]) - told and inside and is_held:
            told.add(tensor.dtype)
            yield subject.finding(
                "error",
                "unsupported-dtype",
                inside[:1],
                f"{device.kind} has no {tensor.dtype}",
                f"{subject.stages[inside[0]].name} uses {tensor.name}, whose dtype is "
                f"{tensor.dtype}, and {device.kind} has no such type. Use one of 32 bits.",
            )
    doubles = (n for n, code in subject.code.items() if subject.in_kernel(n) and _in_doubles(code))
    if "float64" not in told and (number := next(doubles, None)) is not None:
        yield subject.finding(
            "error",
            "unsupported-dtype",
            [number],
            f"{device.kind} has no float64",
            f"{subject.stages[number].name} computes in float64, and {device.kind} has no such "
            "type. Use constants and casts of 32 bits.",
        )


def _in_doubles(code: StageCode) -> bool:
    """Whether it stores what it has worked out from data in float64, which nothing folds away."""
    nodes = walk(*(stmt.value for stmt in code.statements if isinstance(stmt, ir.Store)))
    return any(
        isinstance(node, ir.Binary | ir.Call)
        and node.dtype == "float64"
        and any(isinstance(part, ir.Load) for part in walk(node))
        for node in nodes
    )
