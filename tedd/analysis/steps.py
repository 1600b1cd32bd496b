"""What a step of a trace changed, and which findings first appeared there."""

from collections import Counter
from dataclasses import replace

from tedd.analysis.changes import changes_between
from tedd.analysis.checks import findings_of
from tedd.analysis.nest import Nest
from tedd.model.change import Change
from tedd.model.device import Device
from tedd.model.finding import SEVERITIES, Finding
from tedd.model.schedule import Schedule, stage_id
from tedd.model.trace import State, Step

Identity = tuple[str, str, str, str]
"""A finding's function, rule, severity and main stage. Ids and figures move from step to step."""


def changes_of(step: Step) -> tuple[Change, ...]:
    if step.before is None:
        return ()
    several = len({*step.before.digests, *step.after.digests}) > 1
    found = [
        replace(change, message=f"{name}: {change.message}") if several else change
        for name in step.changed_functions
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
    if type(old) is not type(new):
        return (Change("replaced", f"a {type(old).__name__} became a {type(new).__name__}"),)
    unseen = Change("changed", "changed only in what a snapshot does not hold")
    return tuple(changes_between(old, new)) or (unseen,)


def new_findings(step: Step) -> tuple[Finding, ...]:
    found = []
    for name in step.changed_functions:
        now = findings_in(step.after, name, step.device)
        earlier = findings_in(step.before, name, step.device) if now and step.before else []
        known = Counter(identity for identity, _ in earlier)
        for identity, finding in now:
            known[identity] -= 1
            if known[identity] < 0:
                found.append(finding)
    return tuple(sorted(found, key=lambda finding: SEVERITIES.index(finding.severity)))


def findings_in(state: State, name: str, device: Device | None) -> list[tuple[Identity, Finding]]:
    content = state.read(name) if name in state.digests else ""
    if isinstance(content, str):
        return []
    found = []
    for schedule in [content] if isinstance(content, Schedule) else content.kernels.values():
        names = {stage_id(n): stage.name for n, stage in enumerate(schedule.stages)}
        for finding in findings_of(Nest(schedule), device):
            stage = names.get(finding.ids[0], "") if finding.ids else ""
            found.append(
                ((finding.function or name, finding.code, finding.severity, stage), finding)
            )
    return found
