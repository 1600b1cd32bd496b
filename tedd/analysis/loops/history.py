"""The exact lineage of a function's loops, kept up to date while a trace is replayed.

A loop is known by TVM's own variable, which survives every primitive that does not replace it.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace

from tedd.analysis.loops.bindings import axes_in, inferred_links, window
from tedd.analysis.loops.links import Link, fuse, link, split
from tedd.analysis.loops.sites import Axis, Layout, Loop, Site
from tedd.ir import grammar as ir
from tedd.ir.lengths import product
from tedd.ir.printer import text_of

# These rewrite bindings, but leave every block where it is and its lineage true.
_LOOP_PRIMITIVES = ("Split", "Fuse", "AddUnitLoop", "Reorder")
_PLACING_PRIMITIVES = ("ComputeAt", "ReverseComputeAt")


@dataclass(frozen=True)
class Instruction:
    """One primitive, as it was applied."""

    kind: str
    """TVM's name for it, such as "ComputeAt"."""
    name: str
    """That of its method, such as "compute_at"."""
    taken: list[Hashable]
    given: list[Hashable]
    """The keys of the loops that it took, and gave."""
    by_parts: bool = False
    """A split was asked for its outer extent."""
    unguarded: bool = False
    intrinsic: str | None = None
    """What it tensorized with."""


@dataclass(frozen=True)
class History:
    """A function, and how its loops came about."""

    layout: Layout
    origins: list[list[Link]]
    """For each site, the links from its iterators to the loops that it first had."""
    intrinsics: dict[int, str] = field(default_factory=dict)
    """The intrinsic of each tensorized site, by position."""
    links: tuple[Link, ...] = ()
    """Every split and fuse so far, in order."""
    reducing: frozenset[Axis] = frozenset()
    """The loops, past and present, that run over a reduction."""
    replaced: dict[Axis, str] = field(default_factory=dict)
    """The loops that an intrinsic has replaced, and its name."""


def inferred_history(layout: Layout) -> History:
    """What a function tells of itself."""
    return History(layout, [inferred_links(site) for site in layout.sites])


def history_after(before: History, instruction: Instruction, layout: Layout) -> History:
    """The history once `instruction` has turned the function of `before` into that of `layout`."""
    old, new = _loops(before.layout), _loops(layout)
    reducing = before.reducing | reducing_loops(before.layout)
    after = replace(before, layout=layout, reducing=reducing)
    if instruction.kind not in _LOOP_PRIMITIVES:
        return _follow_blocks(before, after, instruction)
    if not instruction.given:
        return after
    taken = [old[key].axis for key in instruction.taken]
    given = [new[key].axis for key in instruction.given]
    return replace(after, links=(*before.links, _loop_link(instruction, taken, given)))


def reducing_loops(layout: Layout) -> set[Axis]:
    return {loop.axis for site in layout.sites for loop in site.loops if loop.reduces}


def _loops(layout: Layout) -> dict[Hashable, Loop]:
    loops = dict.fromkeys(loop for site in layout.sites for loop in site.loops)
    return {loop.axis.key: loop for loop in loops}


def _loop_link(instruction: Instruction, taken: list[Axis], given: list[Axis]) -> Link:
    if instruction.kind == "AddUnitLoop":
        return link("Singleton", [], given)
    if instruction.kind == "Fuse":
        return fuse(taken, given[0])
    return split(taken[0], given, by_parts=instruction.by_parts, unguarded=instruction.unguarded)


def _follow_blocks(before: History, after: History, instruction: Instruction) -> History:
    """Carry over what is known of each block whose bindings `instruction` has left alone."""
    known = {_signature(site): site for site in before.layout.sites}
    old, new = _loops(before.layout), _loops(after.layout)
    intrinsic = instruction.intrinsic
    origins, intrinsics = [], {}
    for site in after.layout.sites:
        earlier = known.get(_signature(site))
        origins.append(
            before.origins[earlier.position] if earlier else _origin(site, instruction, old)
        )
        if earlier and earlier.position in before.intrinsics:
            intrinsics[site.position] = before.intrinsics[earlier.position]
        elif intrinsic and _matches(site) and not (earlier and _matches(earlier)):
            intrinsics[site.position] = intrinsic
    gone = {loop.axis: intrinsic for key, loop in old.items() if intrinsic and key not in new}
    return replace(after, origins=origins, intrinsics=intrinsics, replaced=before.replaced | gone)


def _matches(site: Site) -> bool:
    return bool(site.block and site.block.matches)


def _signature(site: Site) -> Hashable:
    """By text, since each version of a function numbers its variables anew."""
    return tuple(
        (axis, text_of(axis.extent), text_of(value), *axes_in(site, value))
        for axis, value in site.bindings
    ) or (site.op, site.block and site.block.name)


def _origin(site: Site, instruction: Instruction, old: dict[Hashable, Loop]) -> list[Link]:
    """Links for a block that was just made, or bound anew. They state its bindings, no more."""
    links = []
    for iterator, value in site.bindings:
        targets = axes_in(site, value)
        fresh = [axis.extent for axis in targets if axis.key not in old]
        if isinstance(value, ir.Var) and targets:
            links.append(link("Bind", [iterator], targets))
        elif targets and instruction.kind in _PLACING_PRIMITIVES:
            links.append(window(site, iterator, value, product(fresh), inferred=False))
        elif targets:
            links.append(link("Other", [iterator], targets, text=instruction.name))
    return links
