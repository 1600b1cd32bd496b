"""The names that a function can see: its own, and the constants of the file around it."""

import re
from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from tedd.ir import grammar as ir
from tedd.readers.script.constants import Constants
from tedd.readers.script.values import Meaning

# None of these can be part of a name, as "sblock" is of "resblock".
_TIRX = ("import tirx", "script.tirx", '"tirx.', "@tirx.", ".sblock(", ".sblock_alloc_buffer(")
_SCALARS = (
    *("s_tir=", "import Axis", "T.let[", "T.let ", ".alloc_local(", ".alloc_shared("),
    *("_id([", ".device_entry", " layout=None"),
)
_BARE_SCALAR = re.compile(r": T\.\w+\n(?! *\))")


class Release(NamedTuple):
    """What tells the meaning of the words that TVM has used in two ways."""

    has_tirx: bool
    """From 0.24, `T.alloc_buffer` is a statement, and no longer a buffer of the block."""
    has_scalars: bool
    """From 0.25, `x: T.int32 = 0` is a buffer of one element, and no longer a let."""


def release_of(text: str) -> Release:
    has_scalars = any(word in text for word in _SCALARS) or bool(_BARE_SCALAR.search(text))
    return Release(has_scalars or any(word in text for word in _TIRX), has_scalars)


@dataclass(frozen=True)
class FileFacts:
    """What a function takes from its file."""

    release: Release
    constants: Constants
    namespaces: Mapping[str, str]
    """What each name for a part of TVMScript stands for: "T", "Tx", "R" or "I"."""
    module: str | None = None
    """The name of the class that it is in."""
    functions: Container[str] = ()
    """The names of the functions beside it."""


class NameTable:
    def __init__(self) -> None:
        self.visible: dict[str, Meaning] = {}
        self._shadowed: list[tuple[str, bool, Meaning]] = []
        self._namesakes: dict[str, int] = {}

    def bind(self, name: str, value: Meaning) -> None:
        self._shadowed.append((name, name in self.visible, self.visible.get(name)))
        self.visible[name] = value

    def mark(self) -> int:
        return len(self._shadowed)

    def forget_since(self, mark: int) -> None:
        while len(self._shadowed) > mark:
            name, was_visible, earlier = self._shadowed.pop()
            if was_visible:
                self.visible[name] = earlier
            else:
                del self.visible[name]

    def new_var(self, name: str, dtype: str) -> ir.Var:
        number = self._namesakes[name] = self._namesakes.get(name, -1) + 1
        return ir.Var(name, dtype, number)

    def bind_var(self, name: str, dtype: str) -> ir.Var:
        var = self.new_var(name, dtype)
        self.bind(name, var)
        return var
