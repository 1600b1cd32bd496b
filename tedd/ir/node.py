"""What all nodes of the IR have in common.

Equal nodes are one object
--------------------------
Making a node that exists already gives the existing one. So `is`, `==` and `hash` compare whole
subtrees in constant time, nothing recurses however deep a program is, and a subtree is held once
however many snapshots have it. A node says nothing of where it stands: two equal statements of one
program are the same object.
"""

import os
import threading
import weakref
from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any, ClassVar, TypeVar

_Item = TypeVar("_Item")

_existing: "weakref.WeakValueDictionary[tuple[Any, ...], IrNode]" = weakref.WeakValueDictionary()
_lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


class _Sharing(type):
    def __call__(cls, *values: Any, **named: Any) -> Any:
        key = (cls, *values)
        node = None if named else _existing.get(key)
        if node is None:
            node = super().__call__(*values, **named)
            if named or len(values) < len(node.__match_args__):
                key = (cls, *node.values)
            with _lock:
                node = _existing.setdefault(key, node)
        return node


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
    entered: list[_Item] = []
    pending: list[_Item | None] = [*roots]
    pending.reverse()
    while pending:
        item = pending.pop()
        if item is None:
            order.append(entered.pop())
        elif item not in seen and item not in done:
            seen.add(item)
            if inner := below(item):
                entered.append(item)
                pending.append(None)
                pending += inner[::-1]
            else:
                order.append(item)
    return order
