"""Telling what a text holds, by its content."""

import re

# A log line such as "[12:00:00] ..." may stand above a Relay dump, so "[" alone is not JSON.
_JSON = re.compile(r'\s*(\{\s*("|\}|$)|\[\s*[]["{])')
# Our JSON under a comment or in a fence is broken JSON, and must not be called broken Relay.
_OURS = re.compile(r'"type":\s*"(Schedule|Graph|Trace|Stage)"')


def is_json(text: str) -> bool:
    """Whether `text` is meant as JSON, even if it is broken."""
    return bool(_JSON.match(text) or _OURS.search(text, 0, 4096))
