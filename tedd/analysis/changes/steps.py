"""What a step of a trace changed."""

from collections.abc import Hashable, Iterable
from dataclasses import replace

from tedd.analysis.changes.compare import version_changes
from tedd.analysis.changes.schedule.compare import schedule_changes
from tedd.analysis.changes.texts import text_changes
from tedd.base.memo import remembered
from tedd.ir import grammar as ir
from tedd.ir.walks import expressions, walk
from tedd.model.change import Change
from tedd.model.schedule import ScheduleData
from tedd.model.trace import Focus, State, StepData

_SELECTING = "Filter"
"""The pass with which TVM takes the host's functions from a module, and then the device's."""


def changes_of(step: StepData, functions: Iterable[str]) -> tuple[Change, ...]:
    """What a step did to some of its changed functions, and to the module around them."""
    if step.before is None:
        return ()
    alone = len(step.after.digests) == 1 and step.before.digests.keys() == step.after.digests.keys()
    alone &= step.number is None or step.kind == "primitive"
    found = [
        change if alone else replace(change, message=f"{name}: {change.message}")
        for name in functions
        for change in function_changes(step, name)
    ]
    if step.before.attributes != step.after.attributes:
        found.append(Change("changed", "the module's attributes changed"))
    return tuple(found)


def function_changes(step: StepData, name: str) -> tuple[Change, ...]:
    """How one function that is known to differ does so. It is never empty."""
    before, after = step.before, step.after
    if before is None or name not in before.digests:
        return (Change("added", "function added"),)
    if name not in after.digests:
        if is_filter(step):
            return (Change("filtered", "not selected for this part of the module"),)
        return (Change("removed", "function removed"),)
    found = _version_changes(before, after, name)
    focus = [each for each in step.focus if each.function == name]
    return tuple(c for c in found if not focus or any(_names(c, each) for each in focus)) or found


def is_filter(step: StepData) -> bool:
    return step.kind == "pass" and step.name.rpartition(".")[2] == _SELECTING


def _names(change: Change, focus: Focus) -> bool:
    return bool({*change.before} & {*focus.before} or {*change.after} & {*focus.after})


def _versions(before: State, after: State, name: str) -> Hashable:
    """A Sequential often has the same two as a pass inside it, and equal kernels have too."""
    fresh = frozenset((n, after.digests[n]) for n in after.digests.keys() - before.digests.keys())
    return fresh, tuple((id(each.read(name)), each.digests[name]) for each in (before, after))


@remembered(_versions)
def _version_changes(before: State, after: State, name: str) -> tuple[Change, ...]:
    old, new = before.read(name), after.read(name)
    if isinstance(old, str) or isinstance(new, str):
        problem = new if isinstance(new, str) else old
        return (Change("changed", f"changed, but tedd cannot read it: {problem}"),)
    if isinstance(old, ScheduleData) and isinstance(new, ScheduleData):
        found = tuple(schedule_changes(old, new, new_callees(new, before, after)))
        if not found and old.dialect == "tensorir" and old.program != new.program:
            return (Change("renamed", "only names changed"),)
    else:
        found = version_changes(old, new)
    return found or text_changes(before.script(name), after.script(name))


def new_callees(caller: ScheduleData, before: State, after: State) -> dict[str, ir.Function]:
    """The functions that a step made and `caller` now names, as a host does its kernels."""
    fresh = after.digests.keys() - before.digests.keys()
    if not fresh or caller.program is None:
        return {}
    named = (
        each.name if isinstance(each, ir.Call) else each.value
        for each in walk(*expressions(caller.program.body))
        if isinstance(each, ir.Call | ir.Text)
    )
    read = {name: after.read(name) for name in named if name in fresh}
    return {n: k.program for n, k in read.items() if isinstance(k, ScheduleData) and k.program}
