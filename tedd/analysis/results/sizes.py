"""Values to try for a program's symbolic sizes."""

import math
from collections.abc import Collection, Iterator

from tedd.ir import grammar as ir
from tedd.ir.lengths import as_expr, constant, product
from tedd.ir.values import Values
from tedd.ir.walks import descend, variables, walk

_TRIED = (37, 1, 131)
"""A prime that fills no tile, the least, and a prime that is over most tiles."""
_DIVISIONS = ("FloorDiv", "Div")


def size_variables(*buffers: ir.Buffer) -> list[ir.Var]:
    return variables(*(extent for buffer in buffers for extent in buffer.shape))


def trials(program: ir.Function) -> Iterator[dict[ir.Var, int]]:
    """All sizes get one value, since two of them may be meant to be equal.

    A shape such as `n // 8` is taken to say that 8 divides `n`. Strides are those of packed rows.
    """
    buffers = [each for each in program.parameters if isinstance(each, ir.Buffer)]
    symbols = size_variables(*buffers)
    units = dict.fromkeys(symbols, 1)
    for expr in walk(*(extent for buffer in buffers for extent in buffer.shape)):
        if isinstance(expr, ir.Binary) and expr.op in _DIVISIONS and isinstance(expr.a, ir.Var):
            units[expr.a] = math.lcm(units[expr.a], constant(expr.b) or 1)
    unit, limits = math.lcm(*units.values()), _upper_bounds(program)
    most = min((limits[var.name] for var in symbols if var.name in limits), default=math.inf)
    for number in dict.fromkeys(min(each * unit, most) for each in (_TRIED if symbols else (1,))):
        sizes = dict.fromkeys(symbols, int(number))
        if (layout := packed_layout(buffers, sizes)) is not None and _is_allowed(program, sizes):
            yield layout | sizes


def lopsided(program: ir.Function, large: Collection[str]) -> dict[ir.Var, int] | None:
    """The sizes of these names as in the first trial, and the others as in the least."""
    buffers = [each for each in program.parameters if isinstance(each, ir.Buffer)]
    tried = list(trials(program))
    sizes = {
        var: tried[0][var] if var.name in large else min(each[var] for each in tried)
        for var in size_variables(*buffers)
    }
    layout = packed_layout(buffers, sizes)
    return layout | sizes if layout is not None and _is_allowed(program, sizes) else None


def packed_layout(buffers: list[ir.Buffer], sizes: dict[ir.Var, int]) -> dict[ir.Var, int] | None:
    """None if the sizes leave a buffer empty."""
    values, found = Values(sizes), {}
    for buffer in buffers:
        if sizes and any((values.of(extent) or 0) <= 0 for extent in buffer.shape):
            return None
        for n, stride in enumerate(buffer.strides):
            if isinstance(stride, ir.Var):
                found[stride] = int(values.of(as_expr(product(buffer.shape[n + 1 :]))) or 0)
        if isinstance(buffer.offset, ir.Var):
            found[buffer.offset] = 0
    return found


def _upper_bounds(program: ir.Function) -> dict[str, int]:
    stated = (e.value for e in program.attributes if e.key == "tir_var_upper_bound")
    entries = (each for each in walk(*stated) if isinstance(each, ir.Entry))
    return {each.key: bound for each in entries if (bound := constant(each.value))}


def _is_allowed(program: ir.Function, sizes: dict[ir.Var, int]) -> bool:
    values = Values(sizes)
    for stmt, _ in descend(program.body):
        match stmt:
            case ir.Assert(test) | ir.Evaluate(ir.Call("assume", [test])) if values.of(test) == 0:
                return False
    return True
