"""A target's limits. Strings are read here, so that a saved schedule can be checked with no TVM."""

import contextlib
import json
import re
from collections.abc import Mapping
from typing import Any

from tedd.errors import InputError, InputTypeError
from tedd.model.device import Device
from tedd.readers.failure import cause_of

# The defaults of TVM's GPU target kinds: threads in a block, and bytes of shared memory.
_GPUS: dict[str, tuple[int, int | None]] = {
    "cuda": (1024, None),
    "nvptx": (1024, None),
    "rocm": (256, 65536),
    "opencl": (256, 16384),
    "metal": (256, 32768),
    "vulkan": (256, None),
    "webgpu": (256, None),
}
_OTHERS = ("llvm", "c", "hexagon", "stackvm", "ext_dev")
_OPTION = re.compile(r"(?<!\S)--?(\w+)[= ]+(\S+)")


def read_device(target: Any) -> Device | None:
    """The device that a string, a dict or a `tvm.target.Target` describes; None for None."""
    if target is None:
        return None
    if isinstance(target, str):
        return _from_text(target.strip())
    if isinstance(target, Mapping):
        return _device(str(target.get("kind")), target)
    if type(target).__name__ == "Target":
        return _device(str(target.kind.name), target.attrs, gpu="gpu" in map(str, target.keys))
    raise InputTypeError(
        f"cannot use an object of type {type(target).__name__} as a target; "
        'pass a string such as "cuda", or a tvm.target.Target'
    )


def _from_text(text: str) -> Device | None:
    if text.startswith("{"):
        try:
            described = json.loads(text)
        except ValueError:
            pass
        else:
            return read_device(described)
    kind = text.partition(" ")[0]
    if kind in _GPUS or kind in _OTHERS:
        return _device(kind, dict(_OPTION.findall(text)))
    kinds = ", ".join([*_GPUS, *_OTHERS])
    try:
        import tvm

        # A tag such as "nvidia/geforce-rtx-3090", or a kind that only this TVM has.
        resolved = tvm.target.Target(text)
    except Exception as error:  # Each release of TVM raises another class.
        raise InputError(
            f"unknown target {text!r} ({cause_of(error)}); use one of {kinds}, with limits such as "
            "-max_threads_per_block=1024 -max_shared_memory_per_block=49152"
        ) from error
    return read_device(resolved)


def _device(kind: str, attributes: Any, *, gpu: bool = False) -> Device:
    def limit(name: str) -> int | None:
        if name not in attributes:
            return None
        with contextlib.suppress(TypeError, ValueError):
            if int(attributes[name]) > 0:
                return int(attributes[name])
        raise InputError(f"the target's {name} is {attributes[name]!r}; give a positive integer")

    if not (gpu or kind in _GPUS):
        return Device(kind, gpu=False)
    threads, shared = _GPUS.get(kind, (None, None))
    # TVM fills both with defaults, and users raise either one.
    stated = {limit("max_threads_per_block"), limit("max_num_threads")} - {None, threads}
    return Device(
        kind,
        gpu=True,
        max_threads=max(filter(None, stated), default=threads),
        max_shared_bytes=limit("max_shared_memory_per_block") or shared,
    )
