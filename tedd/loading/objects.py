"""The snapshot of anything that the API takes: a TVM object, a snapshot, or a path."""

import os
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeGuard

from tedd.errors import InputError, InputTypeError, Keyword
from tedd.model.candidates import CandidateData, CandidatesData
from tedd.model.schedule import ScheduleData
from tedd.readers.jit import unwrapped
from tedd.readers.kinds import is_live, is_script, is_tuning_record
from tedd.readers.live import read
from tedd.snapshots.either import public_snapshot
from tedd.snapshots.schedule import Schedule

if TYPE_CHECKING:
    from tedd.model.graph import GraphData
    from tedd.model.profile import ProfileData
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
    obj, function = opened(obj, function, lower=lower)
    if is_profile(obj):
        obj = obj.drawn()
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


def opened(obj: Any, function: str | None, *, lower: bool = False) -> tuple[Any, str | None]:
    """What a path or a tuning record holds, or else the object; and the function to take."""
    if is_tuning_record(obj):
        from tedd.readers.tensorir.records import read_record

        return read_record(obj, function, lower=lower), None
    if isinstance(obj, CandidateData):
        return obj.schedule, function
    if not isinstance(obj, os.PathLike):
        return unwrapped(obj), function
    from tedd.loading.inputs import open_path

    return open_path(obj, function)


def is_profile(obj: object) -> "TypeGuard[ProfileData]":
    """This imports nothing: until that module is loaded, there is no profile."""
    module = sys.modules.get("tedd.model.profile")
    return module is not None and isinstance(obj, module.ProfileData)


def _already_read(obj: object, function: str | None) -> "ScheduleData | GraphData | None":
    """`obj` if it is a snapshot. A schedule does not load the models of graphs and traces."""
    if not isinstance(obj, ScheduleData):
        from tedd.model.culprit import CulpritData
        from tedd.model.graph import GraphData
        from tedd.model.memory import MemoryFigures
        from tedd.model.trace import TraceData

        if isinstance(obj, MemoryFigures):
            raise InputTypeError(
                "the figures of tedd.accesses hold no program; print them, or pass the schedule "
                "or its snapshot"
            )
        if isinstance(obj, CandidatesData):
            raise InputTypeError(
                "these are many candidates; print them, save them as .html, or pass one, such as "
                "candidates[0] (in the command, --candidate N)"
            )
        if isinstance(obj, CulpritData):
            raise InputTypeError(
                "this is what tedd.bisect found; print it, or pass culprit.step.snapshot"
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
