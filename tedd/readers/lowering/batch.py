"""Functions that are lowered in one child process, not in one each."""

import weakref
from collections.abc import Callable
from typing import Any, TypeVar, cast

from tedd.base.standby import Standby
from tedd.readers.tir.live import address

T = TypeVar("T")

_Question = tuple[Callable[..., Any], int, tuple[Any, ...]]
_batches: "weakref.WeakValueDictionary[int, Batch]" = weakref.WeakValueDictionary()


class Batch:
    """While it is held, or to the end of its `with`, the functions of its modules share a child.

    A fork has the same objects at the same addresses, so a function is named by its address, and
    none is serialised. The batch holds each, so that no other can take that address.
    """

    def __init__(self, *modules: Any) -> None:
        self._unlisted = list(modules)
        self._functions: dict[int, Any] = {}
        self._child: tuple[Standby[_Question, Any], frozenset[int]] | None = None
        """With the functions that there were when it was made."""
        _batches[id(self)] = self

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        self._child = None
        del _batches[id(self)]

    def add(self, module: Any) -> None:
        self._unlisted.append(module)

    def _holds(self, func: Any) -> bool:
        unlisted, self._unlisted = self._unlisted, []
        for module in unlisted:
            self._functions.update({address(each): each for _, each in module.functions.items()})
        return address(func) in self._functions

    def _ask(self, question: _Question) -> Any:
        child, functions = self._child, self._functions
        if child is None or not child[0].is_alive or question[1] not in child[1]:
            known = frozenset(functions)
            child = self._child = Standby(lambda q: q[0](functions[q[1]], *q[2])), known
        return child[0].ask(question)


def in_batch(work: Callable[..., T], func: Any, *arguments: Any) -> T | None:
    """`work(func, *arguments)` in the child of its batch. None if it has none, or that failed."""
    for reference in reversed(_batches.valuerefs()):
        if (batch := reference()) and batch._holds(func):
            return cast(T | None, batch._ask((work, address(func), arguments)))
    return None
