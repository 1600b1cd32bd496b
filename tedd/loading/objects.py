"""The snapshot of anything that the API takes: a TVM object, a snapshot, or a path."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from tedd.errors import InputError, InputTypeError, Keyword
from tedd.model.schedule import ScheduleData
from tedd.readers.kinds import is_live, is_script
from tedd.readers.live import read
from tedd.snapshots.either import public_snapshot
from tedd.snapshots.schedule import Schedule

if TYPE_CHECKING:
    from tedd.model.graph import GraphData
    from tedd.snapshots.graph import Graph


def take_snapshot(
    obj: Any,
    function: str | None = None,
    *,
    ranges: bool | None = None,
    lower: bool = False,
    initial: Any = None,
    params: Iterable[str] | None = None,
    realize: bool = False,
) -> "Schedule | Graph":
    """The options are those of `tedd.snapshot`, and `realize` is as in `read`."""
    obj, function = opened(obj, function)
    if is_script(obj):
        obj, function = obj.whole(function), None
    snap = None if is_live(obj) else _already_read(obj, function)
    if snap is None:
        snap = read(obj, function, ranges=ranges, lower=lower, initial=initial, realize=realize)
    if params is None:
        return public_snapshot(snap)
    if isinstance(snap, ScheduleData):
        raise InputError(Keyword("params"), " is for a model graph; leave it out for a schedule")
    from tedd.analysis.graph.params import with_params

    return public_snapshot(with_params(snap, params))


def opened(obj: Any, function: str | None) -> tuple[Any, str | None]:
    """What a path holds, or else the object itself, and the function to take from it."""
    if not isinstance(obj, os.PathLike):
        return obj, function
    from tedd.loading.inputs import open_path

    return open_path(obj, function)


def _already_read(obj: object, function: str | None) -> "ScheduleData | GraphData | None":
    """`obj` if it is a snapshot. A schedule does not load the models of graphs and traces."""
    if not isinstance(obj, ScheduleData):
        from tedd.model.graph import GraphData
        from tedd.model.memory import MemoryFigures
        from tedd.model.trace import TraceData

        if isinstance(obj, MemoryFigures):
            raise InputTypeError(
                "the figures of tedd.accesses hold no program; print them, or pass the schedule "
                "or its snapshot"
            )
        if isinstance(obj, TraceData):
            raise InputTypeError(
                "a trace holds many snapshots; print it, save it as .html, "
                "or pass one step's, such as trace.steps[-1].snapshot"
            )
        if not isinstance(obj, GraphData):
            return None
    if function is not None and function != obj.function:
        raise InputError(
            f"a snapshot holds one function, here {obj.function or 'an unnamed one'}; "
            "take a snapshot of the module with ",
            Keyword("function", function),
        )
    return obj
