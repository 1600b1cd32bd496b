"""What is known of a value in each thread. Arrays have the threads on their last axis."""

import zlib
from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from tedd.ir.values import Array

EXACT, DATA, MURKY, FAULTY = range(4)
"""The number is the value; or a digest of how it came about; or says nothing. From FAULTY on, the
grade says which bad read went into it."""
_ODD = np.int64(0x2545F4914F6CDD1D)
_IN_ANY_ORDER: dict[str, np.ufunc] = {"Add": np.add, "Max": np.maximum, "Min": np.minimum}


class Graded(NamedTuple):
    """Each part is an int, or an array."""

    number: Any
    grade: Any = EXACT

    @property
    def worst(self) -> int:
        return self.grade if type(self.grade) is int else int(self.grade.max())

    def picked(self, which: Array) -> "Graded":
        """In some of its threads."""
        return Graded(picked(self.number, which), picked(self.grade, which))


UNKNOWN = Graded(0, MURKY)


def picked(part: Any, which: Array) -> Any:
    return part[..., which] if isinstance(part, np.ndarray) and part.shape[-1:] > (1,) else part


def worse(a: Any, b: Any) -> Any:
    return max(a, b) if type(a) is int and type(b) is int else np.maximum(a, b)


def digest(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))


def stirred(number: Any, salt: Any) -> Any:
    mixed = np.multiply(np.add(number, salt), _ODD)
    return mixed ^ (mixed >> 29)


def computed(name: str, operands: Sequence[Graded], least: int = DATA) -> Graded:
    """The result of arithmetic on data. That of a sum or a maximum is the same in any order."""
    grade = reduce(worse, (each.grade for each in operands), least)
    numbers = [each.number for each in operands]
    if name in _IN_ANY_ORDER:
        return Graded(reduce(_IN_ANY_ORDER[name], numbers), grade)
    return Graded(reduce(stirred, numbers, digest(name)), grade)
