"""`tedd.bisect`, and its result."""

import math
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tedd.analysis.trace.blame import LazyBlame
from tedd.base.progress import progress
from tedd.errors import InputError, InputTypeError, Keyword, PartlyComparedWarning
from tedd.formats.culprit_json import culprit_text
from tedd.model.culprit import CulpritData
from tedd.model.trace import StoredState, TraceData
from tedd.profiles import time_limit
from tedd.readers.own_work import own_work
from tedd.render.text import to_text
from tedd.snapshots.fields import fields_of
from tedd.snapshots.step import Step, public_step
from tedd.tabular import Tabular
from tedd.views.culprit import culprit_lines, culprit_message, left_out_notes
from tedd.views.prose import Prose

_SAVED = (
    "a saved trace has no weights and none of TVM's objects, so nothing can be built from it; "
    "bisect the Trace in the process that recorded it, or use `tedd run --bisect`. "
    "To trace.add, pass modules, and not snapshots or schedules"
)


@dataclass(frozen=True, repr=False)
class Culprit(Tabular, CulpritData):
    """The first step of a trace after which the program gives another result."""

    step: Step | None = None
    """The first step after which the result differs; None if an edit between two steps did it."""

    def to_json(self) -> str:
        """As JSON text, with its step, which `tedd.load` reads back with no TVM."""
        return culprit_text(self)

    def _prose(self) -> Prose:
        return to_text(culprit_lines(self, self.step.changes if self.step else ()))


def public_culprit(data: CulpritData) -> Culprit:
    step = data.step and public_step(data.step, LazyBlame())
    return Culprit(**{**fields_of(data), "step": step})


class Searched(NamedTuple):
    culprit: Culprit | None
    compared: int
    """Steps that changed the program, and not its result."""
    builds: int
    left_out: Sequence[str]


def bisect(
    trace: Any,
    *inputs: Any,
    function: str | None = None,
    params: Mapping[str, Any] | Sequence[Any] | None = None,
    sizes: Mapping[str, int | Sequence[int]] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    target: Any = "llvm",
    timeout: float | None = None,
) -> Culprit | None:
    """The first pass or primitive of a trace that changes the program's result, or None.

    Versions are built and run on the CPU, each in a child process, in a binary search. With None,
    a warning names any steps that could not be compared.

    :param inputs: as in `tedd.profile`; so are `params` and `sizes`. Symbolic sizes that nothing
        gives are small primes.
    :param function: run only this function. By default, each that no other calls.
    :param rtol: an element may differ by `atol + rtol * abs(expected)`. By default both suit the
        dtype and the size of the values.
    :param target: a CPU's, such as `{"kind": "llvm", "mcpu": "znver3"}`.
    :param timeout: seconds allowed for a build or a run. By default 300, but a later version's
        run has hung after 20 times what the start took, or 30 if that is more.

    >>> with tedd.Trace() as trace:
    ...     outer, inner = sch.split(i, [None, 32])
    ...     sch.vectorize(inner)
    >>> tedd.bisect(trace) is None
    True
    """
    options = {"function": function, "params": params, "sizes": sizes, "rtol": rtol, "atol": atol}
    found = search(trace, inputs, target=target, timeout=timeout, **options)
    if found.culprit is None and found.left_out:
        warnings.warn(" ".join(found.left_out), PartlyComparedWarning, stacklevel=2)
    return found.culprit


@own_work()
def search(
    trace: Any,
    inputs: Sequence[Any] = (),
    *,
    function: Any = None,
    params: Any = None,
    sizes: Any = None,
    rtol: Any = None,
    atol: Any = None,
    target: Any = "llvm",
    timeout: float | None = None,
) -> Searched:
    """`bisect`, with what it took."""
    steps = _steps_of(trace)
    check_tolerances(rtol, atol)
    from tedd.analysis.running.closeness import Tolerance
    from tedd.analysis.running.feeds import check_sizes, input_notes
    from tedd.recording.running.apart import target_of
    from tedd.recording.running.bisecting import Hunt
    from tedd.recording.running.courses import Inquiry

    live = target_of(target)
    if live.kind.name != "llvm":
        raise InputError(
            "versions are run on the CPU; leave out ", Keyword("target"), ", or give llvm"
        )
    request = Inquiry(
        inputs, params, check_sizes(sizes), Tolerance(rtol, atol), live, time_limit(timeout)
    )
    hunt = Hunt(steps, request, function)
    with progress("Bisecting"):
        found, node = hunt.run()
    first = found.suspects[0] if found and found.suspects else len(steps)
    left_out = list(
        left_out_notes(steps, {n: why for n, why in hunt.left_out.items() if n < first})
    )
    if found is None:
        if left_out and not hunt.compared:
            raise InputError(f"no two versions could be compared. {' '.join(left_out)}")
        return Searched(None, len(hunt.compared), request.builds, left_out)
    where = f"in {found.course.entry}, " * (len(hunt.entries) > 1 and found.course.entry != "main")
    culprit = Culprit(
        culprit_message(
            steps, found.suspects, found.bad.edition.number, where + found.deviation.text, node
        ),
        found.suspects,
        node.name if node else None,
        found.deviation.error,
        request.builds,
        (*input_notes(found.course.members[0].feed), *left_out),
        steps[found.suspects[-1]] if found.suspects else None,
    )
    return Searched(culprit, len(hunt.compared), request.builds, left_out)


def check_tolerances(rtol: object, atol: object) -> None:
    for name, value in (("rtol", rtol), ("atol", atol)):
        if value is not None and not (isinstance(value, int | float) and 0 <= value < math.inf):
            raise InputError(Keyword(name, value), " is no tolerance; give a number, 0 or above")


def _steps_of(trace: Any) -> list[Step]:
    if isinstance(trace, str | os.PathLike):
        raise InputError(_SAVED)
    if not isinstance(trace, TraceData):
        raise InputTypeError(
            f"cannot bisect an object of type {type(trace).__name__}; run the passes or primitives "
            "inside `with tedd.Trace() as trace:`, and pass that"
        )
    if not trace.steps:
        raise InputError("the trace has no steps; run the passes or primitives inside its block")
    if all(isinstance(step.after, StoredState) for step in trace.steps):
        raise InputError(_SAVED)
    return list(trace.steps)  # type: ignore[arg-type]
