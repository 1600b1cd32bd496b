"""The exact lineage of a function's loops, kept up to date while a trace is replayed.

A loop is known by its variable, which survives every primitive that does not replace the loop.
"""

from dataclasses import dataclass, field, replace
from math import prod
from typing import Any

from tedd.readers.expressions import text_of
from tedd.readers.tensorir.bindings import axes_in, inferred_links, window
from tedd.readers.tensorir.linear import amount, is_variable
from tedd.readers.tensorir.links import Link, fuse, link, split
from tedd.readers.tensorir.nest import Axis, Loop, Nest, Site, nest_of

# These rewrite bindings, but leave every block where it is and its lineage true.
_LOOP_PRIMITIVES = ("Split", "Fuse", "AddUnitLoop", "Reorder")
_PLACING_PRIMITIVES = ("ComputeAt", "ReverseComputeAt")


@dataclass(frozen=True)
class Call:
    """One applied instruction, with the variables of the loops that it took and gave."""

    instruction: Any
    name: str
    taken: list[Any]
    given: list[Any]


@dataclass(frozen=True)
class History:
    """A function, and how its loops came about."""

    func: Any
    nest: Nest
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


def inferred_history(func: Any) -> History:
    """What a function tells of itself."""
    nest = nest_of(func)
    return History(func, nest, [inferred_links(site) for site in nest.sites])


def history_after(before: History, call: Call, func: Any) -> History:
    """The history once `call` has turned `before.func` into `func`."""
    nest = nest_of(func)
    old, new = _loops(before.nest), _loops(nest)
    reducing = before.reducing | {loop.axis for loop in old.values() if loop.reduces}
    after = replace(before, func=func, nest=nest, reducing=reducing)
    if call.instruction.kind.name not in _LOOP_PRIMITIVES:
        return _follow_blocks(before, after, call)
    if not call.given:
        return after
    taken, given = [old[var].axis for var in call.taken], [new[var].axis for var in call.given]
    return replace(after, links=(*before.links, _loop_link(call.instruction, taken, given)))


def _loops(nest: Nest) -> dict[Any, Loop]:
    loops = dict.fromkeys(loop for site in nest.sites for loop in site.loops)
    return {loop.axis.key: loop for loop in loops}


def _loop_link(instruction: Any, taken: list[Axis], given: list[Axis]) -> Link:
    if instruction.kind.name == "AddUnitLoop":
        return link("Singleton", [], given)
    if instruction.kind.name == "Fuse":
        return fuse(taken, given[0])
    factors, options = list(instruction.inputs)[1:], list(instruction.attrs)
    unguarded = len(options) > 1 and bool(amount(options[1]))
    return split(taken[0], given, by_parts=factors[-1] is None, unguarded=unguarded)


def _follow_blocks(before: History, after: History, call: Call) -> History:
    """Carry over what is known of each block whose bindings `call` has left alone."""
    known = {_signature(site): site for site in before.nest.sites}
    old, new = _loops(before.nest), _loops(after.nest)
    tensorizing = call.instruction.kind.name == "Tensorize"
    origins, intrinsics = [], {}
    for site in after.nest.sites:
        earlier = known.get(_signature(site))
        origins.append(before.origins[earlier.position] if earlier else _origin(site, call, old))
        if earlier and earlier.position in before.intrinsics:
            intrinsics[site.position] = before.intrinsics[earlier.position]
        elif tensorizing and _matches(site) and not (earlier and _matches(earlier)):
            intrinsics[site.position] = str(call.instruction.attrs[0])
    gone = [loop.axis for var, loop in old.items() if tensorizing and var not in new]
    replaced = before.replaced | {axis: str(call.instruction.attrs[0]) for axis in gone}
    return replace(after, origins=origins, intrinsics=intrinsics, replaced=replaced)


def _matches(site: Site) -> bool:
    return site.op == "block" and bool(site.stmt.block.match_buffers)


def _signature(site: Site) -> tuple[Any, ...]:
    return tuple(
        (axis, text_of(axis.extent), text_of(value), *axes_in(site, value))
        for axis, value in site.iterators
    ) or (site.op, site.stmt.block.name_hint if site.op == "block" else None)


def _origin(site: Site, call: Call, old: dict[Any, Loop]) -> list[Link]:
    """Links for a block that `call` has made, or bound anew. They state its bindings, no more."""
    links = []
    for iterator, value in site.iterators:
        targets = axes_in(site, value)
        fresh = [amount(axis.extent) for axis in targets if axis.key not in old]
        if is_variable(value) and targets:
            links.append(link("Bind", [iterator], targets))
        elif targets and call.instruction.kind.name in _PLACING_PRIMITIVES:
            links.append(window(site, iterator, value, prod(fresh), inferred=False))
        elif targets:
            links.append(link("Other", [iterator], targets, text=call.name))
    return links
