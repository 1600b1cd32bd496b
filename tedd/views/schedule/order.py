"""The stages and loops of a schedule, in the order in which they run."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from tedd.analysis.nest import Nest
from tedd.model.schedule import Path
from tedd.views.schedule.tree import held_directly


class Turn(NamedTuple):
    depth: int
    part: Literal["whole", "title", "loop", "body"]
    """An input and an inlined stage come whole."""
    stage: int
    loop: Path | None = None


def in_program_order(nest: Nest, shown: Iterable[int]) -> Iterator[Turn]:
    order = _ProgramOrder(nest, shown)
    todo: list[Turn | tuple[int, int]] = [(0, number) for number in reversed(order.at_root)]
    while todo:
        part = todo.pop()
        if isinstance(part, Turn):
            yield part
        else:
            todo += reversed(order.parts(*part))


class _ProgramOrder:
    def __init__(self, nest: Nest, shown: Iterable[int]) -> None:
        self.nest, self.schedule = nest, nest.schedule
        self.at_root: list[int] = []
        self.at_loop: dict[Path, list[int]] = defaultdict(list)
        self.in_body: dict[int | None, list[int]] = defaultdict(list)
        for number in shown:
            if held_directly(nest, number):
                self.in_body[self.schedule.stages[number].inside].append(number)
            elif attach := nest.attach[number]:
                self.at_loop[attach].append(number)
            else:
                self.at_root.append(number)

    def parts(self, depth: int, number: int) -> list[Turn | tuple[int, int]]:
        """Those of one stage. Another stage within it is given by its depth and its number."""
        stage, loops = self.schedule.stages[number], self.nest.loops[number]
        is_bare = stage.placement == "inline" and not any(loop in self.at_loop for loop in loops)
        if stage.placement == "input" or is_bare:
            return [Turn(depth, "whole", number)]
        # A TE stage owns its loops. TensorIR's loops can be shared, so its block comes inside them.
        titled_first = self.schedule.dialect == "te"
        before: list[Turn | tuple[int, int]] = [Turn(depth, "title", number)] * titled_first
        after: list[tuple[int, int]] = []
        depth += titled_first
        for loop in loops:
            before.append(Turn(depth, "loop", number, loop))
            depth += 1
            guests = self.at_loop.get(loop, ())
            before += [(depth, n) for n in guests if n < number]
            after[:0] = [(depth, n) for n in guests if n > number]
        if not titled_first:
            before.append(Turn(depth, "title", number))
            depth += 1
        inner = [(depth, n) for n in self.in_body.get(number, ())]
        return [*before, Turn(depth, "body", number), *inner, *after]
