"""A Diagram as Graphviz's DOT language."""

import functools
from collections import defaultdict
from collections.abc import Sequence

from tedd.render import theme
from tedd.render.quoting import label_text
from tedd.views.diagram import NEW_LINE, Cell, Diagram, DiagramNode, Edge, Group, Mark, Row, Tone

_WIDTH = 60
_CAPTION_WIDTH = 110
_SHORT = 4 * _WIDTH
"""Characters of a cell whose markup is worth keeping."""
_EXACT_LAYOUT_UP_TO = 300
"""Edges. Past it dot refines node positions less, which costs looks but no facts."""

_RANKDIR = {"down": "TB", "up": "BT", "left": "RL"}
_SHAPES = {
    "rounded": 'shape=box style="rounded,filled"',
    "dashed": 'shape=box style="rounded,filled,dashed"',
    "oval": "shape=oval style=filled",
}


def _inks(text: str, quiet: str, accent: str) -> dict[str, tuple[str, str]]:
    """The markup before and after text in each ink."""
    colour = "" if text == theme.TEXT else f' color="{text}"'
    start, end = (f"<font{colour}>", "</font>") if colour else ("", "")
    return {
        "plain": (start, end),
        "strong": (f"{start}<b>", f"</b>{end}"),
        "quiet": (f'<font color="{quiet}" point-size="10">', "</font>"),
        "accent": (f'<font color="{accent}" point-size="10">', "</font>"),
        "code": (f'<font face="{theme.CODE_FONT}" point-size="10"{colour}>', "</font>"),
    }


_ON_LIGHT = _inks(theme.TEXT, theme.QUIET, theme.ACCENT)
_ON_DARK = _inks(theme.ON_DARK, theme.ON_DARK, theme.ON_DARK)


def to_dot(diagram: Diagram, *, selectable: bool = False) -> str:
    """The DOT text. With `selectable`, a row with an id becomes a link to `#id` in SVG."""
    return _Writer(diagram, selectable).document()


class _Writer:
    def __init__(self, diagram: Diagram, selectable: bool) -> None:
        self.diagram = diagram
        self.selectable = selectable
        self.lines: list[str] = []
        self.marks: dict[str, list[Mark]] = defaultdict(list)
        urgency = list(theme.MARKS)
        for mark in sorted(dict.fromkeys(diagram.marks), key=lambda m: urgency.index(m.kind)):
            self.marks[mark.id].append(mark)

    def document(self) -> str:
        diagram = self.diagram
        font = f'fontname="{theme.FONT}"'
        effort = " nslimit=1" if len(diagram.edges) > _EXACT_LAYOUT_UP_TO else ""
        self.lines += [
            f'digraph "{diagram.name}" {{',
            f'\tgraph [rankdir={_RANKDIR[diagram.direction]} bgcolor="{theme.BACKGROUND}" {font}'
            f" fontsize=12 pad=0.15 nodesep=0.3 ranksep=0.35 labeljust=l"
            f"{_arrangement(diagram)}{effort}]",
            f'\tnode [shape=plain {font} fontsize=12 fontcolor="{theme.TEXT}"'
            f' color="{theme.BORDER}" margin="0.07,0.02" width=0 height=0]',
            f'\tedge [{font} fontsize=10 fontcolor="{theme.QUIET}" color="{theme.EDGE}"'
            " arrowsize=0.7]",
        ]
        # Packed and then turned, parts and their edges come out last first.
        order = -1 if (diagram.direction, diagram.arrangement) == ("left", "grid") else 1
        self.contents(diagram.nodes, diagram.groups[::order])
        if diagram.legend:
            self.group(Group("legend", "Legend", nodes=[DiagramNode("legend", diagram.legend)]))
        self.lines += map(_edge, diagram.edges[::order])
        if diagram.captions:
            # Set last, so that no cluster inherits it.
            text = "<br/>".join(label_text(line, _CAPTION_WIDTH) for line in diagram.captions)
            self.lines.append(
                '\tgraph [labelloc=t label=<<table border="0"><tr><td align="left" balign="left">'
                f'<font color="{theme.QUIET}" point-size="11">{text}</font></td></tr></table>>]'
            )
        return "\n".join(self.lines) + "\n}\n"

    def contents(self, nodes: Sequence[DiagramNode], groups: Sequence[Group]) -> None:
        self.lines += map(self.node, nodes)
        for group in groups:
            self.group(group)

    def group(self, group: Group) -> None:
        marks = self.marks.get(group.id, ())
        label = f"<b>{label_text(group.label, _CAPTION_WIDTH)}</b>" if group.label else " "
        label += "".join(f"<br/>{_mark_text(mark)}" for mark in marks)
        top = "b" if self.diagram.direction == "up" else "t"
        self.lines += [
            f"\tsubgraph cluster_{group.id} {{",
            f'\tgraph [label=<{label}> labelloc={top} style="rounded,filled" {_outline(marks)}'
            f' fillcolor="{theme.TONES[group.tone]}" fontcolor="{theme.TEXT}"]',
        ]
        self.contents(group.nodes, group.groups)
        self.lines.append("\t}")

    def node(self, node: DiagramNode) -> str:
        marks = self.marks.get(node.id, ())
        boxed, is_list = node.shape in ("box", "list"), node.shape == "list"
        columns = max([1 if row.run_on else len(row.cells) for row in node.rows])
        pinned = self.diagram.direction == "down" and any(
            c.port for r in node.rows for c in r.cells
        )
        if pinned:
            rows = self.pinned_rows(node, marks, columns)
        elif is_list:
            rows = "".join([self.listed_row(row, columns) for row in node.rows])
        else:
            rows = "".join([self.row(row, columns, boxed) for row in node.rows])
            rows += _mark_rows(marks, columns) if marks else ""
        if boxed:
            colour, width = _border(marks)
            return (
                f'\t{node.id} [label=<<table border="{width}" color="{colour}" cellborder="0"'
                f' cellspacing="0" cellpadding="{1 if is_list else 3}"'
                f' bgcolor="{theme.BACKGROUND}">{rows}</table>>]'
            )
        return (
            f"\t{node.id} [{_SHAPES[node.shape]} {_outline(marks)}"
            f' fillcolor="{theme.TONES[node.rows[0].tone]}"'
            f' label=<<table border="0" cellspacing="0" cellpadding="2">{rows}</table>>]'
        )

    def listed_row(self, row: Row, columns: int) -> str:
        """Spaces keep its cells apart, since padding would also make it taller."""
        cells = [c._replace(text=" " + c.text.replace("\n", " \n ") + " ") for c in row.cells]
        marks = self.marks.get(row.id, ())
        signed = self.row(row._replace(cells=cells), columns, True, signs_only=True)
        return signed + _mark_rows([mark for mark in marks if mark.text], columns)

    def pinned_rows(self, node: DiagramNode, marks: Sequence[Mark], columns: int) -> str:
        """Rows whose ports touch only the top or bottom border, which is where edges meet them."""
        rows = [self.row(row, columns, node.shape == "box") for row in node.rows]
        if len(rows) == 1:
            text = "".join([f"<br/>{_mark_text(mark)}" for mark in marks])
            rows[0] = rows[0].replace("</td></tr>", f"{text}</td></tr>")
        else:
            rows[-1:-1] = [_mark_rows([mark], columns) for mark in marks]
        hairline = f'<td rowspan="{len(rows)}" cellpadding="0"></td>'
        rows[0] = (
            f"<tr>{hairline}{rows[0].removeprefix('<tr>').removesuffix('</tr>')}{hairline}</tr>"
        )
        return "".join(rows)

    def row(self, row: Row, columns: int, boxed: bool, *, signs_only: bool = False) -> str:
        cells, tone, name, run_on = row
        link = f' href="#{name}"' if self.selectable and name else ""
        marks = self.marks.get(name)
        if marks and signs_only:
            marks = list(dict.fromkeys(Mark(name, mark.kind) for mark in marks))
        signs = "".join([f" {_mark_text(mark, worded=False)}" for mark in marks]) if marks else ""
        if run_on:
            tone = cells[0].tone or tone
            texts = [(_short_text if len(c.text) <= _SHORT else _text)(c, tone) for c in cells]
            text = "  ".join(filter(None, texts))
            text = text.replace("  <br/>  ", "<br/>") + signs
            return f"<tr>{_element(cells[0], text, tone, boxed, columns, link)}</tr>"
        found = "<tr>"
        for cell in cells[:-1]:
            write = _short_cell if len(cell.text) <= _SHORT else _cell
            found += write(cell, tone, boxed, 1, link, "")
        write = _short_cell if len(cells[-1].text) <= _SHORT else _cell
        return f"{found}{write(cells[-1], tone, boxed, columns - len(cells) + 1, link, signs)}</tr>"


def _text(cell: Cell, tone: Tone) -> str:
    if not cell.text:
        return ""
    if cell == NEW_LINE:
        return "<br/>"
    start, end = (_ON_DARK if tone in theme.DARK_TONES else _ON_LIGHT)[cell.ink]
    return f"{start}{label_text(cell.text, cell.width)}{end}"


def _cell(cell: Cell, row_tone: Tone, boxed: bool, span: int, link: str, signs: str) -> str:
    tone = cell.tone or row_tone
    return _element(cell, _text(cell, tone) + signs, tone, boxed, span, link)


_short_text = functools.lru_cache(maxsize=1024)(_text)
_short_cell = functools.lru_cache(maxsize=1024)(_cell)
"""Positions, extents, tags and the names of loops recur, in a picture and from one to the next."""


def _element(cell: Cell, text: str, tone: Tone, boxed: bool, span: int, attributes: str) -> str:
    align = cell.align
    if align != "center":
        attributes += f' align="{align}"'
    if cell.port:
        attributes += f' PORT="{cell.port}"'
    if boxed and tone != "plain":
        attributes += f' bgcolor="{theme.TONES[tone]}"'
    if span > 1:
        attributes += f' colspan="{span}"'
    if align == "left" and "<br/>" in text:
        attributes += ' balign="left"'
    return f"<td{attributes}>{text}</td>"


def _arrangement(diagram: Diagram) -> str:
    if diagram.direction == "left":
        # Edges fan out to rows. Parts are packed before the picture is turned.
        grid = ' pack=14 packmode="array_ir1"' if diagram.arrangement == "grid" else ""
        return f" ordering=in ranksep=1.5{grid}"
    if diagram.arrangement == "grid":
        # The parts tend to be twice as wide as high. Aligned left, they overlap in dot 2.43.
        columns = max(2, round((len(diagram.groups) / 2) ** 0.5))
        if diagram.direction == "up":  # Then Graphviz's bottom is the picture's top.
            return f' pack=14 packmode="array_ib{columns}" ordering=in'
        return f' pack=14 packmode="array_it{columns}"'
    # Edges to rows swing out sideways, and need room to pass each other.
    return " ordering=in ranksep=0.6" if diagram.arrangement == "ordered" else ""


def _mark_text(mark: Mark, *, worded: bool = True) -> str:
    style = theme.MARKS[mark.kind]
    text = label_text(f"{style.sign} {mark.text or (mark.kind if worded else '')}".rstrip(), _WIDTH)
    return f'<font color="{style.ink}" point-size="10">{text} </font>'


def _mark_rows(marks: Sequence[Mark], columns: int) -> str:
    return "".join(
        f'<tr><td colspan="{columns}" align="left" balign="left"'
        f' bgcolor="{theme.MARKS[mark.kind].fill}">{_mark_text(mark)}</td></tr>'
        for mark in marks
    )


def _border(marks: Sequence[Mark]) -> tuple[str, int]:
    if marks and marks[0].kind != "note":
        return theme.MARKS[marks[0].kind].ink, 2
    return theme.BORDER, 1


def _outline(marks: Sequence[Mark]) -> str:
    colour, width = _border(marks)
    return f'color="{colour}" penwidth={width}'


def _edge(edge: Edge) -> str:
    source = f"{edge.source}:{edge.source_port}" if edge.source_port else edge.source
    target = f"{edge.target}:{edge.target_port}" if edge.target_port else edge.target
    attributes = []
    if edge.style != "solid":
        attributes.append(f"style={edge.style}")
    if edge.wire:
        colour = theme.WIRES[(edge.wire - 1) % len(theme.WIRES)]
        attributes.append(f'color="{colour}" penwidth=1.5')
    # One label for both: a second one at the arrowhead would run into it.
    if label := f"{edge.label} {edge.carries}".strip():
        attributes.append(f"label=< {label_text(label, _WIDTH)} >")
    return f"\t{source} -> {target}" + (f" [{' '.join(attributes)}]" if attributes else "")
