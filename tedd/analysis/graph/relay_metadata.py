"""The metadata section of the Relay text that we print: what its grammar has no words for."""

import base64
import json
import struct
from typing import Any

from tedd.model.graph_syntax import ARRAY_HEAD, PACKING, TYPE_CODES

_ARRAY_MAGIC = 0xDD5E40F096B4A13F
_CPU = 1
_CODES = {name: code for code, name in TYPE_CODES.items()}


class Metadata:
    """Each method gives the `meta[kind][n]` that stands for a value."""

    def __init__(self) -> None:
        self._nodes: list[dict[str, Any]] = [{"type_key": ""}]
        self._entries: dict[str, list[int]] = {}
        self._arrays: list[str] = []
        self._sizes: dict[str, str] = {}

    def _add(self, kind: str, **content: Any) -> int:
        self._nodes.append({"type_key": kind, **content})
        return len(self._nodes) - 1

    def _entry(self, kind: str, **content: Any) -> str:
        entries = self._entries.setdefault(kind, [])
        entries.append(self._add(kind, **content))
        return f"meta[{kind}][{len(entries) - 1}]"

    def boxed(self, digits: str) -> str:
        return self._entry("runtime.BoxInt", repr_str=digits)

    def boolean(self, value: bool) -> str:
        return self._entry("IntImm", attrs={"dtype": "bool", "span": "0", "value": str(int(value))})

    def device(self, kind: str | None, number: str | None, scope: str | None) -> str:
        fields = {
            "device_type_int": kind or "-1",
            "virtual_device_id": number or "-1",
            "memory_scope": str(self._add("runtime.String", repr_str=scope or "")),
            "target": "0",
        }
        return self._entry("VirtualDevice", attrs=fields)

    def size(self, name: str) -> str:
        if name not in self._sizes:
            fields = {
                "dtype": "int32",
                "name": str(self._add("runtime.String", repr_str=name)),
                "span": "0",
                "type_annotation": str(self._add("PrimType", attrs={"dtype": "int32"})),
            }
            self._sizes[name] = self._entry("tir.SizeVar", attrs=fields)
        return self._sizes[name]

    def scalar(self, value: float, dtype: str) -> str:
        data = struct.pack(f"<{PACKING[dtype]}", value)
        code = _CODES.get(dtype.rstrip("0123456789"), _CODES["uint"])
        head = ARRAY_HEAD.pack(
            _ARRAY_MAGIC, _CPU, 0, code, 1 if dtype == "bool" else 8 * len(data), 1
        )
        self._arrays.append(base64.b64encode(head + struct.pack("<q", len(data)) + data).decode())
        unset = dict.fromkeys(("_checked_type_", "span", "virtual_device_"), "0")
        return self._entry("relay.Constant", attrs={"data": str(len(self._arrays) - 1), **unset})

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
