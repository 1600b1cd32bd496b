"""The rule on barriers that TVM would have to put inside a condition."""

from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

from tedd.analysis.checks.code import StageCode, conditions_around, negated
from tedd.analysis.checks.memory import shrinking_loop
from tedd.analysis.checks.subject import Subject
from tedd.analysis.loops.sites import Site
from tedd.ir import grammar as ir
from tedd.ir.lengths import constant
from tedd.ir.printer import text_of
from tedd.ir.ranges import same
from tedd.ir.sums import amount
from tedd.ir.walks import calls, descend, evaluated, variables, walk
from tedd.model.finding import Finding
from tedd.model.schedule import Kind, Path


class _SharedAccess(NamedTuple):
    stage: int
    buffer: ir.Buffer
    writes: bool
    indices: tuple[ir.Expr, ...]
    """With one variable for each thread tag."""


def barriers(subject: Subject) -> Iterator[Finding]:
    program = subject.schedule.program
    if not subject.launches or subject.schedule.dialect == "te" or program is None:
        return
    if subject.has_its_barriers:
        return
    outside_loops = cache(partial(_outside_loops, program))
    earlier: dict[object, list[_SharedAccess]] = {}
    told: set[object] = set()
    for number, stmt, conditions in _conditional(subject):
        if isinstance(stmt, ir.Evaluate):
            earlier.clear()  # It may be a barrier that the program has placed itself.
            continue
        launch = subject.nest.launch[subject.nest.innermost(number)]
        accesses = list(_accesses(number, subject.code[number], stmt))
        for place, test in conditions.items() if accesses else ():
            before = earlier.setdefault((launch, place), [])
            # In a loop, a statement also follows itself.
            again = accesses if test in outside_loops().get(stmt, ()) else []
            pairs = ((a, b) for b in accesses for a in before + again if _conflict(a, b))
            if told.isdisjoint(conditions) and (pair := next(pairs, None)):
                told.add(place)
                yield _finding(subject, *pair, test)
            before += accesses


def partitioned_grids(subject: Subject) -> Iterator[Finding]:
    """TE gives the last block of a symbolic grid a branch of its own, around the whole kernel."""
    for launch in subject.launches if subject.schedule.dialect == "te" else ():
        grid = (at[0] for tag, at in launch.threads.items() if tag.startswith("blockIdx"))
        loop = next((path for path in grid if _has_last_block(subject, path)), None)
        if loop is None or launch.reduces or not subject.on_gpu:
            continue
        # A thread that reads a range of a buffer is sure to need a barrier.
        ranged = (buffer for buffer in launch.shared if shrinking_loop(subject, buffer))
        inside = (b for b in ranged if loop in subject.nest.outward(subject.nest.innermost(b[0])))
        if buffer := next(inside, None):
            name, blocks = subject.stages[buffer[0]].name, subject.schedule.itervar(loop)
            yield subject.finding(
                "error",
                "barrier-in-condition",
                [buffer[0], loop],
                f"{name} needs a barrier inside a condition",
                f"Reading {name} needs a barrier, which TVM does not put inside a condition. "
                f"But {subject.name(loop)} gives {blocks.thread} the symbolic extent "
                f"{blocks.extent}, so TVM wraps the kernel in a test for the last block. Use a "
                "constant shape, or one that the split is sure to divide.",
            )


def _has_last_block(subject: Subject, path: Path) -> bool:
    """Whether it is the outer part of a symbolic axis, whose guard TVM can solve for it."""
    split, itervar = subject.lineage.made_by.get(path), subject.schedule.itervar
    if split is None or split.kind != "Split" or split.sources[0] in subject.lineage.made_by:
        return False
    is_outer = path == split.targets[0] and isinstance(split.factor, int) and split.factor > 1
    is_symbolic = isinstance(itervar(path).extent, str) and subject.is_certain(path)
    return is_outer and is_symbolic and isinstance(split.tail, str) and not split.unguarded


def _conditional(subject: Subject) -> Iterator[tuple[int, ir.Stmt, dict[object, ir.Expr]]]:
    """Each statement of a kernel that is under conditions which lowering keeps, with them."""
    for number, code in subject.code.items():
        site = code.site
        if site is None or not subject.in_kernel(number) or _reduces_across_threads(site):
            continue
        outer = conditions_around(site)
        inner: dict[int, tuple[object, ir.Expr]] = {}
        for stmt, depth in [(site.stmt, 0)] if site.is_container else descend((site.stmt,)):
            last = inner.get(depth)
            inner = {level: each for level, each in inner.items() if level < depth}
            around = (*outer.items(), *inner.values())
            kept = {place: test for place, test in around if _is_kept(code, test)}
            if kept and not any(code.never_holds(test) for _, test in around):
                yield number, stmt, kept
            if isinstance(stmt, ir.If | ir.While):
                inner[depth] = object(), stmt.condition
            elif isinstance(stmt, ir.Else) and last:
                inner[depth] = object(), negated(last[1])
            elif isinstance(stmt, ir.Block) and stmt.predicate:
                inner[depth] = object(), stmt.predicate


def _reduces_across_threads(site: Site) -> bool:
    """Lowering has such a block work in registers, and write its buffers once, after its guard."""
    reduced = (d.value for _, d in site.iterators if d.value and Kind(d.kind) == Kind.COMM_REDUCE)
    used = set(variables(*reduced))
    return any(loop.stmt.thread and loop.stmt.var in used for loop in site.loops)


def _is_kept(code: StageCode, test: ir.Expr) -> bool:
    return not calls("tvm_thread_invariant", test) and not code.never_holds(negated(test))


def _outside_loops(program: ir.Function) -> dict[ir.Stmt, list[ir.Expr]]:
    """For each store, the conditions that stand outside a loop which repeats it."""
    found: dict[ir.Stmt, list[ir.Expr]] = {}
    around: list[ir.Stmt] = []
    for stmt, depth in descend(program.body):
        around[depth:] = [stmt]
        loops = (n for n in reversed(range(depth)) if _repeats(around[n]))
        if isinstance(stmt, ir.Store) and stmt.buffer.scope.startswith("shared"):
            level = next(loops, 0)
            # A call may be a barrier that the program has placed itself.
            if not any(isinstance(each, ir.Evaluate) for each, _ in descend((around[level],))):
                found[stmt] = [test for outer in around[:level] for test in evaluated(outer)]
    return found


def _repeats(stmt: ir.Stmt) -> bool:
    is_serial = isinstance(stmt, ir.For) and stmt.style in ("range", "unrolled")
    return isinstance(stmt, ir.For) and is_serial and constant(stmt.span.extent) not in (0, 1)


def _accesses(number: int, code: StageCode, stmt: ir.Stmt) -> Iterator[_SharedAccess]:
    for node in (stmt, *walk(*evaluated(stmt))):
        if isinstance(node, ir.Load | ir.Store) and node.buffer.scope.startswith("shared"):
            indices = tuple(map(code.by_thread, node.indices))
            yield _SharedAccess(number, node.buffer, node is stmt, indices)


def _conflict(first: _SharedAccess, second: _SharedAccess) -> bool:
    """TVM leaves out the barrier only where each thread uses the very element that it did."""
    if first.buffer is not second.buffer or first.writes == second.writes:
        return False
    pairs = zip(first.indices, second.indices, strict=False)
    return not all(same(amount(a), amount(b)) for a, b in pairs) or not variables(*first.indices)


def _finding(
    subject: Subject, first: _SharedAccess, second: _SharedAccess, test: ir.Expr
) -> Finding:
    before, after = (subject.stages[access.stage].name for access in (first, second))
    then = "then" if first.stage == second.stage else f"then {after}"
    did, does = ("writes", "reads") if first.writes else ("reads", "writes")
    return subject.finding(
        "error",
        "barrier-in-condition",
        [second.stage, first.stage],
        f"{first.buffer.name} needs a barrier inside a condition",
        f"{before} {did} the shared buffer {first.buffer.name} and {then} {does} it, both "
        f"under the condition {text_of(test)}. That needs a barrier, which TVM does not put inside "
        "a condition. Test the condition in each of the two, or, if it is the same for all threads "
        "of a block, wrap it in T.tvm_thread_invariant.",
    )
