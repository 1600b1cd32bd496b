"""Schedules that were saved without their program, and say some facts only in words.

This is the one place that reads such wording, so its patterns are those of the files, and must
not follow any later change of ours.
"""

import re
from dataclasses import replace

from tedd.model.schedule import AnnotationKind, Copy, ScheduleData, Stage

_COPY = re.compile(r"[^][=\n]+\[([^][\n]*)\] = ([^][\n]+)\[([^][\n]*)\]")
_KINDS: dict[str, dict[AnnotationKind, str]] = {
    "te": {
        "double_buffer": "double buffer$",
        "scope_unset": "scope not set$",
        "rolling_buffer": "rolling buffer$",
        "scan_init": "first step of ",
        "layout": "layout ",
    },
    "tensorir": {"intrinsic": "tensorized with ", "region": r"(reads|writes) [^=]*\["},
}


def with_typed_fields(schedule: ScheduleData) -> ScheduleData:
    def noted(prefix: str) -> tuple[str, ...]:
        return tuple(note[len(prefix) :] for note in schedule.notes if note.startswith(prefix))

    return replace(
        schedule,
        stages=tuple(_typed(schedule, stage) for stage in schedule.stages),
        attributes=noted("function: "),
        root_annotations=noted("root block: "),
    )


def _typed(schedule: ScheduleData, stage: Stage) -> Stage:
    body, patterns = stage.compute or "", _KINDS[schedule.dialect]

    def kind_of(text: str) -> AnnotationKind:
        return next((kind for kind in patterns if re.match(patterns[kind], text)), "other")

    return replace(
        stage,
        itervars=tuple(replace(i, scalable="vscale(" in str(i.extent)) for i in stage.itervars),
        annotation_kinds=tuple(map(kind_of, stage.annotations)),
        copy=_copy(schedule, stage),
        stores="] = " in body,
        matches_buffers=stage.op == "block" and bool(re.match(r"match \S+ = ", body)),
        reduces_across_threads="tvm_thread_allreduce(" in body,
        in_scan=(stage.group or "").startswith("scan "),
    )


def _copy(schedule: ScheduleData, stage: Stage) -> Copy | None:
    found = _COPY.fullmatch(stage.compute or "")
    if not found or found[2] not in {schedule.tensor(path).name for path in stage.inputs}:
        return None
    return "plain" if found[1] == found[3] else "reindexed"
