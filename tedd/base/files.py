"""Reading text as people save it, and writing files whole or not at all."""

import codecs
import contextlib
import os
import stat
from typing import BinaryIO

from tedd.base import limits
from tedd.errors import FileError, InputError, InputTypeError, LimitError

StrPath = str | os.PathLike[str]

_ENCODING_BY_MARK = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def path_text(path: StrPath) -> str:
    """`path` as a string, or a clear error if it is no path."""
    if not isinstance(path, str | os.PathLike):
        raise InputTypeError(f"expected a file path (str or Path), got {type(path).__name__}")
    name = os.fspath(path)
    if not name or "\0" in name:
        raise InputError(f"{name!r} is not a file path; pass the name of a file")
    return name


def read_text(path: StrPath) -> str:
    """The text of a file, with newlines as `\\n`."""
    name = path_text(path)
    try:
        with open(name, "rb") as stream:
            _limit_size(os.fstat(stream.fileno()).st_size, name)
            return read_stream(stream, name)
    except OSError as error:
        raise FileError(f"cannot read {name}: {error.strerror}; check the path") from error


def read_stream(stream: BinaryIO, name: str) -> str:
    """The text of an open binary stream: UTF-8, or what its byte order mark says."""
    data = bytearray()
    while chunk := stream.read(2**20):
        data += chunk
        _limit_size(len(data), name)
    encoding = next((e for m, e in _ENCODING_BY_MARK.items() if data.startswith(m)), "utf-8-sig")
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        raise InputError(
            f"{name} is not UTF-8 or UTF-16 text (byte {error.start}); save it as UTF-8"
        ) from error
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _limit_size(size: int, name: str) -> None:
    if size > limits.FILE_BYTES:
        raise LimitError(
            f"{name} is over the limit of {limits.FILE_BYTES // 2**20} MB; "
            "save one function, or leave out the weight data (show_meta_data=False)"
        )


def write_whole(path: StrPath, content: str | bytes) -> None:
    """Write a file so that a failure leaves what was there before."""
    name = path_text(path)
    data = content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content
    try:
        if os.path.exists(name) and not os.path.isfile(name):
            # A device or a pipe, such as /dev/stdout, must not be replaced by a file.
            with open(name, "wb") as stream:
                stream.write(data)
        else:
            _replace(os.path.realpath(name), data)
    except OSError as error:
        raise FileError(
            f"cannot write {name}: {error.strerror}; "
            "choose a file in a folder that exists, is writable and has room"
        ) from error


def _replace(target: str, data: bytes) -> None:
    draft = os.path.join(os.path.dirname(target), f".tedd-{os.urandom(6).hex()}.tmp")
    try:
        with open(draft, "xb") as stream:
            stream.write(data)
        if os.path.exists(target):
            # Renaming would go through a read-only file; opening it asks for the permission.
            open(target, "ab").close()
            os.chmod(draft, stat.S_IMODE(os.stat(target).st_mode))
        os.replace(draft, target)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(draft)


def suffix_of(path: StrPath, known: tuple[str, ...]) -> str:
    """The lower-case suffix of `path`, which must be one of those `known`."""
    suffix = os.path.splitext(path_text(path))[1].lower()
    if suffix not in known:
        raise InputError(
            f"cannot tell a format from the name {path_text(path)!r}; "
            f"end it in one of {', '.join(known)}"
        )
    return suffix


def format_of(path: str) -> str:
    """The suffix in lower case, without its dot."""
    return os.path.splitext(path)[1][1:].lower()
