"""Reading saved content."""

from typing import TYPE_CHECKING, Any

from tedd.base.gc_pause import gc_paused
from tedd.errors import InputError, TeddError
from tedd.formats import codec
from tedd.formats.codec import refuse
from tedd.formats.kinds import is_json
from tedd.snapshots.either import public_snapshot
from tedd.snapshots.schedule import Schedule

if TYPE_CHECKING:
    from tedd.model.trace import TraceData
    from tedd.snapshots.graph import Graph


@gc_paused()
def from_text(
    text: str, source: str, function: str | None = None
) -> "Schedule | Graph | TraceData":
    """What `text` holds: snapshot or trace JSON, or Relay text. Errors name the `source`."""
    try:
        if not text.strip():
            raise InputError("it is empty; pass snapshot or trace JSON, or Relay text")
        if is_json(text):
            return _from_document(codec.parse(text))
        from tedd.readers.relay_text.reader import read_relay_text

        return public_snapshot(read_relay_text(text, function))
    except TeddError as error:
        error.args = (f"{source}: {error}",)
        raise


def _from_document(document: dict[str, Any]) -> "Schedule | Graph | TraceData":
    kind = document.get("type")
    if kind == "Schedule":
        from tedd.formats.schedule_json import schedule_from

        return public_snapshot(schedule_from(document))
    if kind == "Trace":
        from tedd.formats.trace_json import trace_from

        return trace_from(document)
    if kind != "Graph":
        refuse("type", 'expected "Schedule", "Graph" or "Trace", as in a file that tedd saved')
    from tedd.formats.graph_json import graph_from

    return public_snapshot(graph_from(document))
