"""A snapshot of either kind. The Graph's modules load only for a graph."""

import hashlib
from dataclasses import replace
from typing import TYPE_CHECKING

from tedd.model.schedule import ScheduleData
from tedd.snapshots.schedule import Schedule, public_schedule

if TYPE_CHECKING:
    from tedd.model.graph import GraphData
    from tedd.snapshots.graph import Graph


def public_snapshot(data: "ScheduleData | GraphData") -> "Schedule | Graph":
    if isinstance(data, ScheduleData):
        return public_schedule(data)
    from tedd.snapshots.graph import public_graph

    return public_graph(data)


def snapshot_digest(content: "ScheduleData | GraphData | str") -> str:
    """Of a snapshot, or of the reason why there is none."""
    if isinstance(content, ScheduleData):
        content = replace(content, lowered=None, not_lowered=None, realized=None)
    text = (
        content
        if isinstance(content, str)
        else replace(public_snapshot(content), function=None).to_json()
    )
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()
