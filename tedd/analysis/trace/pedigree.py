"""The versions of one model in a trace, each with the one that it was made from."""

import bisect
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from tedd.analysis.changes.graph.counterparts import Correspondence
from tedd.analysis.changes.graph.pairs import NEW, OLD
from tedd.analysis.trace.outline import Outline
from tedd.analysis.trace.strands import Strand, Strands
from tedd.model.graph import GraphData


@dataclass(eq=False)
class Edition:
    """One version of a model's function."""

    graph: GraphData
    subject: str
    name: str
    step: int
    """The step that it was first seen in."""
    parent: "Edition | None"
    children: "list[Edition]" = field(default_factory=list)

    @cached_property
    def counterparts(self) -> Correspondence:
        assert self.parent is not None
        return Correspondence(self.parent.graph, self.graph)

    def callees(self, nodes: frozenset[int]) -> set[str]:
        """What these nodes call, and the fused functions that they stand in."""
        found, pending = set(), [self.graph.nodes[index] for index in nodes]
        for node in pending:  # The list grows meanwhile.
            found.add(node.callee)
            if node.op == "call_lowered":
                found.add(self.graph.nodes[node.inputs[0]].callee)
            if node.inside and self.graph.nodes[node.inside[0]].kind != "function":
                pending.append(self.graph.nodes[node.inside[0]])
        return found - {""}

    @cached_property
    def callers(self) -> Mapping[str, list[int]]:
        found = defaultdict(list)
        for node in self.graph.nodes:
            if node.kind != "global":
                for callee in self.callees(frozenset([node.index])):
                    found[callee].append(node.index)
        return found


Places = dict[Edition, frozenset[int]]
"""The nodes that stand for an op, in each version that has it."""


class Pedigree:
    def __init__(self, outline: Outline, strands: Strands, strand: Strand) -> None:
        self._outline = outline
        self.editions: list[Edition] = []
        """In the order of time."""
        self.at: dict[tuple[int, bool], Edition] = {}
        """By a step's number, and whether it is at its end."""
        known: dict[int, Edition] = {}
        latest = None
        sightings = sorted(
            (time, moment, subject, name)
            for (subject, name), first in strands.first.items()
            if first == strand
            for time, moment in strands.moments[subject]
            if name in moment.state.digests
        )
        for _, moment, subject, name in sightings:
            if isinstance(graph := moment.state.read(name), GraphData):
                if id(graph) not in known:
                    known[id(graph)] = new = Edition(graph, subject, name, moment.number, latest)
                    self.editions.append(new)
                    if latest:
                        latest.children.append(new)
                latest = self.at[moment.number, moment.is_end] = known[id(graph)]
        self._steps = sorted({number for number, _ in self.at})

    @cached_property
    def is_scratch(self) -> bool:
        """Whether it is only ever seen inside a pass."""
        return all(self._outline.around[number] is not None for number in self._steps)

    def places(self, start: Edition, nodes: frozenset[int]) -> Places:
        """What some nodes came from, and what became of them."""
        found, edition = {start: nodes}, start
        while edition.parent and (earlier := edition.counterparts.across(NEW, found[edition])):
            edition = edition.parent
            found[edition] = earlier
        pending = [*start.children]
        for edition in pending:  # The list grows meanwhile.
            assert edition.parent is not None
            if later := edition.counterparts.across(OLD, found[edition.parent]):
                found[edition] = later
                pending += edition.children
        return found

    def during(self, number: int) -> list[Edition]:
        """The model around a step, or around the pass that it ran in, or as it was last seen."""
        step: int | None = number
        while step is not None:
            if found := [self.at[step, end] for end in (False, True) if (step, end) in self.at]:
                return found
            step = self._outline.around[step]
        if place := bisect.bisect(self._steps, number):
            return self.during(self._steps[place - 1])[-1:]
        return self.editions[:1]
