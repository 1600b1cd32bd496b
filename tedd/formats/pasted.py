"""Text as people paste it: what is taken out before it is read, and how a log falls into dumps."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from tedd.base import limits
from tedd.base.phrases import some
from tedd.errors import LimitError

T = TypeVar("T", covariant=True)

_DECORATION = re.compile(r"\A\ufeff|\x1b\[[0-9;]*[mK]|^[ \t]*(?:```|~~~).*|\r(?=\n)", re.MULTILINE)


def cleaned(text: str) -> str:
    """Without colour codes and Markdown's fences. Lines keep their numbers.

    Indentation, and the lines of a log, are for each reader to pass over.
    """
    if text.count("\n") > limits.TEXT_LINES:
        raise LimitError(
            f"it has more than {limits.TEXT_LINES:,} lines, which is the limit; "
            "keep only the dumps that matter"
        )
    return _DECORATION.sub("", text).replace("\N{NO-BREAK SPACE}", " ")


@dataclass(frozen=True)
class Dump(Generic[T]):
    """One of several programs in a log."""

    content: T
    above: Sequence[str]
    """The lines of the log since the last one."""
    line: int


def runs_of(names: Sequence[str]) -> list[slice]:
    """The definitions of each dump. A name that comes again starts the next."""
    starts = [0]
    seen: set[str] = set()
    for n, name in enumerate(names):
        if name in seen:
            starts.append(n)
            seen.clear()
        seen.add(name)
    return list(map(slice, starts, [*starts[1:], len(names)])) if names else []


def excerpt_note(free: Sequence[str]) -> str:
    taken = f", and what it does not define is taken as an input: {some(free)}" if free else ""
    return f"This is an excerpt{taken}."
