"""The parameters of a live function, and what it asks of their values."""

from collections.abc import Mapping
from typing import Any

from tedd.analysis.running.draws import Demand, graph_demands, kernel_demands
from tedd.analysis.running.slots import Slot, slots_of_kernel
from tedd.ir import grammar as ir
from tedd.model.graph_names import UniqueNames
from tedd.readers.kinds import kind_of
from tedd.readers.relax import build_relax
from tedd.readers.relax_values import either
from tedd.readers.tir.expressions import lift_expr
from tedd.readers.tir.statements import lift_function


def slots_of(func: Any) -> list[Slot]:
    kind, names = kind_of(func), UniqueNames(())
    if kind == "primfunc":
        found = slots_of_kernel(lift_function(func).program)
        return [Slot(names.take(s.name), s.kind, s.shape, s.dtype) for s in found]
    typed = "type_annotation" if kind == "relay" else "ty"
    return [
        _slot(
            names.take(str(either(each, "name_hint", "name"))),
            either(each, *(() if kind == "relay" else ["struct_info_"]), typed, "_checked_type_"),
        )
        for each in func.params
    ]


def _slot(name: str, info: Any) -> Slot:
    kind = type(info).__name__.removesuffix("StructInfo").removesuffix("Type")
    if kind == "Tuple":
        fields = tuple(_slot(f"{name}[{n}]", each) for n, each in enumerate(info.fields))
        return Slot(name, "tuple", fields=fields)
    if kind == "Prim":
        size = getattr(info, "value", None)
        return Slot(name, "scalar", None if size is None else (_size(size),), str(info.dtype))
    if kind == "Shape":
        return Slot(name, "shape", _shape(info.values, info), "int64")
    if kind == "Tensor":
        sizes = getattr(info.shape, "values", None) if hasattr(info, "ndim") else info.shape
        return Slot(name, "tensor", _shape(sizes, info), str(info.dtype or "").replace("void", ""))
    return Slot(name, "object")


def _shape(sizes: Any, info: Any) -> tuple[ir.Expr | None, ...] | None:
    if sizes is not None:
        return tuple(map(_size, sizes))
    return (None,) * info.ndim if info.ndim >= 0 else None


def _size(size: Any) -> ir.Expr | None:
    return None if type(size).__name__ in ("Any", "PrimExpr") else lift_expr(size)


def demands_of(module: Any, name: str) -> Mapping[str, Demand]:
    func = module[name]
    if kind_of(func) == "primfunc":
        return kernel_demands(lift_function(func).program)
    if kind_of(func) == "relax":
        return graph_demands(build_relax(func, name, module).graph)
    from tedd.readers.relay.reader import read_relay

    return graph_demands(read_relay(func, name, module))
