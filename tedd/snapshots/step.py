"""The Step that users get."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from tedd.analysis.changes.steps import changes_of
from tedd.analysis.memory.changes import step_figures
from tedd.analysis.trace.blame import LazyBlame
from tedd.model.change import Change
from tedd.model.finding import Finding
from tedd.model.trace import State, StepData
from tedd.snapshots.either import public_snapshot
from tedd.snapshots.fields import fields_of
from tedd.snapshots.graph import Graph
from tedd.snapshots.schedule import Schedule


@dataclass(frozen=True, eq=False, repr=False)
class Step(StepData):
    """A primitive, a pass, a run of a code generator, or an object that was added by hand.

    >>> with tedd.Trace() as trace:
    ...     outer, inner = sch.split(i, [None, 32])
    >>> step = trace.steps[0]
    >>> step.name, [change.message for change in step.changes]
    ('split', ['C: i (1024) split into i_0 (32) x i_1 (32)'])
    """

    _blame: LazyBlame = field(default_factory=LazyBlame)

    @cached_property
    def snapshot(self) -> Schedule | Graph | None:
        """The schedule, or the module's default function, after the step; None if it has none."""
        found = self.after.snapshot(self.after.default)
        return None if found is None else public_snapshot(found)

    @cached_property
    def functions(self) -> Mapping[str, Schedule | Graph]:
        """Each function after the step, by name. A TE schedule goes by "main"."""
        return _functions(self.after)

    @cached_property
    def functions_before(self) -> Mapping[str, Schedule | Graph]:
        """Each function as the step found it."""
        return _functions(self.before) if self.before else {}

    @cached_property
    def changes(self) -> tuple[Change, ...]:
        """What it did, in the words of `tedd.diff`. In a module, each names its function."""
        return changes_of(self, self.changed_functions)

    @cached_property
    def figures(self) -> tuple[Change, ...]:
        """What that did to the figures of `tedd.accesses`, such as "A: 32 -> 4 sectors"."""
        return step_figures(self, self.changed_functions)

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        """What `tedd.check` finds because of this step. Each belongs to one step alone."""
        return self._blame.findings_of(self)

    def __repr__(self) -> str:
        return f"<tedd.Step: {self.name}({self.arguments})>"


def public_step(data: StepData, blame: LazyBlame) -> Step:
    return Step(**{**fields_of(data), "_blame": blame})


def _functions(state: State) -> dict[str, Schedule | Graph]:
    found = {name: state.snapshot(name) for name in state.digests}
    return {name: public_snapshot(each) for name, each in found.items() if each is not None}
