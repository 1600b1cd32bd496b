"""Symbolic sizes that only go by other names in another graph."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from tedd.model.graph import GraphData
from tedd.model.graph_type import Type

_NAME = re.compile(r"(?<![\w.])[^\W\d]\w*(?![\w(])")


def with_symbols_of(graph: GraphData, other: GraphData) -> GraphData:
    """`graph` with the names of `other`, if as many names went as came."""
    mine, theirs = (dict.fromkeys(_symbols(each)) for each in (graph, other))
    gone, fresh = [n for n in mine if n not in theirs], [n for n in theirs if n not in mine]
    if not gone or len(gone) != len(fresh):
        return graph
    names = dict(zip(gone, fresh, strict=True))
    nodes = (
        replace(node, type=_renamed(node.type, names), attrs=_renamed(node.attrs, names))
        for node in graph.nodes
    )
    return replace(graph, nodes=tuple(nodes))


def _symbols(graph: GraphData) -> Iterator[str]:
    pending = list(dict.fromkeys(node.type for node in graph.nodes if node.type))
    for each in pending:  # The list grows meanwhile.
        pending += each.fields
        for size in each.shape or ():
            yield from _NAME.findall(size) if isinstance(size, str) else ()


def _renamed(value: Any, names: Mapping[str, str]) -> Any:
    match value:
        case str():
            return _NAME.sub(lambda found: names.get(found[0], found[0]), value)
        case tuple():
            return tuple(_renamed(item, names) for item in value)
        case Type(_, shape, _, fields, name):
            shape, fields, name = _renamed((shape, fields, name), names)
            return replace(value, shape=shape, fields=fields, name=name)
        case dict():
            return {key: _renamed(item, names) for key, item in value.items()}
    return value
