"""A Profile as JSON."""

import json
import math
from dataclasses import replace

from tedd.formats import codec
from tedd.formats.codec import Document, refuse
from tedd.formats.graph_json import graph_document, graph_from
from tedd.formats.ir_json import IrWriter, nodes_in
from tedd.model.profile import ProfileData


def profile_text(profile: ProfileData) -> str:
    document = {"type": "Profile", "format": codec.FORMAT}
    document |= codec.encode(replace(profile, graph=None))
    if profile.graph:
        programs = IrWriter()
        document["graph"] = {**graph_document(profile.graph, programs), **programs.table()}
    return json.dumps(document)


def profile_from(document: Document) -> ProfileData:
    """The profile that a parsed document holds, which this consumes. Any rule broken raises."""
    held = document.pop("graph", None)
    graph = None
    if held is not None:
        held = codec.decode(Document, held, "graph")
        graph = graph_from(held, nodes_in(held), "graph")
    profile = codec.decode(ProfileData, document)
    names = {None, *(node.name for node in graph.nodes)} if graph else {None}
    for n, call in enumerate(profile.calls):
        if call.node not in names:
            refuse(f"calls[{n}].node", "expected the name of a node of the graph")
        if not all(0 <= each < math.inf for each in (call.seconds, call.spread, call.share)):
            refuse(f"calls[{n}]", "expected times and a share that are finite and not negative")
    return replace(profile, graph=graph)
