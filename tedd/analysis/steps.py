"""Which findings first appeared at a step of a trace, and how its steps bear on each other."""

import functools
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from tedd.analysis.checks.rules import findings_of
from tedd.analysis.nest import Nest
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
