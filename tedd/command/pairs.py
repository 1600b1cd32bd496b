"""Which files of a folder are the same program before and after a change."""

import re
from collections.abc import Sequence

_MARKER = re.compile(r"(?<=_)[ba]p(?=\.|$)|before|after", re.IGNORECASE)
_OPPOSITE = {"bp": "ap", "before": "after"}


def pairs_among(names: Sequence[str]) -> list[tuple[str, str]]:
    """Names that differ only in `_bp` against `_ap`, or in `before` against `after`.

    >>> pairs_among(["a_ap.txt", "a_bp.txt", "b_bp.txt"])
    [('a_bp.txt', 'a_ap.txt')]
    """
    marked = {
        (name[: marker.start()], marker[0].lower(), name[marker.end() :]): name
        for name in names
        for marker in _MARKER.finditer(name)
    }
    return [
        (name, partner)
        for (head, marker, tail), name in marked.items()
        if (partner := marked.get((head, _OPPOSITE.get(marker, ""), tail)))
    ]
