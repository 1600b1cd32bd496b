"""The grid, the block and the sizes of a tile program: as it is written, and as it is lowered."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from tedd.analysis.buffers import bytes_of
from tedd.analysis.wording import shape_text
from tedd.ir import grammar as ir
from tedd.ir.arrangements import arrangement_of, cells_taken
from tedd.ir.dtypes import bits_of
from tedd.ir.lengths import Length, as_expr, byte_count, combined, constant, product
from tedd.ir.printer import size_of
from tedd.ir.tiles import THREADS, is_kernel
from tedd.ir.walks import descend, nested
from tedd.model.device import WARP
from tedd.model.schedule import Kernel, ScheduleData, Size, Tensor

GROUP_THREADS: dict[ir.ThreadGroup, int] = {"thread": 1, "warp": WARP, "warpgroup": 128}
_DYNAMIC = "shared.dyn"
DYNAMIC_BYTES = ("dyn_shared_memory_buf", "tirx.dyn_smem_bytes")
"""What TileLang and tirx call the bytes that a launch asks for."""
_Sizes = tuple[Size, Size, Size]


@dataclass(frozen=True)
class TileLowering:
    """What a language's own pipeline makes of a function."""

    target: str
    """Such as "sm_80"."""
    kernels: tuple[ir.Function, ...] = ()
    """As they go to the code generator."""
    program: ir.Function | None = None
    """All of them, with their barriers, and with the user's names."""
    layouts: tuple[ir.Arrangement, ...] = ()
    """Those that it infers."""
    refusal: str | None = None


def is_shared(scope: str) -> bool:
    """Tensor memory is no part of it, whatever TileLang calls its scope."""
    return scope.startswith("shared") and scope != "shared.tmem"


def with_written_figures(schedule: ScheduleData) -> ScheduleData:
    """By what the program states. Lowering may add threads, and reuse or multiply buffers."""
    assert schedule.program
    body = schedule.program.body
    stated = filter(None, map(arrangement_of, dict.fromkeys((*allocated(body), *views(body)))))
    layouts = tuple(filter(_is_telling, stated))
    schedule = replace(schedule, kernels=_written_kernels(schedule), layouts=layouts)
    return _with_sizes(schedule, map(_as_laid_out, allocated(body)))


def _as_laid_out(buffer: ir.Buffer) -> ir.Buffer:
    cells = cells_taken(buffer)
    return buffer if cells is None else replace(buffer, shape=(as_expr(cells),))


def _written_kernels(schedule: ScheduleData) -> tuple[Kernel, ...]:
    assert schedule.program
    stages = (n for n, stage in enumerate(schedule.stages) if stage.op == "kernel")
    found, around = [], dict[str, Length]()
    for stmt, _ in descend(schedule.program.body):
        if isinstance(stmt, ir.For) and stmt.thread:
            around[stmt.thread] = stmt.span.extent
        elif is_kernel(stmt):
            grid, block = _stated_launch(stmt, around)
            held = map(_as_laid_out, allocated((stmt,)))
            shared, may_grow = _shared(held, _settings((stmt,)))[0], schedule.language == "tilelang"
            found.append(Kernel((next(stages),), grid, block, shared, may_grow))
            around = {}
    return tuple(found)


def stated_block(kernel: ir.Stmt) -> _Sizes:
    return _stated_launch(kernel, {})[1]


def _stated_launch(kernel: ir.Stmt, around: dict[str, Length]) -> tuple[_Sizes, _Sizes]:
    if isinstance(kernel, ir.Block):
        stated = (e.value.operands for e in kernel.annotations if e.key == THREADS)
        is_bound = "threadIdx.x" in around
        block = _along("threadIdx", around) if is_bound else _three(next(stated, None))
        return _along("blockIdx", around), block
    statements = (stmt for stmt, _ in descend(nested(kernel)))
    ids = {
        (s.level, s.within): s.extents for s in statements if isinstance(s, ir.Ids) and s.extents
    }
    blocks: Iterable[Length] | None = ids.get(("block", "grid"))
    if blocks is None and (clusters := ids.get(("cluster", "grid"))):
        each: list[Length] = [*ids.get(("block", "cluster"), ()), 1, 1, 1]
        blocks = [combined("Mul", *pair) for pair in zip(clusters, each, strict=False)]
    groups = (
        [product((*ids[g, "block"], n))] for g, n in GROUP_THREADS.items() if (g, "block") in ids
    )
    return _three(blocks or ()), _three(ids.get(("thread", "block")) or next(groups, None))


def _three(extents: Iterable[Length] | None) -> _Sizes:
    x, y, z, *_ = (None, 1, 1) if extents is None else (*map(size_of, extents), 1, 1, 1)
    return x, y, z


def _along(level: str, extents: dict[str, Length]) -> _Sizes:
    return _three(extents.get(f"{level}.{axis}", 1) for axis in "xyz")


def allocated(body: ir.Statements) -> Iterator[ir.Buffer]:
    for stmt, _ in descend(body):
        if isinstance(stmt, ir.Allocate):
            yield stmt.buffer
        elif isinstance(stmt, ir.Block):
            yield from stmt.allocations


def views(body: ir.Statements) -> Iterator[ir.Buffer]:
    return (stmt.buffer for stmt, _ in descend(body) if isinstance(stmt, ir.Declare))


def _bytes(buffers: Iterable[ir.Buffer]) -> int | None:
    sizes = [constant(byte_count(each.dtype, each.shape)) for each in buffers]
    return None if None in sizes else sum(filter(None, sizes))


def with_lowering(schedule: ScheduleData, lowering: TileLowering) -> ScheduleData:
    """With the figures, the layouts and the verdict of its own language."""
    layouts = (*schedule.layouts, *filter(_is_telling, lowering.layouts))
    schedule = replace(schedule, layouts=layouts, lowered_for=lowering.target)
    if lowering.refusal:
        return replace(schedule, failure=lowering.refusal)
    if len(lowering.kernels) != len(schedule.kernels):
        doubt = f"lowering makes {len(lowering.kernels)} kernels of its {len(schedule.kernels)}"
        return replace(schedule, doubt=doubt)
    assert schedule.program and lowering.program
    stated = (stmt for stmt, _ in descend(schedule.program.body) if is_kernel(stmt))
    forms = zip(schedule.kernels, stated, lowering.kernels, strict=True)
    kernels = tuple(_launched(*each, lowering.target) for each in forms)
    # TileLang merges its shared buffers, and their layouts have the copies for a pipeline.
    merged = (each.buffer for each in lowering.layouts if each.thread is None)
    held = (*allocated(lowering.program.body), *merged)
    return _with_sizes(replace(schedule, kernels=kernels), held)


def _is_telling(layout: ir.Arrangement) -> bool:
    """One thread's own registers, in whatever order, are no fragment."""
    return layout.thread is not None or is_shared(layout.buffer.scope)


def _launched(written: Kernel, stated: ir.Stmt, lowered: ir.Function, target: str) -> Kernel:
    loops = (stmt for stmt, _ in descend(lowered.body) if isinstance(stmt, ir.For))
    extents: dict[str, Length] = {each.thread: each.span.extent for each in loops if each.thread}
    total, static = _shared(allocated(lowered.body), (*lowered.attributes, *_settings((stated,))))
    grid, block = _along("blockIdx", extents), _along("threadIdx", extents)
    return Kernel(written.stage, grid, block, total, False, target, static)


def _settings(body: ir.Statements) -> list[ir.Attr]:
    return [stmt for stmt, _ in descend(body) if isinstance(stmt, ir.Attr)]


def _shared(
    buffers: Iterable[ir.Buffer], settings: Iterable[ir.Entry | ir.Attr]
) -> tuple[int | None, int | None]:
    """All the bytes, and the static ones. A pool of tirx has a size only in its setting."""
    shared = [each for each in buffers if is_shared(each.scope)]
    static = _bytes(each for each in shared if each.scope != _DYNAMIC)
    asked = [constant(each.value) for each in settings if each.key in DYNAMIC_BYTES]
    dynamic = asked[0] if asked else _bytes(each for each in shared if each.scope == _DYNAMIC)
    return None if static is None or dynamic is None else static + dynamic, static


def _with_sizes(schedule: ScheduleData, buffers: Iterable[ir.Buffer]) -> ScheduleData:
    """Each tensor takes the size of the first of `buffers` with its name, if no other has that."""
    assert schedule.program
    program = schedule.program
    written = Counter(each.name for each in (*program.parameters, *allocated(program.body)))
    held = {each.name: each for each in reversed(list(buffers)) if written[each.name] == 1}
    stages = tuple(
        replace(stage, outputs=tuple(_resized(each, held.get(each.name)) for each in stage.outputs))
        for stage in schedule.stages
    )
    return replace(schedule, stages=stages)


def _resized(tensor: Tensor, held: ir.Buffer | None) -> Tensor:
    if held is None or tensor.bytes is None:
        return tensor
    size, _ = bytes_of(held.dtype, held.shape)
    if size is None or size == tensor.bytes:
        return tensor
    if tensor.scope.startswith("local") and size < tensor.bytes:
        count = size * 8 // bits_of(tensor.dtype)
        note = f"one thread's part of {shape_text(tensor.shape)}"
        return replace(tensor, region=(count,), bytes=size, size_notes=(note,))
    times, rest = divmod(size, tensor.bytes)
    is_pipelined = not rest and len(held.shape) > len(tensor.shape)
    note = f"×{times} for the pipeline" if is_pipelined else "as laid out"
    return replace(tensor, bytes=size, size_notes=(note,))
