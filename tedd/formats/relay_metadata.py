"""The metadata section of the Relay text that we print: what its grammar has no words for."""

import ast
import base64
import json
import re
import struct
from collections.abc import Mapping
from typing import Any

from tedd.model.graph_syntax import ARRAY_HEAD, PACKING, TYPE_CODES

_ARRAY_MAGIC = 0xDD5E40F096B4A13F
_CPU = 1
_CODES = {name: code for code, name in TYPE_CODES.items()}
_ARITHMETIC = {
    ast.Add: "tir.Add",
    ast.Sub: "tir.Sub",
    ast.Mult: "tir.Mul",
    ast.FloorDiv: "tir.FloorDiv",
    ast.Mod: "tir.FloorMod",
}
_SYMBOL = re.compile(r"\w+|meta\[[\w.]+Var\]\[[0-9]+\]")
_BOXED = re.compile(r"runtime\.Box(Int|Bool)\((\w+)\)")
_LONGEST = 2000
"""Of a text that Python's own parser takes apart, which has no guard against deep ones."""
_UNREADABLE = (SyntaxError, ValueError, TypeError, KeyError, RecursionError, MemoryError)


class MetadataWriter:
    """Each method gives the `meta[kind][n]` that stands for a value."""

    def __init__(self) -> None:
        self._nodes: list[dict[str, Any]] = [{"type_key": ""}]
        self._entries: dict[str, list[int]] = {}
        self._arrays: list[str] = []
        self._sizes: dict[str, str] = {}
        self._symbols: dict[str, int] = {}
        self._devices: dict[str, str] = {}

    def _add(self, kind: str, **content: Any) -> int:
        self._nodes.append({"type_key": kind, **content})
        return len(self._nodes) - 1

    def _reference(self, node: int) -> str:
        kind = self._nodes[node]["type_key"]
        entries = self._entries.setdefault(kind, [])
        entries.append(node)
        return f"meta[{kind}][{len(entries) - 1}]"

    def _string(self, text: str) -> int:
        return self._add("runtime.String", repr_str=text)

    def _object(self, kind: str, /, **fields: object) -> int:
        return self._add(kind, attrs={key: str(value) for key, value in fields.items()})

    def boxed(self, digits: str) -> str:
        return self._reference(self._add("runtime.BoxInt", repr_str=digits))

    def boolean(self, value: bool) -> str:
        return self._reference(self._object("IntImm", dtype="bool", span=0, value=int(value)))

    def dense_pack(self, attrs: Mapping[str, Any]) -> str:
        """All the attributes of `nn.contrib_dense_pack`."""
        units = attrs.get("units")
        fields = self._object(
            "relay.attrs.DensePackAttrs",
            units=0 if units is None else self._integer(units),
            out_dtype=attrs.get("out_dtype", ""),
            weight_layout=self._string(str(attrs.get("weight_layout", "NC"))),
        )
        return self._reference(fields)

    def device(self, text: str) -> str:
        """From the text that TVM prints for a VirtualDevice; empty if it is no such text."""
        if text not in self._devices:
            try:
                self._devices[text] = self._reference(self._device(text))
            except _UNREADABLE:
                return ""
        return self._devices[text]

    def _device(self, text: str) -> int:
        quoted = _BOXED.sub(r"\1('\2')", text.replace("(?)", "()"))
        given = _keywords(_syntax(quoted), "VirtualDevice")
        plain = {key: ast.literal_eval(value) for key, value in given.items() if key != "target"}
        return self._object(
            "VirtualDevice",
            device_type_int=plain.get("device_type", -1),
            virtual_device_id=plain.get("virtual_device_id", -1),
            memory_scope=self._string(str(plain.get("memory_scope", ""))),
            target=self._target(given.get("target")),
        )

    def _target(self, call: ast.expr | None) -> int:
        if call is None:
            return 0
        given = _keywords(call, "Target")
        return self._object(
            "Target",
            kind=self._add("TargetKind", repr_str=str(ast.literal_eval(given["kind"]))),
            tag=self._option(given.get("tag", ast.Constant(""))),
            keys=self._option(given.get("keys", ast.Set([]))),
            attrs=self._option(given.get("attrs", ast.Dict([], []))),
            features=self._add("Map"),
            host=self._target(given.get("host")),
        )

    def _option(self, value: ast.expr) -> int:
        match value:
            case ast.Constant(str(text)):
                return self._string(text)
            case ast.List(items) | ast.Set(items):
                return self._add("Array", data=list(map(self._option, items)))
            case ast.Dict(keys, values):
                names = [str(ast.literal_eval(key)) for key in keys if key]
                return self._add("Map", keys=names, data=list(map(self._option, values)))
            case ast.Call(ast.Name("Bool"), [ast.Constant(str(word))]):
                return self._add("runtime.BoxBool", repr_str=word)
            case ast.Call(ast.Name("Int"), [ast.Constant(str(digits))]):
                # TVM turns to hexadecimal for the target's address, and never turns back.
                number = (int(digits, 16) + 2**63) % 2**64 - 2**63
                return self._add("runtime.BoxInt", repr_str=str(number))
        raise ValueError("not an option of a target")

    def size(self, text: str) -> str:
        """A symbolic dimension; empty if it is more than arithmetic on symbols and numbers."""
        if text not in self._sizes:
            try:
                plain = _SYMBOL.fullmatch(text)
                node = self._symbol(text) if plain else self._arithmetic(_syntax(text))
            except _UNREADABLE:
                return ""
            self._sizes[text] = self._reference(node)
        return self._sizes[text]

    def _symbol(self, name: str) -> int:
        if name not in self._symbols:
            self._symbols[name] = self._object(
                "tir.SizeVar",
                dtype="int32",
                name=self._string(name),
                span=0,
                type_annotation=self._object("PrimType", dtype="int32"),
            )
        return self._symbols[name]

    def _arithmetic(self, size: ast.expr) -> int:
        match size:
            case ast.Name(name):
                return self._symbol(name)
            case ast.BinOp(left, operator, right):
                a, b = self._arithmetic(left), self._arithmetic(right)
                return self._object(_ARITHMETIC[type(operator)], a=a, b=b, dtype="int32", span=0)
        if type(number := ast.literal_eval(size)) is not int:
            raise ValueError("not a dimension")
        return self._integer(number)

    def _integer(self, number: int) -> int:
        return self._object("IntImm", dtype="int32", span=0, value=number)

    def scalar(self, value: float, dtype: str) -> str:
        data = struct.pack(f"<{PACKING[dtype]}", value)
        code = _CODES.get(dtype.rstrip("0123456789"), _CODES["uint"])
        head = ARRAY_HEAD.pack(
            _ARRAY_MAGIC, _CPU, 0, code, 1 if dtype == "bool" else 8 * len(data), 1
        )
        self._arrays.append(base64.b64encode(head + struct.pack("<q", len(data)) + data).decode())
        unset = dict.fromkeys(("_checked_type_", "span", "virtual_device_"), 0)
        return self._reference(self._object("relay.Constant", data=len(self._arrays) - 1, **unset))

    def section(self) -> str:
        if not self._entries:
            return ""
        lists = [self._add("Array", data=entries) for entries in self._entries.values()]
        document = {
            "root": self._add("Map", keys=list(self._entries), data=lists),
            "nodes": self._nodes,
            "b64ndarrays": self._arrays,
            "attrs": {"tvm_version": "0.19.0"},
        }
        return f"\n#[metadata]\n{json.dumps(document)}\n"


def _syntax(text: str) -> ast.expr:
    """The text is only parsed, never run."""
    if len(text) > _LONGEST:
        raise ValueError("too long")
    return ast.parse(text, mode="eval").body


def _keywords(call: ast.expr, name: str) -> dict[str | None, ast.expr]:
    match call:
        case ast.Call(ast.Name(called), [], keywords) if called == name:
            return {keyword.arg: keyword.value for keyword in keywords}
    raise ValueError(f"not a {name}")
