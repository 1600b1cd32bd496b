"""Plurals and shortened lists, so that every message words them alike."""

from collections.abc import Sequence

_MOST_LISTED = 8


def plural(noun: str, count: int) -> str:
    """The noun as it stands after `count`."""
    if count == 1:
        return noun
    if noun.endswith("y") and noun[-2:-1] not in "aeiou":
        return f"{noun[:-1]}ies"
    return f"{noun}es" if noun.endswith("s") else f"{noun}s"


def counted(count: int, noun: str) -> str:
    """Such as "1 pass" or "1,024 passes"."""
    return f"{count:,} {plural(noun, count)}"


def and_more(count: int, noun: str = "") -> str:
    """Such as "and 7 more", or "and 7 more changes"."""
    return f"and {count:,} more {noun and plural(noun, count)}".rstrip()


def some(names: Sequence[str], most: int = _MOST_LISTED, *, strict: bool = False) -> str:
    """Such as "a, b, c and 7 more". Unless `strict`, a single name more is listed too."""
    if len(names) <= (most if strict else most + 1):
        return ", ".join(names)
    return f"{', '.join(names[:most])} {and_more(len(names) - most)}"


def sentence(text: str) -> str:
    return text if text.endswith((".", "!", "?")) else text + "."
