"""The types, numbers and attribute values of Relay text."""

import re
from typing import Any, cast

from tedd.base import limits
from tedd.base.trampoline import Steps
from tedd.model.graph_type import UNKNOWN, Type
from tedd.model.schedule import Size
from tedd.readers.graph_terms import Spelled, dict_value, list_value, number_value
from tedd.readers.relay_text.metadata import MetadataReader
from tedd.readers.relay_text.scanner import Scanner

NAME = re.compile(r"[^\W\d]\w*(?:\.[^\W\d]\w*)*")
META = re.compile(r"meta\[\s*([\w.]+)\s*\]\[\s*([0-9]{1,9})\s*\]")
KEY = re.compile(r"([^\W\d][\w.\-]*)\s*=(?![=>])")
DTYPE = r"(?:(?:u?int|b?float|e[45]m[23]_float)[0-9]+\w*|bool(?:x[0-9]+)?|custom\[\w+\][0-9]+)"

_DTYPE = re.compile(DTYPE + r"(?!\w)")
_NUMBER = re.compile(
    r"(-?(?:inf|nan|[0-9]{1,40}(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?))(?:(f|i|u)(8|16|32|64)?|(h))?(?!\w)"
)
# TVM writes strings with no escapes, so a quote ends one only where a value can end.
_STRING = re.compile(r'"(.*?)"(?=\s*[,)\]}=]|\s*/\*)|\'([^\'\n]*)\'', re.DOTALL)
_CONSTANTS = {"True": True, "False": False, "None": None, "nullptr": None}
_PARENTHESIS = re.compile(r"[()]")
_TARGET_ADDRESS = re.compile(r"\bid=[0-9a-f]+, ")


class ValueParser:
    def __init__(self, scanner: Scanner, metadata: MetadataReader) -> None:
        self.scanner = scanner
        self.metadata = metadata

    def number(self) -> tuple[float, str] | None:
        """The value and dtype of the number that comes next, if one does."""
        found = self.scanner.match(_NUMBER)
        if not found:
            return None
        digits, suffix, bits, half = found.groups()
        if half or suffix == "f" or not digits.lstrip("-").isdigit():
            return float(digits), f"float{16 if half else bits or 32}"
        bits = bits or (32 if -(2**31) <= int(digits) < 2**31 else 64)
        return int(digits), f"{'uint' if suffix == 'u' else 'int'}{bits}"

    def names(self) -> list[str]:
        """The type variables in brackets, if any come next."""
        names: list[str] = []
        if self.scanner.take("["):
            while self.scanner.more("]", not names):
                names.append(self.scanner.require(NAME, "a type variable")[0])
                if self.scanner.take(":"):
                    self.scanner.require(NAME, "a kind")
        return names

    def type(self, depth: int = 0) -> Steps[Type]:
        limits.limit_nesting(depth, "a type")
        scanner = self.scanner
        if scanner.take_word("Tensor"):
            return self._tensor()
        if found := scanner.match(_DTYPE):
            return Type("tensor", (), found[0])
        if found := scanner.match(META):
            return UNKNOWN if "Incomplete" in found[1] else Type("named", name=found[1])
        if scanner.take("("):
            return Type("tuple", fields=(yield from self.types(")", depth)))
        if scanner.take_word("fn"):
            variables = ", ".join(self.names())
            scanner.expect("(")
            parameters = yield from self.types(")", depth)
            scanner.expect("->")
            result = yield self.type(depth + 1)
            return Type("function", fields=(*parameters, result), name=variables)
        if scanner.take_word("ref"):
            scanner.expect("(")
            held = yield self.type(depth + 1)
            scanner.expect(")")
            return Type("ref", fields=(held,))
        if scanner.take_word("_") or scanner.take("?"):
            return UNKNOWN
        name = scanner.require(NAME, "a type")[0]
        if not scanner.take("["):
            return Type("named", name=name)
        fields = yield from self.types("]", depth)
        return Type("named", fields=fields, name=name if fields else f"{name}[]")

    def types(self, close: str, depth: int) -> Steps[tuple[Type, ...]]:
        return tuple((yield from self.scanner.listed(close, lambda: self.type(depth + 1))))

    def _tensor(self) -> Type:
        scanner = self.scanner
        scanner.expect("[")
        scanner.expect("(")
        shape: list[Size] = []
        while scanner.more(")", not shape):
            shape.append(self._size())
        scanner.expect(",")
        dtype = (scanner.match(_DTYPE) or scanner.require(NAME, "a dtype"))[0]
        scanner.expect("]")
        return Type("tensor", tuple(shape), dtype)

    def _size(self) -> Size:
        if self.scanner.take("?"):
            return None
        at = self.scanner.start()
        if number := self.number():
            return number[0] if isinstance(number[0], int) else self.scanner.fail("an integer", at)
        if found := self.scanner.match(META):
            return cast(Size, self.metadata.value(found[1], int(found[2])).value)
        return self.scanner.require(NAME, "a dimension")[0]

    def attribute(self, depth: int = 0) -> Steps[Any]:
        limits.limit_nesting(depth, "an attribute")
        scanner = self.scanner
        if number := self.number():
            return number_value(*number)
        if found := scanner.match(_STRING):
            return found[1] if found[2] is None else Spelled(found[2], "")
        for opening, close in ("[]", "()"):
            if scanner.take(opening):
                items = yield from scanner.listed(close, lambda: self.attribute(depth + 1))
                return list_value(items)
        if scanner.take("{"):
            return dict_value(dict((yield from scanner.listed("}", lambda: self._entry(depth)))))
        if found := scanner.match(META):
            return self.metadata.value(found[1], int(found[2]))
        if scanner.take("?"):
            return Spelled(None, "")
        name = scanner.require(NAME, "an attribute's value")
        if name[0] in _CONSTANTS:
            return _CONSTANTS[name[0]]
        if scanner.sees("("):
            self._skip_parentheses()
        return Spelled(_TARGET_ADDRESS.sub("", scanner.text[name.start() : scanner.position]), "")

    def _entry(self, depth: int) -> Steps[tuple[str, Any]]:
        if found := self.scanner.match(KEY):
            key = found[1]
        else:
            key = yield self.attribute(depth + 1)
            self.scanner.expect("=")
        return str(key.value if isinstance(key, Spelled) else key), (
            yield self.attribute(depth + 1)
        )

    def _skip_parentheses(self) -> None:
        depth = 0
        for found in _PARENTHESIS.finditer(self.scanner.text, self.scanner.start()):
            depth += 1 if found[0] == "(" else -1
            if not depth:
                self.scanner.position = found.end()
                return
        self.scanner.fail("')'", len(self.scanner.text))
