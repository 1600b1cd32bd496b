"""What a step did to a long function, from a close-up of the part that it changed."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from tedd.analysis.trace.sightings import Sighting, sightings_in
from tedd.model.device import Device
from tedd.model.finding import SEVERITIES
from tedd.model.schedule import ScheduleData, itervar_id, stage_id
from tedd.model.trace import CloseUp, State, StepData, StoredState


def up_close(step: StepData) -> StepData:
    """A step whose changes and figures read as those of `step`, but may have other ids."""
    for name in step.changed_functions if len(step.changed_functions) == 1 else ():
        if step.before and (found := step.after.close_up(name, step.before)):
            before = _Part({name: found.before}, step.before)
            return replace(step, before=before, after=_Part({name: found.after}, step.after))
    return step


class _Part(StoredState):
    def __init__(self, contents: Mapping[str, ScheduleData], whole: State) -> None:
        super().__init__(contents, whole.digests, whole.default, whole.attributes)
        self._whole = whole

    def script(self, name: str) -> Sequence[str]:
        return self._whole.script(name)


def sightings_after(
    close_up: CloseUp, known: Sequence[Sighting], device: Device | None
) -> list[Sighting] | None:
    """Those of the whole function, given the `known` ones from before the step.

    None unless the close-up is seen to tell all: it must show in the changed nests just what the
    whole did, and the step must make no difference outside them.
    """
    if bool(close_up.before.kernels) != bool(close_up.after.kernels):
        return None  # The first thread makes a GPU the target of every stage.
    sides = (close_up.before, close_up.after)
    old_ids, new_ids = (_ids_in_whole(side, close_up.stages) for side in sides)
    old, old_others = _parted(sightings_in(close_up.before, device), old_ids)
    new, new_others = _parted(sightings_in(close_up.after, device), new_ids)
    own, others = _parted(known, set(old_ids.values()))
    if _told(old) != _told(own) or _told(old_others) != _told(new_others):
        return None
    if any(key in old_ids.values() for each in others for key in each.finding.ids):
        return None
    for each in new:
        finding = replace(each.finding, ids=tuple(new_ids[key] for key in each.finding.ids))
        others.append(replace(each, finding=finding, neighbours=close_up.names))
    return sorted(others, key=lambda each: SEVERITIES.index(each.finding.severity))


def _ids_in_whole(part: ScheduleData, stages: Mapping[int, int]) -> dict[str, str]:
    found = {stage_id(own): stage_id(whole) for own, whole in stages.items()}
    for own, whole in stages.items():
        loops = range(len(part.stages[own].itervars))
        found |= {itervar_id((own, n)): itervar_id((whole, n)) for n in loops}
    return found


def _parted(
    sightings: Iterable[Sighting], ids: Iterable[str]
) -> tuple[list[Sighting], list[Sighting]]:
    """Those that are about these ids alone, and the others."""
    inside = set(ids)
    found: tuple[list[Sighting], list[Sighting]] = [], []
    for each in sightings:
        found[not (each.finding.ids and inside.issuperset(each.finding.ids))].append(each)
    return found


def _told(sightings: Iterable[Sighting]) -> Counter[object]:
    return Counter((each.rule, each.finding.message) for each in sightings)
