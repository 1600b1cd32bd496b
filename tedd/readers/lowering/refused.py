"""Squaring what the rules found with what TVM did."""

import re
from collections.abc import Sequence
from typing import Any

from tedd.base.phrases import sentence
from tedd.base.progress import progress
from tedd.model.finding import Finding
from tedd.model.schedule import ScheduleData, stage_id
from tedd.readers.lowering.culprit import refused_buffer
from tedd.readers.lowering.pipelines import Attempt
from tedd.readers.target import read_device

LACKS_MODULE = "it calls functions of a module that was not given"
_MOST_LOCATED = 3
"""Each takes several builds."""

# These errors stop a build only where the refusal is about them: most fail later, or silently.
_WORDS_OF = {
    "shared-memory": r"shared",
    "too-many-threads": r"threads|workgroup",
    "launch-extent": r"blockIdx|threadIdx",
    "unbound-stage": r"bind|Memory verification",
    "thread-extents": r"extent",
    "bad-split": r"zero|factor",
}
_BUILD_ALL_THE_SAME = ("cross-kernel-buffer",)

# These rules only foresee a refusal, by the passes or by a generator, so TVM has the last word.
_OF_PASSES = (
    *("barrier-in-condition", "nested-vectorize", "unroll-symbolic", "vectorize-symbolic"),
    "vectorize-while",
)
_OF_GENERATORS = (
    *("nested-parallel", "parallel-around-threads", "symbolic-buffer", "threads-on-cpu"),
    *("unsupported-dtype", "vector-width"),
)


def is_explained(cause: str, function: str | None, known: Sequence[Finding]) -> bool:
    return any(
        each.severity == "error"
        and each.code not in _BUILD_ALL_THE_SAME
        and (None in (function, each.function) or each.function == function)
        and re.search(_WORDS_OF.get(each.code, ""), cause)
        for each in known
    )


def settles(finding: Finding) -> bool:
    """Whether it is an error that leaves nothing to ask TVM."""
    unsettled = (*_WORDS_OF, *_BUILD_ALL_THE_SAME, *_OF_PASSES, *_OF_GENERATORS)
    is_final = finding.code == "unbound-stage" or finding.code not in unsettled
    return finding.severity == "error" and is_final


def is_disproved(finding: Finding, built: Attempt, target: Any) -> bool:
    """Whether it foresaw a refusal that did not come."""
    if finding.code == "vector-width" and kind_of_target(target) == "opencl":
        return False  # TVM emits any width, and the device's compiler refuses it.
    return finding.code in _OF_PASSES or (built.is_generated and finding.code in _OF_GENERATORS)


def kind_of_target(target: Any) -> str | None:
    device = read_device(target)
    return device.kind if device else None


def refusal_error(
    cause: str, target: Any, whole: Any, schedule: ScheduleData | None, known: Sequence[Finding]
) -> Finding:
    """`whole` is what was built, and `schedule` its function at fault, if that is known."""
    message = f"{sentence(cause)} That stops TVM's build for {kind_of_target(target)}."
    at: list[int] = []
    if schedule and sum(each.code == "tvm-error" for each in known) < _MOST_LOCATED:
        with progress("finding the store that TVM refuses"):
            buffer = refused_buffer(whole, schedule.function, target, cause)
        running = [(n, s) for n, s in enumerate(schedule.stages) if s.placement in ("root", "at")]
        at = [n for n, stage in running if any(t.name == buffer for t in stage.outputs)]
        names = list(dict.fromkeys(schedule.stages[n].name for n in at))
        where = f", in {' or '.join(names)}" if names and names != [buffer] else ""
        message += f" The refusal comes in with a store to {buffer}{where}." if buffer else ""
    function = schedule.function if schedule else None
    ids = tuple(map(stage_id, at))
    return Finding("error", "tvm-error", message, ids, function, "TVM refuses it")


def for_assumed_target(cause: str, target: str, function: str | None = None) -> Finding:
    return no_verdict(f"no target was given, and TVM refuses it for {target}: {cause}", function)


def no_verdict(reason: str, function: str | None = None) -> Finding:
    message = f"There is no verdict from code generation, since {sentence(reason)}"
    return Finding("note", "partly-checked", message, function=function)
