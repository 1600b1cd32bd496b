"""Showing a figure wherever the program happens to be running."""

import os
import sys
import tempfile

from tedd.errors import FileError
from tedd.figure import Figure


def in_notebook() -> bool:
    """Whether a Jupyter kernel runs this code. One would have imported IPython already."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def show(figure: Figure) -> None:
    """Display the picture inline in a notebook; elsewhere print its text and save its SVG."""
    if in_notebook():
        from IPython.display import display

        display(figure)
        return
    print(figure)
    path = scratch_path("figure.svg")
    figure.save(path)
    print(f"\nThe picture is in {path}")


def scratch_path(name: str) -> str:
    """A path in a new temporary folder, which is kept so that the user can open the file."""
    try:
        return os.path.join(tempfile.mkdtemp(prefix="tedd-"), name)
    except OSError as error:
        raise FileError(
            f"cannot make a temporary folder: {error.strerror}; set TMPDIR, or use save(path)"
        ) from error
