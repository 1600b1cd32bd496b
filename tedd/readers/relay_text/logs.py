"""Where one Relay dump of a log ends, and the next begins."""

import re
from itertools import pairwise

from tedd.formats.pasted import Dump

_ITEM = re.compile(r"(#\[version)|\bdef @([^\s(\[]+)|^[ \t]*type \w+.*\{$|^(fn) \(", re.MULTILINE)
_LAST_LINE = re.compile(r"[ \t]*(?:\}.*|.*\*/|#\[version.*)")


def defines_again(text: str) -> bool:
    """Unless a function is defined again, there is only one dump."""
    names = [name for item in _ITEM.finditer(text) if (name := item[2] or item[3])]
    return len(set(names)) < len(names)


def relay_dumps(text: str) -> list[Dump[str]]:
    items = list(_ITEM.finditer(text))
    starts: list[tuple[int, list[str]]] = []
    seen: set[str] = set()
    for gap, item in zip([0, *(each.end() for each in items)], items, strict=False):
        above, name = _log_in(text[gap : item.start()]), item[2] or item[3]
        is_marked = bool(seen and (item[1] or any(map(str.strip, above))))
        if not starts or is_marked or name in seen:
            starts.append((item.start(), above))
            seen.clear()
        seen.update(filter(None, [name]))
    found, line, counted = [], 1, 0
    for (start, above), (end, _) in pairwise([*starts, (len(text), [])]):
        line, counted = line + text.count("\n", counted, start), start
        found.append(Dump(text[start:end], above, line))
    return found


def _log_in(text: str) -> list[str]:
    """The lines after the last that ends some Relay."""
    lines = text.split("\n")
    ends = (n for n in reversed(range(len(lines))) if _LAST_LINE.fullmatch(lines[n]))
    return lines[next(ends, -1) + 1 :]
