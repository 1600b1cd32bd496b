"""Text that a terminal shows and does not act on, and that standard output can take."""

import re
import sys

# Controls, lone surrogates, non-characters, and the marks that reorder the text around them.
_INVISIBLE = re.compile(
    "[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_SPELLED = {"×": "x", "→": "->", "←": "<-", "…": "...", "·": "|", "≥": ">=", "≤": "<=", "–": "-"}


def visible(text: str) -> str:
    """`text` with each character that would act, rather than show, written as an escape."""
    if text.isprintable():
        return text
    return _INVISIBLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def printable(text: str) -> str:
    """`text` with what standard output cannot encode spelled out, so that `print` takes it."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    lacking = (sign for sign in _SPELLED if not sign.encode(encoding, "ignore"))
    spelled = text.translate({ord(sign): _SPELLED[sign] for sign in lacking})
    return spelled.encode(encoding, "backslashreplace").decode(encoding)
