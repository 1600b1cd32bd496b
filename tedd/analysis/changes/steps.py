"""What a step of a trace changed."""

from collections.abc import Iterable
from dataclasses import replace

from tedd.analysis.changes.compare import changes_between
from tedd.model.change import Change
from tedd.model.schedule import ScheduleData
from tedd.model.trace import State, StepData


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
