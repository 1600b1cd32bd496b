"""What `tedd.bisect` found."""

from dataclasses import dataclass
from typing import ClassVar

from tedd.model.trace import StepData


@dataclass(frozen=True)
class Bisection:
    """The plain figures of a Culprit."""

    message: str
    """The step, its line, how the result differs, and the op."""
    suspects: tuple[int, ...] = ()
    """The positions in `trace.steps` of the steps that may be at fault, of which `step` is the
    last. There is one, unless the versions between them could not be built."""
    node: str | None = None
    """In a model, the name of the first op whose value differs; None if that is not known."""
    error: float | None = None
    """The largest absolute difference. None if the run failed, or a shape changed."""
    builds: int = 0
    """The versions that were built."""
    notes: tuple[str, ...] = ()
    """What a reader must know, such as which steps were not compared."""

    JSON_KEYS: ClassVar = {name: name for name in ("suspects", "node", "error")}


@dataclass(frozen=True)
class CulpritData(Bisection):
    """The data of a Culprit."""

    step: StepData | None = None
    """The first step after which the result differs; None if an edit between two steps did it."""
