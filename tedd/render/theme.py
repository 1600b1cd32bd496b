"""Colours, fonts and signs. The loop kinds keep the hues that TVM's own TEDD gave them."""

from typing import NamedTuple

from tedd.views.diagram import MarkKind, hue
from tedd.views.prose import WordKind

FONT = "Helvetica"
CODE_FONT = "monospace"

BACKGROUND = "#FFFFFF"
TEXT = "#1B2631"
QUIET = "#5D6D7E"
ACCENT = "#1A5276"
BORDER = "#9AA5B1"
RULE = "#DDE2E8"
EDGE = "#5D6D7E"
ON_DARK = "#FFFFFF"
WIRES = ("#1F6FC5", "#C9590A", "#0B8A7A", "#A23BB0", "#8A7500")

DARK_TONES = {"header": "#2E3B4E", "shared": "#1F618D", "local": "#1E6F5C"}
_HUES = (
    *("#D6EAF8", "#FDEBD0", "#D5F5E3", "#FADBD8", "#E8DAEF", "#FCF3CF"),
    *("#D1F2EB", "#F6DDCC", "#DFE3FB", "#E9F7C9", "#FBDDF0", "#E5E8E8"),
)
TONES = {
    "plain": BACKGROUND,
    "info": "#EEF1F4",
    "muted": "#F8F9FA",
    "kDataPar": BACKGROUND,
    "kThreadIndex": "#C9E0F2",
    "kCommReduce": "#FAD7A0",
    "kOrdered": "#F0B27A",
    "kOpaque": "#D5D8DC",
    "kUnrolled": "#DFC9E8",
    "kVectorized": "#AEE6F1",
    "kParallelized": "#F5B7B1",
    "kTensorized": "#A9DFBF",
    "hot": "#F7A072",
    "warm": "#FDCB92",
    "mild": "#FEF0CF",
    **DARK_TONES,
    **{hue(n): colour for n, colour in enumerate(_HUES)},
}


class MarkStyle(NamedTuple):
    sign: str
    ink: str
    fill: str
    terminal: str
    """The parameters of an ANSI colour sequence."""


MARKS: dict[MarkKind, MarkStyle] = {
    "error": MarkStyle("✖", "#B3261E", "#FDE3E1", "1;31"),
    "warning": MarkStyle("⚠", "#8A5A00", "#FFF1C9", "33"),
    "removed": MarkStyle("−", "#B3261E", "#FDE3E1", "31"),
    "added": MarkStyle("+", "#1A7F37", "#DAF5E0", "32"),
    "changed": MarkStyle("Δ", "#8250DF", "#EFE6FD", "35"),
    "note": MarkStyle("ℹ", "#44546A", "#F3F6FA", "36"),
}
"""Most urgent first."""

STRESSED: dict[MarkKind, str] = {"removed": "#F9BCB7", "added": "#A6E6B4"}
"""Behind the part of a line that differs."""


class WordStyle(NamedTuple):
    ink: str
    terminal: str


WORDS: dict[WordKind, WordStyle] = {
    "heading": WordStyle(TEXT, "1"),
    "remark": WordStyle(QUIET, "2"),
    "keyword": WordStyle("#A0279B", "35"),
    "number": WordStyle("#9A4A00", "33"),
    "string": WordStyle("#3B6E0E", "32"),
    "call": WordStyle("#5B3FC4", "94"),
    "thread": WordStyle("#0B5CC4", "1;34"),
    "value": WordStyle("#08705F", "36"),
}


def washed(colour: str) -> str:
    """Paler, so that coloured text can stand on it."""
    return "#" + bytes(255 - (255 - part) * 2 // 5 for part in bytes.fromhex(colour[1:])).hex()
