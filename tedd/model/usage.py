"""What a device's compiler says that a kernel takes."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Usage:
    """Of one kernel, for each thread, as nvcc reports it."""

    kernel: str
    arch: str
    stack_bytes: int
    spill_stores: int
    """In bytes, like `spill_loads`."""
    spill_loads: int
    registers: int
