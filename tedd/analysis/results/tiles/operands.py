"""The arguments of one call, in the forms that an instruction asks for."""

from typing import Any

import numpy as np

from tedd.analysis.results.tiles.expressions import Interpreter
from tedd.analysis.results.tiles.memories import Crew, Pointer, stop_of
from tedd.analysis.results.tiles.ordering import Ordering, Wait
from tedd.analysis.results.tiles.values import MURKY, Graded
from tedd.ir import grammar as ir
from tedd.ir.values import Array
from tedd.model.device import WARP

Outcome = Graded | Wait | None
_NAMING = ("call_extern", "call_pure_extern", "cuda.func_call", "tvm_call_packed")


class UnknownFormError(Exception):
    """The call is not as its model expects, and so counts as one that is not known."""


class Operands:
    def __init__(self, call: ir.Call, crew: Crew, interpreter: Interpreter) -> None:
        self.call, self.crew, self.interpreter = call, crew, interpreter
        self.args = [each for each in call.args if type(each) is not ir.Text]
        self.words = [each.value for each in call.args if type(each) is ir.Text]
        """Its modifiers, which are not counted among its `args`."""
        self.name = self.words[0] if call.name in _NAMING and self.words else call.name

    @property
    def order(self) -> Ordering:
        """For what orders threads, which is not modelled where data decides if they come to it."""
        if not self.crew.is_certain:
            raise UnknownFormError
        return self.crew.block.order

    def expect(self, *counts: int) -> None:
        """One more argument may be a predicate."""
        if len(self.args) not in counts:
            raise UnknownFormError

    def _arg(self, n: int) -> ir.Expr:
        if n >= len(self.args):
            raise UnknownFormError
        return self.args[n]

    def value(self, n: int) -> Graded:
        return self.interpreter.value(self._arg(n), self.crew)

    def exact(self, n: int) -> Array:
        """For each thread."""
        if (found := self.interpreter.exact(self._arg(n), self.crew)) is None:
            raise UnknownFormError
        return np.broadcast_to(found, self.crew.threads.shape)

    def uniform(self, n: int) -> int:
        found = self.exact(n)
        if found.min() != found.max():
            raise UnknownFormError
        return int(found[0])

    def pointer(self, n: int) -> Pointer:
        found = self.interpreter.result(self._arg(n), self.crew)
        if not isinstance(found, Pointer):
            raise UnknownFormError
        return found

    def place(self, n: int) -> Pointer:
        """Of an argument that is written as an element."""
        cell = self._arg(n)
        found = self.interpreter.place(cell, self.crew) if isinstance(cell, ir.Load) else None
        if found is None:
            raise UnknownFormError
        return found

    def assign(self, n: int, value: Graded) -> None:
        cell = self._arg(n)
        if not isinstance(cell, ir.Load):
            raise UnknownFormError
        self.interpreter.store(cell, value, self.crew)

    def of_threads(self, value: Graded, others: Any) -> Graded:
        """For each thread, the value in another. A lane that is not here gives a faulty one."""
        crew, threads = self.crew, self.crew.threads
        positions = np.minimum(np.searchsorted(threads, others), len(threads) - 1)
        found, is_here = value.picked(positions), threads[positions] == others
        if is_here.all():
            return found
        grade, is_idle = MURKY, ~is_here & (others // WARP == threads // WARP)
        if is_idle.any() and crew.is_certain and crew.block.has_whole_warps:
            absent = stop_of("absent", crew, int(threads[is_idle][0]))
            grade = crew.block.journal.grade_for(absent, crew.statement)
        return Graded(found.number, np.where(is_here, found.grade, np.where(is_idle, grade, MURKY)))

    def lanes(self) -> Array:
        """Of each thread, for an instruction that whole warps carry out together."""
        lanes = self.crew.threads % WARP
        if len(lanes) % WARP or (lanes != np.arange(len(lanes)) % WARP).any():
            raise UnknownFormError
        return lanes
