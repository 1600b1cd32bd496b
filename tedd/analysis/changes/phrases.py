"""Wording that the changes of schedules and of graphs share."""

import re
from collections.abc import Sequence

_MOST_LISTED = 8
_LONGEST = 100
_CONTEXT = 24
_SPACE = re.compile(r"\s*\n\s*")


def some(names: Sequence[str], most: int = _MOST_LISTED) -> str:
    """Such as "a, b, c and 7 more"."""
    if len(names) <= most + 1:
        return ", ".join(names)
    return f"{', '.join(names[:most])} and {len(names) - most:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def arrow(old: str, new: str) -> str:
    """ "old -> new" on one line. Long texts are cut down to where they start to differ."""
    old, new = _SPACE.sub("; ", old), _SPACE.sub("; ", new)
    start = 0
    if max(len(old), len(new)) > _LONGEST:
        unequal = (n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
        start = max(0, next(unequal, min(len(old), len(new))) - _CONTEXT)
    return " -> ".join(
        "…" * (start > 0) + text[start : start + _LONGEST] + "…" * (len(text) > start + _LONGEST)
        for text in (old, new)
    )
