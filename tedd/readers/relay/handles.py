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


class _FfiValue(ctypes.Union):
    _fields_ = (("int", ctypes.c_int64), ("float", ctypes.c_double), ("text", ctypes.c_char_p))


class Handles:
    """Holds a reference to each object that it returns, until `release`."""

    def __init__(self) -> None:
        self._arguments = (_FfiValue * 4)()
        self._first, self._second = self._arguments[:2]
        self._result, self._code = _FfiValue(), ctypes.c_int()
        self._out = ctypes.byref(self._result), ctypes.byref(self._code)
        self._held: list[int] = []
        self._alive: list[Any] = []
        self._kinds: dict[int, str] = {}
        self._strings: dict[int, str] = {}
        self._by_hash: dict[int, Handle] = {}
        self._wrapped: list[Any] = []
        self._wrap = self._function(tvm.runtime.convert(self._wrapped.append))
        self._field = self._function("node.NodeGetAttr", _STRING)
        self._size = self._function("runtime.ArraySize")
        self._item = self._function("runtime.ArrayGetItem", _INT)
        self._text = self._function("runtime.GetFFIString")
        self._entries = self._function("runtime.MapItems")
        self._hash = self._function("node.StructuralHash", _INT)
        self._equal = self._function("node.StructuralEqual", _OBJECT, _INT, _INT)

    def _function(self, function: Any, *codes: int) -> tuple[Any, ...]:
        """The C arguments that call a function of an object, and then of values of these kinds."""
        packed = tvm.get_global_func(function) if isinstance(function, str) else function
        self._alive.append(packed)
        count = len(codes) + 1
        kinds = (ctypes.c_int * count)(_OBJECT, *codes)
        return packed.handle, self._arguments, kinds, count, *self._out

    def release(self) -> None:
        pointer, free = ctypes.c_void_p(), _LIB.TVMObjectFree
        held, self._held = self._held, []
        for pointer.value in held:
            free(pointer)

    def of(self, obj: Any) -> Handle:
        """The handle of an object, which is kept alive from now on."""
        self._alive.append(obj)
        return Handle(obj.handle.value)

    def wrap(self, handle: Handle) -> Any:
        """The ordinary Python object, for what is rare."""
        self._call(self._wrap, handle)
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
        return self._call(self._field, handle)

    def items(self, array: Handle) -> list[Any]:
        found = []
        for position in range(self._call(self._size, array)):
            self._second.int = position
            found.append(self._call(self._item, array))
        return found

    def entries(self, mapping: Handle) -> list[Any]:
        """Each key of a map, followed by its value."""
        return self.items(self._call(self._entries, mapping))

    def text(self, string: Handle | str) -> str:
        if isinstance(string, str):
            return string
        if string not in self._strings:
            self._strings[string] = self._call(self._text, string)
        return self._strings[string]

    def first_equal(self, handle: Handle) -> Handle:
        """The first object passed here that is structurally equal to this one."""
        self._second.int = 0
        first = self._by_hash.setdefault(self._call(self._hash, handle), handle)
        self._second.int = first
        return first if first == handle or self._call(self._equal, handle) else handle

    def _call(self, function: Any, subject: Handle) -> Any:
        self._first.int = subject
        if status := _LIB.TVMFuncCall(*function):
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
