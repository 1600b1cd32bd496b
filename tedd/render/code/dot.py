"""A listing in Graphviz's DOT language, as one table. Its PNG and PDF are made from this."""

from collections.abc import Sequence
from itertools import groupby

from tedd.render import theme
from tedd.render.code.typeset import Galley, Run, Strip, indent_of
from tedd.render.quoting import label_text

_PITCH = 6.1
"""Points in the width of a character."""
_ROWS_PER_NODE = 1000
"""Graphviz counts a table's rows, and in some releases its points, in 16 bits."""


def listing_dot(galley: Galley) -> str:
    span = 3 * len(galley.columns)
    rows = [
        f'<td colspan="{span}" align="left">{_markup([Run("  "), *caption])}</td>'
        for caption in galley.captions
    ]
    rows += ["".join(_cells(s, galley) for s in row) for row in zip(*galley.columns, strict=True)]
    lines = [
        'digraph "Code" {',
        f'\tgraph [bgcolor="{theme.BACKGROUND}" pad=0.1 ranksep=0]',
        f'\tnode [shape=plain fontname="{theme.CODE_FONT}" fontsize=10 fontcolor="{theme.TEXT}"]',
    ]
    for n, start in enumerate(range(0, len(rows), _ROWS_PER_NODE)):
        table = "".join(f"\n<tr>{row}</tr>" for row in rows[start : start + _ROWS_PER_NODE])
        frame = 'border="0" cellborder="0" cellspacing="0" cellpadding="1"'
        lines.append(f"\tCode_{n} [label=<<table {frame}>{table}</table>>]")
        lines += [f"\tCode_{n - 1} -> Code_{n} [style=invis]"] if n else []
    return "\n".join(lines) + "\n}\n"


def _cells(strip: Strip, galley: Galley) -> str:
    code = [Run(" " * indent_of(strip)), *strip.code]
    margin_fill = next((run.fill for run in strip.margin if run.fill), strip.fill)
    return "".join(
        f'<td align="left" width="{round((width + 2) * _PITCH)}"'
        + f' bgcolor="{fill}"' * bool(fill)
        + f">{_markup(runs)}</td>"
        for runs, width, fill in (
            ([strip.sign], 0, strip.fill),
            (code, galley.code_width, strip.fill),
            (strip.margin, galley.margin_width, margin_fill),
        )
    )


def _markup(runs: Sequence[Run]) -> str:
    parts = []
    for (colour, is_bold), alike in groupby(runs, lambda run: (run.colour, run.is_bold)):
        if text := "".join(run.text for run in alike):
            text = label_text(text.replace(" ", "\N{NO-BREAK SPACE}"), len(text))
            text = f"<b>{text}</b>" if is_bold else text
            parts.append(f'<font color="{colour}">{text}</font>')
    return "".join(parts) or " "
