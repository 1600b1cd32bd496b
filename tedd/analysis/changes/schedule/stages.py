"""Which stages of two schedules are the same stage."""

import re
from collections.abc import Callable, Hashable, Mapping
from functools import cached_property

from tedd.analysis.nest import Nest
from tedd.base.groups import grouped
from tedd.model.schedule import Copy, Path, ScheduleData, Stage

_SUFFIXES = re.compile(r"(?:_update|\.repl|_o)+$")
"""What decompose_reduction, rfactor and tensorize put after the name of a stage."""
_NAME = re.compile(r"(?<![\w.])[^\W\d][\w.]*")


def stem(stage: Stage) -> str:
    return _SUFFIXES.sub("", stage.name)


def renamed(text: str, names: Mapping[str, str]) -> str:
    return _NAME.sub(lambda found: names.get(found[0], found[0]), text) if names else text


def copy_of(stage: Stage) -> Copy | None:
    """How a stage copies its one input, if that is all that it does."""
    alone = len(stage.inputs) == len(stage.outputs) == 1 and stage.op in ("compute", "block")
    return stage.copy if alone else None


def _content(stage: Stage) -> Hashable:
    return stage.op, stage.name, stage.compute, tuple(tensor.shape for tensor in stage.outputs)


class StagePairs:
    def __init__(self, old: ScheduleData, new: ScheduleData) -> None:
        self.old, self.new = old, new
        self.old_nest, self.new_nest = Nest(old), Nest(new)
        self.became: dict[int, int] = {}
        self.was: dict[int, int] = {}
        self._pair_by(_content, equally_many=True)
        self._pair_by(lambda s: (_content(s), tuple((i.name, i.extent) for i in s.itervars)))
        self._pair_by(_content)
        self._pair_by(lambda s: (s.op, s.name, *[tensor.name for tensor in s.outputs]))
        self._pair_by(lambda s: (s.op, s.name, bool(s.outputs)))
        self._pair_by(lambda s: (s.op, s.name), equally_many=True)
        self._pair_by(lambda s: (s.op, stem(s), bool(s.outputs)))
        self._pair_renamed()
        self._pair_by(lambda s: s.compute if s.op in ("block", "store") else None)

    @cached_property
    def added(self) -> list[int]:
        return [n for n in range(len(self.new.stages)) if n not in self.was]

    @cached_property
    def removed(self) -> list[int]:
        return [n for n in range(len(self.old.stages)) if n not in self.became]

    def _add(self, old: int, new: int) -> None:
        self.became[old], self.was[new] = new, old

    def _pair_by(self, key: Callable[[Stage], Hashable], equally_many: bool = False) -> None:
        """Pair free stages that have the same key, in order. A key of None pairs nothing."""
        old = (n for n in range(len(self.old.stages)) if n not in self.became)
        new = (n for n in range(len(self.new.stages)) if n not in self.was)
        waiting = grouped(new, lambda n: key(self.new.stages[n]))
        for found, numbers in grouped(old, lambda n: key(self.old.stages[n])).items():
            others = waiting.get(found, ())
            if found is not None and not (equally_many and len(numbers) != len(others)):
                for pair in zip(numbers, others, strict=False):
                    self._add(*pair)

    def _pair_renamed(self) -> None:
        """Stages that compute the same from the same stages."""

        def key(stage: Stage, inputs: list[int | None]) -> Hashable:
            types = tuple((tensor.shape, tensor.dtype) for tensor in stage.outputs)
            return stage.op, stage.scope, types, _NAME.sub("", stage.compute or ""), *inputs

        stages = self.new.stages
        free = (n for n in reversed(range(len(stages))) if n not in self.was)
        waiting = grouped(free, lambda n: key(stages[n], [path[0] for path in stages[n].inputs]))
        for number, stage in enumerate(self.old.stages):
            if number not in self.became:
                inputs = [self.became.get(path[0]) for path in stage.inputs]
                if others := waiting.get(key(stage, inputs)):
                    self._add(number, others.pop())

    @cached_property
    def _copied(self) -> dict[Path, Path]:
        found: dict[Path, Path] = {}
        for number in self.added:
            stage = self.new.stages[number]
            if copy_of(stage):
                found[number, 0] = found.get(stage.inputs[0], stage.inputs[0])
        return found

    def former_tensor(self, path: Path) -> Path | None:
        """The old tensor that holds the same values as a new one, even through new caches."""
        number, position = self._copied.get(path, path)
        if number in self.was and position < len(self.old.stages[self.was[number]].outputs):
            return self.was[number], position
        return None
