"""What a step of a trace changed, and which findings first appeared there."""

import functools
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from tedd.analysis.changes.compare import changes_between
from tedd.analysis.checks.rules import findings_of
from tedd.analysis.nest import Nest
from tedd.model.change import Change
from tedd.model.device import Device
from tedd.model.finding import SEVERITIES, Finding
from tedd.model.schedule import ScheduleData, stage_id
from tedd.model.trace import State, StepData


class Identity(NamedTuple):
    """What makes two findings the same one. Their ids and figures move from step to step."""

    name: str
    """The function of the state; for a saved graph, `kernel` is another."""
    kernel: str | None
    code: str
    severity: str
    stage: str


def changes_of(step: StepData, functions: Iterable[str]) -> tuple[Change, ...]:
    """What a step did to some of its changed functions, and to the module around them."""
    if step.before is None:
        return ()
    alone = len(step.after.digests) == 1 and step.before.digests.keys() == step.after.digests.keys()
    found = [
        change if alone else replace(change, message=f"{name}: {change.message}")
        for name in functions
        for change in function_changes(step.before, step.after, name)
    ]
    if step.before.attributes != step.after.attributes:
        found.append(Change("changed", "the module's attributes changed"))
    return tuple(found)


def function_changes(before: State, after: State, name: str) -> tuple[Change, ...]:
    """How one function that is known to differ does so. It is never empty."""
    if name not in before.digests:
        return (Change("added", "function added"),)
    if name not in after.digests:
        return (Change("removed", "function removed"),)
    old, new = before.read(name), after.read(name)
    if isinstance(old, str) or isinstance(new, str):
        problem = new if isinstance(new, str) else old
        return (Change("changed", f"changed, but tedd cannot read it: {problem}"),)
    if isinstance(old, ScheduleData) != isinstance(new, ScheduleData):
        became = "a loop program" if isinstance(new, ScheduleData) else "a graph"
        return (Change("replaced", f"replaced by {became}"),)
    unseen = Change("changed", "changed, in a way that its snapshots do not show")
    return tuple(changes_between(old, new)) or (unseen,)


def new_findings(step: StepData) -> dict[Finding, Identity]:
    """What is found after a step and was not before it, errors first."""
    new = []
    for name in step.changed_functions:
        now = _findings(step.after, name, step.device)
        earlier = _findings(step.before, name, step.device) if now and step.before else {}
        known = Counter(earlier.values())
        for finding, identity in now.items():
            known[identity] -= 1
            if known[identity] < 0:
                new.append((finding, identity))
    return dict(sorted(new, key=lambda entry: SEVERITIES.index(entry[0].severity)))


def _findings(state: State, name: str, device: Device | None) -> dict[Finding, Identity]:
    content = state.read(name) if name in state.digests else ""
    if isinstance(content, str):
        return {}
    found = {}
    for schedule in [content] if isinstance(content, ScheduleData) else content.kernels.values():
        stages = {stage_id(n): stage.name for n, stage in enumerate(schedule.stages)}
        for finding in findings_of(Nest(schedule), device):
            stage = stages.get(finding.ids[0], "") if finding.ids else ""
            found[finding] = Identity(
                name, schedule.function, finding.code, finding.severity, stage
            )
    return found


class Outline:
    """How the steps of one trace bear on each other. Each is known by its position."""

    def __init__(self, steps: Sequence[StepData]) -> None:
        self.steps = steps
        self._new = functools.cache(lambda number: new_findings(steps[number]))
        self._found = functools.cache(_findings)

    def inside(self, number: int) -> Sequence[StepData]:
        """The steps that ran, at any depth, during a pass."""
        return self.steps[number + 1 : self._end(number)]

    def _end(self, number: int) -> int:
        end = number + 1
        while end < len(self.steps) and self.steps[end].depth > self.steps[number].depth:
            end += 1
        return end

    def is_idle(self, number: int) -> bool:
        """Whether it is a pass in which nothing happened."""
        family = (self.steps[number], *self.inside(number))
        return all(step.kind == "pass" and not step.changed and not step.error for step in family)

    def only_runs_others(self, number: int) -> bool:
        """Whether the passes inside a pass account for all that it changed, as in a Sequential."""
        step = self.steps[number]
        parts = [each for each in self.inside(number) if each.depth == step.depth + 1]
        ends = [step.before, *(part.after for part in parts)]
        starts = [*(part.before for part in parts), step.after]
        return bool(parts) and all(map(_same, ends, starts))

    def own_findings(self, number: int) -> list[Finding]:
        """A step's new findings, but for those that a step inside it brought."""
        new = self._new(number)
        inner = range(number + 1, self._end(number)) if new else ()
        told = {identity for each in inner for identity in self._new(each).values()}
        return [finding for finding, identity in new.items() if identity not in told]

    def gone_at(self, number: int, finding: Finding) -> int | None:
        """The later primitive that put right one of a step's findings, if one did."""
        step, identity = self.steps[number], self._new(number)[finding]
        had = self._count(step, identity)
        for later in range(number + 1, len(self.steps)):
            other = self.steps[later]
            follows = other.subject == step.subject and other.kind != "pass"
            if follows and self._count(other, identity) < had:
                return later
        return None

    def _count(self, step: StepData, identity: Identity) -> int:
        return list(self._found(step.after, identity.name, step.device).values()).count(identity)


def _same(one: State | None, other: State | None) -> bool:
    if one is None or other is None:
        return False
    return (one.digests, one.attributes) == (other.digests, other.attributes)
