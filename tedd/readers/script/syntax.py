"""Python's syntax trees of pieces of a file, and errors that point into that file."""

import ast
import contextlib
import re
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from tedd.base import limits
from tedd.errors import InputError, LimitError

_SHAPES = re.sub(rb"\s", b" ", re.sub(rb"[^w\s]", b".", re.sub(rb"\w", b"w", bytes(range(256)))))
"""Each byte as part of a word, a sign or a space. To count those is far quicker than to match."""
_PARSERS_LIMITS = ("too many nested", "too many levels")
_LONGEST_QUOTE = 60


class Piece(NamedTuple):
    """Some lines of a file, which may be indented."""

    text: str
    line: int
    """The number of the first in the file."""


class Unreadable(Exception):
    """What is wrong with the statement that is being read. `pointing` says where that is."""


class NeedsPython(Unreadable):
    """It is sound for all we know, but only running it can tell what it means."""

    def __init__(self, node: ast.AST) -> None:
        super().__init__(quoted(node))


class OnlyRunning(InputError):
    """The refusal of a file that `--exec` may yet open."""


def quoted(node: ast.AST) -> str:
    text = ast.unparse(node).partition("\n")[0]
    return f"`{text[:_LONGEST_QUOTE]}{'…' * (len(text) > _LONGEST_QUOTE)}`"


def tree_of(text: str) -> list[ast.stmt]:
    """The statements of `text`, which may be indented. Lines are counted from 2."""
    if len(text) > limits.SCRIPT_TOKENS and _is_too_long(text):
        raise LimitError(
            f"a function has more than {limits.SCRIPT_TOKENS:,} words and signs, which is the "
            "limit for TVMScript; pass a smaller part of the program"
        )
    indented = bool(re.match(r"(?:[ \t]*(?:#.*)?\n)*[ \t]+[^\s#]", text))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Python warns of a string such as "\d".
        try:
            body = ast.parse(("if 1:\n" if indented else "\n") + text).body
        except (RecursionError, MemoryError) as error:  # The second is a full parser stack.
            raise _too_deep() from error
        except ValueError as error:  # A null character, before Python 3.12.
            line = text.count("\n", 0, max(text.find("\0"), 0)) + 2
            raise SyntaxError(str(error), ("", line, 1, "")) from error
    return [*body[0].body, *body[1:]] if indented and isinstance(body[0], ast.If) else body


def _is_too_long(text: str) -> bool:
    shape = f" {text}".encode("ascii", "replace").translate(_SHAPES)
    return sum(map(shape.count, (b".", b".w", b" w"))) > limits.SCRIPT_TOKENS


def _too_deep() -> LimitError:
    return LimitError(
        "it is nested more deeply than Python's parser allows; pass the module itself, "
        "or a snapshot that was saved from it"
    )


def parsed(piece: Piece) -> list[ast.stmt]:
    limits.limit_nodes(piece.text.count("\n"), "the function")
    try:
        return tree_of(piece.text)
    except SyntaxError as error:
        if error.msg.startswith(_PARSERS_LIMITS):
            raise _too_deep() from error
        cause = re.sub(r" \(detected at line \d+\)| on line \d+", "", error.msg)
        line = piece.line + max(error.lineno or 2, 2) - 2
        raise InputError(
            f"invalid TVMScript at line {line}, column {error.offset or 1}: {cause}; "
            "correct it there or, if it was cut off, print it again"
        ) from error


class Position:
    """The line of a piece that is being read."""

    def __init__(self, piece: Piece) -> None:
        self._piece = piece
        self.line = 2

    @contextlib.contextmanager
    def pointing(self) -> Iterator[None]:
        try:
            yield
        except RecursionError as error:
            raise _too_deep() from error
        except NeedsPython as error:
            raise OnlyRunning(
                f"line {self._in_file()}: {error} needs Python, and the file is not run; if you "
                "trust it, give the command --exec, or import it and pass its module"
            ) from error
        except Unreadable as error:
            message = f"invalid TVMScript at line {self._in_file()}: {error}; correct it there"
            raise InputError(message) from error

    def _in_file(self) -> int:
        return self._piece.line + self.line - 2
