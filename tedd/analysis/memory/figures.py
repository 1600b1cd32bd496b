"""The figures of a schedule: for each access, for each loop and for each kernel."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from tedd.analysis.memory.addresses import address_of, flattened, strides_of
from tedd.analysis.memory.references import THREADS, Holding, Level, Reference
from tedd.analysis.memory.requests import Request, request_of
from tedd.analysis.memory.te import te_references
from tedd.analysis.memory.tensorir import tensorir_references
from tedd.analysis.memory.tiles import Held, elements_in, executions, merged, runs_of
from tedd.analysis.nest import Nest
from tedd.ir.dtypes import bits_of
from tedd.ir.lengths import constant
from tedd.ir.sums import Amount
from tedd.ir.values import Array
from tedd.model.device import Device
from tedd.model.memory import AccessFigures, KernelFigures, LoopFigures, MemoryFigures, Tile
from tedd.model.schedule import Path, itervar_id, stage_id

GPU_MODEL = (
    "An NVIDIA GPU: warps of 32 threads, 32-byte sectors, 32 banks of 4 bytes, and no cache."
)
CPU_MODEL = "A CPU with 64-byte cache lines."
_NO_PROGRAM = "The snapshot was saved without its program. Save it again from its source."
_FARTHEST = 2**62


def figures_of(nest: Nest, device: Device | None = None) -> MemoryFigures:
    """What the schedule of `nest` asks of memory."""
    return Traffic(nest, device).figures


class Traffic:
    """The references of one schedule. Each figure is worked out when it is first asked for."""

    def __init__(self, nest: Nest, device: Device | None = None) -> None:
        self.nest, self.schedule, self.device = nest, nest.schedule, device
        program = nest.schedule.program
        read = te_references if nest.schedule.dialect == "te" else tensorir_references
        self.references: list[Reference] = read(nest, program) if program else []
        self._elements: dict[Reference, Amount] = {}

    def by_warps(self, reference: Reference) -> bool:
        """With no target, thread bindings imply a GPU."""
        return bool(reference.context.launch) and (self.device is None or self.device.gpu)

    @cached_property
    def figures(self) -> MemoryFigures:
        models = (GPU_MODEL if self.by_warps(each) else CPU_MODEL for each in self.references)
        left_out = () if self.schedule.program else (_NO_PROGRAM,)
        hardware = tuple(dict.fromkeys(models))
        return MemoryFigures(self.accesses, self.loops, self.kernels, hardware, left_out)

    @cached_property
    def requests(self) -> dict[Reference, Request]:
        return {each: self._request(each) for each in self.references}

    def _request(self, reference: Reference) -> Request:
        holding = reference.holding
        unknown = reference.context.unknown or holding.unknown
        if unknown or reference.indices is None:
            return Request(unknown=unknown or "only a pointer is passed on")
        if holding.region is None:
            return Request(unknown="the size of its buffer is unknown")
        return request_of(reference, address_of(reference), by_warps=self.by_warps(reference))

    @cached_property
    def counts(self) -> dict[Reference, int | None]:
        return {each: _count(each, {}) for each in self.references}

    @cached_property
    def accesses(self) -> tuple[AccessFigures, ...]:
        """One for each of `references`."""
        return tuple(map(self._access, self.references))

    def _access(self, reference: Reference) -> AccessFigures:
        request, context = self.requests[reference], reference.context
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
            sampled=request.sampled,
            unknown=request.unknown,
            function=self.schedule.function,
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

    @cached_property
    def loops(self) -> tuple[LoopFigures, ...]:
        return tuple(map(self._loop, self.under))

    def _loop(self, path: Path) -> LoopFigures:
        loop, held = self.schedule.itervar(path), {each.var: 0 for each in self.around(path)}
        tiles = (self._tile(*item, held) for item in by_holding(self.under[path]).items())
        return LoopFigures(
            self.schedule.stages[path[0]].name,
            loop.name,
            itervar_id(path),
            loop.extent if isinstance(loop.extent, int) else None,
            loop.thread,
            tuple(tile for tile in tiles if tile.bytes != 0),
            self.schedule.function,
        )

    def _tile(self, holding: Holding, users: list[Reference], held: Held) -> Tile:
        runs = self.touched(users, held)
        if runs is None:
            return Tile(holding.buffer.name, holding.scope)
        elements, touches = elements_in(runs), _sum(_count(each, held) for each in users)
        size = -(-elements * bits_of(holding.buffer.dtype) // 8)
        reuse = touches / elements if touches is not None and elements else None
        return Tile(holding.buffer.name, holding.scope, size, reuse)

    def touched(self, users: Sequence[Reference], held: Held) -> Array | None:
        """The runs of elements of one buffer, as it is declared, that its `users` touch."""
        pieces = []
        for each in {(id(u.context), u.indices): u for u in users}.values():
            if each.indices is None:
                return None
            if each not in self._elements:
                strides = strides_of(declared_extents(each.holding), {})
                self._elements[each] = flattened(each, strides)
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
    def kernels(self) -> tuple[KernelFigures, ...]:
        return tuple(map(self._kernel, self.by_kernel))

    def _kernel(self, references: list[Reference]) -> KernelFigures:
        stages = list(dict.fromkeys(each.context.stage for each in references))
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


def declared_extents(holding: Holding) -> list[int]:
    """A symbolic one is as large as it can be, which keeps different elements apart."""
    sizes = [constant(size) for size in holding.buffer.shape]
    room = _FARTHEST // max(math.prod(filter(None, sizes)), 1)
    return [n or 1 << (room.bit_length() - 1) // len(sizes) for n in sizes]


def _count(reference: Reference, held: Held) -> int | None:
    return None if reference.indices is None else executions(reference.context, held)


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
