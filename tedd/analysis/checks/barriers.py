"""The rule on barriers that TVM would have to put inside a condition."""

from collections.abc import Iterator
from typing import NamedTuple

from tedd.analysis.checks.code import StageCode
from tedd.analysis.checks.subject import Subject
from tedd.analysis.loops.sites import Site
from tedd.ir import grammar as ir
from tedd.ir.printer import text_of
from tedd.ir.ranges import same
from tedd.ir.sums import amount
from tedd.ir.walks import calls, descend, evaluated, variables, walk
from tedd.model.finding import Finding
from tedd.model.schedule import Kind


class _SharedAccess(NamedTuple):
    stage: int
    buffer: ir.Buffer
    writes: bool
    indices: tuple[ir.Expr, ...]
    """With one variable for each thread tag."""


def barriers(subject: Subject) -> Iterator[Finding]:
    if not subject.launches or subject.schedule.dialect == "te":
        return
    if subject.has_its_barriers:
        return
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
            pairs = ((a, b) for b in accesses for a in before if _conflict(a, b))
            if told.isdisjoint(conditions) and (pair := next(pairs, None)):
                told.add(place)
                yield _finding(subject, *pair, test)
            before += accesses


def _conditional(subject: Subject) -> Iterator[tuple[int, ir.Stmt, dict[object, ir.Expr]]]:
    """Each statement of a kernel that is under conditions which lowering keeps, with them."""
    for number, code in subject.code.items():
        site = code.site
        if site is None or not subject.in_kernel(number) or _reduces_across_threads(site):
            continue
        outer = _conditions(site)
        inner: dict[int, tuple[object, ir.Expr]] = {}
        for stmt, depth in [(site.stmt, 0)] if site.is_container else descend((site.stmt,)):
            last = inner.get(depth)
            inner = {level: each for level, each in inner.items() if level < depth}
            around = (*outer.items(), *inner.values())
            if kept := {place: test for place, test in around if _is_kept(code, test)}:
                yield number, stmt, kept
            if isinstance(stmt, ir.If | ir.While):
                inner[depth] = object(), stmt.condition
            elif isinstance(stmt, ir.Else) and last:
                inner[depth] = object(), last[1]
            elif isinstance(stmt, ir.Block) and stmt.predicate:
                inner[depth] = object(), stmt.predicate


def _reduces_across_threads(site: Site) -> bool:
    """Lowering has such a block work in registers, and write its buffers once, after its guard."""
    reduced = (d.value for _, d in site.iterators if d.value and Kind(d.kind) == Kind.COMM_REDUCE)
    used = set(variables(*reduced))
    return any(loop.stmt.thread and loop.stmt.var in used for loop in site.loops)


def _is_kept(code: StageCode, test: ir.Expr) -> bool:
    return not calls("tvm_thread_invariant", test) and not isinstance(code.simplified(test), ir.Int)


def _conditions(site: Site) -> dict[object, ir.Expr]:
    """Those around a site, by the branch, block or while loop that each belongs to."""
    found: dict[object, ir.Expr] = {branch: branch.condition for branch in site.branches}
    for outer in site.containers:
        if outer.block and outer.block.predicate:
            found[outer] = outer.block.predicate
        elif isinstance(outer.stmt, ir.While):
            found[outer] = outer.stmt.condition
    return found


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
