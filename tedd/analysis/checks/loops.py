"""Rules on loops that cannot be vectorized, unrolled or run in parallel."""

from collections.abc import Iterator

from tedd.analysis.checks.subject import Subject
from tedd.analysis.nest import is_virtual
from tedd.model.finding import Finding
from tedd.model.schedule import Kind, Path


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


def symbolic_extents(subject: Subject) -> Iterator[Finding]:
    for path, loop in subject.loops():
        if not (isinstance(loop.extent, str) and subject.is_certain(path)):
            continue
        scales = loop.scalable and (subject.device is None or subject.device.may_scale)
        if loop.kind == Kind.VECTORIZED and not scales:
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
    if subject.on_gpu or (subject.device and subject.device.kind == "c"):
        return  # Only the thread pool minds, and C source does not use it.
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


def parallel_launches(subject: Subject) -> Iterator[Finding]:
    for launch in subject.launches if subject.on_gpu else ():
        for path in subject.nest.outward(subject.nest.parent[launch.loop]):
            loop = subject.schedule.itervar(path)
            if loop.kind == Kind.PARALLELIZED and loop.extent != 1 and subject.is_certain(path):
                yield subject.finding(
                    "error",
                    "parallel-around-threads",
                    [path, launch.loop],
                    f"parallel {loop.name} is around a GPU kernel",
                    f"{subject.name(path)} is parallel, which is for a CPU's threads, but "
                    f"{subject.name(launch.loop)} inside it is bound to "
                    f"{subject.schedule.itervar(launch.loop).thread}. Bind {loop.name} to blockIdx "
                    "instead.",
                )
                break


def _nested(subject: Subject, kind: Kind) -> Iterator[tuple[Path, Path]]:
    """Each loop of one kind that is inside another, with the outermost. Unit loops vanish."""
    counted = {
        path
        for path, loop in subject.loops()
        if loop.kind == kind and loop.extent != 1 and subject.is_certain(path)
    }
    enclosing: dict[Path | None, Path] = {}
    for path, outer in subject.nest.parent.items() if len(counted) > 1 else ():
        if outer in enclosing:
            enclosing[path] = enclosing[outer]
            if path in counted:
                yield path, enclosing[outer]
        elif path in counted:
            enclosing[path] = path
