"""Indices that pass the end of their own axis, and so land in the next row or the next buffer.

Lowering flattens them into addresses that look sound, so they are tried on the program as written,
at a sample of its blocks, threads and rounds.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tedd.analysis.checks.subject import Subject
from tedd.analysis.results.tiles.reports import GUARD
from tedd.analysis.results.tiles.run import JUMPS
from tedd.analysis.results.told import spoken
from tedd.analysis.tile_figures import GROUP_THREADS, stated_block
from tedd.analysis.wording import shape_text
from tedd.ir import grammar as ir
from tedd.ir import tiles
from tedd.ir.lengths import constant
from tedd.ir.values import Array, Values
from tedd.ir.walks import descend, evaluated, nested, variables
from tedd.model.finding import Finding, Setting, Witness

_POINTS = 8192
_ONE = ir.Int(1, "int32")
_ADDRESSES = ("address_of", "tl.access_ptr", "tl.region")


class _Trials(NamedTuple):
    """Each array has a value for each point of the sample."""

    values: Mapping[ir.Var, Array]
    live: Array
    """Whether it is sure to come here."""

    def of(self, expr: ir.Expr) -> Array | None:
        found = Values(self.values).of(expr)
        return None if found is None else np.broadcast_to(found, _POINTS)

    def where(self, test: ir.Expr | None, *, holds: bool = True) -> "_Trials":
        """None is a test that data decides."""
        found = None if test is None else self.of(test)
        return self._replace(live=self.live & (found is not None and (found != 0) == holds))

    def having(self, var: ir.Var, value: Array | None) -> "_Trials":
        return self if value is None else self._replace(values={**self.values, var: value})


def axis_overruns(subject: Subject) -> list[Finding]:
    """The first for each buffer."""
    assert subject.schedule.program
    sampler = _Sampler(subject)
    sampler.run(subject.schedule.program.body, _Trials({}, np.ones(_POINTS, bool)))
    return list(sampler.found.values())


class _Sampler:
    def __init__(self, subject: Subject) -> None:
        self._subject, self._random = subject, np.random.RandomState(0)
        self._stages: dict[type, Iterator[int]] = {
            ir.TileOp: iter(subject.tile_ops),
            ir.Store: (n for n, stage in subject.running if stage.op == "store"),
        }
        self._block: Sequence[int] = ()
        self._thread = np.zeros(_POINTS, np.int64)
        self.found: dict[str, Finding] = {}

    def _picks(self, extent: Array | int) -> Array:
        """The first or the last at half the points, since that is where indices overrun."""
        share = np.clip(self._random.random_sample(_POINTS) * 2 - 0.5, 0, 1)
        return np.asarray(np.minimum(share * extent, extent - 1), np.int64)

    def run(self, body: ir.Statements, points: _Trials) -> None:
        for stmt in body:
            if tiles.is_kernel(stmt):
                sizes = stated_block(stmt)
                known = [size for size in sizes if isinstance(size, int)]
                self._block = known if len(known) == len(sizes) else ()
                self._thread = self._picks(math.prod(self._block))
            points = self._after(stmt, points)
            if _jumps(stmt):
                points = points.where(None)

    def _after(self, stmt: ir.Stmt, points: _Trials) -> _Trials:
        stage = next(self._stages.get(type(stmt), iter(())), None)
        if isinstance(stmt, ir.Store | ir.Let | ir.If):
            self._try_loads(evaluated(stmt), points, stage)
        match stmt:
            case ir.Store(buffer, indices, _, None):
                self._try(buffer, [ir.Span(i, _ONE) for i in indices], points, stage, "writes")
            case ir.TileOp():
                for region in _unguarded(stmt):
                    verb = "writes" if region in tiles.writes(stmt) else "reads"
                    self._try(region.buffer, region.spans, points, stage, verb)
            case ir.Ids():
                return self._with_ids(stmt, points)
            case ir.Let(var, ir.Call("tl.launch_thread_idx", [ir.Int(axis)])) if self._block:
                return points.having(var, np.unravel_index(self._thread, self._block, "F")[axis])
            case ir.Let(var, value):
                return points.having(var, points.of(value))
            case ir.If(test, body, otherwise):
                self.run(body, points.where(test))
                self.run(otherwise.body if otherwise else (), points.where(test, holds=False))
            case ir.For():
                self.run(stmt.body, self._in_loop(stmt, points))
            case ir.Scope(body) | ir.Attr(body=body) | ir.Block(body=body, predicate=None, init=()):
                self.run(body, points)
            case _:
                self.run(nested(stmt), points.where(None))
        return points

    def _in_loop(self, loop: ir.For, points: _Trials) -> _Trials:
        start, extent = points.of(loop.span.start), points.of(loop.span.extent)
        step = constant(loop.step or 1)
        if start is None or extent is None or not step or _jumps(loop):
            return points.where(None)
        index = start + self._picks(extent) // step * step
        return points._replace(live=points.live & (extent > 0)).having(loop.var, index)

    def _with_ids(self, ids: ir.Ids, points: _Trials) -> _Trials:
        """Those of a cluster depend on the block's, and are left without values."""
        extents = [constant(each) or 0 for each in ids.extents]
        if not all(extents):
            return points
        found: Sequence[Array] = ()
        if (ids.level, ids.within) == ("block", "grid"):
            found = [self._picks(extent) for extent in extents]
        elif ids.level in GROUP_THREADS and self._block:
            among = GROUP_THREADS.get(ids.within, math.prod(self._block))
            number = self._thread % among // GROUP_THREADS[ids.level]
            shape = extents or [among]
            found = np.unravel_index(number % math.prod(shape), shape, "F")
        for var, value in zip(ids.vars, found, strict=False):
            points = points.having(var, value)
        return points

    def _try_loads(self, exprs: Sequence[ir.Expr], points: _Trials, stage: int | None) -> None:
        for expr in exprs:
            match expr:
                case ir.Select(test, a, b) | ir.Call("if_then_else", [test, a, b]):
                    self._try_loads([test], points, stage)
                    self._try_loads([a], points.where(test), stage)
                    self._try_loads([b], points.where(test, holds=False), stage)
                case ir.Binary("And" | "Or" as op, a, b):
                    self._try_loads([a], points, stage)
                    self._try_loads([b], points.where(a, holds=op == "And"), stage)
                case ir.Call(name) if name in _ADDRESSES:
                    pass
                case ir.Load(buffer, indices, _, None):
                    self._try(buffer, [ir.Span(i, _ONE) for i in indices], points, stage, "reads")
                    self._try_loads(indices, points, stage)
                case _:
                    self._try_loads(list(dict.fromkeys(expr.operands)), points, stage)

    def _try(
        self,
        buffer: ir.Buffer,
        spans: Sequence[ir.Span],
        points: _Trials,
        stage: int | None,
        verb: str,
    ) -> None:
        subject, shape = self._subject, [constant(each) or 0 for each in buffer.shape]
        is_guarded = subject.schedule.language == "tilelang" and buffer.scope == "global"
        if is_guarded or buffer.name in self.found or not all(shape) or len(shape) != len(spans):
            return
        corner = []
        for span, size in zip(spans, shape, strict=True):
            start, extent = points.of(span.start), points.of(span.extent)
            if start is None or extent is None:
                return
            corner.append(np.where(start + extent > size, np.maximum(start, size), start))
        outside = ((index < 0) | (index >= size) for index, size in zip(corner, shape, strict=True))
        bad = np.flatnonzero(points.live & np.any(list(outside), axis=0))
        if not len(bad):
            return
        used = variables(*(span.start for span in spans))
        named = {var.name: values for var, values in points.values.items() if var in used}
        first = bad[np.lexsort([each[bad] for each in (*named.values(), *corner)][::-1])[0]]
        at = tuple(Setting(name, int(values[first])) for name, values in named.items())
        element = tuple(int(each[first]) for each in corner)
        who = "The kernel" if stage is None else subject.stages[stage].name
        if stage is not None and subject.stages[stage].op == "store":
            who = f"The store to {who}"
        message = (
            f"{who} {verb} {buffer.name}{shape_text(element)}{' at ' * bool(at)}{spoken(at)}, but "
            f"{buffer.name} has the shape {shape_text(shape)}. That is the address of another "
            f"element. {GUARD}"
        )
        stages, summary = [] if stage is None else [stage], f"{verb} outside {buffer.name}"
        found = subject.finding("warning", "out-of-bounds", stages, summary, message)
        self.found[buffer.name] = replace(found, witness=Witness(buffer.name, element, at))


def _unguarded(op: ir.TileOp) -> list[ir.Region]:
    """TileLang guards the tiles of its operations, and TMA keeps a box inside its tensor."""
    if op.language == "tilelang" or tiles.effects_of(op) is None:
        return []
    is_plain = op.name != "copy_async" or any(tiles.plain(e.value) == "ldgsts" for e in op.settings)
    regions = (*tiles.reads(op), *tiles.writes(op))
    return [each for each in regions if is_plain or each.buffer.scope != "global"]


def _jumps(stmt: ir.Stmt) -> bool:
    for each, _ in descend((stmt,)):
        match each:
            case ir.Jump():
                return True
            case ir.Evaluate(ir.Call(name)) if name in JUMPS:
                return True
    return False
