"""Some lines from inside a function, with no decorator above them, as a function of their own."""

import ast
import re

from tedd.errors import InputError
from tedd.formats.kinds import TVMSCRIPT_STATEMENT
from tedd.readers.script.syntax import Piece, parsed

_PYTHON = re.compile(
    r"\s*(?:$|#|\)|(?:for|with|if|elif|else|while|def)\b.*[:(]$|(?:return|assert) "
    r"|\w[\w, ]*(?:\[.*\]|: .*)? [-+*]?= |\w+\.[\w.]+\(.*[()]$|\w+: [TR]\.\w)"
)


def excerpt_in(lines: list[str]) -> Piece:
    """The lines of code around the first that is certainly TVMScript."""
    marked = [n for n, line in enumerate(lines) if TVMSCRIPT_STATEMENT.match(line)]
    if not marked:
        raise InputError("it defines no TVMScript module or function; paste one whole")
    start = end = marked[0]
    while start and _PYTHON.match(lines[start - 1]):
        start -= 1
    least = _indent(lines[end])
    while end < len(lines) and (_PYTHON.match(lines[end]) or _indent(lines[end]) > least):
        least = min(least, _indent(lines[end])) if lines[end].strip() else least
        end += 1
    if marked[-1] >= end:
        raise InputError(
            f"invalid TVMScript at line {end + 1}, column 1: it is no statement, and stands "
            "between two; take it out"
        )
    return Piece("\n".join(lines[start:end]), start + 1)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def function_around(piece: Piece, name: str) -> ast.FunctionDef:
    """An excerpt may start deep inside loops, and come out of them as it goes on."""
    lines = piece.text.split("\n")
    starts, least = [], len(piece.text)
    for n, line in enumerate(lines):
        if line.strip()[:1] not in ("", "#", ")") and _indent(line) < least:
            starts.append(n)
            least = _indent(line)
    body: list[ast.stmt] = []
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=True):
        body += parsed(Piece("\n" * start + "\n".join(lines[start:end]), piece.line))
    if len(body) == 1 and isinstance(body[0], ast.FunctionDef):
        return body[0]
    (function,) = parsed(Piece(f"def {name}(): pass", 1))
    assert isinstance(function, ast.FunctionDef)
    function.body = body
    return function
