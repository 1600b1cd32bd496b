"""The result of `tedd.check`."""

import textwrap
from collections import Counter

from tedd.model.finding import Finding
from tedd.render.quoting import visible

_WIDTH = 96


class Report(tuple[Finding, ...]):
    """A sequence of findings, errors first, that prints as a report.

    >>> report = tedd.check(schedule, "cuda")  # doctest: +SKIP
    >>> [finding.code for finding in report if finding.severity == "error"]  # doctest: +SKIP
    ['shared-memory']
    """

    __slots__ = ()

    def __str__(self) -> str:
        if not self:
            return "No findings."
        counts = Counter(finding.severity for finding in self)
        total = ", ".join(f"{n} {severity}{'s' * (n > 1)}" for severity, n in counts.items())
        return "\n\n".join([*map(_entry, self), total + "."])

    __repr__ = __str__


def _entry(finding: Finding) -> str:
    where = f" in {visible(finding.function)}" if finding.function else ""
    lines = textwrap.wrap(visible(finding.message), _WIDTH, break_on_hyphens=False)
    return "\n  ".join([f"{finding.severity} [{finding.code}]{where}", *lines])
