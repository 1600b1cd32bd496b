"""Telling saved content apart, and reading it."""

import re
from typing import TYPE_CHECKING, Any

from tedd.collector import without_collections
from tedd.errors import InputError, TeddError
from tedd.model import codec
from tedd.model.codec import refuse
from tedd.model.schedule import Schedule

if TYPE_CHECKING:
    from tedd.model.graph import Graph
    from tedd.trace import Trace

# A log line such as "[12:00:00] ..." may stand above a Relay dump, so "[" alone is not JSON.
_JSON = re.compile(r'\s*(\{\s*("|\}|$)|\[\s*[]["{])')
# Our JSON under a comment or in a fence is broken JSON, and must not be called broken Relay.
_OURS = re.compile(r'"type":\s*"(Schedule|Graph|Trace|Stage)"')


@without_collections()
def from_text(text: str, source: str, function: str | None = None) -> "Schedule | Graph | Trace":
    """What `text` holds: snapshot or trace JSON, or Relay text. Errors name the `source`."""
    try:
        if not text.strip():
            raise InputError("it is empty; pass snapshot or trace JSON, or Relay text")
        if _JSON.match(text) or _OURS.search(text, 0, 4096):
            return _from_document(codec.parse(text))
        from tedd.readers.relay_text import read_relay_text

        return read_relay_text(text, function)
    except TeddError as error:
        error.args = (f"{source}: {error}",)
        raise


def _from_document(document: dict[str, Any]) -> "Schedule | Graph | Trace":
    kind = document.get("type")
    if kind == "Schedule":
        from tedd.model.schedule_json import schedule_from

        return schedule_from(document)
    if kind == "Trace":
        from tedd.trace import trace_of

        return trace_of(document)
    if kind != "Graph":
        refuse("type", 'expected "Schedule", "Graph" or "Trace", as in a file that tedd saved')
    from tedd.model.graph_json import graph_from

    return graph_from(document)
