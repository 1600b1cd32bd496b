"""Recording code generation, which is no pass: TVM looks each generator up by name to call it."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import tvm

from tedd.readers.failure import Refusal, refusals
from tedd.readers.own_work import own_work
from tedd.readers.target import read_device
from tedd.recording import frames
from tedd.recording.hooks.log import Log, listeners
from tedd.recording.hooks.passes import subject_of
from tedd.recording.states import ModuleState
from tedd.snapshots.step import Step

_PREFIX = "target.build."


@contextlib.contextmanager
def watching_generators() -> Iterator[None]:
    register = getattr(tvm, "register_global_func", None) or tvm.register_func
    with contextlib.ExitStack() as undo:
        for kind in map(str, tvm.target.Target.list_kinds()):
            original = tvm.get_global_func(_PREFIX + kind, allow_missing=True)
            if original is not None:
                register(_PREFIX + kind, _recorded(original, kind), override=True)
                undo.callback(register, _PREFIX + kind, original, override=True)
        yield


def _recorded(original: Callable[..., Any], kind: str) -> Callable[..., Any]:
    def generate(module: Any, target: Any) -> Any:
        begun = {}
        for log in listeners():
            with log.guarded():
                begun[log] = _step(log, module, target, kind), log.now
        try:
            with own_work():  # Some generators run passes.
                built = original(module, target)
        except BaseException as error:
            _end(begun, None, error)
            raise
        _end(begun, built, None)
        return built

    return generate


def _step(log: Log, module: Any, target: Any, kind: str) -> Step:
    state = ModuleState(module, log.library)
    step = Step("codegen", "codegen", subject_of(log, state), state, state, kind)
    return replace(step, source=frames.user_line(), built_for=read_device(target))


def _end(begun: dict[Log, tuple[Step, float]], built: Any, error: BaseException | None) -> None:
    for log, (step, started) in begun.items():
        with log.guarded():
            code = None if built is None else _source_of(built)
            log.append(replace(step, duration=log.now - started, code=code), error)


def _source_of(built: Any) -> str | None:
    read = built.inspect_source if hasattr(built, "inspect_source") else built.get_source
    try:
        with refusals():
            return str(read()) or None
    except Refusal:  # Some kinds of module keep only a binary.
        return None
