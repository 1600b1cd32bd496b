"""The statements that give names their meanings: lets, allocations and views."""

import math
from collections.abc import Collection

import numpy as np

from tedd.analysis.results.tiles.expressions import Interpreter, Result, scalar_of
from tedd.analysis.results.tiles.memories import Bank, Crew, Pointer
from tedd.analysis.results.tiles.values import UNKNOWN
from tedd.analysis.tile_figures import DYNAMIC_BYTES
from tedd.ir import grammar as ir
from tedd.ir.dtypes import bits_of
from tedd.ir.lengths import constant
from tedd.ir.walks import descend

_WIDEST_CELL = 8
_MOST_SHARED = 1 << 18


class Definitions:
    def __init__(
        self, program: ir.Function, interpreter: Interpreter, views: Collection[str]
    ) -> None:
        self._interpreter, self._views = interpreter, views
        self.shared: dict[ir.Var, Result] = {}
        """The shared memory of the block that is running, which all its threads have in common."""
        self._workspaces: dict[str, Result] = {}
        settings = (stmt for stmt, _ in descend(program.body) if isinstance(stmt, ir.Attr))
        pools = [constant(each.value) for each in settings if each.key in DYNAMIC_BYTES]
        self._pool = max((size or _MOST_SHARED for size in pools), default=_MOST_SHARED)
        """The bytes of dynamic shared memory that is allocated with no size."""

    def define(self, stmt: ir.Let | ir.Allocate | ir.Declare, crew: Crew) -> None:
        if isinstance(stmt, ir.Let):
            crew.names[stmt.var] = self._let(stmt, crew)
        elif isinstance(stmt, ir.Declare):
            crew.names[stmt.buffer.data] = self._view(stmt, crew)
        elif not stmt.buffer.scope.startswith("shared"):
            scope = stmt.buffer.scope if crew.block.index else "global"
            crew.names[stmt.buffer.data] = self.allocated(stmt.buffer, scope, crew)
        else:
            if stmt.buffer.data not in self.shared:
                self.shared[stmt.buffer.data] = self.allocated(stmt.buffer, stmt.buffer.scope, crew)
            crew.names[stmt.buffer.data] = self.shared[stmt.buffer.data]

    def _let(self, stmt: ir.Let, crew: Crew) -> Result:
        """TileLang merges its shared buffers, and leaves the name of each on a pointer."""
        found = self._interpreter.result(stmt.value, crew)
        is_tenant = isinstance(stmt.value, ir.Call) and stmt.value.name == "handle_add_byte_offset"
        if is_tenant and isinstance(found, Pointer) and type(found.offset) is int:
            found.memory.has_tenants = not (found.memory.is_private or found.memory.is_global)
            return found._replace(name=stmt.var.name, base=found.offset)
        return found

    def _view(self, stmt: ir.Declare, crew: Crew) -> Result:
        buffer, found = stmt.buffer, self._interpreter.result(stmt.data, crew)
        if isinstance(found, Pointer):
            start, memory = constant(buffer.offset or 0), found.memory
            is_shared = not (memory.is_private or memory.is_global or memory.has_tenants)
            is_placed = start is not None and type(found.offset) is int
            if is_shared and is_placed and buffer.name and buffer.name in self._views:
                base = found.offset + (start or 0) * bits_of(buffer.dtype) // 8
                return found._replace(name=buffer.name, base=base)
        elif type(stmt.data) is ir.Var and stmt.data not in crew.names and buffer.scope == "global":
            # The host has allocated it, for kernels that were split from the host.
            if stmt.data.name not in self._workspaces:
                self._workspaces[stmt.data.name] = self.allocated(buffer, "global", crew)
            return self._workspaces[stmt.data.name]
        return found

    def allocated(self, buffer: ir.Buffer, scope: str, crew: Crew) -> Result:
        numbers = [self._interpreter.exact(e, crew) for e in (*buffer.shape, *buffer.strides)]
        if any(each is None for each in numbers) or "tmem" in scope:
            return UNKNOWN
        extents = [int(np.max(each)) for each in numbers]
        shape, strides = extents[: len(buffer.shape)], extents[len(buffer.shape) :]
        last = sum((extent - 1) * stride for extent, stride in zip(shape, strides, strict=False))
        bits = bits_of(buffer.dtype)
        count = max(last + 1 if strides else math.prod(shape), 0) + (
            constant(buffer.offset or 0) or 0
        )
        size, unit = -(-count * bits // 8), max(scalar_of(buffer.dtype)[1] // 8, 1)
        if scope == "shared.dyn":
            size, unit = size or self._pool, _WIDEST_CELL
        memory = Bank(buffer.name, scope, buffer.dtype, size, unit, crew.block.order.size)
        if not memory.is_followed:
            memory.forget(crew.block.journal, "it is too large to follow")
        return Pointer(memory, buffer.name, bits)
