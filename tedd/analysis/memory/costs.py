"""What each reference of one kernel costs, roughly, so that only what matters gets a note."""

import math
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

from tedd.analysis.checks.code import substituted
from tedd.analysis.memory.addresses import Alignment, address_of, expr_of, step_of, variables_in
from tedd.analysis.memory.figures import Traffic
from tedd.analysis.memory.references import Level, Reference
from tedd.analysis.memory.requests import BANKS, SECTOR_BITS, WORD_BITS, Request, request_of
from tedd.analysis.memory.tiles import executions
from tedd.analysis.wording import listed
from tedd.base.phrases import some
from tedd.ir import grammar as ir
from tedd.ir.dtypes import bits_of
from tedd.ir.sums import Amount, common_divisor, terms_of, total
from tedd.model.device import WARP
from tedd.model.finding import Finding
from tedd.model.schedule import itervar_id, stage_id

SOME_SIZE = 1024
"""What a symbolic size is taken to be. A note that rests on it says so."""

_SHARED_IS_CHEAPER = 8
"""Roughly the bandwidth of a GPU's shared memory over that of its global memory."""
_LEAST_SHARE = 0.15
_LEAST_BYTES = 2**13
_SPARSE = 3


class Note(NamedTuple):
    wasted: float
    """Bytes."""
    finding: Finding


class Costs:
    def __init__(self, traffic: Traffic, references: list[Reference]) -> None:
        self.traffic, self.schedule = traffic, traffic.schedule
        self.on_gpu = traffic.by_warps(references[0])
        self.references = references
        self.known = [each for each in references if traffic.obstacle(each) is None]
        """Those that have an address."""
        self._addresses: dict[Reference, Amount] = {}
        self._requests: dict[Reference, Request] = {}

    def address(self, reference: Reference, alignment: Alignment | None = None) -> Amount:
        if alignment is None and reference in self._addresses:
            return self._addresses[reference]
        found = sized(reference, address_of(reference, alignment))
        return found if alignment else self._addresses.setdefault(reference, found)

    def request(self, reference: Reference) -> Request:
        if reference not in self._requests:
            found = self.traffic.request(reference)
            if found.unknown:
                found = request_of(reference, self.address(reference), by_warps=self.on_gpu)
            self._requests[reference] = found
        return self._requests[reference]

    def step(self, reference: Reference, loop: Level) -> int | None:
        """In elements, and never negative."""
        found = step_of(self.address(reference), reference.context, loop.var)
        return found and abs(found)

    def suits(self, loop: Level, references: Iterable[Reference]) -> bool:
        """Whether along `loop` some go to the neighbouring element, and the others stay."""
        return {self.step(each, loop) for each in references} - {0} == {1}

    def spacing(self, reference: Reference) -> int:
        """The elements that its index itself puts between any two that it touches."""
        indices = (self.address(reference), *reference.simplified[-1:])
        moving = (total(term for term in terms_of(each).items() if term[0]) for each in indices)
        return max(1, *map(common_divisor, moving))

    def sparse_remedy(self, reference: Reference) -> str | None:
        """Where a stage leaves out most of a buffer, which no order of its loops can mend."""
        stage, holding = reference.context.stage, reference.holding
        users = [e for e in self.known if e.holding is holding and e.context.stage == stage]
        spacing, used = math.gcd(*map(self.spacing, users)), len(set(map(self.address, users)))
        if spacing < _SPARSE * used:
            return None
        name = holding.buffer.name
        return (
            f"It uses no more than {used} in {spacing:,} elements of {name}, so no order of loops "
            f"or threads mends that. Lay {name} out so that those are neighbours."
        )

    def reduces(self, loop: Level) -> bool:
        return loop.path is not None and self.schedule.itervar(loop.path).reduces

    def assumed(self, reference: Reference) -> str:
        """Such as " (with n at 1024)", if the figures rest on that."""
        if not self.traffic.request(reference).unknown:
            return ""
        names = sorted({var.name for var in _symbols(reference, address_of(reference))})
        return f" (with {listed(names)} at {SOME_SIZE})" if names else ""

    def count(self, reference: Reference) -> int:
        return executions(reference.context, {}, SOME_SIZE) or 0

    def moved(self, reference: Reference) -> float:
        """The bytes that go through the memory system for it, wanted or not."""
        scope, count = reference.holding.scope, self.count(reference)
        plain = count * size_in_bytes(reference)
        if not self.on_gpu:
            return plain
        if scope != "global" and not scope.startswith("shared"):
            return 0
        if reference not in self.known:
            return plain / WARP
        request = self.request(reference)
        requests = count / WARP / request.lanes
        if request.sectors:
            return requests * request.sectors * SECTOR_BITS / 8
        if request.conflict_ways:
            turns = request.conflict_ways * max(request.bits * WARP / (BANKS * WORD_BITS), 1)
            return requests * turns * BANKS * WORD_BITS / 8 / _SHARED_IS_CHEAPER
        return plain

    @cached_property
    def _total(self) -> float:
        return sum(map(self.moved, self.references))

    def matters(self, wasted: float) -> bool:
        return wasted >= _LEAST_BYTES and wasted >= self._total * _LEAST_SHARE

    def stage_name(self, reference: Reference) -> str:
        return self.schedule.stages[reference.context.stage].name

    def note(
        self,
        wasted: float,
        code: str,
        at: Reference,
        loop: Level | None,
        summary: str,
        message: str,
    ) -> Note:
        ids = (stage_id(at.context.stage), *([itervar_id(loop.path)] if loop and loop.path else []))
        return Note(wasted, Finding("note", code, message, ids, self.schedule.function, summary))


def sized(reference: Reference, address: Amount) -> Amount:
    """With each symbolic size at `SOME_SIZE`."""
    if not (symbols := _symbols(reference, address)):
        return address
    assumed: dict[ir.Expr, ir.Expr] = dict.fromkeys(symbols, ir.Int(SOME_SIZE, "int32"))
    return reference.context.ranges.simplified(substituted(expr_of(address), assumed))


def _symbols(reference: Reference, address: Amount) -> list[ir.Var]:
    found = variables_in(expr_of(address)).difference(reference.context.extents)
    return [var for var in found if var.name != "?"]


def size_in_bytes(reference: Reference) -> float:
    return bits_of(reference.holding.buffer.dtype) / 8


def by_stage(wastes: Mapping[Reference, float]) -> Iterable[tuple[float, list[Reference]]]:
    """What each stage wastes, and its references that do, the worst first."""
    found: dict[int, list[Reference]] = {}
    for each in sorted(wastes, key=lambda each: -wastes[each]):
        found.setdefault(each.context.stage, []).append(each)
    return [(sum(map(wastes.__getitem__, group)), group) for group in found.values()]


def likewise(group: list[Reference]) -> str:
    """A sentence on the references after the first, if they are written differently."""
    others = [text for text in dict.fromkeys(each.text for each in group) if text != group[0].text]
    if not others:
        return ""
    return f" The like holds for {some(others, 3)}."
