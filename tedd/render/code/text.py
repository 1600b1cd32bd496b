"""A listing for a terminal. Two are merged into one, with a sign before the lines that differ."""

from collections.abc import Iterator, Sequence

from tedd.base.phrases import counted
from tedd.render.quoting import one_line, visible
from tedd.views.code.words import code_words
from tedd.views.diagram import Mark
from tedd.views.listing import CodeLine, Listing, SideBySide
from tedd.views.prose import Emphasised, Prose, joined

_INDENT = "  "
_FURTHEST_MARGIN = 64
"""The column at which the margin starts, at the most. A longer line pushes its own further."""


def listing_text(shown: Listing | SideBySide) -> Prose:
    captions = [Emphasised(f"# {visible(caption)}", "remark") for caption in shown.captions]
    if isinstance(shown, SideBySide):
        return joined("\n", [*map(visible, shown.summary), "", *captions, *_merged(shown)])
    writer = _TextWriter(shown, _margin_column(shown.lines))
    return joined("\n", [*captions, *(writer.line(n, "") for n in range(len(shown.lines)))])


def _merged(pair: SideBySide) -> Iterator[Prose]:
    column = _margin_column([*pair.before.lines, *pair.after.lines])
    old, new = _TextWriter(pair.before, column), _TextWriter(pair.after, column)
    removed: list[Prose] = []
    added: list[Prose] = []
    for left, right, kind in pair.passages:
        if kind in ("changed", "replaced"):
            removed += [old.line(n, Emphasised("- ", "removed")) for n in left]
            added += [new.line(n, Emphasised("+ ", "added")) for n in right]
            continue
        yield from (*removed, *added)
        removed, added = [], []
        if kind == "far":
            yield Prose([Emphasised(f"  … {counted(len(right), 'unchanged line')}", "remark")])
        else:
            sign = Emphasised("~ ", "changed") if kind == "named" else "  "
            yield from (new.line(n, sign) for n in right)
    yield from (*removed, *added)


def _margin_column(lines: Sequence[CodeLine]) -> int:
    widths = (len(_INDENT) * line.depth + len(line.text) for line in lines if line.margin)
    return max((width for width in widths if width <= _FURTHEST_MARGIN), default=0)


class _TextWriter:
    def __init__(self, listing: Listing, column: int) -> None:
        self._listing, self._column = listing, column
        self._marks = listing.marks_by_line()

    def line(self, number: int, sign: str | Emphasised) -> Prose:
        listing, line = self._listing, self._listing.lines[number]
        indent, text = _INDENT * line.depth, one_line(line.text)
        parts = [sign, indent]
        for word in code_words(text, listing.language, listing.values):
            parts.append(Emphasised(word.text, word.kind) if word.kind else word.text)
        for n, aside in enumerate(line.margin):
            gap = " · " if n else " " * (self._column - len(indent + text)) + "  # "
            said = Emphasised(one_line(aside.text), "warning" if aside.is_costly else "remark")
            parts += Emphasised(gap, "remark"), said
        for mark in self._marks.get(number, ()):
            if mark.text:
                parts += "\n", sign, indent, _mark(mark)
        return Prose(part for part in parts if part)


def _mark(mark: Mark) -> Emphasised:
    return Emphasised(f"^ {mark.kind} {one_line(mark.text)}", mark.kind)
