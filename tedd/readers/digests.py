"""Digests of constants' data. Weights are large, so they are read only in order to compare."""

import base64
import contextlib
import hashlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

from tedd.model.graph_syntax import ARRAY_HEAD
from tedd.readers.tir.live import address

Known = dict[int, tuple[Any, str]]
"""By an array's address: the array, which keeps that address taken, and its digest."""

_known: ContextVar[Known | None] = ContextVar("known digests", default=None)


@contextlib.contextmanager
def comparing(known: Known | None = None) -> Iterator[None]:
    """The graphs that are read meanwhile have digests. Those in `known` are not taken again."""
    token = _known.set({} if known is None else known)
    try:
        yield
    finally:
        _known.reset(token)


def is_comparing() -> bool:
    return _known.get() is not None


def data_digest(source: Any) -> str:
    """Of a live array, or of the text of one in Relay's metadata. Empty unless `comparing`."""
    known = _known.get()
    if known is None or source is None:
        return ""
    key = id(source) if isinstance(source, str) else address(source)
    if key not in known:
        data = _saved_data(source) if isinstance(source, str) else _live_data(source)
        known[key] = source, "" if data is None else hashlib.sha256(data).hexdigest()[:32]
    return known[key][1]


def _live_data(array: Any) -> Any:
    try:
        return array.numpy().reshape(-1).view("uint8").data
    except Exception:  # NumPy lacks some of TVM's dtypes, and TVM raises many types for that.
        return None


def _saved_data(text: str) -> memoryview | None:
    try:
        saved = base64.b64decode(text)
    except ValueError:
        return None
    rank = ARRAY_HEAD.unpack_from(saved)[2]
    return memoryview(saved)[ARRAY_HEAD.size + 8 * (rank + 1) :]
