"""The result of `tedd.check`."""

import textwrap
from collections import Counter
from collections.abc import Iterable

from tedd.base.legible import printable
from tedd.base.phrases import counted, plural
from tedd.model.finding import Finding
from tedd.model.usage import Usage
from tedd.render.quoting import visible
from tedd.views.prose import Emphasised, Prose, joined

_WIDTH = 96


class Report(tuple[Finding, ...]):
    """A sequence of findings, errors first, that prints as a report.

    >>> outer, inner = sch.split(i, [None, 512])
    >>> sch.bind(inner, "threadIdx.x")
    >>> report = tedd.check(sch, "cuda -max_threads_per_block=256")
    >>> [(finding.severity, finding.code) for finding in report]
    [('error', 'too-many-threads')]
    """

    usage: tuple[Usage, ...]
    """After a build with nvcc, the registers and spills of each kernel."""

    def __new__(cls, findings: Iterable[Finding] = (), usage: Iterable[Usage] = ()) -> "Report":
        report = super().__new__(cls, findings)
        report.usage = tuple(usage)
        return report

    def _prose(self) -> Prose:
        used = ["\n".join(map(_used, self.usage))] if self.usage else []
        counts = Counter(finding.severity for finding in self)
        total = ", ".join(f"{n} {plural(severity, n)}" for severity, n in counts.items())
        return joined("\n\n", [*map(_entry, self), *used, f"{total or 'No findings'}."])

    def __str__(self) -> str:
        return printable(str(self._prose()))

    __repr__ = __str__


def _entry(finding: Finding) -> Prose:
    where = f" in {visible(finding.function)}" if finding.function else ""
    lines = textwrap.wrap(visible(finding.message), _WIDTH, break_on_hyphens=False)
    heading = Emphasised(f"{finding.severity} [{finding.code}]", finding.severity)
    return Prose([heading, "\n  ".join([where, *lines])])


def _used(usage: Usage) -> str:
    spills = f"{usage.spill_stores:,} bytes spilled" if usage.spill_stores else "no spills"
    registers = counted(usage.registers, "register")
    return f"{visible(usage.kernel)}: {registers} a thread on {visible(usage.arch)}, {spills}."
