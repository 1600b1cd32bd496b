"""The search through a trace for the first step that changes a result."""

import functools
import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import tvm

from tedd.analysis.running.closeness import Deviation
from tedd.analysis.running.first_op import first_wrong_op
from tedd.analysis.running.strands import Rendition, narrowed, strands_of
from tedd.analysis.trace.outline import Outline
from tedd.errors import InputError, Keyword
from tedd.model.graph import GraphData, Node
from tedd.model.trace import StepData
from tedd.recording.running import editions
from tedd.recording.running.courses import Course, Inquiry, Member, courses_of
from tedd.recording.running.trials import op_values
from tedd.recording.states import ModuleState

_MOST_MODELS = 8
"""An importer may build hundreds of fragments. Past this many models, the largest are run."""
_MOST_STARTS = 8
_RELAYS_LOWERING = ("LowerTE", "LowerTensorExpr")


class Suspicion(NamedTuple):
    """The last version that is right, and the first that is wrong."""

    course: Course
    good: Member
    bad: Member
    deviation: Deviation
    suspects: tuple[int, ...]
    """Empty where no step but an edit between two is at fault."""


class Hunt:
    def __init__(self, steps: Sequence[StepData], request: Inquiry, function: str | None) -> None:
        self.steps, self.request, self.function = steps, request, function
        self.outline = Outline(steps)
        self.compared: set[int] = set()
        self._left_out: dict[int, str] = {}
        self._verdicts: dict[tuple[Rendition, str, Rendition], Deviation | str | None] = {}
        self.entries: dict[str, None] = {}

    @property
    def left_out(self) -> dict[int, str]:
        """Why each step that was not compared was not."""
        return {n: why for n, why in sorted(self._left_out.items()) if n not in self.compared}

    def run(self) -> tuple[Suspicion | None, Node | None]:
        found = self._among(self._largest(strands_of(self.outline, None, None)))
        request = self.request
        if self.function and self.entries and self.function not in self.entries:
            names = ", ".join(self.entries)
            raise InputError(
                Keyword("function", self.function), f" is not run; choose from {names}"
            )
        if request.misfits and not request.is_fed:
            raise request.misfits[0]
        node = found and self._first_op(found)
        while found and found.suspects and (inner := self._inside(found)):
            found = inner
        return found, node

    def _largest(self, strands: list[list[Rendition]]) -> list[list[Rendition]]:
        def size(start: Rendition) -> int:
            graphs = map(start.state.read, start.state.digests)
            return sum(len(each.nodes) for each in graphs if isinstance(each, GraphData))

        models = list(dict.fromkeys(s[0] for s in strands if editions.is_model(s[0].state)))
        small = sorted(models, key=size)[:-_MOST_MODELS] if len(models) > _MOST_MODELS else []
        for strand in strands:
            if strand[0] in small:
                self._leave(strand, f"only the {_MOST_MODELS} largest models of a trace are run")
        return [strand for strand in strands if strand[0] not in small]

    def _leave(self, line: Sequence[Rendition], reason: str) -> None:
        self._left_out |= {each.number: reason for each in line if each.is_made}

    def _among(
        self, strands: Sequence[Sequence[Rendition]], *, by_relay: bool = False
    ) -> Suspicion | None:
        """The earliest step at fault; or else an edit that is."""
        found: list[Suspicion] = []
        for strand in strands:
            for line, is_lowered in editions.programs_in(strand):
                made = [each.number for each in line[1:] if each.is_made]
                is_late = any(
                    made and each.suspects and each.suspects[-1] < made[0] for each in found
                )
                is_tvms = (by_relay or is_lowered) and (
                    editions.is_model(line[0].state) or not any(map(self._is_users, made))
                )
                if made and not is_late and not is_tvms:
                    found += self._along(line)
            for each in strand:
                if each.is_made and self.steps[each.number].name in _RELAYS_LOWERING and not found:
                    inner = strands_of(self.outline, each.number, None)
                    found += filter(None, [self._among(inner, by_relay=True)])
        return min(found, key=lambda each: (not each.suspects, each.suspects[-1:]), default=None)

    def _is_users(self, number: int) -> bool:
        """Each build of a Relay model repeats TVM's own schedules and passes over its kernels."""
        step = self.steps[number]
        if step.kind == "primitive":
            return step.source is not None and not step.source.file.startswith(
                tvm.__path__[0] + os.sep
            )
        return not step.name.startswith("tir.")

    def _along(self, line: Sequence[Rendition]) -> Iterator[Suspicion]:
        entries = editions.entries_of(line)
        self.entries.update(dict.fromkeys(entries))
        for entry in (
            entries if self.function is None else [e for e in entries if e == self.function]
        ):
            for course in courses_of(line, entry, self.request, self.steps, self._left_out):
                found = list(self._in(course))
                yield from found
                if any(each.suspects for each in found):
                    break

    def _in(self, course: Course) -> Iterator[Suspicion]:
        while self._has_begun(course):
            members, start = course.members, course.members[0].edition
            good, bad = narrowed(len(members), functools.partial(self._is_same, course))
            self.compared.update(
                m.edition.number for m in members[1 : good + 1] if m.edition.is_made
            )
            after = [each.edition for each in members[good + 1 : bad]]
            tried = [self._verdicts.get((start, course.entry, each)) for each in after]
            reason = next((each for each in tried if isinstance(each, str)), "").rstrip(".")
            if None in tried:
                reason = f"none of those that were tried can be built ({reason})"
            self._leave(after, reason)
            if bad is None:
                return
            deviation = self._verdicts[start, course.entry, members[bad].edition]
            assert isinstance(deviation, Deviation)
            between = _between(members[good].edition, members[bad].edition)
            suspects = tuple(each.number for each in between if each.is_made)
            yield Suspicion(course, members[good], members[bad], deviation, suspects)
            if suspects:
                return
            # An edit may be meant, so the steps after it are held to what it gives.
            course = course.rest(bad)

    def _is_same(self, course: Course, position: int) -> bool | None:
        """Two strands may share a version."""
        key = course.members[0].edition, course.entry, course.members[position].edition
        if key not in self._verdicts:
            self._verdicts[key] = course.verdict(course.members[position])
        return None if isinstance(self._verdicts[key], str) else not self._verdicts[key]

    def _has_begun(self, course: Course) -> bool:
        """Run its start. One that cannot be built gives way to the next."""
        reason = ""
        for _ in range(_MOST_STARTS):
            if not any(each.edition.is_made for each in course.members[1:]):
                return False
            trial = course.begin()
            if not isinstance(trial, str) and trial.runs:
                return True
            if isinstance(trial, str) or trial.failure:
                on = " on random inputs" * bool(course.members[0].feed.random)
                reason = trial if isinstance(trial, str) else f"the start {trial.failure}{on}"
                break
            reason = reason or f"the start cannot be built ({trial.unbuilt.rstrip('.')})"
            self._leave([course.members[1].edition], reason)
            course.members = course.rest(1).members
        self._leave([each.edition for each in course.members[1:]], reason)
        return False

    def _inside(self, found: Suspicion) -> Suspicion | None:
        """A step that ran inside the pass at fault, and is at fault itself."""
        number = found.suspects[-1]
        if len(found.suspects) > 1 or not self.outline.inside(number):
            return None
        start = Rendition(found.good.edition.state, None, number, False)
        kept, self.function = (dict(self._left_out), self.function), None
        inner = self._among(strands_of(self.outline, number, start))
        self._left_out, self.function = kept
        return inner if inner and len(inner.suspects) == 1 else None

    def _first_op(self, found: Suspicion) -> Node | None:
        course = found.course
        if not course.is_model:
            return None
        self.request.builds += 2
        right, wrong = (
            op_values(
                each.program,
                self._shown(each.edition),
                each.feed,
                self.request.target,
                course.limits,
            )
            for each in (found.good, found.bad)
        )
        if right is None or wrong is None or right.last or wrong.last:
            return wrong.last if wrong else None
        node = first_wrong_op(right.values, wrong.values, wrong.graph, course.tolerance)
        own = found.bad.edition.state.read(course.entry) if found.bad.program.host is None else None
        if node and isinstance(own, GraphData) and self._shown(found.bad.edition) is None:
            return next((each for each in own.nodes if each.name == node.name), node)
        return node

    def _shown(self, edition: Rendition | None) -> object:
        """For a lowered Relax model, the last version in which each kernel was one op."""
        while edition and edition.parent:
            state = edition.parent.state
            is_it = edition.is_made and self.steps[edition.number].name == "CallTIRRewrite"
            if is_it and isinstance(state, ModuleState):
                return state.module
            edition = edition.parent
        return None


def _between(good: Rendition, bad: Rendition) -> list[Rendition]:
    """Those after `good`, up to `bad`."""
    found = [bad]
    while found[-1].parent and found[-1].parent is not good:
        found.append(found[-1].parent)
    return found[::-1]
