"""A TE schedule as it was at one moment.

Primitives change a schedule in place and TVM offers no copy, so a state keeps the schedule's
serialised form. That takes a tenth of the time of a snapshot, which is made from it on request.
"""

import graphlib
import zlib
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import tvm

from tedd.model.schedule import Schedule
from tedd.model.trace import UNNAMED, State
from tedd.readers.failure import cause_of
from tedd.readers.states import address, digest_of
from tedd.readers.te import read_te_schedule


def stages_text(schedule: Any) -> str:
    """All that primitives change. It leaves out the schedule's own record of earlier states."""
    return str(tvm.ir.save_json([schedule.stages, schedule.groups, schedule.outputs]))


def output_names(schedule: Any) -> str:
    return ", ".join(str(op.name) for op in schedule.outputs)


class TeState(State):
    """`text` is the `stages_text` of `schedule`. One that is not `copyable` is read at once."""

    def __init__(self, schedule: Any, text: str, *, copyable: bool = True) -> None:
        self._digest = self._text_digest = digest_of(text)
        self._packed = zlib.compress(text.encode(), 1)
        self._content: Schedule | str | None = None
        if not copyable or _has_cycle(schedule):
            self._content = _read(lambda: schedule)
        if not copyable and isinstance(self._content, Schedule):
            stages = self._content.stages
            self._digest += repr([(stage.predicate, stage.annotations) for stage in stages])

    def holds(self, text: str) -> bool:
        return digest_of(text) == self._text_digest

    @cached_property
    def digests(self) -> Mapping[str, str]:
        return {UNNAMED: self._digest}

    @property
    def default(self) -> str:
        return UNNAMED

    def read(self, name: str) -> Schedule | str:
        if self._content is None:
            self._content = _read(lambda: _rebuilt(zlib.decompress(self._packed).decode()))
        return self._content


def _read(make: Any) -> Schedule | str:
    try:
        return read_te_schedule(make(), lower=True)
    except Exception as error:  # One state must not cost the whole trace.
        return cause_of(error)


def _rebuilt(text: str) -> Any:
    stages, groups, outputs = tvm.ir.load_json(text)
    fields = {"stages": stages, "groups": groups, "outputs": outputs}
    fields["stage_map"] = {stage.origin_op: stage for stage in stages}
    blank = tvm.te.create_schedule([])
    for name in ("schedule_record", "primitive_record", "keep_schedule_record"):
        if hasattr(blank, name):
            fields[name] = getattr(blank, name)
    return tvm.ir.make_node("Schedule", **fields)


def _has_cycle(schedule: Any) -> bool:
    """TVM can write stages that are attached to each other, but cannot read them back."""
    outer = {
        address(stage): [address(each) for each in (stage.attach_stage, stage.group) if each]
        for stage in (*schedule.stages, *schedule.groups)
    }
    try:
        graphlib.TopologicalSorter(outer).prepare()
    except graphlib.CycleError:
        return True
    return False
