"""A sketch as SVG, and in Graphviz's DOT language, from which its PNG and PDF are made."""

from collections.abc import Iterator, Sequence
from html import escape

from tedd.render import theme
from tedd.render.quoting import label_text, visible
from tedd.views.memory.sketch import TINTS, Paint, Panel, Shape, Sketch, Stroke, Swatch, Writing

_COLOURS: dict[Paint | None, str] = {
    None: "none",
    "text": theme.TEXT,
    "quiet": theme.QUIET,
    "line": theme.BORDER,
    "empty": theme.TONES["info"],
    "padding": theme.TONES["kOpaque"],
    "read": theme.WIRES[0],
    "write": theme.WIRES[1],
    "both": theme.WIRES[2],
    "wasted": theme.MARKS["error"].fill,
    "error": theme.MARKS["error"].ink,
    "warning": theme.MARKS["warning"].ink,
    "note": theme.MARKS["note"].ink,
    **{tint: theme.TONES[tint] for tint in TINTS},
}
_POINTS = 72
"""In an inch."""


def sketch_svg(sketch: Sketch) -> str:
    width, height = round(sketch.width), round(sketch.height)
    layers = (f'<g class="layer">{panels_svg(layer)}</g>\n' for layer in sketch.layers)
    return (
        '<?xml version="1.0" encoding="UTF-8" standalone="no"?>\n'
        f'<svg width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
        f' xmlns="http://www.w3.org/2000/svg" font-family="{theme.FONT}, Arial, sans-serif">\n'
        f'<rect width="100%" height="100%" fill="{theme.BACKGROUND}"/>\n'
        f"{panels_svg(sketch.panels)}{''.join(layers)}</svg>\n"
    )


def panels_svg(panels: Sequence[Panel]) -> str:
    """The page finds a stage by these classes and ids, as in Graphviz's pictures."""
    return "".join(
        f'<g transform="translate({_n(panel.x)} {_n(panel.y)})"'
        + f' class="node" data-id="{panel.id}"' * bool(panel.id)
        + f">{''.join(map(_element, panel.shapes))}</g>\n"
        for panel in panels
    )


def _n(length: float) -> str:
    return f"{round(length, 2):g}"


def _element(shape: Shape) -> str:
    place = f'x="{_n(shape.x)}" y="{_n(shape.y)}"'
    if isinstance(shape, Swatch):
        outline = f' stroke="{_COLOURS[shape.outline]}" stroke-width="{shape.weight}"'
        return (
            f'<rect {place} width="{_n(shape.width)}" height="{_n(shape.height)}"'
            f' fill="{_COLOURS[shape.fill]}"{outline * bool(shape.outline)}/>'
        )
    if isinstance(shape, Stroke):
        return (
            f'<path d="M{_n(shape.x)} {_n(shape.y)}L{_n(shape.to_x)} {_n(shape.to_y)}"'
            f' stroke="{_COLOURS[shape.paint]}" stroke-width="{shape.weight}"/>'
        )
    bold = ' font-weight="bold"' * shape.is_bold
    return (
        f'<text {place} dy="0.35em" font-size="{shape.size}" fill="{_COLOURS[shape.paint]}"{bold}>'
        f"{escape(visible(shape.text))}</text>"
    )


def sketch_dot(sketch: Sketch) -> str:
    """Every node has its place, and the engine "nop" leaves it there."""
    paper = Panel(0, 0, [Swatch(0, 0, sketch.width, sketch.height)])
    panels = [paper, *sketch.panels, *(panel for layer in sketch.layers for panel in layer)]
    placed = ((panel, shape) for panel in panels for shape in panel.shapes)
    lines = [
        'graph "Memory" {',
        f'graph [layout=nop overlap=true splines=false pad=0 bgcolor="{theme.BACKGROUND}"]',
        f'node [shape=box fixedsize=true label="" fontname="{theme.FONT}"]',
        *(
            line
            for n, (panel, shape) in enumerate(placed)
            for line in _statements(f"n{n}", shape, panel, sketch)
        ),
    ]
    return "\n\t".join(lines) + "\n}\n"


def _statements(name: str, shape: Shape, panel: Panel, sketch: Sketch) -> Iterator[str]:
    def at(x: float, y: float) -> str:
        return f'pos="{_n(panel.x + x)},{_n(sketch.height - panel.y - y)}"'

    if isinstance(shape, Swatch):
        size = f"width={shape.width / _POINTS:.4f} height={shape.height / _POINTS:.4f}"
        fill = f' style=filled fillcolor="{_COLOURS[shape.fill]}"' * bool(shape.fill)
        outline = f'color="{_COLOURS[shape.outline]}" penwidth={shape.weight}'
        middle = at(shape.x + shape.width / 2, shape.y + shape.height / 2)
        yield f"{name} [{middle} {size} {outline if shape.outline else 'penwidth=0'}{fill}]"
    elif isinstance(shape, Stroke):
        for end, place in (("a", at(shape.x, shape.y)), ("b", at(shape.to_x, shape.to_y))):
            yield f"{name}{end} [{place} shape=point width=0 height=0 style=invis]"
        yield f'{name}a -- {name}b [color="{_COLOURS[shape.paint]}" penwidth={shape.weight}]'
    else:
        # Graphviz centres a label, so the text is at the left of a cell that reaches the edge.
        room = round(sketch.width - panel.x - shape.x)
        yield f"{name} [{at(shape.x + room / 2, shape.y)} {_label(shape, room)}]"


def _label(writing: Writing, room: int) -> str:
    text = label_text(writing.text, len(visible(writing.text)))
    text = f"<b>{text}</b>" if writing.is_bold else text
    return (
        f'shape=plain fixedsize=false fontsize={writing.size} fontcolor="{_COLOURS[writing.paint]}"'
        ' label=<<table border="0" cellspacing="0" cellpadding="0">'
        f'<tr><td width="{room}" align="left">{text}</td></tr></table>>'
    )
