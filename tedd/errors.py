"""The errors that tedd raises. Each message names the cause and the remedy."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple


class Keyword(NamedTuple):
    """A call's argument, named in a message. The command spells it as an option."""

    name: str
    value: object = None

    def __str__(self) -> str:
        return f"{self.name}={'' if self.value is None else repr(self.value)}"


class TeddError(Exception):
    """Base of every error that tedd raises."""

    def __init__(self, *parts: str | Keyword) -> None:
        super().__init__("".join(map(str, parts)))
        self.parts = parts

    def blame(self, source: str) -> None:
        """Start the message with the name of the input that it is about, if it does not yet."""
        if self.parts[:1] != (f"{source}: ",):
            self.parts = (f"{source}: ", *self.parts)
        self.args = ("".join(map(str, self.parts)),)


class InputTypeError(TeddError, TypeError):
    """The object passed is not one that this call takes."""


class InputError(TeddError, ValueError):
    """An argument, or the content of a file, is wrong."""


class LimitError(TeddError):
    """The request is past one of the limits in `tedd.limits`."""


class FileError(TeddError, OSError):
    """A file could not be read or written."""


class LayoutError(TeddError):
    """Graphviz is missing, failed or ran out of time."""


class BugWarning(RuntimeWarning):
    """tedd itself failed while it recorded, where to raise would have broken the user's program."""


class PartlyComparedWarning(UserWarning):
    """`tedd.bisect` found no step at fault, but could not compare them all."""


@contextlib.contextmanager
def naming(source: str) -> Iterator[None]:
    """Around the reading of an input, so that each error names it."""
    try:
        yield
    except TeddError as error:
        error.blame(source)
        raise
