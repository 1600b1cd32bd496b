"""The strides, sectors and bank conflicts that stand beside each statement."""

from collections.abc import Iterable

from tedd.analysis.memory.figures import Traffic
from tedd.analysis.memory.references import Reference
from tedd.base.groups import grouped
from tedd.base.phrases import counted
from tedd.ir import grammar as ir
from tedd.ir.printer import Printer
from tedd.ir.walks import evaluated, walk
from tedd.views.listing import Aside

_WASTEFUL = 2
"""Times the sectors that would do. A request that is only misaligned takes fewer."""


class AccessMargin:
    def __init__(self, traffic: Traffic | None) -> None:
        self._said = (
            {r: _figures(traffic, r) for r in traffic.references if r.node} if traffic else {}
        )
        """Each load and store, with what to say of it."""
        self.by_stage = grouped(self._said, lambda each: each.context.stage)
        self._waiting = dict(self.by_stage)
        """By stage, those that stand beside no line yet."""

    def of_stage(self, number: int, printer: Printer) -> tuple[Aside, ...]:
        """For TE, whose stages have one statement."""
        own = self._waiting.get(number, ())
        return self._asides((each for each in own if not each.context.is_init), printer)

    def of_statement(self, number: int, stmt: ir.Stmt, printer: Printer) -> tuple[Aside, ...]:
        """Statements are asked for in program order, which tells equal ones apart."""
        waiting = self._waiting.get(number)
        if not waiting:
            return ()
        nodes = {stmt, *(expr for expr in walk(*evaluated(stmt)) if type(expr) is ir.Load)}
        own = []
        for each in waiting:
            if each.node in nodes:
                own.append(each)
                if each.node is stmt:
                    break
        self._waiting[number] = [each for each in waiting if each not in own]
        return self._asides(own, printer)

    def _asides(self, references: Iterable[Reference], printer: Printer) -> tuple[Aside, ...]:
        """The store comes first, as it does in the line. Accesses that read alike are told once."""
        found = []
        for each in sorted(references, key=lambda each: each.kind != "write"):
            text, is_costly = self._said[each]
            if text:
                found.append(Aside(f"{printer.text(each.holding.buffer)}: {text}", is_costly))
        return tuple(dict.fromkeys(found))


def _figures(traffic: Traffic, reference: Reference) -> Aside:
    request = traffic.request(reference)
    is_private = not reference.holding.scope.startswith(("global", "shared"))
    if is_private and traffic.by_warps(reference):
        return Aside("")
    stride = "" if request.stride is None else f"stride {request.stride}"
    parts, is_costly = [stride, f"{request.lanes} lanes" * (request.lanes > 1)], False
    least = "at least " * request.sampled
    if request.sectors is not None and request.least_sectors is not None:
        is_costly = request.sectors >= _WASTEFUL * request.least_sectors
        wanted = f" for {request.least_sectors}" * (request.sectors > request.least_sectors)
        parts.append(least + counted(request.sectors, "sector") + wanted)
    elif request.conflict_ways is not None:
        is_costly = request.conflict_ways > 1
        conflict = f"{least}{request.conflict_ways}-way conflict"
        parts.append(conflict if is_costly else "no conflict" + " seen" * request.sampled)
    elif request.unknown:
        parts.append(f"unknown, as {request.unknown}" if not stride else "")
    return Aside(", ".join(filter(None, parts)), is_costly)
