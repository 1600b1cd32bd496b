"""The smallest box around what some accesses touch while some loops run, and others stand still."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from tedd.ir import grammar as ir
from tedd.ir.lengths import as_expr, constant, dtype_of
from tedd.ir.ranges import Ranges, interval_of
from tedd.ir.sums import Amount, alone, amount, as_length, depends_on, linear
from tedd.ir.walks import descend, evaluated, inner_first

Reach = tuple[Amount, Amount]
"""The least and the greatest index, in terms of the loops that stand still."""

Running = Mapping[ir.Var, ir.Span | None]
"""The variables that move, each with its range, if that is known."""

_ONE = ir.Int(1, "int32")


def reach_of(span: ir.Span, running: Running, ranges: Ranges) -> Reach | None:
    """How far `span` gets; None if that is unknown. `ranges` bounds the variables of `running`."""
    if depends_on(span.extent, running):
        return None
    terms, low = linear(span.start, running)
    high = low + amount(span.extent) - 1
    for atom, scale in terms:
        loop = running.get(atom) if isinstance(atom, ir.Var) else None
        if loop and not any(depends_on(end, running) for end in (loop.start, loop.extent)):
            ends = amount(loop.start), amount(loop.start) + amount(loop.extent) - 1
        elif all(map(math.isfinite, bounds := ranges.bounds(alone(atom)))):
            ends = int(bounds[0]), int(bounds[1])
        else:
            return None
        first, last = ends[::-1] if isinstance(scale, int) and scale < 0 else ends
        low, high = low + first * scale, high + last * scale
    return low, high


def joined(reaches: Sequence[Reach | None]) -> Reach | None:
    """One around them all; None if it cannot be told which ends are outermost."""
    found = reaches[0]
    for each in reaches[1:]:
        if found is None or each is None:
            return None
        below, above = each[0] - found[0], each[1] - found[1]
        if not isinstance(below, int) or not isinstance(above, int):
            return None
        found = found[0] + min(below, 0), found[1] + max(above, 0)
    return found


def ranges_of(running: Running) -> Ranges:
    return Ranges({v: interval_of(s.start, s.extent) for v, s in running.items() if s})


def points(access: ir.Load | ir.Store) -> tuple[ir.Span, ...]:
    """The region of one load or store."""
    return tuple(
        ir.Span(index.base, index.lanes)
        if isinstance(index, ir.Ramp) and constant(index.stride) == 1
        else ir.Span(index, _ONE)
        for index in access.indices
    )


def accessed_regions(
    body: ir.Statements, matches: Sequence[ir.Match]
) -> tuple[list[ir.Region], list[ir.Region]]:
    """What a block reads and writes, from its body, for one that does not say."""
    running: dict[ir.Var, ir.Span | None] = {}
    found: list[dict[ir.Buffer, list[tuple[ir.Span, ...]]]] = [defaultdict(list) for _ in "rw"]
    sources = {match.buffer.data: match.source for match in matches}
    own = set()
    for stmt, _ in descend(body):
        if isinstance(stmt, ir.For | ir.Let):
            running[stmt.var] = stmt.span if isinstance(stmt, ir.For) else None
        elif isinstance(stmt, ir.Block):
            running |= {iterator.var: iterator.span for iterator in stmt.iterators}
            sources |= {match.buffer.data: match.source for match in stmt.matches}
            own |= {buffer.data for buffer in stmt.allocations}
        elif isinstance(stmt, ir.Allocate):
            own.add(stmt.buffer.data)
        for part, is_write in _touched(stmt, sources):
            if part.buffer.data not in own:
                found[is_write][part.buffer].append(part.spans)
    ranges = ranges_of(running)
    reads, writes = (
        [_around(buffer, parts, running, ranges) for buffer, parts in each.items()]
        for each in found
    )
    return reads, writes


def _touched(
    stmt: ir.Stmt, sources: Mapping[ir.Var, ir.Region]
) -> Iterator[tuple[ir.Region, bool]]:
    for expr in inner_first(evaluated(stmt)):
        if isinstance(expr, ir.Load):
            yield sources.get(expr.buffer.data) or ir.Region(expr.buffer, points(expr)), False
        elif isinstance(expr, ir.Var) and expr in sources:
            yield from ((sources[expr], is_write) for is_write in (False, True))
    if isinstance(stmt, ir.Store):
        yield sources.get(stmt.buffer.data) or ir.Region(stmt.buffer, points(stmt)), True


def _around(
    buffer: ir.Buffer, parts: list[tuple[ir.Span, ...]], running: Running, ranges: Ranges
) -> ir.Region:
    spans = []
    for size, *axis in zip(buffer.shape, *parts, strict=True):
        if len(set(axis)) == 1 and not depends_on(axis[0].start, running):
            spans.append(axis[0])
            continue
        reach = joined([reach_of(span, running, ranges) for span in dict.fromkeys(axis)])
        low, extent = (reach[0], reach[1] - reach[0] + 1) if reach else (0, amount(size))
        spans.append(ir.Span(*(as_expr(as_length(n), dtype_of(size)) for n in (low, extent))))
    return ir.Region(buffer, tuple(spans))
