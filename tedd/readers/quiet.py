"""Keeping TVM's C++ log off the user's terminal while tedd asks it something.

Why standard error is not redirected: whatever is held in a file dies with the process, and a
descriptor is shared by every thread and child. TVM logs through `std::cerr`, so that stream alone
is switched off. Python, C's `stderr` and other processes write as ever, and so do a failed
assertion, an uncaught C++ exception and `faulthandler`. TVM's errors are exceptions, not log lines.

The cost is that C++ code in another thread cannot use `std::cerr` meanwhile, nor can tvm-ffi print
its backtrace of a segfault. So wrap only a short call that is known to log, never a user's code.
"""

import contextlib
import ctypes
import functools
import os
import threading
from collections.abc import Callable, Iterator

_SYMBOLS = (
    ("_ZSt4cerr", "_ZNSt9basic_iosIcSt11char_traitsIcEE5clearESt12_Ios_Iostate"),  # libstdc++
    ("_ZNSt3__14cerrE", "_ZNSt3__18ios_base5clearEj"),  # libc++
)
"""The names of `std::cerr`, and of the method that sets a stream's state."""
_GOOD, _FAILED = 0, 4
"""`goodbit` and `failbit`, in both libraries. A failed stream ignores what it is given."""

_lock = threading.RLock()
_holders: set[object] = set()


@contextlib.contextmanager
def without_tvm_log() -> Iterator[None]:
    """Drop what TVM logs meanwhile. TVM must have been imported."""
    holder = object()
    try:
        with _lock:
            _holders.add(holder)
            _state_setter()(_FAILED)
        yield
    finally:
        with _lock:
            _holders.discard(holder)
            if not _holders:
                _state_setter()(_GOOD)


@functools.cache
def _state_setter() -> Callable[[int], None]:
    """What sets the state of `std::cerr`. With an unknown C++ library, the log is left on."""
    process = ctypes.pythonapi  # Every global symbol, and TVM loads its libraries as global.
    for stream, method in _SYMBOLS:
        if hasattr(process, stream) and hasattr(process, method):
            # In a `std::ostream`, the base that has the state follows one vtable pointer.
            base = ctypes.addressof(ctypes.c_char.in_dll(process, stream))
            base += ctypes.sizeof(ctypes.c_void_p)
            clear = ctypes.PYFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int)((method, process))
            return functools.partial(clear, base)
    return lambda state: None


def _release_after_fork() -> None:
    """The threads that would switch the log on again are not in the child."""
    global _lock
    _lock = threading.RLock()
    _holders.clear()
    if _state_setter.cache_info().currsize:
        _state_setter()(_GOOD)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_release_after_fork)
