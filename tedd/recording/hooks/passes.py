"""Recording passes, through an instrument that joins each PassContext beside the user's own."""

import functools
import pkgutil
import sys
import threading
from collections.abc import Callable
from typing import Any

import tvm

from tedd.readers.tir.live import address
from tedd.recording import frames
from tedd.recording.hooks.instruments import set_instruments
from tedd.recording.hooks.log import Log, listeners
from tedd.recording.hooks.primitives import Patch
from tedd.recording.states import ModuleState
from tedd.snapshots.step import Step

# The calls that start passes. Only there can the exception of a pass be seen.
_DRIVERS = {
    "tvm.ir.transform:Pass": ("__call__",),
    "tvm.driver._ffi_api:": ("lower_schedule", "lower_primfunc", "lower_module", "tir_to_runtime"),
    "tvm.relay.build_module:BuildModule": ("build", "optimize"),
    "tvm.relay.backend.vm:VMCompiler": ("lower", "optimize"),
}

_local = threading.local()


class _TeddRecorder:
    def run_before_pass(self, module: Any, info: Any) -> None:
        for log in listeners():
            with log.guarded():
                state = ModuleState(module, log.library)
                subject, source = _subject(log, state), frames.user_line()
                log.begin(Step(str(info.name), "pass", subject, state, state, source=source))

    def run_after_pass(self, module: Any, info: Any) -> None:
        for log in listeners():
            with log.guarded():
                state = ModuleState(module, log.library)
                if step := log.end(str(info.name), state):
                    log.modules.update(dict.fromkeys(state.variables(), step.subject))


def _subject(log: Log, state: ModuleState) -> str:
    """Passes replace a module and its functions, but keep the variables that name them."""
    variables = state.variables()
    known = next((log.modules[each] for each in variables if each in log.modules), None)
    subject = known or log.new_subject("module")
    log.modules.update(dict.fromkeys(variables, subject))
    return subject


@functools.cache
def _instrument() -> Any:
    return tvm.ir.instrument.pass_instrument(_TeddRecorder)()


def _watched() -> dict[int, Any]:
    contexts: dict[int, Any] = vars(_local).setdefault("contexts", {})
    return contexts


def _users_instruments(context: Any) -> list[Any]:
    return [each for each in context.instruments or () if not _instrument().same_as(each)]


def watch_context(context: Any) -> None:
    """Add our instrument to a PassContext, until `release_contexts`."""
    for log in listeners():
        with log.guarded():
            if not any(map(_instrument().same_as, context.instruments or ())):
                set_instruments(context, [*_users_instruments(context), _instrument()])
            _watched()[address(context)] = context


def release_contexts() -> None:
    while _watched():
        _, context = _watched().popitem()
        set_instruments(context, _users_instruments(context))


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


def _reporting_errors(original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original, updated=())
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        depths = {}
        for log in listeners():
            with log.guarded():
                depths[log] = log.depth
        try:
            return original(*args, **kwargs)
        except BaseException as error:
            for log, depth in depths.items():
                with log.guarded():
                    log.abandon(depth, error)
            raise

    return wrapper
