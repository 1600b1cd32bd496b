"""How much of each buffer is really allocated.

A block's buffer is declared at full size, and only lowering shrinks it. So TVM's own passes
are run, on a module of our own, as far as the last one that changes the size.
"""

from collections import defaultdict
from dataclasses import replace
from math import prod
from typing import Any

import tvm

from tedd.analysis.nest import is_virtual
from tedd.model.schedule import Tensor
from tedd.readers.expressions import buffer_of, constant, size_of, text_of, variables
from tedd.readers.failure import cause_of
from tedd.readers.tensorir.accesses import Memory, Storage
from tedd.readers.tensorir.linear import Amount, amount, is_small, same, simplified
from tedd.readers.tensorir.nest import Loop, Nest
from tedd.readers.tensorir.statements import (
    allocated_by,
    descend,
    expressions_of,
    op_of,
    style_of,
    thread_of,
)
from tedd.readers.tensorir.versions import find_pass, pointer_of

# TVM's default pipeline, in the stretches after which sizes are read. A release lacks some.
_COMPACT = (
    "CanonicalizeLoop LowerCrossThreadReduction LowerInitBlock "
    "PlanAndUpdateBufferAllocationLocation ConvertBlocksToOpaque LiftThreadBinding "
    "ManifestSharedMemoryLocalStage CompactBufferAllocation"
)
_GROWTH = {
    "laid out by auto_copy": "LowerAutoCopy",
    "software pipeline": (
        "UnifyThreadBinding LowerMatchBuffer Simplify StmtSimplify InjectPermutedLayout "
        "InjectSoftwarePipeline"
    ),
    "virtual threads": (
        "TransformMmaBufferLayout LowerOpaqueBlock FlattenBuffer InjectVirtualThread"
    ),
}
_GROWING_ANNOTATIONS = ("auto_copy", "software_pipeline_stage")

# Past these, TVM's recursive passes overflow the stack or run for minutes.
_MOST_NODES = 50_000
_MOST_DEPTH = 500
_MOST_LETS = 1_000


class Sizes:
    """The figures of each buffer that a function uses."""

    def __init__(self, func: Any, nest: Nest, memory: Memory) -> None:
        self.failure: str | None = None
        """Why TVM could not lower the function that far."""
        written = dict.fromkeys(use.storage for uses in memory.uses for use in uses.writes)
        self._shrinking = [storage for storage in written if storage.in_block]
        self._tensors: dict[Storage, Tensor] = {}
        self._elements: dict[Storage, Amount] = {}
        self._unknown = "never written"
        if self._shrinking and not _is_tractable(func):
            self._unknown = "the function is too deep for TVM to compact"
        elif self._shrinking:
            # A context of our own keeps these passes from the user's instruments and options.
            with tvm.transform.PassContext():
                self._lower(func, nest)
        self._flag_copies(nest, memory)

    def tensor(self, storage: Storage) -> Tensor:
        if storage not in self._tensors and storage.in_block:
            return replace(_declared(storage.buffer), size_notes=(self._unknown,))
        if storage not in self._tensors:
            self._measure(storage, storage.buffer)
        return self._tensors[storage]

    def _lower(self, func: Any, nest: Nest) -> None:
        # Compacting a second time, in the middle of the pipeline, would undo the alignment.
        compacted = not any(site.iterators for site in nest.sites) and any(
            _is_padded(storage.buffer) for storage in self._shrinking
        )
        try:
            module = _run("" if compacted else _COMPACT, tvm.IRModule({"main": func}))
        except Exception as error:  # TVM raises many types, and no common base.
            self.failure, self._unknown = cause_of(error), "TVM could not compact it"
            return
        self._unknown = "removed by lowering"
        for storage, buffer in self._find(module).items():
            self._measure(storage, buffer)
        if _may_grow(func) and not self._lower_further(module):
            for storage in self._tensors:
                self._note(storage, "TVM could not lower it further", at_least=True)

    def _lower_further(self, module: Any) -> bool:
        """Run the passes that enlarge buffers, and tell whether all of them ran."""
        if any(_crashes_tvm(stmt, op) for stmt, op, _ in descend(module["main"].body)):
            return False
        for reason, passes in _GROWTH.items():
            try:
                module = _run(passes, module)
            except Exception as error:
                self.failure = cause_of(error)
                return False
            for storage, buffer in self._find(module).items():
                self._grow(storage, _elements(buffer), reason)
        return True

    def _find(self, module: Any) -> dict[Storage, Any]:
        """Each storage's buffer in a lowered module. Passes keep names, but not objects."""
        lowered = defaultdict(list)
        for buffer in reversed(_allocations(module["main"])):
            lowered[str(buffer.name)].append(buffer)
        names = ((storage, str(storage.buffer.name)) for storage in self._shrinking)
        return {storage: lowered[name].pop() for storage, name in names if lowered[name]}

    def _measure(self, storage: Storage, buffer: Any) -> None:
        region = tuple(map(size_of, buffer.shape))
        self._tensors[storage] = replace(_declared(storage.buffer), region=region)
        if storage.is_parameter:
            self._count(storage, prod(map(amount, buffer.shape)))
            return
        self._count(storage, _elements(buffer))
        if _is_padded(buffer):
            self._note(storage, "aligned")

    def _grow(self, storage: Storage, elements: Amount, reason: str) -> None:
        before = self._elements.get(storage)
        if before is not None and not same(before, elements):
            times = simplified(elements // before) if not same(before, 0) else None
            whole = isinstance(times, int) and same(before * times, elements)
            self._note(storage, f"×{times} for {reason}" if whole else reason)
            self._count(storage, elements)

    def _count(self, storage: Storage, elements: Amount) -> None:
        self._elements[storage] = elements
        size = simplified(elements * _item_bytes(storage.buffer.dtype))
        known = isinstance(size, int)
        self._tensors[storage] = replace(
            self._tensors[storage],
            bytes=size if known else None,
            bytes_formula=None if known else text_of(size),
        )

    def _note(self, storage: Storage, note: str, *, at_least: bool = False) -> None:
        tensor = self._tensors[storage]
        self._tensors[storage] = replace(
            tensor, size_notes=(*tensor.size_notes, note), at_least=tensor.at_least or at_least
        )

    def _flag_copies(self, nest: Nest, memory: Memory) -> None:
        """Mark the buffers that a pass which was not run here may still copy or enlarge."""
        around: dict[Storage, set[Loop]] = {}
        for site, uses in zip(nest.sites, memory.uses, strict=True):
            for use in (*uses.reads, *uses.writes):
                around[use.storage] = around.get(use.storage, set(site.loops)) & set(site.loops)
        doubled = {
            site.stmt.node
            for site in nest.sites
            if site.op == "attr" and site.stmt.attr_key == "double_buffer_scope"
        }
        for storage, loops in around.items():
            if storage.is_parameter or self.tensor(storage).region is None:
                continue
            styles = {style_of(loop.stmt) for loop in loops if not same(loop.axis.extent, 1)}
            if "vectorized" in styles:
                self._note(storage, "inside a vectorized loop", at_least=True)
            if not storage.in_block and any(map(is_virtual, styles)):
                self._note(storage, "inside a virtual thread", at_least=True)
            if pointer_of(storage.buffer) in doubled:
                self._note(storage, "to be double buffered", at_least=True)
            if str(storage.buffer.dtype).startswith("bfloat16"):
                self._note(storage, "may be widened to float32", at_least=True)


def _declared(buffer: Any) -> Tensor:
    shape = tuple(map(size_of, buffer.shape))
    return Tensor(str(buffer.name), shape, str(buffer.dtype), str(buffer.scope()))


def _elements(buffer: Any) -> Amount:
    if len(buffer.strides):
        return amount(buffer.shape[0]) * amount(buffer.strides[0])
    return prod(map(amount, buffer.shape))


def _is_padded(buffer: Any) -> bool:
    return not same(_elements(buffer), prod(map(amount, buffer.shape)))


def _item_bytes(dtype: Any) -> int:
    parsed = tvm.DataType(str(dtype))
    return int(parsed.bits * parsed.lanes + 7) // 8


def _run(names: str, module: Any) -> Any:
    for found in filter(None, map(find_pass, names.split())):
        module = found(module)
    return module


def _allocations(func: Any) -> list[Any]:
    """The buffers that a function allocates, in the order in which they are first written."""
    allocated: dict[Any, Any] = {}
    written: list[Any] = []
    for stmt, op, _ in descend(func.body):
        if op == "block":
            allocated |= {pointer_of(buffer): buffer for buffer in stmt.block.alloc_buffers}
            written += [pointer_of(buffer_of(match.source)) for match in stmt.block.match_buffers]
        elif op == "allocate":
            buffer = allocated_by(stmt)
            allocated[pointer_of(buffer)] = buffer
        elif op == "store":
            written.append(pointer_of(stmt.buffer))
        elif op == "evaluate":
            written += variables(stmt.value)
    order = dict.fromkeys([*written, *allocated])
    return [allocated[pointer] for pointer in order if pointer in allocated]


def _may_grow(func: Any) -> bool:
    """Whether any pass after compaction has reason to enlarge a buffer."""
    for stmt, op, _ in descend(func.body):
        annotations = stmt.block.annotations if op == "block" else {}
        annotations = stmt.annotations if op == "for" else annotations
        if is_virtual(thread_of(stmt, op)) or any(
            key in annotations for key in _GROWING_ANNOTATIONS
        ):
            return True
    return False


def _crashes_tvm(stmt: Any, op: str) -> bool:
    """Whether a pass after compaction would end the process on this statement, not raise."""
    if op == "block":
        return "auto_copy" in stmt.block.annotations and op_of(stmt.block.body) != "for"
    return is_virtual(thread_of(stmt, op)) and constant(expressions_of(stmt, op)[-1]) is None


def _is_tractable(func: Any) -> bool:
    lets = 0
    for stmt, op, _ in descend(func.body):
        lets += op in ("let", "allocate", "declare", "assert") and hasattr(stmt, "body")
        if not all(is_small(expr, _MOST_NODES, _MOST_DEPTH) for expr in expressions_of(stmt, op)):
            return False
    return lets <= _MOST_LETS
