"""Recursion without the call stack, for programs that are deeper than Python allows.

A recursive function becomes a generator, and `value = yield f(x)` stands for its call `f(x)`.
"""

from collections.abc import Generator
from typing import Any, TypeVar, cast

T = TypeVar("T")
Steps = Generator[Any, Any, T]


def run(steps: Steps[T]) -> T:
    """The value that `steps` returns. An exception ends the whole run: no step can catch it."""
    stack: list[Steps[Any]] = [steps]
    value = None
    while stack:
        try:
            stack.append(stack[-1].send(value))
            value = None
        except StopIteration as finished:
            stack.pop()
            value = finished.value
    return cast(T, value)
