"""A text form in parts, each saying what it is, so that nobody has to read that from its words."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from tedd.views.diagram import MarkKind

WordKind = Literal["heading", "remark", "keyword", "number", "string", "call", "thread", "value"]
Emphasis = MarkKind | WordKind


class Emphasised(NamedTuple):
    text: str
    emphasis: Emphasis


class Prose(tuple[str | Emphasised, ...]):
    """Parts that follow one another with nothing between. It prints as plain text."""

    __slots__ = ()

    def __str__(self) -> str:
        return "".join(part if isinstance(part, str) else part.text for part in self)


def joined(separator: str, pieces: Iterable[str | Emphasised | Prose]) -> Prose:
    """As `separator.join(pieces)`."""
    parts: list[str | Emphasised] = []
    for piece in pieces:
        parts += (separator, *piece) if isinstance(piece, Prose) else (separator, piece)
    return Prose(parts[1:])
