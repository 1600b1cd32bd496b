"""What lowering adds to a Relax function, by the names that TVM gives it."""

import re

from tedd.ir import grammar as ir
from tedd.ir.walks import descend

_OPS = re.compile(r"(builtin|memory|vm)\.(alloc|kill)_\w+|null_value")
_BUILTINS = re.compile(
    r"vm\.builtin\.(check_\w+_info|(match|make)_(shape|prim_value)|alloc_\w+|null_value)"
)
_SHAPE_FUNCTION = re.compile(r"shape_func\d*")


def keeps_books(op: str, callee: str) -> bool:
    """Whether a call allocates or frees memory, or computes or checks a shape."""
    if not callee:
        return bool(_OPS.fullmatch(op))
    return bool((_SHAPE_FUNCTION if op == "call" else _BUILTINS).fullmatch(callee))


def written_positions(kernel: ir.Function) -> list[int]:
    """Which of a kernel's tensors it stores to."""
    stored = {stmt.buffer for stmt, _ in descend(kernel.body) if isinstance(stmt, ir.Store)}
    tensors = [each for each in kernel.parameters if isinstance(each, ir.Buffer)]
    return [n for n, tensor in enumerate(tensors) if tensor in stored]
