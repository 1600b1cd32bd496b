"""The entry points: take a snapshot, load one, draw it, check it."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from tedd import readers
from tedd.analysis.checks import findings_of
from tedd.analysis.nest import Nest
from tedd.errors import InputError, InputTypeError
from tedd.figure import Figure
from tedd.files import StrPath, path_text, read_text
from tedd.loading import from_text
from tedd.model.finding import SEVERITIES, Finding
from tedd.model.schedule import Schedule
from tedd.readers.target import read_device
from tedd.report import Report
from tedd.views.diagram import Options
from tedd.views.view import view_of

if TYPE_CHECKING:
    from tedd.model.graph import Graph
    from tedd.trace import Trace

_NO_KERNELS = (
    "There is no schedule here to check: a model has none until its operators are lowered to "
    "TensorIR, such as by relax.transform.LegalizeOps."
)


def snapshot(
    obj: Any,
    function: str | None = None,
    *,
    ranges: bool | None = None,
    lower: bool = False,
    initial: Any = None,
    params: Iterable[str] | None = None,
) -> "Schedule | Graph":
    """Read a TVM object into a Schedule or a Graph, which needs no TVM from then on.

    `obj` is a TE or TensorIR schedule, TE tensors, a PrimFunc, a Relay or Relax function, a
    module, a snapshot, or the `pathlib.Path` of a file that `load` opens. It is not changed.

    :param function: the function to read from a module. By default `main`, else the only one
        that no other calls.
    :param ranges: for TE, True waits for TVM's bound inference even past 200 stages, and False
        leaves ranges out.
    :param lower: for TE, also run the lowering step that reveals rolling buffers and store
        predicates.
    :param initial: for a TensorIR schedule, the module that it began from. Its trace is then
        replayed, which gives each loop's exact history.
    :param params: for a graph, the names of the inputs that are weights; a dict of them will do.

    >>> tedd.snapshot(schedule).save("schedule.json")  # doctest: +SKIP
    """
    if isinstance(obj, os.PathLike):
        obj = from_text(read_text(obj), path_text(obj), function)
    if type(obj).__module__ == "tedd.trace":
        raise InputTypeError(
            "a trace holds many snapshots; print it, save it as .html, "
            "or pass one step's, such as trace.steps[-1].snapshot"
        )
    if _is_snapshot(obj):
        snap: Schedule | Graph = obj
        if function is not None and function != snap.function:
            raise InputError(
                f"a snapshot holds one function, here {snap.function or 'an unnamed one'}; "
                f"take a snapshot of the module with function={function!r}"
            )
    else:
        snap = readers.read(obj, function, ranges=ranges, lower=lower, initial=initial)
    if params is None:
        return snap
    if isinstance(snap, Schedule):
        raise InputError("params= is for a model graph; leave it out for a schedule")
    from tedd.analysis.graph import with_params

    return with_params(snap, params)


def _is_snapshot(obj: Any) -> bool:
    """By name, so that drawing a schedule does not load the Graph model."""
    kind = type(obj)
    return kind is Schedule or (kind.__module__, kind.__name__) == ("tedd.model.graph", "Graph")


def load(path: StrPath, function: str | None = None) -> "Schedule | Graph | Trace":
    """Open snapshot or trace JSON (also the original TEDD's) or Relay text. No TVM is needed.

    >>> print(tedd.draw(tedd.load("schedule.json")))  # doctest: +SKIP
    """
    return from_text(read_text(path), path_text(path), function)


def draw(
    obj: Any,
    view: str | None = None,
    focus: str | None = None,
    *,
    function: str | None = None,
    target: Any = None,
    fold: bool | None = None,
    shapes: bool = True,
    timeout: float | None = None,
) -> Figure:
    """A picture of anything that `snapshot` takes.

    :param view: "tree" (the default), "itervars" or "dataflow" for a schedule; "graph" (the
        default) or "layers" for a model.
    :param focus: the name or id of a stage or node, to show only its neighbourhood.
    :param function: as in `snapshot`.
    :param target: as in `check`, for the findings that are marked on a schedule.
    :param fold: whether a model's repeated blocks are drawn once. By default, in large graphs.
    :param shapes: whether a model's edges carry shapes and dtypes.
    :param timeout: seconds allowed for layout, by default 60.

    >>> tedd.draw(schedule, "itervars").save("loops.svg")  # doctest: +SKIP
    """
    options = Options(focus=focus, fold=fold, shapes=shapes, device=read_device(target))
    return Figure(view_of(snapshot(obj, function), view, options), timeout)


def check(obj: Any, target: Any = None, *, function: str | None = None) -> Report:
    """Find why a schedule will not build, or will not do as asked. Nothing is compiled.

    `obj` is anything that `snapshot` takes. In a module or a model, every kernel is checked.

    :param target: a string such as "cuda", or a `tvm.target.Target`, which gives the limits.
        Without one, thread bindings imply a GPU with 1,024 threads and 48 KiB of shared memory.
    :param function: check only this function of a module.

    >>> print(tedd.check(schedule, "cuda"))  # doctest: +SKIP
    """
    device = read_device(target)
    schedules = _schedules(obj, function)
    if not schedules:
        return Report([Finding("note", "partly-checked", _NO_KERNELS)])
    found = [finding for each in schedules for finding in findings_of(Nest(each), device)]
    return Report(sorted(found, key=lambda finding: SEVERITIES.index(finding.severity)))


def _schedules(obj: Any, function: str | None) -> list[Schedule]:
    if function is None and not isinstance(obj, os.PathLike) and not _is_snapshot(obj):
        kernels = readers.read_kernels(obj)
        if kernels is not None:
            return kernels
    snap = snapshot(obj, function, lower=True)
    return [snap] if isinstance(snap, Schedule) else list(snap.kernels.values())
