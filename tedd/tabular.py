"""What the results that are plain text have in common."""

import abc
import html

from tedd.base.files import StrPath, suffix_of, write_whole
from tedd.base.legible import printable
from tedd.views.prose import Prose


class Tabular(abc.ABC):
    """It prints as text, shows that in a notebook, and saves as JSON."""

    __slots__ = ()

    @abc.abstractmethod
    def to_json(self) -> str: ...

    @abc.abstractmethod
    def _prose(self) -> Prose: ...

    def save(self, path: StrPath) -> None:
        """Write it as .json or .txt, whole or not at all."""
        is_json = suffix_of(path, (".json", ".txt")) == ".json"
        write_whole(path, self.to_json() if is_json else f"{self._prose()}\n")

    def _repr_html_(self) -> str:
        """A notebook would wrap plain text, and so break a table."""
        text = html.escape(str(self._prose()))
        return f'<pre style="white-space: pre; overflow-x: auto">{text}</pre>'

    def __repr__(self) -> str:
        return printable(str(self._prose()))
