"""One function of one program through its versions: its inputs, its start, and each verdict."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from tedd.analysis.running.closeness import (
    Deviation,
    Results,
    Tolerance,
    jumps_between,
    noise_between,
    telling_part,
)
from tedd.analysis.running.draws import Demand
from tedd.analysis.running.feeds import Feed, GivenSizes, by_name, by_shape, feed_of
from tedd.analysis.running.slots import Slot, leaves
from tedd.analysis.running.strands import Rendition
from tedd.base.progress import progress
from tedd.errors import TeddError
from tedd.model.trace import StepData
from tedd.recording.running import editions
from tedd.recording.running.builds import Runnable
from tedd.recording.running.trials import TimeLimits, Tryout, jolted_runs, trial_of

_SECONDS, _LEAST_SECONDS, _SLOWER = 300.0, 30.0, 20
_MODEL_SIZES, _KERNEL_SIZES = (3, 7, 5), (67, 37, 19)
"""For symbolic sizes. They are primes, so that a split has a tail."""
_DULL = 0.9
"""With less of a result `telling` than this, positive inputs are tried.

They are no first choice: a fault in what is done to negative numbers would not show.
"""


@dataclass
class Inquiry:
    """What the user asked for, and the count of what that took."""

    inputs: Sequence[Any]
    params: Any
    sizes: GivenSizes
    tolerance: Tolerance
    target: Any
    timeout: float | None
    builds: int = 0
    misfits: list[TeddError] = field(default_factory=list)
    """Why the inputs did not suit a program."""
    is_fed: bool = False
    """They did suit one."""

    def given_to(self, slots: Sequence[Slot], *, is_model: bool) -> dict[str, Any]:
        if not self.inputs and self.params is None:
            return {}
        try:
            named = (by_name if is_model else by_shape)(slots, self.inputs, self.params)
            feed_of([each for each in slots if each.name in named], named, self.sizes, dict)
        except TeddError as error:
            self.misfits.append(error)
            return {}
        self.is_fed = True
        return named


class Member(NamedTuple):
    """A version, with the inputs that it is run on."""

    edition: Rendition
    program: Runnable
    feed: Feed
    keys: Sequence[str]
    """What the start calls each of its parameters."""


class Course:
    """Versions that take the same inputs, and so must give the same results."""

    def __init__(self, request: Inquiry, entry: str, start: Member, is_model: bool) -> None:
        self.request, self.entry, self.is_model = request, entry, is_model
        self.members = [start]
        self.expected: Results = {}
        self.tolerance = request.tolerance
        self.limits = TimeLimits(request.timeout or _SECONDS, request.timeout or _SECONDS)

    def admit(self, edition: Rendition, program: Runnable) -> bool:
        """Add a version, if the start's inputs are known to be its inputs too."""
        last = self.members[-1]
        if list(program.slots) == list(last.program.slots):
            self.members.append(last._replace(edition=edition, program=program))
            return True
        old, new = ([slot.name for slot in each.slots] for each in (last.program, program))
        if set(new) <= set(old):
            # A parameter that is gone may have been bound, and to other values than ours.
            keys = [last.keys[old.index(name)] for name in new]
            if not set(self.members[0].feed.random) & set(last.keys) <= set(keys):
                return False
        elif len(new) == len(old) and not (
            self.is_model and edition.is_made and set(new) & set(old)
        ):
            keys = list(last.keys)
        else:
            return False
        try:
            self.members.append(self._fed(Member(edition, program, last.feed, keys)))
        except TeddError:  # Its shapes are others.
            return False
        return True

    def rest(self, first: int) -> "Course":
        """The course that begins at one of its members."""
        found = Course(self.request, self.entry, self.members[first], self.is_model)
        found.members = self.members[first:]
        return found

    def _fed(self, member: Member) -> Member:
        start = self.members[0]
        values = dict(zip(start.keys, start.feed.values, strict=True))
        given = {s.name: values[k] for s, k in zip(member.program.slots, member.keys, strict=True)}
        feed = feed_of(member.program.slots, given, start.feed.sizes, dict)
        return member._replace(feed=replace(feed, sizes=start.feed.sizes))

    def _trial(self, member: Member, *, shake: bool = False) -> Tryout:
        self.request.builds += 1
        with progress(f"build {self.request.builds}"):
            return trial_of(
                member.program, member.feed, self.request.target, self.limits, shake=shake
            )

    def begin(self) -> Tryout | str:
        """Run the first member. A text says why its result is no use as a start."""
        start = self.members[0]
        trial = self._trial(start, shake=True)
        if trial.runs and start.feed.random and self._telling(start, trial) < _DULL:
            other = start._replace(feed=self._positive(start))
            again = self._trial(other, shake=True)
            if again.runs and self._telling(other, again) > self._telling(start, trial):
                start, trial = other, again
                self.members[0] = start
                self.members[1:] = map(self._fed, self.members[1:])
        if not trial.runs:
            return trial
        self.expected = self._named(start, trial.runs[0])
        demands = editions.demands_in(start.edition.state, self.entry)
        arrays = [
            value
            for slot, value in zip(start.program.slots, start.feed.values, strict=True)
            if isinstance(value, np.ndarray) and not demands.get(slot.name, Demand()).is_table
        ]
        self.tolerance = replace(
            self.tolerance,
            dtypes=editions.dtypes_in(start.edition.state, self.entry),
            sum_dtypes=editions.sum_dtypes_in(start.edition.state, self.entry),
            largest_input=max((each.size for each in arrays), default=1),
        )
        if any(self.tolerance.deviation(trial.runs[0], each) for each in trial.runs[1:]):
            return "the start gives another result each time that it is run"
        outputs = self._outputs(start, trial)
        if not any(np.isfinite(each.astype(float)).any() for each in outputs):
            return "the start gives no finite number" + " on random inputs" * bool(
                start.feed.random
            )
        noise = noise_between(self.expected, self._named(start, trial.shaken))
        self.tolerance = replace(self.tolerance, noise=noise)
        seconds = self.request.timeout or max(_LEAST_SECONDS, _SLOWER * trial.seconds)
        self.limits = self.limits._replace(run=seconds)
        return trial

    def _positive(self, start: Member) -> Feed:
        slots, feed = start.program.slots, start.feed
        given = {
            s.name: v for s, v in zip(slots, feed.values, strict=True) if s.name not in feed.random
        }
        known = editions.demands_in(start.edition.state, self.entry)
        floats = {s.name for s in slots if "int" not in s.dtype}
        demands = {n: known.get(n, Demand())._replace(is_positive=True) for n in floats}
        sizes = {**self.request.sizes, **feed.sizes}
        return feed_of(
            slots, given, sizes, lambda: defaultdict(Demand, {**known, **demands}), iter(())
        )

    def _outputs(self, member: Member, trial: Tryout) -> list[Any]:
        """Of a kernel's buffers, those that it wrote."""
        given = dict(zip((s.name for s in member.program.slots), member.feed.values, strict=True))
        found = trial.runs[0]
        written = [
            v for n, v in found.items() if self.is_model or v.tobytes() != given[n].tobytes()
        ]
        return written or list(found.values())

    def _telling(self, member: Member, trial: Tryout) -> float:
        return telling_part(self._outputs(member, trial))

    def _named(self, member: Member, results: Results) -> Results:
        names = dict(zip((s.name for s in member.program.slots), member.keys, strict=True))
        return results if self.is_model else {names[name]: each for name, each in results.items()}

    def verdict(self, member: Member) -> Deviation | str | None:
        """How it differs from the start; or why it cannot be built; or None."""
        trial = self._trial(member)
        if trial.failure:
            return Deviation(f"its run {trial.failure}")
        for results in map(functools.partial(self._named, member), trial.runs):
            expected = self.expected if self.is_model else {n: self.expected[n] for n in results}
            found = self.tolerance.deviation(expected, results)
            if found and found.may_be_jumps and self._learn_jumps():
                found = self.tolerance.deviation(expected, results)
            if found:
                return found
        return trial.unbuilt or None

    def _learn_jumps(self) -> bool:
        """Find the elements of the start's result that stand at an edge, once, in a build."""
        start, known = self.members[0], self.tolerance
        if any(each is not None for each in (known.jumps, known.rtol, known.atol)):
            return False
        if not any("float" in slot.dtype for slot in leaves(start.program.slots)):
            return False
        self.request.builds += 1
        runs = jolted_runs(start.program, start.feed, self.request.target, self.limits)
        jumps = jumps_between(self.expected, [self._named(start, each) for each in runs])
        self.tolerance = replace(known, jumps=jumps)
        return True


def courses_of(
    line: Sequence[Rendition],
    entry: str,
    request: Inquiry,
    steps: Sequence[StepData],
    left_out: dict[int, str],
) -> Iterator[Course]:
    """A step that changes what the function takes ends one course, and begins the next."""
    is_model = editions.is_model(line[0].state)
    course: Course | None = None
    known: Mapping[str, Any] = {}
    for count, edition in enumerate(line, 1):
        slots = course.members[-1].program.slots if course else None
        program = editions.runnable(line[:count], entry, slots)
        is_moved = edition.is_made and editions.moves_a_parameter(steps[edition.number], entry)
        if (
            not isinstance(program, str)
            and course
            and not is_moved
            and course.admit(edition, program)
        ):
            continue
        reason = program if isinstance(program, str) else "it changes what the program takes"
        if not isinstance(program, str):
            yield from filter(None, [course])
            known = known or request.given_to(program.slots, is_model=is_model)
            feed = _first_feed(program.slots, {} if is_moved else known, request, edition, entry)
            keys = [slot.name for slot in program.slots]
            course = (
                None
                if isinstance(feed, str)
                else Course(request, entry, Member(edition, program, feed, keys), is_model)
            )
            reason = feed if isinstance(feed, str) else reason
        if edition.is_made and count > 1:
            left_out.setdefault(edition.number, reason)
    yield from filter(None, [course])


def _first_feed(
    slots: Sequence[Slot],
    known: Mapping[str, Any],
    request: Inquiry,
    edition: Rendition,
    entry: str,
) -> Feed | str:
    """With those of the user's inputs that still fit."""
    demands = functools.partial(editions.demands_in, edition.state, entry)
    primes = _MODEL_SIZES if editions.is_model(edition.state) else _KERNEL_SIZES
    problem = ""
    for given in ({s.name: known[s.name] for s in slots if s.name in known}, {}):
        try:
            return feed_of(slots, given, request.sizes, demands, itertools.cycle(primes))
        except TeddError as error:
            problem = str(error)
    return problem
