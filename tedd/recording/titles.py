"""What a trace calls a TensorIR schedule."""

from collections.abc import Mapping
from typing import Any

from tedd.ir import grammar as ir
from tedd.ir.walks import descend
from tedd.model.trace import UNNAMED
from tedd.readers.kinds import kind_of
from tedd.readers.tir.statements import lift_function

_MOST_NAMES = 3


def title_of(functions: Mapping[str, Any], *worked_on: str | None) -> str:
    """Its kernel's name. One that is only "main" goes by its outputs, as a TE schedule does."""
    kernels = [name for name, func in functions.items() if kind_of(func) == "primfunc"]
    names = list(filter(None, worked_on)) or kernels
    if names == [UNNAMED]:
        names = _own_names(functions[UNNAMED]) or names
    return ", ".join(names[:_MOST_NAMES])


def _own_names(func: Any) -> list[str]:
    if func.attrs and "global_symbol" in func.attrs and func.attrs["global_symbol"] != UNNAMED:
        return [str(func.attrs["global_symbol"])]
    program = lift_function(func).program
    blocks = (stmt for stmt, _ in descend(program.body) if isinstance(stmt, ir.Block))
    written = {region.buffer for block in blocks for region in block.writes}
    return [each.name for each in program.parameters if each in written]
