"""What a change to a schedule did to its figures, such as "A: 32 -> 4 sectors"."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from tedd.analysis.memory.notes import stores
from tedd.model.change import Change
from tedd.model.device import Device
from tedd.model.schedule import ScheduleData, stage_id

if TYPE_CHECKING:
    from tedd.analysis.memory.worst import Worst
    from tedd.model.trace import StepData


def figure_changes(before: object, after: object, device: Device | None) -> tuple[Change, ...]:
    """A figure that is new is told only if it is wasteful, and a stride only if that changed."""
    if not (isinstance(before, ScheduleData) and isinstance(after, ScheduleData)):
        return ()
    if not (stores(before) and stores(after)):
        return ()
    from tedd.analysis.memory.worst import worst_figures

    found, old = [], worst_figures(before, device)
    for (buffer, unit), kinds in worst_figures(after, device).items():
        earlier = old.get((buffer, unit), {})
        texts = {kind: _text(unit, earlier.get(kind), new) for kind, new in kinds.items()}
        told = {kind: text for kind, text in texts.items() if text}
        for text, kind in {text: kind for kind, text in told.items()}.items():
            which = f" ({kind})" if len(set(told.values())) > 1 else ""
            was = (stage_id(earlier[kind].stage),) if kind in earlier else ()
            message = f"{buffer}{which}: {text}"
            found.append(Change("access", message, was, (stage_id(kinds[kind].stage),)))
    return tuple(found)


def _text(unit: str, old: "Worst | None", new: "Worst") -> str:
    if unit == "stride":
        matters = old is not None and old.is_wasteful != new.is_wasteful
        return f"stride {old.value:,} -> {new.value:,}" if old and matters else ""
    words = " sectors" if unit == "sectors" else "-way bank conflict"
    if old is None:
        return f"{new.value}{words}" if new.is_wasteful else ""
    if new.value in (old.value, 0):
        return ""
    if old.value == 0:
        return f"{new.value}{words}"
    if unit == "ways" and new.value == 1:
        return f"{old.value} -> 1 way, no bank conflict"
    return f"{old.value} -> {new.value}{words}"


def step_figures(step: "StepData", functions: Iterable[str]) -> tuple[Change, ...]:
    """Lowering only spells the same accesses anew, so it is schedules that are compared."""
    found: list[Change] = []
    for name in functions:
        if step.before and name in step.before.digests and name in step.after.digests:
            old, new = step.before.read(name), step.after.read(name)
            if step.kind != "pass" or (is_schedule(old) and is_schedule(new)):
                lead = f"{name}: " * (len(step.after.digests) > 1)
                told = figure_changes(old, new, step.device)
                found += [replace(each, message=lead + each.message) for each in told]
    return tuple(found)


def is_schedule(snapshot: object) -> bool:
    stages = snapshot.stages if isinstance(snapshot, ScheduleData) else ()
    return any(axis.binding is not None for stage in stages for axis in stage.itervars)
