"""The stages, loops and elements of the user's program that a lowered access comes from."""

import re
from collections.abc import Iterable, Mapping

import numpy as np

from tedd.analysis.checks.subject import Subject
from tedd.analysis.results.actions import Accessor, Action, Dimension
from tedd.analysis.results.cells import Runs
from tedd.analysis.results.intrinsics import FRAGMENT_TURN
from tedd.ir import grammar as ir
from tedd.ir.values import Values
from tedd.ir.walks import descend, variables
from tedd.model.finding import Setting
from tedd.model.schedule import Kind, Path

_MADE_SCALAR = re.compile(r"[._]s$")
"""What TVM adds to the name of a vector loop, or of a virtual thread, that it makes serial."""


class Names:
    def __init__(self, subject: Subject, sizes: Mapping[str, int]) -> None:
        self._subject, self._sizes = subject, sizes

    def stage(self, action: Action) -> int | None:
        """Lowering keeps the names of buffers and loops, so this is the one that has most."""
        schedule = self._subject.schedule
        reads = {read.name for read in action.reads}
        loops = {each.name for each in action.dimensions}

        def fit(number: int) -> tuple[int, ...]:
            stage = schedule.stages[number]
            written = [tensor.name for tensor in stage.outputs]
            writes = action.write is not None and action.write.name in written
            inputs = {schedule.tensor(path).name for path in stage.inputs}
            own = {schedule.itervar(path).name for path in self._around(number)}
            is_leaf = stage.stores or not any(s.inside == number for s in schedule.stages)
            return writes, len(reads & inputs), is_leaf, len(own & loops), -len(inputs - reads)

        best = max((number for number, _ in self._subject.running), key=fit, default=None)
        return best if best is not None and any(fit(best)[:2]) else None

    def _around(self, stage: int) -> Iterable[Path]:
        return self._subject.nest.outward(self._subject.nest.innermost(stage))

    def loops(self, stage: int | None, dimension: Dimension) -> list[Path]:
        """Those around a stage that became `dimension`, innermost first."""
        found = []
        for path in () if stage is None else self._around(stage):
            loop = self._subject.schedule.itervar(path)
            is_vector = dimension.spread == "lane" and loop.kind == Kind.VECTORIZED
            if is_vector or _name(dimension) in (loop.name, loop.thread):
                found.append(path)
        return found

    def element(self, touch: Accessor, number: int) -> tuple[int, ...]:
        """The indices of the element `number`, in row-major order. The first may be outside."""
        shape = touch.memory.shape
        if not shape and not touch.memory.is_argument:
            shape = self._declared(touch.name)
        indices = []
        for extent in reversed(shape[1:]):
            number, index = divmod(number, max(extent, 1))
            indices.append(index)
        return (number, *reversed(indices)) if shape else ()

    def _declared(self, name: str) -> tuple[int, ...]:
        shape = declared_shape(self._subject, name)
        values = Values(
            {v: self._sizes[v.name] for v in variables(*shape) if v.name in self._sizes}
        )
        extents = [values.of(extent) for extent in shape]
        known = [int(each) for each in extents if each is not None]
        return tuple(known) if len(known) == len(shape) else ()


def declared_shape(subject: Subject, name: str) -> tuple[ir.Expr, ...]:
    """Of an argument or a written buffer, before lowering compacts and flattens it."""
    program = subject.schedule.program
    if program is None:
        return ()
    stored = (s.buffer for s, _ in descend(program.body) if isinstance(s, ir.Store))
    buffers = (b for b in (*program.parameters, *stored) if isinstance(b, ir.Buffer))
    return next((buffer.shape for buffer in buffers if buffer.name == name), ())


def rounds_of(access: Runs) -> dict[Dimension, int]:
    """The value of each loop around the first access of a batch."""
    values = access.grid.at(access.rows[:1])
    shown = (d for d in access.action.dimensions if d.count > 1 and d.name != FRAGMENT_TURN)
    return {each: int(np.ravel(values.of(each.value))[0]) for each in shown}


def settings(rounds: Mapping[Dimension, int]) -> tuple[Setting, ...]:
    return tuple(Setting(_name(each), value) for each, value in rounds.items())


def _name(dimension: Dimension) -> str:
    return _MADE_SCALAR.sub("", dimension.name)
