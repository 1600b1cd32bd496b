"""Exceptions, TVM's above all, cut to what a person needs."""

import contextlib
import os
import re
from collections.abc import Iterator

_LONGEST = 240
_FRAME = re.compile(
    r'\s*(\d+: |File "|at /|Traceback|Stack trace|\[bt\]|-{10}|\[\d\d:\d\d:\d\d\] *$)'
)
_BOILERPLATE = re.compile(
    r"An error occurred during the execution of TVM|For more information, please see"
)
_PREFIX = re.compile(r"^(\[\d\d:\d\d:\d\d\] \S+ )?((TVM|Internal|Value|Type)Error: *)*")
_CHECK = re.compile(r"^Check failed: .*?(is false|\(-?\w+ vs\. -?\w+\) ?): *(?=\S)")
_ADDRESS = re.compile(r",? ?0x[0-9a-f]{6,}")
_ITERVAR = re.compile(r'T\.iter_var\((\w+), .*?"\w+", "[\w.]*"\)')
_STAGE = re.compile(r"\bstage\(([^,()]+), [^()]*\)")
_PRINTED_OP = re.compile(r'\bir\.Op\(span=.*?, name="([\w.]+)".*?support_level=\d+\)')
_PRINTED_BODY = re.compile(r", body: .*")
_OP = re.compile(r"\b(?:compute|placeholder|scan|extern|hybrid)\(")
_MARKED = re.compile(
    r'# ([\w.]+#\d+)\s+(?:with T\.s?block\("(?P<block>.*)"|for (?P<loop>[\w, ]+?) in )'
)
_UNMARKED = re.compile(r'stmt [\w.]+#0(?= doesn.t match.*\n.*\nwith T\.s?block\("(.*?)")')
"""Tensorize marks a block that it has just made, and which only its own message prints."""
_MISMATCH = re.compile(
    r"(?P<what>.*doesn't match the tensor intrin)\s+The pattern attempting to be matched:"
    r".*Does not match the tensorize description:\n"
    r"(?:#[^\n]*\n|\n)*[^\n]*\n(?:(?: [^\n]*)?\n)*(?P<why>.*)",
    re.DOTALL,
)


class Refusal(Exception):
    """TVM raised. Its text is the cause, in one line."""


@contextlib.contextmanager
def refusals() -> Iterator[None]:
    """Around calls into TVM and nothing else, so that no bug of ours passes for a `Refusal`."""
    try:
        yield
    except Exception as error:  # TVM raises many types, and no common base.
        raise Refusal(cause_of(error)) from error


def cause_of(error: BaseException) -> str:
    """The cause of a TVM error in one short line, with no stack trace, source path or address."""
    text = whole_cause_of(error)
    return text if len(text) <= _LONGEST else text[: _LONGEST - 3] + "..."


def whole_cause_of(error: BaseException) -> str:
    """As `cause_of`, however long. Only the programs that TVM prints around it are left out."""
    # A TensorIR ScheduleError prints the whole module before it comes to the point.
    message = message_of(error).rpartition("Error message:")[2]
    if found := _MISMATCH.match(message):
        message = f"{found['what']}: {found['why']}"
    text = _ITERVAR.sub(r"\1", " ".join(filter(None, map(str.strip, message.splitlines()))))
    text = _PRINTED_OP.sub(r"\1", _CHECK.sub("", _PREFIX.sub("", text)))
    text = _STAGE.sub(r"\1", _name_ops(_PRINTED_BODY.sub("", text)))
    return " ".join(_ADDRESS.sub("", text).split()).rstrip(" :") or type(error).__name__


def message_of(error: BaseException) -> str:
    """All that an exception says but its stack trace, with loops and blocks by name."""
    lines = str(error).splitlines()
    kept = (line for line in lines if not _FRAME.match(line) and not _BOILERPLATE.search(line))
    program, heading, point = "\n".join(kept).strip().rpartition("Error message:")
    for found in _MARKED.finditer(program):
        noun, name = ("loop", found["loop"]) if found["loop"] else ("block", found["block"])
        parts = re.split(rf"(?:\b(?:{noun}|stmt) )?{re.escape(found[1])}\b", point)
        point = f"{noun} {name}".join(parts)
    point = _UNMARKED.sub(r"block \1", point, count=1)
    return program + heading + point


def bug_text(error: BaseException) -> str:
    """An exception that nothing of ours expected, in one line."""
    import traceback

    frame = traceback.extract_tb(error.__traceback__)[-1]
    return (
        f"unexpected {type(error).__name__} at {os.path.basename(frame.filename)}:{frame.lineno}: "
        f"{cause_of(error)}; this is a bug in tedd, so please report it with the input"
    )


def _name_ops(text: str) -> str:
    """Replace each printed TE op, which holds its whole body, by its name."""
    while found := _OP.search(text):
        depth, end = 1, found.end()
        while depth and end < len(text):
            depth += {"(": 1, ")": -1}.get(text[end], 0)
            end += 1
        name = text[found.end() : end].partition(",")[0].rstrip(")")
        text = text[: found.start()] + name + text[end:]
    return text
