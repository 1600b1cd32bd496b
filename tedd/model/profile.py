"""What `tedd.profile` measured."""

from dataclasses import dataclass
from typing import ClassVar

from tedd.errors import InputError
from tedd.model.graph import GraphData


@dataclass(frozen=True, slots=True)
class KernelCall:
    """One call of a kernel. A node that runs several times, as in a recursion, has several."""

    kernel: str
    node: str | None
    """Its name in the profile's graph; None if the call could not be matched to a node."""
    seconds: float
    """The median over the runs."""
    spread: float = 0.0
    """The median distance of a run from `seconds`."""
    share: float = 0.0
    """Its part of the time of all calls, from 0 to 1."""
    operations: int | None = None
    """Arithmetic on values, as `tedd.accesses` counts it, at the sizes that were run."""
    bytes: int | None = None
    """The size of the tensors that it takes and gives."""

    JSON_KEYS: ClassVar = {name: name for name in ("spread", "share", "operations", "bytes")}


@dataclass(frozen=True)
class ProfileData:
    """The data of a Profile."""

    target: str
    calls: tuple[KernelCall, ...] = ()
    """In the order in which they ran."""
    seconds: float | None = None
    """The median of the plain runs, in which nothing was measured. None if it has an `error`."""
    spread: float = 0.0
    """The median distance of a plain run from `seconds`."""
    overhead: float | None = None
    """The seconds that measuring each call added to a run; None where TVM does not let us see."""
    peak_bytes: int | None = None
    """The most that the run held at once for its results, without inputs, weights, and what a
    kernel allocates for itself; None if it is unknown."""
    runs: int = 0
    """Of each kind, plain and measured, after the one that warmed up."""
    error: str | None = None
    """How the program crashed, hung or raised, and in which call."""
    notes: tuple[str, ...] = ()
    """What a reader must know, such as which inputs were random."""
    graph: GraphData | None = None
    """The model as it was run, with its kernels; None if the build did not end."""

    JSON_KEYS: ClassVar = {name: name for name in ("calls", "seconds", "peak_bytes")}

    def drawn(self) -> GraphData:
        """The graph, which a picture needs."""
        if self.graph is None:
            raise InputError(f"this profile has no graph. {self.error or ''} Pass the model itself")
        return self.graph
