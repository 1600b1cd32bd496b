"""What `tedd.check` reports."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")
"""Most urgent first."""


@dataclass(frozen=True, slots=True)
class Setting:
    """The value of a loop, a thread index, a vector's lane or a symbolic size."""

    name: str
    value: int


@dataclass(frozen=True, slots=True)
class Witness:
    """One access of an execution that goes wrong."""

    buffer: str
    element: tuple[int, ...]
    """Its indices in the buffer as declared, which an overrun exceeds. Empty if unknown."""
    at: tuple[Setting, ...] = ()
    """The loops around the access, outermost first. One that is bound has its thread's name."""
    other: tuple[Setting, ...] = ()
    """The like for the write that it collides with, if there is one."""
    sizes: tuple[Setting, ...] = ()
    """What the symbolic sizes were taken to be."""


@dataclass(frozen=True, slots=True)
class Finding:
    """One thing that is wrong with a schedule, or worth knowing about it."""

    severity: Severity
    """"error": TVM refuses it, or it cannot run right. "warning": it builds, but not as asked."""
    code: str
    """A stable name for the rule, such as "shared-memory"."""
    message: str
    """The names and numbers involved, and the remedy."""
    ids: tuple[str, ...] = ()
    """The stages and loops at fault, the main stage first."""
    function: str | None = None
    """The function that it was found in, if the schedule came from one."""
    summary: str = ""
    """A few words for a picture."""
    witness: Witness | None = None
    """For a wrong result, where it shows."""


def by_severity(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity)))
