"""How the changes of schedules and of graphs show a text that became another."""

import re

_LONGEST = 100
_CONTEXT = 24
_SPACE = re.compile(r"\s*\n\s*")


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


def quoted(line: str) -> str:
    """A line of a program, inside a sentence."""
    return f"`{line[:_LONGEST]}{'…' * (len(line) > _LONGEST)}`"
