"""Every picture that a page can reach, each laid out once and stored once.

A subject is one thing to look at (a schedule, a graph or a diff) with all its views. Each view
refers to two packs: its content (SVG, or else the text form) and its facts (details and openings).
"""

import base64
import hashlib
import heapq
import itertools
import json
import math
import re
import zlib
from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import Any

from tedd.errors import LayoutError
from tedd.model.finding import Finding
from tedd.render.dot import to_dot
from tedd.render.engine import layout_seconds
from tedd.render.quoting import visible
from tedd.render.sheets import to_svg
from tedd.render.text import to_text
from tedd.views.diagram import Detail, Line, Mark
from tedd.views.diff.view import DiffView
from tedd.views.graph.view import GraphView
from tedd.views.schedule.view import ScheduleView
from tedd.views.view import View

Json = dict[str, Any]

DOT_BUDGET = 6 * 2**20
"""Characters of DOT that one page lays out. A budget of time would make its bytes vary."""

_REPEAT_DISCOUNT = 4
"""A picture that is laid out already still takes time to recognise."""

_OVER_BUDGET = (
    "the page has used up its budget for pictures; draw this one by itself with tedd.draw or "
    "tedd.diff"
)
_NO_FACTS: Json = {"details": {}, "openings": {}, "changes": []}
_UNUSED_IN_SVG = re.compile(r'<!--.*?-->\n?| id="[^"<>]*"(?=[^<]*>)', re.DOTALL)


class Catalogue:
    """Collects subjects with `add`, then draws them with `finish`, most wanted first."""

    def __init__(self, timeout: float | None) -> None:
        self._seconds = layout_seconds(timeout)
        self._subjects: list[Json] = []
        self._known: dict[Hashable, tuple[int, View]] = {}
        self._waiting: list[tuple[int, int, View, Json]] = []
        self._arrivals = itertools.count()
        self._packs: list[str] = []
        self._pack_numbers: dict[bytes, int] = {}
        self._layouts: dict[bytes, int] = {}
        self._spent = 0
        self._failed_size, self._failure = math.inf, ""

    def add(self, view: View, rank: int = 0, *, tabs: bool = True) -> int:
        """The number of the view's subject. Subjects of a lower rank get their pictures first."""
        key = _identity(view)
        if key not in self._known:
            entries = [
                self._queued(view, name, rank) for name in view.names if tabs or name == view.name
            ]
            # The view is kept, so that no other object can come to have its address.
            self._known[key] = len(self._subjects), view
            self._subjects.append(_subject(view, entries))
        return self._known[key][0]

    def add_text(self, text: str, notice: str = "") -> int:
        """The number of a subject that has no picture: only a text, or a reason for having none."""
        lines = [("", visible(text.expandtabs()))] if text else []
        entry = {"name": "text", "notice": visible(notice), "content": self._pack({"lines": lines})}
        views = [{**entry, "facts": self._pack(_NO_FACTS)}]
        self._subjects.append({"views": views, "first": "text", "findings": []})
        return len(self._subjects) - 1

    def finish(self, contents: Json) -> list[str]:
        """All the packs. The last holds `contents`, with the subjects added."""
        while self._waiting:
            rank, _, view, entry = heapq.heappop(self._waiting)
            entry.update(self._picture(view, rank))
        return [*self._packs, _packed(_json({**contents, "subjects": self._subjects}))]

    def _queued(self, view: View, name: str, rank: int) -> Json:
        """The entry of one of the subject's views, which `finish` completes."""
        entry = {"name": name}
        if name != view.name:
            view, rank = view.switch(name), rank + 1
        heapq.heappush(self._waiting, (rank, next(self._arrivals), view, entry))
        return entry

    def _picture(self, view: View, rank: int) -> Json:
        if self._spent > DOT_BUDGET:
            return {**self._text_form(view, _OVER_BUDGET), "facts": self._pack(_NO_FACTS)}
        try:
            picture = {"notice": "", "content": self._laid_out(view)}
        except LayoutError as error:
            picture = self._text_form(view, str(error))
        return {**picture, "facts": self._pack(self._facts(view, rank))}

    def _laid_out(self, view: View) -> int:
        diagram = view.diagram()
        dot = to_dot(diagram, selectable=True)
        key = _digest(dot.encode())
        self._spent += len(dot) // _REPEAT_DISCOUNT if key in self._layouts else len(dot)
        if key not in self._layouts:
            # Otherwise a hundred steps of one huge model would each wait for the time limit.
            if len(dot) >= self._failed_size:
                raise LayoutError(f"it is as large as another one, for which {self._failure}")
            try:
                svg = to_svg(diagram, self._seconds, selectable=True)
            except LayoutError as error:
                self._failed_size, self._failure = len(dot), str(error)
                raise
            self._layouts[key] = self._pack({"svg": _trimmed(svg)})
        return self._layouts[key]

    def _text_form(self, view: View, reason: str) -> Json:
        notice = f"This is the text form. The picture is left out: {visible(reason)}."
        return {"notice": notice, "content": self._pack({"lines": list(_lines(view))})}

    def _facts(self, view: View, rank: int) -> Json:
        openings = {}
        for key, (title, opened) in view.openings().items():
            # Part of a graph gets no tabs: the layers of a layer would open again without end.
            subject = self.add(opened, rank + 2, tabs=opened.names != view.names)
            openings[key] = {"title": visible(title), "subject": subject}
        details = {key: _detail(detail) for key, detail in view.details().items()}
        return {"details": details, "openings": openings, "changes": _changes(view)}

    def _pack(self, value: Json) -> int:
        data = _json(value)
        number = self._pack_numbers.setdefault(_digest(data), len(self._packs))
        if number == len(self._packs):
            self._packs.append(_packed(data))
        return number


def _identity(view: View) -> Hashable:
    """Many ops call one kernel, and many steps hold one function, each through a new view."""
    if isinstance(view, ScheduleView):
        return id(view.schedule), view.name, view.options
    if isinstance(view, GraphView):
        # A trace makes a new Graph whenever it puts a function together with its kernels.
        parts = view.graph.nodes, *view.graph.kernels.values()
        return *map(id, parts), view.name, view.options
    return id(view)


def _subject(view: View, entries: list[Json]) -> Json:
    return {
        "views": entries,
        "first": view.name,
        "findings": [_finding(finding) for finding in view.findings],
    }


def _finding(finding: Finding) -> Json:
    return {
        "kind": finding.severity,
        "heading": finding.code,
        "message": visible(finding.message),
        "ids": finding.ids,
    }


def _changes(view: View) -> list[Json]:
    """A diff's text form is its list of changes, each with the id that it has in this view."""
    lines = view.outline() if isinstance(view, DiffView) and view.changes else []
    return list(map(_change, lines))


def _change(line: Line) -> Json:
    message, remark = visible(line.text), visible(line.remark)
    ids = [line.id] if line.id else []
    return {"kind": "changed", "message": message, "remark": remark, "ids": ids}


def _detail(detail: Detail) -> Json:
    facts = [fact._replace(text=visible(fact.text)) for fact in detail.facts]
    parts = list(map(visible, detail.parts))
    return detail._replace(title=visible(detail.title), facts=facts, parts=parts)._asdict()


def _lines(view: View) -> Iterator[tuple[str, str]]:
    """The text form, as the id that each line stands for and its text."""
    marks: dict[str, list[Mark]] = defaultdict(list)
    for mark in view.marks():
        marks[mark.id].append(mark)
    for line in view.outline():
        yield line.id, str(to_text([line], marks.pop(line.id, [])))


def _trimmed(svg: str) -> str:
    """Graphviz escapes every angle bracket in text, so these patterns meet only its own markup."""
    return _UNUSED_IN_SVG.sub("", svg[svg.index("<svg") :])


def _json(value: Json) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def _packed(data: bytes) -> str:
    """Base64 has no character that means anything to HTML, whatever the names inside."""
    return base64.b64encode(zlib.compress(data)).decode()
