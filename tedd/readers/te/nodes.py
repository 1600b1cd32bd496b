"""TVM objects as the table that `tvm.ir.save_json` writes.

One call fetches a whole schedule, where reading it field by field through ctypes takes many
times longer. The table also gives identity (a node is its index), shows fields that methods
shadow in Python, and simply lacks those that an older TVM does not have.
"""

import binascii
import functools
import hashlib
import json
from collections.abc import Callable
from typing import Any

import tvm

from tedd.errors import InputError
from tedd.readers.failure import Refusal, refusals
from tedd.readers.tir.table import Ref

_NO_FIELDS: dict[str, str] = {}
_BOXES = ("BoxInt", "BoxFloat", "BoxBool")
# The table does not say which fields hold objects, so an unfamiliar node shows only these.
_CODE_FIELDS = (
    *("a", "b", "args", "indices", "condition", "min", "extent", "bounds"),
    *("buffer", "producer", "body"),
)


class _Classes(dict[str, str]):
    """Each type key without its namespace."""

    def __missing__(self, type_key: str) -> str:
        return self.setdefault(type_key, type_key.rpartition(".")[2])


_CLASSES = _Classes()


@functools.lru_cache(maxsize=256)
def _unboxed(text: str) -> float:
    value: float = json.loads(text)
    return value


class Nodes:
    def __init__(self, *objects: Any) -> None:
        try:
            with refusals():
                text = tvm.ir.save_json(tvm.runtime.convert(objects))
        except Refusal as error:
            raise InputError(
                f"TVM cannot serialise this schedule ({error}); if it holds a custom "
                "node, register that node's reflection"
            ) from error
        self.types: list[str] = []
        """Each node's class, without its namespace."""
        self.fields: list[dict[str, str]] = []
        """Each node's fields: plain values as text, and objects as the text of their index."""
        self.integers: dict[Ref, tuple[str, str]] = {}
        """The value and the dtype of each IntImm."""
        # TVM leaves control characters in names unescaped.
        document = json.JSONDecoder(strict=False, object_hook=self._filer()).decode(text)
        self._nodes: list[dict[str, Any]] = document["nodes"]
        """What a node has in place of fields: an array's items, or a string's text."""
        self.roots = self.items(document["root"])
        """The node of each object."""

    def _filer(self) -> Callable[[dict[str, Any]], dict[str, Any]]:
        """What files each node as it is parsed, which frees a third of a large table at once."""
        types, fields, integers = self.types, self.fields, self.integers

        def filed(entry: dict[str, Any]) -> dict[str, Any]:
            if "type_key" not in entry:
                return entry
            types.append(kind := _CLASSES[entry["type_key"]])
            if (own := entry.get("attrs")) is None:
                fields.append(_NO_FIELDS)
                return entry
            if kind == "IntImm":
                integers[len(fields)] = own["value"], own["dtype"]
            fields.append(own)
            return _NO_FIELDS

        return filed

    def ref(self, node: Ref, field: str) -> Ref:
        """The object in a field; 0 if there is no such field."""
        return int(self.fields[node].get(field, 0))

    number = ref

    def binary(self, node: Ref) -> tuple[Ref, Ref, str]:
        found = self.fields[node]
        return int(found["a"]), int(found["b"]), found["dtype"]

    def select(self, node: Ref) -> tuple[Ref, Ref, Ref, str]:
        found = self.fields[node]
        then, otherwise = int(found["true_value"]), int(found["false_value"])
        return int(found["condition"]), then, otherwise, found["dtype"]

    def real(self, node: Ref, field: str) -> float:
        return float(self.fields[node][field])

    def dtype(self, node: Ref) -> str:
        return self.fields[node].get("dtype", "")

    def items(self, node: Ref) -> list[Ref]:
        items: list[Ref] = self._nodes[node].get("data", [])
        return items

    def refs(self, node: Ref, field: str) -> list[Ref]:
        """The items of the array in a field."""
        items: list[Ref] = self._nodes[int(self.fields[node].get(field, 0))].get("data", [])
        return items

    def mapping(self, node: Ref) -> dict[Ref, Ref]:
        items = self.items(node)
        return dict(zip(items[::2], items[1::2], strict=True)) if items else {}

    def string(self, node: Ref) -> str:
        """The text of a String, or the name of an Op."""
        entry = self._nodes[node]
        if "repr_b64" in entry:
            # The first eight bytes are the length.
            return binascii.a2b_base64(entry["repr_b64"])[8:].decode(errors="replace")
        return str(entry.get("repr_str", ""))

    def text(self, node: Ref, field: str) -> str:
        """The String in a field."""
        string = int(self.fields[node].get(field, 0))
        return self._nodes[string].get("repr_str") or self.string(string)

    def integer(self, node: Ref) -> int | None:
        return int(self.fields[node]["value"]) if self.types[node] == "IntImm" else None

    def plain(self, node: Ref) -> str | float | None:
        if self.types[node] in ("String", "Op"):
            return self.string(node)
        if self.types[node] in _BOXES:
            return _unboxed(self.string(node))
        if self.types[node] == "NDArray":
            return f"data #{hashlib.sha256(self.string(node).encode()).hexdigest()[:16]}"
        return None

    def contents(self, node: Ref) -> list[tuple[str, Ref]]:
        if self.types[node] == "Array":
            return [("", item) for item in self.items(node)]
        if "keys" in self._nodes[node]:
            return sorted(zip(self._nodes[node]["keys"], self.items(node), strict=True))
        # What an op computes is its own stage's to tell.
        known = () if self.types[node].endswith("Op") else _CODE_FIELDS
        return [(field, self.ref(node, field)) for field in known if field in self.fields[node]]
