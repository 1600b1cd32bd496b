"""Rules on single loops: splits, vectorizing and parallelism."""

from collections.abc import Iterator

from tedd.analysis.checks.subject import Subject
from tedd.analysis.lineage import SPLITS
from tedd.analysis.nest import is_virtual
from tedd.analysis.wording import size_text
from tedd.model.finding import Finding
from tedd.model.schedule import Kind, Path, Relation


def shared_reduce_axes(subject: Subject) -> Iterator[Finding]:
    for number, stage in subject.running:
        for position, axis in enumerate(stage.itervars):
            if axis.shared_with:
                first = subject.stages[axis.shared_with[0]].name
                yield subject.finding(
                    "error",
                    "shared-reduce-axis",
                    [(number, position), axis.shared_with],
                    f"shares the reduce axis {axis.name} with {first}",
                    f"{first} and {stage.name} both reduce over the same te.reduce_axis object, "
                    f"{axis.name}. Make a new reduce axis for each te.compute.",
                )


def splits(subject: Subject) -> Iterator[Finding]:
    for number, stage in subject.running:
        for split in stage.relations:
            if split.kind not in SPLITS or not split.sources or not split.targets:
                continue
            word, asked = (
                ("nparts", split.nparts) if split.factor is None else ("factor", split.factor)
            )
            if isinstance(asked, int) and asked <= 0:
                axis = subject.schedule.itervar(split.sources[0]).name
                yield subject.finding(
                    "error",
                    "bad-split",
                    [number, split.sources[0]],
                    f"{axis} is split with {word}={asked}",
                    f"{stage.name} splits {axis} with {word}={asked}. Use a number of 1 or more.",
                )
            elif split.tail and subject.is_certain(split.sources[0]):
                yield _tail(subject, number, split)


def _tail(subject: Subject, number: int, split: Relation) -> Finding:
    stage, whole = subject.stages[number], subject.schedule.itervar(split.sources[0])
    extents = [subject.schedule.itervar(path).extent for path in split.targets]
    parts = " × ".join(map(size_text, extents))
    axis = f"{whole.name} ({size_text(whole.extent)})"
    sure = isinstance(split.tail, int)
    overshoots = f"{stage.name} splits {axis} into {parts}, which "
    overshoots += "runs past its end" if sure else f"runs past its end unless {split.tail} is 0"
    at: list[int | Path] = [number, split.targets[-1], split.sources[0]]
    if split.unguarded:
        return subject.finding(
            "warning",
            "unguarded-split",
            at,
            f"{axis} {'runs' if sure else 'may run'} out of bounds",
            f"{overshoots}, and disable_predication removes the guard, so it reads and writes out "
            "of bounds. Keep the guard, or choose a factor that divides the extent.",
        )
    return subject.finding(
        "note",
        "tail",
        at,
        f"{parts} {'overshoots' if sure else 'may overshoot'} {axis}: a guard masks the rest",
        f"{overshoots}, so the body tests a guard. A factor that divides the extent needs none.",
    )


def symbolic_extents(subject: Subject) -> Iterator[Finding]:
    for path, loop in subject.loops():
        if not (isinstance(loop.extent, str) and subject.is_certain(path)):
            continue
        if loop.kind == Kind.VECTORIZED and not loop.scalable:
            code, verb = "vectorize-symbolic", "vectorize"
        elif is_virtual(loop.thread):
            code, verb = "vthread-symbolic", "make virtual threads of"
        elif loop.kind == Kind.UNROLLED:
            code, verb = "unroll-symbolic", "unroll"
        else:
            continue
        yield subject.finding(
            "error",
            code,
            [path],
            f"cannot {verb} {loop.name}: its extent is not constant",
            f"TVM cannot {verb} {subject.name(path)}, whose extent is {loop.extent}; it needs a "
            f"constant. Split the loop by a constant factor and {verb} the inner part.",
        )


def vector_guards(subject: Subject) -> Iterator[Finding]:
    for path, loop in subject.loops():
        has_lanes = isinstance(loop.extent, int) and loop.extent > 1
        if loop.kind == Kind.VECTORIZED and loop.guarded and has_lanes and subject.is_certain(path):
            yield subject.finding(
                "warning",
                "vectorize-guard",
                [path],
                f"a guard makes {loop.name} a scalar loop",
                f"{subject.stages[path[0]].name} vectorizes {loop.name} ({loop.extent}), but a "
                "tail guard tests that loop, so TVM emits scalar code. Choose factors that divide "
                "the extent, or pad the tensor.",
            )


def nested_vectors(subject: Subject) -> Iterator[Finding]:
    for inner, outer in _nested(subject, Kind.VECTORIZED):
        yield subject.finding(
            "error",
            "nested-vectorize",
            [inner, outer],
            f"{subject.schedule.itervar(inner).name} is inside another vectorized loop",
            f"{subject.name(inner)} is vectorized inside the vectorized loop "
            f"{subject.name(outer)}, and a vector has only one dimension. Keep only the inner "
            "one, or fuse the two.",
        )


def nested_parallelism(subject: Subject) -> Iterator[Finding]:
    if subject.on_gpu:
        return  # Only the CPU's thread pool minds.
    for inner, outer in _nested(subject, Kind.PARALLELIZED):
        yield subject.finding(
            "error",
            "nested-parallel",
            [inner, outer],
            f"parallel {subject.schedule.itervar(inner).name} is inside another parallel loop",
            f"{subject.name(inner)} is parallel inside the parallel loop "
            f"{subject.name(outer)}, which TVM's thread pool cannot run; building "
            "it can abort the process. Keep only the outer one, or fuse the two.",
        )


def _nested(subject: Subject, kind: Kind) -> Iterator[tuple[Path, Path]]:
    """Each loop of one kind that is inside another, with the outermost. Unit loops vanish."""
    enclosing: dict[Path | None, Path] = {}
    for path, outer in subject.nest.parent.items():
        loop = subject.schedule.itervar(path)
        runs = subject.stages[path[0]].placement != "inline" and loop.extent != 1
        counts = loop.kind == kind and runs and subject.is_certain(path)
        if outer in enclosing:
            enclosing[path] = enclosing[outer]
            if counts:
                yield path, enclosing[outer]
        elif counts:
            enclosing[path] = path
