"""Which memory each site reads and writes, seen through views and matched buffers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tedd.readers.expressions import LOADS, buffer_of, constant, variables, walk
from tedd.readers.tensorir.linear import is_variable
from tedd.readers.tensorir.nest import Nest, Site, conditions_of
from tedd.readers.tensorir.statements import allocated_by, expressions_of, ranges_of
from tedd.readers.tensorir.versions import parameter_buffers, pointer_of

_READ, _WRITE = 1, 2
"""The bits of tvm_access_ptr's mask."""

_LOADS_AS_PLACES = (".address_of", ".tvm_thread_allreduce")


@dataclass(eq=False)
class Storage:
    """One piece of memory, however many buffers view it."""

    buffer: Any
    """The buffer that it was declared as."""
    is_parameter: bool = False
    in_block: bool = False
    """A block allocates it, so lowering will shrink it to what is used."""


@dataclass(frozen=True, eq=False)
class Use:
    """A read or a write."""

    site: Site
    storage: Storage
    buffer: Any = None
    """The view that `ranges` index."""
    ranges: list[tuple[Any, Any]] | None = None
    """The start and extent in each dimension; None where only a pointer is passed on."""
    whole: bool = True
    """Every element of `ranges` is touched each time that the site runs."""


@dataclass(frozen=True)
class Uses:
    reads: list[Use]
    writes: list[Use]


class Memory:
    """The storage of one function, and what each of its sites does with it."""

    def __init__(self, func: Any, nest: Nest) -> None:
        self._storages: dict[Any, Storage] = {}
        self._matched: dict[Any, Any] = {}
        buffers = parameter_buffers(func)
        # A kernel that has been split off takes bare pointers instead.
        self._passed = {*func.params, *map(pointer_of, buffers)}
        for buffer in buffers:
            self._storage(buffer)
        if nest.root is not None:
            self._declare_block(nest.root)
        for site in nest.sites:
            for stmt, op in site.statements:
                self._declare(stmt, op)
        for stmt in nest.declarations:
            self._declare(stmt, "declare")
        self.uses = [self._uses(site) for site in nest.sites]
        self.parameters = [s for s in dict.fromkeys(self._storages.values()) if s.is_parameter]

    def _storage(self, buffer: Any, pointer: Any = None, *, in_block: bool = False) -> Storage:
        pointer = pointer_of(buffer) if pointer is None else pointer
        if pointer not in self._storages:
            self._storages[pointer] = Storage(buffer, pointer in self._passed, in_block)
        return self._storages[pointer]

    def _declare(self, stmt: Any, op: str) -> None:
        if op == "block":
            self._declare_block(stmt.block)
        elif op == "allocate":
            self._storage(allocated_by(stmt))
        elif op == "declare":
            data = stmt.data if hasattr(type(stmt), "data") else None
            known = (var for var in variables(data) if var in self._storages or var in self._passed)
            viewed = next(known, pointer_of(stmt.buffer))
            self._storages[pointer_of(stmt.buffer)] = self._storage(stmt.buffer, viewed)

    def _declare_block(self, block: Any) -> None:
        for buffer in block.alloc_buffers:
            self._storage(buffer, in_block=True)
        for match in block.match_buffers:
            self._matched[pointer_of(match.buffer)] = match.source

    def _uses(self, site: Site) -> Uses:
        uses = Uses([], [])
        if site.op == "block" and not site.is_container:
            block = site.stmt.block
            branching = any(op in ("if", "while") for _, op in site.statements)
            uses.reads.extend(self._use(site, buffer_of(r), ranges_of(r)) for r in block.reads)
            uses.writes.extend(
                self._use(site, buffer_of(r), ranges_of(r), not branching) for r in block.writes
            )
        # A block's own lists leave out what its bindings and conditions read, and may be empty.
        settled = {use.storage for use in (*uses.reads, *uses.writes)} | self._scratch(site)
        for use, mask in self._found_in(site):
            if mask & _READ and use.storage not in settled:
                uses.reads.append(use)
            if mask & _WRITE and use.storage not in settled:
                uses.writes.append(use)
        return uses

    def _scratch(self, site: Site) -> set[Storage]:
        """What a block's body allocates for itself. Its text shows that; no edge can."""
        body = site.statements[len(site.preludes) + 1 :]
        return {self._storage(allocated_by(stmt)) for stmt, op in body if op == "allocate"}

    def _found_in(self, site: Site) -> Iterator[tuple[Use, int]]:
        exprs = [branch.condition for branch in conditions_of(site)] if site.op == "block" else []
        for stmt, op in site.statements:
            exprs += expressions_of(stmt, op)
            if op == "store":
                yield self._use(site, stmt.buffer, _points(stmt), stmt is site.stmt), _WRITE
        masks: dict[Any, int] = {}
        for node in walk(*exprs):
            kind = type(node).__name__
            if kind in LOADS:
                yield self._use(site, buffer_of(node), _points(node)), _READ
            elif kind == "Call":
                yield from self._pointers(site, node, masks)

    def _pointers(self, site: Site, call: Any, masks: dict[Any, int]) -> Iterator[tuple[Use, int]]:
        """A callee may read and write what it is pointed to, unless a mask says which."""
        name, args = str(getattr(call.op, "name", "")), list(call.args)
        mask = masks.get(call, _READ | _WRITE)
        if name.endswith(".tvm_access_ptr"):
            masks[args[1]] = mask = constant(args[4]) or mask
        elif name.endswith((".isnullptr", ".tvm_struct_get")):
            return
        elif name.endswith(".tvm_thread_allreduce"):
            # After the count, the values and a condition come the places for the results.
            args = args[2 + int(args[0]) :]
        for arg in args:
            if name.endswith(_LOADS_AS_PLACES) and type(arg).__name__ in LOADS:
                yield self._use(site, buffer_of(arg), None, False), _WRITE
            elif is_variable(arg) and arg in self._matched:
                source = self._matched[arg]
                yield self._use(site, buffer_of(source), ranges_of(source), False), mask
            elif is_variable(arg) and arg in self._storages:
                yield Use(site, self._storages[arg], whole=False), mask

    def _use(self, site: Site, buffer: Any, ranges: Any, whole: bool = True) -> Use:
        while self._matched and (source := self._matched.get(pointer_of(buffer))) is not None:
            buffer, ranges, whole = buffer_of(source), ranges_of(source), False
        return Use(site, self._storage(buffer), buffer, ranges, whole)


def _points(access: Any) -> list[tuple[Any, Any]]:
    return [_span(index) for index in access.indices]


def _span(index: Any) -> tuple[Any, Any]:
    if type(index).__name__ == "Ramp" and constant(index.stride) == 1:
        return index.base, index.lanes
    return index, 1
