"""What each loop is to the sites under it: whose it is, and whether it reduces or is guarded."""

from collections.abc import Hashable, Mapping
from math import prod

from tedd.analysis.loops.sites import Layout, Loop, Site, find_sites
from tedd.ir import grammar as ir
from tedd.ir.lengths import Length, as_expr, constant
from tedd.ir.ranges import Ranges, interval_of
from tedd.ir.sums import as_length
from tedd.ir.walks import evaluated, variables, walk
from tedd.model.schedule import Kind

# Symbolic extents are usually the large ones.
_SYMBOLIC_EXTENT = 1024


def layout_of(program: ir.Function, keys: Mapping[ir.Expr, Hashable]) -> Layout:
    """The sites of a function, with all that is known of its loops."""
    layout = find_sites(program, keys)
    for site in layout.sites:
        _mark_loops(site)
    _choose_owners(layout.sites)
    return layout


def _mark_loops(site: Site) -> None:
    tested = [branch.condition for branch in site.branches if not branch.opposite_of]
    if site.block and site.block.predicate:
        tested.append(site.block.predicate)
    reduced = [d.value for _, d in site.iterators if d.value and Kind(d.kind) == Kind.COMM_REDUCE]
    guarded, reducing = set(variables(*tested)), set(variables(*reduced))
    for loop in site.loops:
        loop.sites += 1
        loop.reduces |= loop.stmt.var in reducing
        if loop.stmt.var in guarded and not loop.guarded:
            loop.guarded = loop.stmt.style != "vectorized" or _parts_lanes(tested, loop, site)


def _parts_lanes(tested: list[ir.Expr], loop: Loop, site: Site) -> bool:
    """Whether a test can tell a vector's lanes apart. `i * 4 + lane < 100` cannot."""
    ranges = Ranges({o.stmt.var: interval_of(o.axis.start, o.axis.extent) for o in site.loops})
    left = (as_expr(as_length(ranges.simplified(test))) for test in tested)
    return loop.stmt.var in variables(*left)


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
    if loop.stmt.thread and any(other.stmt.thread == loop.stmt.thread for other in outer):
        return 1
    return _count(loop.axis.extent)


def _work(site: Site) -> int:
    """Roughly, the operations in one run of a site."""
    if site.block and site.block.matches:
        sizes = [prod(map(_count, match.buffer.shape)) for match in site.block.matches]
        return len(sizes) * sum(sizes)
    statements = (stmt for stmt in site.statements if not isinstance(stmt, ir.Block))
    values = [expr for stmt in statements for expr in evaluated(stmt)[:1]]
    return 1 + sum(1 for expr in walk(*values) if expr.operands)


def _count(extent: Length) -> int:
    value = constant(extent)
    return _SYMBOLIC_EXTENT if value is None else max(value, 1)
