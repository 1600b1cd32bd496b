"""A picture whose parts have places of their own, so that it needs no layout.

Lengths are in points, from the top left. There are no colour values, and all text is literal.
"""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

# fmt: off
Paint = Literal[
    "text", "quiet", "line", "empty", "padding", "read", "write", "both", "wasted",
    "error", "warning", "note",
    "hue0", "hue1", "hue2", "hue3", "hue4", "hue5", "hue6", "hue7",
]
# fmt: on
TINTS: tuple[Paint, ...] = ("hue0", "hue1", "hue2", "hue3", "hue4", "hue5", "hue6", "hue7")
"""Pale, and with no meaning of their own."""

LEADING = 16
_CHARACTER = 6.2
"""The usual width of a character of 12 points."""


class Swatch(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    fill: Paint | None = None
    outline: Paint | None = None
    weight: float = 1


class Stroke(NamedTuple):
    x: float
    y: float
    to_x: float
    to_y: float
    paint: Paint = "line"
    weight: float = 0.5


class Writing(NamedTuple):
    """One line, which starts at `x` and has its middle at `y`."""

    x: float
    y: float
    text: str
    paint: Paint = "text"
    size: int = 12
    is_bold: bool = False


Shape = Swatch | Stroke | Writing


class Panel(NamedTuple):
    """Shapes that belong together. Their places count from the panel's own."""

    x: float
    y: float
    shapes: Sequence[Shape]
    id: str = ""
    """The stage that it stands for."""


class Frame(NamedTuple):
    round: int
    panels: Sequence[Panel]


class Reel(NamedTuple):
    """Some rounds of one loop, to step through."""

    id: str
    title: str
    extent: int | None
    layer: int
    """Which of the sketch's `layers` a frame replaces."""
    frames: Sequence[Frame]
    shown: int | None = None
    """The round that the layer has to begin with, if it is one of these."""


@dataclass(slots=True)
class Sketch:
    width: float
    height: float = 0
    panels: list[Panel] = field(default_factory=list)
    layers: list[Sequence[Panel]] = field(default_factory=list)
    """What differs from round to round. It lies on top of the panels."""


def paragraph(text: str, width: float, paint: Paint = "text", top: float = 0) -> list[Writing]:
    lines = textwrap.wrap(text, int(width / _CHARACTER), break_on_hyphens=False)
    return [Writing(0, top + (n + 0.5) * LEADING, line, paint) for n, line in enumerate(lines)]


def fitted(text: str, width: float) -> str:
    """One line that is cut in the middle if need be. The text form has all of it."""
    most = int(width / _CHARACTER)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def side_by_side(sketches: Mapping[str, Sketch], titles: Sequence[str]) -> Sketch:
    """Each under its title. Its ids then begin with its key."""
    whole = Sketch(0, max(each.height for each in sketches.values()) + 2 * LEADING)
    for text, (name, sketch) in zip(titles, sketches.items(), strict=True):
        title = Writing(20, LEADING * 1.5, text, size=16, is_bold=True)
        whole.panels.append(Panel(whole.width, 0, [title]))
        whole.panels += [
            Panel(x + whole.width, y + 2 * LEADING, shapes, key and f"{name}_{key}")
            for layer in (sketch.panels, *sketch.layers)
            for x, y, shapes, key in layer
        ]
        whole.width += sketch.width
    return whole
