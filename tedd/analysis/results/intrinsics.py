"""Intrinsics that threads carry out together, spelled as plain loops and stores.

Only which cells flow into which matters here, so a sum may stand for any arithmetic.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from tedd.analysis.results.actions import Dimension
from tedd.ir import grammar as ir
from tedd.ir.lengths import Length, as_expr, combined
from tedd.ir.walks import ALLREDUCE, variables
from tedd.model.device import WARP

BARRIER = ir.Evaluate(ir.Call("tvm_storage_sync", (), "int32"))
FRAGMENT_SCOPES = ("wmma.", "metal.simdgroup")
"""A warp holds each of these. Cell `n` of warp `w` is modelled as cell `n * WARP + w`."""
GATHERING = "gathering"
"""The scope of the cell in which the threads of a reduction meet."""
FRAGMENT_TURN = "fragment element"
"""The loop over one thread's share of a fragment."""

_WMMA = ("tvm_fill_fragment", "tvm_load_matrix_sync", "tvm_store_matrix_sync")
_METAL = ("simdgroup_load", "simdgroup_store")
_DIVISIONS: tuple[ir.BinaryOp, ...] = ("FloorDiv", "FloorMod")
_ANYTHING = ir.Float("0.0", "float32")

Sides = tuple[int, int]


def pointer_of(expr: ir.Expr) -> ir.Var | None:
    """The variable of a pointer to the start of a buffer."""
    match expr:
        case (ir.Var() as var) | ir.Call("buffer_data", [ir.Var() as var]) | ir.Buffer(_, var):
            return var
    return None


def _sum(*terms: Length) -> ir.Expr:
    found: Length = 0
    for term in terms:
        found = combined("Add", found, term)
    return as_expr(found)


def linear_index(dimensions: Sequence[Dimension]) -> ir.Expr:
    """The first is the slowest."""
    found: Length = 0
    for each in dimensions:
        found = combined("Add", combined("Mul", found, each.count), each.var)
    return as_expr(found)


def _cell(pointer: ir.Var, index: ir.Expr) -> ir.Load:
    """With no dtype, it takes that of its memory."""
    return ir.Load(ir.Buffer(pointer.name, pointer, "", ()), (index,), "")


def _assigned(cell: ir.Load, value: ir.Expr) -> ir.Store:
    return ir.Store(cell.buffer, cell.indices, value)


@dataclass
class Intrinsics:
    """Those of one kernel."""

    threads: Sequence[Dimension]
    """z first, and x last."""
    scope_of: Callable[[ir.Var], str]
    _products: dict[ir.Var | None, tuple[int, int, int]] = field(default_factory=dict)
    """For each fragment, the m, n and k that it was last said to be for."""

    def spelled(self, call: ir.Call) -> ir.Statements | None:
        """None for any other call, and for arguments in a form that is not known."""
        name = call.name.rpartition(".")[2]
        match call.args:
            case [ir.Int(count), *rest] if name == ALLREDUCE:
                return self._reduction(count, rest)
            case [held, ir.Int(m), ir.Int(n), ir.Int(k), at, *rest] if name in _WMMA:
                self._products[pointer_of(held)] = m, n, k
                pointer = pointer_of(held)
                shapes = {"wmma.matrix_a": (m, k), "wmma.matrix_b": (k, n)}
                shape = shapes.get(self.scope_of(pointer) if pointer else "", (m, n))
                if len(rest) == 1:
                    return self._filled(held, at, shape)
                by_column = rest[2] == ir.Text("col_major")
                return self._copied(held, at, shape, rest[0], rest[1], by_column, name == _WMMA[1])
            case [held, at, _, ir.Int(m), ir.Int(n)] if name == "make_filled_simdgroup_matrix":
                return self._filled(held, at, (m, n))
            case [held, at, tile, pitch, ir.Int(m), ir.Int(n), ir.Int(turn)] if name in _METAL:
                return self._copied(held, at, (m, n), tile, pitch, bool(turn), name == _METAL[0])
            case [_, _, held, *_] if name == "tvm_mma_sync" and pointer_of(held) in self._products:
                return self._product(call.args, *self._products[pointer_of(held)])
            case _ if name == "simdgroup_multiply_accumulate":
                return self._product(call.args, 8, 8, 8)
        return None

    def _reduction(self, count: int, args: Sequence[ir.Expr]) -> ir.Statements | None:
        """TVM may or may not put barriers in it, so none is found to be missing there."""
        values, results, over = args[:count], args[count + 1 : 2 * count + 1], args[2 * count + 1 :]
        # A bool is kept in an int8, and so stands in a cast.
        bare = (each.operands[0] if isinstance(each, ir.Unary) else each for each in results)
        cells = [each for each in bare if isinstance(each, ir.Load)]
        if len(cells) != count:
            return None
        group = linear_index([each for each in self.threads if each.var not in variables(*over)])
        pointer = ir.Var(ALLREDUCE, "handle", -1)
        meeting = _cell(pointer, group)
        size = as_expr(math.prod(each.count for each in self.threads))
        added = _assigned(meeting, ir.Call("combined", (meeting, *values), ""))
        return (
            ir.Allocate(ir.Buffer(ALLREDUCE, pointer, "", (size,), GATHERING)),
            _assigned(meeting, _ANYTHING),
            ir.If(args[count], (added,)),
            BARRIER,
            *(_assigned(cell, meeting) for cell in cells),
        )

    def _filled(self, held: ir.Expr, at: ir.Expr, shape: Sides) -> ir.Statements | None:
        return self._each(held, at, shape, lambda cell, *_: _assigned(cell, _ANYTHING))

    def _copied(
        self,
        held: ir.Expr,
        at: ir.Expr,
        shape: Sides,
        tile: ir.Expr,
        pitch: ir.Expr,
        by_column: bool,
        is_load: bool,
    ) -> ir.Statements | None:
        is_known = isinstance(tile, ir.Call) and tile.name == "tvm_access_ptr"
        pointer = pointer_of(tile.operands[1]) if is_known else None
        if pointer is None:
            return None

        def copy(cell: ir.Load, row: ir.Expr, column: ir.Expr) -> ir.Store:
            slow, fast = (column, row) if by_column else (row, column)
            outside = _cell(pointer, _sum(tile.operands[2], combined("Mul", slow, pitch), fast))
            return _assigned(cell, outside) if is_load else _assigned(outside, cell)

        return self._each(held, at, shape, copy)

    def _product(self, args: Sequence[ir.Expr], m: int, n: int, k: int) -> ir.Statements | None:
        """An element takes one term of its k, and a row or column of them takes them all."""
        a, b, c = map(pointer_of, args[2::2])
        if a is None or b is None or c is None:
            return None

        def multiplied(cell: ir.Load, row: ir.Expr, column: ir.Expr) -> ir.Store:
            term = as_expr(combined("FloorMod", _sum(row, column), k))
            operands = (
                self._fragment(c, args[7], (m, n), row, column),
                self._fragment(a, args[3], (m, k), row, term),
                self._fragment(b, args[5], (k, n), term, column),
            )
            return _assigned(cell, ir.Call("combined", operands, ""))

        return self._each(args[0], args[1], (m, n), multiplied)

    def _each(
        self,
        held: ir.Expr,
        at: ir.Expr,
        shape: Sides,
        action: Callable[[ir.Load, ir.Expr, ir.Expr], ir.Store],
    ) -> ir.Statements | None:
        """For each element of a fragment. Each thread of the warp takes an equal share."""
        pointer, (share, left) = pointer_of(held), divmod(shape[0] * shape[1], WARP)
        if pointer is None or left or math.prod(each.count for each in self.threads) % WARP:
            return None
        turn = ir.Var(FRAGMENT_TURN, "int32", -1)
        lane = combined("FloorMod", linear_index(self.threads), WARP)
        element = _sum(combined("Mul", lane, share), turn)
        row, column = (as_expr(combined(op, element, shape[1])) for op in _DIVISIONS)
        store = action(self._fragment(pointer, at, shape, row, column), row, column)
        return (ir.For(turn, ir.Span(as_expr(0), as_expr(share)), (store,)),)

    def _fragment(
        self, pointer: ir.Var, at: ir.Expr, shape: Sides, row: ir.Expr, column: ir.Expr
    ) -> ir.Load:
        rows, columns = shape
        own = _sum(combined("Mul", at, rows * columns), combined("Mul", row, columns), column)
        warp = combined("FloorDiv", linear_index(self.threads), WARP)
        return _cell(pointer, _sum(combined("Mul", own, WARP), warp))
