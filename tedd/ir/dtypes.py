"""What follows from the name of a dtype."""

import functools
import math
import re
import struct

_WIDTH = re.compile(r"(?:float|int|\])(\d+)")
_LANES = re.compile(r"x(\d+)$")
_FLOAT_FORMATS = {"float16": "<e", "float32": "<f"}


def is_integer(dtype: str) -> bool:
    return dtype.startswith(("int", "uint"))


def is_boolean(dtype: str) -> bool:
    return dtype in ("bool", "uint1")


def lane_count(dtype: str) -> int:
    lanes = _LANES.search(dtype)
    return int(lanes[1]) if lanes else 1


@functools.lru_cache(maxsize=256)
def bits_of(dtype: str) -> int:
    """The bits that one element takes in memory. Those under a byte are packed, but for a bool."""
    scalar = _LANES.sub("", dtype)
    width = None if is_boolean(scalar) else _WIDTH.search(scalar)
    bits = int(width[1]) if width else 64 if scalar == "handle" else 8
    return bits * lane_count(dtype)


def shortest(value: float, dtype: str) -> float:
    """The number with the fewest digits that `dtype` stores as it stores `value`."""
    if dtype not in _FLOAT_FORMATS or not math.isfinite(value):
        return value
    stored = _stored(value, dtype)
    decimals = (float(f"{value:.{digits}g}") for digits in range(1, 10))
    return next((each for each in decimals if stored and _stored(each, dtype) == stored), value)


def _stored(value: float, dtype: str) -> bytes | None:
    """The bits of `value` in `dtype`; None if it is too large."""
    try:
        return struct.pack(_FLOAT_FORMATS[dtype], value)
    except OverflowError:
        return None
