"""The metadata section of Relay text: TVM's JSON for what `meta[kind][n]` refers to."""

import base64
import json
import struct
from typing import Any, get_args

from tedd.base.limits import limit_json
from tedd.errors import InputError
from tedd.ir import grammar as ir
from tedd.ir.printer import text_of
from tedd.model.graph_syntax import ARRAY_HEAD, PACKING, TYPE_CODES
from tedd.model.graph_type import Type
from tedd.readers import graph_terms as terms
from tedd.readers.graph_terms import GraphTerm, Spelled

_HEAD_CHARACTERS = 1024
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, struct.error, RecursionError)


class MetadataReader:
    def __init__(self, text: str, line: int) -> None:
        self.line = line
        self.entries: dict[str, list[int]] = {}
        if not text.strip():
            return
        limit_json(text)
        try:
            document = json.JSONDecoder().raw_decode(text.lstrip())[0]
            self.nodes, self.arrays = document["nodes"], document.get("b64ndarrays", [])
            root = self.nodes[document["root"]]
            for kind, array in zip(root.get("keys", ()), root.get("data", ()), strict=True):
                self.entries[kind] = list(self.nodes[array]["data"])
        except _DAMAGE as error:
            raise self._damaged() from error

    def _damaged(self) -> InputError:
        return InputError(
            f"the metadata that starts at line {self.line} is cut off or damaged; "
            "print the module again, or delete that section"
        )

    def constant(self, number: int) -> GraphTerm:
        if number >= len(self.entries.get("relay.Constant", ())):
            return GraphTerm("constant", "constant")
        try:
            node = self.nodes[self.entries["relay.Constant"][number]]
            return _constant(self.arrays[int(node["attrs"]["data"])])
        except _DAMAGE as error:
            raise self._damaged() from error

    def value(self, kind: str, number: int) -> Spelled:
        """An attribute or dimension. One that is missing or unfamiliar is its reference's text."""
        unknown = Spelled(f"meta[{kind}][{number}]", "")
        if number >= len(self.entries.get(kind, ())):
            return unknown
        try:
            node = self.nodes[self.entries[kind][number]]
            if kind == "runtime.BoxInt":
                return Spelled(int(node["repr_str"]), f"box({int(node['repr_str'])})")
            if kind == "VirtualDevice" and node["attrs"]["target"] == "0":
                return Spelled(self._device(node["attrs"]), "")
            size = self._expression(node, 0)
        except _DAMAGE as error:
            raise self._damaged() from error
        return Spelled(text_of(size), "") if size else unknown

    def _device(self, fields: Any) -> str:
        """As TVM prints one in a dump that has no metadata."""
        scope = self.nodes[int(fields["memory_scope"])].get("repr_str")
        numbers = {"device_type": fields["device_type_int"]}
        numbers["virtual_device_id"] = fields["virtual_device_id"]
        parts = [f"{key}={int(number)}" for key, number in numbers.items() if int(number) >= 0]
        parts += [f"memory_scope='{scope}'"] if scope else []
        return f"VirtualDevice({', '.join(parts) or '?'})"

    def _expression(self, node: Any, depth: int) -> ir.Expr | None:
        kind, fields = node["type_key"].removeprefix("tir."), node.get("attrs", {})
        if kind in ("Var", "SizeVar"):
            name = fields["name"]
            return ir.Var(str(self.nodes[int(name)]["repr_str"] if name.isdigit() else name), "int")
        if kind == "IntImm":
            return ir.Int(int(fields["value"]), "int")
        if kind in get_args(ir.BinaryOp) and depth < 8:
            a, b = (self._expression(self.nodes[int(fields[side])], depth + 1) for side in "ab")
            return ir.Binary(kind, a, b, "") if a and b else None
        return None


def _constant(saved: str) -> GraphTerm:
    """Only the head of the array is decoded, so weight data is never copied."""
    head = base64.b64decode(saved[:_HEAD_CHARACTERS])
    _, _, rank, code, bits, lanes = ARRAY_HEAD.unpack_from(head)
    dtype = "bool" if bits == 1 else f"{TYPE_CODES.get(code, 'custom')}{bits}"
    dtype += f"x{lanes}" if lanes > 1 else ""
    shape = struct.unpack_from(f"<{rank}q", head, ARRAY_HEAD.size)
    if shape or dtype not in PACKING:
        return GraphTerm("constant", "constant", type=Type("tensor", shape, dtype), source=saved)
    return terms.scalar(
        struct.unpack_from(f"<{PACKING[dtype]}", head, ARRAY_HEAD.size + 8)[0], dtype
    )
