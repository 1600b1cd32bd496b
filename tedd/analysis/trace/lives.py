"""The life of one op or function: the steps that touch it, and what it is in each."""

import difflib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from tedd.analysis.changes.graph.pairs import NEW
from tedd.analysis.changes.steps import function_changes, is_filter
from tedd.analysis.trace.outline import Outline
from tedd.analysis.trace.pedigree import Edition, Pedigree, Places
from tedd.analysis.trace.strands import Strand, Strands
from tedd.base.phrases import counted, some
from tedd.errors import InputError
from tedd.model.graph import GROUPS, LEAVES, GraphData, Node, node_id
from tedd.model.graph_names import stem_of
from tedd.model.schedule import ScheduleData
from tedd.model.trace import Focus

_MOST_LISTED = 8
_OF_GROUPS = ("Primitive", "Composite", "Codegen")
"""The attributes of functions whose bodies their callers hold."""


class Stop(NamedTuple):
    """A step that touches it."""

    functions: list[str]
    """Those that the step did something to."""
    focus: list[Focus]
    """In each model's function among them, its nodes."""


class Life(NamedTuple):
    title: str
    stops: dict[int, Stop]
    """By the steps' numbers, in order."""
    kernels: frozenset[Strand]
    """The functions that it was, or was part of, at some time."""
    places: Places
    notes: list[str]


class Lives:
    def __init__(self, outline: Outline) -> None:
        self.outline, self.strands = outline, Strands(outline)
        pedigrees = (Pedigree(outline, self.strands, each) for each in self.strands.graphs)
        self.models = [each for each in pedigrees if _is_model(each.editions[0])]
        self._told: dict[tuple[int, str], tuple[set[str], set[str]]] = {}

    @cached_property
    def functions(self) -> Mapping[str, list[Strand]]:
        """The strands that go by each name. A schedule's `main` counts if no module has one."""
        named: dict[bool, dict[str, dict[Strand, None]]] = {False: {}, True: {}}
        for (subject, name), strand in self.strands.first.items():
            step = self.outline.steps[self.strands.moments[subject][0][1].number]
            named[step.kind == "primitive"].setdefault(name, {})[strand] = None
        return {name: list(each) for name, each in (named[True] | named[False]).items()}

    def name_of(self, edition: Edition, node: Node) -> str:
        """The name under which `named` finds an op of a model as it began."""
        is_taken = node.name in self.functions or edition is not self.models[0].editions[0]
        return f"{edition.name}.{node.name}" if is_taken else node.name

    def named(self, name: str) -> Life:
        """A function, else a node as `name` or `function.name`, else the only op of that kind."""
        editions = [(model, each) for model in self.models for each in model.editions]
        # A pass may make a copy of the model for a moment, as Relay's do to infer types.
        editions.sort(key=lambda each: (each[0].is_scratch, each[1].parent is not None))
        nodes = (
            (model, edition, node)
            for model, edition in editions
            for node in edition.graph.nodes
            if name in (node.name, f"{edition.name}.{node.name}")
        )
        found = next(nodes, None)
        if name not in self.functions:
            life = self.of_op(*(found or self._only_op(name, editions)))
            if found:
                life.notes.extend(_namesake(found[2].name, life.places))
            return life
        life = self.of_function(name)
        if found and not found[1].parent:
            life.notes.append(f"An op is called {name} too: follow it as {found[1].name}.{name}.")
        return life

    def of_op(self, model: Pedigree, edition: Edition, node: Node) -> Life:
        nodes = frozenset(range(node.index, edition.graph.ends[node.index]))
        where = f"in {edition.name}" + f" at step {edition.step}" * bool(edition.parent)
        title = f"{node.name}, the {node.callee or node.op} {where}"
        return self._life(title, [(model, model.places(edition, nodes))], [])

    def of_function(self, name: str) -> Life:
        """With the ops that first called it: they are what it was made from."""
        own, callers = dict.fromkeys(self.functions[name]), []
        for model in self.models:
            for edition in model.editions:
                called = (n for n in edition.callers if self._strand(edition, n) in own)
                if nodes := frozenset(index for n in called for index in edition.callers[n]):
                    callers.append((model, model.places(edition, nodes)))
                    break
        life = self._life(name, callers, own)
        if len(own) > 1:
            life.notes.append(f"{len(own)} functions are called {name}, and all are followed.")
        return life

    def _life(
        self, title: str, ops: list[tuple[Pedigree, Places]], own: Collection[Strand]
    ) -> Life:
        stops: dict[int, Stop] = defaultdict(lambda: Stop([], []))
        kernels = set(own)
        notes: list[str] = []
        for strand in own:
            for number, name in self._touching[strand]:
                stops[number].functions.append(name)
        for model, places in ops:
            called = {each: self._called(each, nodes) for each, nodes in places.items()}
            for strand in dict.fromkeys(
                s for each in called.values() for s in each if s not in own
            ):
                kernels.add(strand)
                for number, name in self._touching[strand]:
                    if any(strand in called.get(each, ()) for each in model.during(number)):
                        stops[number].functions.append(name)
            for number, focus in self._changing(model, places):
                stops[number].functions.append(focus.function)
                stops[number].focus.append(focus)
            notes += _doubts(places)
        everywhere = {edition: nodes for _, places in ops for edition, nodes in places.items()}
        return Life(title, dict(sorted(stops.items())), frozenset(kernels), everywhere, notes)

    def _strand(self, edition: Edition, name: str) -> Strand | None:
        return self.strands.first.get((edition.subject, name))

    def _called(self, edition: Edition, nodes: frozenset[int]) -> list[Strand]:
        return [s for name in sorted(edition.callees(nodes)) if (s := self._strand(edition, name))]

    @cached_property
    def _touching(self) -> Mapping[Strand, list[tuple[int, str]]]:
        """The steps that do something to each strand, with the name that it has there."""
        found = defaultdict(list)
        for number, step in enumerate(self.outline.steps):
            for name in self._touched(number):
                found[self.strands.first[step.subject, name]].append((number, name))
        return found

    def _touched(self, number: int) -> Iterable[str]:
        outline, step = self.outline, self.outline.steps[number]
        if step.subject in outline.dropped:
            return ()
        if step.error and not step.handled and number == outline.failed:
            return step.after.digests
        if step.kind == "primitive" and not step.changed:
            return [step.after.default] if step.after.default else ()
        if step.code is not None:
            # Relax's generator is given the kernels too, but leaves them to another.
            read = {name: step.after.read(name) for name in step.after.digests}
            graphs = [name for name in read if isinstance(read[name], GraphData)]
            return graphs or [name for name in read if isinstance(read[name], ScheduleData)]
        is_told = is_filter(step) or outline.only_runs_others(number)
        return () if is_told else step.changed_functions

    def _changing(self, model: Pedigree, places: Places) -> Iterator[tuple[int, Focus]]:
        """The steps whose changes to a model name one of the nodes."""
        for number, name in self._touching[self._strand_of(model)]:
            ends = [model.at.get((number, is_end)) for is_end in (False, True)]
            old, new = (sorted(places.get(each, ())) if each else [] for each in ends)
            focus = Focus(name, tuple(map(node_id, old)), tuple(map(node_id, new)))
            was, now = self._named_by_changes(number, name) if old or new else (set(), set())
            is_first = new and self.outline.steps[number].before is None
            is_failure = old and number == self.outline.failed
            if is_first or is_failure or was & {*focus.before} or now & {*focus.after}:
                yield number, focus

    def _strand_of(self, model: Pedigree) -> Strand:
        return self.strands.first[model.editions[0].subject, model.editions[0].name]

    def _named_by_changes(self, number: int, name: str) -> tuple[set[str], set[str]]:
        if (number, name) not in self._told:
            step = self.outline.steps[number]
            changes = function_changes(step, name) if name in step.changed_functions else ()
            was, now = (
                {key for change in changes for key in getattr(change, side)}
                for side in ("before", "after")
            )
            self._told[number, name] = was, now
        return self._told[number, name]

    def _only_op(
        self, name: str, editions: list[tuple[Pedigree, Edition]]
    ) -> tuple[Pedigree, Edition, Node]:
        for model, edition in editions:
            nodes = [node for node in edition.graph.nodes if name in (node.op, stem_of(node.op))]
            if len(nodes) == 1:
                return model, edition, nodes[0]
            if nodes:
                names = some([self.name_of(edition, node) for node in nodes], _MOST_LISTED)
                raise InputError(f"{len(nodes):,} ops are a {name}; follow one of {names}")
        known = [*self.functions, *(self.name_of(*each[1:]) for each in self.first_ops())]
        close = difflib.get_close_matches(name[:100], known, _MOST_LISTED) or known[:_MOST_LISTED]
        remedy = f"try {', '.join(close)}" if close else "record a primitive or a pass"
        raise InputError(f"the trace has no function or op named {name!r}; {remedy}")

    def other_names(self) -> Iterator[tuple[str, str]]:
        """What else `named` takes for one of the `first_ops`, each with its `name_of`."""
        kinds: dict[str, dict[Edition, list[str]]] = defaultdict(lambda: defaultdict(list))
        for _, edition, node in self.first_ops():
            name = self.name_of(edition, node)
            yield f"{edition.name}.{node.name}", name
            for kind in {node.op, stem_of(node.op)}:
                kinds[kind][edition].append(name)
        for kind, editions in kinds.items():
            if len(names := next(iter(editions.values()))) == 1:
                yield kind, names[0]

    def first_ops(self) -> Iterator[tuple[Pedigree, Edition, Node]]:
        """The ops of each model, as it began."""
        for model in self.models:
            for node in model.editions[0].graph.nodes:
                if node.kind not in LEAVES:
                    yield model, model.editions[0], node


def _is_model(edition: Edition) -> bool:
    return not any(key in edition.graph.attrs for key in _OF_GROUPS)


def _namesake(name: str, places: Places) -> list[str]:
    """Passes hand out names such as lv3 anew."""
    for edition in sorted(places, key=lambda each: each.step):
        for node in edition.graph.nodes:
            if node.name == name and node.index not in places[edition] and node.kind not in GROUPS:
                what = node.callee or node.op
                return [f"At step {edition.step} another op, the {what}, is called {name}."]
    return []


def _doubts(places: Places) -> Iterator[str]:
    """Where the trail ends, and where it can be told from others no longer."""
    for edition, nodes in places.items():
        for child in edition.children:
            if child not in places:
                yield f"Nothing stands for it in {child.name} from step {child.step} on."
            elif len(places[child]) > 1:
                origins = child.counterparts.across(NEW, places[child]) - nodes
                others = [n for n in origins if edition.graph.nodes[n].kind not in GROUPS]
                if others and not child.graph.nodes[min(places[child])].inside:
                    yield (
                        f"Step {child.step} rewrote it together with "
                        f"{counted(len(others), 'other op')}, so all that they became is followed."
                    )
