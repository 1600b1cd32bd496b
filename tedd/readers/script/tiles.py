"""The statements of tirx's tile programs, as TVM prints them and as people write them."""

from collections.abc import Mapping, Sequence

from tedd.ir import grammar as ir
from tedd.ir.effects import EFFECTS, SCALED_GEMM, Effects
from tedd.ir.layouts import fields_of
from tedd.ir.tiles import ID_WORDS, TIRX_OPERATION
from tedd.readers.script.arithmetic import expression, region
from tedd.readers.script.values import Arguments, Meaning, Scalar, Sliced, as_tuple, record, setting

_WORKERS: dict[str, ir.ThreadGroup] = {
    "cluster": "cluster",
    "cta": "block",
    "wg": "warpgroup",
    "warpgroup": "warpgroup",
    "warp": "warp",
    "thread": "thread",
    "tile": "thread",
}
_LAST = ("workspace", "dispatch")
_AXES = ("axes", "reduce_axes")
_OPS = ("op0", "op1", "unary_op", "binary_op", "reduce_op")


def scope_ids(name: str, ids: Sequence[ir.Var], given: Arguments) -> ir.Ids:
    """Such as `tx = T.thread_id([128])`."""
    extents = (2,) if name == "cta_id_in_pair" else given.get(0, "extents")
    return ir.Ids(tuple(ids), *ID_WORDS[name], _sizes(extents), _sizes(given.get(1, "preferred")))


def _sizes(value: Meaning) -> tuple[ir.Expr, ...]:
    return tuple(map(expression, as_tuple(value)))


def is_primitive(name: str) -> bool:
    workers, _, op = name.partition(".")
    return workers in _WORKERS and bool(op)


def primitive(name: str, given: Arguments) -> ir.TileOp:
    """Such as `T.cta.copy(A[0:16], B[0:16])`."""
    workers, _, op = name.partition(".")
    named, args = dict(given.named), list(given.listed)
    if effects := EFFECTS["tirx"].get(op):
        is_scaled = op == "gemm_async" and (named.get("SFA") or len(args) > len(effects.parameters))
        args = _bound(SCALED_GEMM if is_scaled else effects, args, named)
    return ir.TileOp("tirx", op, tuple(map(_operand, args)), _WORKERS[workers], settings_of(named))


def settings_of(named: Mapping[str, Meaning]) -> tuple[ir.Entry, ...]:
    keys = [*sorted(named.keys() - set(_LAST)), *filter(named.get, _LAST)]
    return tuple(ir.Entry(key, setting(regions_in(named[key]), "int")) for key in keys)


def _bound(effects: Effects, listed: list[Meaning], named: dict[str, Meaning]) -> list[Meaning]:
    """Every argument, in order. Those passed by keyword are taken out of `named`."""
    found = dict(zip(effects.parameters, listed, strict=False))
    for name in effects.parameters[len(listed) :]:
        found[name] = named.pop(name, effects.defaults.get(name))
    for name, value in found.items():
        if name == "src" and value is None:  # It works in place.
            found[name] = found["dst"]
        elif isinstance(value, Scalar) and name in ("src", *effects.writes):
            found[name] = value.buffer  # A tile of one element is read as a scalar is.
        elif name == "pred" and isinstance(value, ir.Opaque) and value.kind == "IndexMap":
            given, tests = fields_of(value).values()  # As any lambda is read.
            found[name] = record("LambdaExpr", {"vars": given, "pred": tests.operands[0]})
        elif name in _AXES:
            found[name] = as_tuple(value)
        elif name in _OPS and isinstance(value, str):
            found[name] = TIRX_OPERATION + value
    return [*found.values(), *listed[len(found) :]]


def _operand(value: Meaning) -> ir.Expr:
    is_tile = isinstance(value, ir.Load | ir.Buffer | Sliced)
    return region(value) if is_tile else setting(regions_in(value), "int")


def regions_in(value: Meaning) -> Meaning:
    """`value` with a region for each slice of a buffer, and a pointer for each bare buffer."""
    if isinstance(value, dict):
        return {key: regions_in(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return tuple(map(regions_in, value))
    if isinstance(value, ir.Buffer):
        return value.data
    return region(value) if isinstance(value, Sliced) else value
