"""A Culprit as JSON. Its step is a trace of one step."""

import json
import math
from dataclasses import fields, replace

from tedd.formats import codec
from tedd.formats.codec import Document, refuse
from tedd.formats.ir_json import nodes_in
from tedd.formats.trace_json import trace_from, trace_text
from tedd.model.culprit import Bisection, CulpritData
from tedd.model.trace import TraceData


def culprit_text(culprit: CulpritData) -> str:
    plain = Bisection(**{each.name: getattr(culprit, each.name) for each in fields(Bisection)})
    document = {"type": "Culprit", "format": codec.FORMAT, **codec.encode(plain)}
    if culprit.error == math.inf:
        document |= {"error": None, "unbounded": True}
    if culprit.step:
        alone = TraceData([replace(culprit.step, depth=0, lowers=None)], [])
        document["trace"] = json.loads(trace_text(alone))
    return json.dumps(document)


def culprit_from(document: Document) -> CulpritData:
    found = CulpritData(**vars(codec.decode(Bisection, document)))
    if codec.decode(bool, document.get("unbounded", False), "unbounded"):
        found = replace(found, error=math.inf)
    if "trace" not in document:
        return found
    held = codec.decode(Document, document["trace"], "trace")
    steps = trace_from(held, nodes_in(held)).steps
    if len(steps) != 1:
        refuse("trace.steps", "expected the one step that changed the result")
    return replace(found, step=steps[0])
