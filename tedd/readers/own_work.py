"""Telling the calls that tedd makes into TVM from the user's, which alone a trace records.

Snapshots run passes and make schedules too, and the user may take one at any time.
"""

import contextlib
import threading
from collections.abc import Iterator

_local = threading.local()


@contextlib.contextmanager
def own_work() -> Iterator[None]:
    """Whatever this thread has TVM do meanwhile is no step of a trace."""
    outer, _local.working = is_own_work(), True
    try:
        yield
    finally:
        _local.working = outer


def is_own_work() -> bool:
    return getattr(_local, "working", False)
