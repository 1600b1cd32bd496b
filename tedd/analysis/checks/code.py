"""What each stage evaluates, in terms of its loops: the same for TE and for TensorIR."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import cast

from tedd.analysis.lineage import Lineage
from tedd.analysis.loops.sites import Site, sites_of
from tedd.analysis.nest import Nest
from tedd.ir import grammar as ir
from tedd.ir.lengths import Length, as_expr, combined, constant
from tedd.ir.node import IrNode, bottom_up, parts, replaced
from tedd.ir.ranges import Interval, Ranges, interval_of
from tedd.ir.sums import as_length
from tedd.ir.walks import descend, variables
from tedd.model.schedule import Path, Size


@dataclass
class StageCode:
    """The body of one stage."""

    statements: list[ir.Stmt]
    """Those that it holds at any depth, but for those of other stages."""
    loops: dict[Path, ir.Var]
    """The variable of each loop around it."""
    intervals: dict[ir.Var, Interval]
    meanings: Mapping[ir.Expr, ir.Expr]
    """The values of iterators and lets."""
    site: Site | None = None
    """None in TE, where guards come only with lowering."""
    unplaced: frozenset[ir.Var] = frozenset()
    """Variables that stand for where a TE stage's region starts."""
    values: Mapping[Path, Length] = field(default_factory=dict)
    """In TE, how far each itervar is from its start."""

    def resolved(self, expr: ir.Expr) -> ir.Expr:
        """`expr` with loops in place of iterators and lets."""
        return substituted(expr, self.meanings)

    def simplified(self, expr: ir.Expr) -> ir.Expr:
        """Resolved, and without what cannot change its value."""
        return as_expr(as_length(self._ranges.simplified(self.resolved(expr))))

    def by_thread(self, expr: ir.Expr) -> ir.Expr:
        """Simplified, with one variable for all the loops of one thread tag."""
        tags: dict[ir.Expr, ir.Expr] = {}
        for loop in (loop.stmt for loop in self.site.loops) if self.site else ():
            if constant(loop.span.extent) == 1:
                tags[loop.var] = loop.span.start
            elif loop.thread:
                tags[loop.var] = ir.Var(loop.thread, "int32", -1)
        return substituted(self.simplified(expr), tags)

    @cached_property
    def _ranges(self) -> Ranges:
        return Ranges(self.intervals)

    @cached_property
    def guards(self) -> list[ir.Expr]:
        """The conditions under which it runs, simplified."""
        if self.site is None:
            return []
        blocks = (site.block for site in (*self.site.containers, self.site) if site.block)
        tests = [block.predicate for block in blocks if block.predicate]
        tests += [branch.condition for branch in self.site.branches]
        return list(map(self.simplified, tests))

    def never_holds(self, test: ir.Expr) -> bool:
        """Whether TVM drops what stands under a condition."""
        dropped_at = False
        while isinstance(test, ir.Unary) and test.op == "Not":
            test, dropped_at = test.a, not dropped_at
        value = self.simplified(test)
        return isinstance(value, ir.Int) and bool(value.value) == dropped_at


def named_length(size: Size) -> Length:
    """A number as it is, and a symbolic size as a variable that has its text for a name."""
    return size if isinstance(size, int) else ir.Var(size or "?", "int32", -1)


def negated(test: ir.Expr) -> ir.Expr:
    return ir.Unary("Not", test, "bool")


def conditions_around(site: Site) -> dict[object, ir.Expr]:
    """What holds where a site runs, by the branch, block or while loop that each belongs to."""
    found: dict[object, ir.Expr] = {
        branch: negated(branch.condition) if branch.opposite_of else branch.condition
        for branch in site.branches
    }
    for outer in site.containers:
        if outer.block and outer.block.predicate:
            found[outer] = outer.block.predicate
        elif isinstance(outer.stmt, ir.While):
            found[outer] = outer.stmt.condition
    return found


def substituted(root: ir.Expr, meanings: Mapping[ir.Expr, ir.Expr]) -> ir.Expr:
    if meanings.keys().isdisjoint(variables(root)):
        return root
    made: dict[IrNode, IrNode] = {}
    for node in bottom_up([cast(IrNode, root)], _changeable):
        if isinstance(node, ir.Var | ir.Buffer):
            made[node] = meanings.get(node, node)
        else:
            made[node] = type(node)(*replaced(node, made.__getitem__))
    return cast(ir.Expr, made[root])


def _changeable(node: IrNode) -> list[IrNode]:
    return [] if isinstance(node, ir.Buffer) else parts(node)


def code_of(nest: Nest, lineage: Lineage, wanted: Collection[int]) -> dict[int, StageCode]:
    """By stage. One is left out if the snapshot does not say how its loops index it.

    In TE, where each takes work of its own, so is one that is not `wanted`.
    """
    program = nest.schedule.program
    if program is None:
        return {}
    if nest.schedule.dialect == "te":
        return _of_ops(nest, lineage, program, wanted) if nest.schedule.ranges == "exact" else {}
    return _of_sites(nest, program)


def _of_sites(nest: Nest, program: ir.Function) -> dict[int, StageCode]:
    sites = sites_of(program).sites
    first = len(nest.schedule.stages) - len(sites)
    found: dict[int, StageCode] = {}
    meanings: dict[ir.Expr, ir.Expr] = {}
    for number, site in enumerate(sites, first) if first >= 0 else ():
        paths = list(nest.outward(nest.innermost(number)))[::-1]
        if len(paths) != len(site.loops):
            continue
        for stmt in site.statements:
            if isinstance(stmt, ir.Let):
                meanings[stmt.var] = substituted(stmt.value, meanings)
            for domain in stmt.iterators if isinstance(stmt, ir.Block) else ():
                if domain.value:
                    # Two blocks may share an iterator, and the earlier keeps its own meaning.
                    meanings = dict(meanings) if domain.var in meanings else meanings
                    meanings[domain.var] = substituted(domain.value, meanings)
        loops = [loop.stmt for loop in site.loops]
        inner = [stmt for stmt in site.statements if isinstance(stmt, ir.For)]
        found[number] = StageCode(
            site.statements,
            {path: loop.var for path, loop in zip(paths, loops, strict=True)},
            {loop.var: interval_of(loop.span.start, loop.span.extent) for loop in loops + inner},
            meanings,
            site,
        )
    return found


def op_blocks(nest: Nest, program: ir.Function) -> dict[int, ir.Block]:
    """The op of each TE stage that has a body."""
    numbers = [n for n, stage in enumerate(nest.schedule.stages) if stage.op != "placeholder"]
    blocks = [stmt for stmt in program.body if isinstance(stmt, ir.Block)]
    # The blocks of intrinsics come last.
    return dict(zip(numbers, blocks, strict=False)) if len(numbers) <= len(blocks) else {}


def _of_ops(
    nest: Nest, lineage: Lineage, program: ir.Function, wanted: Collection[int]
) -> dict[int, StageCode]:
    found, stages = {}, nest.schedule.stages

    def inlined_inputs(number: int) -> list[int]:
        return [n for n, _ in stages[number].inputs if stages[n].placement == "inline"]

    needed = set(bottom_up(wanted, inlined_inputs))
    inlined: dict[ir.Var, ir.Store] = {}
    for number, block in op_blocks(nest, program).items():
        stage = stages[number]
        if stage.op != "compute" or number not in needed:
            continue
        stores = [
            ir.Store(stmt.buffer, stmt.indices, _with_inlined(stmt.value, inlined))
            for stmt, _ in descend(block.body)
            if isinstance(stmt, ir.Store)
        ]
        if stage.placement == "inline":
            inlined |= {store.buffer.data: store for store in stores}
        elif code := _scheduled(nest, lineage, number, block, stores):
            found[number] = code
    return found


def _with_inlined(value: ir.Expr, inlined: dict[ir.Var, ir.Store]) -> ir.Expr:
    made: dict[IrNode, IrNode] = {}
    for node in bottom_up([cast(IrNode, value)], _changeable) if inlined else ():
        new = node if isinstance(node, ir.Buffer) else type(node)(*replaced(node, made.__getitem__))
        if isinstance(new, ir.Load) and (store := inlined.get(new.buffer.data)):
            new = substituted(store.value, dict(zip(store.indices, new.indices, strict=False)))
        made[node] = new
    return cast(ir.Expr, made.get(value, value))


def _scheduled(
    nest: Nest, lineage: Lineage, number: int, block: ir.Block, stores: list[ir.Store]
) -> StageCode | None:
    """Undo the splits and fuses of a TE stage, from its loops back to its axes."""
    stage, itervar = nest.schedule.stages[number], nest.schedule.itervar
    # Negative numbers keep these apart from the program's own variables.
    around = enumerate(nest.outward(nest.innermost(number)))
    loops = {path: ir.Var(itervar(path).name, "int32", -1 - n) for n, path in around}
    values: dict[Path, Length] = dict(loops)
    for relation in reversed(stage.relations):
        known = [values[path] for path in relation.targets if path in values]
        if relation.kind == "Singleton":
            continue
        if relation.kind not in ("Split", "Fuse") or len(known) != len(relation.targets):
            return None
        inner = itervar((relation.targets if relation.kind == "Split" else relation.sources)[-1])
        size = named_length(inner.extent)
        if relation.kind == "Split":
            values[relation.sources[0]] = combined("Add", combined("Mul", known[0], size), known[1])
        else:
            values[relation.sources[0]] = combined("FloorDiv", known[0], size)
            values[relation.sources[1]] = combined("FloorMod", known[0], size)
    axes = [(number, n) for n in range(len(stage.itervars)) if (number, n) not in lineage.made_by]
    reduced = [s.value.axes for s in stores[:1] if isinstance(s.value, ir.Reduce)]
    domains = [*block.iterators, *(domain for each in reduced for domain in each)]
    if len(axes) != len(domains) or not values.keys() >= set(axes):
        return None
    meanings: dict[ir.Expr, ir.Expr] = {}
    unplaced = set()
    for n, (path, domain) in enumerate(zip(axes, domains, strict=True)):
        first = itervar(path).min
        start = first if isinstance(first, int) else ir.Var("start", "int32", -1 - len(loops) - n)
        unplaced |= set(variables(as_expr(start)))
        meanings[domain.var] = as_expr(combined("Add", start, values[path]))
    extents = {var: itervar(path).extent for path, var in loops.items()}
    intervals = {v: interval_of(0, n if isinstance(n, int) else v) for v, n in extents.items()}
    return StageCode(list(stores), loops, intervals, meanings, None, frozenset(unplaced), values)
