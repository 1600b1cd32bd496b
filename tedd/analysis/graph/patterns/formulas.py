"""What a few ops make of one value, found by running them on sample numbers.

There is no end to the ways of writing a GELU or a norm, but all give the same numbers, and a near
miss does not. The samples are rows of `LANES` numbers, and a reduction runs along a row.
"""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from tedd.analysis.graph import ops
from tedd.analysis.graph.patterns.wiring import GraphWiring
from tedd.model.graph import Node

LANES = 4
_DEEPEST = 12
_MOST_NODES = 24


def sigmoid(x: float) -> float:
    return 0.5 + 0.5 * math.tanh(x / 2)


_UNARY: dict[str, Callable[[float], float]] = {
    **dict.fromkeys(("erf", "fast_erf"), math.erf),
    **dict.fromkeys(("tanh", "fast_tanh"), math.tanh),
    **dict.fromkeys(("exp", "fast_exp"), math.exp),
    **dict.fromkeys(ops.CASTS | {"copy", "full", "broadcast_to"}, float),
    "sigmoid": sigmoid,
    "sqrt": math.sqrt,
    "rsqrt": lambda x: 1 / math.sqrt(x),
    "square": lambda x: x * x,
    "negative": operator.neg,
    "abs": abs,
}
_BINARY: dict[str, Callable[[float, float], float]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "power": math.pow,
}
_REDUCING = ops.named("mean sum variance std")
_RUNNABLE = frozenset({*_UNARY, *_BINARY, *_REDUCING, "expand_dims", "reshape"})


@dataclass(frozen=True)
class Formula:
    """One value, in terms of the source."""

    values: Sequence[float]
    parts: frozenset[int] = frozenset()
    """The ops between the source and it."""
    numbers: frozenset[float] = frozenset()
    weights: frozenset[int] = frozenset()
    """The operands that stand for a weight."""
    axes: tuple[int, ...] = ()
    """Those that its reductions run over, counted from the end."""
    is_flat: bool = False
    """It has lost those axes, so it does not line up with the source."""
    is_coarse: bool = False
    """Some of its numbers have only 16 bits."""

    def is_close(self, expected: Sequence[float], tolerance: float) -> bool:
        tolerance = 4e-3 if self.is_coarse else tolerance
        pairs = zip(self.values, expected, strict=True)
        return all(abs(a - b) <= tolerance * max(1.0, abs(b)) for a, b in pairs)


def rows_of(values: Sequence[float]) -> list[Sequence[float]]:
    return [values[n : n + LANES] for n in range(0, len(values), LANES)]


class Trial:
    """The values that follow from one source, given its samples."""

    def __init__(self, wiring: GraphWiring, source: Node, samples: Sequence[float]) -> None:
        self.wiring, self.source, self.samples = wiring, source, samples
        self.known: dict[int, Formula | None] = {source.index: Formula(samples)}

    def onward(self, start: Node) -> list[tuple[Node, Formula]]:
        """`start` and what follows from it, the last first."""
        found: dict[int, tuple[Node, Formula]] = {}
        pending = [start]
        for node in pending:
            if node.index not in found and (formula := self.formula(node)):
                found[node.index] = node, formula
                if len(found) < _MOST_NODES:
                    pending += self.wiring.users(node)
        return [found[index] for index in sorted(found, reverse=True)]

    def parts(self, formula: Formula) -> list[Node]:
        return [self.wiring.nodes[index] for index in sorted(formula.parts)]

    def formula(self, node: Node, depth: int = 0) -> Formula | None:
        if node.index not in self.known and depth < _DEEPEST:
            self.known[node.index] = self._leaf(node) or self._computed(node, depth)
        return self.known.get(node.index)

    def _leaf(self, node: Node) -> Formula | None:
        count = len(self.samples)
        if node.kind == "constant" and isinstance(number := node.attrs.get("value"), int | float):
            is_coarse = ops.dtype_of(node).endswith("float16")
            return Formula([number] * count, numbers=frozenset([number]), is_coarse=is_coarse)
        leaf = self.wiring.leaf_behind(node)
        if leaf is None or leaf is self.source or ops.is_single(leaf):
            return None
        row = [1.7 + math.sin(node.index + 2 * lane) for lane in range(LANES)]
        return Formula(row * (count // LANES), weights=frozenset([node.index]))

    def _computed(self, node: Node, depth: int) -> Formula | None:
        dtype = node.attrs.get("dtype", "float") if node.op in ops.CASTS else ops.dtype_of(node)
        if not ops.is_op(node, _RUNNABLE) or "int" in str(dtype) or dtype == "bool":
            return None
        given = []
        for operand in self.wiring.operands(node):
            if (formula := self.formula(operand, depth + 1)) is None:
                return None
            given.append(formula)
        axes = {formula.axes for formula in given if formula.axes}
        flat = {formula.is_flat for formula in given if not self._is_number(formula)}
        if len(axes) > 1 or len(flat) > 1:
            return None
        joined = Formula(
            given[0].values,
            frozenset([node.index]).union(*[formula.parts for formula in given]),
            frozenset().union(*[formula.numbers for formula in given]),
            frozenset().union(*[formula.weights for formula in given]),
            min(axes, default=()),
            any(flat),
            any(formula.is_coarse for formula in given),
        )
        try:
            return self._applied(node, [formula.values for formula in given], joined)
        except (ArithmeticError, ValueError):  # Such as the root of a negative sample.
            return None

    def _is_number(self, formula: Formula) -> bool:
        return not formula.axes and len(set(formula.values)) == 1

    def _applied(
        self, node: Node, columns: list[Sequence[float]], joined: Formula
    ) -> Formula | None:
        if node.op in _REDUCING:
            return self._reduced(node, columns, joined)
        if node.op in _BINARY and len(columns) == 2:
            return replace(joined, values=list(map(_BINARY[node.op], *columns)))
        if node.op in _UNARY:
            return replace(joined, values=list(map(_UNARY[node.op], columns[0])))
        shape = ops.shape_of(self.source) or ()
        kept = tuple(1 if n - len(shape) in joined.axes else size for n, size in enumerate(shape))
        restores = joined.is_flat and ops.shape_of(node) == kept
        return replace(joined, is_flat=False) if restores else None

    def _reduced(
        self, node: Node, columns: list[Sequence[float]], joined: Formula
    ) -> Formula | None:
        shape = ops.shape_of(self.source) or ()
        axes = tuple(sorted(ops.axes_of(node.attrs.get("axis"), len(shape)) or ()))
        if not axes or joined.axes not in ((), axes) or joined.is_flat:
            return None
        sizes = [size for n, size in enumerate(shape) if n - len(shape) in axes]
        count = math.prod(size if isinstance(size, int) else math.nan for size in sizes or [None])
        if node.attrs.get("exclude") or node.attrs.get("unbiased"):
            return None
        values = []
        for row, *centres in zip(*map(rows_of, columns), strict=True):
            mean = sum(row) / LANES
            # Relay's variance is given the mean.
            spread = sum((x - (centres[0][0] if centres else mean)) ** 2 for x in row) / LANES
            results = {"mean": mean, "variance": spread, "std": spread**0.5}
            values += [results.get(node.op, mean * count)] * LANES
        return replace(joined, values=values, axes=axes, is_flat=not node.attrs.get("keepdims"))


def trials(wiring: GraphWiring, key: Node, samples: Sequence[float]) -> Iterator[Trial]:
    """One for each value from which alone the op `key` follows, the earliest first."""
    sources: dict[int, Node] = {}
    edge = [key]
    for _ in range(_DEEPEST):
        reached = [n for node in edge if ops.is_op(node, _RUNNABLE) for n in wiring.operands(node)]
        fresh = {n.index: n for n in reached if n.index not in sources and not ops.is_single(n)}
        sources |= fresh
        edge = [*fresh.values(), *[n for n in reached if ops.is_single(n)]][:_MOST_NODES]
    for index in sorted(sources):
        # Each of these functions reads its argument twice, perhaps after a cast.
        casts = wiring.following(sources[index], ops.CASTS)
        if len(wiring.users([sources[index], *casts][-1])) > 1:
            trial = Trial(wiring, sources[index], samples)
            if trial.formula(key):
                yield trial
