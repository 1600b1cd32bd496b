"""What all nodes of the IR have in common.

Equal nodes are one object
--------------------------
Making a node that exists already gives the existing one. So `is`, `==` and `hash` compare whole
subtrees in constant time, nothing recurses however deep a program is, and a subtree is held once
however many snapshots have it. A node says nothing of where it stands: two equal statements of one
program are the same object.
"""

import dataclasses
import functools
import weakref
from _weakref import _remove_dead_weakref  # type: ignore[attr-defined]
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import Any, ClassVar, TypeVar

_Item = TypeVar("_Item")

SHALLOW = 48
"""Levels of an expression that code may recurse into, for speed. Below, it goes `bottom_up`."""


class _Registration(weakref.ref["IrNode"]):
    """A `WeakValueDictionary` would do, but takes a tenth of a classic call."""

    __slots__ = ("key",)
    key: tuple[Any, ...]


_blank: Callable[[Any], Any] = object.__new__
_existing: dict[tuple[Any, ...], _Registration] = {}


def _forget(
    gone: _Registration, existing: Any = _existing, remove: Any = _remove_dead_weakref
) -> None:
    """The defaults keep both alive while Python shuts down."""
    remove(existing, gone.key)


class _Sharing(type):
    """Each step on `_existing` is atomic, so threads need no lock."""

    __match_args__: tuple[str, ...]

    def __call__(cls, *values: Any, **named: Any) -> Any:
        if named:
            values = tuple(super().__call__(*values, **named).values)
        elif len(values) < len(cls.__match_args__):
            values += _defaults(cls, len(values))
        key = cls, values
        known = _existing.get(key)
        while known is None or (node := known()) is None:
            if known is not None:
                _forget(known)
            made = _blank(cls)
            for store, value in zip(_setters(cls), values, strict=True):
                store(made, value)
            known = _Registration(made, _forget)
            known.key = key
            known = _existing.setdefault(key, known)
        return node


@functools.cache
def _setters(kind: Any) -> list[Callable[[Any, Any], None]]:
    """Those of its slots, which take half the time of a frozen dataclass's `__init__`."""
    return [getattr(kind, name).__set__ for name in kind.__match_args__]


@functools.cache
def _defaults(kind: Any, given: int) -> tuple[Any, ...]:
    found = (field.default for field in dataclasses.fields(kind)[given:])
    return tuple(default for default in found if default is not dataclasses.MISSING)


class IrNode(metaclass=_Sharing):
    """Each subclass is a frozen dataclass, whose fields are plain values, nodes and tuples."""

    __slots__ = ("__weakref__",)
    __match_args__: ClassVar[tuple[str, ...]]

    @property
    def values(self) -> list[Any]:
        """Its fields, in order."""
        return [getattr(self, name) for name in self.__match_args__]

    def __repr__(self) -> str:
        plain = (repr(value) for value in self.values if not isinstance(value, IrNode | tuple))
        return f"<{' '.join([type(self).__name__, *plain])}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """As a flat list, since pickle recurses. A one-item list stands for an earlier node."""
        order = {node: [n] for n, node in enumerate(bottom_up([self], parts))}
        return _from_rows, ([(type(n), replaced(n, order.__getitem__)) for n in order],)


def _from_rows(rows: list[tuple[type[IrNode], list[Any]]]) -> IrNode:
    made: list[IrNode] = []

    def resolved(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(resolved, value))
        return made[value[0]] if isinstance(value, list) else value

    for kind, values in rows:
        made.append(kind(*map(resolved, values)))
    return made[-1]


def parts(node: IrNode) -> list[IrNode]:
    """Every node in the fields of `node`."""
    found: list[IrNode] = []
    for value in node.values:
        if isinstance(value, IrNode):
            found.append(value)
        elif type(value) is tuple:
            found += value
    return found


def replaced(node: IrNode, other: Callable[[IrNode], Any]) -> list[Any]:
    """The fields of `node`, with `other(part)` in place of each part."""
    return [
        tuple(map(other, v)) if type(v) is tuple else other(v) if isinstance(v, IrNode) else v
        for v in node.values
    ]


def bottom_up(
    roots: Iterable[_Item],
    below: Callable[[_Item], Sequence[_Item]],
    done: Container[_Item] = (),
) -> list[_Item]:
    """All that is under `roots`, once each, left to right and after what is `below` it.

    What is `done` is left out, and not entered.
    """
    order: list[_Item] = []
    seen: set[_Item] = set()
    entered: list[tuple[_Item, Iterator[_Item]]] = []
    pending = iter(roots)
    while True:
        for item in pending:
            if item not in seen and item not in done:
                seen.add(item)
                if inner := below(item):
                    entered.append((item, pending))
                    pending = iter(inner)
                    break
                order.append(item)
        else:
            if not entered:
                return order
            item, pending = entered.pop()
            order.append(item)
