"""Each site's iterators, loops and former loops, and the relations between them."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from tedd.analysis.loops.history import History
from tedd.analysis.loops.links import Link
from tedd.analysis.loops.sites import Axis, Loop, Site
from tedd.base.phrases import counted
from tedd.ir import grammar as ir
from tedd.ir.lengths import as_expr, constant
from tedd.ir.printer import size_of, text_of
from tedd.ir.tiles import PIPELINE_STAGES
from tedd.ir.walks import calls
from tedd.model.schedule import IterVar, Kind, Path, Relation

_STYLES = {"parallel": Kind.PARALLELIZED, "vectorized": Kind.VECTORIZED, "unrolled": Kind.UNROLLED}


class IterVars:
    """`itervars` and `relations` by site. The sites' stages are numbered from `first`."""

    def __init__(self, history: History, first: int) -> None:
        self._history, self._first = history, first
        sites = history.layout.sites
        self.itervars: dict[Site, list[IterVar]] = defaultdict(list)
        self.relations: dict[Site, list[Relation]] = defaultdict(list)
        self._loops: dict[Loop, Path] = {}
        self._paths: dict[Axis, Path] = {}
        for site in sites:
            self._list_own(site)
        recorded = self._homes()
        for site, link in recorded:
            self._list_former(site, link)
        for site, links in zip(sites, history.origins, strict=True):
            for link in links:
                self._list_former(site, link)
                self._relate(site, link)
        for site, link in recorded:
            self._relate(site, link)

    def attach(self, site: Site) -> Path | None:
        """The innermost loop around `site` that is not its own."""
        outer = [loop for loop in site.loops if loop.owner is not site]
        return self._loops[outer[-1]] if outer else None

    def _list_own(self, site: Site) -> None:
        for (axis, domain), (_, value) in zip(site.iterators, site.bindings, strict=True):
            kind, binding = Kind(domain.kind), site.printer.text(value)
            self._add(site, axis, kind, reduces=kind == Kind.COMM_REDUCE, binding=binding)
        own = [loop for loop in site.loops if loop.owner is site]
        for index, loop in enumerate(own):
            self._loops[loop] = self._add(
                site,
                loop.axis,
                _kind(loop),
                index,
                thread=loop.stmt.thread,
                reduces=loop.reduces,
                guarded=loop.guarded,
                scalable=calls("vscale", as_expr(loop.axis.extent)),
                annotations=_annotations(loop.stmt),
            )

    def _homes(self) -> list[tuple[Site, Link]]:
        """Each recorded link that still leads to a loop, with the site that owns that loop."""
        sites = self._history.layout.sites
        homes = {loop.axis: sites[path[0] - self._first] for loop, path in self._loops.items()}
        found = []
        for link in reversed(self._history.links):
            home = next((homes[axis] for axis in link.targets if axis in homes), None)
            if home is not None:
                homes |= dict.fromkeys(link.sources, home)
                found.append((home, link))
        return found[::-1]

    def _list_former(self, site: Site, link: Link) -> None:
        """List the axes of `link` that are no loops."""
        ends = (*link.sources, *link.targets)
        listed = [self._listed(self._paths[axis]) for axis in ends if axis in self._paths]
        reduces = any(axis in self._history.reducing for axis in ends) or (
            bool(listed) and all(itervar.reduces for itervar in listed)
        )
        for axis in ends:
            if axis not in self._paths:
                intrin = self._history.replaced.get(axis)
                kind = Kind.COMM_REDUCE if reduces else Kind.DATA_PAR
                kind = Kind.TENSORIZED if intrin else kind
                self._add(site, axis, kind, reduces=reduces, intrin=intrin)

    def _relate(self, site: Site, link: Link) -> None:
        # Two loops of a function can have one variable; the one around this site is meant.
        around = {loop.axis: self._loops[loop] for loop in site.loops}
        sources, targets = (
            tuple(around.get(axis) or self._paths[axis] for axis in end)
            for end in (link.sources, link.targets)
        )
        self.relations[site].append(replace(link.relation, sources=sources, targets=targets))

    def _add(self, site: Site, axis: Axis, kind: Kind, index: int = -1, **facts: Any) -> Path:
        listed = self.itervars[site]
        self._paths[axis] = path = (self._first + site.position, len(listed))
        listed.append(
            IterVar(axis.name, index, kind, size_of(axis.start), size_of(axis.extent), **facts)
        )
        return path

    def _listed(self, path: Path) -> IterVar:
        return self.itervars[self._history.layout.sites[path[0] - self._first]][path[1]]


def _kind(loop: Loop) -> Kind:
    style = loop.stmt.style
    if style in _STYLES:
        return _STYLES[style]
    if loop.reduces:
        return Kind.COMM_REDUCE
    # Without a block, nothing says that the rounds of a loop are independent.
    in_block = loop.owner is not None and loop.owner.op == "block"
    return Kind.DATA_PAR if in_block or loop.stmt.thread else Kind.ORDERED


def _annotations(loop: ir.For) -> tuple[str, ...]:
    step = [f"step {text_of(loop.step)}"] if loop.step else []
    return (*step, *map(_annotation, loop.annotations))


def _annotation(entry: ir.Entry) -> str:
    stages = constant(entry.value) if entry.key == PIPELINE_STAGES else None
    return f"pipelined in {counted(stages, 'stage')}" if stages else text_of(entry)
