"""A block under construction. Its iterators, regions and buffers are written as statements."""

from dataclasses import dataclass, field
from typing import Literal

from tedd.analysis.loops.hulls import accessed_regions
from tedd.ir import grammar as ir
from tedd.ir.lengths import constant, dtype_of
from tedd.ir.walks import descend
from tedd.readers.script.arithmetic import expression, span_between
from tedd.readers.script.syntax import Unreadable
from tedd.readers.script.values import Arguments, Meaning, as_text, as_tuple, described

_Kind = Literal[0, 2, 3, 4]
_KINDS: dict[str, _Kind] = {"spatial": 0, "S": 0, "reduce": 2, "R": 2, "scan": 3, "opaque": 4}

_Unnamed = tuple[ir.Span, _Kind, ir.Expr | None]
"""The range, the kind and the binding of an iterator that has no name yet."""


@dataclass
class BlockDraft:
    name: str
    iterators: list[ir.Domain] = field(default_factory=list)
    matches: list[ir.Match] = field(default_factory=list)
    allocations: list[ir.Buffer] = field(default_factory=list)
    annotations: dict[Meaning, Meaning] = field(default_factory=dict)
    init: ir.Statements = ()
    predicate: ir.Expr | None = None
    regions: dict[str, tuple[ir.Region, ...]] = field(default_factory=dict)
    """Under "reads" and "writes", where they are stated."""

    def finished(self, body: ir.Statements, annotations: tuple[ir.Entry, ...]) -> ir.Block:
        regions = self.regions
        if len(regions) < 2:
            own = (*self.allocations, *(match.buffer for match in self.matches))
            reads, writes = accessed_regions(self.init + body, self.matches)
            # A reduction's own result is not among what it reads.
            reads = [r for r in reads if not (self.init and r in writes)]
            found = {"reads": reads, "writes": writes}
            regions = {
                key: regions.get(key, tuple(r for r in each if r.buffer not in own))
                for key, each in found.items()
            }
        return ir.Block(
            self.name,
            tuple(self.iterators),
            body,
            tuple(self.matches),
            self.init,
            None if self.predicate is None or constant(self.predicate) == 1 else self.predicate,
            regions["reads"],
            regions["writes"],
            tuple(self.allocations),
            annotations,
        )

    def is_needed_around(self, body: ir.Statements) -> bool:
        """Whether TVM puts this root block around a function's body."""
        if self.allocations or self.iterators or self.regions or self.annotations or self.matches:
            return True
        if len(body) == 1 and isinstance(body[0], ir.Block):
            return bool(body[0].iterators)
        return any(isinstance(stmt, ir.Block) for stmt, _ in descend(body))


def iterators_in(kind: str, given: Arguments, spans: dict[ir.Expr, ir.Span]) -> list[_Unnamed]:
    """Those of a call to `T.axis.<kind>`. `spans` has the ranges of the loops around."""
    if kind == "remap":
        kinds, loops = as_text(given.need(0, "kinds")), as_tuple(given.need(1, "bindings"))
        if len(kinds) != len(loops) or set(kinds) - set("SR"):
            raise Unreadable(f"{given.name} needs an S or an R for each of its loops")
        for loop in loops:
            if not isinstance(loop, ir.Var):
                raise Unreadable(f"{given.name} takes loops, and not {described(loop)}")
        return [
            (spans.get(loop) or span_between(0, ir.Opaque("Any", "?")), _KINDS[letter], loop)
            for letter, loop in zip(kinds, map(expression, loops), strict=True)
        ]
    if kind not in _KINDS:
        raise Unreadable(f"{given.name} is no kind of iterator")
    domain, bound = given.need(0, "dom"), given.get(1, "binding")
    ends = (domain.start, domain.stop) if isinstance(domain, slice) else as_tuple(domain)
    if len(ends) not in (1, 2):
        raise Unreadable(f"{given.name} takes an extent, or a start and an end")
    span = span_between(*(0, *ends)[-2:])
    value = None if bound is None else expression(bound, dtype_of(span.extent))
    return [(span, _KINDS[kind], value)]
