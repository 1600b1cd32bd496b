"""Marking each store with the elements that it means, before lowering turns them into cells.

A mark is an attribute statement around the store. TVM's passes rewrite its value along with the
indices, as they vectorize, pipeline and unroll, and otherwise take no notice of it.
"""

from typing import Any

from tedd.ir.walks import READS_MARK, WRITES_MARK
from tedd.readers.tir.live import address
from tedd.readers.versions import nodes_in, tir, with_replaced

_LOADS = ("BufferLoad", "TensorLoad")
_MARKS = (READS_MARK, WRITES_MARK)


def marked(func: Any) -> Any:
    """Only a buffer that the function allocates is compacted, and so needs marks."""
    scratch: set[int] = set()
    for node in nodes_in(func.body):
        kind = type(node).__name__
        if kind in ("Block", "SBlock"):
            scratch |= set(map(address, node.alloc_buffers))
        elif kind == "BufferRealize":
            scratch.add(address(node.buffer))
    scratch -= set(map(address, getattr(func, "buffer_map", {}).values()))

    def mark(store: Any) -> Any:
        body = store
        accesses = [(READS_MARK, load) for load in _loads(store.value)] + [(WRITES_MARK, store)]
        for key, access in reversed(accesses):
            buffer = access.source if hasattr(access, "source") else access.buffer
            if address(buffer) in scratch and not any(map(_loads, access.indices)):
                element = _element(buffer.shape, access.indices)
                body = tir.AttrStmt(str(buffer.name), key, element, body)
        return body

    return func.with_body(with_replaced(func.body, "BufferStore", mark)) if scratch else func


def as_conditions(func: Any) -> Any:
    """InjectVirtualThread fails on an attribute that names a virtual thread, but not on an `if`."""

    def condition(stmt: Any) -> Any:
        if stmt.attr_key not in _MARKS:
            return stmt
        test = tir.call_extern("bool", str(stmt.attr_key), str(stmt.node), stmt.value)
        return tir.IfThenElse(test, stmt.body, None)

    return func.with_body(with_replaced(func.body, "AttrStmt", condition))


def as_attributes(func: Any) -> Any:
    """Undoes `as_conditions`, since TVM puts no barrier inside an `if`."""

    def attribute(stmt: Any) -> Any:
        args = list(getattr(stmt.condition, "args", ()))
        if len(args) != 3 or str(getattr(args[0], "value", "")) not in _MARKS:
            return stmt
        return tir.AttrStmt(str(args[1].value), str(args[0].value), args[2], stmt.then_case)

    return func.with_body(with_replaced(func.body, "IfThenElse", attribute))


def _loads(expr: Any) -> list[Any]:
    return [node for node in nodes_in(expr) if type(node).__name__ in _LOADS]


def _element(shape: Any, indices: Any) -> Any:
    """Its place in the buffer as declared, in row-major order."""
    place = tir.IntImm("int32", 0)
    for extent, index in zip(shape, indices, strict=True):
        place = place * extent + index
    return place
