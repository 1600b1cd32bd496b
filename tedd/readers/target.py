"""A target's limits. Strings and dicts are read here, so that checking a file needs no TVM."""

import contextlib
import json
import re
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from typing import Any

from tedd.errors import InputError, InputTypeError
from tedd.model.device import GPU_DEFAULTS, Device
from tedd.readers.failure import Refusal, refusals

_KINDS = (*GPU_DEFAULTS, "llvm", "c", "hexagon", "stackvm", "ext_dev")
_OPTION = re.compile(r"(?<!\S)--?(\w+)[= ]+(\S+)")
_SCALING_FEATURE = re.compile(r"\+(sve|sme|zve|v9|v\b)")
_aim: ContextVar[Any] = ContextVar("aim", default=None)


@contextlib.contextmanager
def aimed_at(target: Any) -> Iterator[None]:
    """A tile program that is read meanwhile is lowered for `target`, unless that is None."""
    token = _aim.set(aim() if target is None else target)
    try:
        yield
    finally:
        _aim.reset(token)


def aim() -> Any:
    return _aim.get()


def read_device(target: Any) -> Device | None:
    """The device that a string, a dict or a `tvm.target.Target` describes; None for None."""
    if target is None:
        return None
    if isinstance(target, str):
        return _from_text(target.strip())
    if isinstance(target, Mapping):
        return _from_mapping(target)
    if type(target).__name__ == "Target":
        return _from_live(target, {})
    raise InputTypeError(
        f"cannot use an object of type {type(target).__name__} as a target; "
        'pass a string such as "cuda", a dict, or a tvm.target.Target'
    )


def _from_text(text: str) -> Device:
    if text.startswith("{"):
        try:
            described = json.loads(text)
        except ValueError:
            pass
        else:
            return _from_mapping(described)
    return _named(text.partition(" ")[0], dict(_OPTION.findall(text)))


def _from_mapping(described: Mapping[str, Any]) -> Device:
    name = described.get("kind") or described.get("tag")
    if not name:
        raise InputError(
            f'the target {dict(described)!r} has no "kind" and no "tag"; '
            'give one, as in {"kind": "cuda", "arch": "sm_80"}'
        )
    # What TVM exports has its keys, and its defaults.
    return _named(str(name), described, has_defaults="keys" in described)


def _named(name: str, stated: Mapping[str, Any], *, has_defaults: bool = False) -> Device:
    if name in _KINDS:
        return _device(name, stated, gpu=name in GPU_DEFAULTS, has_defaults=has_defaults)
    try:
        with refusals():
            import tvm

            # A tag such as "nvidia/geforce-rtx-3090", or a kind that only this TVM has.
            resolved = tvm.target.Target(name)
    except Refusal as refusal:
        raise InputError(
            f"unknown target {name!r} ({refusal}); use one of {', '.join(_KINDS)}, or a tag of "
            'your TVM, such as "nvidia/nvidia-a100"'
        ) from refusal
    return _from_live(resolved, stated)


def _from_live(target: Any, overrides: Mapping[str, Any]) -> Device:
    attributes = {str(key): value for key, value in target.attrs.items()} | dict(overrides)
    gpu = "gpu" in map(str, target.keys)
    return _device(str(target.kind.name), attributes, gpu=gpu, has_defaults=True)


def _device(kind: str, attributes: Mapping[str, Any], *, gpu: bool, has_defaults: bool) -> Device:
    def limit(name: str) -> int | None:
        if name not in attributes:
            return None
        with contextlib.suppress(TypeError, ValueError):
            if int(attributes[name]) > 0:
                return int(attributes[name])
        raise InputError(f"the target's {name} is {attributes[name]!r}; give a positive integer")

    if not (gpu or kind in GPU_DEFAULTS):
        return Device(kind, gpu=False, may_scale=_may_scale(attributes))
    # Users set either one, and TVM fills the other with its default.
    stated = [n for n in map(limit, ("max_threads_per_block", "max_num_threads")) if n]
    default = GPU_DEFAULTS.get(kind, (None, None))[0]
    chosen = [n for n in stated if n != default or not has_defaults] or stated
    return Device(
        kind,
        gpu=True,
        max_threads=chosen[0] if chosen else None,
        max_shared_bytes=limit("max_shared_memory_per_block"),
        has_defaults=has_defaults,
        arch=str(attributes.get("arch") or attributes.get("mcpu") or "") or None,
        max_block=(limit("max_block_size_x"), limit("max_block_size_y"), limit("max_block_size_z")),
    )


def _may_scale(attributes: Mapping[str, Any]) -> bool:
    if _SCALING_FEATURE.search(str(attributes.get("mattr", ""))):
        return True
    if "feature.has_sve" in attributes:
        return bool(attributes["feature.has_sve"])
    # Only LLVM knows what each processor has.
    is_family = str(attributes.get("mtriple", "")).startswith(("aarch64", "riscv"))
    return is_family and "mcpu" in attributes
