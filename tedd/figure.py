"""The figure: one view of a snapshot, in every output format."""

import sys
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tedd.base.files import StrPath, suffix_of, write_whole
from tedd.base.legible import printable
from tedd.base.progress import progress
from tedd.errors import LayoutError
from tedd.render.forms import dot_of, prose_of, svg_of
from tedd.views.prose import Prose
from tedd.views.view import View

if TYPE_CHECKING:
    from tedd.model.change import Change
    from tedd.views.diff.view import DiffView

_SUFFIXES = (".dot", ".svg", ".png", ".pdf", ".html", ".txt")


class Figure:
    """A picture that displays itself in a notebook, prints as text and saves to a file.

    >>> figure = tedd.draw(sch, "dataflow")
    >>> figure.save("dataflow.svg")
    """

    def __init__(
        self,
        view: View,
        timeout: float | None = None,
        *,
        _checked: Callable[[], View] | None = None,
    ) -> None:
        self._plain, self._timeout, self._checked = view, timeout, _checked

    @cached_property
    def _view(self) -> View:
        """With wrong results marked, which takes a lowering."""
        return self._checked() if self._checked else self._plain

    @cached_property
    def dot(self) -> str:
        """The picture in Graphviz's DOT language.

        It is quick, and so marks wrong results only for a snapshot taken with `lower=True`.
        """
        return dot_of(self._plain)

    @cached_property
    def svg(self) -> str:
        """The picture as an SVG document."""
        with progress("Drawing"):
            return svg_of(self._view, self._timeout)

    @cached_property
    def text(self) -> str:
        """The picture as plain text."""
        return str(self._prose())

    @cached_property
    def html(self) -> str:
        """A self-contained page in which to explore this view and the others."""
        from tedd.render.page.documents import figure_page

        with progress("Writing the page"):
            return figure_page(self._view, self._timeout)

    @property
    def source(self) -> Any:
        """The picture as a `graphviz.Source`, for use with that package."""
        import graphviz

        return graphviz.Source(self.dot)

    def save(self, path: StrPath) -> None:
        """Write the picture in the format that the suffix names, whole or not at all."""
        suffix = suffix_of(path, _SUFFIXES)
        write_whole(path, self._content(suffix))

    def explore(self) -> None:
        """Show the page: in a notebook's output, or else in the browser.

        >>> tedd.draw(model).explore()
        The page is in ...page.html
        """
        from tedd.render.display import explore

        explore(self.html)

    def _prose(self) -> Prose:
        return prose_of(self._view)

    def _content(self, suffix: str) -> str | bytes:
        if suffix == ".dot":
            return self.dot
        if suffix == ".txt":
            return self.text + "\n"
        if suffix == ".html":
            return self.html
        return self.svg if suffix == ".svg" else self._image(suffix[1:])

    def _image(self, image_format: str) -> bytes:
        from tedd.render.engine import layout

        with progress("Drawing"):
            return layout(dot_of(self._view), image_format, self._timeout)

    def _repr_svg_(self) -> str | None:
        """With None a notebook shows the text, where raising would fail the cell."""
        from tedd.render.display import cell_svg

        try:
            return cell_svg(self.svg)
        except LayoutError as error:
            print(f"tedd cannot draw the picture: {error}", file=sys.stderr)
            return None

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """IPython in a terminal shows the text."""
        printer.text(self.text)

    def __str__(self) -> str:
        return printable(self.text)

    def __repr__(self) -> str:
        return f"<tedd.{type(self).__name__}: {self._plain.name}>"


class Diff(Figure):
    """Two programs side by side. It prints as the list of `changes`, and then of `figures`.

    >>> before = tedd.snapshot(sch)
    >>> outer, inner = sch.split(i, [None, 32])
    >>> sch.vectorize(inner)
    >>> [change.kind for change in tedd.diff(before, sch).changes]
    ['split', 'vectorized']
    """

    def __init__(self, view: "DiffView", timeout: float | None = None) -> None:
        super().__init__(view, timeout)
        self.changes: tuple[Change, ...] = view.changes
        self._diff = view

    @property
    def figures(self) -> "tuple[Change, ...]":
        """What the changes did to the figures of `tedd.accesses`, such as "A: 32 -> 4 sectors"."""
        return self._diff.figures
