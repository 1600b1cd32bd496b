"""Asking TVM whether two of its objects are equal, and for the text of those that are not."""

from typing import Any

import tvm

from tedd.readers.onnx_names import ATTRIBUTE
from tedd.readers.quiet import without_tvm_log


def are_equal(old: Any, new: Any) -> bool:
    """Structurally, with the names of variables and functions aside."""
    if hasattr(tvm.ir, "structural_equal"):
        equal = tvm.ir.structural_equal
    else:
        import tvm_ffi

        equal = tvm_ffi.structural_equal

    pair = [_nameless(each) for each in (old, new)]
    try:
        return bool(equal(*pair, True))
    except Exception:  # Some values, such as compiled modules, have no structure.
        return bool(old == new)


def _nameless(obj: Any) -> Any:
    if isinstance(obj, list):
        return tvm.runtime.convert([_nameless(each) for each in obj])
    if hasattr(obj, "body") and obj.attrs and ATTRIBUTE in obj.attrs:
        obj = obj.without_attr(ATTRIBUTE)
    is_public = hasattr(obj, "body") and obj.attrs and "global_symbol" in obj.attrs
    return obj.with_attr("global_symbol", "main") if is_public else obj


def script_of(obj: Any) -> str:
    """A module or a function as TVMScript; nothing if TVM cannot print it."""
    with without_tvm_log():
        try:
            return str(obj.script())
        except Exception:  # The printer refuses some half-lowered functions.
            return ""


def script_lines(func: Any) -> list[str]:
    """A function's script, without comments."""
    lines = script_of(_nameless(func)).splitlines()
    return [line for line in lines if line.strip() and not line.lstrip().startswith("#")]


def module_settings(module: Any) -> dict[str, Any]:
    """What a module holds beside the functions that have a body, by what to call it."""
    found = {
        f"external function {variable.name_hint}": func
        for variable, func in module.functions.items()
        if not hasattr(func, "body")
    }
    for field, word in (("attrs", "attribute"), ("global_infos", "global info")):
        table: Any = getattr(module, field, None)
        for key in table.keys() if table else ():
            found[f"{word} {key}"] = table[key]
    return dict(sorted(found.items()))
