"""The snapshot of a meta_schedule TuningRecord."""

import importlib
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from statistics import fmean
from typing import Any

from tedd.errors import InputError
from tedd.model.schedule import ScheduleData
from tedd.model.tuning import Tiling, Tuning
from tedd.readers.failure import Refusal, refusals
from tedd.readers.lowering.parts import kernels_in
from tedd.readers.own_work import own_work
from tedd.readers.target import read_device
from tedd.readers.tensorir.reader import read_tensorir_schedule
from tedd.readers.tensorir.replay import refuse_crashing_tensorize
from tedd.readers.versions import nodes_in, replayable, s_tir, tir

_FAILED_RUN = 1e10
"""The seconds that TVM notes for a candidate that did not build or run."""


def measured(runs: Iterable[float]) -> float | None:
    """The time of a candidate, which is what meta_schedule ranks by."""
    times = list(runs)
    return fmean(times) if times and all(0 <= each < _FAILED_RUN for each in times) else None


@own_work()
def read_record(record: Any, function: str | None = None, *, lower: bool = False) -> ScheduleData:
    trace, initial = record.trace, record.workload.mod
    if any(each.kind.name == "Tensorize" for each in trace.insts):
        prepare_tensorize()
    try:
        trace = replayable(trace, initial)
        with refusals():
            sch, tiles = _applied(trace, initial)
    except Refusal as refusal:
        raise InputError(
            f"TVM cannot apply this record to its workload ({refusal}); open it under the TVM "
            "that tuned it, with the same tensor intrinsics registered"
        ) from refusal
    seconds = measured(float(getattr(each, "value", each)) for each in record.run_secs or ())
    tuning = Tuning(seconds, tiles, read_device(record.target))
    return replace(read_tensorir_schedule(sch, function, None, lower=lower), tuning=tuning)


def prepare_tensorize() -> None:
    refuse_crashing_tensorize()
    # TVM registers its own intrinsics when this is imported, which takes seconds.
    importlib.import_module(f"{s_tir.__name__}.tensor_intrin")


def _applied(trace: Any, initial: Any) -> tuple[Any, tuple[Tiling, ...]]:
    """The schedule, and the splits that the search chose. Those after it only follow from them."""
    sch, splits, kinds = s_tir.Schedule(initial), [], set()
    funcs = kernels_in(initial).values()
    nests = [nest for func in funcs for nest in _loops_around_blocks(func.body)]

    def before(instruction: Any, inputs: Any, _attrs: Any, decision: Any) -> Any:
        kinds.add(instruction.kind.name)
        if instruction.kind.name == "Split" and "EnterPostproc" not in kinds:
            loop, *factors = (
                each if each is None or isinstance(each, int) else sch.get(each) for each in inputs
            )
            splits.append(_tiling(_name_of(loop, nests), loop, factors))
        return decision

    trace.apply_to_schedule(sch, False, before)
    return sch, tuple(splits)


def _loops_around_blocks(body: Any) -> list[set[str]]:
    """For each block that iterates, the names of its loops."""
    nests: dict[str, set[str]] = defaultdict(set)
    for loop in (each for each in nodes_in(body) if isinstance(each, tir.For)):
        for block in _blocks_in(loop):
            nests[block].add(str(loop.loop_var.name))
    return list(nests.values())


def _blocks_in(loop: Any) -> list[str]:
    return [str(each.name_hint) for each in nodes_in(loop) if hasattr(each, "iter_vars")]


def _name_of(loop: Any, nests: list[set[str]]) -> str:
    """With its block, unless that goes without saying: candidates need not split the same loops."""
    name = str(loop.loop_var.name)
    if len(nests) == 1 or sum(name in each for each in nests) == 1:
        return name
    return ".".join([*_blocks_in(loop)[-1:], name])


def _tiling(name: str, loop: Any, factors: list[Any]) -> Tiling:
    extent, *stated = map(_integer, (loop.extent, *factors))
    known = [each for each in stated if each]
    rest = -(-extent // math.prod(known)) if extent and len(known) == len(stated) - 1 else None
    return Tiling(name, tuple(each or rest for each in stated))


def _integer(value: Any) -> int | None:
    number = getattr(value, "value", value)
    return number if isinstance(number, int) else None
