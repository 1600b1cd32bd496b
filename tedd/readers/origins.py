"""Noting in a Relax function what its calls and constants were called before the import.

TVM's Relax importers drop those names. They are kept as Relay's importers keep them, in spans.
"""

from collections.abc import Mapping
from typing import Any

import tvm
from tvm import relax

from tedd.readers.relax_values import array_of, either


def _span(origin: str) -> Any:
    return tvm.ir.Span(tvm.ir.SourceName(origin), 0, 0, 0, 0)


def named_constant(value: Any, origin: str) -> Any:
    """`value` with this origin, if it is a constant tensor that has none."""
    array = array_of(value)
    if array is None or value.span is not None:
        return value
    return type(value)(array, either(value, "struct_info_", "ty"), _span(origin))


def note_calls(builder: Any, value: Any, origin: str, origins: dict[Any, str]) -> None:
    """Give this origin to the calls behind `value` that have none yet."""
    pending = [value]
    while pending:
        expr = pending.pop()
        if isinstance(expr, relax.Var):
            pending.append(builder.lookup_binding(expr))
        elif isinstance(expr, relax.Tuple):
            pending.extend(expr.fields)
        elif isinstance(expr, relax.TupleGetItem):
            pending.append(expr.tuple_value)
        elif isinstance(expr, relax.Call) and expr not in origins:
            origins[expr] = origin
            pending.extend(expr.args)


def with_origins(module: Any, origins: Mapping[Any, str]) -> Any:
    """The module, in whose entry each of these calls has its origin as its span."""

    def visit(mutator: Any, call: Any) -> Any:
        if call not in origins:
            return call
        types = either(call, "sinfo_args", "ty_args")
        return relax.Call(call.op, call.args, call.attrs, types, _span(origins[call]))

    stamping = type("Stamping", (relax.PyExprMutator,), {"visit_call_": visit})
    module["main"] = relax.expr_functor.mutator(stamping)(module).visit_expr(module["main"])
    return module
