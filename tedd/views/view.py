"""A snapshot seen in one of its views: all that a renderer is given."""

from typing import TYPE_CHECKING, Protocol

from tedd.errors import InputError
from tedd.model.finding import Finding
from tedd.views.diagram import Detail, Diagram, Line, Mark

if TYPE_CHECKING:
    from tedd.views.listing import Listing, SideBySide
    from tedd.views.memory.sketch import Sketch

CODE = "code"
"""The view that is a listing, and has no diagram."""
MEMORY = "memory"
"""The view that is a sketch, and has no diagram."""


class View(Protocol):
    """One picture. Each form is built when it is asked for."""

    @property
    def name(self) -> str: ...

    @property
    def names(self) -> tuple[str, ...]:
        """The views of the same subject, the default first."""

    @property
    def findings(self) -> tuple[Finding, ...]: ...

    def switch(self, name: str) -> "View":
        """The same subject in another view."""

    def diagram(self) -> Diagram: ...

    def listing(self) -> "Listing | SideBySide":
        """The code view's form."""

    def outline(self) -> list[Line]:
        """The terminal form."""

    def marks(self) -> list[Mark]:
        """What the terminal form draws attention to."""

    def details(self) -> dict[str, Detail]:
        """Everything known about each node, row and group, by id."""

    def openings(self) -> dict[str, tuple[str, "View"]]:
        """For each id that stands for a picture of its own: a title, and that picture."""


class Sketched(Protocol):
    """A view whose name is `MEMORY`."""

    def sketch(self) -> "Sketch": ...


def chosen_view(name: str | None, names: tuple[str, ...], subject: str) -> str:
    """`name`, or the default; raises if the subject has no such view."""
    if name is not None and name not in names:
        raise InputError(f"a {subject} has no view {name!r}; choose {', '.join(map(repr, names))}")
    return name or names[0]
