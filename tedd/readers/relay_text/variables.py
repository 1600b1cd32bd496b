"""The variables of Relay text, whose names TVM prints with no escapes.

`%input.1` may be a name, or item 1 of `%input`. So a declaration runs up to what can follow one,
and a use is the longest declared name that fits.
"""

import bisect
import re

from tedd.readers.graph_terms import GraphTerm
from tedd.readers.relay_text.scanner import Scanner
from tedd.readers.relay_text.values import DTYPE

_LONGEST = 100_000
_AFTER_NAME = re.compile(
    rf" ?:\s| ?:(?=Tensor\[|\(|{DTYPE}\s*[,)=;])| ?,[\s%]| ?\{{\s*virtual_device| ?/\*| ?=[\s%(]"
    r"|\)(?=\){0,200} ?(?:->|\{|=>|,\s|,%|\n))|;(?=\s*\n)|\n|\Z"
)
_WORD = re.compile(r"\w")


class Variables:
    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner
        self._visible: dict[str, GraphTerm] = {}
        self._shadowed: list[tuple[str, GraphTerm | None]] = []
        self._lengths: list[int] = []
        self._declared: dict[str, GraphTerm] = {}

    def declaration(self) -> GraphTerm:
        name = self._declared_name()
        # TVM marks a variable that is bound for a second time, and goes on using its first name.
        first = name.removesuffix("-malformed-ir")
        if first == name or first not in self._declared:
            self._declared[first] = GraphTerm("variable", name=first)
        return self._declared[first]

    def _declared_name(self) -> str:
        scanner = self._scanner
        scanner.expect("%")
        start = scanner.position
        for end in _AFTER_NAME.finditer(scanner.text, start, start + _LONGEST):
            name = scanner.text[start : end.start()].rstrip()
            if not end[0].startswith(")") or name.count("(") <= name.count(")"):
                break
        if not name:
            scanner.fail("a variable's name", start)
        scanner.position = start + len(name)
        return name

    def bind(self, variable: GraphTerm, *, everywhere: bool = False) -> None:
        if not everywhere:
            self._shadowed.append((variable.name, self._visible.get(variable.name)))
        self._visible[variable.name] = variable
        if len(variable.name) not in self._lengths:
            bisect.insort(self._lengths, len(variable.name))

    def mark(self) -> int:
        return len(self._shadowed)

    def forget_since(self, mark: int) -> None:
        while len(self._shadowed) > mark:
            name, earlier = self._shadowed.pop()
            if earlier:
                self._visible[name] = earlier
            else:
                del self._visible[name]

    def use(self) -> GraphTerm | None:
        """The variable that comes next, if one does."""
        scanner = self._scanner
        start = scanner.start() + 1
        for length in reversed(self._lengths):
            variable = self._visible.get(scanner.text[start : start + length])
            if variable and not _WORD.match(scanner.text, end := start + len(variable.name)):
                scanner.position = end
                return variable
        return None
