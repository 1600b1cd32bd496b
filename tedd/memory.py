"""The result of `tedd.accesses`."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import overload

from tedd.formats.memory_json import figures_text
from tedd.model.memory import AccessFigures, MemoryFigures
from tedd.render.text import to_text
from tedd.tabular import Tabular
from tedd.views.memory.table import table_of
from tedd.views.prose import Prose


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Accesses(Tabular, MemoryFigures, Sequence[AccessFigures]):
    """A sequence of loads and stores in program order, with the figures of `loops` and `kernels`.

    >>> figures = tedd.accesses(sch)
    >>> [(each.kind, each.buffer, each.stride) for each in figures]
    [('read', 'A', 1), ('read', 'B', 1), ('write', 'C', 1)]
    >>> figures.kernels[0].operations
    1024
    """

    @overload
    def __getitem__(self, index: int) -> AccessFigures: ...
    @overload
    def __getitem__(self, index: slice) -> tuple[AccessFigures, ...]: ...
    def __getitem__(self, index: int | slice) -> AccessFigures | tuple[AccessFigures, ...]:
        return self.accesses[index]

    def __iter__(self) -> Iterator[AccessFigures]:
        return iter(self.accesses)

    def __len__(self) -> int:
        return len(self.accesses)

    def to_json(self) -> str:
        """The figures as JSON text, which `tedd.load` reads back."""
        return figures_text(self)

    def _prose(self) -> Prose:
        return to_text(table_of(self))


def public_accesses(functions: Iterable[MemoryFigures]) -> Accesses:
    found = list(functions)
    firsts = itertools.accumulate((len(figures.kernels) for figures in found), initial=0)
    return Accesses(
        tuple(
            replace(each, kernel=first + each.kernel)
            for figures, first in zip(found, firsts, strict=False)
            for each in figures.accesses
        ),
        tuple(each for figures in found for each in figures.loops),
        tuple(each for figures in found for each in figures.kernels),
        tuple(dict.fromkeys(each for figures in found for each in figures.hardware)),
        tuple(dict.fromkeys(each for figures in found for each in figures.left_out)),
    )
