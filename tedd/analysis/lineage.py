"""Which itervars were made from which."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from tedd.model.schedule import Path, ScheduleData

SPLITS = ("Split", "MultiSplit")


class Lineage:
    def __init__(self, schedule: ScheduleData) -> None:
        self._relations = [relation for stage in schedule.stages for relation in stage.relations]
        self.made_by = {path: made for made in reversed(self._relations) for path in made.targets}

    def ancestors(self, paths: Iterable[Path]) -> list[Path]:
        """`paths`, then all that they were made from."""
        return _closure(paths, self._up)

    def descendants(self, paths: Iterable[Path]) -> list[Path]:
        """`paths`, then all that was made from them."""
        return _closure(paths, self._down)

    @cached_property
    def _up(self) -> dict[Path, list[Path]]:
        return _links((made.targets, made.sources) for made in self._relations)

    @cached_property
    def _down(self) -> dict[Path, list[Path]]:
        return _links((made.sources, made.targets) for made in self._relations)


def _links(steps: Iterable[tuple[Sequence[Path], Sequence[Path]]]) -> dict[Path, list[Path]]:
    links: dict[Path, list[Path]] = defaultdict(list)
    for starts, ends in steps:
        for start in starts:
            links[start] += ends
    return links


def _closure(paths: Iterable[Path], links: dict[Path, list[Path]]) -> list[Path]:
    found = list(dict.fromkeys(paths))
    seen = set(found)
    for path in found:
        for linked in links.get(path, ()):
            if linked not in seen:
                seen.add(linked)
                found.append(linked)
    return found
