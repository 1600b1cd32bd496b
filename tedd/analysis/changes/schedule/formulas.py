"""Whether a buffer is still computed from the same elements, where a stage's body was rewritten.

A cache or an inlining only adds or removes a buffer in between. So each buffer is worked out at
some of its elements, through all such buffers, down to those that both programs have.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field

from tedd.analysis.changes.schedule.integers import OPERATIONS, UncountableError, values_of
from tedd.base.trampoline import Steps, run
from tedd.ir import grammar as ir
from tedd.ir.walks import descend, inner_first

_SAMPLES = 32
_MOST_STORES = 500
"""That are worked out for one buffer."""

_Column = tuple[int, ...]
"""An integer's value at each of the elements."""
_Formula = _Column | int
"""Any other value goes by a number, which equal formulas share."""


@dataclass(frozen=True)
class _Storing:
    block: ir.Block
    store: ir.Store | None
    """None if the block does more than store."""


@dataclass
class _Side:
    """One of the two programs."""

    writers: dict[ir.Buffer, list[_Storing]]
    common: dict[ir.Buffer, Hashable] = field(default_factory=dict)
    """The buffers that the other has too, each with what both go by."""


def reindexed(old: ir.Function, new: ir.Function, suspects: set[str]) -> Iterator[str]:
    """The blocks of `new` that help to compute a buffer otherwise, with one of `suspects`."""
    was, now = _Side(_writers(old)), _Side(_writers(new))
    for key, (one, other) in enumerate(_counterparts(old, was, new, now)):
        was.common[one] = now.common[other] = key
    numbers: dict[Hashable, int] = {}
    for one, other in zip(was.common, now.common, strict=True):
        if one not in was.writers or other not in now.writers:
            continue
        before, after = _Expansion(was, numbers), _Expansion(now, numbers)
        try:
            elements = tuple(_column(n, extent) for n, extent in enumerate(other.shape))
            formula = run(after.written(other, elements))
            if suspects.isdisjoint(after.blocks) or formula == run(before.written(one, elements)):
                continue
        except UncountableError:
            continue
        # Work that is divided otherwise, as by rfactor or loop_partition, has other formulas.
        if (before.reductions, before.turns) == (after.reductions, after.turns):
            yield from after.blocks


def _writers(program: ir.Function) -> dict[ir.Buffer, list[_Storing]]:
    found = defaultdict(list)
    for block, _ in descend(program.body):
        if not isinstance(block, ir.Block):
            continue
        statements = (*block.init, *block.body)
        stores = [each for each in statements if isinstance(each, ir.Store)]
        if len(stores) == len(statements) and not block.matches:
            for store in stores:
                found[store.buffer].append(_Storing(block, store))
        elif not any(isinstance(each, ir.Block) for each, _ in descend(statements)):
            written = [each.buffer for each, _ in descend(statements) if isinstance(each, ir.Store)]
            for buffer in (*written, *(region.buffer for region in block.writes)):
                found[buffer].append(_Storing(block, None))
    return dict(found)


def _counterparts(
    old: ir.Function, was: _Side, new: ir.Function, now: _Side
) -> Iterator[tuple[ir.Buffer, ir.Buffer]]:
    """By their names, where those tell; and parameters that were renamed by their places."""
    passed = [[p for p in each.parameters if isinstance(p, ir.Buffer)] for each in (old, new)]
    olds, news = _by_name([*passed[0], *was.writers]), _by_name([*passed[1], *now.writers])
    pairs = [(olds[name], news[name]) for name in olds if name in news]
    paired = {each for pair in pairs for each in pair}
    pairs += (pair for pair in zip(*passed, strict=False) if paired.isdisjoint(pair))
    return (pair for pair in pairs if len(pair[0].shape) == len(pair[1].shape))


def _by_name(buffers: list[ir.Buffer]) -> Mapping[str, ir.Buffer]:
    counts = Counter(buffer.name for buffer in set(buffers))
    return {buffer.name: buffer for buffer in buffers if counts[buffer.name] == 1}


def _size(extent: ir.Expr) -> int:
    return max(values_of(extent, {}, 1)[0], 1)


def _column(axis: int, extent: ir.Expr) -> _Column:
    """Positions along an axis: all of a short one, and both ends of a long one."""
    size, rng = _size(extent), random.Random(axis)
    near = range(_SAMPLES // 8)
    positions = [*range(size)] if size <= _SAMPLES else [*near, *(size - 1 - n for n in near)]
    positions += (rng.randrange(size) for _ in range(_SAMPLES - len(positions)))
    rng.shuffle(positions)
    return tuple(positions)


class _Expansion:
    """The formula of one buffer."""

    def __init__(self, side: _Side, numbers: dict[Hashable, int]) -> None:
        self._side, self._numbers = side, numbers
        self._open: dict[ir.Buffer, tuple[_Formula, ...]] = {}
        """The buffers that are being worked out, each at which elements."""
        self._stores = 0
        self.blocks: set[str] = set()
        self.reductions: set[tuple[int, ...]] = set()
        self.turns = 1
        """The most stores that any one buffer takes."""

    def _number(self, *parts: Hashable) -> int:
        return self._numbers.setdefault(parts, len(self._numbers))

    def written(self, buffer: ir.Buffer, elements: tuple[_Formula, ...]) -> Steps[_Formula]:
        self._open[buffer], stored = elements, []
        for writer in self._side.writers[buffer]:
            stored.append((yield self._stored(writer, elements)))
        del self._open[buffer]
        self.turns = max(self.turns, len(stored))
        return stored[0] if len(stored) == 1 else self._number("in turn", *stored)

    def _stored(self, writer: _Storing, elements: tuple[_Formula, ...]) -> Steps[_Formula]:
        self._stores += 1
        store = writer.store
        if store is None or self._stores > _MOST_STORES:
            raise UncountableError
        self.blocks.add(writer.block.name)
        own = {domain.var: domain for domain in writer.block.iterators}
        known: dict[ir.Expr, _Formula] = {}
        for index, element in zip(store.indices, elements, strict=False):
            if index in own and index not in known:
                known[index] = element
            elif not isinstance(index, ir.Int) or element != (index.value,) * _SAMPLES:
                raise UncountableError
        others = [domain for var, domain in own.items() if var not in known]
        others += store.value.axes if isinstance(store.value, ir.Reduce) else ()
        known |= {domain.var: (0,) * _SAMPLES for domain in others}
        long = [domain for domain in others if _size(domain.span.extent) > 1]
        known |= {each.var: _column(-1 - n, each.span.extent) for n, each in enumerate(long)}
        if long and store not in writer.block.init:
            self.reductions.add(tuple(_size(each.span.extent) for each in long))
        for expr in inner_first([store.value]):
            if expr in known:
                continue
            operands = tuple(known[each] for each in expr.operands)
            if isinstance(expr, ir.Load):
                known[expr] = yield self._loaded(expr.buffer, operands)
            else:
                known[expr] = self._computed(expr, operands)
        return known[store.value]

    def _loaded(self, buffer: ir.Buffer, elements: tuple[_Formula, ...]) -> Steps[_Formula]:
        if buffer in self._open:
            return self._number("so far", elements if elements != self._open[buffer] else ())
        if buffer in self._side.common:
            return self._number("load", self._side.common[buffer], elements)
        if buffer not in self._side.writers:
            raise UncountableError
        return (yield from self.written(buffer, elements))

    def _computed(self, expr: ir.Expr, operands: tuple[_Formula, ...]) -> _Formula:
        columns = [each for each in operands if isinstance(each, tuple)]
        match expr:
            case ir.Int() | ir.Var():
                return tuple(values_of(expr, {}, _SAMPLES))
            case ir.Select() | ir.Call("if_then_else") if isinstance(operands[0], tuple):
                if all(operands[0]) or not any(operands[0]):
                    return operands[1 if operands[0][0] else 2]
            case ir.Unary(op) | ir.Binary(op) if op in OPERATIONS and columns == [*operands]:
                is_defined = op not in ("FloorDiv", "FloorMod") or 0 not in columns[1]
                if is_defined and "float" not in expr.dtype:
                    return tuple(map(OPERATIONS[op], *columns))
        what = [getattr(expr, name, None) for name in ("op", "name", "text", "dtype")]
        return self._number(type(expr).__name__, *what, operands)
