"""The part of a live object that a build takes."""

from typing import Any

import tvm

from tedd.readers.kinds import kind_of
from tedd.readers.lowering.pipelines import with_symbol
from tedd.readers.modules import callees, choose_function, functions
from tedd.readers.tensors import default_schedule


def buildable(obj: Any, function: str | None) -> Any:
    """A TE schedule, a PrimFunc or a module; None for a function that needs its module."""
    kind = kind_of(obj)
    if kind == "tensors":
        return buildable(default_schedule(obj), None)
    if kind in ("te schedule", "primfunc"):
        return None if kind == "primfunc" and callees(obj) else obj
    if kind in ("relax", "relay"):
        expr = obj.astuple() if type(obj).__name__ == "TupleWrapper" else obj
        if callees(expr):
            return None
        if kind == "relax":
            return tvm.IRModule({"main": expr.with_attr("global_symbol", "main")})
        return tvm.IRModule.from_expr(expr)
    module = obj if kind == "module" else obj.mod
    names = [choose_function(module, function)] if function else list(functions(module))
    if kind == "tensorir schedule":
        names = [name for name in names if kind_of(module[name]) == "primfunc"]
    is_model = any(kind_of(module[name]) != "primfunc" for name in names)
    return module if is_model else part_of(module, names)


def has_gpu_pipeline(obj: Any, function: str | None) -> bool:
    """Whether it is a Relax model, and this TVM has a pipeline that would schedule its kernels."""
    found = functions(obj).items() if kind_of(obj) == "module" else ()
    if not any(kind_of(func) == "relax" for name, func in found if function in (None, name)):
        return False
    from tvm import relax

    return hasattr(relax, "get_default_pipeline")


def part_of(module: Any, names: list[str]) -> Any:
    """Those PrimFuncs, as entries, and all that they call."""
    found = functions(module)
    needed = list(names)
    called: set[str] = set()
    for name in needed:
        inner = callees(found[name]) & found.keys() - {name}
        called |= inner
        needed += sorted(inner.difference(needed))
    parts = {
        name: found[name] if name in called else with_symbol(found[name], name) for name in needed
    }
    variables = {module.get_global_var(name): func for name, func in parts.items()}
    return tvm.IRModule(variables, attrs=module.attrs)


def kernels_in(whole: Any) -> dict[str, Any]:
    found = functions(whole) if kind_of(whole) == "module" else {}
    return {name: func for name, func in found.items() if kind_of(func) == "primfunc"}


def primfuncs_in(whole: Any) -> list[Any]:
    return [whole] if kind_of(whole) == "primfunc" else list(kernels_in(whole).values())


def own_target(whole: Any) -> Any:
    funcs = primfuncs_in(whole)
    return next((f.attrs["target"] for f in funcs if f.attrs and "target" in f.attrs), None)
