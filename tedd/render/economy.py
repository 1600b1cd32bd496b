"""Drawing a diagram more cheaply, where its layout would take long, with no fact lost.

First the edges' labels move into the nodes. Then edges become rows of their two ends that name
each other, the longest first. A spanning forest is always drawn, so what is joined stays joined.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from tedd.render.cost import Wiring
from tedd.views.diagram import Cell, Diagram, DiagramNode, Group, Row, holders

_FOR_EDGES = 1.2
"""Seconds that the edges may take: for up to a thousand nodes, and for each further thousand."""
_ALWAYS_QUICK = 40
"""Edges."""
_REACHES = (256, 64, 32, 16, 8, 4, 2, 1)
"""The lengths, in ranks, past which edges may be left out."""
_NAMES_IN_A_ROW = 40
"""A longer label would be cut."""
_STUBS = 'Some edges are left out: rows "from x" and "to y" stand for an edge from x to y.'

_Holder = TypeVar("_Holder", Diagram, Group)


def affordable(diagram: Diagram) -> Diagram:
    """The diagram itself if its layout is quick, and else the least changed form whose is."""
    if len(diagram.edges) <= _ALWAYS_QUICK:
        return diagram
    wiring = Wiring(diagram)
    budget = _FOR_EDGES * max(1, wiring.nodes / 1000)
    if wiring.cost(wiring.has_labels) <= budget:
        return diagram
    for reach in (wiring.nodes, *_REACHES, 0):
        stubs = {n for n in wiring.spare if wiring.lengths[n] > reach}
        if wiring.cost(False, stubs) <= budget:
            break
    return _in_rows(diagram, stubs)


def _in_rows(diagram: Diagram, stubs: Collection[int]) -> Diagram:
    """With no label on any edge, and without the edges that `stubs` numbers."""
    names = {node.id: _name(node) for holder in holders(diagram) for node in holder.nodes}
    carried: dict[str, set[str]] = defaultdict(set)
    for edge in diagram.edges:
        if edge.carries:
            carried[edge.source].add(edge.carries)
    shapes = {source: min(texts) for source, texts in carried.items() if len(texts) == 1}
    sources: dict[str, list[str]] = defaultdict(list)
    targets: dict[str, list[str]] = defaultdict(list)
    named = set()
    for n, edge in enumerate(diagram.edges):
        words = [edge.label, "" if edge.source in shapes else edge.carries]
        if n in stubs or any(words):
            sources[edge.target].append(" ".join(filter(None, [names[edge.source], *words])))
            named.add(edge.source)
        if n in stubs:
            targets[edge.source].append(names[edge.target])
            named.add(edge.target)

    def longer(node: DiagramNode) -> DiagramNode:
        key = node.id
        texts = [names[key]] if key in named and not _shows(node, names[key]) else []
        texts += _listed("from", sources[key])
        texts += [shapes[key]] if key in shapes else []
        texts += _listed("to", list(dict.fromkeys(targets[key])))
        return _with_texts(node, texts) if texts else node

    def redrawn(holder: _Holder) -> _Holder:
        groups = list(map(redrawn, holder.groups))
        return replace(holder, nodes=list(map(longer, holder.nodes)), groups=groups)

    kept = [e._replace(label="", carries="") for n, e in enumerate(diagram.edges) if n not in stubs]
    captions = [*diagram.captions, *[_STUBS] * bool(stubs)]
    return replace(redrawn(diagram), edges=kept, captions=captions)


def _name(node: DiagramNode) -> str:
    return node.name or next((cell.text for r in node.rows for cell in r.cells if cell.text), "")


def _shows(node: DiagramNode, name: str) -> bool:
    endings = tuple(mark + name for mark in " .@")
    return any(f" {cell.text}".endswith(endings) for row in node.rows for cell in row.cells)


def _listed(word: str, names: Sequence[str]) -> Iterator[str]:
    for start in range(0, len(names), _NAMES_IN_A_ROW):
        yield f"{word} {', '.join(names[start : start + _NAMES_IN_A_ROW])}"


def _with_texts(node: DiagramNode, texts: Sequence[str]) -> DiagramNode:
    rows = list(node.rows)
    # Edges leave from a port in the last row, which must stay last.
    end = len(rows) - (len(rows) > 1 and any(cell.port for cell in rows[-1].cells))
    rows[end:end] = [Row((Cell(text, "quiet", "center"),)) for text in texts]
    is_crowded = node.shape == "oval" and len(texts) > 1
    return node._replace(rows=rows, shape="rounded" if is_crowded else node.shape)
