"""Which step each fault of a trace came in with, and whether it was put right.

The steps are gone through in the order in which they ended. Each version of a function carries its
faults, and hands them on to the versions that are made from it: from a schedule into a module, and
down through lowering, where they may no longer show.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from tedd.analysis.trace.outline import Outline, version_of
from tedd.analysis.trace.sightings import Sighting, is_exact, paired, sightings_in
from tedd.model.device import Device
from tedd.model.finding import SEVERITIES, Finding
from tedd.model.trace import State, StepData, TraceData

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
    """As it was last seen before lowering."""
    is_lowered: bool = False
    """It first showed during lowering, so that lowering can also show it to be gone."""
    gone_at: int | None = None
    stays: bool = False
    """A schedule or module that the program kept was left with it."""


class _Carried(NamedTuple):
    fault: Fault
    sighting: Sighting
    hidden: Literal["", "lowered", "unread"] = ""
    """Why this version does not show it."""


class _Version(NamedTuple):
    subject: str
    device: Device | None
    content: Hashable


class Blame:
    """The faults of a trace, for `device` or else for the target that it was recorded with."""

    def __init__(self, steps: Sequence[StepData], device: Device | None = None) -> None:
        self.outline = Outline(steps)
        self.faults: list[Fault] = []
        self._devices = _devices(steps, device)
        self._seen: dict[tuple[int, Device | None], list[Sighting]] = {}
        self._carried: dict[_Version, list[_Carried]] = {}
        self._latest: dict[Hashable, tuple[_Version, int]] = {}
        """For a function and a device: the last subject to make it, and the step that did."""
        self._left: dict[_Version, None] = {}
        """The versions that nothing has been made from."""
        self._results: dict[str | None, _Version] = {}
        """The latest version of each schedule, by its subject."""
        for number in self.outline.by_end:
            if not self.outline.only_runs_others(number):
                self._follow(number)
        for version in self._left:
            for each in self._carried[version]:
                each.fault.stays, each.fault.gone_at = True, None
        self._own: dict[int, list[Fault]] = defaultdict(list)
        for fault in sorted(self.faults, key=lambda f: SEVERITIES.index(f.finding.severity)):
            if not fault.given:
                self._own[fault.step].append(fault)

    def brought_by(self, number: int) -> list[Fault]:
        """The faults that came in with a step, and not with one inside it, errors first."""
        return self._own.get(number, [])

    def _follow(self, number: int) -> None:
        step = self.outline.steps[number]
        names = (*step.changed_functions, _MODULE)
        before, had = step.before, {}
        if before:
            had = {name: self._take(number, before, name) for name in (*before.digests, _MODULE)}
        for name in step.after.digests:
            if name not in names:
                self._hand_on(number, name, had[name])
        kept: set[Fault] = set()
        for name in names:
            if name == _MODULE or name in step.after.digests:
                known = self._sources(number, name, had)
                carried = self._matched(number, step.after, name, known, given=False)
                self._hand_on(number, name, carried)
                kept.update(each.fault for each in carried)
        for name in names:
            if before and name not in (*step.after.digests, _MODULE) and _lowers(step):
                self._left[self._version(number, before, name)] = None
                continue  # To part host from device code mends nothing.
            for each in had.get(name, ()):
                if each.fault not in kept and self._may_mend(step, each.fault):
                    each.fault.gone_at = max(each.fault.gone_at or 0, number)

    def _may_mend(self, step: StepData, fault: Fault) -> bool:
        own = self.outline.steps[fault.step].subject == step.subject
        return own or step.subject not in self.outline.dropped

    def _version(self, number: int, state: State, name: str) -> _Version:
        subject = self.outline.steps[number].subject
        content = (subject, state.faults) if name == _MODULE else version_of(state, name)
        return _Version(subject, self._devices[number], content)

    def _take(self, number: int, state: State, name: str) -> list[_Carried]:
        """The faults of a function that a step was given."""
        step, version = self.outline.steps[number], self._version(number, state, name)
        source = version
        if version not in self._carried and version[1:] in self._latest:
            source = self._latest[version[1:]][0]
        if step.subject not in self.outline.dropped:
            self._left.pop(source, None)
        if source == version and version in self._carried:
            return self._carried[version]
        known = self._carried.get(source, [])
        origin = self._origin(number) if source == version and name != _MODULE else None
        if origin is not None:
            known = [each._replace(hidden="lowered") for each in self._carried[origin]]
            self._left.pop(origin, None)
        self._carried[version] = self._matched(number, state, name, known, given=True)
        return self._carried[version]

    def _origin(self, number: int | None) -> _Version | None:
        """The TE schedule whose code a step works on, as it was then."""
        while number is not None and not self.outline.steps[number].lowers:
            number = self.outline.around[number]
        return None if number is None else self._results.get(self.outline.steps[number].lowers)

    def _hand_on(self, number: int, name: str, carried: list[_Carried]) -> None:
        step = self.outline.steps[number]
        version = self._version(number, step.after, name)
        self._carried[version] = carried
        if step.kind == "primitive" and name != _MODULE:
            self._results[step.subject] = version
        if step.subject not in self.outline.dropped:
            self._latest[version[1:]] = version, number
            self._left[version] = None

    def _sources(self, number: int, name: str, had: dict[str, list[_Carried]]) -> list[_Carried]:
        """The faults that a function after a step may have from elsewhere."""
        step = self.outline.steps[number]
        made, maker = self._latest.get(self._version(number, step.after, name)[1:], (None, -1))
        if made is not None and maker > number:  # A step inside this one made it.
            self._left.pop(made, None)
            return self._carried[made]
        if name in had:
            return had[name]
        # A new function: a kernel parted from its host, or several fused into one.
        donors = [each for each in step.changed_functions if each in had]
        if _lowers(step):
            donors = [each for each in donors if name.startswith(each)] or donors
        elif removed := [each for each in donors if each not in step.after.digests]:
            donors = removed
        else:
            return []
        found = [each for donor in donors for each in had[donor]]
        return found if _lowers(step) else [each for each in found if not each.hidden]

    def _matched(
        self, number: int, state: State, name: str, known: list[_Carried], *, given: bool
    ) -> list[_Carried]:
        """What a function carries: what shows in it, and those of `known` that only do not show."""
        step = self.outline.steps[number]
        # TVM's verdict on a module is as good at one level as at another.
        lowers = _lowers(step) and name != _MODULE
        exact = name == _MODULE or is_exact(state.read(name))
        seen = self._sightings(state, name, self._devices[number])
        pairs = paired([each.sighting for each in known], seen, lowers)
        carried = []
        for position, sighting in enumerate(seen):
            if position in pairs:
                fault = known[pairs[position]].fault
            else:
                fault = Fault(
                    sighting.finding, number, given, sighting.finding, lowers and not given
                )
                self.faults.append(fault)
            carried.append(_Carried(fault, sighting))
        if not _lowers(step) and step.subject not in self.outline.dropped:
            for each in reversed(carried):
                each.fault.latest = each.sighting.finding
        shown = {each.fault for each in carried}
        for each in known:
            if each.fault in shown:
                continue
            shown.add(each.fault)
            if each.hidden == "lowered" or (lowers and not each.fault.is_lowered):
                carried.append(each._replace(hidden="lowered"))
            elif not exact and each.sighting.is_exact:
                carried.append(each._replace(hidden="unread"))
        return carried

    def _sightings(self, state: State, name: str, device: Device | None) -> list[Sighting]:
        if name == _MODULE:
            return list(map(Sighting, state.faults))
        content = state.read(name)  # Its state keeps it alive, so the id stays its own.
        if (id(content), device) not in self._seen:
            self._seen[id(content), device] = sightings_in(content, device)
        return self._seen[id(content), device]


def _lowers(step: StepData) -> bool:
    return step.kind == "codegen" or (step.kind == "pass" and step.name.startswith(_LOWERING))


def _devices(steps: Sequence[StepData], asked: Device | None) -> list[Device | None]:
    """What each step is checked for. TVM also builds for the host, as to fold a constant."""
    built: dict[str, dict[str, Device]] = defaultdict(dict)
    for step in steps:
        if step.built_for:
            built[step.subject].setdefault(step.built_for.kind, step.built_for)
    devices = []
    for step in steps:
        device, own = asked or step.device, built[step.subject]
        is_for_other = device and own and device.kind not in own
        devices.append(next(iter(own.values())) if is_for_other else device)
    return devices


class LazyBlame:
    """The blame for a trace that may yet grow, worked out when it is asked for."""

    def __init__(self, trace: TraceData | None = None) -> None:
        self._trace = trace
        self._blame = Blame([])

    def current(self) -> Blame:
        steps = list(self._trace.steps) if self._trace else []
        if steps != self._blame.outline.steps:
            self._blame = Blame(steps)
        return self._blame

    def findings_of(self, step: StepData) -> tuple[Finding, ...]:
        if not step.changed:
            return ()
        blame = self.current() if self._trace and step in self._trace.steps else Blame([step])
        faults = blame.brought_by(blame.outline.steps.index(step))
        return tuple(fault.finding for fault in faults)
