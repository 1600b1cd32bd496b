"""The calls of TVMScript that give a value, such as `T.exp(x)`. Most do not say their dtype."""

import math
import re
import typing

from tedd.ir import grammar as ir
from tedd.ir.dtypes import bits_of, is_integer
from tedd.ir.lengths import dtype_of
from tedd.readers.script import arithmetic
from tedd.readers.script.arithmetic import expression, matched, operation, split_lanes
from tedd.readers.script.values import (
    NONE,
    Arguments,
    Meaning,
    Scalar,
    Sliced,
    Typed,
    as_dtype,
    as_text,
    as_tuple,
    expect,
    number,
    record,
    setting,
)

DTYPE = re.compile(r"(?:u?int\d{1,3}|b?float\d{1,3}(?:_e\dm\d\w*?)?|bool|boolean|void)(?:x\w+)?")
OF_ANY_DTYPE = ("tvm_call_packed", "tvm_call_packed_lowered", "undef", "address_of")
"""Where one of these is assigned, it has the dtype of its place."""

_NODES: dict[str, ir.BinaryOp] = {op: op for op in typing.get_args(ir.BinaryOp)}
_NODES |= {"truncmod": "Mod", "truncdiv": "Div", "div": "Div"}
_OPERATORS = {
    "min": "Min",
    "max": "Max",
    "floordiv": "FloorDiv",
    "floormod": "FloorMod",
    "indexdiv": "FloorDiv",
    "indexmod": "FloorMod",
    "bitwise_and": "BitwiseAnd",
    "bitwise_or": "BitwiseOr",
    "bitwise_xor": "BitwiseXor",
    "shift_left": "LShift",
    "shift_right": "RShift",
}
_DTYPE_FIRST = {
    *("call_extern", "call_pure_extern", "call_llvm_intrin", "call_llvm_pure_intrin"),
    *("reinterpret", "type_annotation", "vectorlow", "vectorhigh", "vectorcombine", "dp4a"),
    *("get_active_lane_mask", "masked_load", "mma_store", "mma_fill", "ptx_mma", "ptx_mma_sp"),
    *("ptx_ldmatrix", "ptx_cp_async", "ptx_cp_async_bulk", "s_tir.cp_async_raw"),
}
_LIKE_FIRST = {
    *("exp", "exp2", "exp10", "erf", "tanh", "sigmoid", "log", "log2", "log10", "log1p"),
    *("tan", "cos", "cosh", "acos", "acosh", "sin", "sinh", "asin", "asinh", "atan", "atanh"),
    *("atan2", "sqrt", "rsqrt", "floor", "ceil", "trunc", "round", "nearbyint", "fabs"),
    *("fmod", "fma", "pow", "hypot", "copysign", "ldexp", "nextafter", "popcount", "likely"),
    *("assume", "ignore_loop_partition", "tvm_thread_invariant", "cuda.warp_reduce"),
    *("cuda.cta_reduce",),
}
_DTYPES = {
    name: dtype
    for dtype, names in {
        "bool": "isnan isinf isfinite isnullptr",
        "handle": "address_of tvm_access_ptr tvm_stack_alloca tvm_stack_make_shape tvm_tuple "
        "tvm_stack_make_array TVMBackendAllocWorkspace handle_add_byte_offset anylist_getitem "
        "lookup_param tvm_static_handle",
        "int32": "tvm_call_packed tvm_call_cpacked tvm_call_packed_lowered tvm_struct_set clz "
        "tvm_call_cpacked_lowered vscale undef q_multiply_shift q_multiply_shift_per_axis "
        "TVMBackendFreeWorkspace tvm_throw_last_error tvm_context_id tvm_storage_sync",
        "uint32": "tvm_warp_activemask",
    }.items()
    for name in names.split()
}
_RENAMED = {"cuda.mma_store": "mma_store", "cuda.mma_fill": "mma_fill", "power": "pow"}
_RENAMED |= {
    name: f"tvm_{name}"
    for name in ("call_packed", "call_cpacked", "call_packed_lowered", "call_cpacked_lowered")
}
_LARGEST = {"float16": 65504.0, "float32": 3.4028234663852886e38, "float64": 1.7976931348623157e308}
_LARGEST["bfloat16"] = 3.3895313892515355e38


def called(name: str, given: Arguments) -> Meaning:
    """`name` is what follows the namespace. One that we do not know is a call like any other."""
    if DTYPE.fullmatch(name):
        return _converted(given.get(0), as_dtype(name))
    if name in _NODES:
        return arithmetic.binary(_NODES[name], given.need(0, "a"), given.need(1, "b"))
    if name in _OPERATORS:
        return operation(_OPERATORS[name], *matched(given.need(0, "a"), given.need(1, "b")))
    if name.startswith("cuda."):  # Text has `cuda.a.b` for what TVM calls "cuda.a_b".
        name = "cuda." + name.removeprefix("cuda.").replace(".", "_")
    found = _node(name, given)
    return _intrinsic(_RENAMED.get(name, name), given) if found is None else found


def _converted(value: Meaning, dtype: str) -> Meaning:
    if value is None:
        return Typed(dtype)
    if value in ("inf", "-inf", "nan"):
        value = float(as_text(value))
    if isinstance(value, int | float):
        value = number(value, split_lanes(dtype)[0])
    return arithmetic.cast(dtype, expression(value))


def _node(name: str, given: Arguments) -> Meaning:
    def operand(position: int, *names: str) -> ir.Expr:
        return expression(given.need(position, *names))

    match name:
        case "handle" | "ptr":
            return Typed("handle", as_text(given.get(1, "storage_scope") or ""))
        case "TensorMap":
            return Typed("handle")
        case "var":
            return Typed(as_dtype(given.need(0, "dtype")))
        case "Cast":
            return ir.Unary("Cast", operand(1, "value"), as_dtype(given.need(0, "dtype")))
        case "cast":
            return arithmetic.cast(as_dtype(given.need(1, "dtype")), operand(0, "value"))
        case "IntImm" | "FloatImm":
            return _converted(given.need(1, "value"), as_dtype(given.need(0, "dtype")))
        case "const":
            return expression(given.need(0, "value"), as_dtype(given.get(1, "dtype") or "int32"))
        case "StringImm" | "meta_var" | "iter_var":
            return given.need(0, "value", "v")
        case "Not" | "bitwise_not":
            return ir.Unary(
                "Not" if name == "Not" else "BitwiseNot", operand(0), dtype_of(operand(0))
            )
        case "Select" | "if_then_else":
            return chosen(name, operand(0, "condition", "cond"), given.need(1), given.need(2))
        case "Ramp" | "ramp":
            base, stride = matched(given.need(0, "base"), given.need(1, "stride"))
            lanes = operand(2, "lanes")
            return ir.Ramp(base, stride, lanes, dtype_of(base) + arithmetic.lanes_of(lanes))
        case "Broadcast" | "broadcast":
            return arithmetic.broadcast(operand(0, "value"), operand(1, "lanes"))
        case "Shuffle":
            vectors, picks = ([*map(expression, as_tuple(given.need(n)))] for n in (0, 1))
            scalar = split_lanes(dtype_of(vectors[0]))[0] if vectors else ""
            return ir.Call(
                "shuffle", (*vectors, *picks), scalar + f"x{len(picks)}" * (len(picks) > 1)
            )
        case "Let":
            found = operand(0, "expr")
            for var, value in expect(given.need(1, "where"), dict, "a dict").items():
                found = ir.Call("let", (expression(var), expression(value), found), dtype_of(found))
            return found
        case "ceildiv":
            padded = operation("Sub", operation("Add", operand(0), given.need(1)), 1)
            return operation("FloorDiv", padded, given.need(1))
        case "abs" if is_integer(dtype_of(x := operand(0))):
            return chosen("Select", arithmetic.binary("GE", x, 0), x, arithmetic.negated(x))
        case "abs":
            return _intrinsic("fabs", given)
        case "min_value" | "max_value" | "infinity":
            return _extreme(name, as_dtype(given.need(0, "dtype")))
        case "Range":
            return slice(given.need(0), given.need(1))
        case "target":
            return _target(given.need(0), given.get(1, "host"))
        case "Call" | "call_intrin":
            return _spelled_out(name, given)
    return None


def chosen(name: str, condition: ir.Expr, then: Meaning, otherwise: Meaning) -> ir.Expr:
    a, b = matched(then, otherwise)
    if name == "Select":
        return ir.Select(condition, a, b, dtype_of(a))
    return ir.Call(name, (condition, a, b), dtype_of(a) or dtype_of(b))


def _extreme(name: str, dtype: str) -> Meaning:
    if name == "infinity":
        return number(math.inf, dtype)
    if dtype in _LARGEST:
        return number(_LARGEST[dtype] * (1 if name == "max_value" else -1), dtype)
    if not is_integer(dtype) or bits_of(dtype) not in range(1, 65):
        return ir.Call(name, (), dtype)
    lowest = 0 if dtype.startswith("u") else -(2 ** (bits_of(dtype) - 1))
    return ir.Int(lowest if name == "min_value" else lowest + 2 ** bits_of(dtype) - 1, dtype)


def _target(config: Meaning, host: Meaning) -> ir.Expr:
    if isinstance(config, ir.Opaque):
        return config
    if isinstance(config, str):
        kind, *options = config.split() or [""]
        pairs = (option.lstrip("-").partition("=") for option in options)
        config = {"kind": kind, **{key: value for key, _, value in pairs}}
    attrs = dict(expect(config, dict, "a target"))
    kind, host = as_text(attrs.pop("kind", "")), attrs.pop("host", host)
    tag, keys = attrs.pop("tag", ""), attrs.pop("keys", ())
    host = host and _target(host, None)
    return record("Target", {"tag": tag, "keys": keys, "attrs": attrs, "host": host}, kind)


def _spelled_out(name: str, given: Arguments) -> ir.Expr:
    """A call that has its op's name as a string."""
    if name == "call_intrin":
        dtype, op, listed = given.need(0), given.need(1), given.listed[2:]
    else:
        dtype, op, listed = (
            given.get(None, "ret_ty", "dtype"),
            given.need(0),
            as_tuple(given.get(1)),
        )
    attributes = given.get(None, "attrs")
    return ir.Call(
        re.sub(r"^tirx?\.", "", as_text(op)),
        tuple(map(argument, listed)),
        as_dtype(dtype or ""),
        isinstance(op, ir.Text),
        None if attributes is None else setting(attributes, "int"),
    )


def argument(value: Meaning) -> ir.Expr:
    """What an intrinsic is passed, which may be more than an expression."""
    match value:
        case None:
            return NONE
        case ir.Buffer():
            return value.data
        case tuple():
            return ir.Items(tuple(map(argument, value)))
        case dict() | Typed():
            return setting(value, "int")
        case Sliced(_, items) if any(isinstance(item, slice) for item in items[:-1]):
            return arithmetic.region(value)
        case slice():
            return ir.Items((argument(value.start), argument(value.stop)))
    return expression(value)


def _intrinsic(name: str, given: Arguments) -> ir.Expr:
    listed, named = list(given.listed), dict(given.named)
    stated = [named.pop(key) for key in ("dtype", "ret_ty", "return_type") if key in named]
    if name in _DTYPE_FIRST and listed and not stated:
        stated = [listed.pop(0 if isinstance(listed[0], str | Typed) else -1)]
    elif name == "tvm_struct_get" and len(listed) == 4:
        stated = [listed.pop()]
    attributes = None
    if "launch_params" in named:
        attributes = record("CallFFIKernelAttr", {"launch_params": named.pop("launch_params")})
    args = tuple(map(argument, [*listed, *named.values()]))
    if stated and stated[0] is not None:
        dtype = as_dtype(stated[0])
    elif name in _LIKE_FIRST or name.startswith("tvm_warp_shuffle"):
        dtype = dtype_of(expression(given.need(0 if name in _LIKE_FIRST else 1)))
    else:
        dtype = _DTYPES.get(name, "")
    if name == "address_of" and listed and isinstance(whole := listed[0], ir.Buffer | Scalar):
        starts = tuple(span.start for span in arithmetic.region(whole).spans)
        args = (arithmetic.load(arithmetic.region(whole).buffer, starts),)
    return ir.Call(name.removeprefix("metal."), args, dtype, False, attributes)
