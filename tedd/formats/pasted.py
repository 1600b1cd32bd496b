"""Text as people paste it: what is taken out before it is read, and how a log falls into dumps."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from tedd.base import limits
from tedd.base.phrases import some
from tedd.errors import LimitError

T = TypeVar("T", covariant=True)

# Each starts with a fixed character, which makes the search many times faster.
_COLOUR = re.compile(r"\x1b\[[0-9;:]*[mK]")
_LAST_FENCE = re.compile(r"```$", re.MULTILINE)
_FENCE = re.compile(r"\n[ \t]*(?:```|~~~).*")
_MARGIN = re.compile(r"\n(?:>(?: >)*(?!\S)|E(?=\n|   (?! *=))|\d{4}-\d\d-\d\dT[\d:.]+Z)")
"""What a quotation, pytest, or the log of a CI run puts before every line."""
_NUMBERED_DUMP = re.compile(r"\n {0,7}\d+[ \t]+(?:@\w+\.|def @)")
_LINE_NUMBER = re.compile(r"\n {0,7}\d+(?!\S)")
_UNDERLINE = re.compile(r"\n[ \t]*\^[ ^]*$", re.MULTILINE)
"""TVM's errors quote the program, with carets below the part that they are about."""


def cleaned(text: str) -> str:
    """Without colour codes, margins, underlines and Markdown's fences. No line moves.

    Indentation, and the lines of a log, are for each reader to pass over.
    """
    if text.count("\n") > limits.TEXT_LINES:
        raise LimitError(
            f"it has more than {limits.TEXT_LINES:,} lines, which is the limit; "
            "keep only the dumps that matter"
        )
    text = "\n" + text.removeprefix("\ufeff").replace("\N{NO-BREAK SPACE}", " ")
    text = _COLOUR.sub("", text).replace("\r\n", "\n")
    text = _MARGIN.sub(_blank, text)
    text = _LINE_NUMBER.sub(_blank, text) if _NUMBERED_DUMP.search(text) else text
    text = _UNDERLINE.sub("\n", text) if "^" in text else text
    return _LAST_FENCE.sub("", _FENCE.sub("\n", text))[1:]


def _blank(margin: re.Match[str]) -> str:
    return "\n".ljust(len(margin[0]))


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
