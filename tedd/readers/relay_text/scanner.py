"""A position in Relay text. There is no token list: what a name is depends on the declarations."""

import functools
import re
from collections.abc import Callable
from typing import NoReturn, TypeVar

from tedd.base.trampoline import Steps
from tedd.errors import InputError

T = TypeVar("T")

_BLANK = re.compile(r"(?:\s+|//[^\n]*)*")
_COMMENT_EDGE = re.compile(r"/\*|\*/")


@functools.cache
def _word(word: str) -> re.Pattern[str]:
    return re.compile(rf"{word}(?![\w.])")


class Scanner:
    def __init__(self, text: str, position: int) -> None:
        self.text = text
        self.position = position
        self._skipped_from, self._skipped_to = -1, -1

    def start(self) -> int:
        """Where the next token starts, after blanks and comments."""
        if self._skipped_from != self.position:
            at = self._after_blanks(self.position)
            while self.text.startswith("/*", at):
                at = self._after_blanks(self.after_comment(at))
            self._skipped_from, self._skipped_to = self.position, at
        return self._skipped_to

    def _after_blanks(self, at: int) -> int:
        blanks = _BLANK.match(self.text, at)
        return blanks.end() if blanks else at

    def after_comment(self, at: int) -> int:
        depth = 0
        for edge in _COMMENT_EDGE.finditer(self.text, at):
            depth += 1 if edge[0] == "/*" else -1
            if not depth:
                return edge.end()
        return self.fail("'*/' to end this comment", at)

    def at_end(self) -> bool:
        return self.start() == len(self.text)

    def sees(self, token: str) -> bool:
        return self.text.startswith(token, self.start())

    def take(self, token: str) -> bool:
        at = self.start()
        found = self.text.startswith(token, at)
        if found:
            self.position = at + len(token)
        return found

    def take_word(self, word: str) -> bool:
        return bool(self.match(_word(word)))

    def peek(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        return pattern.match(self.text, self.start())

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        found = pattern.match(self.text, self.start())
        if found:
            self.position = found.end()
        return found

    def expect(self, token: str) -> None:
        if not self.take(token):
            self.fail(repr(token))

    def require(self, pattern: re.Pattern[str], what: str) -> re.Match[str]:
        return self.match(pattern) or self.fail(what)

    def more(self, close: str, first: bool) -> bool:
        """Whether a list has a further item. Takes the comma before it, or else `close`."""
        if not first and not self.take(",") and not self.sees(close):
            self.fail(f"',' or {close!r}")
        return not self.take(close)

    def listed(self, close: str, item: Callable[[], Steps[T]]) -> Steps[list[T]]:
        items: list[T] = []
        while self.more(close, not items):
            items.append((yield item()))
        return items

    def fail(self, expected: str, at: int | None = None) -> NoReturn:
        at = self.start() if at is None else at
        line, column = self.text.count("\n", 0, at) + 1, at - self.text.rfind("\n", 0, at)
        found = self.text[at : at + 24].partition("\n")[0]
        raise InputError(
            f"invalid Relay text at line {line}, column {column}: expected {expected}, found "
            + (
                f"{found!r}; correct it there"
                if at < len(self.text)
                else "the end of the text; if it was cut off, print the module again"
            )
        )
