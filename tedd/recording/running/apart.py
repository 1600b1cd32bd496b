"""What every run needs in its child process: a thread, a PassContext, and values on a device."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np
import tvm

from tedd.analysis.running.slots import Slot
from tedd.base.child import Crash
from tedd.errors import InputError, Keyword
from tedd.readers.failure import Refusal, refusals
from tedd.readers.lowering.targets import live_target
from tedd.readers.own_work import own_work
from tedd.readers.versions import shape_tuple

T = TypeVar("T")


class Raised(NamedTuple):
    """TVM raised, and the work ended."""

    cause: str


def on_new_thread(work: Callable[[], Iterator[T]]) -> Iterator[T | Raised]:
    """What `work` yields, each part done on one new thread.

    TVM has a pool of workers for each thread. If the user has run a kernel, those of this thread
    are not in the child, which would wait for them for ever.
    """
    os.environ["TOPHUB_LOCATION"] = "NONE"  # Else Relay downloads tuning logs.

    def guarded() -> Iterator[Sequence[T | Raised]]:
        try:
            with own_work():
                yield from ([each] for each in work())
        except Refusal as refusal:
            yield [Raised(str(refusal))]

    parts = guarded()
    with ThreadPoolExecutor(1) as thread:
        while found := thread.submit(lambda: next(parts, [])).result():
            yield from found


@dataclass(frozen=True)
class BuildOptions:
    """What a build goes by, which TVM keeps for each thread."""

    opt_level: int = 2
    required: Sequence[str] = ()
    disabled: Sequence[str] = ()
    config: Mapping[str, Any] = field(default_factory=dict)
    databases: Sequence[Any] = ()

    @classmethod
    def current(cls) -> "BuildOptions":
        context = tvm.transform.PassContext.current()
        tuning = sys.modules.get("tvm.s_tir.meta_schedule") or sys.modules.get("tvm.meta_schedule")
        database = tuning.Database.current() if tuning else None
        return cls(
            int(context.opt_level),
            list(map(str, context.required_pass)),
            list(map(str, context.disabled_pass)),
            {str(key): value for key, value in context.config.items()},
            [] if database is None else [database],
        )

    def entered(self, *instruments: Any) -> ExitStack:
        stack = ExitStack()
        options = self.opt_level, self.required, self.disabled, instruments, self.config
        for each in (tvm.transform.PassContext(*options), *self.databases):
            stack.enter_context(each)
        return stack


def target_of(described: Any) -> Any:
    try:
        return live_target(described)
    except Refusal as refusal:
        raise InputError(
            Keyword("target"), f' is not one that this TVM takes ({refusal}); try "llvm"'
        ) from refusal


def is_cpu(target: Any) -> bool:
    return str(target.kind.name) in ("llvm", "c")


def device_of(target: Any) -> Any:
    with refusals():
        device = tvm.cpu() if is_cpu(target) else tvm.device(target.get_target_device_type())
        exists = device.exist
    if not exists:
        raise InputError(
            f"this TVM finds no {target.kind.name} device here; run it where there is one, "
            'or for the target "llvm"'
        )
    return device


def on_device(slot: Slot, value: Any, device: Any) -> Any:
    """A value of a `Feed` as TVM takes it."""
    if slot.kind == "tuple":
        return [on_device(*each, device) for each in zip(slot.fields, value, strict=True)]
    if slot.kind == "shape":
        return shape_tuple(value)
    if slot.kind != "tensor":
        return value
    with refusals():
        if hasattr(tvm.runtime, "tensor"):
            return tvm.runtime.tensor(value, device)
        tensor = tvm.nd.empty(value.shape, str(value.dtype), device)
        return tensor.copyfrom(value.view(np.uint16) if tensor.dtype == "bfloat16" else value)


def ending_of(crash: Crash | Raised) -> str:
    """What follows "It", such as "crashed (Segmentation fault)"."""
    if isinstance(crash, Raised):
        return f"raised an error ({crash.cause.rstrip('.')})"
    return f"{'was stopped' if crash.stopped else 'crashed'} ({crash.cause})"
