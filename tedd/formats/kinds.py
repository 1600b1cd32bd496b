"""Telling what a file, a folder or a text holds. Nothing is run, and TVM is not needed."""

import os
import re
from typing import Literal

DATABASE_WORKLOADS = "database_workload.json"
TVMSCRIPT_DECORATOR = r"(\w+\.)*(ir_module|prim_func|(R|relax)\.function)\b"

_DEFINITION = re.compile(rf"^[ \t]*@{TVMSCRIPT_DECORATOR}", re.MULTILINE)
_RELAY = re.compile(r"^(def @|#\[version)", re.MULTILINE)
# A log line such as "[12:00:00] ..." may stand above a Relay dump, so "[" alone is not JSON.
_JSON = re.compile(r'\s*(\{\s*("|\}|$)|\[\s*[]["{])')
# Our JSON under a comment or in a fence is broken JSON, and must not be called broken Relay.
_OURS = re.compile(r'"type":\s*"(Schedule|Graph|Trace|Accesses|Stage)"')


def text_kind(text: str) -> Literal["json", "tvmscript", "relay"]:
    """What `text` is meant as, even if it is broken. Relay text has no mark of its own."""
    if _JSON.match(text):
        return "json"
    if _DEFINITION.search(text) and not _RELAY.search(text):
        return "tvmscript"
    return "json" if _OURS.search(text, 0, 4096) else "relay"


def is_database(path: str) -> bool:
    """Whether `path` is the folder of a meta_schedule database."""
    return os.path.exists(os.path.join(path, DATABASE_WORKLOADS))
