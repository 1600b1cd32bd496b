"""Rules on splits: their factors, and the guards of their tails."""

import math
from collections.abc import Iterator
from typing import Literal

from tedd.analysis.checks.subject import Subject
from tedd.analysis.lineage import SPLITS
from tedd.analysis.wording import listed, size_text
from tedd.ir import grammar as ir
from tedd.ir.lengths import constant
from tedd.ir.walks import evaluated, variables, walk
from tedd.model.finding import Finding
from tedd.model.schedule import Kind, Path, Relation


def _splits(subject: Subject) -> Iterator[tuple[int, Relation]]:
    for number, stage in subject.running:
        for split in stage.relations:
            if split.kind in SPLITS and split.sources and split.targets:
                yield number, split


def _bad_request(split: Relation) -> str:
    word, asked = ("nparts", split.nparts) if split.factor is None else ("factor", split.factor)
    return f"{word}={asked}" if isinstance(asked, int) and asked <= 0 else ""


def factors(subject: Subject) -> Iterator[Finding]:
    for number, split in _splits(subject):
        if asked := _bad_request(split):
            axis = subject.schedule.itervar(split.sources[0]).name
            yield subject.finding(
                "error",
                "bad-split",
                [number, split.sources[0]],
                f"{axis} is split with {asked}",
                f"{subject.stages[number].name} splits {axis} with {asked}. Use a number of 1 or "
                "more.",
            )


def tails(subject: Subject) -> Iterator[Finding]:
    """The splits of one extent that have a loop or a thread in common are told once."""
    groups: dict[tuple[object, ...], list[tuple[int, Relation]]] = {}
    causes: dict[tuple[object, ...], tuple[object, ...]] = {}
    for number, split in _splits(subject):
        if split.tail and not _bad_request(split) and subject.is_certain(split.sources[0]):
            loops = _loops_of(subject, split)
            if guard := _guard_of(subject, split, loops):
                own = guard, _sizes(subject, split)[0], split.sources[0]
                marks = [(*own[:2], place) for place in _places(subject, loops)]
                cause = next((causes[mark] for mark in marks if mark in causes), own)
                causes |= dict.fromkeys(marks, cause)
                groups.setdefault(cause, []).append((number, split))
    for (kind, *_), found in groups.items():
        yield _tail(subject, found, is_guarded=kind == "kept")


def _loops_of(subject: Subject, split: Relation) -> list[Path]:
    made = subject.lineage.descendants(split.targets)
    return [p for p in made if p in subject.nest.parent and subject.schedule.itervar(p).extent != 1]


def _places(subject: Subject, loops: list[Path]) -> Iterator[object]:
    """The loops that one kernel binds to a tag are the same threads."""
    for path in loops:
        tag, launch = subject.schedule.itervar(path).thread, subject.nest.launch.get(path)
        yield (launch, tag) if tag and launch else path


def _sizes(subject: Subject, split: Relation) -> tuple[int | str | None, ...]:
    """The extent of the whole, then those of its parts."""
    return tuple(subject.schedule.itervar(p).extent for p in (split.sources[0], *split.targets))


def _guard_of(
    subject: Subject, split: Relation, loops: list[Path]
) -> Literal["kept", "missing"] | None:
    """None if nothing runs past the end, or if lowering may do away with the guard."""
    if split.unguarded:
        return "missing"
    whole, *parts = _sizes(subject, split)
    rounds = math.prod(part if isinstance(part, int) else math.inf for part in parts)
    if not loops or (isinstance(whole, int) and rounds <= whole):
        return None
    if whole == 1:  # It picks the one thread that stores a result, which no factor changes.
        return None
    if subject.schedule.dialect != "te" and subject.code:
        guarded, branching = _tested(subject, loops)
        if not guarded:
            return None if branching else "missing"
    # A symbolic extent leaves a guard in the last round, however its loop is partitioned.
    partitioned = isinstance(whole, int) and any(map(subject.is_hinted, loops))
    return None if partitioned or all(_may_unroll(subject, path) for path in loops) else "kept"


def _tested(subject: Subject, loops: list[Path]) -> tuple[bool, bool]:
    """Whether a guard tests one of the loops, and whether a condition inside a body does."""
    guarded = branching = False
    for number in dict.fromkeys(n for path in loops for n in subject.stages_under.get(path, ())):
        code = subject.code[number]
        own = {code.loops[path] for path in loops if path in code.loops}
        guarded |= not own.isdisjoint(variables(*code.guards))
        tests = [stmt.condition for stmt in code.statements if isinstance(stmt, ir.If)]
        for expr in walk(*(expr for stmt in code.statements for expr in evaluated(stmt))):
            match expr:
                case ir.Call("if_then_else", [test, *_]) | ir.Load(mask=ir.Expr() as test):
                    tests.append(test)
        branching |= not own.isdisjoint(variables(*map(code.resolved, tests)))
    return guarded, branching


def _may_unroll(subject: Subject, path: Path) -> bool:
    """Unrolling settles a guard on the loop for each round."""
    loop = subject.schedule.itervar(path)
    if loop.thread:
        return not loop.thread.startswith(("blockIdx", "threadIdx"))
    if loop.kind == Kind.UNROLLED or not isinstance(loop.extent, int):
        return loop.kind == Kind.UNROLLED
    steps = subject.pragmas(path, "pragma_auto_unroll_max_step")
    return any((constant(most) or 0) >= loop.extent for most in steps)


def _tail(subject: Subject, found: list[tuple[int, Relation]], *, is_guarded: bool) -> Finding:
    number, split = found[0]
    sizes = _sizes(subject, split)
    alike = (n for n, other in found if _sizes(subject, other) == sizes)
    names = list(dict.fromkeys(subject.stages[n].name for n in alike))
    others = [subject.stages[n].name for n, _ in found if subject.stages[n].name not in names]
    also = f" The same goes for {listed(dict.fromkeys(others))}." if others else ""
    whole, *extents = map(size_text, sizes)
    parts = " × ".join(extents)
    axis = f"{subject.schedule.itervar(split.sources[0]).name} ({whole})"
    sure = isinstance(split.tail, int)
    overshoots = f"{listed(names)} {'split' if names[1:] else 'splits'} {axis} into {parts}, which "
    overshoots += "runs past its end" if sure else f"runs past its end unless {split.tail} is 0"
    at: list[int | Path] = [number, split.targets[-1], split.sources[0], *(n for n, _ in found)]
    if is_guarded:
        return subject.finding(
            "note",
            "tail",
            at,
            f"{parts} {'overshoots' if sure else 'may overshoot'} {axis}: a guard masks the rest",
            f"{overshoots}, so the body tests a guard.{also} A factor that divides the extent "
            "needs none.",
        )
    why = "disable_predication removes the guard" if split.unguarded else "no guard stops it"
    return subject.finding(
        "warning",
        "unguarded-split",
        at,
        f"{axis} {'runs' if sure else 'may run'} out of bounds",
        f"{overshoots}, and {why}, so it reads and writes out of bounds.{also} Keep the guard, "
        "or choose a factor that divides the extent.",
    )
