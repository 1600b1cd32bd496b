"""What the checks need to know about a compilation target."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Device:
    kind: str
    """TVM's name for the kind of target, such as "cuda" or "llvm"."""
    gpu: bool
    max_threads: int | None = None
    """Threads in one block; None if the target does not say."""
    max_shared_bytes: int | None = None
    """Shared memory for one block; None if the target does not say."""
