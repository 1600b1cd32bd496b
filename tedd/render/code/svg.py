"""A listing as an SVG document."""

from collections.abc import Iterator, Sequence
from html import escape

from tedd.render import theme
from tedd.render.code.typeset import Galley, Run, Strip, indent_of, width_of, width_of_runs

_FONTS = "'DejaVu Sans Mono', Menlo, 'Liberation Mono', 'Courier New', monospace"
_SIZE = 12
_PITCH = 7.225
"""The width of a character in the widest of those fonts."""
_LEADING = 18
_BASELINE = 13
_GUTTER = 2
"""Characters before the code, and on each side of the margin's rule."""


def listing_svg(galley: Galley) -> str:
    column = galley.code_width + galley.margin_width + _GUTTER * (4 if galley.margin_width else 2)
    widest = max((width_of_runs(runs) + 2 * _GUTTER for runs in galley.captions), default=0)
    width = round(max(column * len(galley.columns), widest) * _PITCH)
    top = _LEADING // 2 + _LEADING * len(galley.captions) + _LEADING // 3 * bool(galley.captions)
    bottom = top + _LEADING * len(galley.columns[0])
    height = bottom + _LEADING // 2
    parts = [f'<rect width="100%" height="100%" fill="{theme.BACKGROUND}"/>']
    for n, caption in enumerate(galley.captions):
        parts += _text(caption, _GUTTER, _LEADING // 2 + n * _LEADING)
    for side, strips in enumerate(galley.columns):
        for n, strip in enumerate(strips):
            parts += _strip(strip, galley, side * column, column, top + n * _LEADING)
        if galley.margin_width:
            parts.append(_rule(side * column + galley.code_width + 2 * _GUTTER, top, bottom))
        if side:
            parts.append(_rule(side * column, top, bottom, theme.BORDER))
    return (
        '<?xml version="1.0" encoding="UTF-8" standalone="no"?>\n'
        f'<svg width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
        f' xmlns="http://www.w3.org/2000/svg" font-family="{_FONTS}" font-size="{_SIZE}">\n'
        + "\n".join(parts)
        + "\n</svg>\n"
    )


def _strip(strip: Strip, galley: Galley, left: int, width: int, top: int) -> Iterator[str]:
    if strip.fill:
        yield _box(left, width, top, strip.fill)
    guides = (left + _GUTTER + indent + 0.4 for indent in range(0, indent_of(strip), 2))
    if path := "".join(f"M{x * _PITCH:.0f}.5 {top}v{_LEADING}" for x in guides):
        yield f'<path d="{path}" stroke="{theme.RULE}"/>'
    yield from _text([strip.sign], left + 0.5, top)
    yield from _text(strip.code, left + _GUTTER + indent_of(strip), top)
    yield from _text(strip.margin, left + galley.code_width + 3 * _GUTTER, top)


def _text(runs: Sequence[Run], left: float, top: int) -> Iterator[str]:
    place = left
    for run in runs:
        if run.fill:
            yield _box(place, width_of(run.text), top, run.fill)
        place += width_of(run.text)
    if place > left:
        # Each text says so for itself, since a notebook's style sheet may say otherwise.
        yield (
            f'<text x="{left * _PITCH:.1f}" y="{top + _BASELINE}" fill="{theme.TEXT}"'
            f' xml:space="preserve">{"".join(map(_span, runs))}</text>'
        )


def _span(run: Run) -> str:
    looks = (
        f' fill="{run.colour}"' * (run.colour != theme.TEXT) + ' font-weight="bold"' * run.is_bold
    )
    return f"<tspan{looks}>{escape(run.text)}</tspan>" if looks else escape(run.text)


def _box(left: float, width: int, top: int, fill: str) -> str:
    place = f'x="{left * _PITCH:.1f}" y="{top}" width="{width * _PITCH:.1f}" height="{_LEADING}"'
    return f'<rect {place} fill="{fill}"/>'


def _rule(left: int, top: int, bottom: int, colour: str = theme.RULE) -> str:
    return f'<path d="M{left * _PITCH:.0f}.5 {top}V{bottom}" stroke="{colour}"/>'
