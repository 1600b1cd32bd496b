"""From a loop program, and values for its symbolic sizes, to its script of actions."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import cast

from tedd.analysis.checks.code import negated
from tedd.analysis.nest import is_virtual
from tedd.analysis.results.actions import (
    Action,
    Dimension,
    Holder,
    Script,
    Spread,
    UnmodelledError,
)
from tedd.analysis.results.intrinsics import (
    FRAGMENT_SCOPES,
    GATHERING,
    Intrinsics,
    pointer_of,
)
from tedd.analysis.results.scalars import in_lane, lanes_of, rebuilt, resolved, scalar_bits
from tedd.analysis.results.touches import Recorder, Whereabouts, flat_index
from tedd.base.trampoline import Steps, run
from tedd.ir import grammar as ir
from tedd.ir.lengths import as_expr, combined, product
from tedd.ir.node import IrNode, bottom_up
from tedd.ir.values import Values
from tedd.ir.walks import ALLREDUCE, READS_MARK, WRITES_MARK, descend, walk
from tedd.model.device import WARP
from tedd.model.schedule import Kind

_MOST_THREADS = 4096
_ZERO = as_expr(0)
_BARRIERS = ("tvm_storage_sync", "cuda.cta_sync")


def script_of(program: ir.Function, sizes: Mapping[ir.Var, int], *, is_lowered: bool) -> Script:
    flattener = _Flattener(sizes, is_lowered)
    for parameter in program.parameters:
        if isinstance(parameter, ir.Buffer):
            flattener.add_argument(parameter)
    run(flattener.body(program.body, Whereabouts()))
    return flattener.script


def _neighbours(first: ir.Expr, count: int) -> ir.Ramp:
    return ir.Ramp(first, as_expr(1), as_expr(count), f"int32x{count}")


class _Flattener:
    def __init__(self, sizes: Mapping[ir.Var, int], is_lowered: bool) -> None:
        self.script = Script()
        self._is_lowered = is_lowered
        self._meanings: dict[ir.Var, ir.Expr] = {v: ir.Int(n, v.dtype) for v, n in sizes.items()}
        self._memories: dict[ir.Var, Holder] = {}
        self._recorder = Recorder(self.script, self._memories)
        self._tags: dict[str, Dimension] = {}
        """The blocks and threads of the kernel that is being read."""
        self._intrinsics: Intrinsics | None = None
        self._copied: dict[ir.Expr, ir.Expr] = {}
        """TVM drops a copy into the very storage that it reads, so one name stands for both."""
        self._count = 0

    def _number(self, expr: ir.Expr) -> int | None:
        value = Values({}).of(resolved(expr, self._meanings))
        return None if value is None else int(value)

    def add_argument(self, buffer: ir.Buffer) -> None:
        self._add(buffer, None)

    def _add(self, buffer: ir.Buffer, place: Whereabouts | None) -> Holder:
        last = [as_expr(combined("Sub", extent, 1)) for extent in buffer.shape]
        size = self._number(self._flat(buffer, last, whole=True))
        is_fragment = buffer.scope.startswith(FRAGMENT_SCOPES)
        if size is not None:
            size = max(size + 1, 0) * (WARP if is_fragment else lanes_of(buffer))
        around = None if place is None else place.dimensions
        memory = Holder(buffer.name, buffer.scope, scalar_bits(buffer.dtype), size, around=around)
        memory.is_ours = buffer.scope == GATHERING
        extents = tuple(self._number(extent) or 0 for extent in buffer.shape)
        if size == math.prod(extents) and not (place and self._is_lowered):
            memory.shape = extents
        if size is None:
            memory.doubt = "data decides its size"
        elif buffer.scope.startswith(("warp", "m16n8k8")):
            memory.doubt = f"the scope {buffer.scope} is not modelled"
        self._memories[buffer.data] = memory
        self.script.memories.append(memory)
        return memory

    def _flat(self, buffer: ir.Buffer, indices: list[ir.Expr], *, whole: bool = False) -> ir.Expr:
        """Flattening has folded a view's offset into its index, and still states it."""
        is_flat = len(indices) == 1 and (self._is_lowered or not buffer.shape) and not whole
        if is_flat or not indices:
            return indices[0] if indices else _ZERO
        if len(buffer.strides) not in (0, len(indices)):  # As cache_index leaves it.
            raise UnmodelledError(f"{buffer.name} has not one stride for each of its axes")
        packed = [as_expr(product(buffer.shape[n + 1 :])) for n in range(len(indices))]
        return flat_index(indices, buffer.strides or packed, buffer.offset or _ZERO)

    def _resolved(self, root: ir.Expr) -> ir.Expr:
        """Each load gets one flat index too, which counts scalars."""
        made: dict[IrNode, ir.Expr] = {}
        for expr in bottom_up([root], lambda each: each.operands):
            made[expr] = new = rebuilt(expr, made)
            if isinstance(new, ir.Load):
                index, lanes = self._flat(new.buffer, list(new.indices)), lanes_of(new.buffer)
                if lanes > 1 and lanes_of(index) > 1:
                    raise UnmodelledError(f"it takes several vectors of {new.buffer.name} at once")
                if lanes > 1:
                    index = _neighbours(as_expr(combined("Mul", index, lanes)), lanes)
                made[expr] = replace(new, indices=(index,))
        return resolved(made[root], self._meanings)

    def body(self, statements: ir.Statements, place: Whereabouts) -> Steps[None]:
        for stmt in statements:
            if isinstance(stmt, ir.For):
                yield self._loop(stmt, place)
            elif isinstance(stmt, ir.Block):
                yield self._block(stmt, place)
            else:
                for inner, where in self._statement(stmt, place):
                    yield self.body(inner, where)

    def _statement(
        self, stmt: ir.Stmt, place: Whereabouts
    ) -> list[tuple[ir.Statements, Whereabouts]]:
        """Gives what is still to be read for it."""
        match stmt:
            case ir.Store(buffer, indices, value, mask):
                cell = self._resolved(ir.Load(buffer, indices, buffer.dtype, mask))
                self._recorder.store(place, cast(ir.Load, cell), self._resolved(value))
            case ir.Let(var, value):
                self._let(var, self._resolved(value), replace(place, marks=()))
            case ir.Allocate(buffer, _, annotations):
                memory = self._add(buffer, place)
                if any(entry.key == "data" for entry in annotations):
                    memory.around = None  # A constant has its values from the start.
            case ir.Declare(buffer, data):
                if (pointer := pointer_of(data)) and pointer in self._memories:
                    self._memories[buffer.data] = self._memories[pointer]
                else:
                    self._recorder.evaluation(place, self._resolved(data))
            case ir.Evaluate(ir.Int()) if len(place.marks) == 2:
                source, copy = place.marks
                if source.value is copy.value:
                    self._copied[copy.subject] = source.subject
            case ir.Evaluate(value):
                return self._evaluation(value, place)
            case ir.If(condition, body, otherwise):
                test = self._tested(condition, place)
                rest = [(otherwise.body, place.under(negated(test)))] if otherwise else []
                return [(body, place.under(test)), *rest]
            case ir.While(condition, body):
                self._tested(condition, place)
                return [(body, replace(place, is_certain=False))]
            case ir.Attr(key, _, value, body) if key in (READS_MARK, WRITES_MARK):
                name = self._copied.get(stmt.subject, stmt.subject)
                mark = ir.Attr(key, name, self._resolved(value), ())
                return [(body, replace(place, marks=(*place.marks, mark)))]
            case ir.Attr("pragma_auto_unroll_max_step", _, _, body):
                return [(body, replace(place, unrolls=True))]
            case ir.Attr(body=body) | ir.Scope(body):
                return [(body, place)]
            case ir.Jump(word):
                raise UnmodelledError(f"its {word} statement is not modelled")
            case ir.Unknown(what):
                raise UnmodelledError(f"{what.kind} is not modelled")
            case ir.TileOp() | ir.Ids():
                raise UnmodelledError("its tile operations and ids are not lowered")
        return []

    def _tested(self, condition: ir.Expr, place: Whereabouts) -> ir.Expr:
        test = self._resolved(condition)
        self._recorder.evaluation(place, test, "a branch")
        return test

    def _let(self, var: ir.Var, value: ir.Expr, place: Whereabouts) -> None:
        """One that reads memory must do so now, and so is kept in a cell."""
        is_pointer = var.dtype == "handle"
        if is_pointer:
            self._recorder.evaluation(place, value)
        elif not any(isinstance(each, ir.Load) for each in walk(value)):
            self._meanings[var] = value
        else:
            lanes = lanes_of(var)
            buffer = ir.Buffer(var.name, ir.Var(var.name, "handle", self._fresh()), "", ())
            memory = Holder(var.name, "local", 0, lanes, around=place.dimensions, is_ours=True)
            self._memories[buffer.data] = memory
            self.script.memories.append(memory)
            every = _neighbours(_ZERO, lanes)
            cell = self._meanings[var] = ir.Load(
                buffer, (every if lanes > 1 else _ZERO,), var.dtype
            )
            self._recorder.store(place, cell, value)

    def _evaluation(
        self, value: ir.Expr, place: Whereabouts
    ) -> list[tuple[ir.Statements, Whereabouts]]:
        if isinstance(value, ir.Call) and value.name in _BARRIERS:
            self._wait(place)
            return []
        call = resolved(value, self._meanings)
        if isinstance(call, ir.Call) and self._intrinsics and self._is_lowered:
            spelled = self._intrinsics.spelled(call)
            if spelled is not None:
                return [(spelled, place)]
        self._recorder.evaluation(place, self._resolved(value))
        if isinstance(call, ir.Call) and call.name == ALLREDUCE:
            for each in walk(call):
                if isinstance(each, ir.Load) and each.buffer.data in self._memories:
                    self._memories[each.buffer.data].doubt = f"{ALLREDUCE} may write it"
        return []

    def _block(self, block: ir.Block, place: Whereabouts) -> Steps[None]:
        """Only in a program that is not lowered."""
        for iterator in block.iterators:
            self._let(iterator.var, self._resolved(iterator.value or iterator.var), place)
        if block.predicate:
            place = place.under(self._tested(block.predicate, place))
        for buffer in block.allocations:
            self._add(buffer, place)
        for match in block.matches:
            if memory := self._memories.get(match.source.buffer.data):
                memory.doubt = f"{block.name} matches a region of it"
        reducing = [each for each in block.iterators if Kind(each.kind) == Kind.COMM_REDUCE]
        term = (self._resolved(each.var) for each in reducing)
        first = place = replace(place, term=(*place.term, *filter(place.knows, term)))
        for each in reducing:
            first = first.under(self._resolved(ir.Binary("EQ", each.var, each.span.start, "bool")))
        yield self.body(block.init, first)
        yield self.body(block.body, place)

    def _loop(self, loop: ir.For, place: Whereabouts) -> Steps[None]:
        if loop.thread and not is_virtual(loop.thread):
            yield self._threads(loop, place)
            return
        start, extent = (self._tested(end, place) for end in (loop.span.start, loop.span.extent))
        step = self._resolved(loop.step or as_expr(1))
        rounds = as_expr(
            combined("FloorDiv", combined("Sub", combined("Add", extent, step), 1), step)
        )
        rounds = rounds if loop.step else extent
        self._meanings.pop(loop.var, None)
        exact = self._number(rounds)
        most = place.greatest(rounds) if exact is None else exact
        if not (place.knows(rounds) and place.knows(start) and math.isfinite(most)):
            yield self.body(loop.body, replace(place, is_certain=False))
            return
        is_first = all(each.spread == "serial" for each in place.dimensions)
        spread: Spread = "parallel" if loop.style == "parallel" and is_first else "serial"
        var = ir.Var(loop.var.name, "int32", self._fresh())
        value = as_expr(combined("Add", start, combined("Mul", var, step)))
        self._meanings[loop.var] = value
        may_unroll = place.unrolls or loop.style == "unrolled"
        inside = place.inside(Dimension(loop.var.name, spread, int(most), var, value, may_unroll))
        # Where TVM makes scalar code of a vector store, its marks are left outside the new loop.
        marks = tuple(replace(mark, value=in_lane(mark.value, var)) for mark in place.marks)
        inside = replace(inside, marks=marks)
        if exact is None:
            inside = inside.under(ir.Binary("LT", var, rounds, "bool"))
        if most > 0:
            yield self.body(loop.body, inside)

    def _threads(self, loop: ir.For, place: Whereabouts) -> Steps[None]:
        """Every statement of a kernel is run by all its threads, wherever their loops begin."""
        is_launch, host = not self._tags, place
        if is_launch:
            self._wait(host)
            self._launch(loop)
            place = place.inside(*self._tags.values())
        own = self._tags[str(loop.thread)]
        self._meanings[loop.var] = as_expr(
            combined("Add", self._resolved(loop.span.start), own.var)
        )
        if all(each.count > 0 for each in self._tags.values()):
            yield self.body(loop.body, place)
        if is_launch:
            self._tags, self._intrinsics = {}, None
            self._wait(host)

    def _wait(self, place: Whereabouts) -> None:
        self.script.actions.append(Action(place.dimensions, (), is_barrier=True))

    def _launch(self, outermost: ir.For) -> None:
        counts: dict[str, int] = {}
        lets: dict[ir.Var, ir.Expr] = {}
        for loop, _ in descend((outermost,)):
            if isinstance(loop, ir.Let):
                lets[loop.var] = resolved(loop.value, lets)
            elif isinstance(loop, ir.For) and loop.thread and not is_virtual(loop.thread):
                count = self._number(resolved(loop.span.extent, lets))
                if count is None or counts.setdefault(loop.thread, count) != count:
                    raise UnmodelledError(f"{loop.thread} has no single known extent")
                if not loop.thread.startswith(("blockIdx.", "threadIdx.")):
                    raise UnmodelledError(f"the thread tag {loop.thread} is not modelled")
        for tag in sorted(counts, key=lambda tag: (tag[0], -ord(tag[-1]))):
            var = ir.Var(tag, "int32", self._fresh())
            spread: Spread = "block" if tag.startswith("blockIdx") else "thread"
            self._tags[tag] = Dimension(tag, spread, counts[tag], var, var)
        threads = [each for each in self._tags.values() if each.spread == "thread"]
        if math.prod(each.count for each in threads) > _MOST_THREADS:
            raise UnmodelledError("no device has so many threads in a block")
        self._intrinsics = Intrinsics(threads, self._scope)

    def _scope(self, pointer: ir.Var) -> str:
        return self._memories[pointer].scope if pointer in self._memories else ""

    def _fresh(self) -> int:
        """Negative numbers keep our variables apart from the program's own."""
        self._count += 1
        return -2 - self._count
