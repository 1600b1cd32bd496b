"""The storage_align that does best against a bank conflict, found by trying each."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from tedd.analysis.memory.addresses import held_strides
from tedd.analysis.memory.costs import Costs
from tedd.analysis.memory.references import Holding, Reference
from tedd.analysis.memory.requests import BANKS, WORD_BITS, request_of
from tedd.ir.dtypes import bits_of
from tedd.ir.lengths import constant

_FEW_WAYS = 2


class _Padding(NamedTuple):
    axis: int
    factor: int
    offset: int


def so_many_ways(ways: int) -> str:
    return f"{'an' if ways in (8, 11, 18) else 'a'} {ways}-way"


def padding_remedy(costs: Costs, holding: Holding, users: list[Reference], ways: int) -> str:
    """For a buffer whose worst conflict is of so many `ways`."""
    everyone = [each for each in costs.references if each.holding is holding]
    lanes = max(map(_lanes, everyone))
    left, padding = _best(costs, holding, users, lanes, ways)
    told = [f"Pad its rows: {_call(costs, holding, padding, left)}."] if padding else []
    if left > _FEW_WAYS and lanes > 1 and len(users) == len(everyone):
        fewer, padding = _best(costs, holding, list(map(_scalar, users)), 1, left)
        if padding:
            call = _call(costs, holding, padding, fewer)
            told.append(f"If the loops that touch it are not vectorized, {call}.")
    return " ".join(told) or (
        "No storage_align removes it. Give neighbouring threads neighbouring elements: take "
        "threadIdx.x from the inner side of a split of the last axis."
    )


def _best(
    costs: Costs, holding: Holding, users: list[Reference], lanes: int, ways: int
) -> tuple[int, _Padding | None]:
    """The conflict that is left, by a padding that at least halves it."""
    best = None
    for padding in _paddings(holding, lanes):
        alignment = {**holding.alignment, padding.axis: (padding.factor, padding.offset)}
        tried = (request_of(e, costs.address(e, alignment), by_warps=True) for e in users)
        left = max(each.conflict_ways or BANKS for each in tried)
        if left < ways if best else left * 2 <= ways:
            ways, best = left, padding
        if ways == 1:
            break
    return ways, best


def _paddings(holding: Holding, lanes: int) -> Iterator[_Padding]:
    """Those that keep vectors aligned. Shared memory is scarce, so the smaller come first."""
    if not holding.is_own or holding.writer is None:
        return
    banks = max(BANKS * WORD_BITS // bits_of(holding.buffer.dtype), 1)
    unit = max(banks // BANKS, lanes)
    offsets = [unit << n for n in range(BANKS.bit_length()) if unit << n < banks]
    rows = [n for n, size in enumerate((holding.region or ())[:-1]) if constant(size) != 1]
    for axis in reversed(rows):
        others = {n: each for n, each in holding.alignment.items() if n != axis}
        pitch = held_strides(holding, others)[axis]
        divisor = math.gcd(pitch, banks) if isinstance(pitch, int) else banks
        small = [_Padding(axis, max(divisor, 2 * offset), offset) for offset in offsets]
        yield from dict.fromkeys([*small, *(_Padding(axis, banks, each) for each in offsets)])


def _call(costs: Costs, holding: Holding, padding: _Padding, left: int) -> str:
    axis, factor, offset = padding
    writer = costs.schedule.stages[holding.writer or 0]
    if costs.schedule.dialect == "te":
        call = f"storage_align({writer.itervars[axis].name}, {factor}, {offset}) on the stage"
    else:
        index = [tensor.name for tensor in writer.outputs].index(holding.buffer.name)
        numbers = f"{index}, axis={axis}, factor={factor}, offset={offset}"
        call = f"storage_align(block, {numbers}) on the block"
    effect = "removes it" if left == 1 else f"leaves {so_many_ways(left)} conflict"
    return f"{call} {writer.name} {effect}"


def _scalar(reference: Reference) -> Reference:
    levels = tuple(replace(level, style="range") for level in reference.context.levels)
    return replace(reference, context=replace(reference.context, levels=levels))


def _lanes(reference: Reference) -> int:
    """An intrinsic, such as one of wmma, may move 16 bytes at once."""
    if reference.context.unknown:
        return max(128 // bits_of(reference.holding.buffer.dtype), 1)
    vectors = (level.extent for level in reference.context.levels if level.style == "vectorized")
    return max((lanes for lanes in vectors if lanes), default=1)
