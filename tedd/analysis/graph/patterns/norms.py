"""Layer norm and RMS norm, written out in arithmetic."""

import math
from collections.abc import Iterator, Sequence
from itertools import permutations, product
from typing import NamedTuple

from tedd.analysis.graph import ops
from tedd.analysis.graph.patterns.formulas import Formula, Trial, rows_of, trials
from tedd.analysis.graph.patterns.wiring import GraphWiring, LayerMatch
from tedd.model.graph import Node

# The small rows tell where the epsilon is added.
_SAMPLES = (2.5, -0.4, 1.1, 7.0, *[x * 10**-n for n in (0, 3, 6, 12) for x in (0.3, -1.2, 2, 0.9)])
_TOLERANCE = 1e-6
"""Dividing by n - 1 instead of n must show, also for a large n."""
_ROOTS = ops.named("sqrt rsqrt std power")


class Norm(NamedTuple):
    match: LayerMatch
    gamma: Node | None
    """The operand, which may be a reshaped weight."""
    beta: Node | None


def norms(wiring: GraphWiring) -> Iterator[Norm]:
    for key in wiring.calls(_ROOTS):
        if key.op == "power" and wiring.operands(key)[-1].attrs.get("value") not in (0.5, -0.5):
            continue
        for trial in trials(wiring, key, _SAMPLES):
            for last, formula in trial.onward(key):
                if _is_over_features(trial, last, formula) and (norm := _norm(trial, formula)):
                    yield norm


def _norm(trial: Trial, formula: Formula) -> Norm | None:
    weights = [trial.wiring.nodes[index] for index in sorted(formula.weights)]
    small = sorted(number for number in formula.numbers if 0 < number < 1)
    for op, epsilon in product(("layer_norm", "rms_norm"), (*small, 0.0)):
        plain = _normalized(op == "layer_norm", epsilon)
        for gamma, beta in permutations([*weights, None, None][:2]):
            scales, shifts = _samples(trial, gamma, 1.0), _samples(trial, beta, 0.0)
            # Some models store the scale less one.
            for offset in (0, 1) if gamma else (0,):
                triples = zip(plain, scales, shifts, strict=True)
                if formula.is_close([x * (g + offset) + b for x, g, b in triples], _TOLERANCE):
                    attrs = {"axes": formula.axes, "epsilon": epsilon}
                    attrs |= {"scale_offset": offset} if offset else {}
                    leading = [node for node in (trial.source, gamma, beta) if node]
                    prepared = [n for w in weights for n in trial.wiring.preparation(w)]
                    match = LayerMatch(
                        op, trial.parts(formula), prepared.__contains__, leading, attrs
                    )
                    return Norm(match, gamma, beta)
    return None


def _samples(trial: Trial, weight: Node | None, otherwise: float) -> Sequence[float]:
    formula = trial.formula(weight) if weight else None
    return formula.values if formula else [otherwise] * len(_SAMPLES)


def _normalized(is_centred: bool, epsilon: float) -> list[float]:
    found = []
    for row in rows_of(_SAMPLES):
        centred = [x - is_centred * sum(row) / len(row) for x in row]
        root = math.sqrt(sum(x * x for x in centred) / len(row) + epsilon)
        found += [x / root for x in centred]
    return found


def _is_over_features(trial: Trial, last: Node, formula: Formula) -> bool:
    """Batch, instance and group norm are the same arithmetic, over other axes than the weights'."""
    wiring, rank = trial.wiring, ops.rank_of(trial.source)
    if not formula.axes or formula.is_flat or len(formula.weights) > 2:
        return False
    if rank and rank > 1 and -rank in formula.axes:
        return False
    if formula.weights:
        return all(_spans(trial, wiring.nodes[n], formula.axes) for n in formula.weights)
    after = [last, *wiring.following(last, ops.CASTS | ops.RESHAPES)]
    ungrouped = wiring.before(trial.source, ops.RESHAPES)
    shapes = [ops.shape_of(node) for node in (ungrouped, after[-1], last)]
    regrouped = (
        shapes[0] == shapes[1] != shapes[2] and (shapes[0] or ())[-1:] != (shapes[2] or ())[-1:]
    )
    scaling = [user for user in wiring.users(after[-1]) if user.op == "multiply"]
    factors = [n for user in scaling for n in wiring.operands(user) if wiring.leaf_behind(n)]
    per_channel = any(
        not ops.is_single(n) and (ops.shape_of(n) or ())[-1:] == (1,) for n in factors
    )
    return formula.axes == (-1,) and not regrouped and not per_channel


def _spans(trial: Trial, weight: Node, axes: tuple[int, ...]) -> bool:
    """Whether it has one number for each place along these axes, and is no data."""
    shape, leaf = ops.shape_of(weight) or (), trial.wiring.leaf_behind(weight)
    if leaf is None or (leaf.kind == "input" and ops.rank_of(leaf) == ops.rank_of(trial.source)):
        return False
    return tuple(n - len(shape) for n, size in enumerate(shape) if size != 1) == axes
