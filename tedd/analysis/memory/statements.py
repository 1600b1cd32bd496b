"""The references in a body of statements: a TensorIR function, or the body of a TE extern."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from tedd.analysis.checks.code import negated, substituted
from tedd.analysis.memory.references import (
    INDEX_OF,
    Context,
    Holding,
    Level,
    Reference,
    branches_of,
    loads_of,
    operations_in,
    with_lanes,
)
from tedd.ir import grammar as ir
from tedd.ir.dtypes import lane_count
from tedd.ir.lengths import Length, as_expr, combined, constant
from tedd.ir.node import IrNode
from tedd.ir.printer import Printer
from tedd.ir.walks import descend, evaluated, following, nested, variables
from tedd.model.memory import AccessKind
from tedd.model.schedule import Kind, Path

BY_INTRINSIC = "an intrinsic makes it"

Pending = list[tuple[ir.Stmt, Context]]


class BodyReader:
    """Goes through statements in program order, and gathers what they load and store."""

    def __init__(self, holding_of: Callable[[ir.Buffer], Holding]) -> None:
        self.references: list[Reference] = []
        self.meanings: dict[ir.Expr, ir.Expr] = {}
        """Loops, iterators and lets, in terms of the variables that count rounds."""
        self._holding_of = holding_of
        self._matched: dict[ir.Var, ir.Region] = {}
        self._printer = Printer()

    def resolved(self, expr: ir.Expr) -> ir.Expr:
        return substituted(expr, self.meanings)

    def read(self, body: ir.Statements, context: Context) -> None:
        pending = [(stmt, context) for stmt in reversed(body)]
        while pending:
            pending += self.visit(*pending.pop())[::-1]

    def visit(self, stmt: ir.Stmt, context: Context, path: Path | None = None) -> Pending:
        """Reads one statement, and gives those that it holds. `path` is that of a loop."""
        if isinstance(stmt, ir.Store):
            self.store(stmt, context)
            return []
        self.loads(evaluated(stmt), context)
        inner = context
        match stmt:
            case ir.Block():
                return self._block(stmt, context)
            case ir.For():
                inner = self._loop(stmt, context, path)
            case ir.If(condition, _, otherwise):
                test = self.resolved(condition)
                then, other = context.guarded(test), context.guarded(negated(test))
                return [(s, then) for s in stmt.body] + ([(otherwise, other)] if otherwise else [])
            case ir.While():
                rounds = Level(ir.Var("while", "int32", -1 - len(context.levels)), None)
                inner = replace(context, levels=(*context.levels, rounds))
            case ir.Let(var, value):
                self.meanings[var] = self.resolved(value)
        return [(s, inner) for s in nested(stmt)] + [(s, context) for s in following(stmt)]

    def loads(self, exprs: Iterable[ir.Expr], context: Context) -> None:
        exprs = list(exprs)
        branches = tuple(map(self.resolved, branches_of(*exprs)))
        for load, tests in loads_of(*exprs):
            self.add(load, "read", context.guarded(*map(self.resolved, tests))).branches = branches

    def store(self, store: ir.Store, context: Context) -> None:
        self.loads(evaluated(store), context)
        masks = [self.resolved(store.mask)] if store.mask else []
        added = self.add(store, "write", context.guarded(*masks))
        added.branches = tuple(map(self.resolved, branches_of(store.value)))
        added.operations = operations_in(self.resolved(store.value)) * lane_count(
            store.buffer.dtype
        )

    def add(self, node: ir.Load | ir.Store, kind: AccessKind, context: Context) -> Reference:
        text = node.buffer.name + self._printer.subscript(node.indices)
        return self._added(node.buffer, node.indices, kind, context, text, node)

    def add_region(self, region: ir.Region, kind: AccessKind, context: Context) -> None:
        """What an intrinsic is handed: its elements are known, but not its requests."""
        context, indices = replace(context, unknown=BY_INTRINSIC), []
        for n, span in enumerate(region.spans):
            level = Level(ir.Var("element", "int32", -1 - n), None)
            context, counter = context.inside(level, self.resolved(span.extent))
            indices.append(as_expr(combined("Add", span.start, counter)))
        text = self._printer.text(region)
        self._added(region.buffer, tuple(indices), kind, context, text).operations = None

    def add_pointer(self, buffer: ir.Buffer, kind: AccessKind, context: Context) -> None:
        holding = self._holding_of(buffer)
        self.references.append(Reference(context, kind, holding, buffer.name, None, None, None))

    def match(self, matches: Iterable[ir.Match]) -> None:
        for each in matches:
            if each.buffer.data is not each.source.buffer.data:
                self._matched[each.buffer.data] = each.source

    def _added(
        self,
        buffer: ir.Buffer,
        indices: tuple[ir.Expr, ...],
        kind: AccessKind,
        context: Context,
        text: str,
        node: IrNode | None = None,
    ) -> Reference:
        context, indices = with_lanes(context, tuple(map(self.resolved, indices)))
        for _ in self._matched:  # No chain is longer, unless buffers match in a circle.
            if (source := self._matched.get(buffer.data)) is None:
                break
            within: list[Length] = [0] * (len(source.spans) - len(indices))
            pairs = zip(source.spans, [*within, *indices], strict=False)
            indices = tuple(as_expr(combined("Add", self.resolved(s.start), i)) for s, i in pairs)
            buffer = source.buffer
        known = indices if len(indices) == len(buffer.shape) else None
        self.references.append(
            Reference(context, kind, self._holding_of(buffer), text, known, node)
        )
        return self.references[-1]

    def _loop(self, loop: ir.For, context: Context, path: Path | None) -> Context:
        if loop.thread in INDEX_OF and not context.launch:
            context = replace(context, launch=_launch_of(loop))
        extent: Length = self.resolved(loop.span.extent)
        step = self.resolved(loop.step) if loop.step else 1
        extent = combined("FloorDiv", combined("Add", extent, combined("Sub", step, 1)), step)
        # A variable of its own, so that it does not stand for both the round and the loop's value.
        var = ir.Var(loop.var.name, "int32", -1 - len(context.levels))
        inner, counter = context.inside(Level(var, None, path, loop.style, loop.thread), extent)
        value = combined("Add", self.resolved(loop.span.start), combined("Mul", counter, step))
        self.meanings[loop.var] = as_expr(value)
        return inner

    def _block(self, block: ir.Block, context: Context) -> Pending:
        if block.predicate:
            context = context.guarded(self.resolved(block.predicate))
        self.meanings |= {d.var: self.resolved(d.value) for d in block.iterators if d.value}
        self.match(block.matches)
        firsts = [
            self.resolved(ir.Binary("EQ", domain.var, domain.span.start, "bool"))
            for domain in block.iterators
            if Kind(domain.kind) is Kind.COMM_REDUCE
        ]
        at_first = replace(context.guarded(*firsts), is_init=True)
        return [(s, at_first) for s in block.init] + [(s, context) for s in block.body]


def _launch_of(outermost: ir.For) -> tuple[Level, ...]:
    """The blocks and threads of a kernel that the snapshot does not list, as in a TE extern."""
    sizes: dict[str | None, list[int | None]] = {tag: [1] for tag in INDEX_OF}
    for stmt, _ in descend((outermost,)):
        if isinstance(stmt, ir.For) and stmt.thread in sizes:
            sizes[stmt.thread].append(constant(stmt.span.extent))
    return tuple(
        Level(
            var, None if None in sizes[tag] else max(filter(None, sizes[tag])), None, "bound", tag
        )
        for tag, var in INDEX_OF.items()
    )


def across_threads(references: list[Reference], reducing: Iterable[ir.Expr]) -> list[Reference]:
    """The references of a reduction, once those of its loops that are threads are lowered.

    Partial sums are then kept in registers, and one thread stores the result.
    """
    counters = variables(*reducing)
    if not any(INDEX_OF[tag] in counters for tag in INDEX_OF if tag.startswith("thread")):
        return references
    written = {each.holding for each in references if each.kind == "write"}
    kept = []
    for each in references:
        if each.holding not in written:
            kept.append(each)
        elif each.kind == "write" and not each.context.is_init:
            firsts = (ir.Binary("EQ", var, as_expr(0), "bool") for var in counters)
            kept.append(
                replace(each, context=each.context.guarded(*firsts), computed_in=each.context)
            )
    return kept
