"""Plurals and shortened lists, so that every message words them alike."""

from collections.abc import Sequence

_MOST_LISTED = 8


def some(names: Sequence[str], most: int = _MOST_LISTED) -> str:
    """Such as "a, b, c and 7 more"."""
    if len(names) <= most + 1:
        return ", ".join(names)
    return f"{', '.join(names[:most])} and {len(names) - most:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
