"""The figures of `tedd.accesses` as a JSON document."""

import json
from dataclasses import replace
from typing import Any

from tedd.formats import codec
from tedd.formats.codec import Document, refuse
from tedd.model.memory import MemoryFigures


def figures_text(figures: MemoryFigures) -> str:
    plain = replace(figures, accesses=tuple(replace(each, node=None) for each in figures.accesses))
    return (
        json.dumps({"type": "Accesses", "format": codec.FORMAT, **codec.encode(plain)}, indent=1)
        + "\n"
    )


def figures_from(document: Document) -> MemoryFigures:
    """The figures that a parsed document holds, which this consumes. Any rule broken raises."""
    for each in codec.decode(tuple[dict[str, Any], ...], document.get("accesses"), "accesses"):
        each.pop("node", None)
    figures = codec.decode(MemoryFigures, document)
    for n, access in enumerate(figures.accesses):
        if not 0 <= access.kernel < len(figures.kernels):
            refuse(f"accesses[{n}].kernel", 'expected the position of one of the "kernels"')
    return figures
