"""The entry points: take a snapshot, load one, draw it, check it, compare two."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, overload

from tedd.analysis.checks.rules import findings_of
from tedd.analysis.checks.unscheduled import left_to_pipeline
from tedd.analysis.memory.notes import speed_notes
from tedd.analysis.nest import Nest
from tedd.base.files import StrPath
from tedd.base.gc_pause import gc_paused
from tedd.base.progress import progress
from tedd.errors import InputError
from tedd.figure import Diff, Figure
from tedd.loading.objects import is_profile, opened, take_snapshot
from tedd.model.candidates import CandidatesData
from tedd.model.finding import Finding, by_severity
from tedd.model.schedule import ScheduleData
from tedd.model.usage import Usage
from tedd.readers.jit import target_for
from tedd.readers.kinds import is_live, is_script
from tedd.readers.live import later_lowering, read_kernels
from tedd.readers.target import aimed_at, read_device
from tedd.report import Report
from tedd.snapshots.either import public_snapshot
from tedd.snapshots.schedule import Schedule
from tedd.views.choice import view_of
from tedd.views.diagram import Options

if TYPE_CHECKING:
    from tedd.bisection import Culprit
    from tedd.memory import Accesses
    from tedd.profiles import Profile, ProfileDiff
    from tedd.snapshots.graph import Graph
    from tedd.trace import Trace
    from tedd.tuning import Candidates

_NO_KERNELS = (
    "There is no schedule here to check: a model has none until its operators are lowered to "
    "TensorIR, such as by relax.transform.LegalizeOps."
)
NOT_BUILT = Finding(
    "note",
    "partly-checked",
    "Nothing was built: TVM needs its own schedule or module for that, and a snapshot, a trace or "
    "text holds none.",
)


def snapshot(
    obj: Any,
    function: str | None = None,
    *,
    ranges: bool | None = None,
    lower: bool = False,
    initial: Any = None,
    params: Iterable[str] | None = None,
    target: Any = None,
) -> "Schedule | Graph":
    """Read a TVM object into a Schedule or a Graph, which needs no TVM from then on.

    `obj` is a TE or TensorIR schedule, TE tensors, a PrimFunc, a Relay or Relax function, a
    module, a tuning record, a snapshot, or the `pathlib.Path` of a file that `load` opens. It is
    not changed.

    :param function: the function to read from a module. By default `main`, else the only one
        that no other calls.
    :param ranges: for TE, True waits for TVM's bound inference even past 200 stages, and False
        leaves ranges out.
    :param lower: also keep the program as TVM lowers it, in which wrong results show.
    :param initial: for a TensorIR schedule, the module that it began from. Its trace is then
        replayed, which gives each loop's exact history.
    :param params: for a graph, the names of the inputs that are weights; a dict of them will do.
    :param target: as in `check`, for a tile kernel, whose own language lowers it for its figures.

    >>> tedd.snapshot(sch)
    <tedd.Schedule: 3 stages>
    >>> tedd.snapshot(model, params=params)
    <tedd.Graph: 5 nodes>
    """
    target = target_for(obj, target)
    read_device(target)
    with aimed_at(target):
        return take_snapshot(
            obj, function, ranges=ranges, lower=lower, initial=initial, params=params
        )


def load(
    path: StrPath, function: str | None = None
) -> "Schedule | Graph | Trace | Accesses | Profile | Culprit | Candidates":
    """Open TVMScript, Relay text, or JSON that tedd saved (also the original TEDD's).

    Nothing is run, and no TVM is needed. A log with several dumps, or a folder of numbered ones,
    gives a Trace. With TVM, it also opens what `tvm.ir.save_json` wrote, an ONNX file as a Graph,
    and the folder of a meta_schedule database as a Trace.

    >>> tedd.snapshot(sch).save("schedule.json")
    >>> tedd.load("schedule.json") == tedd.snapshot(sch)
    True
    """
    from tedd.loading.inputs import open_path

    content, function = open_path(path, function)
    if is_live(content) or is_script(content):
        return take_snapshot(content, function)
    if is_profile(content):
        from tedd.profiles import public_profile

        return public_profile(content)
    if not isinstance(content, ScheduleData):
        from tedd.model.culprit import CulpritData
        from tedd.model.memory import MemoryFigures
        from tedd.model.trace import TraceData

        if isinstance(content, MemoryFigures):
            return accesses(content, function=function)
        if isinstance(content, CandidatesData):
            from tedd.tuning import public_candidates

            return public_candidates(content)
        if isinstance(content, CulpritData):
            from tedd.bisection import public_culprit

            return public_culprit(content)
        if isinstance(content, TraceData):
            from tedd.trace import public_trace

            return public_trace(content)
    return public_snapshot(content)


def draw(
    obj: Any,
    view: str | None = None,
    focus: str | None = None,
    *,
    function: str | None = None,
    target: Any = None,
    fold: bool | None = None,
    shapes: bool = True,
    bookkeeping: bool = False,
    timeout: float | None = None,
) -> Figure:
    """A picture of anything that `snapshot` takes. A profile's graph is shaded by time.

    :param view: "tree" (the default), "itervars", "dataflow" or "memory" for a schedule; "graph"
        (the default) or "layers" for a model; "code", a listing with facts in the margin, for both.
    :param focus: the name or id of a stage or node, to show only its neighbourhood. In the
        memory view, also a loop, to show one round of it.
    :param function: as in `snapshot`.
    :param target: as in `check`, for the findings that are marked on a schedule, or on the ops
        that call a kernel.
    :param fold: whether a model's repeated blocks are drawn once. By default, in large graphs.
    :param shapes: whether a model's edges carry shapes and dtypes.
    :param bookkeeping: whether a lowered model shows its allocations, kills and shape checks.
    :param timeout: seconds allowed for layout, by default 60.

    >>> tedd.draw(sch, "itervars").save("loops.svg")
    """
    target = target_for(obj, target)
    options = Options(
        focus=focus, fold=fold, shapes=shapes, bookkeeping=bookkeeping, device=read_device(target)
    )
    obj, function = opened(obj, function)
    snap = snapshot(obj, function, target=target)
    if is_profile(obj):
        from tedd.views.profile.view import ProfileView

        return Figure(ProfileView(obj, obj.drawn(), view, options), timeout)
    plain = view_of(snap, view, options)
    checking = replace(options, results=True)
    if not isinstance(snap, Schedule) and target is not None:
        return Figure(plain, timeout, _checked=lambda: view_of(snap, view, checking))
    if not isinstance(snap, Schedule) or snap.lowered:
        return Figure(plain, timeout)
    with aimed_at(target):
        lowered = later_lowering(obj, snap) if is_live(obj) else lambda: snap
    return Figure(plain, timeout, _checked=lambda: view_of(lowered(), view, checking))


def check(
    obj: Any, target: Any = None, *, function: str | None = None, build: bool = False
) -> Report:
    """Find why a schedule will not build, will not do as asked, or will compute wrongly.

    `obj` is anything that `snapshot` takes. In a module or a model, every kernel is checked.

    :param target: a string such as "cuda", or a `tvm.target.Target`, which gives the limits.
        Without one, thread bindings imply a GPU with 1,024 threads and 48 KiB of shared memory.
    :param function: check only this function of a module.
    :param build: build a model as a whole, and not only each kernel; and for CUDA, run nvcc if it
        is on PATH, for its refusals, registers and spills.

    >>> print(tedd.check(sch, "llvm"))
    No findings.
    >>> print(tedd.check(sch, "cuda"))
    error [unbound-stage] in main
      C in main is bound to no thread, ...
    """
    from tedd.analysis.results.findings import wrong_results_of

    target = target_for(obj, target)
    device = read_device(target)
    with progress("Checking"), aimed_at(target):
        obj, function = opened(obj, function, lower=True)
        schedules = final = _schedules(obj, function, lower=True)
        found = [finding for each in schedules for finding in findings_of(Nest(each), device)]
        if _has_gpu_pipeline(obj, function):
            final, found = left_to_pipeline(schedules, found)
        usage: list[Usage] = []
        if is_live(obj):
            judged = schedules if build else final
            found, usage = _put_to_tvm(obj, target, function, judged, found, build=build)
        elif build:
            found.append(NOT_BUILT)
        found += wrong_results_of(schedules, device, found)
        found += speed_notes(schedules, device, found)
    if not schedules and not found and not build:
        return Report([Finding("note", "partly-checked", _NO_KERNELS)])
    return Report(by_severity(found), usage)


def accesses(obj: Any, target: Any = None, *, function: str | None = None) -> "Accesses":
    """The stride of each load and store, and on a GPU its sectors or bank conflicts.

    `obj` and the options are as in `check`. The figures are counts, not predicted times.

    >>> print(tedd.accesses(sch))
    # A CPU with 64-byte cache lines.
    <BLANKLINE>
    main: 1,024 operations · 12 KiB of global traffic · 0.0833 operations a byte
    ...
    """
    from tedd.analysis.memory.figures import figures_of
    from tedd.memory import public_accesses
    from tedd.model.memory import MemoryFigures

    target = target_for(obj, target)
    device = read_device(target)
    obj, function = opened(obj, function)
    if isinstance(obj, MemoryFigures):
        if device or function:
            raise InputError(
                "saved figures are already worked out; for another target or function, "
                "pass the schedule or its snapshot"
            )
        return public_accesses([obj])
    with gc_paused(), aimed_at(target):
        found = [figures_of(each, device) for each in _schedules(obj, function, lower=False)]
    return public_accesses(found or [MemoryFigures(left_out=(_NO_KERNELS,))])


def _has_gpu_pipeline(obj: Any, function: str | None) -> bool:
    """Whether it is a Relax model, whose build schedules its kernels."""
    if is_script(obj):
        return any(each.is_relax for n, each in obj.functions.items() if function in (None, n))
    if is_live(obj):
        from tedd.readers.lowering.parts import has_gpu_pipeline

        return has_gpu_pipeline(obj, function)
    return not isinstance(obj, ScheduleData)


def _put_to_tvm(
    obj: Any,
    target: Any,
    function: str | None,
    schedules: list[ScheduleData],
    known: list[Finding],
    *,
    build: bool,
) -> tuple[list[Finding], list[Usage]]:
    from tedd.readers.lowering.build import with_build
    from tedd.readers.lowering.verdicts import with_verdicts
    from tedd.readers.wellformed import ill_formed

    known = [*ill_formed(obj, function), *known]
    if build:
        return with_build(obj, target, function, schedules, known)
    return with_verdicts(obj, target, schedules, known), []


def _schedules(obj: Any, function: str | None, *, lower: bool) -> list[ScheduleData]:
    if function is None and is_script(obj):
        return list(obj.kernels(obj.functions).values())
    if function is None and is_live(obj):
        kernels = read_kernels(obj, lower=lower)
        if kernels is not None:
            return kernels
    snap = snapshot(obj, function, lower=lower)
    return [snap] if isinstance(snap, Schedule) else list(snap.kernels.values())


@overload
def diff(before: "Profile", after: "Profile") -> "ProfileDiff": ...
@overload
def diff(
    before: Any,
    after: Any,
    view: str | None = None,
    *,
    function: str | None = None,
    target: Any = None,
    fold: bool | None = None,
    shapes: bool = True,
    bookkeeping: bool = False,
    timeout: float | None = None,
) -> Diff: ...
def diff(
    before: Any,
    after: Any,
    view: str | None = None,
    *,
    function: str | None = None,
    target: Any = None,
    fold: bool | None = None,
    shapes: bool = True,
    bookkeeping: bool = False,
    timeout: float | None = None,
) -> "Diff | ProfileDiff":
    """What changed between two schedules, between two graphs, or between two profiles.

    Each may be anything that `snapshot` takes. Primitives change a schedule in place, so take a
    snapshot before calling them.

    :param view: as in `draw`; so are `target`, `shapes`, `bookkeeping` and `timeout`.
    :param function: compare only this function of each module. By default all are compared, and
        the main one is drawn.
    :param fold: whether unchanged stretches are folded. By default, long ones are.

    >>> before = tedd.snapshot(sch)
    >>> outer, inner = sch.split(i, [None, 32])
    >>> print(tedd.diff(before, sch))
    C: i (1024) split into i_0 (32) x i_1 (32)
    """
    from tedd.loading.comparison import compare
    from tedd.loading.inputs import Opened
    from tedd.readers.digests import comparing
    from tedd.views.diff.view import DiffView

    options = Options(fold=fold, shapes=shapes, bookkeeping=bookkeeping, device=read_device(target))
    with comparing():
        old, new = (Opened(*opened(obj, function)) for obj in (before, after))
    if is_profile(old.content) or is_profile(new.content):
        from tedd.profiles import ProfileDiff

        return ProfileDiff(old.content, new.content)
    # Only of a TE schedule does lowering reveal something to a diff.
    realize = _may_lower(old.content) and _may_lower(new.content)
    with gc_paused(), aimed_at(target):
        found = compare(
            old,
            new,
            lambda one: take_snapshot(*one, realize=realize),
            function,
        )
        files = [os.fsdecode(x) if isinstance(x, os.PathLike) else "" for x in (before, after)]
        shown = DiffView(
            found.before, found.after, view, options, found.changes, found.left_out, files
        )
        return Diff(shown, timeout)


def _may_lower(obj: Any) -> bool:
    """Lowering may fail, which must not pass for a change from a snapshot that was not lowered."""
    return not isinstance(obj, ScheduleData) or obj.realized is not None


def candidates(folder: StrPath) -> "Candidates":
    """Every record of a meta_schedule database, workload by workload and the fastest first.

    It prints as a table of times, tile sizes and memory figures. `draw`, `diff`, `check` and
    `accesses` take each candidate, as in `tedd.diff(found[0], found[1])`.
    """
    from tedd.loading.inputs import open_candidates
    from tedd.tuning import public_candidates

    return public_candidates(open_candidates(folder))


def weights(
    mod: Any, params: Mapping[str, Any] | None = None, function: str | None = None
) -> dict[str, Any]:
    """The weights of a Relay or Relax module or function as NumPy arrays, by their graph's names.

    Constants are read from the model, and parameters from `params`. A parameter that `num_input`
    marks is left out unless `params` has it, since the model holds no data for it.

    >>> {name: array.shape for name, array in tedd.weights(model, params).items()}
    {'weight': (6, 3, 7, 7), 'bias': (6, 1, 1)}
    """
    from tedd.readers.weights import read_weights

    return read_weights(mod, params, function)
