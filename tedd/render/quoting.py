"""Making any text safe to show in a Graphviz label."""

import re

from tedd.base.legible import visible as visible

LABEL_LINES = 40
"""A longer label is cut, and says so. The text form and the HTML page keep all of it."""

_NEEDS_CARE = re.compile(r"""[^ !#-%'-;=?-\[\]-~×·]""")
_INDICES = re.compile(r"\[[^][]*\]")
# The last place before an operator or after a comma: first for those that bind loosely.
_BREAKS = (
    re.compile(r".*(?:, | (?=(?:[-+=·]|and|or) ))"),
    re.compile(r".* (?=(?:[*%<>|&]|//?|[<>=!]=) )"),
)


def one_line(text: str) -> str:
    """As `visible`, and a line break is an escape too."""
    return visible(text).replace("\n", "\\n")


def label_text(text: str, width: int) -> str:
    """`text` as the content of an HTML-like label, in lines of about `width` characters."""
    if len(text) <= width and text.strip("] ") and not _NEEDS_CARE.search(text):
        return text
    lines: list[str] = []
    for line in visible(text[: width * LABEL_LINES * 2]).split("\n"):
        lines += _wrap(line, width) if len(line) > width else [line]
    if len(lines) > LABEL_LINES:
        lines[LABEL_LINES:] = [f"… ({len(text):,} characters in all)"]
    return _escaped(lines)


def _escaped(lines: list[str]) -> str:
    # Graphviz expands \N, \G and their kin even in HTML labels.
    text = "\n".join(lines).replace("\\", "\\\\").replace("&", "&amp;").replace('"', "&quot;")
    lines = text.replace("<", "&lt;").replace(">", "&gt;").split("\n")
    # Graphviz drops a whole label over an empty element, or one that holds only "]".
    return "<br/>".join([s if s.strip("] ") else s.replace("]", "&#93;") or " " for s in lines])


def _wrap(line: str, width: int) -> list[str]:
    """What comes after the lines that a label shows is left in one."""
    indent = " " * min(len(line) - len(line.lstrip(" ")) + 2, width // 3)
    # Breaks are looked for in a copy that has none inside an element's indices.
    closed = _INDICES.sub(lambda found: "_" * len(found[0]), line)
    lines: list[str] = []
    start, margin = 0, ""
    while len(margin) + len(line) - start > width and len(lines) <= LABEL_LINES:
        end = _break(closed, line, start + width // 5 + 1, start + width - len(margin))
        lines.append(margin + line[start:end].rstrip(" "))
        start, margin = end, indent if line[end - 1] == " " else ""
    return [*lines, margin + line[start:]] if start < len(line) else lines


def _break(closed: str, line: str, earliest: int, latest: int) -> int:
    """Where the next line starts: at an operator or after a comma if possible."""
    for pattern in _BREAKS:
        if natural := pattern.match(closed, earliest, latest + 3):
            return natural.end()
    if (space := line.rfind(" ", earliest, latest + 1)) >= 0:
        return space + 1
    # A long name may run on, up to about twice the width, before it is cut.
    furthest = 2 * latest - earliest
    if (space := line.find(" ", latest, furthest)) >= 0:
        return space + 1
    return len(line) if len(line) <= furthest else latest
