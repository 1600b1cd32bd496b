"""What a GPU allows one block. A figure that TVM gives schedulers by default is no limit."""

import re
from typing import NamedTuple

from tedd.model.device import GPU_DEFAULTS, Device

_KIB = 1024
_CUDA = ("cuda", "nvptx")
_USUAL_THREADS = 1024
_FIXED_THREADS = (*_CUDA, "metal", "rocm")
"""The kinds of which no device runs more than the usual number."""
_CUDA_EXTENTS = {"blockIdx.y": 65535, "blockIdx.z": 65535, "threadIdx.z": 64}

_CUDA_STATIC = 48 * _KIB
"""ptxas refuses more, except on an architecture such as sm_90a. TVM's tags state this figure."""
# fmt: off
_CUDA_OPT_IN_KIB = {
    50: 48, 52: 48, 53: 48, 60: 48, 61: 48, 62: 48, 70: 96, 72: 96, 75: 64, 80: 163, 86: 99,
    87: 163, 89: 99, 90: 227, 100: 227, 103: 227, 110: 227, 120: 99, 121: 99,
}
# fmt: on
"""Static and dynamic together, by compute capability. TVM's runtime asks for it."""
_UNDETECTED_ARCH = "sm_50"
_MOST_STATIC, _MOST_DYNAMIC = 64 * _KIB, 227 * _KIB
"""On any GPU, unless it is built for an architecture such as sm_90a."""
_GENERATOR_BYTES = {"metal": 32 * _KIB, "webgpu": 32 * _KIB, "vulkan": 16 * _KIB}
"""What Metal allows, and TVM's code generators for the others unless the target says more."""


class Limit(NamedTuple):
    most: int
    origin: str = ""
    """Words to follow the figure, where the target does not state it."""
    certain_past: float = 0
    """An assumed limit is sure to be passed only beyond this."""


def _assumed(device: Device | None, most: int, certain_past: float) -> Limit:
    why = "no target was given" if device is None else "the target does not say"
    return Limit(most, f" (assumed, since {why})", certain_past)


def _stated(device: Device, value: int | None, which: int) -> int | None:
    default = GPU_DEFAULTS.get(device.kind, (None, None))[which]
    return None if device.has_defaults and value == default else value


def thread_limit(device: Device | None) -> Limit:
    if device is None:
        return _assumed(device, _USUAL_THREADS, _USUAL_THREADS)
    if stated := _stated(device, device.max_threads, 0):
        return Limit(stated)
    if device.kind in _FIXED_THREADS:
        return Limit(_USUAL_THREADS)
    return _assumed(device, _USUAL_THREADS, float("inf"))


def extent_limits(device: Device | None) -> dict[str, int]:
    """By thread tag."""
    if device is None:
        return {}
    stated = {f"threadIdx.{axis}": n for axis, n in zip("xyz", device.max_block, strict=True) if n}
    return (_CUDA_EXTENTS if device.kind in _CUDA else {}) | stated


def static_limit(device: Device | None) -> Limit | None:
    """For the scope "shared" alone, where it has a limit of its own."""
    if device is None:
        return _assumed(device, _CUDA_STATIC, _MOST_STATIC)
    is_specific = (device.arch or "").endswith("a")
    return Limit(_CUDA_STATIC) if device.kind in _CUDA and not is_specific else None


def shared_limit(device: Device | None) -> Limit:
    """For static and dynamic shared memory together."""
    if device is None:
        return _assumed(device, _CUDA_STATIC, _MOST_DYNAMIC)
    stated = _stated(device, device.max_shared_bytes, 1)
    if device.kind in _CUDA:
        return _cuda_limit(device, None if stated == _CUDA_STATIC else stated)
    if most := stated or _GENERATOR_BYTES.get(device.kind):
        return Limit(most)
    usual = _MOST_STATIC if device.kind == "rocm" else _CUDA_STATIC
    return _assumed(device, usual, _MOST_DYNAMIC)


def _cuda_limit(device: Device, stated: int | None) -> Limit:
    is_guess = device.has_defaults and device.arch == _UNDETECTED_ARCH
    capability = None if is_guess else re.match(r"sm_(\d+)", device.arch or "")
    granted = _CUDA_OPT_IN_KIB.get(int(capability[1]), 0) * _KIB if capability else 0
    if stated and not 0 < granted < stated:
        return Limit(stated)
    if granted:
        return Limit(granted, f" on {device.arch}")
    return _assumed(device, _CUDA_STATIC, _MOST_DYNAMIC)
