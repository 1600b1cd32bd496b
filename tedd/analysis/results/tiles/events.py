"""The accesses of a run, and what went wrong in it."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from tedd.analysis.results.tiles.values import FAULTY
from tedd.ir import grammar as ir
from tedd.model.device import WARP

LoopRounds = tuple[tuple[ir.For, int], ...]
HazardKind = Literal[
    "overrun", "unwritten", "misaligned", "race", "in flight", "deadlock", "apart", "absent"
]
MAY_RACE = "{} (it may have a race)"


class Event(NamedTuple):
    """One load or store, by all the threads that ran it together."""

    buffer: str
    writes: bool
    base: int
    """The byte of its memory at which the buffer starts."""
    operation: int | None
    """The number of the tile operation whose code it is, where that is marked."""
    rounds: LoopRounds
    block: tuple[int, ...]


class Party(NamedTuple):
    event: Event
    thread: int


@dataclass
class Hazard:
    kind: HazardKind
    party: Party
    byte: int
    """In the memory."""
    other: Party | None = None
    """The earlier access that it collides with."""
    size: int = 0
    """The bytes of the memory that it overruns, or of the access that is misaligned."""
    reaches: str | None = None
    """Of a bad read, the output or the decision that its value goes into."""

    @property
    def is_within_warp(self) -> bool:
        """It is a race between two statements, by two lanes of one warp."""
        own, other = self.party, self.other
        if other is None or self.kind != "race" or own.event is other.event:
            return False
        return (own.event.block, own.thread // WARP) == (other.event.block, other.thread // WARP)


@dataclass
class Journal:
    """Of all the blocks that are run. An event's position is its time."""

    events: list[Event] = field(default_factory=lambda: [Event("", False, 0, None, (), ())])
    hazards: dict[tuple[object, ...], Hazard] = field(default_factory=dict)
    """The first of each kind for each buffer."""
    suspects: list[Hazard] = field(default_factory=list)
    """Bad reads, which do harm only if their values are used."""
    doubts: dict[str, None] = field(default_factory=dict)
    is_unsure: bool = False
    """Something has run that may have ordered threads, or written memory, in an unknown way."""
    cuts: dict[str, None] = field(default_factory=dict)
    """The ways in which it was only a sample."""
    _grades: dict[tuple[object, ...], int] = field(default_factory=dict)

    @property
    def now(self) -> int:
        return len(self.events) - 1

    def doubt(self, text: str, *, may_order: bool = False) -> None:
        self.doubts[text] = None
        self.is_unsure |= may_order

    def add(self, hazard: Hazard) -> None:
        key = hazard.kind, hazard.party.event.buffer, hazard.is_within_warp
        self.hazards.setdefault(key, hazard)

    def grade_for(self, suspect: Hazard, origin: object) -> int:
        """The grade of what it reads. One statement's bad reads of one buffer share it."""
        key = suspect.kind, suspect.party.event.buffer, origin
        if key not in self._grades:
            self._grades[key] = FAULTY + len(self.suspects)
            self.suspects.append(suspect)
        return self._grades[key]

    def use(self, grade: int, use: str) -> None:
        """A value of this grade comes to matter."""
        if grade >= FAULTY and not (suspect := self.suspects[grade - FAULTY]).reaches:
            suspect.reaches = use
            self.add(suspect)
