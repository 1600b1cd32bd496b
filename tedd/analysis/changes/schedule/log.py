"""The changes found so far, with the consequences that are told in their messages."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from tedd.analysis.changes.schedule.stages import StagePairs
from tedd.base.phrases import some
from tedd.model.change import Change
from tedd.model.schedule import Path, itervar_id, stage_id

_MOST_CONSEQUENCES = 3


class ChangeLog:
    """Stages go by their numbers in the new schedule."""

    def __init__(self, stages: StagePairs) -> None:
        self.stages = stages
        self.changes: list[Change] = []
        self.causes: dict[int, int] = {}
        """For each stage, the change that best explains what else differs in it."""
        self.rewritten: set[int] = set()
        """Stages whose body, axes and buffer are another's doing, which has been told."""
        self.relooped: set[int] = set()
        """Those of them whose loops are, too."""
        self._places: list[int] = []
        self._consequences: dict[int, list[str]] = defaultdict(list)

    def add(self, change: Change, *stages: int, place: int | None = None) -> None:
        """Note a change that affects `stages`. It is listed by `place`, or by the first of them."""
        for number in stages:
            self.causes.setdefault(number, len(self.changes))
        self.changes.append(change)
        self._places.append(stages[0] if place is None else place)

    def of_stage(self, number: int, kind: str, text: str, *, headed: bool = False) -> None:
        """`text` follows the stage's name: directly, or after a colon if it is `headed` by it."""
        was, name = self.stages.was.get(number), self.stages.new.stages[number].name
        before = () if was is None else (stage_id(was),)
        change = Change(kind, name + text, before, (stage_id(number),))
        self.add(_headed(change, name, text) if headed else change, number)

    def of_loops(
        self, number: int, kind: str, text: str, old: Iterable[Path], new: Iterable[Path]
    ) -> None:
        was = self.stages.was.get(number)
        before = tuple(map(itervar_id, old)) or (() if was is None else (stage_id(was),))
        after = tuple(map(itervar_id, new)) or (stage_id(number),)
        name = self.stages.new.stages[number].name
        self.add(_headed(Change(kind, text, before, after), name, text), number)

    def inherit_causes(self) -> None:
        """What a stage computes at a time follows from its host and its consumers, or else from
        the only change that there is.
        """
        nest = self.stages.new_nest
        for number in reversed(range(len(nest.attach))):
            attach = nest.attach[number]
            for other in (*([attach[0]] if attach else []), *nest.consumers[number]):
                if other in self.causes:
                    self.causes.setdefault(number, self.causes[other])
        if len(self.changes) == 1:
            self.causes = dict.fromkeys(range(len(nest.attach)), 0)

    def follows(self, number: int, consequence: str) -> None:
        self._consequences[self.causes[number]].append(consequence)

    def finish(self) -> list[Change]:
        for n, texts in self._consequences.items():
            change, more = self.changes[n], f"; {some(texts, _MOST_CONSEQUENCES)}"
            detail = change.detail and change.detail + more
            self.changes[n] = replace(change, message=change.message + more, detail=detail)
        order = sorted(range(len(self.changes)), key=self._places.__getitem__)
        return [self.changes[n] for n in order]


def _headed(change: Change, name: str, text: str) -> Change:
    return replace(change, message=f"{name}: {text}", heading=name, detail=text)
