"""Reading TVM objects by their handles, through the C API of the TVMs that have Relay.

Why not plain attributes
------------------------
Each `expr.field` builds and frees a Python wrapper, which costs several times the call itself and
most of the time of reading a model. `save_json` is quick, but copies every weight and overflows
the C stack on a long chain. So this makes the same calls as an attribute does, without wrappers.
"""

import ctypes
from typing import Any

import tvm
from tvm._ffi.base import _LIB, check_call

_INT, _FLOAT, _NULL, _OBJECT, _STRING, _BOOL = 0, 2, 4, 8, 11, 15


class Handle(int):
    """The address of a TVM object: equal for the same object, and never shown."""

    __slots__ = ()


class _Value(ctypes.Union):
    _fields_ = (("int", ctypes.c_int64), ("float", ctypes.c_double), ("text", ctypes.c_char_p))


class Handles:
    """Holds a reference to each object that it returns, until `release`."""

    def __init__(self) -> None:
        self._arguments = (_Value * 2)()
        self._first, self._second = self._arguments
        self._result, self._code = _Value(), ctypes.c_int()
        self._out = ctypes.byref(self._result), ctypes.byref(self._code)
        self._held: list[int] = []
        self._kinds: dict[int, str] = {}
        self._strings: dict[int, str] = {}
        self._wrapped: list[Any] = []
        self._alive = [
            tvm.get_global_func("node.NodeGetAttr"),
            tvm.get_global_func("runtime.ArraySize"),
            tvm.get_global_func("runtime.ArrayGetItem"),
            tvm.get_global_func("runtime.GetFFIString"),
            tvm.get_global_func("runtime.MapItems"),
            tvm.runtime.convert(self._wrapped.append),
        ]
        self._field, self._size, self._item, self._text, self._entries, self._wrap = (
            function.handle for function in self._alive
        )
        self._by_name = (ctypes.c_int * 2)(_OBJECT, _STRING)
        self._by_position = (ctypes.c_int * 2)(_OBJECT, _INT)

    def release(self) -> None:
        pointer = ctypes.c_void_p()
        while self._held:
            pointer.value = self._held.pop()
            _LIB.TVMObjectFree(pointer)

    def of(self, obj: Any) -> Handle:
        """The handle of an object, which is kept alive from now on."""
        self._alive.append(obj)
        return Handle(obj.handle.value)

    def wrap(self, handle: Handle) -> Any:
        """The ordinary Python object, for what is rare."""
        self._call(self._wrap, handle, self._by_name, 1)
        return self._wrapped.pop()

    def kind(self, handle: Handle) -> str:
        """The type key, such as "relay.Call". An object starts with its type index."""
        index = ctypes.c_uint32.from_address(handle).value
        if index not in self._kinds:
            key = ctypes.c_char_p()
            check_call(_LIB.TVMObjectTypeIndex2Key(index, ctypes.byref(key)))
            self._kinds[index] = (key.value or b"").decode()
        return self._kinds[index]

    def field(self, handle: Handle, name: bytes) -> Any:
        """A number, a string, None or a Handle."""
        self._second.text = name
        return self._call(self._field, handle, self._by_name, 2)

    def items(self, array: Handle) -> list[Any]:
        found = []
        for position in range(self._call(self._size, array, self._by_position, 1)):
            self._second.int = position
            found.append(self._call(self._item, array, self._by_position, 2))
        return found

    def entries(self, mapping: Handle) -> list[Any]:
        """Each key of a map, followed by its value."""
        return self.items(self._call(self._entries, mapping, self._by_name, 1))

    def text(self, string: Handle | str) -> str:
        if isinstance(string, str):
            return string
        if string not in self._strings:
            self._strings[string] = self._call(self._text, string, self._by_name, 1)
        return self._strings[string]

    def _call(self, function: Any, subject: Handle, codes: Any, count: int) -> Any:
        self._first.int = subject
        if status := _LIB.TVMFuncCall(function, self._arguments, codes, count, *self._out):
            check_call(status)
        code = self._code.value
        if code == _OBJECT:
            handle = Handle(self._result.int)
            self._held.append(handle)
            return handle
        if code == _INT:
            return self._result.int
        if code == _NULL:
            return None
        if code == _STRING:
            return self._result.text.decode(errors="replace")
        if code == _FLOAT:
            return self._result.float
        return bool(self._result.int & 0xFF) if code == _BOOL else "<data>"
