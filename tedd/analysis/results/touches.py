"""The loads and stores of one statement, with the conditions under which each happens."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, cast

import numpy as np

from tedd.analysis.checks.code import negated
from tedd.analysis.results.actions import Accessor, Action, Dimension, Holder, Intent, Script
from tedd.analysis.results.intrinsics import FRAGMENT_SCOPES, GATHERING, pointer_of
from tedd.analysis.results.scalars import in_lane, lanes_of, scalar_bits
from tedd.ir import grammar as ir
from tedd.ir.lengths import as_expr, combined, constant
from tedd.ir.ranges import Ranges
from tedd.ir.sums import amount
from tedd.ir.values import Values
from tedd.ir.walks import READS_MARK, WRITES_MARK, conjuncts, variables, walk

_Role = Literal["", "an address", "a branch"]
_MOST_ROUNDS = 100_000
_HARMLESS = ("prefetch", "assume", "type_annotation")
_ACROSS_LANES = ("shuffle", "call_llvm_", "call_extern", "call_pure_extern", "vector")
"""How calls begin whose result may have any lane of their operands in any other."""


@dataclass(frozen=True)
class Whereabouts:
    """Where a statement stands."""

    dimensions: tuple[Dimension, ...] = ()
    conditions: tuple[ir.Expr, ...] = ()
    is_certain: bool = True
    marks: tuple[ir.Attr, ...] = ()
    unrolls: bool = False
    """TVM is told to unroll the loops here that are short enough."""
    term: tuple[ir.Expr, ...] = ()

    def knows(self, expr: ir.Expr) -> bool:
        """Whether `expr` follows from the dimensions, with no data."""
        return Values({each.var: 0 for each in self.dimensions}).of(expr) is not None

    def greatest(self, expr: ir.Expr) -> float:
        """No round here gives it more. Infinite if that is not known."""
        counts = {each.var: each.count for each in self.dimensions}
        own = {var: counts[var] for var in variables(expr) if var in counts}
        if self.knows(expr) and math.prod(own.values()) <= _MOST_ROUNDS:
            rounds = np.ix_(*map(np.arange, own.values()))
            return float(np.max(Values(dict(zip(own, rounds, strict=True))).of(expr)))
        return Ranges({var: (0, count - 1) for var, count in own.items()}).bounds(amount(expr))[1]

    def under(self, test: ir.Expr) -> "Whereabouts":
        tests = list(conjuncts(test))
        known = tuple(filter(self.knows, tests))
        is_certain = self.is_certain and len(known) == len(tests)
        return replace(self, conditions=self.conditions + known, is_certain=is_certain)

    def inside(self, *dimensions: Dimension) -> "Whereabouts":
        return replace(self, dimensions=self.dimensions + dimensions)


class Recorder:
    """Adds the actions of statements to a script. Their expressions are resolved already."""

    def __init__(self, script: Script, memories: Mapping[ir.Var, Holder]) -> None:
        self._script, self._memories = script, memories
        self._apart: dict[tuple[Holder, int], Holder] = {}

    def store(self, place: Whereabouts, cell: ir.Load, value: ir.Expr) -> None:
        """The place's marks are for it."""
        marks = [mark.value for mark in place.marks]
        place, lane = _with_lanes(place, lanes_of(*cell.indices, *marks))
        if cell.mask is not None:
            place = place.under(in_lane(cell.mask, lane))
        value, reads = self._reads(place, lane, value, "")
        for index in cell.indices:
            reads += self._reads(place, lane, index, "an address")[1]
        write = self._touch(place, lane, cell, WRITES_MARK)
        _pair_marks(reads)
        _pair_marks([write] if write else [])
        if write and not place.is_certain:
            write.memory.doubt = "data decides what is written to it"
        if write and isinstance(ramp := cell.indices[0], ir.Ramp) and constant(ramp.stride) == 1:
            write.vector = lanes_of(ramp)
        action = Action(place.dimensions, place.conditions, reads, write, value, term=place.term)
        self._script.actions.append(action)

    def evaluation(self, place: Whereabouts, expr: ir.Expr, role: _Role = "") -> None:
        """Of something whose value goes into no cell that is followed."""
        lanes = lanes_of(*expr.indices) if isinstance(expr, ir.Load) else lanes_of(expr)
        place, lane = _with_lanes(replace(place, marks=()), lanes)
        if reads := self._reads(place, lane, expr, role)[1]:
            self._script.actions.append(Action(place.dimensions, place.conditions, reads))

    def _reads(
        self, start: Whereabouts, lane: ir.Expr, root: ir.Expr, role: _Role
    ) -> tuple[ir.Expr, list[Accessor]]:
        """One lane of `root`, and the loads that go into it."""
        found = []
        lanes = start.dimensions[-1].count if isinstance(lane, ir.Var) else 1
        for load, place, use, is_apart in self._loads(start, lane, root, role, lanes):
            if is_apart:
                outer = tuple(each for each in place.dimensions if each.spread != "lane")
                apart = replace(place, dimensions=outer, conditions=())
                for test in place.conditions:
                    apart = apart.under(test)
                self.evaluation(apart, load, use)
            elif touch := self._touch(place, lane, load, READS_MARK):
                touch.conditions = place.conditions[len(start.conditions) :]
                touch.load, touch.decides = _as_load(in_lane(load, lane)), use
                found.append(touch)
        return in_lane(root, lane), found

    def _loads(
        self, start: Whereabouts, lane: ir.Expr, root: ir.Expr, role: _Role, lanes: int
    ) -> Iterator[tuple[ir.Load, Whereabouts, _Role, bool]]:
        """Each with whether its lanes are not those of the statement."""
        pending, seen = [(root, start, role, False)], set()
        while pending:
            if (item := pending.pop()) in seen:
                continue
            seen.add(item)
            expr, place, role, is_mixed = item
            parts = [(part, place) for part in expr.operands]
            match expr:
                case ir.Load(_, indices, _, mask):
                    count = lanes_of(*indices)
                    is_apart = count > 1 and (is_mixed or count != lanes)
                    where = place.under(in_lane(mask, lane)) if mask and not is_apart else place
                    yield expr, where, role, is_apart
                    parts, role = [] if is_apart else parts, "an address"
                case ir.Select(test, a, b) | ir.Call("if_then_else", [test, a, b]):
                    own = in_lane(test, lane)
                    parts = [(test, place), (a, place.under(own)), (b, place.under(negated(own)))]
                case ir.Binary("And" | "Or" as op, a, b):
                    own = in_lane(a, lane)
                    parts = [(a, place), (b, place.under(own if op == "And" else negated(own)))]
                case ir.Call(name, args) if name in _HARMLESS:
                    parts = []
                case ir.Call(name, args):
                    parts = [(arg, place) for arg in args if not self._is_handed(arg, expr)]
                    is_mixed = is_mixed or name.startswith(_ACROSS_LANES)
                case _ if self._is_handed(expr, None):
                    parts = []
            pending += [(part, where, role, is_mixed) for part, where in reversed(parts)]

    def _is_handed(self, expr: ir.Expr, call: ir.Call | None) -> bool:
        """Whether it is a pointer. If so, anything may be done to its memory."""
        match expr:
            case ir.Call("tvm_access_ptr", [_, start, *_]):
                pointer = pointer_of(start)
            case ir.Call("address_of", [ir.Load(buffer)]) | ir.Region(buffer):
                pointer = buffer.data
            case ir.Call("tvm_stack_make_array", [start, *_]):
                pointer = pointer_of(start)
            case _:
                pointer = pointer_of(expr)
        if pointer is None or pointer not in self._memories:
            return False
        texts = (arg.value for arg in (call.args[:1] if call else ()) if isinstance(arg, ir.Text))
        taker = next(texts, call.name) if call else "a pointer"
        self._memories[pointer].doubt = f"it is handed to {taker}, which is not modelled"
        return True

    def _touch(self, place: Whereabouts, lane: ir.Expr, cell: ir.Load, key: str) -> Accessor | None:
        buffer = cell.buffer
        memory = self._memories.get(buffer.data)
        if memory is None:
            self._script.doubts[f"{buffer.name} (where its memory is is not known)"] = None
            return None
        if buffer.dtype and memory.scope.startswith(FRAGMENT_SCOPES):
            memory.doubt = "it is a fragment, and not all its stages are tensorized"
        marks = [mark for mark in place.marks if mark.key == key]
        if buffer.dtype and not memory.is_ours and scalar_bits(buffer.dtype) != memory.bits:
            if memory.is_argument or not marks:
                memory.doubt = "it is also viewed with another dtype"
                return None
            memory = self._reused(memory, scalar_bits(buffer.dtype))
        index = in_lane(cell.indices[0], lane)
        if not place.knows(index):
            known = {each.var for each in place.dimensions}
            is_data = any(isinstance(e, ir.Load | ir.Var) and e not in known for e in walk(index))
            why = "data decides where" if is_data else "tedd cannot work out where"
            if key == WRITES_MARK:
                memory.doubt = f"{why} it is written"
            else:
                self._script.doubts[f"reads of {memory.name} ({why})"] = None
            return None
        owners = _owners(memory, place.dimensions)
        if memory.owners not in (None, owners):
            memory.doubt = "it outlives the kernel that holds it"
        memory.owners = owners
        own = [
            Intent(cast(ir.Text, each.subject).value, in_lane(each.value, lane)) for each in marks
        ]
        if key == WRITES_MARK and not memory.is_ours:
            memory.tenants |= {mark.buffer for mark in own}
        own = [mark for mark in own if mark.buffer in (memory.name, *memory.tenants)]
        is_known = not memory.is_argument and all(place.knows(mark.element) for mark in own)
        found = tuple(dict.fromkeys(own)) if is_known else ()
        return Accessor(memory, index, marks=found, is_certain=place.is_certain)

    def _reused(self, memory: Holder, bits: int) -> Holder:
        """A buffer that takes over the storage of one of another dtype is followed apart."""
        if (memory, bits) not in self._apart:
            size = memory.size and memory.size * memory.bits // bits
            self._apart[memory, bits] = replace(memory, bits=bits, size=size, tenants=set())
            self._script.memories.append(self._apart[memory, bits])
        return self._apart[memory, bits]


def flat_index(indices: Sequence[ir.Expr], pitches: Sequence[ir.Expr], first: ir.Expr) -> ir.Expr:
    """A vector stays a ramp, so that it is known to be of neighbours."""
    *outer, last = [as_expr(combined("Mul", i, p)) for i, p in zip(indices, pitches, strict=True)]
    for term in outer:
        first = as_expr(combined("Add", first, term))
    if isinstance(last, ir.Ramp):
        return replace(last, base=as_expr(combined("Add", first, last.base)))
    return as_expr(combined("Add", last, first))


def _as_load(expr: ir.Expr) -> ir.Load | None:
    return expr if isinstance(expr, ir.Load) else None


def _pair_marks(reads: Sequence[Accessor]) -> None:
    """Loads stand in the order of their marks, unless lowering has merged or dropped some."""
    for read in reads:
        indices = list(dict.fromkeys(each.index for each in reads if each.memory is read.memory))
        if len(indices) == len(read.marks):
            read.mark = read.marks[indices.index(read.index)]


def _with_lanes(place: Whereabouts, count: int) -> tuple[Whereabouts, ir.Expr]:
    if count == 1:
        return place, as_expr(0)
    var = ir.Var("lane", "int32", -2)
    return place.inside(Dimension("lane", "lane", count, var, var)), var


def _owners(memory: Holder, dimensions: Sequence[Dimension]) -> tuple[Dimension, ...]:
    """TVM moves an allocation out of serial loops, so only what runs at once has its own copy."""
    if memory.around is None:
        return ()
    scope = memory.scope
    is_in_kernel = any(each.spread in ("block", "thread") for each in memory.around)
    if scope.startswith(("shared", GATHERING, *FRAGMENT_SCOPES)):
        spreads: tuple[str, ...] = ("block",)
    else:
        spreads = ("block", "thread") if is_in_kernel or scope.startswith("local") else ()
    parallel = (each for each in memory.around if each.spread == "parallel")
    return *parallel, *(each for each in dimensions if each.spread in spreads)
