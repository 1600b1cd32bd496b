"""The snapshot of a PrimFunc, or of one function of a TensorIR schedule."""

from dataclasses import replace
from typing import Any

from tedd.model.schedule import ScheduleData
from tedd.readers.tensorir.replay import primfunc_name, replay
from tedd.readers.tensorir.tracked import Tracked


def read_primfunc(
    func: Any, name: str | None, *, lower: bool = False, midway: bool = False
) -> ScheduleData:
    """The lineage of its loops is inferred from the bindings. `midway`: a pipeline is at work."""
    return Tracked.inferred(func).snapshot(name, lower=lower, midway=midway)


def read_tensorir_schedule(
    sch: Any, function: str | None, initial: Any, *, lower: bool = False
) -> ScheduleData:
    """With `initial`, the history of its loops is exact."""
    module, trace, working = sch.mod, sch.trace, sch.func_working_on
    if function is None and working is not None:
        function = str(working.name_hint)
    name = primfunc_name(module, function)
    problem = None
    if initial is not None and trace is None:
        problem = "this schedule keeps no trace"
    elif initial is not None:
        replayed = replay(trace, initial)
        problem = replayed.mismatch(module)
        if problem is None:
            return replayed.end.snapshot(name, lower=lower)
    schedule = Tracked.inferred(module[name], trace).snapshot(name, lower=lower)
    note = (
        f"The history is inferred, not exact: {problem}. As initial=, pass the module that the "
        "schedule was made from."
    )
    return replace(schedule, notes=(note, *schedule.notes)) if problem else schedule
