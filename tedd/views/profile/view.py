"""A model's graph with the times of a profile on it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from tedd.analysis.running.speedups import tally_of
from tedd.analysis.wording import bytes_text, seconds_text
from tedd.base.groups import grouped
from tedd.base.phrases import counted
from tedd.model.graph import GraphData, node_id
from tedd.model.profile import KernelCall, ProfileData
from tedd.views.diagram import HEATS, Cell, Detail, Diagram, Fact, Line, Options, Row, Tone, holders
from tedd.views.graph.scene import Scene, Stretch, repeat_id
from tedd.views.graph.view import GraphView
from tedd.views.listing import Listing, asides
from tedd.views.profile.table import share_text, summary_of, tally_text

_COSTLIEST = 5


class ProfileView(GraphView):
    def __init__(
        self, profile: ProfileData, graph: GraphData, name: str | None, options: Options
    ) -> None:
        super().__init__(graph, name, options)
        self.profile = profile

    def again(self, name: str) -> GraphView:
        return ProfileView(self.profile, self.graph, name, self.options)

    @cached_property
    def _calls(self) -> Mapping[str, Sequence[KernelCall]]:
        return self._calls_in(self.scene)

    def _calls_in(self, scene: Scene) -> dict[str, list[KernelCall]]:
        """By the id of each node, box and repeat: all the calls that it stands for."""
        by_node = grouped(self.profile.calls, lambda call: call.node)
        repeats = {index: repeat_id(r) for r in scene.repeats for index in r.rounds[0]}
        found: dict[str, list[KernelCall]] = defaultdict(list)
        for node in scene.nodes:
            if node.name not in by_node:
                continue
            shown: int | Stretch | None = node.index
            while isinstance(shown, int) and shown in scene.stand_ins:
                shown = scene.stand_ins[shown]
            keys = [shown.id] if isinstance(shown, Stretch) else []
            while isinstance(shown, int):
                keys += node_id(shown), *([repeats[shown]] if shown in repeats else [])
                inside = scene.graph.nodes[shown].inside
                shown = inside[0] if inside else None
            for key in dict.fromkeys(keys):
                found[key] += by_node[node.name]
        return dict(found)

    def _words(self, key: str) -> str:
        return tally_text(tally_of(self._calls[key])) if key in self._calls else ""

    def _tone(self, key: str) -> Tone:
        share = tally_of(self._calls.get(key, ())).share
        return next((tone for tone, least in HEATS.items() if share >= least), "plain")

    @property
    def _captions(self) -> list[str]:
        found = summary_of(self.profile)
        if unmatched := [call for call in self.profile.calls if call.node is None]:
            found.append(f"Matched to no node, and not shown: {tally_text(tally_of(unmatched))}.")
        return found

    def diagram(self) -> Diagram:
        diagram = super().diagram()
        for holder in holders(diagram):
            for n, node in enumerate(holder.nodes):
                first, *rest = node.rows
                timed = [Row((Cell(self._words(node.id), "plain", "center"),))]
                rows = [first._replace(tone=self._tone(node.id)), *timed * (node.id in self._calls)]
                holder.nodes[n] = node._replace(rows=[*rows, *rest])
            for group in holder.groups:
                if group.id in self._calls:
                    group.label += f" · {self._words(group.id)}"
                    has_own = not any(each.id in self._calls for each in group.nodes)
                    group.tone = self._tone(group.id) if has_own and not group.groups else "muted"
        shades = [Cell(f"{least:.0%} or more", tone=tone) for tone, least in HEATS.items()]
        diagram.legend.append(Row([Cell("share of the time"), *shades]))
        diagram.captions[:0] = self._captions
        return diagram

    def listing(self) -> Listing:
        listing = super().listing()
        lines = [
            line._replace(margin=(*asides([self._words(line.id)]), *line.margin))
            for line in listing.lines
        ]
        return replace(listing, lines=lines, captions=[*self._captions, *listing.captions])

    def outline(self) -> list[Line]:
        lines = [
            line._replace(remark=self._words(line.id) or line.remark) for line in super().outline()
        ]
        return [*(Line(0, "", remark=text) for text in self._captions), *lines]

    def details(self) -> dict[str, Detail]:
        unfolded = Scene(self.scene.graph)
        calls = {**self._calls_in(unfolded), **self._calls}
        return {
            key: each._replace(facts=[*_facts(calls.get(key, ())), *each.facts])
            for key, each in super().details().items()
        }

    def costliest(self) -> list[tuple[str, str]]:
        """The ids of the nodes here that call the dearest kernels, each with its figures."""
        callers = (node for node in self.scene.shown if node.callee in self.graph.kernels)
        keys = [node.id for node in callers if node.id in self._calls]
        keys.sort(key=lambda key: -tally_of(self._calls[key]).seconds)
        return [(key, self._words(key)) for key in keys[:_COSTLIEST]]


def _facts(calls: Sequence[KernelCall]) -> list[Fact]:
    if not calls:
        return []
    tally = tally_of(calls)
    together = f" in {counted(tally.calls, 'call')}" * (tally.calls > 1)
    found = [
        Fact("Time", f"{seconds_text(tally.seconds)} ± {seconds_text(tally.spread)}{together}"),
        Fact("Share", share_text(tally.share)),
    ]
    if all(call.operations is not None for call in calls):
        found.append(Fact("Operations", f"{sum(call.operations or 0 for call in calls):,}"))
    if all(call.bytes is not None for call in calls):
        found.append(Fact("Bytes", bytes_text(sum(call.bytes or 0 for call in calls))))
    return found
