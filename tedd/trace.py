"""The trace: what each primitive and each pass did to a program."""

import hashlib
import os
from typing import Any

from tedd.errors import InputError
from tedd.files import StrPath, path_text, write_whole
from tedd.model.codec import Document
from tedd.model.schedule import Schedule
from tedd.model.trace import UNNAMED, Step, StoredState
from tedd.model.trace_json import trace_from, trace_text
from tedd.render.quoting import visible
from tedd.views.steps import listing

_SUFFIXES = (".json", ".html", ".txt")


class Trace:
    """Records the schedule primitives and the passes that run inside its `with` block."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.notes: list[str] = []

    def add(self, obj: Any, name: str) -> None:
        """Add a step by hand."""
        from tedd.api import snapshot

        snap = snapshot(obj)
        function = snap.function or UNNAMED
        digest = hashlib.sha256(snap.to_json().encode()).hexdigest()
        state = StoredState({function: snap}, {function: digest}, function)
        subject = "added schedules" if isinstance(snap, Schedule) else "added graphs"
        before = next((s.after for s in reversed(self.steps) if s.subject == subject), None)
        self.steps.append(Step(name, "added", subject, before, state))

    def text(self, *, unchanged: bool = False) -> str:
        """The list of steps. With `unchanged`, also the passes that changed nothing."""
        return "\n".join(map(visible, listing(self.steps, self.notes, unchanged)))

    def to_json(self) -> str:
        """The trace as JSON text, which `tedd.load` reads back with no TVM."""
        return trace_text(self.steps, self.notes)

    @property
    def html(self) -> str:
        """The trace as one HTML page, which needs nothing else."""
        from tedd.render.page import trace_page

        return trace_page(self)

    def save(self, path: StrPath) -> None:
        """Write the trace as .json (for `tedd.load`), .html or .txt, whole or not at all."""
        suffix = os.path.splitext(path_text(path))[1].lower()
        if suffix not in _SUFFIXES:
            raise InputError(
                f"cannot tell a format from the name {path_text(path)!r}; "
                f"end it in one of {', '.join(_SUFFIXES)}"
            )
        if suffix == ".txt":
            write_whole(path, self.text() + "\n")
        else:
            write_whole(path, self.html if suffix == ".html" else self.to_json())

    def explore(self) -> None:
        """Step through the trace: inline in a notebook, and elsewhere in the browser."""
        from tedd.display import explore

        explore(self.html)

    def _repr_html_(self) -> str:
        from tedd.display import frame

        return frame(self.html)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """IPython in a terminal shows the text."""
        printer.text(self.text())

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return f"<tedd.Trace: {len(self.steps)} steps>"


def trace_of(document: Document) -> Trace:
    """The Trace that a parsed JSON document holds."""
    trace = Trace()
    trace.steps, trace.notes = trace_from(document)
    return trace
