"""How the steps of one trace nest, and which of its schedules the program dropped."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cached_property

from tedd.base.progress import each_of
from tedd.model.schedule import ScheduleData
from tedd.model.trace import UNRECORDED, State, StepData


def version_of(state: State, name: str) -> Hashable:
    """What a function keeps when it goes from a schedule into a module, under any name."""
    return (not state.is_passing(name) and _body_of(state, name)) or state.digests[name]


def _body_of(state: State, name: str) -> Hashable:
    found = state.read(name)
    if isinstance(found, ScheduleData) and found.dialect == "tensorir" and found.program:
        return found.program.body
    return None


class Outline:
    """Each step is known by its position."""

    def __init__(self, steps: Sequence[StepData]) -> None:
        self.steps = steps
        self.ends = [len(steps)] * len(steps)
        """For each step, the position after the last one that ran inside it."""
        self.around: list[int | None] = []
        """For each step, the pass that it ran in."""
        running: list[int] = []
        for number, step in enumerate(steps):
            while running and steps[running[-1]].depth >= step.depth:
                self.ends[running.pop()] = number
            self.around.append(running[-1] if running else None)
            running.append(number)

    def inside(self, number: int) -> Sequence[StepData]:
        """The steps that ran, at any depth, during a pass."""
        return self.steps[number + 1 : self.ends[number]]

    def is_idle(self, number: int) -> bool:
        """Whether it is a pass in which nothing happened."""
        return number not in self._active

    @cached_property
    def _active(self) -> set[int]:
        found: set[int] = set()
        for number, step in reversed(list(enumerate(self.steps))):
            if number in found or step.kind != "pass" or step.error or step.changed:
                around = self.around[number]
                found.update([number] if around is None else [number, around])
        return found

    def only_runs_others(self, number: int) -> bool:
        """Whether the passes inside a pass account for all that it changed, as in a Sequential."""
        step = self.steps[number]
        parts = [each for each in self.inside(number) if each.depth == step.depth + 1]
        ends = [step.before, *(part.after for part in parts)]
        starts = [*(part.before for part in parts), step.after]
        return bool(parts) and all(map(_same, ends, starts))

    def is_given_up(self, number: int) -> bool:
        """Whether a build ended there on an error that was caught, and a later one succeeded."""
        step = self.steps[number]
        is_caught = step.handled and step.kind != "primitive" and self.around[number] is None
        later = self.steps[number:] if is_caught else ()
        return any(each.kind == "codegen" and each.built_for and not each.error for each in later)

    @cached_property
    def failed(self) -> int | None:
        """The innermost step whose exception the program did not go on from."""
        steps = enumerate(self.steps)
        return max((n for n, step in steps if step.error and not step.handled), default=None)

    @cached_property
    def dropped(self) -> set[str]:
        """The schedules that nothing took up, and that the program is seen to have passed over.

        One that was merely not built may yet be, after the block.
        """
        histories: dict[str, list[int]] = defaultdict(list)
        for number, step in enumerate(self.steps):
            if step.kind == "primitive" and step.before:
                histories[step.subject].append(number)
        if all(self._is_unseen(numbers[-1]) for numbers in histories.values()):
            return set()  # As in a Relay build, whose kernels then need not be read.
        taken = self._taken()
        # For each start, when a schedule from there was last begun, and when one was last used.
        begun: dict[Hashable, int] = {}
        used: dict[Hashable, int] = {}
        attempts = []
        for subject, numbers in sorted(histories.items(), key=lambda each: -each[1][-1]):
            start, results = self._start_and_results(numbers)
            begun[start] = max(begun.get(start, -1), numbers[0])
            when = max(taken.get(each, -1) for each in (subject, *results))
            if when >= numbers[-1]:
                used[start] = max(used.get(start, -1), when)
                taken.update({each: max(taken.get(each, -1), numbers[0]) for each in start})
            else:
                attempts.append((subject, numbers, start))
        return {
            subject
            for subject, numbers, start in attempts
            if self._is_passed_over(numbers, start, begun[start], used.get(start, -1))
        }

    def _taken(self) -> dict[Hashable, int]:
        """When a module last held each function, and when each TE schedule was last lowered."""
        taken: dict[Hashable, int] = {}
        by_end = sorted(range(len(self.steps)), key=self.ends.__getitem__)
        for number in each_of(by_end, "reading step"):
            step = self.steps[number]
            if step.kind != "primitive":
                held = [step.lowers, *_versions(step.before), *_versions(step.after)]
                taken.update(dict.fromkeys(held, self.ends[number] - 1))
        return taken

    def _start_and_results(self, numbers: list[int]) -> tuple[frozenset[Hashable], set[Hashable]]:
        start = frozenset(_versions(self.steps[numbers[0]].before))
        return start, _versions(self.steps[numbers[-1]].after) - start

    def _is_unseen(self, number: int) -> bool:
        """What a pass makes of a TE schedule cannot be seen."""
        state = self.steps[number].after
        in_pass = self.around[number] is not None
        return in_pass and not any(_body_of(state, name) for name in state.digests)

    def _is_passed_over(
        self, numbers: list[int], start: frozenset[Hashable], rival_begun: int, rival_used: int
    ) -> bool:
        last, around = self.steps[numbers[-1]], self.around[numbers[-1]]
        if last.error and not last.handled:
            return False
        if around is None:
            gave_up = last.handled or all(self.steps[n].name == UNRECORDED for n in numbers)
            return rival_used > numbers[-1] or (gave_up and rival_begun > numbers[-1])
        if self._is_unseen(numbers[-1]):
            return False
        left_alone = not self.steps[around].error and start <= _versions(self.steps[around].after)
        return left_alone or rival_used >= numbers[-1] or rival_begun > numbers[-1]


def _versions(state: State | None) -> set[Hashable]:
    return {version_of(state, name) for name in state.digests} if state else set()


def _same(one: State | None, other: State | None) -> bool:
    if one is None or other is None:
        return False
    return (one.digests, one.attributes) == (other.digests, other.attributes)
