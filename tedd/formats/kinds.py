"""Telling what a file, a folder or a text holds. Nothing is run, and TVM is not needed."""

import os
import re
from typing import Literal

from tedd.errors import InputError

DATABASE_WORKLOADS = "database_workload.json"
TVMSCRIPT_DECORATOR = r"(\w+\.){0,4}(ir_module|prim_func|(R|relax)\.function)\b"
TVMSCRIPT_STATEMENT = re.compile(
    r"^[ \t]*(?:(?:for [\w, ]+ in |with )?[TR]\.[\w.]+\(|(?:\w+(?:, \w+)*(?:: | = |\[)|def |if )"
    r".{0,2000}?\b[TR]\.\w|for \w+ in range\(.*\):\n[ \t]+\w+\[)",
    re.MULTILINE,
)

_HEAD = 2**20
"""The characters in which to look for what has no mark as plain as a definition."""

TextKind = Literal["json", "tvm json", "tvmscript", "relay", "unknown"]

_DEFINITION = re.compile(rf"@{TVMSCRIPT_DECORATOR}(\(|[ \t]*(#|$))", re.MULTILINE)
_RELAY_MODULE = re.compile(r"^[ \t]*(def @|#\[version)", re.MULTILINE)
_SCRIPT_MODULE = re.compile(r"@I\.ir_module\s+class ")
_DUMP = re.compile(rf"\n[ \t]*(def @|@{TVMSCRIPT_DECORATOR})")
_RELAY = re.compile(
    r"def @|#\[version|^v0\.0\.\d|\bfn ?[(\[]|[(,=] ?%\w|%\w+ ?[=:]|^type \w+", re.M
)
_IMPORT = re.compile(r"^(import \w|from [\w.]+ import )", re.MULTILINE)
# A log line such as "[12:00:00] ..." may stand above a Relay dump, so "[" alone is not JSON.
_JSON = re.compile(r'\s*(\{\s*("|\}|$)|\[\s*[]["{])')
_TVM_JSON = re.compile(r'\s*\{\s*"root(_index)?":\s*\d+,\s*"nodes"')
# Our JSON under a comment or in a fence is broken JSON, and must not be called broken Relay.
_OURS = re.compile(r'"type":\s*"(Schedule|Graph|Trace|Accesses|Profile|Culprit|Stage)"')
_NUMBERED = re.compile(r"(?:(?:step|pass|dump|ir|stage)[-_ ]?)?(\d{1,9})(?:[-_. ]+(.*))?", re.I)

_TO_PROGRAM = "pass the module that it was generated from, or its print(mod)"
_TUNING_LOGS = {
    r'\{"input": \[.*"config": ': "an AutoTVM tuning log; build the schedule inside "
    "`with autotvm.apply_history_best(log)`, and pass that schedule",
    r'\{"i": \[\[.*"r": ': "an auto_scheduler tuning log; get the schedule with "
    "`task.apply_best(log)`, and pass that",
    r'\[\d+, ?\[\[\[|\["\d+", ?"[\w+/=]{40}': "one file of a meta_schedule tuning database; "
    f"pass its folder, which also has {DATABASE_WORKLOADS}",
}
_OTHER_PROGRAMS = {
    r"\bprimfn\(|^[ \t]*produce \w+ \{$": "TIR in the text of TVM 0.11 or earlier, which is not "
    "TVMScript; print the module with mod.script(), or with a later TVM",
    r"\b__global__ +void\b": f"CUDA source; {_TO_PROGRAM}",
    r"\b__kernel void\b": f"OpenCL source; {_TO_PROGRAM}",
    r"^[ \t]*kernel void\b": f"Metal source; {_TO_PROGRAM}",
    r"^; ModuleID|^target triple|^define .*@": f"LLVM IR; {_TO_PROGRAM}",
    r"^\.target sm_": f"PTX; {_TO_PROGRAM}",
    r"^#include [<\"]": f"C source; {_TO_PROGRAM}",
    r"^\S+ \S+ \[(INFO|DEBUG)\] \[task_scheduler": "the log of a meta_schedule tuning run; pass "
    f"the folder that has {DATABASE_WORKLOADS}",
}
_PYTHON = (
    "it is Python, and defines no TVMScript module or function; "
    "to see what a script does with TVM, use `tedd run`"
)
_READABLE = "pass TVMScript, Relay text, or JSON that tedd or tvm.ir.save_json wrote"
OF_NO_KIND = f"it is of no kind that tedd knows; {_READABLE}"


def text_kind(text: str, suffix: str = "") -> TextKind:
    """What `text` is meant as, even if it is broken. What tedd does not read is refused by name."""
    if not text.strip():
        raise InputError(f"it is empty; {_READABLE}")
    _refuse_any(_TUNING_LOGS, text[:4096].lstrip(), "^")
    if is_json(text):
        return "tvm json" if _TVM_JSON.match(text) else "json"
    if _DEFINITION.search(text) and not ("def @" in text and _RELAY_MODULE.search(text)):
        return "tvmscript"
    if _OURS.search(text, 0, 4096):
        return "json"
    if "def @" in text and suffix != "py":
        return "relay"
    text = text[:_HEAD]
    if _IMPORT.search(text):
        raise InputError(_PYTHON)
    _refuse_any(_OTHER_PROGRAMS, text)
    if TVMSCRIPT_STATEMENT.search(text) and not _RELAY_MODULE.search(text):
        return "tvmscript"
    if _RELAY.search(text):
        return "relay"
    if suffix == "py":
        raise InputError(_PYTHON)
    return "unknown"


def is_json(text: str) -> bool:
    """A dump may stand below a line of JSON, and JSON has no line that starts as one does."""
    return bool(_JSON.match(text)) and not _DUMP.search(text, 0, 2**16)


def has_script_module(text: str) -> bool:
    return bool(_SCRIPT_MODULE.search(text))


def _refuse_any(kinds: dict[str, str], text: str, start: str = "") -> None:
    for pattern, what in kinds.items():
        if re.search(f"{start}(?:{pattern})", text, re.MULTILINE):
            raise InputError(f"it is {what}")


def is_database(path: str) -> bool:
    """Whether `path` is the folder of a meta_schedule database."""
    return os.path.exists(os.path.join(path, DATABASE_WORKLOADS))


def numbered_files(folder: str) -> list[tuple[str, str]]:
    """The step's name and the path of each dump in order; none unless the folder is a series."""
    try:
        names = [name for name in os.listdir(folder) if not name.startswith(".")]
    except OSError:
        return []
    found = {name: _NUMBERED.fullmatch(os.path.splitext(name)[0]) for name in names}
    numbered = sorted((int(m[1]), m[2] or m[0], name) for name, m in found.items() if m)
    is_series = len({number for number, _, _ in numbered}) == len(numbered) > max(len(names) / 2, 1)
    return [(step, os.path.join(folder, name)) for _, step, name in numbered if is_series]
