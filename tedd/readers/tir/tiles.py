"""The statements that tirx and TileLang have of their own, in the IR."""

from typing import cast

from tedd.ir import grammar as ir
from tedd.ir.tiles import COMPOSED, ID_WORDS, TIRX_OPERATION, composed
from tedd.readers.tir.expressions import Lifter
from tedd.readers.tir.table import Ref

_WORKERS: dict[int, ir.ThreadGroup] = {
    2: "cluster",
    3: "block",
    4: "warpgroup",
    5: "warp",
    6: "thread",
}
_TILELANG_OP = "tl.tileop."
_ONE = ir.Int(1, "int32")


def scope_ids(lift: Lifter, node: Ref) -> ir.Ids:
    level, within = list(ID_WORDS.values())[lift.table.number(node, "scope")]
    ids = tuple(map(lift.var, lift.table.refs(node, "def_ids")))
    extents, preferred = lift.fields(node, "extents"), lift.fields(node, "preferred_extents")
    return ir.Ids(ids, level, within, extents, preferred)


def primitive(lift: Lifter, node: Ref) -> ir.Stmt:
    table = lift.table
    settings = lift.entries(node, "config")
    if workspace := lift.entries(node, "workspace"):
        settings += (ir.Entry("workspace", ir.Items(workspace)),)
    if dispatch := table.text(node, "dispatch"):
        settings += (ir.Entry("dispatch", ir.Text(dispatch, False)),)
    name = str(table.plain(table.ref(node, "op"))).removeprefix(TIRX_OPERATION)
    if name == COMPOSED:
        return composed(settings, tuple(primitive(lift, n) for n in table.refs(node, "args")))
    level = _WORKERS[table.number(table.ref(node, "scope"), "kind")]
    return ir.TileOp("tirx", name, lift.fields(node, "args"), level, settings)


def evaluation(value: ir.Expr) -> ir.Stmt:
    """To TVM, an operation of TileLang is a call like any other."""
    if not (isinstance(value, ir.Call) and value.name.startswith(_TILELANG_OP)):
        return ir.Evaluate(value)
    settings = cast(tuple[ir.Entry, ...], value.attributes.operands if value.attributes else ())
    name, args = value.name.removeprefix(_TILELANG_OP), tuple(map(_tile, value.args))
    return ir.TileOp("tilelang", name, args, "block", settings)


def _tile(arg: ir.Expr) -> ir.Expr:
    match arg:
        case ir.Call("tl.region", [ir.Load(buffer, starts), _, *extents]):
            sizes = (*[_ONE] * (len(starts) - len(extents)), *extents)
            firsts = (each.base if isinstance(each, ir.Ramp) else each for each in starts)
            return ir.Region(buffer, tuple(map(ir.Span, firsts, sizes)))
    return arg
