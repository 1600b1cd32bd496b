"""What `tedd.check` reports."""

from dataclasses import dataclass
from typing import Literal

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")
"""Most urgent first."""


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
