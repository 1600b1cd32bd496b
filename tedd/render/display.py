"""Showing a figure wherever the program happens to be running."""

import os
import re
import sys
import tempfile
from pathlib import Path
from typing import Protocol

from tedd.base.files import StrPath, write_whole
from tedd.base.legible import printable
from tedd.base.progress import in_notebook
from tedd.errors import FileError
from tedd.render.page.embedding import frame

_NO_HTML = "This console cannot show the page; write it to a file with .save('page.html')."
_FITS_ANY_CELL = 600
_USUAL_CELL = 900
"""Pixels."""
_SVG_START = re.compile(
    r'<svg\s+width="(?P<width>[\d.]+)(?P<unit>\w*)"\s+height="[^"]*"\s+viewBox="(?P<box>[^"]*)"'
)


class Picture(Protocol):
    """What showing needs of a figure."""

    @property
    def dot(self) -> str: ...

    def save(self, path: StrPath) -> None: ...


collected: list[Picture] | None = None
"""While sphinx-gallery runs, `tedd.sphinx` keeps a list here, and shows what is put in it."""


def show(figure: Picture) -> None:
    """Display the picture inline in a notebook; elsewhere print its text and save its SVG."""
    if collected is not None:
        collected.append(figure)
        return
    if in_notebook():
        from IPython.display import display

        display(figure)
        return
    print(figure)
    path = scratch_path("figure.svg")
    figure.save(path)
    print(printable(f"\nThe picture is in {path}"))


def explore(page: str) -> None:
    """Display an HTML page in a notebook; elsewhere save it, say where, and open a browser."""
    if in_notebook():
        from IPython.display import display

        # Raw, because IPython's HTML class warns about any iframe.
        display({"text/html": frame(page), "text/plain": _NO_HTML}, raw=True)
        return
    path = scratch_path("page.html")
    write_whole(path, page)
    print(printable(f"The page is in {path}"))
    if _has_desktop():
        import webbrowser

        webbrowser.open(Path(path).as_uri())


def cell_svg(svg: str) -> str:
    """An SVG document as an element that fits a notebook's cell.

    JupyterLab shows it as an image, which no style reaches: one with a size overflows, and one
    with none fills the cell. So only a wide picture loses its size, and it gets a margin on the
    right that keeps it from growing much.
    """
    found = _SVG_START.search(svg)
    assert found
    left, top, width, height = map(float, found["box"].split())
    # The unit of the view box may be a point or a pixel.
    pixels = float(found["width"]) * (4 / 3 if found["unit"] == "pt" else 1)
    if pixels <= _FITS_ANY_CELL:
        return f'<svg style="max-width: 100%; height: auto"{svg[found.start() + len("<svg") :]}'
    padding = max(1, _USUAL_CELL / pixels)
    box = f"{left:g} {top:g} {width * padding:.2f} {height:.2f}"
    style = f"width: 100%; max-width: {pixels * padding:.0f}px"
    return f'<svg style="{style}" viewBox="{box}"{svg[found.end() :]}'


def _has_desktop() -> bool:
    """Without one, `webbrowser` would take over the terminal with a browser that has no scripts."""
    named = any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))
    return named or sys.platform in ("darwin", "win32")


def scratch_path(name: str) -> str:
    """A path in a new temporary folder, which is kept so that the user can open the file."""
    try:
        return os.path.join(tempfile.mkdtemp(prefix="tedd-"), name)
    except OSError as error:
        raise FileError(
            f"cannot make a temporary folder: {error.strerror}; set TMPDIR, or use save(path)"
        ) from error
