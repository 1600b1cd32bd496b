"""Live TVM objects as a table, read field by field. Serialising them can crash today's TVM."""

import ctypes
import hashlib
from typing import Any

from tedd.readers.tir.table import Ref

_BARE = (str, int, float)
_LISTS = ("Array", "List", "Shape", "ShapeTuple", "list", "tuple")
_fields: dict[type, dict[str, None]] = {}


def address(obj: Any) -> int:
    """The identity of a TVM object, for as long as it is held."""
    if hasattr(type(obj), "__chandle__"):
        return int(obj.__chandle__())
    handle = obj.handle  # That of an array, on 0.19, is a typed pointer.
    return int(handle.value if hasattr(handle, "value") else ctypes.addressof(handle.contents))


def fields_of(obj: Any) -> dict[str, None]:
    """Ask before reading: on 0.19, an object that lacks a field builds a stack trace to say so."""
    kind = type(obj)
    if kind in _fields:
        return _fields[kind]
    names: list[str] = []
    info = getattr(kind, "__tvm_ffi_type_info__", None)
    while info is not None:
        names[:0] = [field.name for field in info.fields]
        info = info.parent_type_info
    if _is_object(obj) and not hasattr(kind, "__chandle__"):
        import tvm

        name_at = tvm.get_global_func("node.NodeListAttrNames")(obj)
        names = [str(name_at(n)) for n in range(name_at(-1))]
    if kind.__name__ != "Object":  # That is the class of all which have none of their own.
        _fields[kind] = dict.fromkeys(names)
    return dict.fromkeys(names)


def _is_object(value: Any) -> bool:
    return not isinstance(value, _BARE) and hasattr(type(value), "same_as")


class LiveTable:
    def __init__(self) -> None:
        self.objects: list[Any] = [None]
        self.types = [""]
        self._numbers: dict[int, Ref] = {}

    def add(self, obj: Any) -> Ref:
        if obj is None:
            return 0
        node = len(self.objects)
        if _is_object(obj):
            node = self._numbers.setdefault(address(obj), node)
        if node == len(self.objects):
            self.objects.append(obj)
            name = type(obj).__name__
            self.types.append("Array" if name in _LISTS else name)
        return node

    def _field(self, node: Ref, field: str) -> Any:
        obj = self.objects[node]
        return getattr(obj, field) if field in fields_of(obj) else None

    def ref(self, node: Ref, field: str) -> Ref:
        return self.add(self._field(node, field))

    def binary(self, node: Ref) -> tuple[Ref, Ref, str]:
        obj = self.objects[node]
        return self.add(obj.a), self.add(obj.b), self.dtype(node)

    def select(self, node: Ref) -> tuple[Ref, Ref, Ref, str]:
        obj, add = self.objects[node], self.add
        return add(obj.condition), add(obj.true_value), add(obj.false_value), self.dtype(node)

    def refs(self, node: Ref, field: str) -> list[Ref]:
        items = self._field(node, field)
        return [] if items is None else [self.add(items[n]) for n in range(len(items))]

    def text(self, node: Ref, field: str) -> str:
        return "".join(self._field(node, field) or "")  # TVM's own strings hold on to objects.

    def number(self, node: Ref, field: str) -> int:
        return int(self._field(node, field) or 0)

    def real(self, node: Ref, field: str) -> float:
        return float(self._field(node, field))

    def dtype(self, node: Ref) -> str:
        """From 0.26, an expression has a type, and only a scalar's or vector's has a dtype."""
        found = self._field(node, "dtype")
        if found is None:
            found = self._field(node, "ty")
            if type(found).__name__ != "PrimType":
                return "handle"
        return str(found.dtype if type(found).__name__ == "PrimType" else found)

    def plain(self, node: Ref) -> str | float | None:
        obj = self.objects[node]
        if isinstance(obj, _BARE):
            return "".join(obj) if isinstance(obj, str) else obj
        if self.types[node] == "Op":
            return self.text(node, "name")
        if hasattr(type(obj), "numpy"):
            digest = hashlib.sha256(obj.numpy().tobytes()).hexdigest()[:16]
            return f"{obj.dtype}{list(obj.shape)} #{digest}"
        return str(obj) if self.types[node] == "DataType" else None

    def contents(self, node: Ref) -> list[tuple[str, Ref]]:
        obj, kind = self.objects[node], self.types[node]
        if kind == "Array":
            return [("", self.add(item)) for item in obj]
        if kind in ("Map", "DictAttrs"):
            # TVM's order varies between runs.
            keys = sorted(((str(getattr(k, "name", k)), k) for k in obj.keys()), key=lambda p: p[0])  # noqa: SIM118
            return [("".join(name), self.add(obj[key])) for name, key in keys]
        return [(name, self.ref(node, name)) for name in fields_of(obj) if name != "span"]
