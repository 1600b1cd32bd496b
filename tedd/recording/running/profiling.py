"""Profiling a model: a child builds and times it, and reports as it goes."""

import functools
import pickle
import statistics
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from tvm import relax

from tedd.analysis.running.feeds import GivenSizes, by_name, check_sizes, feed_of, input_notes
from tedd.analysis.running.matching import DYNAMIC, Heard, nodes_of_calls
from tedd.analysis.running.slots import Slot
from tedd.analysis.running.timings import Lap, Stint, calls_of, idle_notes, median_and_spread
from tedd.base.child import Yielded, start_afresh, tell, yielded_in_child
from tedd.base.phrases import counted
from tedd.errors import InputError, InputTypeError, Keyword
from tedd.model.graph import GraphData
from tedd.model.profile import ProfileData
from tedd.readers.failure import Refusal, refusals
from tedd.readers.kinds import kind_of
from tedd.readers.lowering.parts import buildable
from tedd.readers.modules import choose_function
from tedd.readers.own_work import own_work
from tedd.readers.relax import read_relax
from tedd.readers.versions import refuse_where_json_crashes
from tedd.recording.running import relax_vm
from tedd.recording.running.apart import (
    BuildOptions,
    Raised,
    device_of,
    ending_of,
    is_cpu,
    on_device,
    on_new_thread,
    target_of,
)
from tedd.recording.running.signatures import demands_of, slots_of

_LEAST_RUNS, _MOST_RUNS, _ENOUGH_SECONDS = 3, 50, 2.0
_NOT_A_MODEL = (
    "only a Relax or Relay model has calls to time; pass its IRModule. "
    "For one kernel, use TVM's time_evaluator"
)


@dataclass(frozen=True)
class _Order:
    """What the child is to time."""

    module: Any
    function: str
    target: Any
    options: BuildOptions
    slots: Sequence[Slot]
    values: Sequence[Any]
    runs: int | None
    weights: Mapping[str, Any]
    """Those that Relay binds as constants."""


class _Shown(NamedTuple):
    graph: GraphData
    dynamic: Collection[str] = ()


class _Began(NamedTuple):
    """The model is built, and its first run begins."""


class _Warm(NamedTuple):
    """The first run has ended."""

    peak: int | None


class _Strayed(NamedTuple):
    """A run made other calls than the first."""


@own_work()
def profile_model(
    model: Any,
    inputs: Sequence[Any],
    *,
    target: Any,
    function: str | None,
    params: Any,
    sizes: GivenSizes | None,
    pipeline: Any,
    runs: int | None,
    seconds: float,
) -> ProfileData:
    module, name = _module_of(model, function)
    live, slots = target_of(target), slots_of(module[name])
    demands = functools.partial(demands_of, module, name)
    feed = feed_of(slots, by_name(slots, inputs, params), check_sizes(sizes, slots), demands)
    order = _Order(module, name, live, BuildOptions.current(), slots, feed.values, runs, {})
    if kind_of(module[name]) == "relax":
        work = functools.partial(
            _relax_child, order, relax_vm.pipeline_for(pipeline, live), seconds
        )
    elif pipeline != "default" or name != "main":
        option = Keyword("function" if name != "main" else "pipeline")
        raise InputError("Relay builds `main`, as the PassContext says; leave out ", option)
    else:
        bound = by_name(slots, (), params)
        work = functools.partial(_go_on, _relay_reports, _with_weights(order, bound), seconds)
    described = str(live.kind.name) if not isinstance(target, str) else target
    return _profile_of(yielded_in_child(work, seconds), described, input_notes(feed))


def _module_of(model: Any, function: str | None) -> tuple[Any, str]:
    if kind_of(model) not in ("module", "relax", "relay"):
        raise InputTypeError(_NOT_A_MODEL)
    module = model if kind_of(model) == "module" else buildable(model, None)
    if module is None:
        raise InputError("this function calls others of its module; pass that module")
    name = choose_function(module, function)
    if kind_of(module[name]) == "primfunc":
        raise InputTypeError(_NOT_A_MODEL)
    return module, name


def _with_weights(order: _Order, names: Collection[str]) -> _Order:
    pairs = list(zip(order.slots, order.values, strict=True))
    return replace(
        order,
        slots=[slot for slot, _ in pairs if slot.name not in names],
        values=[value for slot, value in pairs if slot.name not in names],
        weights={slot.name: value for slot, value in pairs if slot.name in names},
    )


def _relax_child(order: _Order, pipeline: Callable[[Any], Any], seconds: float) -> Iterator[object]:
    """The pipeline may be Python of the user's, so it runs in the fork even for a device."""
    made: list[Any] = []

    def lower() -> Iterator[_Shown]:
        module, shown = relax_vm.lowered(order.module, order.target, pipeline, order.options)
        made.append(module)
        graph = read_relax(shown[order.function], order.function, shown)
        yield _Shown(replace(graph, kernels=dict(graph.kernels)), relax_vm.dynamic_kernels(module))

    yield from on_new_thread(lower)
    if made:
        yield from _go_on(_relax_reports, replace(order, module=made[0]), seconds)


def _go_on(
    reports: Callable[[_Order], Iterator[object]], order: _Order, seconds: float
) -> Iterator[object]:
    if not is_cpu(order.target):
        start_afresh(_pickled(reports, order), seconds)
    return on_new_thread(functools.partial(reports, order))


def _pickled(reports: Callable[[_Order], Iterator[object]], order: _Order) -> bytes:
    refuse_where_json_crashes("a run on a device")
    order = replace(order, options=replace(order.options, databases=()))
    try:
        with refusals():
            return pickle.dumps(functools.partial(on_new_thread, functools.partial(reports, order)))
    except Refusal as refusal:
        raise InputError(
            f"a run on a device takes a new process, to which this cannot be sent ({refusal}); "
            "keep Python passes out of the PassContext, and pass only arrays and numbers"
        ) from refusal


def _relax_reports(order: _Order) -> Iterator[object]:
    device = device_of(order.target)
    built = relax_vm.executable(order.module, order.target, order.options)
    values = [on_device(*each, device) for each in zip(order.slots, order.values, strict=True)]
    with refusals():
        plain, watched = (relax.VirtualMachine(built, device) for _ in range(2))
        run_plain, run_watched = (
            functools.partial(each[order.function], *values) for each in (plain, watched)
        )
    yield _Began()
    graphs, names = relax_vm.graph_functions(order.module), []

    def hear(heard: Heard) -> None:
        tell(heard)
        names.extend([heard.name] * (heard.kind == "call"))

    listener = relax_vm.Listener(graphs, hear, lambda _: device.sync())
    watched.set_instrument(listener.__call__)
    _timed(run_watched, device)
    listener.storages.clear()
    yield _Warm(listener.peak)

    def lap() -> tuple[float | None, list[float] | None]:
        watch = relax_vm.Stopwatch(graphs, (lambda: None) if is_cpu(order.target) else device.sync)
        watched.set_instrument(watch.__call__)
        return _timed(run_watched, device), watch.seconds if watch.names == names else None

    yield from _laps(run_plain, lap, device, order)


def _relay_reports(order: _Order) -> Iterator[object]:
    from tedd.recording.running.relay_executors import GraphClock, MachineClock, RelayBuild

    device = device_of(order.target)
    build = RelayBuild(order.module, order.weights, order.target, order.options)
    yield _Shown(build.graph())
    values = [on_device(*each, device) for each in zip(order.slots, order.values, strict=True)]
    run_plain = build.runner(order.slots, values, device)
    clock = (
        MachineClock(build.built, values, device)
        if build.on_vm
        else GraphClock(build.built, order.slots, values, device)
    )
    yield _Began()
    for heard in clock.listen():
        tell(heard)
    yield _Warm(clock.peak)
    yield from _laps(run_plain, clock.lap, device, order)


def _timed(run: Callable[[], object], device: Any) -> float:
    wait = device.sync
    with refusals():
        began = time.perf_counter()
        run()
        wait()
        return time.perf_counter() - began


def _laps(
    run_plain: Callable[[], object],
    measure: Callable[[], tuple[float | None, list[float] | None]],
    device: Any,
    order: _Order,
) -> Iterator[Lap | _Strayed | Stint]:
    """In turns, so that whatever else the machine does hits both kinds of run alike."""
    began = time.perf_counter()
    for count in range(1, (order.runs or _MOST_RUNS) + 1):
        wall, cpu = time.perf_counter(), time.process_time()
        plain = _timed(run_plain, device)
        if count == 1 and plain < _ENOUGH_SECONDS / _MOST_RUNS:
            plain = _timed(run_plain, device)  # In so short a run, its own cold start would show.
        measured, calls = measure()
        if is_cpu(order.target):
            yield Stint(time.perf_counter() - wall, time.process_time() - cpu)
        yield _Strayed() if calls is None else Lap(plain, measured, calls)
        is_enough = count >= _LEAST_RUNS and time.perf_counter() - began > _ENOUGH_SECONDS
        if is_enough and not order.runs:
            return


def _profile_of(done: Yielded[object], target: str, notes: list[str]) -> ProfileData:
    def reports(kind: Any) -> list[Any]:
        return [each for each in done.results if isinstance(each, kind)]

    (shown,), heard, laps = reports(_Shown) or [None], reports(Heard), reports(Lap)
    end = done.crash or next(iter(reports(Raised)), None)
    if isinstance(end, Raised) and not reports(_Began):
        raise InputError(
            f"TVM cannot build it for {target}: {end.cause.rstrip('.')}; "
            "tedd.check with build=True may say why"
        )
    profile = ProfileData(target, notes=tuple(notes), graph=shown and shown.graph)
    if end:
        doing = "The run" if reports(_Began) else "TVM's build"
        where = _last_call(shown, heard) if heard and not reports(_Warm) else ""
        return replace(profile, error=f"{doing} {ending_of(end)}{where}.")
    if strayed := len(reports(_Strayed)):
        if not laps:
            return replace(profile, error="No two runs made the same calls, so none was timed.")
        notes.append(f"{counted(strayed, 'run')} made other calls than the first: left out.")
    seconds, spread = median_and_spread([lap.plain for lap in laps])
    measured = [lap.measured for lap in laps if lap.measured is not None]
    return replace(
        profile,
        calls=calls_of(shown.graph, heard, shown.dynamic, laps),
        seconds=seconds,
        spread=spread,
        overhead=max(statistics.median(measured) - seconds, 0.0) if measured else None,
        peak_bytes=reports(_Warm)[0].peak,
        runs=len(laps),
        notes=(*notes, *idle_notes(reports(Stint))),
    )


def _last_call(shown: _Shown, heard: Sequence[Heard]) -> str:
    calls = [each for each in heard if each.kind == "call"]
    if not calls:
        return ""
    node = nodes_of_calls(shown.graph, heard, shown.dynamic, is_cut=True)[-1]
    kernel = node.callee if node and calls[-1].name == DYNAMIC else calls[-1].name
    return f"; the last call that it began was {kernel}{f', for {node.name}' if node else ''}"
