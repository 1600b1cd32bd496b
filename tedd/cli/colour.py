"""Terminal colours for the text forms. They add nothing that the words do not say."""

import re

from tedd.render.theme import MARKS

_BOLD, _FAINT = "1", "2"

_RULES = [
    # A mark under a line of a picture, and the heading of a finding.
    *(
        (re.compile(rf"\^ {kind}: .*|^ *{kind} \[[\w-]+\]"), style.terminal)
        for kind, style in MARKS.items()
    ),
    (re.compile(r"(?<= · )FAILED\b"), MARKS["error"].terminal),
    (re.compile(r"^==> .* <==$|^[a-z]+:$"), _BOLD),
    (re.compile(r"(^ *|  )# .*"), _FAINT),
]


def coloured(text: str) -> str:
    return "\n".join(map(_coloured_line, text.split("\n")))


def _coloured_line(line: str) -> str:
    for pattern, style in _RULES:
        if found := pattern.search(line):
            return f"{line[: found.start()]}\x1b[{style}m{found[0]}\x1b[0m{line[found.end() :]}"
    return line
