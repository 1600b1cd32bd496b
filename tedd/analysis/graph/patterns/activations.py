"""GELU, SiLU and softmax, written out in arithmetic."""

import math
from collections.abc import Callable, Iterator

from tedd.analysis.graph import ops
from tedd.analysis.graph.patterns.formulas import sigmoid, trials
from tedd.analysis.graph.patterns.wiring import GraphWiring, LayerMatch
from tedd.model.graph import Node

_SAMPLES = (-6.0, -3.1, -2.2, -1.4, -0.7, -0.2, 0.3, 0.9, 1.6, 2.7, 4.0, 9.0)
_TOLERANCE = 1e-4
"""People cut the constants short. GELU and its approximation by tanh differ by four times this."""
_ERF = ops.named("erf fast_erf")
_EXP = ops.named("exp fast_exp")
_SQUASHING = _EXP | ops.named("tanh fast_tanh sigmoid")


def _gated(gate: Callable[[float], float]) -> list[float]:
    return [x * gate(x) for x in _SAMPLES]


def _tanh_gate(x: float) -> float:
    return sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3))


_FUNCTIONS: tuple[tuple[frozenset[str], str, dict[str, str], list[float]], ...] = (
    (_ERF, "gelu", {}, _gated(lambda x: 0.5 + 0.5 * math.erf(x / math.sqrt(2)))),
    (_SQUASHING, "gelu", {"approximate": "tanh"}, _gated(_tanh_gate)),
    (_SQUASHING, "gelu", {"approximate": "sigmoid"}, _gated(lambda x: sigmoid(1.702 * x))),
    (_SQUASHING, "silu", {}, _gated(sigmoid)),
)


def activations(wiring: GraphWiring) -> Iterator[LayerMatch]:
    for key in wiring.calls(_ERF | _SQUASHING):
        for trial in trials(wiring, key, _SAMPLES):
            for _, formula in trial.onward(key):
                for keys, op, attrs, expected in _FUNCTIONS:
                    plain = key.op in keys and not formula.axes and not formula.weights
                    if plain and formula.is_close(expected, _TOLERANCE):
                        yield LayerMatch(op, trial.parts(formula), attrs=attrs)


def softmaxes(wiring: GraphWiring) -> Iterator[LayerMatch]:
    """exp(x) over its sum, perhaps with the maximum taken off first. `axis` counts from the end."""
    for share in wiring.calls(ops.named("divide")):
        power, *rest = wiring.operands(share)
        if not (
            rest and ops.is_op(power, _EXP) and (axis := _reduced(wiring, rest[0], "sum", power))
        ):
            continue
        core = [power, rest[0], share]
        shifted = wiring.operands(power)[0]
        if ops.is_op(shifted, ops.named("subtract")):
            x, peak = wiring.operands(shifted)[0], wiring.operands(shifted)[-1]
            if _reduced(wiring, peak, "max", x) == axis:
                core = [peak, shifted, *core]
        yield LayerMatch("softmax", core, attrs={"axis": axis})


def _reduced(wiring: GraphWiring, node: Node, op: str, source: Node) -> int | None:
    """The one axis along which `node` is this reduction of `source`."""
    if not ops.is_op(node, frozenset({op})) or wiring.operands(node)[0] is not source:
        return None
    axes = ops.axes_of(node.attrs.get("axis"), ops.rank_of(source))
    plain = node.attrs.get("keepdims") and not node.attrs.get("exclude")
    return axes[0] if plain and axes and len(axes) == 1 else None
