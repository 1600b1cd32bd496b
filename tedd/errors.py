"""The errors that tedd raises. Each message names the cause and the remedy."""


class TeddError(Exception):
    """Base of every error that tedd raises."""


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
