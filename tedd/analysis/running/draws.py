"""Seeded random values that suit the use that a program makes of them."""

import math
import zlib
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from tedd.analysis.graph import ops
from tedd.analysis.graph.patterns.wiring import PREPARING
from tedd.analysis.graph.roles import roles
from tedd.ir import grammar as ir
from tedd.ir.dtypes import bits_of, is_boolean, is_integer
from tedd.ir.values import Array
from tedd.ir.walks import descend, expressions, walk
from tedd.model.graph import GROUPS, GraphData, Node

_MOVES = PREPARING | {"flatten", "broadcast_to", "strided_slice", "slice_like"}
_DIVISIONS = ("divide", "floor_divide", "mod", "floor_mod")
_ROOTS = ("sqrt", "rsqrt", "log", "log2", "log10", "power")
_QUANTIZED = 100
"""Small enough for int8, and large enough that not everything is rounded to zero."""


class Demand(NamedTuple):
    """What a program asks of one input."""

    rows: int | None = None
    """Its values are indices below this."""
    is_positive: bool = False
    is_weight: bool = False
    is_table: bool = False
    """Rows are only looked up in it, so no sum is longer for its size."""


def drawn(name: str, shape: tuple[int, ...], dtype: str, demand: Demand) -> Array:
    """The same for the same name. An integer is 0 or 1 where that is the only safe index."""
    random = np.random.default_rng(zlib.crc32(name.encode(errors="replace")))
    if is_boolean(dtype):
        return np.asarray(random.integers(0, 2, shape), bool)
    if is_integer(dtype):
        end = demand.rows or (_QUANTIZED if bits_of(dtype) <= 16 else 2)
        start = int(demand.is_positive and not demand.rows)
        is_signed = dtype in ("int8", "int16") and not (demand.rows or demand.is_positive)
        span = -end if is_signed else start, min(start + end, np.iinfo(dtype).max)
        return np.asarray(random.integers(*span, shape), dtype)
    values = np.asarray(random.random(shape, np.float64 if dtype == "float64" else np.float32))
    values = values + 0.5 if demand.is_positive else values * 2 - 1
    if demand.is_weight and len(shape) > 1:
        # So that values neither grow nor fade from layer to layer.
        terms = math.prod(shape[1:]) if len(shape) > 2 else max(shape)
        values = (
            values / max(terms, 1) if demand.is_positive else values * math.sqrt(3 / max(terms, 1))
        )
    return np.asarray(values).astype(dtype)


def graph_demands(graph: GraphData) -> dict[str, Demand]:
    """By the name of each input and weight."""
    known, found = roles(graph), {}
    for node in graph.nodes:
        if node.kind in ("input", "weight"):
            uses = list(_uses(graph, node))
            found[node.name] = Demand(
                _rows(graph, uses),
                known.get(node.index) == "var" or any(map(_needs_positive, uses)),
                node.kind == "weight" or node.index in known,
                all(user.op == "take" and not position for user, position in uses),
            )
    return found


def _uses(graph: GraphData, source: Node) -> Iterator[tuple[Node, int]]:
    """Each op that takes its values as they are, and as which operand."""
    pending, seen = [source.index], {source.index}
    while pending:
        value = pending.pop()
        for reader in (graph.nodes[index] for index in graph.readers[value]):
            if reader.kind in GROUPS and value not in (body.result for body in reader.bodies):
                continue  # Its body reads the value too.
            if reader.kind in GROUPS or (ops.is_op(reader, _MOVES) and reader.inputs[0] == value):
                pending += {reader.index} - seen
                seen.add(reader.index)
            elif reader.op != "shape_of":
                yield from ((reader, n) for n, each in enumerate(reader.inputs) if each == value)


def _needs_positive(use: tuple[Node, int]) -> bool:
    user, position = use
    return user.op in (_DIVISIONS if position else _ROOTS)


def _rows(graph: GraphData, uses: list[tuple[Node, int]]) -> int | None:
    """Only if every use is an index can it range over the whole of the smallest table."""
    tables = []
    for user, position in uses:
        if position == 1 and user.op in ("take", "gather", "gather_elements"):
            table, axis = graph.nodes[user.inputs[0]].type, user.attrs.get("axis") or 0
            size = table.shape[axis] if table and table.shape else None
            tables.append(size if isinstance(size, int) else 1)
    return min(tables if len(tables) == len(uses) else [*tables, 2]) if tables else None


def kernel_demands(program: ir.Function) -> Mapping[str, Demand]:
    """By the name of each buffer."""
    found: dict[str, Demand] = {}
    stores = [stmt for stmt, _ in descend(program.body) if isinstance(stmt, ir.Store)]
    for each in (*stores, *walk(*expressions(program.body))):
        match each:
            case ir.Binary("Div" | "Mod" | "FloorDiv" | "FloorMod", _, part):
                found |= dict.fromkeys(_loaded(part), Demand(is_positive=True))
            case ir.Call("sqrt" | "rsqrt" | "log" | "log2" | "log10" | "pow", (part, *_)):
                found |= dict.fromkeys(_loaded(part), Demand(is_positive=True))
            case ir.Load(buffer, indices) | ir.Store(buffer, indices):
                for index, size in zip(indices, buffer.shape, strict=False):
                    is_direct = isinstance(index, ir.Load) and isinstance(size, ir.Int)
                    rows = size.value if is_direct and isinstance(size, ir.Int) else 2
                    for name in _loaded(index):
                        found[name] = Demand(min(rows, found.get(name, Demand()).rows or rows))
    return found


def _loaded(expr: ir.Expr) -> list[str]:
    return [each.buffer.name for each in walk(expr) if isinstance(each, ir.Load)]
