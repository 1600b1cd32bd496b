"""What a command has to say, and where it goes."""

import json
import os
from argparse import Namespace
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from tedd.base.files import format_of, path_text, write_whole
from tedd.command import terminal
from tedd.command.arguments import suffixes
from tedd.command.status import OK
from tedd.errors import FileError, InputError
from tedd.views.prose import Prose


@dataclass(frozen=True)
class Answer:
    """A command's result. Each form is made only when it is asked for."""

    shown: Any
    """The text form; or a figure or a trace, which has one and also saves itself as a picture."""
    json: Callable[[], str]
    status: int = OK
    about: str = ""
    """A few words for an index page."""

    def text(self) -> Prose:
        return self.shown if isinstance(self.shown, Prose) else self.shown._prose()

    def save(self, path: str) -> None:
        if format_of(path) == "json":
            write_whole(path, self.json())
        elif format_of(path) == "txt":
            write_whole(path, f"{self.text()}\n")
        else:
            self.shown.save(path)


def deliver(answer: Answer, options: Namespace) -> int:
    """Save or print an answer, and return the exit code."""
    if options.output is not None:
        answer.save(options.output)
    elif options.json:
        terminal.show(answer.json())
    else:
        terminal.show(answer.text())
    return answer.status


def as_json(data: Any) -> Callable[[], str]:
    return lambda: json.dumps(data, indent=2) + "\n"


def requested_format(options: Namespace) -> str:
    if options.output is None:
        return "json" if options.json else "txt"
    return options.format or format_of(options.output)


def check_destination(path: str, formats: tuple[str, ...], inputs: Iterable[str]) -> None:
    """Refuse now what could not be saved after the work, or must not be."""
    protect(inputs, [path_text(path)])
    if format_of(path) not in formats:
        raise InputError(f"cannot tell a format from -o {path}; end it in {suffixes(formats)}")
    if os.path.isdir(path):
        raise FileError(f"cannot write {path}: it is a folder; name a file")
    if os.path.isfile(path) or not os.path.exists(path):
        check_folder(os.path.dirname(os.path.realpath(path)), path)


def check_folder(folder: str, path: str) -> None:
    """Refuse `path` if no file can be made in `folder`."""
    if not os.path.isdir(folder):
        raise FileError(f"cannot write {path}: its folder does not exist; make the folder first")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise FileError(f"cannot write {path}: the folder is read-only; choose another")


def protect(inputs: Iterable[str], outputs: Iterable[str]) -> None:
    """Refuse outputs that are inputs, by whatever name or link."""
    read = {_identity(0 if name == "-" else name) for name in inputs} - {None}
    for path in outputs:
        if _identity(path) in read:
            raise InputError(f"{path} is an input, and would be overwritten; choose another -o")


def _identity(file: str | int) -> tuple[int, int] | None:
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_dev, status.st_ino
