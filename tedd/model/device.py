"""What the checks need to know about a compilation target."""

from dataclasses import dataclass

WARP = 32
"""The threads of a warp on an NVIDIA GPU."""

GPU_DEFAULTS: dict[str, tuple[int, int | None]] = {
    "cuda": (1024, None),
    "nvptx": (1024, None),
    "rocm": (256, 65536),
    "opencl": (256, 16384),
    "metal": (256, 32768),
    "vulkan": (256, None),
    "webgpu": (256, None),
}
"""What TVM fills in for each kind of GPU: threads in a block, and bytes of shared memory."""


@dataclass(frozen=True, slots=True)
class Device:
    kind: str
    """TVM's name for the kind of target, such as "cuda" or "llvm"."""
    gpu: bool
    max_threads: int | None = None
    """Threads in one block; None if the target does not say."""
    max_shared_bytes: int | None = None
    """Shared memory for one block; None if the target does not say."""
    has_defaults: bool = True
    """TVM has filled in its defaults, so a figure that equals one may be nobody's statement."""
    arch: str | None = None
    """A CUDA architecture, such as "sm_80"."""
    max_block: tuple[int | None, int | None, int | None] = (None, None, None)
    """Threads along x, y and z, where the target says."""
    may_scale: bool = False
    """It has, or may have, scalable vectors: Arm's SVE or RISC-V's V."""
