"""The store that a refusal comes in with, found by building the program with fewer of them.

TVM's message seldom says where.
"""

import bisect
import functools
from typing import Any

import tvm

from tedd.base.child import Crash, in_child
from tedd.readers.failure import Refusal, refusals
from tedd.readers.kinds import kind_of
from tedd.readers.lowering.pipelines import refusal_of
from tedd.readers.versions import tir, with_replaced


def refused_buffer(whole: Any, name: str | None, target: Any, cause: str) -> str | None:
    """What that store, of the function `name`, writes. None if no store makes the difference."""
    buffers = in_child(lambda: _stored(whole, name))
    if isinstance(buffers, Crash):
        return None

    def is_refused(count: int) -> bool:
        return refusal_of(functools.partial(_cut, whole, name, count, []), target) == cause

    count = bisect.bisect_left(range(len(buffers) + 1), True, key=is_refused)
    return buffers[count - 1] if 0 < count <= len(buffers) else None


def _stored(whole: Any, name: str | None) -> list[str]:
    buffers: list[str] = []
    try:
        _cut(whole, name, 0, buffers)
    except Refusal:
        return []
    return buffers


def _cut(whole: Any, name: str | None, count: int, buffers: list[str]) -> Any:
    """With only its first `count` stores. `buffers` is given the name of each store's."""

    def kept(store: Any) -> Any:
        buffers.append(str(store.buffer.name))
        return store if len(buffers) <= count else tir.Evaluate(0)

    if kind_of(whole) == "te schedule":
        from tedd.readers.lowering.te_arguments import arguments_of

        arguments, name = arguments_of(whole), "main"
        with refusals():
            whole = tvm.driver.build_module.schedule_to_module(whole, arguments, name)
    func = whole[name] if kind_of(whole) == "module" else whole
    with refusals():
        func = func.with_body(with_replaced(func.body, "BufferStore", kept))
    if kind_of(whole) != "module":
        return func
    parts = {**dict(whole.functions.items()), whole.get_global_var(name): func}
    return tvm.IRModule(parts, attrs=whole.attrs)
