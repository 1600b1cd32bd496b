"""Adding an instrument to a PassContext without the others noticing.

TVM's own way, `override_instruments`, makes each instrument leave the context and enter it again.
A PassTimingInstrument then forgets what it has measured, and the user's own get calls that they
would not get without us. So the field is written directly.

TVM goes through that array without holding it, and a trace may begin or end in one of the
callbacks, or on another thread. So an array that is taken out of a context must not be freed.
"""

import ctypes
import functools
import threading
from collections import deque
from dataclasses import dataclass, field
from typing import Any

import tvm

from tedd.errors import TeddError
from tedd.readers.tir.live import address

_WORDS_SEARCHED = 10
"""A PassContext is longer than this in every release."""


@dataclass
class _Membership:
    context: Any
    holder: Any = None
    """A context of our own, which holds the array that `context` is to get back."""
    placed: Any = None
    """The array that we gave it."""
    users: set[object] = field(default_factory=set)


_lock = threading.RLock()
_memberships: dict[int, _Membership] = {}
_retired: deque[Any] = deque(maxlen=256)
"""Holders of arrays that TVM may still be going through. It is done with one within a callback."""


def join(context: Any, instrument: Any, user: object) -> None:
    """Have `instrument` in a context, until each `user` that asked for it has called `leave`."""
    with _lock:
        membership = _memberships.setdefault(address(context), _Membership(context))
        membership.users.add(user)
        if not _is_in_place(membership):
            others = _strip(membership, instrument)
            membership.holder = _replace(context, [*others, instrument])
            membership.placed = context.instruments


def leave(instrument: Any, user: object) -> None:
    with _lock:
        for key, membership in list(_memberships.items()):
            membership.users.discard(user)
            if not membership.users:
                del _memberships[key]
                if _is_in_place(membership):
                    _exchange(membership.context, membership.holder)
                _strip(membership, instrument)


def _is_in_place(membership: _Membership) -> bool:
    """`override_instruments` replaces the array."""
    now, placed = membership.context.instruments, membership.placed
    return now is not None and placed is not None and address(now) == address(placed)


def _strip(membership: _Membership, instrument: Any) -> list[Any]:
    """The user's own instruments. They may have copied ours from another context."""
    if membership.holder is not None:
        _retired.append((membership.holder, membership.placed))
    found = list(membership.context.instruments or ())
    others = [each for each in found if not instrument.same_as(each)]
    if len(others) < len(found):
        _retired.append(_replace(membership.context, others))
    return others


def _replace(context: Any, instruments: list[Any]) -> Any:
    """Give a context these instruments, and return the holder of the array that it had."""
    holder = tvm.transform.PassContext(instruments=instruments)
    _exchange(context, holder)
    return holder


def _exchange(one: Any, other: Any) -> None:
    reflection = getattr(type(one), "__tvm_ffi_type_info__", None)
    if reflection is not None:
        setter = next(each for each in reflection.fields if each.name == "instruments").setter
        first, second = one.instruments, other.instruments
        setter(one, second)
        setter(other, first)
        return
    # TVM 0.19 has no setters. To exchange the two pointers keeps every reference count right.
    ours, theirs = _word(one, _field_position()), _word(other, _field_position())
    ours.value, theirs.value = theirs.value, ours.value


@functools.cache
def _field_position() -> int:
    """Which word of a PassContext points at its instruments, as found in one of our own."""
    probe = tvm.transform.PassContext(instruments=[tvm.ir.instrument.PassTimingInstrument()])
    for position in range(_WORDS_SEARCHED):
        if _word(probe, position).value == address(probe.instruments):
            return position
    raise TeddError("the PassContext of this TVM has an unfamiliar layout")


def _word(obj: Any, position: int) -> ctypes.c_void_p:
    return ctypes.c_void_p.from_address(address(obj) + position * ctypes.sizeof(ctypes.c_void_p))
