"""Reading pictures back, as a user's program would."""

import re
from xml.etree import ElementTree

_SVG = "{http://www.w3.org/2000/svg}"


def edges(dot):
    """Each edge as it is spelled, without its attributes."""
    return re.findall(r"^\s*(\S+ -> \S+)", dot, re.MULTILINE)


def shown_text(svg, node=None):
    """The pieces of text in an SVG document, or in one of its nodes."""
    root = ElementTree.fromstring(svg)
    if node:
        (root,) = (g for g in root.iter(f"{_SVG}g") if g.findtext(f"{_SVG}title") == node)
    return [(text.text or "").replace("\xa0", " ") for text in root.iter(f"{_SVG}text")]


def svg_size(svg):
    return tuple(map(float, ElementTree.fromstring(svg).get("viewBox").split()[2:]))
