"""SVG for a diagram of any size.

dot's time is quadratic in the number of parts that lie side by side. So a diagram with very many
is laid out in sheets of a few hundred, which are then tiled into one picture.
"""

import dataclasses
import re
import time
from collections import defaultdict

from tedd.render import theme
from tedd.render.dot import to_dot
from tedd.render.engine import layout, layout_seconds, timed_out
from tedd.views.diagram import Diagram, Group

_PARTS_PER_SHEET = 200
_GUTTER = 80
"""Points between sheets, so that a row of one is not read on into the next."""
_VIEW_BOX = re.compile(r'<svg[^>]*viewBox="\S+ \S+ (\S+) (\S+)"[^>]*>')
_ID = re.compile(r' id="(?=[^<>]*>)')


def to_svg(diagram: Diagram, timeout: float | None = None, *, selectable: bool = False) -> str:
    """`selectable` is as in `to_dot`."""
    seconds = layout_seconds(timeout)
    deadline = time.monotonic() + seconds
    images = []
    for sheet in _sheets(diagram):
        if time.monotonic() > deadline:
            raise timed_out(seconds)
        images.append(layout(to_dot(sheet, selectable=selectable), "svg", seconds).decode())
    return images[0] if len(images) == 1 else _tiled(images)


def _sheets(diagram: Diagram) -> list[Diagram]:
    if len(diagram.nodes) + len(diagram.groups) <= _PARTS_PER_SHEET:
        return [diagram]
    if diagram.arrangement != "grid" and not diagram.hub:
        return [diagram]
    part_of = _parts(diagram)
    hub = [node for node in diagram.nodes if node.id == diagram.hub]
    blank = dataclasses.replace(diagram, legend=[], captions=[])
    sheets: dict[int, Diagram] = defaultdict(
        lambda: dataclasses.replace(blank, nodes=[*hub], groups=[], edges=[], marks=[])
    )

    def sheet_of(name: str) -> Diagram:
        return sheets[part_of.get(name, 0) // _PARTS_PER_SHEET]

    for node in diagram.nodes:
        if node.id != diagram.hub:
            sheet_of(node.id).nodes.append(node)
    for group in diagram.groups:
        sheet_of(group.id).groups.append(group)
    for edge in diagram.edges:
        sheet_of(edge.target if edge.source == diagram.hub else edge.source).edges.append(edge)
    for mark in diagram.marks:
        sheet_of(mark.id).marks.append(mark)
    sheets[0].legend, sheets[0].captions = diagram.legend, diagram.captions
    return [sheets[number] for number in sorted(sheets)]


def _parts(diagram: Diagram) -> dict[str, int]:
    """For each node, row and group, the number of the part that it is connected to."""
    links: dict[str, list[str]] = defaultdict(list)

    def link(a: str, b: str) -> None:
        if a and b and diagram.hub not in (a, b):
            links[a].append(b)
            links[b].append(a)

    holders: list[Diagram | Group] = [diagram]
    for holder in holders:
        holders += holder.groups
        name = holder.id if isinstance(holder, Group) else ""
        for group in holder.groups:
            link(name, group.id)
        for node in holder.nodes:
            link(name, node.id)
            for row in node.rows:
                link(node.id, row.id)
    for edge in diagram.edges:
        link(edge.source, edge.target)

    part_of: dict[str, int] = {}
    count = 0
    for start in [node.id for node in diagram.nodes] + [group.id for group in diagram.groups]:
        todo = [] if start in part_of else [start]
        count += len(todo)
        while todo:
            if (name := todo.pop()) not in part_of:
                part_of[name] = count - 1
                todo += links[name]
    return part_of


def _tiled(images: list[str]) -> str:
    """One document with the images in rows, about as wide as it is high."""
    boxes = [found for image in images if (found := _VIEW_BOX.search(image))]
    width, height = (max(float(box[n]) for box in boxes) + _GUTTER for n in (1, 2))
    columns = min(max(round((len(boxes) * height / width) ** 0.5), 1), len(boxes))
    tiles = []
    for n, box in enumerate(boxes):
        content = _ID.sub(f' id="sheet{n}_', box.string[box.end() : box.string.rindex("</svg>")])
        x, y = n % columns * width, n // columns * height
        tiles.append(f'<g transform="translate({x:.0f} {y:.0f})">{content}</g>\n')
    width, height = columns * width, -(-len(boxes) // columns) * height
    return (
        '<?xml version="1.0" encoding="UTF-8" standalone="no"?>\n'
        f'<svg width="{width:.0f}pt" height="{height:.0f}pt" viewBox="0 0 {width:.0f} {height:.0f}"'
        ' xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink">\n'
        f'<rect width="100%" height="100%" fill="{theme.BACKGROUND}"/>\n{"".join(tiles)}</svg>\n'
    )
