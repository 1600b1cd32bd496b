"""A program as a flat list of actions, each repeated over the loops and threads around it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from tedd.ir import grammar as ir

Spread = Literal["serial", "parallel", "block", "thread", "lane"]


@dataclass(eq=False)
class Dimension:
    """A loop, a thread index, or the lanes of a vector."""

    name: str
    spread: Spread
    count: int
    var: ir.Var
    """Counts from zero."""
    value: ir.Expr
    """What the program's own variable is."""
    may_unroll: bool = False

    @property
    def takes_turns(self) -> bool:
        """Its rounds are run one after another. Threads and lanes go in step."""
        return self.spread not in ("thread", "lane")


@dataclass(eq=False)
class Holder:
    """An argument or an allocation, whatever views of it there are."""

    name: str
    scope: str
    bits: int
    """Of a cell, which holds one scalar."""
    size: int | None
    """In cells; None if it is not stated."""
    shape: tuple[int, ...] = ()
    """Only where its cells are its elements: lowering compacts what is no argument."""
    around: tuple[Dimension, ...] | None = None
    """The loops around its allocation. None for an argument."""
    owners: tuple[Dimension, ...] | None = None
    """Each round of these has a copy of its own. None until it is first touched."""
    is_ours: bool = False
    """It models a let or an intrinsic, and so can have no fault of its own."""
    tenants: set[str] = field(default_factory=set)
    """The buffers that have been written to it."""
    doubt: str = ""
    """Why not all that is written to it is known."""

    @property
    def is_argument(self) -> bool:
        return self.around is None


class Intent(NamedTuple):
    """An element of a buffer as it was declared, by its place in row-major order."""

    buffer: str
    element: ir.Expr


@dataclass(eq=False)
class Accessor:
    """A load or a store."""

    memory: Holder
    index: ir.Expr
    load: ir.Load | None = None
    """Where it stands in its action's value."""
    conditions: tuple[ir.Expr, ...] = ()
    """Beside those of its action."""
    marks: tuple[Intent, ...] = ()
    """What it may mean: for a load, all that its statement reads from that memory."""
    mark: Intent | None = None
    """Which of those it does mean, if that can be told."""
    is_certain: bool = True
    """No data decides whether it happens."""
    decides: Literal["", "an address", "a branch"] = ""
    vector: int = 1
    """For a store of neighbouring cells at once, how many."""

    @property
    def name(self) -> str:
        """Of the buffer. Its memory may have the name of another, whose storage it reuses."""
        mark = self.mark or next(iter(self.marks), None)
        return mark.buffer if mark else self.memory.name


@dataclass(eq=False)
class Action:
    """A statement: it reads, and then writes."""

    dimensions: tuple[Dimension, ...]
    conditions: tuple[ir.Expr, ...]
    reads: list[Accessor] = field(default_factory=list)
    write: Accessor | None = None
    value: ir.Expr | None = None
    is_barrier: bool = False
    term: tuple[ir.Expr, ...] = ()
    """The values of the reduction axes of the blocks around it. A lowered program has none."""

    @property
    def touches(self) -> list[Accessor]:
        return [*self.reads, self.write] if self.write else self.reads

    @cached_property
    def updated(self) -> Accessor | None:
        """The read of the very element that it writes, as in a reduction."""
        if (write := self.write) is None:
            return None
        own = (r for r in self.reads if (r.memory, r.index) == (write.memory, write.index))
        return next(
            (r for r in own if not r.conditions and write.mark in (r.marks or [write.mark])), None
        )

    def spread_over(self, *spreads: Spread) -> list[Dimension]:
        return [each for each in self.dimensions if each.spread in spreads]


@dataclass
class Script:
    """All the actions of a program, in its order."""

    actions: list[Action] = field(default_factory=list)
    memories: list[Holder] = field(default_factory=list)
    doubts: dict[str, None] = field(default_factory=dict)
    """What is left out, beside the doubts of its memories."""


class UnmodelledError(Exception):
    """Says why nothing can be claimed about a program."""
