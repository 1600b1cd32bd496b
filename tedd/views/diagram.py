"""What a picture shows, with no DOT syntax and no colour values. All text is literal."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from tedd.model.device import Device

Ink = Literal["plain", "strong", "quiet", "accent", "code"]
"""How text is set: normal, bold, small and grey, small and blue, or monospaced."""

Tone = str
"""The name of a background in `tedd.render.theme`: "plain", "header", "info", "muted", a loop
kind such as "kCommReduce", a scope ("shared", "local"), or `hue(n)`."""

MarkKind = Literal["error", "warning", "note", "added", "removed", "changed"]

HUES = 12
HEATS = {"hot": 0.2, "warm": 0.05, "mild": 0.01}
"""The tones of a profile, each with the least share of the time that has it."""


def hue(number: int) -> Tone:
    """One of `HUES` pale tones that differ from each other and mean nothing by themselves."""
    return f"hue{number % HUES}"


class Cell(NamedTuple):
    """One piece of a row. Newlines break lines; the renderer also wraps those that are too long."""

    text: str
    ink: Ink = "plain"
    align: Literal["left", "center", "right"] = "left"
    port: str = ""
    """A name by which edges can end at this cell."""
    tone: Tone = ""
    """Overrides the row's."""
    width: int = 60
    """Characters after which the text wraps."""


NEW_LINE = Cell("\n")


class Row(NamedTuple):
    """A row of a node. With fewer cells than the widest row, its last cell takes the rest."""

    cells: Sequence[Cell]
    tone: Tone = "plain"
    id: str = ""
    """Set where the row stands for something of its own, such as a loop."""
    run_on: bool = False
    """The cells are one run of text across the node, not columns. `NEW_LINE` breaks it."""


class DiagramNode(NamedTuple):
    id: str
    """Letters, digits and underscores only, as are all ids and ports."""
    rows: Sequence[Row]
    shape: Literal["box", "rounded", "dashed", "oval", "list"] = "box"
    """Only a box has a tone for each row; the others take that of their first row. A list is a box
    of close rows, each followed by the words of its marks."""
    name: str = ""
    """What others call it where an edge is left out; by default the first text that it shows."""


class Edge(NamedTuple):
    source: str
    target: str
    source_port: str = ""
    target_port: str = ""
    label: str = ""
    style: Literal["solid", "dashed", "dotted", "invis"] = "solid"
    """An invisible one only puts its target after its source."""
    wire: int = 0
    """From 1 on, a colour that tells it from the edges beside it, and means nothing by itself."""
    carries: str = ""
    """Follows the label. It describes the source's value, and so may be written there instead."""


@dataclass(slots=True)
class Group:
    """A box around nodes and further groups."""

    id: str
    label: str = ""
    tone: Tone = "plain"
    nodes: list[DiagramNode] = field(default_factory=list)
    groups: list["Group"] = field(default_factory=list)


class Mark(NamedTuple):
    """Draws attention to the node, row or group with this id, by a sign as well as a colour."""

    id: str
    kind: MarkKind
    text: str = ""


@dataclass(slots=True)
class Diagram:
    name: str
    direction: Literal["down", "up", "left"] = "down"
    """The way that edges point."""
    nodes: list[DiagramNode] = field(default_factory=list)
    groups: list[Group] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)
    legend: list[Row] = field(default_factory=list)
    captions: list[str] = field(default_factory=list)
    """What must be known to read the picture rightly."""
    arrangement: Literal["free", "ordered", "grid"] = "free"
    """"ordered" keeps a node's incoming edges in the order given; "grid" lays unconnected parts
    out separately, in rows."""
    hub: str = ""
    """A node that stands for no one thing, so that a huge picture may draw it several times."""


def holders(diagram: Diagram) -> Iterator[Diagram | Group]:
    """The diagram, and its groups at any depth."""
    found: list[Diagram | Group] = [diagram]
    for holder in found:
        found += holder.groups
        yield holder


class Line(NamedTuple):
    """One line of a view's terminal form."""

    depth: int
    text: str
    id: str = ""
    """What the line stands for, so that marks can follow it."""
    remark: str = ""
    """Written as a comment: after the text, or alone if there is none."""


class Fact(NamedTuple):
    heading: str
    text: str
    about_others: bool = False
    """It names other things, so a search that matches it has not found this one."""


class Detail(NamedTuple):
    """Everything known about one node, row or group, for a reader who selects it."""

    title: str
    facts: Sequence[Fact]
    producers: Sequence[str] = ()
    consumers: Sequence[str] = ()
    lineage: Sequence[str] = ()
    """Ids of what it was made from or into, or belongs to."""
    parts: Sequence[str] = ()
    """For a group of nodes, their names, by which they are found in a view that has no group."""
    within: str = ""
    """The stage that it belongs to, which tells it from its namesakes."""
    reads: Sequence[str] = ()
    writes: Sequence[str] = ()
    """Ids of buffers."""


@dataclass(frozen=True, slots=True)
class Options:
    """What the caller asked of a view."""

    focus: str | None = None
    """The name or id of the one stage or node whose neighbourhood is wanted."""
    fold: bool | None = None
    """Whether repeated blocks are drawn once; None leaves it to the size of the graph."""
    shapes: bool = True
    """Whether a graph's edges carry shapes and dtypes."""
    bookkeeping: bool = False
    """Whether a lowered graph shows its allocations, kills and shape checks."""
    device: Device | None = None
    """The limits that a schedule's findings are judged by."""
    figures: bool = True
    """Whether a schedule's accesses are counted, for the margin and for the notes on speed."""
    results: bool = False
    """Whether wrong results are looked for even in a schedule that has no lowered program."""
