"""The part of the page's style sheet that follows from the theme of the pictures."""

import colorsys
from collections.abc import Iterator

from tedd.render import theme
from tedd.views.schedule.labels import LOOP_TONES

_DARK = ':root[data-theme="dark"]'
_DARK_PAPER = "#1b2028"


def theme_rules() -> str:
    """The colours and signs of marks, and a dark counterpart for each colour in a picture."""
    return "\n".join([*_mark_rules(), *_code_rules(), *_picture_rules()])


def _mark_rules() -> Iterator[str]:
    for kind, style in theme.MARKS.items():
        yield f".{kind} {{ --ink: {style.ink}; --fill: {style.fill}; }}"
        yield f"{_DARK} .{kind} {{ --ink: {_ink(style.ink)}; --fill: {_fill(style.fill)}; }}"
        yield f'.sign.{kind}::before {{ content: "{style.sign}"; }}'


def _code_rules() -> Iterator[str]:
    for word, style in theme.WORDS.items():
        yield f".word-{word} {{ color: {style.ink}; }}"
        yield f"{_DARK} .word-{word} {{ color: {_ink(style.ink)}; }}"
    for kind, colour in theme.STRESSED.items():
        yield f".{kind} {{ --stress: {colour}; }}"
        yield f"{_DARK} .{kind} {{ --stress: {_hex(_hls(colour)[0], 0.29, 0.45)}; }}"
    for tone in LOOP_TONES:
        if (colour := theme.TONES[tone]) != theme.BACKGROUND:
            yield f".{tone} {{ --wash: {colour}66; }}"
            yield f"{_DARK} .{tone} {{ --wash: {_hex(_hls(colour)[0], 0.55, 0.6)}22; }}"


def _picture_rules() -> Iterator[str]:
    """Recolouring keeps large pictures smooth, where a filter over them would not."""
    marks = theme.MARKS.values()
    pale = [colour for tone, colour in theme.TONES.items() if tone not in theme.DARK_TONES]
    for colour in dict.fromkeys([*pale, *(style.fill for style in marks)]):
        yield f'{_DARK} #sheet :not(text)[fill="{colour}" i] {{ fill: {_fill(colour)}; }}'
    inks = [theme.TEXT, theme.QUIET, theme.ACCENT, theme.BORDER, theme.EDGE, *theme.WIRES]
    for colour in dict.fromkeys([*inks, *(style.ink for style in marks)]):
        yield f'{_DARK} #sheet [fill="{colour}" i] {{ fill: {_ink(colour)}; }}'
        yield f'{_DARK} #sheet [stroke="{colour}" i] {{ stroke: {_ink(colour)}; }}'


def _fill(colour: str) -> str:
    """A pale background made dark, in the same hue."""
    if colour == theme.BACKGROUND:
        return _DARK_PAPER
    hue, lightness, saturation = _hls(colour)
    return _hex(hue, 0.13 + (1 - lightness) * 0.6, saturation * 0.5)


def _ink(colour: str) -> str:
    """Dark text or a dark line made light, in the same hue."""
    hue, lightness, saturation = _hls(colour)
    is_grey = saturation < 0.4
    return _hex(hue, 1.08 - lightness if is_grey else 0.74, saturation)


def _hls(colour: str) -> tuple[float, float, float]:
    return colorsys.rgb_to_hls(*(part / 255 for part in bytes.fromhex(colour[1:])))


def _hex(hue: float, lightness: float, saturation: float) -> str:
    return (
        "#" + bytes(round(v * 255) for v in colorsys.hls_to_rgb(hue, lightness, saturation)).hex()
    )
