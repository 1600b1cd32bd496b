"""Relations between axes, before it is known which stage each axis is listed in."""

from dataclasses import dataclass
from typing import Any

from tedd.analysis.loops.sites import Axis
from tedd.ir.lengths import combined
from tedd.ir.printer import size_of
from tedd.ir.ranges import same
from tedd.ir.sums import amount, as_length, multiplied
from tedd.model.schedule import Relation, RelationKind, Size


@dataclass(frozen=True, eq=False)
class Link:
    sources: tuple[Axis, ...]
    targets: tuple[Axis, ...]
    relation: Relation
    """Everything but its two ends."""


def link(kind: RelationKind, sources: list[Axis], targets: list[Axis], **facts: Any) -> Link:
    return Link(tuple(sources), tuple(targets), Relation(kind, (), (), **facts))


def split(whole: Axis, pieces: list[Axis], *, by_parts: bool = False, **facts: Any) -> Link:
    """`whole` cut into `pieces`; `by_parts` if the outer extent was the one asked for."""
    tail = _tail(whole, pieces)
    if len(pieces) != 2:
        return link("MultiSplit" if pieces[1:] else "Bind", [whole], pieces, tail=tail, **facts)
    asked = {"nparts": pieces[0]} if by_parts else {"factor": pieces[1]}
    facts |= {name: size_of(piece.extent) for name, piece in asked.items()}
    return link("Split", [whole], pieces, tail=tail, **facts)


def fuse(pieces: list[Axis], whole: Axis, **facts: Any) -> Link:
    kinds: dict[int, RelationKind] = {1: "Bind", 2: "Fuse"}
    return link(kinds.get(len(pieces), "MultiFuse"), pieces, [whole], **facts)


def _tail(whole: Axis, pieces: list[Axis]) -> Size:
    extent = amount(whole.extent)
    stride = multiplied(amount(piece.extent) for piece in pieces[1:])
    if isinstance(extent, int) and isinstance(stride, int):
        return extent % stride if stride else 0
    if same(extent, amount(pieces[0].extent) * stride):
        return 0
    return size_of(combined("FloorMod", whole.extent, as_length(stride)))
