"""A listing set in columns of a fixed width, which is all the layout that it needs."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from tedd.base.phrases import counted
from tedd.render import theme
from tedd.render.quoting import one_line
from tedd.views.code.compare import differing
from tedd.views.code.words import code_words
from tedd.views.diagram import MarkKind
from tedd.views.listing import Listing, SideBySide

_WIDTHS = {1: (100, 52), 2: (76, 36)}
"""The most characters of code, and of margin, by the number of listings."""
_NARROWEST = 40
"""The room that a line keeps, however deep it is."""
_INDENT = 2
_BREAK = re.compile(r"(?<=, )|(?<=· )|(?<= )(?=(?:[-+*=]|and|or) )")
_SPACE = re.compile(r"(?<= )")


class Run(NamedTuple):
    text: str
    colour: str = theme.TEXT
    is_bold: bool = False
    fill: str = ""


class Strip(NamedTuple):
    """One row of one listing."""

    code: Sequence[Run] = ()
    margin: Sequence[Run] = ()
    depth: int = 0
    fill: str = ""
    sign: Run = Run("")


class Galley(NamedTuple):
    captions: list[list[Run]]
    columns: list[list[Strip]]
    """One for each listing, all of one length."""
    code_width: int
    margin_width: int


def width_of(text: str) -> int:
    """In characters of a monospaced font."""
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in text)


def indent_of(strip: Strip) -> int:
    return strip.depth * _INDENT


def typeset(shown: Listing | SideBySide) -> Galley:
    if isinstance(shown, Listing):
        setter = _Setter(shown, 1)
        columns = [[strip for n in range(len(shown.lines)) for strip in setter.line(n)]]
    else:
        rows = list(_paired(shown))
        columns = [[row[side] for row in rows] for side in (0, 1)]
    strips = [strip for column in columns for strip in column]
    code = max((indent_of(strip) + width_of_runs(strip.code) for strip in strips), default=0)
    margin = max((width_of_runs(strip.margin) for strip in strips), default=0)
    room = max(len(columns) * (code + margin), 2 * _NARROWEST)
    said = [
        Run(one_line(text)) for text in (shown.summary if isinstance(shown, SideBySide) else ())
    ]
    said += [Run(one_line(text), theme.QUIET) for text in shown.captions]
    return Galley(
        [row for run in said for row in _wrapped([run], room, hang=2)], columns, code, margin
    )


def _paired(pair: SideBySide) -> Iterator[tuple[Strip, Strip]]:
    old, new = _Setter(pair.before, 2), _Setter(pair.after, 2)
    blank = Strip(fill=theme.TONES["muted"])
    before, after = (Strip([Run(one_line(title), is_bold=True)]) for title in pair.titles)
    yield before, after
    for left, right, kind in pair.passages:
        if kind == "far":
            said = Run(f"… {counted(len(left), 'unchanged line')}", theme.QUIET)
            yield (Strip([said], fill=theme.TONES["info"]),) * 2
            continue
        marks: tuple[MarkKind | None, ...] = ("removed", "added")
        if kind in ("same", "named"):
            marks = (None if kind == "same" else "changed",) * 2
        for i, j in zip_longest(left, right):
            texts = (old.text(i), new.text(j)) if kind == "changed" else ("", "")
            stressed = differing(*texts)
            first = [] if i is None else old.line(i, marks[0], stressed[0])
            second = [] if j is None else new.line(j, marks[1], stressed[1])
            rests = [Strip(fill=side[0].fill) if side else blank for side in (first, second)]
            for a, b in zip_longest(first, second):
                yield a or rests[0], b or rests[1]


class _Setter:
    def __init__(self, listing: Listing, among: int) -> None:
        self._listing, self._marks = listing, listing.marks_by_line()
        self._code_width, self._margin_width = _WIDTHS[among]
        self._is_alone = among == 1

    def text(self, number: int) -> str:
        return one_line(self._listing.lines[number].text)

    def line(
        self, number: int, change: MarkKind | None = None, stressed: range = range(0)
    ) -> list[Strip]:
        listing, line = self._listing, self._listing.lines[number]
        runs = [
            Run(word.text, theme.WORDS[word.kind].ink, word.kind == "heading")
            if word.kind
            else Run(word.text)
            for word in code_words(self.text(number), listing.language, listing.values)
        ]
        fill, sign = "", Run("")
        if change:
            style = theme.MARKS[change]
            fill, sign = style.fill, Run(style.sign, style.ink)
            runs = list(_filled(runs, stressed, theme.STRESSED.get(change, "")))
        elif line.tone and self._is_alone:
            fill = theme.washed(theme.TONES[line.tone])
        code = _wrapped(runs, max(self._code_width - line.depth * _INDENT, _NARROWEST), hang=4)
        rows = zip_longest(code, self._margin(number), fillvalue=())
        strips = [Strip(left, right, line.depth, fill) for left, right in rows]
        return [strips[0]._replace(sign=sign), *strips[1:]]

    def _margin(self, number: int) -> list[list[Run]]:
        facts: list[Run] = []
        for aside in self._listing.lines[number].margin:
            colour = theme.MARKS["warning"].ink if aside.is_costly else theme.QUIET
            facts += Run(" · ", theme.QUIET), Run(one_line(aside.text), colour, aside.is_costly)
        parts = [facts[1:]] if facts else []
        for mark in self._marks.get(number, ()):
            style = theme.MARKS[mark.kind]
            said = f"{style.sign} {one_line(mark.text) or mark.kind}"
            parts.append([Run(said, style.ink, fill=style.fill)])
        return [row for part in parts for row in _wrapped(part, self._margin_width, hang=2)]


def width_of_runs(runs: Iterable[Run]) -> int:
    return sum(width_of(run.text) for run in runs)


def _between(runs: Iterable[Run], start: int, end: int) -> Iterator[Run]:
    """The characters from `start` up to `end`."""
    place = 0
    for run in runs:
        if text := run.text[max(start - place, 0) : max(end - place, 0)]:
            yield run._replace(text=text)
        place += len(run.text)
        if place >= end:
            return


def _filled(runs: list[Run], stressed: range, fill: str) -> Iterator[Run]:
    yield from _between(runs, 0, stressed.start)
    yield from (run._replace(fill=fill) for run in _between(runs, stressed.start, stressed.stop))
    yield from _between(runs, stressed.stop, width_of_runs(runs))


def _wrapped(runs: list[Run], width: int, hang: int = 0) -> list[list[Run]]:
    text, start = "".join(run.text for run in runs), 0
    rows: list[list[Run]] = []
    while start < len(text) or not rows:
        indent = [Run(" " * hang)] if rows else []
        end = _row_end(text, start, start + width - width_of_runs(indent))
        rows.append([*indent, *_between(runs, start, end)])
        start = end
    return rows


def _row_end(text: str, start: int, latest: int) -> int:
    """After a comma or before an operator, as far outside brackets as can be; else at a space."""
    if latest >= len(text):
        return len(text)
    earliest = start + (latest - start) // 3
    for pattern in (_BREAK, _SPACE):
        places = [found.start() for found in pattern.finditer(text, earliest, latest + 4)]
        if fitting := [place for place in places if place <= latest]:
            return max(fitting, key=lambda place: (-_nesting(text[start:place]), place))
    return latest


def _nesting(text: str) -> int:
    return text.count("[") + text.count("(") - text.count("]") - text.count(")")
