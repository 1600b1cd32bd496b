"""The life of one op or function, as a trace of its own."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from tedd.analysis.trace.lives import Life, Lives
from tedd.base.phrases import some
from tedd.model.schedule import ScheduleData
from tedd.model.trace import Snapshot, State, StepData, TraceData
from tedd.views.code.generated import GeneratedCode, symbol_of

_MOST_NAMED = 8


class _PartOfState(State):
    def __init__(self, whole: State, names: Sequence[str]) -> None:
        self._whole, self._names = whole, names

    @cached_property
    def digests(self) -> Mapping[str, str]:
        return {
            name: self._whole.digests[name] for name in self._names if name in self._whole.digests
        }

    @property
    def default(self) -> str | None:
        whole = self._whole.default
        return whole if whole in self.digests else next(iter(self.digests), None)

    def read(self, name: str) -> Snapshot | str:
        return self._whole.read(name)

    def lowered(self, name: str) -> ScheduleData | None:
        return self._whole.lowered(name)

    def fullest(self, name: str) -> Snapshot | str:
        return self._whole.fullest(name)

    def script(self, name: str) -> Sequence[str]:
        return self._whole.script(name)


def followed(trace: TraceData, lives: Lives, life: Life) -> TraceData:
    outline, steps = lives.outline, []
    depths: dict[int, int] = {}
    for number, stop in life.stops.items():
        around = outline.around[number]
        while around is not None and around not in depths:
            around = outline.around[around]
        depths[number] = 0 if around is None else depths[around] + 1
        step = outline.steps[number]
        names = [*stop.functions, *_unchanged(step, lives, life.kernels)]
        steps.append(
            replace(
                step,
                before=step.before and _PartOfState(step.before, names),
                after=_PartOfState(step.after, names),
                depth=depths[number],
                code=_code(step, stop.functions),
                focus=tuple(stop.focus),
                number=number if step.number is None else step.number,
            )
        )
    failure = trace.failure if outline.failed in life.stops else None
    return TraceData(steps, [*life_notes(lives, life), *trace.notes], failure)


def life_notes(lives: Lives, life: Life) -> list[str]:
    names = dict.fromkeys(
        name
        for number, stop in life.stops.items()
        for name in stop.functions
        if (before := lives.outline.steps[number].before) and name not in before.digests
    )
    others = [name for name in names if name != life.title]
    through = f", by way of {some(others, _MOST_NAMED)}" if others else ""
    untouched = ["No step touches it."] * (not life.stops)
    return [f"Following {life.title}{through}.", *untouched, *life.notes]


def _unchanged(step: StepData, lives: Lives, kernels: Collection[object]) -> list[str]:
    """A fault in a kernel must not seem to go with a step that leaves the kernel alone."""
    return [
        name
        for name in step.after.digests
        if lives.strands.first[step.subject, name] in kernels and name not in step.changed_functions
    ]


def _code(step: StepData, names: Sequence[str]) -> str | None:
    if step.code is None:
        return None
    generated = GeneratedCode(step.code)
    parts = ["\n".join(generated.lines_of(symbol_of(step.after, name))) for name in names]
    return "\n".join(parts) if all(parts) else step.code
