"""Two snapshots side by side in one view, with their changes marked."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import PurePath
from typing import TYPE_CHECKING, Protocol, cast

from tedd.analysis.changes.compare import changes_between, not_compared
from tedd.analysis.memory.changes import figure_changes
from tedd.analysis.tuning import time_changes
from tedd.base.groups import grouped
from tedd.base.phrases import some
from tedd.model.change import Change
from tedd.model.finding import Finding
from tedd.model.schedule import ScheduleData, stages_by_id
from tedd.views.choice import view_of
from tedd.views.diagram import (
    Detail,
    Diagram,
    DiagramNode,
    Fact,
    Group,
    Line,
    Mark,
    MarkKind,
    Options,
)
from tedd.views.view import CODE, MEMORY, Sketched, View

if TYPE_CHECKING:
    from tedd.model.graph import GraphData
    from tedd.views.listing import SideBySide
    from tedd.views.memory.sketch import Sketch

SIDES = ("before", "after")

_LONGEST_MARK = 150
_MOST_PLACES = 3
_GOES = {"removed", "replaced", "combined", "folded", "unfused", "inlined"}
"""The kinds that remove what they name in the earlier snapshot."""
_COMES = {"added", "replaced", "combined", "folded", "split", "layout"}
"""The kinds that add what they name in the later one."""
_COMES_FIRST = {"fused", "composite", "external", "cache", "rfactor", "decomposed", "blockized"}
"""The kinds that add the first thing that they name there, and change the others."""


class Side(Protocol):
    """One snapshot's half of the picture, by its own ids."""

    def diagram(self) -> Diagram: ...

    def details(self) -> dict[str, Detail]: ...

    def openings(self) -> dict[str, tuple[str, View]]: ...

    def place(self, key: str) -> str:
        """The id of what is drawn for a part of the snapshot."""


class _CodeSide:
    """A listing or a sketch has all of a snapshot."""

    def __init__(self, view: View) -> None:
        self.diagram, self.details, self.openings = view.diagram, view.details, view.openings

    def place(self, key: str) -> str:
        return key


def _is_bookkeeping_changed(
    before: "ScheduleData | GraphData", after: "ScheduleData | GraphData", changes: Sequence[Change]
) -> bool:
    """A diff never hides what has changed."""
    if isinstance(before, ScheduleData) or isinstance(after, ScheduleData):
        return False
    old, new = ({graph.nodes[n].id for n in graph.bookkeeping} for graph in (before, after))
    return not all(old.isdisjoint(c.before) and new.isdisjoint(c.after) for c in changes)


class DiffView:
    def __init__(
        self,
        before: "ScheduleData | GraphData",
        after: "ScheduleData | GraphData",
        name: str | None,
        options: Options,
        changes: Sequence[Change] | None = None,
        left_out: Sequence[str] = (),
        files: Sequence[str] = ("", ""),
    ) -> None:
        """`changes` saves finding them again, for a caller that has them and what they omit.

        `files` has the path that each side was read from, if any.
        """
        self.files = files
        self.titles = [
            f"{side.title()}: {name}" if name else side.title()
            for side, name in zip(SIDES, file_names(files), strict=True)
        ]
        self.left_out = left_out
        self.before, self.after, self.options = before, after, options
        self.changes = changes_between(before, after) if changes is None else tuple(changes)
        if _is_bookkeeping_changed(before, after, self.changes):
            self.options = options = replace(options, bookkeeping=True)
        self._later = view_of(after, name, options)
        self.name, self.names = self._later.name, self._later.names
        if self.name != MEMORY:  # A trace's page would draw it for both sides of every step.
            self.names = tuple(each for each in self.names if each != MEMORY)

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        """Those of the later snapshot."""
        return tuple(
            replace(finding, ids=tuple(_id("after", key) for key in finding.ids))
            for finding in self._later.findings
        )

    @cached_property
    def figures(self) -> tuple[Change, ...]:
        """What the changes did to sectors, bank conflicts and strides, and to a measured time."""
        if not self.changes:
            return ()
        counted = figure_changes(self.before, self.after, self.options.device)
        return (*counted, *time_changes(self.before, self.after))

    def switch(self, name: str) -> View:
        other = DiffView(
            self.before, self.after, name, self.options, self.changes, self.left_out, self.files
        )
        other.figures = self.figures
        return other

    @cached_property
    def wholes(self) -> dict[str, View]:
        """Each side by itself. What folds in a diff is what did not change, and no repeat."""
        options = replace(self.options, fold=None)
        snapshots = zip(SIDES, (self.before, self.after), strict=True)
        return {side: view_of(snapshot, self.name, options) for side, snapshot in snapshots}

    @cached_property
    def _sides(self) -> dict[str, Side]:
        sides: dict[str, Side] = {}
        for side, snapshot in zip(SIDES, (self.before, self.after), strict=True):
            if self.name in (CODE, MEMORY):
                sides[side] = _CodeSide(self.wholes[side])
            elif isinstance(snapshot, ScheduleData):
                from tedd.views.diff.schedule import ScheduleSide

                names = {k: snapshot.stages[n].name for k, n in stages_by_id(snapshot).items()}
                marks = [mark for change in self.changes for mark in _marks(change, side, names)]
                sides[side] = ScheduleSide(snapshot, self.name, self.options, marks)
            else:
                from tedd.views.diff.graph import GraphSide

                marks = [mark for change in self.changes for mark in _marks(change, side, {})]
                sides[side] = GraphSide(snapshot, self.name, self.options, marks)
        return sides

    def diagram(self) -> Diagram:
        halves = {side: half.diagram() for side, half in self._sides.items()}
        later = halves["after"]
        direction = "left" if halves["before"].direction == "left" else later.direction
        whole = Diagram(later.name, direction, arrangement="grid")
        for title, (side, half) in zip(self.titles, halves.items(), strict=True):
            box = _group(side, Group("all", title, "plain", half.nodes, half.groups))
            whole.groups.append(box)
            whole.edges += [
                edge._replace(source=_id(side, edge.source), target=_id(side, edge.target))
                for edge in half.edges
            ]
            whole.marks += [mark._replace(id=_id(side, mark.id)) for mark in half.marks]
        whole.captions = [] if self.changes else list(map(_caption, self._no_changes()))
        whole.captions += _of_sides(halves["before"].captions, later.captions)
        return whole

    def listing(self) -> "SideBySide":
        from tedd.views.code.compare import passages
        from tedd.views.listing import Listing, SideBySide

        old, new = (view.listing() for view in self.wholes.values())
        assert isinstance(old, Listing) and isinstance(new, Listing)
        named = (key for change in self.changes for key in change.after[:1])
        told = ["  # ".join(filter(None, (line.text, line.remark))) for line in self.outline()]
        captions = list(_of_sides(old.captions, new.captions))
        return SideBySide(
            old, new, passages(old, new, named, self.options.fold), told, captions, self.titles
        )

    def sketch(self) -> "Sketch":
        from tedd.views.memory.sketch import side_by_side

        return side_by_side(
            {k: cast(Sketched, view).sketch() for k, view in self.wholes.items()}, self.titles
        )

    def outline(self) -> list[Line]:
        """Changes that read alike share a line."""
        return [self._line(changes) for changes in self._alike] or self._no_changes()

    def places(self) -> list[list[tuple[str, str]]]:
        """For each line of the outline, the id and the name of every place that it is about."""
        found = (enumerate(changes, 1) for changes in self._alike)
        return [
            [(key, self._node_name(c) or f"place {n}") for n, c in each if (key := self._place(c))]
            for each in found
        ]

    @cached_property
    def _alike(self) -> list[list[Change]]:
        return [*grouped((*self.changes, *self.figures), lambda change: change.message).values()]

    def _place(self, change: Change) -> str:
        side, keys = ("after", change.after) if change.after else ("before", change.before)
        return _id(side, self._sides[side].place(keys[0])) if keys else ""

    def _line(self, changes: list[Change]) -> Line:
        first = changes[0]
        remarks = [f"{len(changes):,} times"] if len(changes) > 1 else []
        if names := [name for name in map(self._node_name, changes) if name]:
            remarks.append(f"at {some(names, _MOST_PLACES)}")
        return Line(0, first.message, self._place(first), ", ".join(remarks))

    def _node_name(self, change: Change) -> str:
        """A graph's changes name ops, of which there are many; this tells which one is meant."""
        snapshot, keys = (
            (self.after, change.after) if change.after else (self.before, change.before)
        )
        if isinstance(snapshot, ScheduleData) or not keys:
            return ""
        node = snapshot.find(keys[0])
        is_plain = node.kind in ("input", "weight") or self._op_counts[node.op] <= 1
        return "" if is_plain else node.name

    @cached_property
    def _op_counts(self) -> Counter[str]:
        """How often each op occurs, on the side that has more of it."""
        counts: Counter[str] = Counter()
        for snapshot in (self.before, self.after):
            if not isinstance(snapshot, ScheduleData):
                counts |= Counter(node.op for node in snapshot.nodes)
        return counts

    def _no_changes(self) -> list[Line]:
        remarks = [*self.left_out, *not_compared(self.before, self.after)]
        headline = "No changes in what was compared." if remarks else "No changes."
        return [Line(0, headline), *[Line(0, "", remark=remark) for remark in remarks]]

    def marks(self) -> list[Mark]:
        return []

    def details(self) -> dict[str, Detail]:
        found = {
            _id(side, key): _detail(side, detail)
            for side, half in self._sides.items()
            for key, detail in half.details().items()
        }
        for key, text in self.told().items():
            if detail := found.get(key):
                told = Fact("Changes", text, about_others=True)
                found[key] = detail._replace(facts=[told, *detail.facts])
        return found

    def told(self) -> dict[str, str]:
        """The messages of the changes that concern each id."""
        found: dict[str, dict[str, None]] = {}
        for change in self.changes:
            for side, half in self._sides.items():
                for key in getattr(change, side):
                    found.setdefault(_id(side, half.place(key)), {})[change.message] = None
        return {key: "\n".join(messages) for key, messages in found.items()}

    def openings(self) -> dict[str, tuple[str, View]]:
        return {
            _id(side, key): opening
            for side, half in self._sides.items()
            for key, opening in half.openings().items()
        }


def file_names(paths: Sequence[str]) -> list[str]:
    """The ends of two paths: their names, with as many folders as tell them apart."""
    old, new = (PurePath(path).parts for path in paths)
    differing = (n for n in range(1, max(len(old), len(new)) + 1) if old[-n:] != new[-n:])
    length = next(differing, 1)
    return [str(PurePath(*parts[-length:])) if parts else "" for parts in (old, new)]


def _of_sides(before: Sequence[str], after: Sequence[str]) -> Iterator[str]:
    """The captions of both halves. One that only a half has names it."""
    for caption in dict.fromkeys([*before, *after]):
        side = "After: " if caption not in before else "Before: " if caption not in after else ""
        yield side + caption


def _caption(line: Line) -> str:
    return line.text or f"# {line.remark}"


def _id(side: str, key: str) -> str:
    return key and f"{side}_{key}"


def _marks(change: Change, side: str, names: dict[str, str]) -> Iterator[Mark]:
    """The message goes on the first part in the later snapshot, if there is one.

    `names` has the name of the box that each part is in, which the message need not repeat.
    """
    for n, key in enumerate(getattr(change, side)):
        text = (
            change.detail if change.detail and names.get(key) == change.heading else change.message
        )
        if len(text) > _LONGEST_MARK:
            text = text[: _LONGEST_MARK - 1] + "…"
        worded = n == 0 and (side == "after" or not change.after)
        yield Mark(key, _mark_kind(change, side, key), text if worded else "")


def _mark_kind(change: Change, side: str, key: str) -> MarkKind:
    about_loops = any(part.startswith("IterVar") for part in change.before[:1] + change.after[:1])
    if about_loops and not key.startswith("IterVar"):
        return "changed"  # The stage that gained or lost a loop.
    if side == "before":
        return "removed" if change.kind in _GOES else "changed"
    if change.kind == "layout" and not about_loops:  # That of a tile.
        return "changed"
    comes = change.kind in _COMES or (change.kind in _COMES_FIRST and key == change.after[0])
    return "added" if comes else "changed"


def _group(side: str, group: Group) -> Group:
    def node(old: DiagramNode) -> DiagramNode:
        rows = [row._replace(id=_id(side, row.id)) if row.id else row for row in old.rows]
        return old._replace(id=_id(side, old.id), rows=rows)

    inner = [_group(side, held) for held in group.groups]
    return replace(group, id=_id(side, group.id), nodes=list(map(node, group.nodes)), groups=inner)


def _detail(side: str, detail: Detail) -> Detail:
    return detail._replace(
        producers=[_id(side, key) for key in detail.producers],
        consumers=[_id(side, key) for key in detail.consumers],
        lineage=[_id(side, key) for key in detail.lineage],
        reads=[_id(side, key) for key in detail.reads],
        writes=[_id(side, key) for key in detail.writes],
    )
