"""The function inside what `@tilelang.jit` makes, and the target that it is for."""

import inspect
from typing import Any

from tedd.errors import InputError
from tedd.readers.own_work import own_work

PASS_OPTIONS = "tilelang_pass_configs"
"""The attribute in which a function of TileLang states the options of its passes."""


def unwrapped(obj: Any) -> Any:
    """The PrimFunc of a kernel of TileLang, compiled or not. Anything else stays as it is."""
    if _is_a(obj, "JITKernel"):
        return _with_options(obj.prim_func, obj.pass_configs)
    if _is_a(obj, "AutoTuneImpl"):
        return _function_of(obj.jit_impl, "kernel.jit_impl")
    return _function_of(obj, "kernel") if _is_a(obj, "JITImpl") else obj


def target_for(obj: Any, asked: Any) -> Any:
    """The one that was asked for, or else that which a kernel of TileLang names."""
    if asked is not None or not _is_a(obj, "JITKernel", "JITImpl"):
        return asked
    return None if isinstance(obj.target, str) and obj.target == "auto" else obj.target


def _is_a(obj: Any, *names: str) -> bool:
    classes = type(obj).__mro__
    return any(c.__name__ in names and c.__module__.startswith("tilelang.") for c in classes)


@own_work()
def _function_of(jit: Any, path: str) -> Any:
    unnamed = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    parameters = jit.signature.parameters.values()
    needed = ", ".join(p.name for p in parameters if p.default is p.empty and p.kind not in unnamed)
    if needed:
        raise InputError(
            "a @tilelang.jit function is a kernel only once it has its arguments; pass "
            f"{path}.get_tir({needed}), or {path}.compile({needed}) to keep its target and options"
        )
    return _with_options(jit.get_tir(), jit.pass_configs)


def _with_options(func: Any, options: Any) -> Any:
    """They decide its figures: one of them turns off the extra warps that fetch tiles."""
    if not options:
        return func
    own = dict(func.attrs.get(PASS_OPTIONS, {})) if func.attrs else {}
    return func.with_attr(
        PASS_OPTIONS, own | {getattr(k, "value", k): v for k, v in options.items()}
    )
