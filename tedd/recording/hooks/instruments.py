"""Changing the instruments of a PassContext without their noticing.

TVM's own way, `override_instruments`, makes each instrument leave the context and enter it again.
A PassTimingInstrument then forgets what it has measured, and the user's own get calls that they
would not get without us. So the field is written directly.
"""

import ctypes
import functools
from typing import Any

import tvm

from tedd.errors import TeddError
from tedd.readers.tir.live import address

_WORDS_SEARCHED = 10
"""A PassContext is longer than this in every release."""


def set_instruments(context: Any, instruments: list[Any]) -> None:
    donor = tvm.transform.PassContext(instruments=instruments)
    reflection = getattr(type(context), "__tvm_ffi_type_info__", None)
    if reflection is not None:
        field = next(field for field in reflection.fields if field.name == "instruments")
        field.setter(context, donor.instruments)
        return
    # TVM 0.19 has no setters. To exchange the two pointers keeps every reference count right.
    ours, theirs = _word(donor, _field_position()), _word(context, _field_position())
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
