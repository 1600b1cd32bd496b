"""What meta_schedule noted of one candidate, beyond its program."""

from dataclasses import dataclass

from tedd.model.device import Device


@dataclass(frozen=True, slots=True)
class Tiling:
    """The extents that one loop of the workload was split into, outermost first."""

    loop: str
    """Such as "k", or "C.k" where other blocks may have a loop of that name."""
    factors: tuple[int | None, ...]
    """None for one that is symbolic."""


@dataclass(frozen=True, slots=True)
class Tuning:
    seconds: float | None = None
    """The mean of its measured runs; None if it failed, or was not measured."""
    tiles: tuple[Tiling, ...] = ()
    device: Device | None = None
