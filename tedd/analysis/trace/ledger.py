"""Following faults from one version of a function to the next.

Each version carries its faults, and hands them on to those that are made from it: from a schedule
into a module, and down through lowering, where they may no longer show.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from tedd.analysis.trace.close_ups import sightings_after
from tedd.analysis.trace.outline import Outline, version_of
from tedd.analysis.trace.sightings import Sighting, is_exact, paired, sightings_in
from tedd.model.device import Device
from tedd.model.finding import Finding
from tedd.model.trace import State, StepData

_LOWERING = ("tir.", "tirx.", "s_tir.")
"""The namespaces of TVM's passes over loop programs. They lower a fault, and do not mend it."""
_MODULE = ""
"""Stands among the names of a module's functions for the module as a whole."""


@dataclass(eq=False)
class Fault:
    """One finding, through all the steps that it lasts."""

    finding: Finding
    """As it was first seen."""
    step: int
    """The step that brought it in; or, if it is `given`, the first that was seen to get it."""
    given: bool
    latest: Finding
    """As the last schedule to have it showed it."""
    is_lowered: bool = False
    """It first showed during lowering, so that lowering can also show it to be gone."""
    gone_at: int | None = None
    stays: bool = False
    """A schedule or module that the program kept was left with it."""
    given_up_at: int | None = None
    """The step that raised on a function that had it, after which the program built another."""


class _Carried(NamedTuple):
    fault: Fault
    sighting: Sighting
    hidden: Literal["", "for good", "for now"] = ""
    """This version does not show it: its form no longer can, or tedd could not read all of it."""


class _Version(NamedTuple):
    subject: str
    device: Device | None
    content: Hashable


def binds_target(step: StepData) -> bool:
    """What first shows in such a pass was there before, with no target to tell it by."""
    return step.kind == "pass" and step.name in (f"{space}BindTarget" for space in _LOWERING)


class Move(NamedTuple):
    """A step; or the part of a pass's own work that lies between the passes inside it."""

    number: int
    step: StepData
    device: Device | None

    @property
    def lowers(self) -> bool:
        kind, name = self.step.kind, self.step.name
        return kind == "codegen" or (kind == "pass" and name.startswith(_LOWERING))

    def version(self, state: State, name: str) -> _Version:
        subject = self.step.subject
        content = (subject, state.faults) if name == _MODULE else version_of(state, name)
        return _Version(subject, self.device, content)


def _seen_up_close(move: Move, name: str, known: list[_Carried]) -> list[Sighting] | None:
    before, after = move.step.before, move.step.after
    close_up = before and after.close_up(name, before)
    if not close_up or any(each.hidden for each in known):
        return None
    return sightings_after(close_up, [each.sighting for each in known], move.device)


class Ledger:
    def __init__(self, outline: Outline) -> None:
        self._outline, self._dropped = outline, outline.dropped
        self.faults: list[Fault] = []
        self._seen: dict[tuple[int, Device | None], list[Sighting]] = {}
        self._carried: dict[_Version, list[_Carried]] = {}
        self._latest: dict[Hashable, tuple[_Version, int]] = {}
        """For a device and a function: the last subject to hold it, and in which step."""
        self._anywhere: dict[Hashable, _Version] = {}
        """The like, for whichever device."""
        self._left: dict[_Version, None] = {}
        """The versions that nothing has been made from."""
        self._results: dict[str | None, _Version] = {}
        """The latest version of each schedule, by its subject."""
        self.bound: dict[tuple[int, str], list[_Carried]] = {}
        """The faults of each function that a step gave its target, by the step and the name."""

    def close(self) -> None:
        for version in self._left:
            for each in self._carried[version]:
                each.fault.stays, each.fault.gone_at = each.fault.given_up_at is None, None

    def follow(self, move: Move) -> None:
        before, after = move.step.before, move.step.after
        had = {}
        if before:
            had = {name: self._take(move, before, name) for name in (*before.digests, _MODULE)}
        changed = {*move.step.changed_functions, _MODULE}
        now = {
            name: self._matched(move, after, name, self._sources(move, name, had), given=False)
            if name in changed
            else had[name]
            for name in (*after.digests, _MODULE)
        }
        for name, carried in now.items():
            self._hand_on(move, name, carried)
            if binds_target(move.step) and name != _MODULE:
                self.bound[move.number, name] = carried
        kept = {each.fault for carried in now.values() for each in carried}
        for fault in kept if self._counts(move) else ():
            fault.given_up_at = move.number if self._outline.is_given_up(move.number) else None
        for name, carried in had.items():
            if before and name not in now and move.lowers:
                self._left[move.version(before, name)] = None
                continue  # To part host from device code mends nothing.
            for fault in {each.fault for each in carried} - kept:
                if self._counts(move) or move.step.subject == self._subject(fault):
                    fault.gone_at = max(fault.gone_at or 0, move.number)

    def _counts(self, move: Move) -> bool:
        return move.step.subject not in self._dropped

    def _subject(self, fault: Fault) -> str:
        return self._outline.steps[fault.step].subject

    def _take(self, move: Move, state: State, name: str) -> list[_Carried]:
        """The faults of a function that a step was given."""
        version = move.version(state, name)
        source = version if version in self._carried else None
        if source is None and version[1:] in self._latest:
            source = self._latest[version[1:]][0]
        if source is None and name != _MODULE:
            source = self._results.get(move.step.lowers)
        if source and self._counts(move):
            self._left.pop(source, None)
        if version not in self._carried:
            known = self._handed(move, source) if source else self._shared(move, state, name)
            self._carried[version] = self._matched(move, state, name, known, given=True)
        return self._carried[version]

    def _shared(self, move: Move, state: State, name: str) -> list[_Carried]:
        """Those of a function's faults for another device that it has for this one too."""
        other = self._anywhere.get(move.version(state, name).content)
        if other is None:
            return []
        known, seen = self._carried[other], self._sightings(state, name, move.device)
        pairs = paired([each.sighting for each in known], seen, loosely=True)
        return [_Carried(known[n].fault, seen[m]) for m, n in pairs.items()]

    def _handed(self, move: Move, source: _Version) -> list[_Carried]:
        """A function that leaves its schedule leaves its history, which some rules go by."""
        if source.subject == move.step.subject or source.subject not in self._results:
            return self._carried[source]
        return [each._replace(hidden="for good") for each in self._carried[source]]

    def _hand_on(self, move: Move, name: str, carried: list[_Carried]) -> None:
        version = move.version(move.step.after, name)
        self._carried[version] = carried
        if move.step.kind == "primitive" and name != _MODULE:
            self._results[move.step.subject] = version
        if self._counts(move):
            self._latest[version[1:]] = version, move.number
            self._anywhere[version.content] = version
            self._left[version] = None

    def _sources(self, move: Move, name: str, had: dict[str, list[_Carried]]) -> list[_Carried]:
        """The faults that a function after a step may have from elsewhere."""
        step = move.step
        made, maker = self._latest.get(move.version(step.after, name)[1:], (None, -1))
        if made is not None and maker >= move.number:  # It was seen while this pass ran.
            self._left.pop(made, None)
            return self._handed(move, made)
        if name in had:
            return had[name]
        # A new function: a kernel parted from its host, or several fused into one.
        changed = [each for each in step.changed_functions if each in had]
        if move.lowers:
            hosts = [each for each in changed if name.startswith(each)] or changed
            return [each for host in hosts for each in had[host]]
        removed = (each for each in changed if each not in step.after.digests)
        return [each for donor in removed for each in had[donor] if not each.hidden]

    def _matched(
        self, move: Move, state: State, name: str, known: list[_Carried], *, given: bool
    ) -> list[_Carried]:
        """What a function carries: what shows in it, and those of `known` that only do not show."""
        # TVM's verdict on a module is as good at one level as at another.
        lowers = name != _MODULE and (move.lowers or (given and move.step.lowers is not None))
        near = None if given else _seen_up_close(move, name, known)
        seen = self._sightings(state, name, move.device) if near is None else near
        pairs = paired([each.sighting for each in known], seen, lowers)
        carried = []
        for position, sighting in enumerate(seen):
            if position in pairs:
                fault = known[pairs[position]].fault
            else:
                found = sighting.finding
                is_lowered = lowers and not given and not binds_target(move.step)
                fault = Fault(found, move.number, given, found, is_lowered)
                self.faults.append(fault)
            carried.append(_Carried(fault, sighting))
        if not given and self._counts(move) and move.step.kind != "pass":
            for each in reversed(carried):
                each.fault.latest = each.sighting.finding
        exact = name == _MODULE or near is not None or is_exact(state.read(name))
        shown = {each.fault for each in carried}
        for each in known:
            if each.fault in shown:
                continue
            shown.add(each.fault)
            if each.hidden == "for good" or (lowers and not each.fault.is_lowered):
                carried.append(each._replace(hidden="for good"))
            elif not exact and each.sighting.is_exact:
                carried.append(each._replace(hidden="for now"))
        return carried

    def _sightings(self, state: State, name: str, device: Device | None) -> list[Sighting]:
        if name == _MODULE:
            return list(map(Sighting, state.faults))
        content = state.read(name)  # Its state keeps it alive, so the id stays its own.
        if (id(content), device) not in self._seen:
            self._seen[id(content), device] = sightings_in(content, device)
        return self._seen[id(content), device]
