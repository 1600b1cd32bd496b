"""The GPU launches of a schedule: grid, block and shared memory."""

import dataclasses
from dataclasses import dataclass, field

from tedd.analysis.nest import Nest, is_launched
from tedd.analysis.tile_figures import with_written_figures
from tedd.ir import grammar as ir
from tedd.model.schedule import Kernel, Path, ScheduleData, Size


@dataclass(slots=True)
class Launch:
    """What one kernel is made of."""

    loop: Path
    """Its outermost thread-bound loop."""
    threads: dict[str, list[Path]] = field(default_factory=dict)
    """The loops bound to each thread tag, outer ones first."""
    shared: list[Path] = field(default_factory=list)
    """One tensor for each of its buffers in shared memory."""
    reduces: bool = False
    """It reduces across threads, for which lowering adds shared space by the target's rules."""


def launches(nest: Nest) -> list[Launch]:
    """The kernels of a schedule, in program order."""
    if not nest.launch:
        return []
    schedule = nest.schedule
    found = {loop: Launch(loop) for loop in sorted(set(nest.launch.values()))}
    for loop in filter(None, nest.launch):
        itervar = schedule.stages[loop[0]].itervars[loop[1]]
        if itervar.thread and is_launched(itervar):
            launch = found[nest.launch[loop]]
            launch.threads.setdefault(itervar.thread, []).append(loop)
            launch.reduces |= itervar.reduces
    for number, stage in enumerate(schedule.stages):
        start = nest.launch.get(nest.innermost(number))
        if start is None or stage.placement in ("input", "inline"):
            continue
        found[start].reduces |= stage.reduces_across_threads
        for n, tensor in enumerate(stage.outputs):
            buffer = tensor.same_buffer or (number, n)
            if tensor.scope.startswith("shared") and buffer not in found[start].shared:
                found[start].shared.append(buffer)
    if len(found) > 1 and any(launch.shared for launch in found.values()):
        # A buffer that two kernels use is passed to them, whatever its scope.
        users = buffer_users(nest)
        for launch in found.values():
            own = {launch.loop, None}
            launch.shared = [
                buffer
                for buffer in launch.shared
                if all(nest.launch.get(nest.innermost(n)) in own for n in users[buffer])
            ]
    return list(found.values())


def buffer_users(nest: Nest) -> dict[Path, list[int]]:
    """The stages that write or read each buffer, which is known by one of its tensors."""
    schedule = nest.schedule
    found: dict[Path, list[int]] = {}
    for number, stage in enumerate(schedule.stages):
        if stage.placement == "inline":
            users = nest.running_consumers(number)
        else:
            users = [] if stage.placement == "input" else [number]
        for path in (*((number, n) for n in range(len(stage.outputs))), *stage.inputs):
            found.setdefault(schedule.tensor(path).same_buffer or path, []).extend(users)
    return {buffer: sorted(set(users)) for buffer, users in found.items() if users}


def is_subroutine(program: ir.Function | None) -> bool:
    """With no symbol and no buffers, it can only be called, and runs wherever its caller does."""
    if program is None or any(entry.key == "global_symbol" for entry in program.attributes):
        return False
    return not any(isinstance(each, ir.Buffer) for each in program.parameters)


def with_kernels(schedule: ScheduleData) -> ScheduleData:
    """`schedule` with its `kernels` filled in."""
    if schedule.language:
        return with_written_figures(schedule)
    if not any(itervar.thread for stage in schedule.stages for itervar in stage.itervars):
        return schedule
    kernels = tuple(kernel_of(schedule, launch) for launch in launches(Nest(schedule)))
    return dataclasses.replace(schedule, kernels=kernels)


def dimensions(schedule: ScheduleData, launch: Launch, level: str) -> tuple[Size, Size, Size]:
    """The extents of "blockIdx" or of "threadIdx"."""
    x, y, z = (_extent(schedule, launch.threads.get(f"{level}.{axis}", [])) for axis in "xyz")
    return x, y, z


def _extent(schedule: ScheduleData, loops: list[Path]) -> Size:
    """A tag bound several times is one thread index, never a product."""
    numbers = []
    for loop in loops:
        extent = schedule.itervar(loop).extent
        if not isinstance(extent, int):
            return extent
        numbers.append(extent)
    return max(numbers) if numbers else 1


def kernel_of(schedule: ScheduleData, launch: Launch) -> Kernel:
    tensors = [schedule.tensor(path) for path in launch.shared]
    known = [tensor.bytes for tensor in tensors if tensor.bytes is not None]
    return Kernel(
        stage=(launch.loop[0],),
        grid=dimensions(schedule, launch, "blockIdx"),
        block=dimensions(schedule, launch, "threadIdx"),
        shared_bytes=sum(known) if len(known) == len(tensors) else None,
        at_least=launch.reduces or any(tensor.at_least for tensor in tensors),
    )
