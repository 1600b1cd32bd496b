"""Whether a stage has a store predicate or a rolling buffer.

TVM lists neither among a stage's fields, and to lower every schedule for them would double the cost
of reading it. So their places in a stage's memory are learned by setting them on one of our own.
"""

import ctypes
import functools
from collections.abc import Iterable
from typing import Any

from tvm import get_global_func, te, tir

from tedd.readers.own_work import own_work
from tedd.readers.tir.live import address

_HEADER, _SEARCHED = 16, 152
"""Bytes: an object's reference count and the like, and less than any release's stage has."""
_WORD = ctypes.sizeof(ctypes.c_void_p)
_item = get_global_func("runtime.ArrayGetItem")
"""Indexing an array asks TVM for its length each time, too."""


def with_unlisted_settings(stages: Any, among: Iterable[int]) -> set[int]:
    """Those of these positions whose stages have either."""
    places = _places()
    held = ((n, ctypes.string_at(address(_item(stages, n)), _SEARCHED)) for n in among)
    return {n for n, data in held if any(any(data[place]) for place in places)}


@functools.cache
@own_work()
def _places() -> list[slice]:
    probe = te.compute((1,), lambda i: i)
    output = te.compute((1,), lambda i: probe[i])  # Which could have no rolling buffer.
    stage, predicate = te.create_schedule(output.op)[probe], tir.Var("p", "bool")
    stage.set_store_predicate(predicate)
    before = ctypes.string_at(address(stage), _SEARCHED)
    start = before.index(bytes(ctypes.c_void_p(address(predicate))), _HEADER)
    if hasattr(stage, "rolling_buffer"):
        stage.rolling_buffer()
    after = ctypes.string_at(address(stage), _SEARCHED)
    flags = [slice(n, n + 1) for n in range(_HEADER, _SEARCHED) if before[n] != after[n]]
    return [slice(start, start + _WORD), *flags]
