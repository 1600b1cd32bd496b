"""The branches of a tile program that give some of a block's threads a job of their own."""

from tedd.analysis.loops.sites import Layout, Site
from tedd.ir import grammar as ir
from tedd.ir.tiles import barrier_level, thread_ids
from tedd.ir.walks import walk

_WHOLE = ("block", "cluster", "grid")
_ELECTIONS = ("elect_sync", "shuffle_elect")


def roles_in(layout: Layout) -> set[Site]:
    """Each `if` that asks only which thread or warp runs it, and its `else`."""
    ids = {var for site in layout.sites for var in thread_ids(site.stmt)}
    found: set[Site] = set()
    for site in layout.sites:
        if isinstance(site.stmt, ir.Let) and _picks_threads(site.stmt.value, ids):
            ids.add(site.stmt.var)
        elif site.op in ("if", "else") and site.is_container:
            found.update([site] if _picks_threads(_condition(layout, site), ids) else ())
    return found


def side_by_side(layout: Layout) -> list[tuple[Site, Site]]:
    """The pairs of roles that run at the same time, on other threads with no barrier between."""
    roles = roles_in(layout)
    threads = {
        role: [
            (site.op, _condition(layout, site))
            for site in (*role.containers, role)
            if site in roles
        ]
        for role in roles
    }
    pairs: list[tuple[Site, Site]] = []
    running: list[Site] = []
    for site in layout.sites:
        if site in roles:
            apart = (other for other in running if other not in site.containers)
            pairs += [(other, site) for other in apart if threads[other] != threads[site]]
            running.append(site)
        elif site.op == "kernel" or (
            barrier_level(site.stmt) in _WHOLE and roles.isdisjoint(site.containers)
        ):
            running = []
    return pairs


def _condition(layout: Layout, branch: Site) -> ir.Expr:
    """An `else` has none of its own, but what stands in it knows that of the `if`."""
    return layout.sites[branch.position + 1].branches[len(branch.branches)].condition


def _picks_threads(test: ir.Expr, ids: set[ir.Var]) -> bool:
    parts = list(walk(test))
    unknowns = [each for each in parts if isinstance(each, ir.Var | ir.Load)]
    elects = any(isinstance(each, ir.Call) and each.name.endswith(_ELECTIONS) for each in parts)
    return ids.issuperset(unknowns) and (elects or bool(unknowns))
