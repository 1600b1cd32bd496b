"""Making any text safe to show: in a Graphviz label, and on a terminal."""

import re

LABEL_LINES = 40
"""A longer label is cut, and says so. The text form and the HTML page keep all of it."""

# Controls, lone surrogates, non-characters, and the marks that reorder the text around them.
_INVISIBLE = re.compile(
    "[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_NEEDS_CARE = re.compile(r"""[^ !#-%'-;=?-\[\]-~×·]|^[\] ]*$""")
_BREAK = re.compile(r"(?<= )(?:[-+*%<>=·|&]|//?|[<>=!]=|and|or|of|if) |(?<=, )\S|[][()]|(?<= )\S")


def visible(text: str) -> str:
    """`text` with each character that would act, rather than show, written as an escape."""
    return _INVISIBLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def label_text(text: str, width: int) -> str:
    """`text` as the content of an HTML-like label, in lines of about `width` characters."""
    if len(text) <= width and not _NEEDS_CARE.search(text):
        return text
    lines: list[str] = []
    for line in visible(text[: width * LABEL_LINES * 2]).split("\n"):
        lines += _wrap(line, width)
    if len(lines) > LABEL_LINES:
        lines[LABEL_LINES:] = [f"… ({len(text):,} characters in all)"]
    return "<br/>".join(map(_escape, lines))


def _escape(line: str) -> str:
    # Graphviz drops a whole label over an empty element, or one that holds only "]".
    if not line.strip("] "):
        return line.replace("]", "&#93;") or " "
    # Graphviz expands \N, \G and their kin even in HTML labels.
    line = line.replace("\\", "\\\\").replace("&", "&amp;").replace('"', "&quot;")
    return line.replace("<", "&lt;").replace(">", "&gt;")


def _wrap(line: str, width: int) -> list[str]:
    lines = []
    indent = " " * min(len(line) - len(line.lstrip(" ")) + 2, width // 3)
    while len(line) > width:
        # Each line must take more than the next one's indent gives back.
        cut = _best_break(line, max(len(indent) + 1, width // 5), width)
        if cut == len(line):
            break
        lines.append(line[:cut].rstrip(" "))
        line = (indent if line[cut - 1] == " " else "") + line[cut:]
    return [*lines, line]


def _best_break(line: str, earliest: int, width: int) -> int:
    """Late in the line, outside brackets, and before an operator or after a comma if possible."""
    # With no place to break, a word may run on to twice the width before it is cut.
    word_end = (line + " ").find(" ", width, 2 * width)
    best, best_score = width if word_end < 0 else min(word_end + 1, len(line)), None
    depth = 0
    for found in _BREAK.finditer(line, 0, width + 3):
        token, place = found[0], found.start()
        after_space = line[place - 1 : place] == " "
        if after_space and earliest < place <= width:
            natural = len(token) > 1 or line[place - 2] == ","
            score = place - 4 * depth - (0 if natural else 8)
            if best_score is None or score >= best_score:
                best, best_score = place, score
        depth += {"(": 1, ")": -1, "[": 10, "]": -10}.get(token, 0)
    return best
