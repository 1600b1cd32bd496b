"""What `tvm.ir.save_json` wrote, as TVM's objects again."""

import re
from typing import Any

from tedd.base.child import Crash, in_child
from tedd.base.limits import limit_json
from tedd.errors import InputError
from tedd.readers.failure import Refusal, refusals
from tedd.readers.installed import require
from tedd.readers.kinds import is_live
from tedd.readers.own_work import own_work

_VERSION = re.compile(r'tvm_version\\?": *\\?"([^"\\]+)')
_COMPILED = re.compile(r'"(?:ffi|runtime)\.Module"|"type(?:_key)?":\s*"[^"]*\\')
_REMEDY = "print the module and pass that text, which needs no TVM"


@own_work()
def load_tvm_json(text: str) -> Any:
    limit_json(text)
    tvm = require("tvm", "it was written by tvm.ir.save_json, and reading that")
    refuse_other_release(text, tvm.__version__, "it was")
    if _COMPILED.search(text):
        raise InputError(f"it holds a compiled module, and loading that may run it; {_REMEDY}")
    # TVM trusts the file, and a damaged one ends the process.
    problem = in_child(lambda: _problem(text))
    if problem:
        cause = "it ends the process" if isinstance(problem, Crash) else problem
        raise InputError(f"TVM cannot load it: {cause}; {_REMEDY}")
    return tvm.ir.load_json(text)


def _problem(text: str) -> str:
    import tvm

    try:
        with refusals():
            loaded = tvm.ir.load_json(text)
    except Refusal as refusal:
        return str(refusal)
    if not is_live(loaded):
        return f"it holds a {type(loaded).__name__}, and no module, function or schedule"
    return ""


def refuse_other_release(text: str, version: str, subject: str) -> None:
    """TVM's JSON holds within one release only; another's can end the process."""
    saved = _VERSION.search(text)
    if saved and saved[1].split(".")[:2] != version.split(".")[:2]:
        raise InputError(
            f"{subject} saved by TVM {saved[1]}, and this is TVM {version}; run tedd with that TVM"
        )
