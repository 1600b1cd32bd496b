"""What tedd knows about operators, under their Relay and their Relax names."""

import re

from tedd.model.graph import Node
from tedd.model.schedule import Size


def named(text: str) -> frozenset[str]:
    return frozenset(text.split())


TRANSPOSES = named("transpose permute_dims")
RESHAPES = named("reshape dyn.reshape contrib_reverse_reshape expand_dims squeeze")
SPREADS = named("broadcast_to dyn.broadcast_to repeat tile")
QUANTIZING = named("quantize dequantize qnn.quantize qnn.dequantize qnn.requantize")
CASTS = named("cast astype")
WAVES = named("sin cos")
MATMULS = named("matmul nn.matmul nn.batch_matmul qnn.batch_matmul")
DENSE = named("nn.dense qnn.dense nn.linear nn.contrib_dense_pack qnn.contrib_dense_pack")
ATTENTION = named("nn.attention nn.attention_bias")
NORMS = named("nn.batch_norm nn.layer_norm nn.group_norm nn.instance_norm nn.rms_norm")
REDUCTIONS = named("sum mean max min prod all any variance std argmax argmin")
ACTIVATIONS = named(
    """nn.relu nn.relu6 nn.leaky_relu nn.leakyrelu nn.prelu nn.gelu nn.gelu_tanh nn.silu nn.selu
    nn.softplus nn.softmax nn.log_softmax nn.fast_softmax sigmoid tanh clip"""
)
COMMUTATIVE = named(
    """add multiply maximum minimum equal not_equal logical_and logical_or logical_xor
    bitwise_and bitwise_or bitwise_xor"""
)
BROADCASTS = COMMUTATIVE | named(
    """subtract divide power mod floor_divide floor_mod less less_equal greater greater_equal
    left_shift right_shift where ewise_fma qnn.add qnn.subtract qnn.mul"""
)
ELEMENTWISE = (
    CASTS
    | QUANTIZING
    | named(
        """abs acos acosh asin asinh atan atanh bitwise_not ceil copy cos cosh erf exp fast_erf
    fast_exp fast_tanh floor isfinite isinf isnan log log10 log2 logical_not negative round rsqrt
    sign sin sinh sqrt square tan trunc cast_like ones_like zeros_like fixed_point_multiply"""
    )
)
MARKERS = named(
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


def shape_of(node: Node) -> tuple[Size, ...] | None:
    return node.type.shape if node.type else None


def dtype_of(node: Node) -> str:
    return node.type.dtype if node.type else ""


def is_single(node: Node) -> bool:
    """Whether it holds one number."""
    shape = shape_of(node)
    return shape is not None and all(size == 1 for size in shape)


def axes_of(value: object, rank: int | None) -> tuple[int, ...] | None:
    """An attribute's axes, counted from the end; None if that cannot be told."""
    listed = value if isinstance(value, tuple) else (value,)
    axes = [axis for axis in listed if type(axis) is int and (rank or axis < 0)]
    if not axes or len(axes) < len(listed):
        return None
    return tuple(axis - rank if rank and axis >= 0 else axis for axis in axes)
