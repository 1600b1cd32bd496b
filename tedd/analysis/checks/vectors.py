"""Rules on what becomes of a vectorized loop: scalar code, or vectors that the target lacks."""

from collections.abc import Iterator
from typing import Literal

from tedd.analysis.checks.code import StageCode, conditions_around
from tedd.analysis.checks.subject import Subject
from tedd.analysis.wording import listed
from tedd.ir import grammar as ir
from tedd.ir.walks import expressions, variables, walk
from tedd.model.finding import Finding
from tedd.model.schedule import Kind, Path

_NARROW = (2, 3, 4)
_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
_USUAL = ("float16", "float32", "float64", *_INTEGERS)
_WIDTHS: dict[str, dict[str, tuple[int, ...]]] = {
    "cuda": dict.fromkeys((*_USUAL, "bfloat16"), (*_NARROW, 6, 8))
    | dict.fromkeys(("float64", "int64", "uint64"), _NARROW)
    | dict.fromkeys(("int8", "uint8"), (*_NARROW, 8, 16))
    | {"float16": (2, 4, 6, 8)},
    "metal": dict.fromkeys(_USUAL, _NARROW),
    "webgpu": dict.fromkeys(_USUAL, _NARROW),
    "opencl": dict.fromkeys(_USUAL, (*_NARROW, 8, 16)),
}
"""The lanes that each code generator has a type for."""

# fmt: off
_ON_VECTORS = (
    "if_then_else", "exp", "exp2", "exp10", "log", "log10", "pow", "sqrt", "sigmoid", "tanh", "fma",
    "sin", "cos", "tan", "sinh", "cosh", "fabs", "floor", "trunc", "round", "popcount",
)
# fmt: on
"""The intrinsics that every release vectorizes."""

_Fate = Literal["vector", "guard", "if_then_else", "unknown"]
"""What a store in a vectorized loop becomes: a vector, or scalar code for that reason."""


_Scalar = tuple[Path, int, _Fate]
"""A vectorized loop, a stage in it that becomes scalar code, and why."""


def scalar_code(subject: Subject) -> Iterator[Finding]:
    """The loops of one nest that lose as many lanes, for one reason, are told together."""
    find = _guarded_lanes if subject.schedule.program is None else _tested_lanes
    alike: dict[tuple[object, ...], list[_Scalar]] = {}
    for path, number, fate in find(subject):
        *_, outermost = subject.nest.outward(path)
        cause = fate, subject.schedule.itervar(path).extent, outermost
        alike.setdefault(cause, []).append((path, number, fate))
    for first, *others in alike.values():
        yield _scalar(subject, *first, [path for path, _, _ in others])


def _tested_lanes(subject: Subject) -> Iterator[_Scalar]:
    told: set[Path] = set()
    tested = {path for path in _lanes(subject) if _may_be_tested(subject, path)}
    for path, number, _, _, fate in _vectorized_stores(subject, tested):
        if fate in ("guard", "if_then_else") and path not in told:
            told.add(path)
            yield path, number, fate


def _guarded_lanes(subject: Subject) -> Iterator[_Scalar]:
    """A file without its program still says which loops a guard tests."""
    may_mask = subject.device is not None and subject.device.may_scale
    for path, loop in () if may_mask else subject.loops():
        has_lanes = isinstance(loop.extent, int) and loop.extent > 1
        if loop.kind == Kind.VECTORIZED and loop.guarded and has_lanes and subject.is_certain(path):
            yield path, path[0], "guard"


def _may_be_tested(subject: Subject, path: Path) -> bool:
    """Whether anything could test a loop's lanes. It spares most TE stages the closer look."""
    stage = subject.stages[path[0]]
    if subject.schedule.dialect != "te" or subject.schedule.itervar(path).guarded:
        return True
    if any(subject.stages[source].placement == "inline" for source, _ in stage.inputs):
        return subject.chooses
    block = subject.op_blocks.get(path[0])
    nodes = walk(*expressions(block.body)) if block else ()
    tests = [e.args[0] for e in nodes if type(e) is ir.Call and e.name == "if_then_else" and e.args]
    if not (block and tests):
        return False
    # A stage's first itervars are its op's own axes, and the lanes may come from only some.
    sources = subject.lineage.ancestors([path])
    others = {axis.var for n, axis in enumerate(block.iterators) if (path[0], n) not in sources}
    return not others.issuperset(variables(*tests))


def _scalar(subject: Subject, path: Path, number: int, fate: _Fate, others: list[Path]) -> Finding:
    loop, name = subject.schedule.itervar(path), subject.stages[number].name
    whose = "" if number == path[0] else f" for {name}"
    also = f" It does so for {listed(map(subject.name, others))} too." if others else ""
    if fate == "guard":
        what, remedy = "a guard", "Choose factors that divide the extent, or pad the tensor."
    else:
        what = "an if_then_else"
        remedy = "Vectorize an axis that it does not test, or compute it in a stage of its own."
    return subject.finding(
        "warning",
        "vectorize-guard",
        [path, number, *others],
        f"{what} makes {loop.name} a scalar loop",
        f"{subject.stages[path[0]].name} vectorizes {loop.name} ({loop.extent}), but {what} "
        f"tests that loop, so TVM emits scalar code{whose}.{also} {remedy}",
    )


def vectorized_whiles(subject: Subject) -> Iterator[Finding]:
    for path in sorted(_lanes(subject)) if subject.schedule.dialect != "te" else ():
        for number in subject.stages_under.get(path, ()):
            if any(isinstance(stmt, ir.While) for stmt in subject.code[number].statements):
                yield subject.finding(
                    "error",
                    "vectorize-while",
                    [path, number],
                    "a while loop cannot be vectorized",
                    f"{subject.name(path)} is vectorized, but there is a while loop in it, which "
                    "TVM cannot run for several lanes at once. Leave the outer loop serial.",
                )
                break


def vector_widths(subject: Subject) -> Iterator[Finding]:
    device = subject.device
    if device is None or device.kind not in _WIDTHS:
        return
    told: set[int | Path] = set()
    for place, number, dtype, lanes in _vectors(subject):
        widths = _WIDTHS[device.kind].get(dtype)
        if widths and lanes not in widths and subject.in_kernel(number) and place not in told:
            told.add(place)
            name = subject.stages[number].name
            where = "" if isinstance(place, int) else f" in the loop {subject.name(place)}"
            yield subject.finding(
                "error",
                "vector-width",
                [place, number],
                f"{device.kind} has no {dtype}x{lanes}",
                f"{name} works on vectors of {lanes} {dtype}{where}, and {device.kind} has them "
                f"only with {listed(map(str, widths))} lanes. Split the loop by one of those, and "
                "vectorize the inner part.",
            )


def _vectors(subject: Subject) -> Iterator[tuple[int | Path, int, str, int]]:
    """Each vector that is sure to reach the code generator: its loop, stage, dtype and lanes."""
    for path, number, code, store, fate in _vectorized_stores(subject, _lanes(subject)):
        lanes = subject.schedule.itervar(path).extent
        if fate == "vector" and isinstance(lanes, int):
            for dtype in _vector_dtypes(code, store, code.loops[path]):
                yield path, number, dtype, lanes
    for number, code in subject.code.items() if subject.schedule.dialect != "te" else ():
        for stmt in code.statements:
            if isinstance(stmt, ir.Store):
                dtype, _, count = getattr(stmt.value, "dtype", "").partition("x")
                if count.isdigit():
                    yield number, number, dtype, int(count)


def _vector_dtypes(code: StageCode, store: ir.Store, lane: ir.Var) -> list[str]:
    def varies(*exprs: ir.Expr) -> bool:
        return lane in variables(*map(code.simplified, exprs))

    loads = [e for e in walk(store.value) if isinstance(e, ir.Load) and varies(*e.indices)]
    casts = [e for e in walk(store.value) if isinstance(e, ir.Unary) and e.a in loads]
    stored = [store.buffer.dtype] if loads or varies(*store.indices) else []
    return [*stored, *(load.dtype for load in loads), *(cast.dtype for cast in casts)]


def _lanes(subject: Subject) -> set[Path]:
    """The vectorized loops of two lanes or more."""
    return {
        path
        for path, loop in subject.loops()
        if loop.kind == Kind.VECTORIZED and isinstance(loop.extent, int) and loop.extent > 1
    }


def _vectorized_stores(
    subject: Subject, loops: set[Path]
) -> Iterator[tuple[Path, int, StageCode, ir.Store, _Fate]]:
    """Each store in one of these vectorized loops, with that loop and its stage."""
    for number, code in subject.code_in(loops).items() if loops else ():
        for path in loops.intersection(code.loops):
            for stmt in code.statements:
                if isinstance(stmt, ir.Store):
                    yield path, number, code, stmt, _fate(subject, number, code, stmt, path)


def _fate(subject: Subject, number: int, code: StageCode, store: ir.Store, path: Path) -> _Fate:
    lane = code.loops[path]
    if code.site is None and path[0] != number:
        return "unknown"  # A TE stage's region may move with the lanes of another's loop.
    if code.site and any(map(code.never_holds, conditions_around(code.site).values())):
        return "unknown"
    guarded = subject.schedule.itervar(path).guarded if code.site is None else False
    if guarded or lane in variables(*code.guards):
        may_mask = subject.device is not None and subject.device.may_scale
        return "unknown" if may_mask or subject.may_partition(path) else "guard"
    branches = [stmt.condition for stmt in code.statements if isinstance(stmt, ir.If | ir.While)]
    if lane in variables(*map(code.simplified, branches)) or any(map(code.never_holds, branches)):
        return "unknown"
    return _fate_of_value(code, store, lane, may_partition=subject.may_partition(path))


def _fate_of_value(code: StageCode, store: ir.Store, lane: ir.Var, *, may_partition: bool) -> _Fate:
    fate: _Fate = "vector"
    seen: set[ir.Expr] = set()
    pending = [store.value, *store.indices]
    while pending:
        expr = pending.pop()
        if expr in seen:
            continue
        seen.add(expr)
        match expr:
            case ir.Call("if_then_else", [condition, then, otherwise]):
                has_lanes = lane in variables(code.resolved(condition))
                if not has_lanes and _is_plain(then, otherwise):
                    continue  # Neither branch matters, which spares the slow simplification.
                test = code.simplified(condition)
                if isinstance(test, ir.Int):
                    pending.append(then if test.value else otherwise)
                    continue
                if lane in (tested := variables(test)):
                    is_sure = code.unplaced.isdisjoint(tested) and not may_partition
                    return "if_then_else" if is_sure else "unknown"
                if has_lanes:
                    fate = "unknown"  # TVM drops the lanes from only some such tests in time.
            case ir.Call() | ir.Opaque() if getattr(expr, "name", "") not in _ON_VECTORS:
                fate = "unknown" if lane in variables(code.resolved(expr)) else fate
            case ir.Reduce(condition=condition) if lane in variables(code.resolved(condition)):
                fate = "unknown"
        pending += expr.operands
    return fate


def _is_plain(*exprs: ir.Expr) -> bool:
    return not any(isinstance(e, ir.Call | ir.Opaque | ir.Reduce) for e in walk(*exprs))
