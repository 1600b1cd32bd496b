"""The statements of tirx's tile programs. The IR has no node for them, so they are kept whole."""

from collections.abc import Sequence

from tedd.ir import grammar as ir
from tedd.readers.script.arithmetic import expression, region
from tedd.readers.script.values import Arguments, Meaning, Sliced, as_tuple, record

# Both are in the order of TVM's own numbers for them.
SCOPE_IDS = (
    *("cluster_id", "cta_id", "cta_id_in_cluster", "warpgroup_id", "warp_id", "warp_id_in_wg"),
    *("lane_id", "thread_id", "thread_id_in_wg", "cta_id_in_pair"),
)
_WORKERS = {"cluster": 2, "cta": 3, "wg": 4, "warp": 5, "tile": 6}
_SCALED = ("sqrt", "exp", "exp2")
"""The printer leaves out their bias and their scale, where they have none."""
_IN_PLACE = (*_SCALED, "zero", "reciprocal", "cast", "silu")
"""The printer leaves out a source that is also the destination."""


def scope_ids(name: str, ids: Sequence[ir.Var], given: Arguments) -> ir.Stmt:
    """Such as `tx = T.thread_id([128])`."""
    extents = (2,) if name == "cta_id_in_pair" else given.get(0, "extents")
    fields = {
        "def_ids": tuple(ids),
        "extents": _sizes(extents),
        "scope": SCOPE_IDS.index(name),
        "preferred_extents": _sizes(given.get(1, "preferred")),
    }
    return ir.Unknown(record("ScopeIdDefStmt", {"def": record("ScopeIdDef", fields)}))


def _sizes(value: Meaning) -> Meaning:
    return None if value is None else tuple(map(expression, as_tuple(value)))


def is_primitive(name: str) -> bool:
    workers, _, op = name.partition(".")
    return workers in _WORKERS and bool(op)


def primitive(name: str, given: Arguments) -> ir.Opaque:
    """Such as `T.cta.copy(A[0:16], B[0:16])`."""
    workers, _, op = name.partition(".")
    config = dict(given.named)
    workspace, dispatch = config.pop("workspace", {}), config.pop("dispatch", None)
    args = [region(a) if isinstance(a, ir.Load) else regions_in(a) for a in given.listed]
    if op in _IN_PLACE and len(args) == 1:
        args *= 2
    fields = {
        "op": f"tirx.tile.{op}",
        "args": (*args, *[None] * (4 - len(args)) * (op in _SCALED)),
        "workspace": regions_in(workspace),
        "config": regions_in(config),
        "dispatch": dispatch,
        "scope": record("ExecScope", {"kind": _WORKERS[workers]}),
    }
    return record("TilePrimitiveCall", fields)


def regions_in(value: Meaning) -> Meaning:
    """`value` with a region for each slice of a buffer, and a pointer for each bare buffer."""
    if isinstance(value, dict):
        return {key: regions_in(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return tuple(map(regions_in, value))
    if isinstance(value, ir.Buffer):
        return value.data
    return region(value) if isinstance(value, Sliced) else value
