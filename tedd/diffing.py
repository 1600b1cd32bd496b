"""The entry point for comparing two programs."""

import os
from typing import Any

from tedd.api import snapshot
from tedd.collector import without_collections
from tedd.figure import Figure
from tedd.model.change import Change
from tedd.model.schedule import Schedule
from tedd.readers.target import read_device
from tedd.views.diagram import Options
from tedd.views.diff import DiffView


class Diff(Figure):
    """Two programs side by side. It prints as the list of `changes`.

    >>> [change.kind for change in tedd.diff(before, after).changes]  # doctest: +SKIP
    ['split', 'vectorized']
    """

    def __init__(self, view: DiffView, timeout: float | None = None) -> None:
        super().__init__(view, timeout)
        self.changes: tuple[Change, ...] = view.changes


def diff(
    before: Any,
    after: Any,
    view: str | None = None,
    *,
    function: str | None = None,
    target: Any = None,
    fold: bool | None = None,
    shapes: bool = True,
    timeout: float | None = None,
) -> Diff:
    """What changed between two schedules, or between two graphs.

    Each may be anything that `snapshot` takes. Primitives change a schedule in place, so take a
    snapshot before calling them.

    :param view: as in `draw`; so are `target`, `shapes` and `timeout`.
    :param function: the function to read from each module.
    :param fold: whether unchanged stretches are folded. By default, long ones are.

    >>> before = tedd.snapshot(s)  # doctest: +SKIP
    >>> s[C].split(C.op.axis[0], factor=32)  # doctest: +SKIP
    >>> print(tedd.diff(before, s))  # doctest: +SKIP
    C: i (1024) split into i.outer (32) x i.inner (32)
    """
    options = Options(fold=fold, shapes=shapes, device=read_device(target))
    before, after = (
        snapshot(obj, function) if isinstance(obj, os.PathLike) else obj for obj in (before, after)
    )
    lower = _may_lower(before) and _may_lower(after)
    old, new = (snapshot(obj, function, lower=lower) for obj in (before, after))
    with without_collections():
        return Diff(DiffView(old, new, view, options), timeout)


def _may_lower(obj: Any) -> bool:
    """Lowering reveals more of a TE schedule, which must not pass for a change from a snapshot."""
    if isinstance(obj, Schedule):
        return any(stage.predicate or "rolling buffer" in stage.annotations for stage in obj.stages)
    return True
