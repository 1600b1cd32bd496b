"""Texts and documents as the objects that users get, with no file in between."""

from tedd.formats.graph_json import graph_from
from tedd.formats.ir_json import nodes_in
from tedd.loading.inputs import open_text
from tedd.loading.objects import take_snapshot
from tedd.model.trace import TraceData
from tedd.readers.kinds import is_script
from tedd.readers.relay_text.reader import read_relay_text
from tedd.snapshots.either import public_snapshot
from tedd.snapshots.graph import public_graph
from tedd.trace import public_trace


def from_text(text, name, function=None):
    """What `tedd.load` gives for a file with this text."""
    content, function = open_text(text, name, function)
    if isinstance(content, TraceData):
        return public_trace(content)
    return take_snapshot(content, function) if is_script(content) else public_snapshot(content)


def relay_graph(text, function=None):
    return public_graph(read_relay_text(text, function))


def json_graph(document):
    return public_graph(graph_from(document, nodes_in(document)))
