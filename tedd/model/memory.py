"""What `tedd.accesses` reports. All are counts, and None where they cannot be known."""

from dataclasses import dataclass, field
from typing import ClassVar, Literal

from tedd.ir.node import IrNode

AccessKind = Literal["read", "write"]


@dataclass(frozen=True, slots=True)
class AccessFigures:
    """One load or store."""

    stage: str
    buffer: str
    kind: AccessKind
    scope: str
    text: str
    """As it is written, such as "A[vi, vk]"."""
    ids: tuple[str, ...] = ()
    """Its stage, then the loop that `stride` is measured along."""
    stride: int | None = None
    """Elements between neighbouring threads of a warp; on a CPU, between rounds of the innermost
    loop that runs more than once. None if it is irregular or unknown."""
    sectors: int | None = None
    """In global memory, the 32-byte sectors of the worst warp request."""
    least_sectors: int | None = None
    """The fewest sectors that would hold the bytes of that request."""
    conflict_ways: int | None = None
    """In shared memory, the turns that the worst warp request takes; 1 is no conflict."""
    lanes: int = 1
    """Elements that one thread moves at once, as a vector."""
    count: int | None = None
    """Elements that it moves in the whole run."""
    is_init: bool = False
    """It gives a reduction its first value."""
    is_irregular: bool = False
    """It has no `stride` because neighbours are not all equally far apart."""
    sampled: bool = False
    """There were too many different requests to try them all, so a worse one may exist."""
    unknown: str | None = None
    """Why a figure is missing, in a few words."""
    function: str | None = None
    kernel: int = 0
    """The position of its kernel among the `kernels`."""
    node: IrNode | None = field(default=None, compare=False, repr=False)
    """The Load or Store of the program, with TE's inlined stages put in. It is not saved. A TE
    reduction's init, and its read of the running value, have the reduction's Store."""

    JSON_KEYS: ClassVar = {
        name: name for name in ("stride", "sectors", "least_sectors", "conflict_ways")
    }


@dataclass(frozen=True, slots=True)
class Tile:
    """What one round of a loop touches of one buffer."""

    buffer: str
    scope: str
    bytes: int | None = None
    reuse: float | None = None
    """How often each of those bytes is read or written in the round, on average."""


@dataclass(frozen=True, slots=True)
class LoopFigures:
    """The first round of a loop. In a kernel, the threads of a block go through it together."""

    stage: str
    loop: str
    id: str
    extent: int | None = None
    thread: str | None = None
    tiles: tuple[Tile, ...] = ()
    function: str | None = None


@dataclass(frozen=True, slots=True)
class KernelFigures:
    """One GPU launch, or all that a function runs on the CPU."""

    name: str
    """That of its last stage."""
    ids: tuple[str, ...] = ()
    """Its stages."""
    loops: tuple[str, ...] = ()
    """The ids of its loops."""
    gpu: bool = False
    operations: int | None = None
    """Arithmetic on values, not on indices. A multiply and an add are two."""
    global_bytes: int | None = None
    """What its loads and stores in global memory ask for, before any cache."""
    intensity: float | None = None
    """Operations for each of those bytes."""
    function: str | None = None


@dataclass(frozen=True, slots=True)
class MemoryFigures:
    """The figures of one function, or of all those of a module."""

    accesses: tuple[AccessFigures, ...] = ()
    loops: tuple[LoopFigures, ...] = ()
    kernels: tuple[KernelFigures, ...] = ()
    hardware: tuple[str, ...] = ()
    """The models of hardware that the figures assume."""
    left_out: tuple[str, ...] = ()
    """What could not be looked at, each as a sentence."""

    JSON_KEYS: ClassVar = {name: name for name in ("accesses", "loops", "kernels")}
