"""Reading only the part of a function that a primitive on loops has changed.

To read all of a long function after each of its many primitives would take quadratic time. These
primitives change one loop nest, and leave every block where it is, with the buffers that it had. So
what they did shows in that nest, among the nests that use the same buffers.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import tvm

from tedd.analysis.loops.history import History, Instruction, reducing_loops
from tedd.analysis.loops.memory import Memory, Storage
from tedd.analysis.loops.sites import Layout, Site
from tedd.model.schedule import ScheduleData
from tedd.model.trace import CloseUp
from tedd.readers.failure import Refusal
from tedd.readers.lowering.batch import Batch
from tedd.readers.tensorir.nests import cut_down, nests_of
from tedd.readers.tensorir.tracked import Tracked, live_layout
from tedd.readers.tir.live import address

ON_LOOPS = (
    *("Split", "Fuse", "Reorder", "AddUnitLoop", "Parallel", "Vectorize", "Unroll", "Bind"),
    *("Annotate", "Unannotate"),
)
_LEAST_GAIN = 3
"""A close-up is read on both sides of its step, so it must be a small part to be worth it."""


class Reached(NamedTuple):
    """What is known of a function after one step."""

    close_up: CloseUp
    history: History
    """That of the whole, but still with the layout from before the first step."""


class _Cut(NamedTuple):
    before: Any
    after: Any
    sites: list[int]
    """The positions of its sites in the whole."""
    changed: set[int]
    """Those of the changed nests."""


def close_ups(
    start: Tracked, whole: ScheduleData, steps: Sequence[tuple[Instruction, Any]]
) -> Iterator[Reached]:
    """For as many of the first `steps` as can have one. Each comes with the function that it made.

    `whole` is the snapshot of `start`.
    """
    names = frozenset(stage.name for stage in whole.stages)
    if len(names) < len(whole.stages) or whole.failure or whole.doubt or whole.language:
        return
    history, first = start.history, len(whole.stages) - len(start.history.layout.sites)
    cuts = list(_cuts(history.layout, [start.func, *(func for _, func in steps)]))
    reducing = reducing_loops(history.layout)
    last: tuple[Tracked, ScheduleData] | None = None
    with Batch(*(tvm.IRModule({"main": func}) for cut in cuts for func in cut[:2])):
        for (instruction, _), cut in zip(steps, cuts, strict=False):
            if last is None or last[0].func is not cut.before:
                part = _part(history, cut)
                last = part, part.snapshot(whole.function)
            (old, before), new = last, last[0].after(instruction, cut.after)
            history = replace(
                history, links=new.history.links, reducing=history.reducing | reducing
            )
            new = replace(new, history=replace(new.history, reducing=history.reducing))
            after, reducing = new.snapshot(whole.function), reducing_loops(new.history.layout)
            if not _is_in_place(before, after):
                return
            sites = enumerate(cut.sites, len(before.stages) - len(old.history.layout.sites))
            stages = {own: first + site for own, site in sites if site in cut.changed}
            yield Reached(CloseUp(before, after, stages, names), history)
            last = new, after


def _part(history: History, cut: _Cut) -> Tracked:
    intrinsics = history.intrinsics
    part = replace(
        history,
        layout=live_layout(cut.before),
        origins=[history.origins[site] for site in cut.sites],
        intrinsics={n: intrinsics[site] for n, site in enumerate(cut.sites) if site in intrinsics},
    )
    return Tracked(cut.before, part)


def _is_in_place(before: ScheduleData, after: ScheduleData) -> bool:
    """Whether the whole still has its stages where they were, and all of its sizes."""
    is_sized = not any(each.failure or each.doubt for each in (before, after))
    return is_sized and [s.name for s in before.stages] == [s.name for s in after.stages]


def _outermost(site: Site) -> object:
    return (site.loops or site.containers or [site])[0]


def _cuts(layout: Layout, versions: Sequence[Any]) -> Iterator[_Cut]:
    sites = [[site.position for site in nest] for _, nest in groupby(layout.sites, _outermost)]
    nests = list(map(address, nests_of(versions[0])))
    if layout.root is None or len(nests) != len(sites):
        return
    touches = Memory(layout).touches
    used = [
        {t.storage for n in nest for t in (*touches[n].reads, *touches[n].writes)} for nest in sites
    ]
    users: dict[Storage, set[int]] = defaultdict(set)
    for number, storages in enumerate(used):
        for storage in storages:
            users[storage].add(number)
    places = {buffer: n for n, buffer in enumerate(layout.root.allocations)}
    shown, cut = None, None
    for before, after in pairwise(versions):
        was, nests = nests, list(map(address, nests_of(after)))
        changed = [n for n, old in enumerate(was) if nests[n : n + 1] != [old]]
        near = sorted({*changed, *(m for n in changed for each in used[n] for m in users[each])})
        if not changed or len(was) != len(nests) or len(near) * _LEAST_GAIN > len(nests):
            return
        # TVM would shrink a buffer to what the close-up uses of it, so others' are not allocated.
        own = {each.buffer for n in changed for each in used[n]}
        buffers = sorted(places[buffer] for buffer in own if buffer in places)
        try:
            old = cut.after if cut and shown == changed else cut_down(before, near, buffers)
            new = cut_down(after, near, buffers)
        except Refusal:
            return
        held = [site for n in near for site in sites[n]]
        shown, cut = changed, _Cut(old, new, held, {site for n in changed for site in sites[n]})
        yield cut
