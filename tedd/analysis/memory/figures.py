"""The figures of a schedule: for each access, for each loop and for each kernel."""

import functools
import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property

from tedd.analysis.checks.subject import Subject
from tedd.analysis.memory.addresses import address_of, flattened, strides_of
from tedd.analysis.memory.references import THREADS, Holding, Level, Reference
from tedd.analysis.memory.requests import Request, request_of
from tedd.analysis.memory.te import te_references
from tedd.analysis.memory.tensorir import tensorir_references
from tedd.analysis.memory.tiles import Held, elements_in, executions, merged, runs_of, summands_of
from tedd.analysis.memory.virtual import across_virtual_threads
from tedd.analysis.nest import Nest
from tedd.analysis.wording import listed
from tedd.base.memo import remembered
from tedd.ir import grammar as ir
from tedd.ir.dtypes import bits_of
from tedd.ir.lengths import constant
from tedd.ir.values import Array
from tedd.model.device import Device
from tedd.model.memory import AccessFigures, KernelFigures, LoopFigures, MemoryFigures, Tile
from tedd.model.schedule import Path, ScheduleData, itervar_id, stage_id

_GPU = "An NVIDIA GPU: warps of 32 threads, 32-byte sectors, 32 banks of 4 bytes, and no cache."
_CPU = "A CPU with 64-byte cache lines."
_EXCERPT = (
    "Nothing is counted: this is an excerpt, and its threads and buffers may be set in the lines "
    "around it. Pass the whole function."
)
_TILES = (
    "Accesses are not counted in a tile program, whose language decides which thread moves what."
)
_NO_PROGRAM = "The snapshot was saved without its program. Save it again from its source."
_FARTHEST = 2**62


def figures_of(schedule: ScheduleData, device: Device | None = None) -> MemoryFigures:
    """What a schedule asks of memory."""
    return traffic_of(schedule, device).figures


def _all_that_counts(schedule: ScheduleData, device: Device | None) -> Hashable:
    """A pass that only gives a function its symbol or its target leaves the figures alone."""
    own = Subject(Nest(schedule), device).device
    on_gpu = own.gpu if own else None if schedule.kernels else False
    return id(schedule.stages), schedule.function, on_gpu


@remembered(_all_that_counts)
@functools.lru_cache(maxsize=4)
def traffic_of(schedule: ScheduleData, device: Device | None) -> "Traffic":
    """Notes, margins and pictures ask in turn, and a trace's step starts where the last ended."""
    return Traffic(Nest(schedule), device)


class Traffic:
    """The references of one schedule. Each figure is worked out when it is first asked for."""

    def __init__(self, nest: Nest, device: Device | None = None) -> None:
        self.nest, self.schedule = nest, nest.schedule
        subject = Subject(nest, device)
        self.device, self._unfamiliar = subject.device, subject.unknown
        self._requests: dict[Reference, Request] = {}
        self._elements: dict[Reference, tuple[ir.Expr, ...]] = {}

    @cached_property
    def references(self) -> list[Reference]:
        read = te_references if self.schedule.dialect == "te" else tensorir_references
        # A statement that tedd does not know may launch, guard or access anything.
        is_unread = self._unfamiliar or self.schedule.is_excerpt or self.schedule.language
        program = None if is_unread else self.schedule.program
        return across_virtual_threads(read(self.nest, program)) if program else []

    def by_warps(self, reference: Reference) -> bool:
        """With no target, thread bindings imply a GPU."""
        return bool(reference.context.launch) and (self.device is None or self.device.gpu)

    @cached_property
    def figures(self) -> MemoryFigures:
        accesses = tuple(map(self.access, self.references))
        loops = tuple(map(self._loop, self.under))
        return MemoryFigures(accesses, loops, self.kernels, self.hardware, self.left_out)

    @property
    def hardware(self) -> tuple[str, ...]:
        models = (_GPU if self.by_warps(each) else _CPU for each in self.references)
        return tuple(dict.fromkeys(models))

    @property
    def left_out(self) -> tuple[str, ...]:
        if self.schedule.is_excerpt:
            return (_EXCERPT,)
        if self.schedule.language:
            return (_TILES,)
        if self._unfamiliar:
            kinds = listed(self._unfamiliar)
            return (f"It has statements that tedd does not know ({kinds}), so nothing is counted.",)
        return () if self.schedule.program else (_NO_PROGRAM,)

    def obstacle(self, reference: Reference) -> str | None:
        """Why it has no address."""
        holding = reference.holding
        if unknown := reference.context.unknown or holding.unknown:
            return unknown
        if reference.indices is None:
            return "only a pointer is passed on"
        return "the size of its buffer is unknown" if holding.region is None else None

    def request(self, reference: Reference) -> Request:
        if reference not in self._requests:
            unknown, by_warps = self.obstacle(reference), self.by_warps(reference)
            self._requests[reference] = (
                Request(unknown=unknown)
                if unknown
                else request_of(reference, address_of(reference), by_warps=by_warps)
            )
        return self._requests[reference]

    @cached_property
    def counts(self) -> dict[Reference, int | None]:
        return {each: _count(each, {}) for each in self.references}

    def access(self, reference: Reference) -> AccessFigures:
        request, context = self.request(reference), reference.context
        along = request.along and request.along.path
        return AccessFigures(
            stage=self.schedule.stages[context.stage].name,
            buffer=reference.holding.buffer.name,
            kind=reference.kind,
            scope=reference.holding.scope,
            text=reference.text,
            ids=(stage_id(context.stage), *([itervar_id(along)] if along else [])),
            stride=request.stride,
            sectors=request.sectors,
            least_sectors=request.least_sectors,
            conflict_ways=request.conflict_ways,
            lanes=request.lanes,
            count=self.counts[reference],
            is_init=context.is_init,
            is_irregular=request.is_irregular,
            sampled=request.sampled,
            unknown=request.unknown,
            function=self.schedule.function,
            kernel=self._kernel_numbers[reference],
            node=reference.node,
        )

    @cached_property
    def under(self) -> dict[Path, list[Reference]]:
        """The references in each loop, outer loops first."""
        found: dict[Path, list[Reference]] = {}
        for each in self.references:
            for level in each.context.levels:
                if level.path:
                    found.setdefault(level.path, []).append(each)
        return found

    def around(self, loop: Path) -> list[Level]:
        """The loops that keep their value through one round of `loop`, which is the last.

        A block's threads go through a serial loop together, so they are not among them.
        """
        deepest = max((each.context.levels for each in self.under[loop]), key=len)
        levels = list(deepest[: [level.path for level in deepest].index(loop) + 1])
        if levels[-1].thread in THREADS:
            return levels
        return [level for level in levels if level.thread not in THREADS]

    def _loop(self, path: Path) -> LoopFigures:
        loop, held = self.schedule.itervar(path), {each.var: 0 for each in self.around(path)}
        tiles = (self.tile(*item, held) for item in by_holding(self.under[path]).items())
        return LoopFigures(
            self.schedule.stages[path[0]].name,
            loop.name,
            itervar_id(path),
            loop.extent if isinstance(loop.extent, int) else None,
            loop.thread,
            tuple(tile for tile in tiles if tile.bytes != 0),
            self.schedule.function,
        )

    def tile(self, holding: Holding, users: list[Reference], held: Held) -> Tile:
        runs = self._touched(users, held)
        if runs is None:
            return Tile(holding.buffer.name, holding.scope)
        elements, touches = elements_in(runs), _sum(_count(each, held) for each in users)
        size = -(-elements * bits_of(holding.buffer.dtype) // 8)
        reuse = touches / elements if touches is not None and elements else None
        return Tile(holding.buffer.name, holding.scope, size, reuse)

    def _touched(self, users: Sequence[Reference], held: Held) -> Array | None:
        """The runs of elements of one buffer, as it is declared, that its `users` touch."""
        pieces = []
        for each in {(id(u.context), u.indices): u for u in users}.values():
            if each.indices is None:
                return None
            if each not in self._elements:
                strides = strides_of(_declared_extents(each.holding), {})
                self._elements[each] = summands_of(flattened(each, strides))
            if (runs := runs_of(each.context, self._elements[each], held)) is None:
                return None
            pieces.append(runs)
        return merged(pieces)

    @cached_property
    def by_kernel(self) -> list[list[Reference]]:
        found: dict[int | None, list[Reference]] = {}
        for each in self.references:
            found.setdefault(id(each.context.launch) if self.by_warps(each) else None, []).append(
                each
            )
        return list(found.values())

    @cached_property
    def _kernel_numbers(self) -> dict[Reference, int]:
        return {each: n for n, references in enumerate(self.by_kernel) for each in references}

    @cached_property
    def kernels(self) -> tuple[KernelFigures, ...]:
        return tuple(map(self.kernel_of, self.by_kernel))

    def kernel_of(self, references: list[Reference]) -> KernelFigures:
        stages = list(dict.fromkeys(each.context.stage for each in references))
        levels = (level for each in references for level in each.context.levels)
        operations = _sum(_operations(each) for each in references if each.kind == "write")
        bits = _sum(
            _times(self.counts[each], bits_of(each.holding.buffer.dtype))
            for each in references
            if each.holding.scope == "global"
        )
        size = None if bits is None else -(-bits // 8)
        return KernelFigures(
            self.schedule.stages[stages[-1]].name,
            tuple(map(stage_id, stages)),
            tuple(dict.fromkeys(itervar_id(level.path) for level in levels if level.path)),
            self.by_warps(references[0]),
            operations,
            size,
            operations / size if operations is not None and size else None,
            self.schedule.function,
        )


def by_holding(references: Iterable[Reference]) -> Mapping[Holding, list[Reference]]:
    found: dict[Holding, list[Reference]] = {}
    for each in references:
        found.setdefault(each.holding, []).append(each)
    return found


def _declared_extents(holding: Holding) -> list[int]:
    """A symbolic one is as large as it can be, which keeps different elements apart."""
    sizes = [constant(size) for size in holding.buffer.shape]
    room = _FARTHEST // max(math.prod(filter(None, sizes)), 1)
    return [n or 1 << (room.bit_length() - 1) // len(sizes) for n in sizes]


def _count(reference: Reference, held: Held) -> int | None:
    context = reference.context
    # The threads that are not around an intrinsic may call it together, as for wmma.
    around = {level.var for level in context.levels}
    is_joint = context.unknown and not around >= context.extents.keys()
    return None if reference.indices is None or is_joint else executions(context, held)


def _operations(store: Reference) -> int | None:
    if store.operations is None or store.indices is None:
        return None
    return store.operations and _times(
        executions(store.computed_in or store.context, {}), store.operations
    )


def _times(count: int | None, factor: int) -> int | None:
    return None if count is None else count * factor


def _sum(counts: Iterable[int | None]) -> int | None:
    found = list(counts)
    return None if None in found else sum(filter(None, found))
