"""Which writes can reach each read.

A write stays live until others have certainly overwritten it. One that may have been
overwritten stays: a doubtful edge is better than a missing one.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from tedd.readers.expressions import constant, text_of
from tedd.readers.tensorir.accesses import Memory, Storage, Use
from tedd.readers.tensorir.footprints import Box, BoxIndex, Footprints, whole_box, without
from tedd.readers.tensorir.nest import Loop, Nest, Site
from tedd.readers.tensorir.statements import Else, ranges_text, style_of


@dataclass
class Flow:
    sources: dict[Use, list[Site | None]] = field(default_factory=lambda: defaultdict(list))
    """For each read, the sites whose writes can reach it; None for what the caller passed in."""
    inputs: list[Storage] = field(default_factory=list)
    """The parameters that the caller must fill, and other memory that is read but not written."""


def flow_of(nest: Nest, memory: Memory) -> Flow:
    return _Analysis(nest, memory).run()


class _Live:
    """The writes to one storage that can still be read, each with the parts that are left of it."""

    def __init__(self, view: Any) -> None:
        self._layout = _layout(view)
        self._view = view
        self.everything = whole_box(view)
        self.writes: BoxIndex[Use | None] = BoxIndex()
        self.writes.add(None, self.everything)
        self.stored: BoxIndex[Use] = BoxIndex()
        """Lowered stores, whose conditions hide whether they overwrite what was passed in."""

    def can_place(self, use: Use) -> bool:
        """Whether the indices of `use` mean the same as those of the other uses."""
        if use.ranges is None:
            return False
        return bool(use.buffer.same_as(self._view)) or _layout(use.buffer) == self._layout


class _Analysis:
    def __init__(self, nest: Nest, memory: Memory) -> None:
        self._sites, self._memory = nest.sites, memory
        self._flow = Flow()
        self._footprints: dict[Site | None, Footprints] = {}
        self._live: dict[Storage, _Live] = {}
        self._needed: dict[Storage, None] = {}
        self._exposed: dict[Loop, list[tuple[Use, Box]]] = defaultdict(list)

    def run(self) -> Flow:
        every = [use for uses in self._memory.uses for use in (*uses.reads, *uses.writes)]
        for use in sorted(every, key=lambda use: use.ranges is None):
            if use.storage not in self._live:
                view = use.storage.buffer if use.ranges is None else use.buffer
                self._live[use.storage] = _Live(view)
        for site, uses in zip(self._sites, self._memory.uses, strict=True):
            self._footprints[site] = Footprints(site, self._footprints.get(site.inside))
            for use in uses.reads:
                self._read(use)
            for use in uses.writes:
                self._write(use, uses.reads)
            for loop in reversed(site.loops):
                if loop.first + loop.sites - 1 == site.position:
                    self._carry(loop)
        written = {use.storage for uses in self._memory.uses for use in uses.writes}
        parameters = self._memory.parameters
        self._flow.inputs = [s for s in parameters if s in self._needed or s not in written]
        self._flow.inputs += [s for s in self._needed if not s.is_parameter and s not in written]
        return self._flow

    def _box(self, use: Use) -> Box:
        live = self._live[use.storage]
        return self._footprints[use.site].box(use) if live.can_place(use) else live.everything

    def _read(self, use: Use) -> None:
        live, box = self._live[use.storage], self._box(use)
        found = [write for write, _ in live.writes.overlapping(box)]
        writes = [write for write in found if write and not _exclusive(write.site, use.site)]
        self._flow.sources[use] += [write.site for write in writes]
        if None in found:
            self._flow.sources[use].append(None)
            if use.storage not in self._needed and not live.stored.overlapping(box):
                self._needed[use.storage] = None
        certain = [write.site.position for write in writes if self._always_runs(write, use.site)]
        for loop in use.site.loops:
            if loop.sites > 1 and loop.first > max(certain, default=-1):
                self._exposed[loop].append((use, box))

    def _write(self, use: Use, reads: list[Use]) -> None:
        live, box = self._live[use.storage], self._box(use)
        placed = live.can_place(use)
        fills = placed and self._footprints[use.site].fills(use)
        # What an update in place leaves alone still reaches later readers by way of it.
        updates = any(_same_place(read, use) for read in reads)
        for earlier, left in live.writes.overlapping(box) if fills or updates else ():
            rest = without(left, box)
            overwrites = fills and self._always_runs(use, earlier.site if earlier else None)
            if overwrites or (updates and not rest and not _in_other_branch(use, earlier)):
                live.writes.remove(earlier, left)
                for piece in rest:
                    live.writes.add(earlier, piece)
        live.writes.add(use, box)
        if placed and use.site.op == "store" and use.storage.is_parameter:
            live.stored.add(use, box)

    def _always_runs(self, write: Use, other: Site | None) -> bool:
        """Whether `write` is under no condition but those that `other` is under too."""
        shared = other.branches if other else ()
        repeats = [site for site in write.site.containers if site.op in ("while", "unknown")]
        return (
            self._footprints[write.site].regular
            and all(any(branch is own for own in shared) for branch in write.site.branches)
            and all(other is not None and site in other.containers for site in repeats)
        )

    def _carry(self, loop: Loop) -> None:
        """Let the writes of one round of `loop` reach the reads of the next, where they meet."""
        exposed = self._exposed.pop(loop, [])
        if style_of(loop.stmt) not in ("range", "unrolled") or constant(loop.axis.extent) == 1:
            return
        for read, box in exposed:
            places = self._footprints[read.site].places(read, loop.axis.key)
            for write, _ in self._live[read.storage].writes.overlapping(box):
                if write is None or write.site.position < loop.first or write.site is read.site:
                    continue
                if not places & self._footprints[write.site].places(write, loop.axis.key):
                    self._flow.sources[read].append(write.site)


def _layout(buffer: Any) -> tuple[str, ...]:
    offset = getattr(buffer, "elem_offset", 0)
    return str(buffer.dtype), text_of(offset), *map(text_of, buffer.shape)


def _same_place(read: Use, write: Use) -> bool:
    if read.storage is not write.storage:
        return False
    if read.ranges is None or write.ranges is None:
        return read.ranges is write.ranges
    return ranges_text(read.ranges, read.site.names) == ranges_text(write.ranges, read.site.names)


def _exclusive(earlier: Site, later: Site) -> bool:
    """Whether the two are in the two branches of one `if`."""
    return any(
        isinstance(second, Else) and second.of is first
        for first, second in zip(earlier.branches, later.branches, strict=False)
    )


def _in_other_branch(use: Use, earlier: Use | None) -> bool:
    return earlier is not None and _exclusive(earlier.site, use.site)
