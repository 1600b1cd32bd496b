"""TensorIR functions and schedules, on TVM 0.19 and 0.25 onwards."""

from dataclasses import replace
from typing import Any

from tedd.model.schedule import ScheduleData
from tedd.readers.tensorir import replay
from tedd.readers.tensorir.history import inferred_history
from tedd.readers.tensorir.intrinsics import intrinsics_in
from tedd.readers.tensorir.stages import schedule_of

__all__ = ["read_primfunc", "read_tensorir_schedule"]


def read_primfunc(func: Any, name: str | None) -> ScheduleData:
    """The snapshot of a PrimFunc, with the lineage of its loops inferred from the bindings."""
    return schedule_of(inferred_history(func), name)


def read_tensorir_schedule(sch: Any, function: str | None, initial: Any) -> ScheduleData:
    """The snapshot of one function of a schedule; with `initial`, its exact history too."""
    module, trace, working = sch.mod, sch.trace, sch.func_working_on
    if function is None and working is not None:
        function = str(working.name_hint)
    name = replay.primfunc_name(module, function)
    problem = None
    if initial is not None and trace is None:
        problem = "this schedule keeps no trace"
    elif initial is not None:
        replayed = replay.replay(trace, initial)
        problem = replayed.mismatch(module)
        if problem is None:
            return replayed.end.snapshot(name)
    history = inferred_history(module[name])
    if trace is not None:
        history = replace(history, intrinsics=intrinsics_in(history.nest, trace))
    note = (
        f"The history is inferred, not exact: {problem}. As initial=, pass the module that the "
        "schedule was made from."
    )
    return schedule_of(history, name, (note,) if problem else ())
