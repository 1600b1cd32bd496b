"""Rules on single loops: splits, vectorizing and parallelism."""

from collections.abc import Iterator

from tedd.analysis.checks.subject import Subject
from tedd.analysis.lineage import SPLITS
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


def vectorizing(subject: Subject) -> Iterator[Finding]:
    for path, loop in subject.loops():
        if loop.kind != Kind.VECTORIZED or not subject.is_certain(path):
            continue
        stage = subject.stages[path[0]].name
        if isinstance(loop.extent, str) and "vscale" not in loop.extent:
            yield subject.finding(
                "error",
                "vectorize-symbolic",
                [path],
                f"cannot vectorize {loop.name}: its extent is not constant",
                f"{stage} vectorizes {loop.name}, whose extent is {loop.extent}; TVM needs a "
                "constant. Split the loop by a constant factor and vectorize the inner part.",
            )
        elif loop.guarded and isinstance(loop.extent, int) and loop.extent > 1:
            yield subject.finding(
                "warning",
                "vectorize-guard",
                [path],
                f"a guard makes {loop.name} a scalar loop",
                f"{stage} vectorizes {loop.name} ({loop.extent}), but a tail guard tests that "
                "loop, so TVM emits scalar code. Choose factors that divide the extent, or pad "
                "the tensor.",
            )


def nested_parallelism(subject: Subject) -> Iterator[Finding]:
    if subject.on_gpu:
        return  # Only the CPU's thread pool minds.
    enclosing: dict[Path | None, Path] = {}
    for path, outer in subject.nest.parent.items():
        loop = subject.schedule.itervar(path)
        runs = subject.stages[path[0]].placement != "inline" and loop.extent != 1
        is_parallel = loop.kind == Kind.PARALLELIZED and runs and subject.is_certain(path)
        if outer in enclosing:
            enclosing[path] = enclosing[outer]
        elif is_parallel:
            enclosing[path] = path
        if is_parallel and outer in enclosing:
            yield subject.finding(
                "error",
                "nested-parallel",
                [path, enclosing[outer]],
                f"parallel {loop.name} is inside another parallel loop",
                f"{subject.name(path)} is parallel inside the parallel loop "
                f"{subject.name(enclosing[outer])}, which TVM's thread pool cannot run; building "
                "it can abort the process. Keep only the outer one, or fuse the two.",
            )
