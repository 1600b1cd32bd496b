"""The types and attributes of live Relay."""

import functools
import json
import re
from typing import Any, NamedTuple

import tvm

from tedd.base import limits
from tedd.model.graph_type import UNKNOWN, Type
from tedd.model.schedule import Size
from tedd.readers.graph_terms import Spelled, comparable, dict_value, list_value, number_value
from tedd.readers.relay.handles import Handle, Handles
from tedd.readers.tir.expressions import live_size

_TARGET_ADDRESS = re.compile(r"\bid=[0-9a-f]+, ")
_REQUIRED = object()
_HAS_DEVICES = hasattr(tvm.target, "VirtualDevice")


class _AttributeField(NamedTuple):
    name: str
    key: bytes
    declared: str
    """Its C++ type."""
    default: Any


_FIELDS: dict[str, list[_AttributeField]] = {}
"""Of each class of attributes; TVM cannot change them while it is loaded."""


def _field(name: str, info: str) -> _AttributeField:
    declared, has_default, text = info.partition(", default=")
    default: Any = text if has_default else _REQUIRED
    if text == "(nullptr)":
        default = None
    elif has_default and declared not in ("str", "runtime.String", "DataType"):
        try:
            default = json.loads(text.replace("True", "true").replace("False", "false"))
        except ValueError:
            default = _REQUIRED
    elif text == "void":
        default = ""
    return _AttributeField(name, name.encode(), declared, _tuples(default))


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


class RelayValues:
    """Equal types and attributes are read once, since a model repeats a few of each."""

    def __init__(self, handles: Handles) -> None:
        self.handles = handles
        self._types: dict[Handle, Type] = {}
        self._attributes = functools.cache(self._read_attributes)
        self._object = functools.cache(self._read_object)

    def type(self, handle: Handle | None, depth: int = 0) -> Type | None:
        if handle is None:
            return None
        handle = handle if handle in self._types else self.handles.first_equal(handle)
        if handle not in self._types:
            limits.limit_nesting(depth, "a type")
            self._types[handle] = self._read_type(handle, depth + 1)
        found = self._types[handle]
        return None if found is UNKNOWN else found

    def types(self, array: Handle, depth: int = 0) -> tuple[Type, ...]:
        found = []
        for part in self.handles.items(array):
            found.append(self.type(part, depth) or UNKNOWN)
        return tuple(found)

    def _read_type(self, handle: Handle, depth: int) -> Type:
        kind, field = self.handles.kind(handle), self.handles.field
        if kind == "relay.TensorType":
            return Type("tensor", self._shape(field(handle, b"shape")), field(handle, b"dtype"))
        if kind == "TupleType":
            return Type("tuple", fields=self.types(field(handle, b"fields"), depth))
        if kind == "FuncType":
            result = self.type(field(handle, b"ret_type"), depth) or UNKNOWN
            fields = (*self.types(field(handle, b"arg_types"), depth), result)
            variables = ", ".join(self.names(field(handle, b"type_params")))
            return Type("function", fields=fields, name=variables)
        if kind == "relay.RefType":
            return Type("ref", fields=(self.type(field(handle, b"value"), depth) or UNKNOWN,))
        if kind == "TypeCall":
            fields = self.types(field(handle, b"args"), depth)
            name = self.name(field(handle, b"func")) + ("" if fields else "[]")
            return Type("named", fields=fields, name=name)
        if kind in ("TypeVar", "GlobalTypeVar"):
            return Type("named", name=self.name(handle))
        return UNKNOWN if kind == "IncompleteType" else Type("named", name=kind)

    def name(self, handle: Handle) -> str:
        return self.handles.text(self.handles.field(handle, b"name_hint"))

    def names(self, array: Handle) -> list[str]:
        return [self.name(part) for part in self.handles.items(array)]

    def _shape(self, array: Handle) -> tuple[Size, ...]:
        return tuple(map(self._size, self.handles.items(array)))

    def _size(self, handle: Handle) -> Size:
        kind = self.handles.kind(handle)
        if kind == "IntImm":
            return int(self.handles.field(handle, b"value"))
        return None if kind == "tir.Any" else live_size(self.handles.wrap(handle))

    def attributes(self, attrs: Handle | None) -> dict[str, Any]:
        """Those that differ from their defaults, which are the ones that Relay text has."""
        return {} if attrs is None else dict(self._attributes(self.handles.first_equal(attrs)))

    def _read_attributes(self, attrs: Handle) -> dict[str, Any]:
        kind = self.handles.kind(attrs)
        if kind == "DictAttrs":
            return self._entries(self.handles.of(self.handles.wrap(attrs)._dict()))
        if kind not in _FIELDS:
            # Not a method call: many attribute classes have no Python class of their own.
            listed = tvm.get_global_func("ir.AttrsListFieldInfo")(self.handles.wrap(attrs))
            _FIELDS[kind] = [_field(str(f.name), str(f.type_info)) for f in listed]
        found = {}
        for name, key, declared, default in _FIELDS[kind]:
            value = self.handles.field(attrs, key)
            if type(value) is Handle or declared == "runtime.Object":
                value = self._value(value)
            elif declared == "bool":
                value = bool(value)
            if value != default or type(value) is Spelled:
                found[name] = comparable(value)
        return found

    def _entries(self, mapping: Handle) -> dict[str, Any]:
        flat = self.handles.entries(mapping)
        keys = [self._value(key) for key in flat[::2]]
        names = [str(key.value if type(key) is Spelled else key) for key in keys]
        return dict(
            sorted(zip(names, map(self._value, flat[1::2]), strict=True), key=lambda e: e[0])
        )

    def _value(self, value: Any) -> Any:
        """What a place that holds any object gave. There, a plain integer was in a box."""
        if type(value) is Handle:
            return self._object(value)
        return Spelled(value, f"box({value})") if type(value) is int else comparable(value)

    def _read_object(self, handle: Handle) -> Any:
        handles = self.handles
        kind = handles.kind(handle)
        if kind in ("IntImm", "FloatImm"):
            return number_value(handles.field(handle, b"value"), handles.field(handle, b"dtype"))
        if kind == "runtime.String":
            return handles.text(handle)
        if kind == "Array":
            return list_value([self._value(part) for part in handles.items(handle)])
        if kind == "Map":
            return dict_value(self._entries(handle))
        if kind.endswith("Attrs"):
            return dict_value(self.attributes(handle))
        if kind == "tir.StringImm":
            return handles.text(handles.field(handle, b"value"))
        if kind == "GlobalVar":
            return Spelled(self.name(handle), "")
        if kind == "VirtualDevice":
            return Spelled(_TARGET_ADDRESS.sub("", str(handles.wrap(handle))), "")
        if kind.startswith("tir.") and kind != "tir.PrimFunc":
            return Spelled(self._size(handle), "")
        return Spelled(f"<{kind}>", "")

    def device(self, expr: Handle) -> dict[str, Any]:
        """The attribute that says where a variable or function is placed, if it is."""
        if not _HAS_DEVICES:
            return {}
        device = self.handles.field(expr, b"virtual_device_")
        placed = device and self._object(device)
        return {"virtual_device": placed} if placed and placed.value != "VirtualDevice(?)" else {}
