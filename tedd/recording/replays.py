"""The steps of a schedule that was made before anything recorded."""

from dataclasses import replace
from typing import Any

import tvm

from tedd.errors import InputError, InputTypeError
from tedd.model.device import Device
from tedd.model.schedule import ScheduleData
from tedd.model.trace import UNRECORDED, State
from tedd.readers.kinds import kind_of
from tedd.readers.own_work import own_work
from tedd.readers.tensorir import replay
from tedd.recording.exceptions import failure_of
from tedd.recording.states import Library, ModuleState, working_function
from tedd.recording.titles import title_of
from tedd.snapshots.step import Step


@own_work()
def replay_schedule(schedule: Any, initial: Any, device: Device | None) -> list[Step]:
    kind = kind_of(schedule)
    if kind == "tensorir schedule":
        return _tensorir_steps(schedule, initial, device)
    if kind != "te schedule":
        raise InputTypeError(
            f"cannot replay a {kind}; pass a TE or TensorIR schedule, or the folder of a "
            "meta_schedule database"
        )
    if initial is not None:
        raise InputError("initial= is for a TensorIR Schedule; leave it out for a TE schedule")
    return _te_steps(schedule, device)


def _te_steps(schedule: Any, device: Device | None) -> list[Step]:
    from tedd.recording.te_states import TeState, output_names, stages_text

    records = list(getattr(schedule, "schedule_record", ()))
    if not records:
        raise InputError(
            "this TE schedule kept no record; create it inside "
            'tvm.transform.PassContext(config={"te.keep_schedule_record": True}), '
            "or schedule it inside `with tedd.Trace()`"
        )
    names = [str(name) for name in schedule.primitive_record]
    texts = [stages_text(record) for record in records]
    # TVM leaves some primitives out of the record, such as rfactor.
    if (final := stages_text(schedule)) != texts[-1]:
        records, names, texts = [*records, schedule], [*names, UNRECORDED], [*texts, final]
    states = [TeState(record, text) for record, text in zip(records, texts, strict=True)]
    subject = f"schedule 1 ({output_names(schedule)})"
    return [
        Step(name, "primitive", subject, before, after, device=device)
        for name, before, after in zip(names[1:], states, states[1:], strict=False)
    ]


def _tensorir_steps(sch: Any, initial: Any, device: Device | None) -> list[Step]:
    if sch.trace is None:
        raise InputError("this schedule keeps no trace; schedule it inside `with tedd.Trace()`")
    if initial is None:
        raise InputError(
            "a TensorIR schedule does not keep the module that it was made from; "
            "pass that module or PrimFunc as initial="
        )
    replayed = replay.replay(sch.trace, initial)
    if problem := replayed.mismatch(sch.mod):
        raise InputError(f"{problem}; as initial=, pass the module that the schedule was made from")
    working = working_function(sch)
    subject = f"schedule 1 ({title_of(replayed.start.functions, working)})"
    return steps_of(replayed, subject, device, working)


class _ReplayedState(ModuleState):
    def __init__(self, state: replay.ReplayState, library: Library, working: str | None) -> None:
        super().__init__(tvm.IRModule(state.functions), library, working)
        self._state = state

    def read_primfunc(self, name: str) -> ScheduleData:
        return self._state.snapshot(name)


def steps_of(
    replayed: replay.Replay, subject: str, device: Device | None, working: str | None = None
) -> list[Step]:
    """A step for each instruction, except those that only look up a block or its loops."""
    library, steps = Library(), []
    state: State = _ReplayedState(replayed.start, library, working)
    for each in replayed.steps:
        if each.error or not each.name.startswith("get_"):
            before = state
            state = _ReplayedState(each.after, library, working) if each.changed else before
            step = Step(each.name, "primitive", subject, before, state, each.arguments)
            if each.raised is not None:
                failure = failure_of(each.raised)
                step = replace(step, error=failure.error, error_in_full=failure.error_in_full)
            steps.append(replace(step, device=device))
    return steps
