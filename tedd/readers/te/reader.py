"""The snapshot of a TE schedule."""

from typing import Any

from tedd.analysis.kernels import with_kernels
from tedd.base import limits
from tedd.model.schedule import ScheduleData
from tedd.readers.te.inlining import overgrown_stage
from tedd.readers.te.lowering import (
    Hidden,
    Inference,
    first_lowering,
    hidden_settings,
    infer_bounds,
)
from tedd.readers.te.nodes import Nodes
from tedd.readers.te.stages import StageReader
from tedd.readers.te.unlisted import with_unlisted_settings

_INFER_UP_TO = 200
"""Stages. TVM's bound inference is quadratic: it takes half a minute for a thousand."""


def read_te_schedule(
    schedule: Any, *, ranges: bool | None = None, realize: bool = False, whole: bool = True
) -> ScheduleData:
    """`ranges` is as in `tedd.snapshot`. `realize` takes the first step of lowering too.

    Unless it is `whole`, it may lack the elements that stages read, and the attributes of ops.
    """
    stages = schedule.stages
    count = len(stages)
    limits.limit_nodes(count, "the schedule")
    is_short = ranges is None and count <= _INFER_UP_TO
    overgrown = overgrown_stage(stages, count) if is_short else None
    wait = ranges or (is_short and not overgrown)
    inference = infer_bounds(schedule) if wait else Inference()
    exact = inference.bounds is not None
    # Starting from the stages, producers first, keeps TVM's recursion shallow on long chains.
    nodes = Nodes(stages, inference.bounds if exact else {})
    stage_refs, bounds = nodes.items(nodes.roots[0]), nodes.mapping(nodes.roots[1])
    reader = StageReader(nodes, stage_refs, None if ranges is False else bounds)

    notes = []
    if inference.failure:
        notes.append(f"TVM's bound inference failed: {inference.failure}")
    elif overgrown:
        notes.append(f"TVM's bound inference was not run, since {overgrown}.")
    elif ranges is None and not wait:
        notes.append(
            f"TVM's bound inference was not run, since it is slow past {_INFER_UP_TO} stages. "
            "To wait for it, use tedd.snapshot(s, ranges=True)."
        )
    computing = [n for n, op in enumerate(reader.ops) if op.body]
    hidden, unlisted = Hidden(), with_unlisted_settings(stages, computing)
    realize = realize or bool(unlisted)
    # Only lowering compares an intrinsic with the computation that it replaces.
    if exact and (realize or reader.tensorized):
        statement = first_lowering(inference)
        if statement is None:
            notes.append(f"TVM cannot lower this schedule: {inference.failure}")
        elif realize:
            hidden = hidden_settings(inference, statement)
    whole = whole or reader.has_symbolic_threads
    return with_kernels(
        ScheduleData(
            reader.read(hidden, with_reads=whole),
            ranges="exact" if exact else "none" if ranges is False else "declared",
            failure=inference.failure,
            doubt=overgrown,
            notes=tuple(notes),
            program=reader.program(annotated=whole),
            realized=hidden.program,
            unread_settings=not unlisted <= {*hidden.rolling, *hidden.predicates},
        )
    )
