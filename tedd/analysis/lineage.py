"""Which itervars were made from which."""

from collections import defaultdict
from collections.abc import Iterable

from tedd.model.schedule import Path, Relation, ScheduleData

SPLITS = ("Split", "MultiSplit")


class Lineage:
    def __init__(self, schedule: ScheduleData) -> None:
        self.made_by: dict[Path, Relation] = {}
        self._up: dict[Path, list[Path]] = defaultdict(list)
        self._down: dict[Path, list[Path]] = defaultdict(list)
        for stage in schedule.stages:
            for relation in stage.relations:
                for target in relation.targets:
                    self.made_by.setdefault(target, relation)
                    self._up[target] += relation.sources
                for source in relation.sources:
                    self._down[source] += relation.targets

    def ancestors(self, paths: Iterable[Path]) -> list[Path]:
        """`paths`, then all that they were made from."""
        return _closure(paths, self._up)

    def descendants(self, paths: Iterable[Path]) -> list[Path]:
        """`paths`, then all that was made from them."""
        return _closure(paths, self._down)


def _closure(paths: Iterable[Path], links: dict[Path, list[Path]]) -> list[Path]:
    found = list(dict.fromkeys(paths))
    seen = set(found)
    for path in found:
        for linked in links.get(path, ()):
            if linked not in seen:
                seen.add(linked)
                found.append(linked)
    return found
