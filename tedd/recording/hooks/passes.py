"""Recording passes, through an instrument that joins each PassContext beside the user's own."""

import functools
import pkgutil
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import tvm

from tedd.readers.tir.live import address
from tedd.recording import frames
from tedd.recording.hooks import instruments
from tedd.recording.hooks.log import Log, listeners
from tedd.recording.hooks.primitives import Patch, catch_up
from tedd.recording.states import ModuleState
from tedd.snapshots.step import Step

# The calls that start passes. Only there can the exception of a pass be seen.
_DRIVERS = {
    "tvm.ir.transform:Pass": ("__call__",),
    "tvm.driver._ffi_api:": ("lower_schedule", "lower_primfunc", "lower_module", "tir_to_runtime"),
    "tvm.relay.build_module:BuildModule": ("build", "optimize"),
    "tvm.relay.backend.vm:VMCompiler": ("lower", "optimize"),
}
_FROM_TE = "from_legacy_te_schedule"


class _TeddRecorder:
    def run_before_pass(self, module: Any, info: Any) -> None:
        for log in listeners():
            with log.guarded():
                _begin(log, str(info.name), log.library.state_of(module))

    def run_after_pass(self, module: Any, info: Any) -> None:
        for log in listeners():
            with log.guarded():
                catch_up(log, log.touched)
                state = log.library.state_of(module)
                if step := log.end(str(info.name), state):
                    log.modules.update(dict.fromkeys(state.variables, step.subject))


def _begin(log: Log, name: str, state: ModuleState) -> None:
    last = next(reversed(log.touched), None)
    catch_up(log, log.touched)
    lowers, log.lowering = log.lowering, None
    if last and log.depth and _is_fresh_from_te(log, state):
        lowers = last.subject or None  # Relay has C++ lower what TOPI has just returned.
    step = Step(name, "pass", subject_of(log, state), state, state, source=frames.user_line())
    log.begin(replace(step, lowers=lowers))


def _is_fresh_from_te(log: Log, state: ModuleState) -> bool:
    if any(each in log.modules for each in state.variables):
        return False
    return any(func.attrs and _FROM_TE in func.attrs for func in state.live.values())


def subject_of(log: Log, state: ModuleState) -> str:
    """Passes replace a module and its functions, but keep the variables that name them."""
    variables = state.variables
    known = next((log.modules[each] for each in variables if each in log.modules), None)
    subject = known or log.new_subject("module")
    log.modules.update(dict.fromkeys(variables, subject))
    return subject


@functools.cache
def _instrument() -> Any:
    return tvm.ir.instrument.pass_instrument(_TeddRecorder)()


def watch_context(context: Any) -> None:
    """Add our instrument to a PassContext, until `release_contexts`."""
    for log in listeners():
        with log.guarded():
            instruments.join(context, _instrument(), log)


def release_contexts(log: Log) -> None:
    instruments.leave(_instrument(), log)


def patches() -> list[Patch]:
    contexts = tvm.transform.PassContext
    found: list[Patch] = [
        (contexts, name, _then_watch(getattr(contexts, name)))
        for name in ("__enter__", "override_instruments")
    ]
    for place, names in _DRIVERS.items():
        owner = pkgutil.resolve_name(place) if place.partition(":")[0] in sys.modules else None
        known = [name for name in names if owner and name in vars(owner)]
        found += [(owner, name, _reporting_errors(getattr(owner, name))) for name in known]
    return found


def _then_watch(original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def wrapper(context: Any, *args: Any, **kwargs: Any) -> Any:
        result = original(context, *args, **kwargs)
        watch_context(context)
        return result

    return wrapper


def _schedule_among(log: Log, arguments: tuple[Any, ...]) -> str | None:
    if not arguments or type(arguments[0]).__name__ != "Schedule":
        return None
    catch_up(log, log.touched)
    track = log.tracks.get(address(arguments[0]))
    return (track and track.subject) or None


def _reporting_errors(original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original, updated=())
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        # A block in a generator goes on under whatever context its caller has by then.
        watch_context(tvm.transform.PassContext.current())
        depths = {}
        for log in listeners():
            with log.guarded():
                depths[log] = log.depth
                log.lowering = _schedule_among(log, args)
        try:
            return original(*args, **kwargs)
        except BaseException as error:
            for log, depth in depths.items():
                with log.guarded():
                    log.abandon(depth, error)
            raise

    return wrapper
