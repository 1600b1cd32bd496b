"""The figures by which tuning candidates differ."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from tedd.analysis.nest import Nest
from tedd.analysis.wording import bytes_text, seconds_text
from tedd.base.groups import grouped
from tedd.ir import grammar as ir
from tedd.ir.walks import descend
from tedd.model.change import Change
from tedd.model.device import Device
from tedd.model.memory import AccessFigures, MemoryFigures
from tedd.model.schedule import Kind, ScheduleData, Size, stage_id
from tedd.model.tuning import Tiling

_UNROLL = "pragma_auto_unroll_max_step"
_LEADING = 5
"""Differences that a diff leads with."""
_NONE_TO_SOME = 8
"""The ratio that it counts as when only one of two candidates unrolls, or has a buffer."""
_SPELLINGS: dict[str, Callable[[int], str]] = {
    "count": "{:,}".format,
    "bytes": bytes_text,
    "tile": str,
}


class Trait(NamedTuple):
    """One figure of a candidate."""

    name: str
    values: tuple[int | None, ...]
    """One, or the factors of a tile. None where it is unknown."""
    unit: Literal["count", "bytes", "tile"] = "count"

    @property
    def text(self) -> str:
        return "×".join(
            "?" if each is None else _SPELLINGS[self.unit](each) for each in self.values
        )


def traits_of(schedule: ScheduleData) -> list[Trait]:
    """Tile sizes, how the work is spread, and what it asks of memory."""
    assert schedule.tuning is not None
    return [*_tiles(schedule.tuning.tiles), *_spread(schedule), *_memory(schedule)]


def leading_changes(before: ScheduleData, after: ScheduleData) -> list[Change]:
    """The traits that differ by the greatest ratios, greatest first."""
    old = {each.name: each for each in traits_of(before)}
    pairs = [(old[new.name], new) for new in traits_of(after) if old.get(new.name, new) != new]
    pairs.sort(key=lambda pair: -_ratio(*pair))
    return [
        Change("tuned", f"{_called(now)}: {was.text} -> {now.text}")
        for was, now in pairs[:_LEADING]
    ]


def time_changes(before: object, after: object) -> list[Change]:
    tunings = (each.tuning if isinstance(each, ScheduleData) else None for each in (before, after))
    was, now = (each.seconds if each else None for each in tunings)
    if not (was and now):
        return []
    told = f"{seconds_text(was)} -> {seconds_text(now)}, {now / was:.3g}× as long"
    return [Change("tuned", f"measured time: {told}")]


def _called(trait: Trait) -> str:
    return f"tiles of {trait.name}" if trait.unit == "tile" else trait.name


def _ratio(old: Trait, new: Trait) -> float:
    """Of the values that are furthest apart, counted from the innermost."""
    pairs = zip(reversed(old.values), reversed(new.values), strict=False)
    known = [(a, b) for a, b in pairs if a is not None and b is not None and a != b]
    return max((max(a, b) / min(a, b) if a and b else _NONE_TO_SOME for a, b in known), default=1)


def _tiles(tiles: tuple[Tiling, ...]) -> Iterator[Trait]:
    seen: Counter[str] = Counter()
    for each in tiles:
        seen[each.loop] += 1
        again = f" ({seen[each.loop]})" if seen[each.loop] > 1 else ""
        yield Trait(each.loop + again, each.factors, "tile")


def _spread(schedule: ScheduleData) -> Iterator[Trait]:
    if schedule.kernels:
        yield Trait("blocks", (_most([_product(each.grid) for each in schedule.kernels]),))
        yield Trait("threads", (_most([_product(each.block) for each in schedule.kernels]),))
    else:
        yield Trait("parallel tasks", (_parallel_tasks(schedule),))
    yield Trait("vector width", (_vector_width(schedule),))
    yield Trait("unroll limit", (max(_unroll_limits(schedule), default=0),))


def _busiest(schedule: ScheduleData) -> list[AccessFigures]:
    """The accesses of the block that makes the most. How a padding or a copy runs says little."""
    accesses = (each for each in _figures(schedule).accesses if not each.is_init)
    blocks = grouped(accesses, lambda each: each.ids[:1]).values()
    return max(blocks, key=lambda own: sum(each.count or 0 for each in own), default=[])


def _parallel_tasks(schedule: ScheduleData) -> int | None:
    nest, ids = Nest(schedule), {each.ids[0] for each in _busiest(schedule)}
    stages = (n for n in range(len(schedule.stages)) if stage_id(n) in ids or not ids)
    loops = (schedule.itervar(path) for n in stages for path in nest.outward(nest.innermost(n)))
    return _most([_product([e.extent]) for e in loops if e.kind == Kind.PARALLELIZED] or [1])


def _vector_width(schedule: ScheduleData) -> int | None:
    """On a GPU it is the copies that are vectorized."""
    accesses = _figures(schedule).accesses if schedule.kernels else _busiest(schedule)
    return max((each.lanes for each in accesses if not each.is_init), default=None)


def device_of(schedule: ScheduleData) -> Device | None:
    return schedule.tuning.device if schedule.tuning else None


def _figures(schedule: ScheduleData) -> MemoryFigures:
    from tedd.analysis.memory.figures import figures_of

    return figures_of(schedule, device_of(schedule))


def _unroll_limits(schedule: ScheduleData) -> Iterator[int]:
    for stmt, _ in descend(schedule.program.body if schedule.program else ()):
        for entry in stmt.annotations if isinstance(stmt, ir.For) else ():
            if entry.key == _UNROLL and isinstance(entry.value, ir.Int):
                yield entry.value.value


def _memory(schedule: ScheduleData) -> Iterator[Trait]:
    from tedd.analysis.memory.worst import worst_figures

    worst: dict[str, list[int | None]] = {}
    for (_, unit), kinds in worst_figures(schedule, device_of(schedule)).items():
        worst.setdefault(unit, []).extend(each.value for each in kinds.values())
    if not schedule.kernels:
        yield Trait("scratch", (_sum(_scratch(schedule)),), "bytes")
        if "stride" in worst:
            yield Trait("worst stride", (_most(worst["stride"]),))
        return
    yield Trait("shared", (_most([each.shared_bytes for each in schedule.kernels]),), "bytes")
    traffic = [each.global_bytes for each in _figures(schedule).kernels]
    yield Trait("global traffic", (_sum(traffic) if traffic else None,), "bytes")
    for unit, name in (("sectors", "worst sectors"), ("ways", "conflict ways")):
        if any(worst.get(unit, ())):
            yield Trait(name, (_most(worst[unit]),))


def _scratch(schedule: ScheduleData) -> list[int | None]:
    return [
        tensor.bytes
        for number, stage in enumerate(schedule.stages)
        if stage.placement != "input" and not stage.is_output
        for n, tensor in enumerate(stage.outputs)
        if tensor.same_buffer in (None, (number, n))
    ]


def _product(sizes: Sequence[Size]) -> int | None:
    known = [each for each in sizes if isinstance(each, int)]
    return math.prod(known) if len(known) == len(sizes) else None


def _most(values: list[int | None]) -> int | None:
    return None if None in values else max(filter(None, values), default=0)


def _sum(values: list[int | None]) -> int | None:
    return None if None in values else sum(filter(None, values))
