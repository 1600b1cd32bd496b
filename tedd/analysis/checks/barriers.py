"""The rule on barriers that TVM would have to put inside a condition."""

from collections.abc import Iterator
from typing import NamedTuple

from tedd.analysis.checks.code import StageCode
from tedd.analysis.checks.subject import Subject
from tedd.ir import grammar as ir
from tedd.ir.printer import text_of
from tedd.ir.ranges import same
from tedd.ir.sums import amount
from tedd.ir.walks import calls, evaluated, variables, walk
from tedd.model.finding import Finding


class _SharedAccess(NamedTuple):
    stage: int
    buffer: ir.Buffer
    writes: bool
    indices: tuple[ir.Expr, ...]
    """With one variable for each thread tag."""


def barriers(subject: Subject) -> Iterator[Finding]:
    if not any(launch.shared for launch in subject.launches) or subject.schedule.dialect == "te":
        return
    earlier: dict[object, list[_SharedAccess]] = {}
    told: set[object] = set()
    for number, code in subject.code.items():
        if any(isinstance(stmt, ir.Evaluate) for stmt in code.statements):
            earlier.clear()  # It may be a barrier that the program has placed itself.
            continue
        launch = subject.nest.launch.get(subject.nest.innermost(number))
        conditions = _conditions(code) if launch else {}
        accesses = list(_accesses(number, code)) if conditions else []
        for place, test in conditions.items():
            before = earlier.setdefault((launch, place), [])
            pairs = ((a, b) for b in accesses for a in before if _conflict(a, b))
            if told.isdisjoint(conditions) and (pair := next(pairs, None)):
                told.add(place)
                yield _finding(subject, *pair, test)
            before += accesses


def _conditions(code: StageCode) -> dict[object, ir.Expr]:
    """Those around a stage that lowering keeps, by the branch or the block that they belong to."""
    if code.site is None:
        return {}
    found: dict[object, ir.Expr] = {branch: branch.condition for branch in code.site.branches}
    for site in code.site.containers:
        if site.block and site.block.predicate:
            found[site] = site.block.predicate
        elif isinstance(site.stmt, ir.While):
            found[site] = site.stmt.condition
    return {
        place: test
        for place, test in found.items()
        if not calls("tvm_thread_invariant", test) and not isinstance(code.simplified(test), ir.Int)
    }


def _accesses(number: int, code: StageCode) -> Iterator[_SharedAccess]:
    for stmt in code.statements:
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
    did, does = ("writes", "reads") if first.writes else ("reads", "writes")
    return subject.finding(
        "error",
        "barrier-in-condition",
        [second.stage, first.stage],
        f"{first.buffer.name} needs a barrier inside a condition",
        f"{before} {did} the shared buffer {first.buffer.name} and then {after} {does} it, both "
        f"under the condition {text_of(test)}. That needs a barrier, which TVM does not put inside "
        "a condition. Test the condition in each of the two, or, if it is the same for all threads "
        "of a block, wrap it in T.tvm_thread_invariant.",
    )
