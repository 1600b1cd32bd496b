"""Shows tedd's figures in a sphinx-gallery. It takes one line of `conf.py`:

sphinx_gallery_conf = {"image_scrapers": ("tedd",)}
"""

import os
from collections.abc import Callable, Mapping
from typing import Any

from tedd.figure import Figure
from tedd.render import display

_LAST_VALUE = "___"
"""The global in which sphinx-gallery keeps the value of a cell's last expression."""


def start_scraping() -> Callable[..., str]:
    """The scraper. sphinx-gallery asks for it before each example, in the example's process."""
    if display.collected is None:
        display.collected = []
    return _scrape


def _scrape(block: Any, block_vars: Mapping[str, Any], gallery_conf: Mapping[str, Any]) -> str:
    """Save the figures of the cell that just ran, and return the reST that shows them."""
    from sphinx_gallery.scrapers import figure_rst

    pictures = []
    for figure in _take_figures(block_vars["example_globals"]):
        path = os.path.splitext(next(block_vars["image_path_iterator"]))[0] + ".svg"
        figure.save(path)
        # One at a time, or they would be shrunk to stand side by side.
        pictures.append(figure_rst([path], gallery_conf["src_dir"]))
    return "".join(pictures)


def _take_figures(namespace: dict[str, Any]) -> list[display.Picture]:
    figures, display.collected = display.collected or [], []
    if isinstance(namespace.get(_LAST_VALUE), Figure):
        figures.append(namespace[_LAST_VALUE])
        # Left there, it would be printed below its picture, and found again after the next cell.
        namespace[_LAST_VALUE] = None
    return list({figure.dot: figure for figure in figures}.values())
