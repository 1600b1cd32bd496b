"""Which step each fault of a trace came in with, and whether it was put right."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from tedd.analysis.checks.subject import Subject
from tedd.analysis.nest import Nest
from tedd.analysis.trace.ledger import Fault, Ledger, Move, binds_target
from tedd.analysis.trace.outline import Outline
from tedd.analysis.trace.results import result_faults
from tedd.analysis.trace.sightings import paired
from tedd.base.gc_pause import gc_paused
from tedd.base.memo import Memo
from tedd.base.progress import each_of, progress
from tedd.model.device import Device
from tedd.model.finding import SEVERITIES, Finding
from tedd.model.schedule import ScheduleData
from tedd.model.trace import State, StepData, TraceData


class Blame:
    """The faults of a trace, for `device` or else for the target that it was recorded with."""

    @gc_paused()
    def __init__(self, steps: Sequence[StepData], device: Device | None = None) -> None:
        self.outline = Outline(steps)
        devices = _devices(self.outline, device)
        ledger = _followed(self.outline, devices)
        _trace_back(ledger, self.outline, devices)
        self.faults = [*ledger.faults, *result_faults(self.outline, devices)]
        for fault in self.faults:
            if _is_unfinished_work(fault, self.outline):
                fault.finding = _as_note(fault)
        self._own: dict[int, list[Fault]] = defaultdict(list)
        for fault in sorted(self.faults, key=lambda f: SEVERITIES.index(f.finding.severity)):
            # What a pass mends itself, before it ends, is only its work in progress.
            passing = fault.gone_at is not None and fault.gone_at < self.outline.ends[fault.step]
            if not fault.given and not passing:
                self._own[fault.step].append(fault)

    def brought_by(self, number: int) -> list[Fault]:
        """The faults that came in with a step, and not with one inside it, errors first."""
        return self._own.get(number, [])


def lower_for_blame(steps: Sequence[StepData]) -> None:
    """Lower the states that a search for wrong results looks at, so that they can be saved so."""
    outline = Outline(steps)
    list(result_faults(outline, _devices(outline, None)))


def _is_unfinished_work(fault: Fault, outline: Outline) -> bool:
    """Whether a pipeline brought it in and took it out again, so that nobody has to act on it.

    An ill-formed module is no such thing: each pass after it was entitled to a sound one.
    """
    step = outline.steps[fault.step]
    is_over = not fault.stays and fault.given_up_at is None
    by_pipeline = step.kind == "pass" or step.depth > 0
    return is_over and by_pipeline and fault.finding not in step.after.faults


def _as_note(fault: Fault) -> Finding:
    end = "not kept" if fault.gone_at is None else f"gone at step {fault.gone_at}"
    message = f"Work in progress, {end}. As it stood: {fault.finding.message}"
    return replace(fault.finding, severity="note", message=message)


def _followed(outline: Outline, devices: list[Device | None]) -> Ledger:
    ledger = Ledger(outline)
    for move in _moves(outline, devices):
        ledger.follow(move)
    ledger.close()
    return ledger


def _trace_back(ledger: Ledger, outline: Outline, devices: list[Device | None]) -> None:
    """Give an error that showed once TVM bound a target to the step that made it one for that.

    The steps are followed again for that target, but only to place what is known to be wrong:
    the trace may hold other programs, which were never meant for it.
    """
    knowing = cache(lambda device: _followed(outline, [each or device for each in devices]))
    for (number, name), carried in ledger.bound.items():
        errors = [each for each in carried if each.fault.finding.severity == "error"]
        late = [each for each in errors if each.fault.step == number and each.fault.stays]
        target = _bound_target(outline, number, name) if late and not devices[number] else None
        known = knowing(target).bound.get((number, name), []) if target else []
        pairs = paired([k.sighting for k in known], [e.sighting for e in late], loosely=True)
        for position, match in pairs.items():
            fault, origin = late[position].fault, known[match].fault
            fault.step, fault.given = origin.step, origin.given
            fault.finding, fault.latest = origin.finding, origin.latest


def _stated_target(state: State, name: str) -> Device | None:
    content = state.read(name)
    return Subject(Nest(content), None).device if isinstance(content, ScheduleData) else None


def _bound_target(outline: Outline, number: int, name: str) -> Device | None:
    stated = _stated_target(outline.steps[number].after, name)
    built = (step.built_for for step in outline.steps[number:] if step.built_for)
    return stated and next((each for each in built if each.kind == stated.kind), stated)


def _moves(outline: Outline, devices: list[Device | None]) -> Iterator[Move]:
    """All that happened, in the order of time."""
    steps = outline.steps
    reached: dict[int, State | None] = {}
    """For each running pass, its module as it was last seen."""

    def move(number: int, after: State) -> Move:
        step = replace(steps[number], before=reached[number], after=after)
        reached[number] = after
        return Move(number, step, devices[number])

    def owner(number: int) -> int | None:
        around = outline.around[number]
        is_same = around is not None and steps[around].subject == steps[number].subject
        return around if is_same and steps[number].kind == "pass" else None

    for number, step in enumerate(each_of(steps, "step")):
        reached[number] = step.before
        if step.before and (around := owner(number)) is not None:
            yield move(around, step.before)
        if step.before and outline.inside(number):
            yield move(number, step.before)
        ended: int | None = number
        while ended is not None and outline.ends[ended] == number + 1:
            yield move(ended, steps[ended].after)
            if (around := owner(ended)) is not None:
                reached[around] = steps[ended].after
            ended = outline.around[ended]


def _devices(outline: Outline, asked: Device | None) -> list[Device | None]:
    """What each step is checked for. TVM also builds for the host, as to fold a constant."""
    built: dict[str, dict[str, Device]] = defaultdict(dict)
    for step in outline.steps:
        if step.built_for:
            built[step.subject].setdefault(step.built_for.kind, step.built_for)
    for step in filter(binds_target, outline.steps):
        # A GPU build with no kernel in it runs only the host's code generator.
        for stated in filter(None, (_stated_target(step.after, n) for n in step.after.digests)):
            built[step.subject].setdefault(stated.kind, stated)
    for step, around in zip(outline.steps, outline.around, strict=True):
        outer = None if around is None else outline.steps[around].subject
        if not built[step.subject] and (parent := step.lowers or outer):
            built[step.subject] = built[parent]
    devices = []
    for step in outline.steps:
        device, own = asked or step.device, built[step.subject]
        is_for_other = device and own and device.kind not in own
        devices.append(next(iter(own.values())) if is_for_other else device)
    return devices


class LazyBlame:
    """The blame for a trace that may yet grow, worked out when it is asked for."""

    def __init__(self, trace: TraceData | None = None) -> None:
        self._trace = trace
        self._blame: Blame | None = None
        self.memo = Memo()
        """What the blame, the list and the page have worked out of the trace's snapshots."""

    def current(self) -> Blame:
        steps = list(self._trace.steps) if self._trace else []
        if self._blame is None or steps != self._blame.outline.steps:
            with progress("Checking"), self.memo.in_use():
                self._blame = Blame(steps)
        return self._blame

    def findings_of(self, step: StepData) -> tuple[Finding, ...]:
        if not step.changed:
            return ()
        blame = self.current() if self._trace and step in self._trace.steps else Blame([step])
        faults = blame.brought_by(blame.outline.steps.index(step))
        return tuple(fault.finding for fault in faults)
