"""What tedd knows about operators, under their Relay and their Relax names."""

import re

from tedd.model.graph import Node


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


TRANSPOSES = _names("transpose permute_dims")
RESHAPES = _names("reshape expand_dims squeeze")
CASTS = _names("cast astype")
MATMULS = _names("matmul nn.matmul nn.batch_matmul qnn.batch_matmul")
DENSE = _names("nn.dense qnn.dense nn.linear nn.contrib_dense_pack qnn.contrib_dense_pack")
ATTENTION = _names("nn.attention nn.attention_bias")
NORMS = _names("nn.batch_norm nn.layer_norm nn.group_norm nn.instance_norm nn.rms_norm")
REDUCTIONS = _names("sum mean max min prod all any variance std argmax argmin")
ACTIVATIONS = _names(
    """nn.relu nn.relu6 nn.leaky_relu nn.leakyrelu nn.prelu nn.gelu nn.gelu_tanh nn.silu nn.selu
    nn.softplus nn.softmax nn.log_softmax nn.fast_softmax sigmoid tanh clip"""
)
COMMUTATIVE = _names(
    """add multiply maximum minimum equal not_equal logical_and logical_or logical_xor
    bitwise_and bitwise_or bitwise_xor"""
)
BROADCASTS = COMMUTATIVE | _names(
    """subtract divide power mod floor_divide floor_mod less less_equal greater greater_equal
    left_shift right_shift where ewise_fma qnn.add qnn.subtract qnn.mul"""
)
ELEMENTWISE = CASTS | _names(
    """abs acos acosh asin asinh atan atanh bitwise_not ceil copy cos cosh erf exp fast_erf
    fast_exp fast_tanh floor isfinite isinf isnan log log10 log2 logical_not negative round rsqrt
    sign sin sinh sqrt square tan trunc cast_like ones_like zeros_like fixed_point_multiply
    quantize dequantize qnn.quantize qnn.dequantize qnn.requantize"""
)
MARKERS = _names(
    """on_device device_copy to_vdevice hint_on_device annotation.stop_fusion annotation.cast_hint
    annotation.compiler_begin annotation.compiler_end builtin.stop_lift_params match_cast"""
)
"""They pass their operand on unchanged."""

_CONVOLUTION = re.compile(
    r"q?nn\.(contrib_)?(depthwise_)?conv[123]d(?!.*_weight_transform$)(?!_backward)"
)


def is_convolution(node: Node) -> bool:
    return node.kind == "op" and "conv" in node.op and bool(_CONVOLUTION.match(node.op))


def is_op(node: Node, names: frozenset[str]) -> bool:
    """A composite may have any name, so the kind counts too."""
    return node.op in names and node.kind in ("op", "builtin") and bool(node.inputs)


def rank_of(node: Node) -> int | None:
    return None if node.type is None or node.type.shape is None else len(node.type.shape)
