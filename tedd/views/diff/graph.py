"""One graph's half of a diff: unchanged stretches fold, and so do blocks that changed alike."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby

from tedd.analysis.graph.repeats import Repeat, find_repeats
from tedd.base.groups import grouped
from tedd.base.phrases import counted
from tedd.model.graph import LEAVES, GraphData, node_id
from tedd.snapshots.graph import public_graph
from tedd.views.diagram import Detail, Diagram, Mark, Options
from tedd.views.graph.drawing import diagram_of
from tedd.views.graph.scene import Scene, Stretch, scene_of
from tedd.views.graph.view import GraphView
from tedd.views.view import View

_FEWEST_FOLDED = 6
_FEWEST_ON_REQUEST = 2
_MANY_CHANGES = 40
"""Marked nodes, from which blocks that changed alike are drawn once."""
_MOST_NEIGHBOURS = 8
_MOST_BOXES = 125
"""Layout time grows much faster than the number of boxes, and the other half has as many."""


class GraphSide:
    def __init__(
        self, graph: GraphData, view: str, options: Options, marks: Sequence[Mark]
    ) -> None:
        self.graph = public_graph(graph).layers() if view == "layers" else graph
        self.options = options
        self.hidden = () if options.bookkeeping else self.graph.bookkeeping
        # Merging layers numbers the nodes anew, but keeps their names.
        named = {node.name: node.index for node in self.graph.nodes}
        self.index_of = {node.id: named[node.name] for node in graph.nodes}
        self.marks = grouped(marks, lambda mark: self.index_of[mark.id])

    @cached_property
    def scene(self) -> Scene:
        fold = self.options.fold
        if fold is False:
            return scene_of(self.graph, self.options)
        repeats = list(self._repeats()) if fold or len(self.marks) > _MANY_CHANGES else []
        stretches = list(self._stretches(repeats, _FEWEST_ON_REQUEST if fold else _FEWEST_FOLDED))
        layers = {node.index for node in self.graph.nodes if node.kind == "layer"}
        scene = Scene(
            self.graph,
            repeats,
            stretches,
            layers,
            shapes=self.options.shapes,
            bookkeeping=self.options.bookkeeping,
        )
        crowded = len(scene.boxes) > _MOST_BOXES
        return replace(scene, closed={*layers, *scene.boxes}) if crowded else scene

    def _repeats(self) -> Iterator[Repeat]:
        """The runs of equal blocks in which the same happened to each, its weights included."""

        def changes(block: Sequence[int]) -> list[object]:
            nodes = self.graph.nodes
            leaves = [n for index in block for n in nodes[index].inputs if nodes[n].kind in LEAVES]
            found = [
                [mark[1:] for mark in self.marks.get(index, ())] for index in (*block, *leaves)
            ]
            return list(found) if any(found) else []

        for repeat in find_repeats(self.graph, self.hidden):
            start = 0
            for changed, run in groupby(repeat.rounds, changes):
                end = start + len(list(run))
                if changed and end - start > 1:
                    yield repeat.some(start, end)
                start = end

    def _stretches(self, repeats: Sequence[Repeat], fewest: int) -> Iterator[Stretch]:
        """Runs of top-level nodes. Each follows all that it reads, so no cycle can appear."""
        graph = self.graph
        near = self._near_changes() | {self.top[n] for r in repeats for ns in r.rounds for n in ns}
        ops = [node.index for node in graph.producers_first() if node.kind not in LEAVES]
        ops = [index for index in ops if index not in self.hidden]
        runs = [list(run) for is_near, run in groupby(ops, near.__contains__) if not is_near]
        runs = [run for run in runs if len(run) >= fewest]
        counts = [len(run) for run in runs]
        run_of = {index: n for n, run in enumerate(runs) for index in run}
        for node in graph.producers_first():
            if node.kind in LEAVES and node.index not in near and node.index != graph.result:
                homes = [
                    run_of.get(self.top[reader])
                    for reader in graph.readers[node.index]
                    if reader not in self.hidden
                ]
                if homes and None not in homes:
                    runs[homes[0] or 0].append(node.index)
        for run, count in zip(runs, counts, strict=True):
            yield Stretch(f"Unchanged_{run[0]}", counted(count, "unchanged node"), run)

    @cached_property
    def top(self) -> Sequence[int]:
        """For each node, the top-level one that is it or holds it."""
        found: list[int] = []
        for node in self.graph.nodes:
            found.append(found[node.inside[0]] if node.inside else node.index)
        return found

    def _near_changes(self) -> set[int]:
        graph, near = self.graph, set()
        for index in {self.top[index] for index in self.marks}:
            parents = graph.sources(index)
            users = [*graph.readers[index], *[n.index for n in graph.children(graph.nodes[index])]]
            readers = [self.top[reader] for reader in users[:_MOST_NEIGHBOURS]]
            near.update([index, *parents[:_MOST_NEIGHBOURS], *readers])
        return near

    def _shown(self, index: int) -> str:
        """A weight stays a row of its user, whatever stands in for the two."""
        stand_in = index if index in self.scene.rows else self.scene.stand_ins.get(index, index)
        return stand_in.id if isinstance(stand_in, Stretch) else node_id(stand_in)

    def place(self, key: str) -> str:
        return self._shown(self.index_of[key])

    def diagram(self) -> Diagram:
        picture = diagram_of(self.scene)
        placed = [self._placed(n, mark) for n, marks in self.marks.items() for mark in marks]
        placed += self._words_of_rows()
        worded = {mark.id for mark in placed if mark.text}
        picture.marks += dict.fromkeys(m for m in placed if m.text or m.id not in worded)
        return picture

    def _words_of_rows(self) -> Iterator[Mark]:
        """A weight's row has room for a sign only, so its words go on its first user."""
        for index, marks in self.marks.items():
            if index in self.scene.rows:
                user = self._shown(self.graph.readers[index][0])
                yield from (Mark(user, "changed", mark.text) for mark in marks if mark.text)

    def _placed(self, index: int, mark: Mark) -> Mark:
        """A layer or closed group is only changed by what happens to a part of it."""
        node, shown = self.graph.nodes[index], self._shown(index)
        within = node.inside and node.inside[0] in self.scene.closed
        return Mark(shown, "changed" if within else mark.kind, mark.text)

    @cached_property
    def _view(self) -> GraphView:
        view = GraphView(self.graph, None, self.options)
        view.scene = self.scene
        return view

    def details(self) -> dict[str, Detail]:
        return self._view.details()

    def openings(self) -> dict[str, tuple[str, View]]:
        return self._view.openings()
