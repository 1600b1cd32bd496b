"""The entry points: take a snapshot, load one, draw it."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from tedd import readers
from tedd.errors import InputError
from tedd.figure import Figure
from tedd.files import StrPath, path_text, read_text
from tedd.loading import from_text
from tedd.model.schedule import Schedule
from tedd.views.diagram import Options
from tedd.views.view import view_of

if TYPE_CHECKING:
    from tedd.model.graph import Graph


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
    return type(obj).__module__ in ("tedd.model.schedule", "tedd.model.graph") and hasattr(
        obj, "to_json"
    )


def load(path: StrPath, function: str | None = None) -> "Schedule | Graph":
    """Open snapshot JSON (also the original TEDD's) or Relay text. No TVM is needed.

    >>> print(tedd.draw(tedd.load("schedule.json")))  # doctest: +SKIP
    """
    return from_text(read_text(path), path_text(path), function)


def draw(
    obj: Any,
    view: str | None = None,
    focus: str | None = None,
    *,
    function: str | None = None,
    fold: bool | None = None,
    shapes: bool = True,
    timeout: float | None = None,
) -> Figure:
    """A picture of anything that `snapshot` takes.

    :param view: "tree" (the default), "itervars" or "dataflow" for a schedule; "graph" (the
        default) or "layers" for a model.
    :param focus: the name or id of a stage or node, to show only its neighbourhood.
    :param function: as in `snapshot`.
    :param fold: whether a model's repeated blocks are drawn once. By default, in large graphs.
    :param shapes: whether a model's edges carry shapes and dtypes.
    :param timeout: seconds allowed for layout, by default 60.

    >>> tedd.draw(schedule, "itervars").save("loops.svg")  # doctest: +SKIP
    """
    options = Options(focus=focus, fold=fold, shapes=shapes)
    return Figure(view_of(snapshot(obj, function), view, options), timeout)
