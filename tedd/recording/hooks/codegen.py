"""Recording code generation, which is no pass: TVM looks each generator up by name to call it."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import tvm

from tedd.readers.failure import Refusal, refusals
from tedd.readers.modules import functions
from tedd.readers.own_work import own_work
from tedd.readers.quiet import without_tvm_log
from tedd.readers.target import read_device
from tedd.recording import frames
from tedd.recording.hooks.log import Log, listeners
from tedd.recording.hooks.passes import subject_of
from tedd.recording.hooks.primitives import Patch
from tedd.snapshots.step import Step

_PREFIX = "target.build."
_RELAX_GENERATORS = {"VMCodeGen": "bytecode", "VMTIRCodeGen": "compiled"}
"""Each with its `exec_mode`."""


@contextlib.contextmanager
def watching_generators() -> Iterator[None]:
    register = getattr(tvm, "register_global_func", None) or tvm.register_func
    with contextlib.ExitStack() as undo:
        for kind in map(str, tvm.target.Target.list_kinds()):
            original = tvm.get_global_func(_PREFIX + kind, allow_missing=True)
            if original is not None:
                register(_PREFIX + kind, _for_target(original, kind), override=True)
                undo.callback(register, _PREFIX + kind, original, override=True)
        yield


def patches() -> list[Patch]:
    """Relax's generators, which Python calls for the functions that are no kernels."""
    owner = sys.modules.get("tvm.relax._ffi_api")
    return [
        (owner, name, _for_relax(getattr(owner, name), product))
        for name, product in _RELAX_GENERATORS.items()
        if hasattr(owner, name)
    ]


def _for_target(original: Callable[..., Any], kind: str) -> Callable[..., Any]:
    def generate(module: Any, target: Any) -> Any:
        return _recorded(lambda: original(module, target), module, kind, target, _source_of)

    return generate


def _for_relax(original: Callable[..., Any], product: str) -> Callable[..., Any]:
    def generate(builder: Any, module: Any) -> Any:
        def text(_: Any) -> str:
            # To ask the user's builder for its code would finish it before its time.
            own = type(builder)()
            return _relax_code(own, module, original(own, module))

        return _recorded(lambda: original(builder, module), module, product, None, text)

    return generate


def _recorded(
    generate: Callable[[], Any], module: Any, product: str, target: Any, text: Callable[[Any], str]
) -> Any:
    begun = {}
    for log in listeners():
        with log.guarded():
            begun[log] = _step(log, module, target, product), log.now
    try:
        with own_work():  # Some generators run passes.
            built = generate()
    except BaseException as error:
        _end(begun, lambda: "", error)
        raise
    _end(begun, lambda: text(built), None)
    return built


def _step(log: Log, module: Any, target: Any, product: str) -> Step:
    state = log.library.state_of(module)
    step = Step("codegen", "codegen", subject_of(log, state), state, state, product)
    return replace(step, source=frames.user_line(), built_for=read_device(target))


def _end(
    begun: dict[Log, tuple[Step, float]], text: Callable[[], str], error: BaseException | None
) -> None:
    for log, (step, started) in begun.items():
        with log.guarded():
            try:
                with without_tvm_log(), refusals():
                    code = text() or None
            except Refusal:  # Some kinds of module keep only a binary.
                code = None
            log.append(replace(step, duration=log.now - started, code=code), error)


def _source_of(built: Any) -> str:
    return str(built.inspect_source() if hasattr(built, "inspect_source") else built.get_source())


def _relax_code(builder: Any, given: Any, left: Any) -> str:
    """The PrimFuncs that a module's Relax functions became, or else their bytecode."""
    known = functions(given)
    made = [func for name, func in functions(left).items() if name not in known]
    return "\n\n".join(str(func.script()) for func in made) or str(builder.get().as_text())
