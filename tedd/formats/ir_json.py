"""The loop IR as a JSON table with one row for each distinct node.

A row names its parts by their positions, which are before its own. So a table holds no cycle, and
is read in one pass with no recursion, however deep its expressions are.
"""

import dataclasses
import functools
import types
import typing
from collections.abc import Sequence
from typing import Any, NamedTuple

from tedd.base import limits
from tedd.formats import codec
from tedd.formats.codec import Document, refuse
from tedd.ir import grammar as ir
from tedd.ir.node import IrNode, bottom_up, parts, replaced
from tedd.ir.walks import following, nested

KEY = "ir"
"""Where a document has its table."""

NODE_TYPES: dict[str, type[IrNode]] = {
    name: kind
    for name, kind in vars(ir).items()
    if dataclasses.is_dataclass(kind) and isinstance(kind, type) and issubclass(kind, IrNode)
}


class Column(NamedTuple):
    name: str
    annotation: Any
    default: Any
    kinds: tuple[type[IrNode], ...]
    """The classes of the nodes that it holds; none for a plain value."""
    is_list: bool


@functools.cache
def columns_of(kind: Any) -> tuple[Column, ...]:
    hints, found = typing.get_type_hints(kind), []
    for field in dataclasses.fields(kind):
        is_list = typing.get_origin(hints[field.name]) is tuple
        item = typing.get_args(hints[field.name])[0] if is_list else hints[field.name]
        options = typing.get_args(item) if isinstance(item, types.UnionType) else (item,)
        kinds = tuple(each for each in options if type(each) is type and issubclass(each, IrNode))
        found.append(Column(field.name, hints[field.name], field.default, kinds, is_list))
    return tuple(found)


class IrWriter:
    """One table for all the programs of a file."""

    def __init__(self) -> None:
        self._positions: dict[IrNode, int] = {}

    def add(self, root: IrNode) -> int:
        for node in bottom_up([root], parts, self._positions):
            self._positions[node] = len(self._positions)
        return self._positions[root]

    def table(self) -> Document:
        """What to add to the document, once all its programs have been added."""
        return {KEY: list(map(self._row, self._positions))} if self._positions else {}

    def _row(self, node: IrNode) -> Document:
        kind: type = type(node)
        values = zip(columns_of(kind), replaced(node, self._positions.get), strict=True)
        stated = {column.name: value for column, value in values if value != column.default}
        return {"type": kind.__name__, **stated}


def nodes_in(document: Document) -> list[IrNode]:
    """The nodes of a document's table, by position. Any rule broken raises."""
    nodes: list[IrNode] = []
    extents: dict[IrNode, tuple[int, int]] = {}
    for n, row in enumerate(codec.decode(tuple[Document, ...], document.get(KEY, []), KEY)):
        where = f"{KEY}[{n}]"
        kind: Any = NODE_TYPES.get(codec.decode(str, row.get("type"), f"{where}.type"))
        if kind is None:
            refuse(f"{where}.type", f"expected one of {', '.join(NODE_TYPES)}")
        node = kind(*[_value(column, row, nodes, where) for column in columns_of(kind)])
        if isinstance(node, ir.Float):
            _validate_float(node, where)
        elif isinstance(node, ir.Stmt | ir.Function):
            extents[node] = _measured(node, extents, where)
        nodes.append(node)
    return nodes


def function_at(position: Any, nodes: Sequence[IrNode], where: str) -> ir.Function | None:
    """The program that a snapshot names, if it names one."""
    found = None if position is None else _node_at(position, (ir.Function,), nodes, where)
    return typing.cast(ir.Function | None, found)


def layouts_at(positions: Any, nodes: Sequence[IrNode], where: str) -> tuple[ir.Arrangement, ...]:
    listed = codec.decode(tuple[Any, ...], positions, where)
    found = tuple(_node_at(each, (ir.Arrangement,), nodes, where) for each in listed)
    return typing.cast(tuple[ir.Arrangement, ...], found)


def _value(column: Column, row: Document, nodes: list[IrNode], where: str) -> Any:
    if column.name not in row and column.default is dataclasses.MISSING:
        refuse(where, f'the key "{column.name}" is missing')
    data, where = row.get(column.name, column.default), f"{where}.{column.name}"
    if data is column.default:
        return data
    if not column.kinds:
        return codec.decode(column.annotation, data, where)
    if not column.is_list:
        return _node_at(data, column.kinds, nodes, where)
    positions = codec.decode(tuple[Any, ...], data, where)
    return tuple([_node_at(each, column.kinds, nodes, where) for each in positions])


def _node_at(
    position: Any, kinds: tuple[type[IrNode], ...], nodes: Sequence[IrNode], where: str
) -> IrNode:
    if not 0 <= codec.decode(int, position, where) < len(nodes):
        refuse(
            where, f'{position} leads nowhere: it is not the position of an earlier row of "{KEY}"'
        )
    node: IrNode = nodes[position]
    if not isinstance(node, kinds):
        wanted = " or ".join(kind.__name__ for kind in kinds)
        refuse(where, f"expected {wanted}, and {KEY}[{position}] is {type(node).__name__}")
    return node


def _validate_float(node: ir.Float, where: str) -> None:
    try:
        float(node.text)
    except ValueError:
        refuse(f"{where}.text", "expected the text of a number")


def _measured(
    node: ir.Stmt | ir.Function, extents: dict[IrNode, tuple[int, int]], where: str
) -> tuple[int, int]:
    """How many statements it stands for, a shared one each time, and how deep they go."""
    inside, after = (
        ((), node.body) if isinstance(node, ir.Function) else (nested(node), following(node))
    )
    bodies = inside if isinstance(node, ir.If) else inside + after
    if any(isinstance(stmt, ir.Else) for stmt in bodies):
        refuse(where, "an Else belongs to an If, and in no body")
    count = (not isinstance(node, ir.Function)) + sum(extents[s][0] for s in (*inside, *after))
    depth = max([0, *(extents[s][1] + 1 for s in inside), *(extents[s][1] for s in after)])
    limits.limit_nodes(count, "a program")
    limits.limit_nesting(depth, "a program")
    return count, depth
