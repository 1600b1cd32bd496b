"""Showing a figure wherever the program happens to be running."""

import html
import os
import sys
import tempfile
from pathlib import Path
from typing import Protocol

from tedd.base.files import StrPath, write_whole
from tedd.base.legible import printable
from tedd.base.progress import in_notebook
from tedd.errors import FileError

_NO_HTML = "This console cannot show the page; write it to a file with .save('page.html')."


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


def frame(page: str) -> str:
    """`page` as an iframe that can reach neither the notebook around it nor another frame."""
    return (
        '<iframe title="tedd" sandbox="allow-scripts allow-downloads" style="box-sizing: '
        'border-box; width: 100%; height: 640px; border: 1px solid #8884; border-radius: 6px" '
        f'srcdoc="{html.escape(page)}"></iframe>'
    )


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
