"""What the worst warp asks of memory at once, and a CPU's stride.

Which rounds are tried
----------------------
A kernel makes billions of requests, but few different ones. Terms that move a whole warp by whole
sectors, or whole words, change nothing and are dropped. What is left repeats in each loop with
some period, and the guard of a split only ever masks more threads in later rounds. So trying one
period of each loop finds the very worst request. Only where that is still too many is it sampled.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from tedd.analysis.memory.addresses import (
    expr_of,
    is_plain,
    may_differ,
    obstacle,
    period_of_test,
    shift_of,
    variables_in,
)
from tedd.analysis.memory.references import INDEX_OF, THREADS, Context, Level, Reference
from tedd.ir import grammar as ir
from tedd.ir.dtypes import bits_of
from tedd.ir.sums import Amount, alone, common_divisor, terms_of, total
from tedd.ir.values import Array, Values
from tedd.model.device import WARP

BANKS = 32
SECTOR_BITS = 256
WORD_BITS = 32
_WIDEST_BITS = 128

_MOST_ADDRESSES = 2**18
_SAMPLED_ADDRESSES = 2**15
_LONG = 2**12
"""The rounds that are sampled of a loop whose extent is symbolic."""
_IDLE = -(2**62)


@dataclass(frozen=True)
class Request:
    stride: int | None = None
    sectors: int | None = None
    least_sectors: int | None = None
    conflict_ways: int | None = None
    lanes: int = 1
    is_irregular: bool = False
    sampled: bool = False
    unknown: str | None = None
    along: Level | None = None
    """The loop that the stride is measured along."""
    starts: tuple[int | None, ...] = ()
    """The bit at which each thread of the worst warp starts; None for one that is masked."""
    bits: int = 0
    """How many each thread asks for."""


def request_of(reference: Reference, address: Amount, *, by_warps: bool) -> Request:
    """The figures of a reference whose flat index is `address`."""
    context = reference.context
    vector, lanes = _vector(reference, address, by_warps)
    bits = bits_of(reference.holding.buffer.dtype)
    if not by_warps:
        running = [level for level in context.levels if level.var in context.extents]
        return _in_loop(context, address, running[-1], lanes) if running else Request()
    threads = _warp_threads(context)
    if None in threads.values():
        return Request(lanes=lanes, unknown="the size of its block is symbolic")
    if any(size and size < 0 for size in threads.values()):
        return Request(lanes=lanes, unknown="its block has a negative size")
    along = [level for level in context.levels if level.var in list(threads)[:1]]
    found = Request(lanes=lanes, along=along[-1] if along else None, bits=bits * lanes)
    scope = reference.holding.scope
    is_shared = scope.startswith("shared")
    unit = WORD_BITS if is_shared else SECTOR_BITS if scope == "global" else bits
    unit //= math.gcd(unit, bits)
    moving, common, unplain = _terms(context, address, threads, unit)
    if _is_unplain(context, moving):
        return replace(found, unknown=obstacle([expr_of(moving)], context.extents))
    steps = {vector.var: lanes} if vector else {}
    sizes = {var: size or 1 for var, size in threads.items()}
    addresses, sampled = _tried(context, expr_of(moving + common), unit, sizes, steps)
    padding = np.full((len(addresses), -addresses.shape[1] % WARP), _IDLE)
    warps = np.hstack([addresses, padding]).reshape(-1, WARP)
    warps = warps[(warps != _IDLE).any(axis=1)]
    if not len(warps):
        return replace(
            found, unknown="no round that was tried runs it" if sampled else "it never runs"
        )
    found = _with_stride(replace(found, sampled=sampled), warps)
    if not is_shared and scope != "global":
        return found
    if unplain:
        return replace(found, unknown=obstacle([expr_of(unplain)], context.extents))
    starts = np.where(warps == _IDLE, _IDLE, warps * bits)
    found, worst = _on_banks(found, starts) if is_shared else _on_sectors(found, starts)
    return replace(found, starts=tuple(None if n == _IDLE else n for n in starts[worst].tolist()))


def _warp_threads(context: Context) -> dict[ir.Var, int | None]:
    """The thread indices that differ within a warp, the fastest first."""
    found: dict[ir.Var, int | None] = {}
    for var in (INDEX_OF[tag] for tag in THREADS):
        if var in context.extents and math.prod(size or 1 for size in found.values()) % WARP:
            found[var] = context.extents[var]
    return found


def _vector(reference: Reference, address: Amount, on_gpu: bool) -> tuple[Level | None, int]:
    """The loop whose lanes TVM moves at once, and how many. Others are moved one by one."""
    context = reference.context
    loops = (each for each in reversed(context.levels) if each.style == "vectorized")
    loop = next((each for each in loops if each.var in context.extents), None)
    if loop is None or not loop.extent:
        return None, 1
    rest = address - alone(loop.var)
    branches = (expr_of(context.ranges.simplified(test)) for test in reference.branches)
    if any(loop.var in variables_in(each) for each in (expr_of(rest), *context.tests, *branches)):
        return None, 1
    if not on_gpu:
        return loop, loop.extent
    # The code generator loads lane by lane unless it can prove the vector aligned.
    is_split = reference.kind == "read" and common_divisor(rest) % loop.extent
    if is_split or loop.extent.bit_count() > 1:
        return None, 1
    widest = max(_WIDEST_BITS // bits_of(reference.holding.buffer.dtype), 1)
    return loop, min(loop.extent, widest)


def _in_loop(context: Context, address: Amount, loop: Level, lanes: int) -> Request:
    found = Request(lanes=lanes, along=loop)
    moving = _terms(context, address, [loop.var], 1)[0]
    if _is_unplain(context, moving):
        return replace(found, unknown=obstacle([expr_of(moving)], context.extents))
    index = expr_of(moving)
    if (shift := shift_of(index, loop.var)) and shift.period == 1:
        return replace(found, stride=shift.gain)
    is_free = not any(loop.var in variables_in(test) for test in context.tests)
    needed = min(loop.extent or math.inf, shift.period + 1 if shift and is_free else math.inf)
    rounds = int(min(needed, _SAMPLED_ADDRESSES))
    addresses, sampled = _tried(context, index, 1, {loop.var: rounds}, {})
    found = _with_stride(found, addresses)
    return replace(found, sampled=not found.is_irregular and (sampled or rounds < needed))


def _terms(
    context: Context, address: Amount, neighbours: Collection[ir.Var], unit: int
) -> tuple[Amount, Amount, Amount]:
    """The terms that differ between neighbours; those that shift them all by part of a unit; and
    those that may do so, but cannot be evaluated."""
    moving, common, unplain = [], [], []
    for factors, scale in terms_of(address).items():
        if any(may_differ(factor, neighbours) for factor in factors):
            moving.append((factors, scale))
        elif scale % unit and all(is_plain(factor, context.extents) for factor in factors):
            common.append((factors, scale))
        elif scale % unit:
            unplain.append((factors, scale))
    return total(moving), total(common), total(unplain)


def _is_unplain(context: Context, value: Amount) -> bool:
    return not all(is_plain(f, context.extents) for factors in terms_of(value) for f in factors)


def _tried(
    context: Context, index: ir.Expr, unit: int, across: dict[ir.Var, int], steps: dict[ir.Var, int]
) -> tuple[Array, bool]:
    """`index` in a row for each round tried, with a column for each value of those `across`.

    A guard on data or on a symbolic size is taken to hold, which is the worst case.
    """
    tests = [test for test in context.tests if is_plain(test, context.extents)]
    used = variables_in(index).union(*map(variables_in, tests))
    others = [var for var in context.extents if var in used and var not in across]
    counts = [_rounds_needed(context, var, index, unit, tests, steps.get(var, 1)) for var in others]
    sizes = [_LONG if count is None else count for count in counts]
    width = math.prod(across.values())
    sampled = None in counts or math.prod(sizes) * width > max(_MOST_ADDRESSES, width)
    if sampled:
        picks = _sample(sizes, max(_SAMPLED_ADDRESSES // width, 8))
    else:
        picks = list(np.indices(sizes).reshape(len(sizes), math.prod(sizes)))
    columns = np.indices(list(across.values())[::-1]).reshape(len(across), 1, width)[::-1]
    values = Values(
        {var: (pick * steps.get(var, 1))[:, None] for var, pick in zip(others, picks, strict=True)}
        | dict(zip(across, columns, strict=True))
    )
    runs = np.ones((len(picks[0]) if picks else 1, width), bool)
    for test in tests:
        runs &= values.of(test) != 0
    return np.where(runs, cast(Array, values.of(index)), _IDLE), sampled


def _rounds_needed(
    context: Context, var: ir.Var, index: ir.Expr, unit: int, tests: list[ir.Expr], step: int
) -> int | None:
    extent, shift = context.extents[var], shift_of(index, var)
    periods = [shift and shift.until_multiple_of(unit), *(period_of_test(t, var) for t in tests)]
    if all(periods):
        period = math.lcm(step, *filter(None, periods))
        extent = period if extent is None else min(extent, period)
    return None if extent is None else extent // step


def _sample(sizes: Sequence[int], count: int) -> list[Array]:
    """The first round, and others from a fixed seed."""
    generator = np.random.default_rng(0)
    return [np.append(0, generator.integers(max(size, 1), size=count - 1)) for size in sizes]


def _with_stride(found: Request, rows: Array) -> Request:
    steps = np.diff(rows)[(rows[:, 1:] != _IDLE) & (rows[:, :-1] != _IDLE)]
    if steps.size and (steps == steps[0]).all():
        return replace(found, stride=int(steps[0]))
    return replace(found, is_irregular=bool(steps.size))


def _cells(starts: Array, bits: int, unit: int) -> Array:
    """The units of memory that each row touches, sorted, with repeats made idle."""
    offsets = np.unique([*range(0, bits, unit), bits - 1])
    cells = np.where(starts[..., None] == _IDLE, _IDLE, (starts[..., None] + offsets) // unit)
    cells = np.sort(cells.reshape(len(starts), -1))
    cells[:, 1:][cells[:, 1:] == cells[:, :-1]] = _IDLE
    return cells


def _on_sectors(found: Request, starts: Array) -> tuple[Request, int]:
    sectors = (_cells(starts, found.bits, SECTOR_BITS) != _IDLE).sum(axis=1)
    worst = np.flatnonzero(sectors == sectors.max())
    asked = (_cells(starts[worst], 1, 1) != _IDLE).sum(axis=1) * found.bits
    least = min(-(-int(asked.max()) // SECTOR_BITS), int(sectors.max()))
    return replace(found, sectors=int(sectors.max()), least_sectors=least), worst[asked.argmax()]


def served_together(bits: int) -> int:
    """How many threads the banks serve at a time, when each asks for so many bits."""
    return 1 << max(min(BANKS * WORD_BITS // bits, WARP), 1).bit_length() - 1


def _on_banks(found: Request, starts: Array) -> tuple[Request, int]:
    together = served_together(found.bits)
    words = _cells(starts.reshape(-1, together), found.bits, WORD_BITS)
    rows, columns = np.nonzero(words != _IDLE)
    turns = np.bincount(rows * BANKS + words[rows, columns] % BANKS)
    worst = int(turns.argmax()) // BANKS * together // WARP
    return replace(found, conflict_ways=int(turns.max())), worst
