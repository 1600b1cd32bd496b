"""Choosing the reader for a live TVM object.

Objects are told apart by their classes' names and fields, so that nothing is imported for a
kind of object until the caller hands one over.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tedd.base.gc_pause import gc_paused
from tedd.errors import InputError, InputTypeError, Keyword
from tedd.readers.kinds import kind_of
from tedd.readers.own_work import own_work
from tedd.readers.target import aim, aimed_at

if TYPE_CHECKING:
    from tedd.model.graph import GraphData
    from tedd.model.schedule import ScheduleData


@gc_paused()
@own_work()
def read(
    obj: Any,
    function: str | None = None,
    *,
    ranges: bool | None = None,
    lower: bool = False,
    initial: Any = None,
    realize: bool = False,
) -> "ScheduleData | GraphData":
    """The snapshot of a live TVM object. The options are those of `tedd.snapshot`.

    `realize` is for a TE schedule, and takes only the first step of lowering.
    """
    kind = kind_of(obj)
    if initial is not None and kind != "tensorir schedule":
        raise InputError("initial= is for a TensorIR Schedule; leave it out for other objects")
    if function is not None and kind not in ("module", "tensorir schedule"):
        raise InputError(
            Keyword("function", function), " is for a module; leave it out for other objects"
        )
    if kind == "te schedule":
        from tedd.readers.te.reader import read_te_schedule

        schedule = read_te_schedule(obj, ranges=ranges, realize=lower or realize)
        if not lower:
            return schedule
        from tedd.readers.lowering.whole import with_lowered

        return with_lowered(schedule, obj)
    if kind == "tensors":
        from tedd.readers.tensors import default_schedule

        return read(default_schedule(obj), ranges=ranges, lower=lower)
    if kind == "tensorir schedule":
        from tedd.readers.tensorir.reader import read_tensorir_schedule

        return read_tensorir_schedule(obj, function, initial, lower=lower)
    if kind == "module":
        from tedd.readers.modules import choose_function

        name = choose_function(obj, function)
        return read_function(obj[name], name, obj, lower)
    return read_function(obj, None, None, lower)


@own_work()
def read_for_diagrams(schedule: Any) -> "ScheduleData":
    """A TE schedule without what no diagram shows: the elements read, and ops' attributes."""
    from tedd.readers.te.reader import read_te_schedule

    return read_te_schedule(schedule, whole=False)


@own_work()
def read_kernels(obj: Any, *, lower: bool) -> "list[ScheduleData] | None":
    """Each PrimFunc of a module or of a TensorIR schedule; None for any other object."""
    kind = kind_of(obj)
    if kind not in ("module", "tensorir schedule"):
        return None
    from tedd.readers.lowering.batch import Batch
    from tedd.readers.modules import functions
    from tedd.readers.tensorir.reader import read_primfunc

    module = obj if kind == "module" else obj.mod
    found = functions(module).items()
    with Batch(module):
        return [
            read_primfunc(func, name, lower=lower)
            for name, func in found
            if kind_of(func) == "primfunc"
        ]


@own_work()
def later_lowering(obj: Any, schedule: "ScheduleData") -> "Callable[[], ScheduleData]":
    """Gives `schedule`, just read from `obj`, its lowered program, whatever `obj` becomes."""
    kind = kind_of(obj)
    if kind == "tensors":
        from tedd.readers.tensors import default_schedule

        return later_lowering(default_schedule(obj), schedule)
    source, target = obj, aim()
    if kind == "te schedule" and schedule.ranges == "exact":
        source = obj.normalize()  # It is TE's only copy, and has succeeded once.
    elif kind in ("module", "tensorir schedule"):
        source = (obj if kind == "module" else obj.mod)[schedule.function]

    @own_work()
    def lowered() -> "ScheduleData":
        from tedd.readers.lowering.whole import with_lowered

        with aimed_at(target):
            return with_lowered(schedule, source)

    return lowered


def read_function(
    func: Any, name: str | None, module: Any, lower: bool
) -> "ScheduleData | GraphData":
    """The snapshot of one function (or Relay expression), which `module` holds if not None."""
    kind = kind_of(func)
    if kind == "primfunc":
        from tedd.readers.tensorir.reader import read_primfunc

        return read_primfunc(func, name, lower=lower)
    if kind == "relax":
        from tedd.readers.relax import read_relax

        return read_relax(func, name, module, lower=lower)
    if kind == "relay":
        from tedd.readers.relay.reader import read_relay

        return read_relay(func, name, module)
    raise InputTypeError(f"expected a function, got a {kind}")
