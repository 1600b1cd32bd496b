"""A function as a list of the places where work is done, each with the loops around it."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from typing import Any

from tedd.base.limits import limit_nesting, limit_nodes
from tedd.readers.expressions import constant, operands, variables, walk
from tedd.readers.tensorir.linear import simplified_within
from tedd.readers.tensorir.statements import (
    Else,
    descend,
    expressions_of,
    op_of,
    parts,
    style_of,
    thread_of,
)

REDUCE = 2
"""TVM's iter_type of a reduction's iterator."""

# Symbolic extents are usually the large ones.
_SYMBOLIC_EXTENT = 1024
_PRELUDES = ("let", "allocate", "attr", "assert")


@dataclass(frozen=True)
class Axis:
    """A loop, a block iterator, or a range that loops were made from. Equal if their keys are."""

    key: Any
    """TVM's variable, where there is one."""
    name: str = field(compare=False)
    start: Any = field(compare=False)
    extent: Any = field(compare=False)


@dataclass(eq=False)
class Loop:
    axis: Axis
    stmt: Any
    thread: str | None
    first: int
    """Position of the first site under it."""
    sites: int = 0
    """How many sites are under it."""
    owner: "Site | None" = None
    reduces: bool = False
    guarded: bool = False


@dataclass(eq=False)
class Site:
    """A block, or a statement outside any block's own body. Each becomes a stage."""

    position: int
    op: str
    stmt: Any
    loops: tuple[Loop, ...]
    """Every loop around it, outermost first, those outside `inside` too."""
    inside: "Site | None"
    branches: tuple[Any, ...]
    """The `if` and `else` statements around it."""
    preludes: list[Any]
    """Lets and the like that come just before it, and have no site of their own."""
    in_init: bool = False
    is_container: bool = False

    @cached_property
    def iterators(self) -> list[tuple[Axis, Any]]:
        """A block's iterators, each with the expression that it is bound to."""
        if self.op != "block":
            return []
        return [
            (Axis(it.var, str(it.var.name), it.dom.min, it.dom.extent), value)
            for it, value in zip(self.stmt.block.iter_vars, self.stmt.iter_values, strict=True)
        ]

    @property
    def containers(self) -> list["Site"]:
        """The sites around it, outermost first."""
        chain, site = [], self.inside
        while site is not None:
            chain.append(site)
            site = site.inside
        return chain[::-1]

    @cached_property
    def scope(self) -> dict[Any, Axis]:
        """The loops and the outer blocks' iterators that its bindings can name, by variable."""
        outer = [axis for site in self.containers for axis, _ in site.iterators]
        return {axis.key: axis for axis in (*outer, *(loop.axis for loop in self.loops))}

    @cached_property
    def names(self) -> dict[Any, str]:
        """A name with primes for each variable that an inner one of the same name hides."""
        seen: Counter[str] = Counter()
        names = {}
        for axis in reversed([*self.scope.values(), *(axis for axis, _ in self.iterators)]):
            if seen[axis.name]:
                names[axis.key] = axis.name + "'" * seen[axis.name]
            seen[axis.name] += 1
        return names

    @cached_property
    def statements(self) -> list[tuple[Any, str]]:
        """The statements that it stands for, with their ops."""
        found = [(stmt, op_of(stmt)) for stmt in self.preludes]
        if self.op == "block" and not self.is_container:
            return found + [(stmt, op) for stmt, op, _ in descend(self.stmt)]
        return [*found, (self.stmt, self.op)]


@dataclass
class Nest:
    sites: list[Site] = field(default_factory=list)
    root: Any = None
    """The implicit block around the whole body, if there is one."""
    declarations: list[Any] = field(default_factory=list)
    """The statements outside any site that declare a view of some buffer."""


@dataclass(frozen=True)
class _Place:
    loops: tuple[Loop, ...] = ()
    inside: Site | None = None
    branches: tuple[Any, ...] = ()
    in_init: bool = False
    depth: int = 0


def nest_of(func: Any) -> Nest:
    nest, body = Nest(), func.body
    if op_of(body) == "block" and body.block.name_hint == "root" and not body.block.iter_vars:
        nest.root, body = body.block, body.block.body
    if op_of(body) != "evaluate" or constant(body.value) is None:  # TVM's empty statement.
        _find_sites(nest, body)
    _mark_loops(nest.sites)
    return nest


def conditions_of(site: Site) -> list[Any]:
    """The branches around a site that no container shows."""
    shown = {id(outer.stmt) for outer in site.containers}
    inherited = len(site.inside.branches) if site.inside else 0
    return [branch for branch in site.branches[inherited:] if id(branch) not in shown]


def _find_sites(nest: Nest, body: Any) -> None:
    # Among blocks, a branch is a block's condition and a let its prelude. Elsewhere each is a site.
    has_blocks = any(op == "block" for _, op, _ in descend(body))
    preludes: list[Any] = []
    pending = [(body, _Place())]
    while pending:
        stmt, place = pending.pop()
        limit_nesting(place.depth, "the function")
        op = op_of(stmt)
        nested, following = parts(stmt, op)
        pending.extend((part, place) for part in reversed(following))
        inner = replace(place, depth=place.depth + 1) if nested else place
        if op in ("if", "else"):
            inner = replace(inner, branches=(*place.branches, stmt))
        if op in ("for", "thread"):
            inner = replace(inner, loops=(*place.loops, _loop(stmt, op, len(nest.sites))))
        elif op == "declare":
            nest.declarations.append(stmt)
        elif has_blocks and op in _PRELUDES and (nested or _continues(pending, place)):
            preludes.append(stmt)
        elif op != "sequence" and not (has_blocks and op in ("if", "else")):
            site = _add_site(nest, stmt, op, place, preludes)
            preludes = []
            site.is_container = _holds_sites(stmt) if op == "block" else bool(nested)
            nested = nested if site.is_container else []
            inner = replace(inner, inside=site, in_init=False) if nested else inner
        places = [replace(inner, in_init=True), inner] if len(nested) == 2 else [inner]
        pending.extend(reversed(list(zip(nested, places, strict=False))))


def _continues(pending: list[tuple[Any, _Place]], place: _Place) -> bool:
    return bool(pending) and pending[-1][1] is place


def _add_site(nest: Nest, stmt: Any, op: str, place: _Place, preludes: list[Any]) -> Site:
    position = len(nest.sites)
    limit_nodes(position, "the function")
    site = Site(
        position, op, stmt, place.loops, place.inside, place.branches, preludes, place.in_init
    )
    nest.sites.append(site)
    return site


def _loop(stmt: Any, op: str, first: int) -> Loop:
    var, start, extent = (
        (stmt.loop_var, stmt.min, stmt.extent) if op == "for" else (stmt.node.var, 0, stmt.value)
    )
    return Loop(Axis(var, str(var.name), start, extent), stmt, thread_of(stmt, op), first)


def _holds_sites(block: Any) -> bool:
    """Whether a block's body has blocks, threads or scheduled loops, which mere text would hide.

    The loops of a tensor intrinsic, which comes with matched buffers, are not the schedule's.
    """
    own_loops = not block.block.match_buffers
    return any(
        op == "block" or thread_of(stmt, op) or (own_loops and op == "for" and int(stmt.kind))
        for stmt, op, depth in descend(block)
        if depth
    )


def _mark_loops(sites: list[Site]) -> None:
    for site in sites:
        for loop in site.loops:
            loop.sites += 1
        if not site.loops:
            continue
        tested = [branch.condition for branch in site.branches if not isinstance(branch, Else)]
        reduced = []
        if site.op == "block":
            tested.append(site.stmt.predicate)
            pairs = zip(site.stmt.block.iter_vars, site.iterators, strict=True)
            reduced = [value for it, (_, value) in pairs if it.iter_type == REDUCE]
        guarded, reducing = set(variables(*tested)), set(variables(*reduced))
        for loop in site.loops:
            if guarded and loop.axis.key in guarded and not loop.guarded:
                loop.guarded = style_of(loop.stmt) != "vectorized" or _parts_lanes(
                    tested, loop, site
                )
            loop.reduces |= bool(reducing) and loop.axis.key in reducing
    _choose_owners(sites)


def _parts_lanes(tested: list[Any], loop: Loop, site: Site) -> bool:
    """Whether a test can tell a vector's lanes apart. `i * 4 + lane < 100` cannot."""
    # An axis may be launched twice around one site.
    axes = dict.fromkeys(outer.axis for outer in site.loops)
    ranges = [(axis.key, axis.start, axis.extent) for axis in axes]
    return loop.axis.key in set(variables(*(simplified_within(test, ranges) for test in tested)))


def _choose_owners(sites: list[Site]) -> None:
    """Give each loop to the site that does most work under it; the later one in a tie.

    The heaviest site under a loop is also the heaviest under each loop between the two, so a
    site's own loops are always the innermost ones around it.
    """
    heaviest: dict[Loop | Site, int] = {}
    for site in reversed(sites):
        if not site.loops:
            continue
        outside = len(site.inside.loops) if site.inside else 0
        alone = all(loop.sites == 1 for loop in site.loops)
        work = 1 if alone else heaviest.get(site) or _work(site)
        for depth in reversed(range(outside, len(site.loops))):
            loop = site.loops[depth]
            if work > heaviest.get(loop, 0):
                heaviest[loop], loop.owner = work, site
            work *= _rounds(loop, site.loops[:depth])
        if site.inside:
            heaviest[site.inside] = heaviest.get(site.inside, 0) + work


def _rounds(loop: Loop, outer: tuple[Loop, ...]) -> int:
    """How many times a loop multiplies work: not at all if its threads are already running."""
    if loop.thread and any(other.thread == loop.thread for other in outer):
        return 1
    return _count(loop.axis.extent)


def _work(site: Site) -> int:
    """Roughly, the operations in one run of a site."""
    if site.op == "block" and site.stmt.block.match_buffers:
        matched = site.stmt.block.match_buffers
        sizes = [prod(map(_count, match.buffer.shape)) for match in matched]
        return len(sizes) * sum(sizes)
    evaluated = [
        expr
        for stmt, op in site.statements
        if op != "block"
        for expr in expressions_of(stmt, op)[:1]
    ]
    return 1 + sum(1 for node in walk(*evaluated) if operands(node))


def _count(extent: Any) -> int:
    value = constant(extent)
    return _SYMBOLIC_EXTENT if value is None else max(value, 1)
