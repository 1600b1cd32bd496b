"""Each load and store in terms of the loops around it, whatever the dialect."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from tedd.analysis.checks.code import negated
from tedd.analysis.kernels import kernel_of, launches
from tedd.analysis.nest import Nest
from tedd.ir import grammar as ir
from tedd.ir.dtypes import is_boolean
from tedd.ir.lengths import Length, as_expr, combined, constant
from tedd.ir.node import IrNode, bottom_up
from tedd.ir.ranges import Interval, Ranges, interval_of
from tedd.ir.sums import Amount, amount, as_length
from tedd.ir.values import LANE
from tedd.ir.walks import conjuncts, variables, walk
from tedd.model.memory import AccessKind
from tedd.model.schedule import Path

THREADS = ("threadIdx.x", "threadIdx.y", "threadIdx.z")
BLOCKS = ("blockIdx.x", "blockIdx.y", "blockIdx.z")
INDEX_OF = {tag: ir.Var(tag, "int32", -1) for tag in (*BLOCKS, *THREADS)}
"""All the loops of one tag are one variable."""


@dataclass(frozen=True, slots=True)
class Level:
    """A loop around a reference. Its variable counts from zero."""

    var: ir.Var
    extent: int | None
    """None if it is symbolic."""
    path: Path | None = None
    """None for a loop that the snapshot does not list, such as one inside a block's body."""
    style: ir.Style = "range"
    thread: str | None = None


@dataclass(frozen=True)
class Context:
    """Where a statement stands."""

    stage: int = 0
    levels: tuple[Level, ...] = ()
    guards: tuple[ir.Expr, ...] = ()
    launch: tuple[Level, ...] = ()
    """The blocks and threads of its kernel. All of them run it, whichever are around it."""
    is_init: bool = False
    unknown: str | None = None
    """Why TVM's code will not ask for the elements one by one, as they are written here."""

    @cached_property
    def extents(self) -> dict[ir.Var, int | None]:
        """Of the variables that take more than one value."""
        found = {level.var: level.extent for level in (*self.levels, *self.launch)}
        return {var: extent for var, extent in found.items() if extent != 1}

    @cached_property
    def ranges(self) -> Ranges:
        known: dict[ir.Var, Interval] = {
            var: interval_of(0, var if n is None else n) for var, n in self.extents.items()
        }
        return Ranges(known)

    @cached_property
    def tests(self) -> list[ir.Expr]:
        """The guards, one for each side of an `and`, without those that always hold."""
        found = (self.ranges.simplified(test) for test in conjuncts(*self.guards))
        kept = (as_expr(as_length(test)) for test in found if not isinstance(test, int) or not test)
        return list(dict.fromkeys(kept))

    def guarded(self, *tests: ir.Expr) -> "Context":
        return replace(self, guards=(*self.guards, *tests)) if tests else self

    def inside(self, level: Level, extent: Length) -> tuple["Context", Length]:
        """The context within one more loop of this extent, and what counts that loop's rounds."""
        launched = next((each for each in self.launch if each.thread == level.thread), None)
        most = self.ranges.bounds(amount(extent))[1]
        if launched:
            level = replace(level, var=launched.var, extent=launched.extent)
        elif constant(extent) is not None or (
            most < 2**62 and not self.extents.keys().isdisjoint(variables(as_expr(extent)))
        ):
            level = replace(level, extent=max(int(most), 0))
        inner = replace(self, levels=(*self.levels, level))
        counter = 0 if level.extent == 1 else level.var
        if constant(extent) != level.extent or (
            level.extent is None and not self.extents.keys().isdisjoint(variables(as_expr(extent)))
        ):
            inner = inner.guarded(below(counter, extent))
        return inner, counter


@dataclass(eq=False)
class Holding:
    """A buffer, and how it lies in memory once TVM has shrunk and padded it."""

    buffer: ir.Buffer
    scope: str
    writer: int | None = None
    """The first stage that writes it."""
    region: tuple[Length, ...] | None = None
    """The extents that are held at one time; None if they are unknown."""
    origin: tuple[Amount, ...] = ()
    """Where in the whole buffer those start; none at all for zeros."""
    alignment: dict[int, tuple[int, int]] = field(default_factory=dict)
    """The factor and offset of each axis that has a storage_align."""
    is_own: bool = False
    """Lowering decides its layout, so storage_align can pad it."""
    unknown: str | None = None
    """Why its layout is not known."""


@dataclass(eq=False)
class Reference:
    context: Context
    kind: AccessKind
    holding: Holding
    text: str
    indices: tuple[ir.Expr, ...] | None
    """None where it is not known which elements are touched."""
    node: IrNode | None = None
    operations: int | None = 0
    """For a store, the arithmetic that gives its value."""
    branches: tuple[ir.Expr, ...] = ()
    """The conditions of each if_then_else in its statement, around it or not."""
    computed_in: Context | None = None
    """Where its arithmetic is done, if that is more often than it stores."""

    @cached_property
    def simplified(self) -> tuple[Amount, ...]:
        ranges = self.context.ranges
        return tuple(ranges.simplified(_within_loads(ranges, each)) for each in self.indices or ())


def _within_loads(ranges: Ranges, index: ir.Expr) -> ir.Expr:
    """With the indices of its own loads simplified, which tells whether a warp shares them."""
    match index:
        case ir.Load(buffer, indices, dtype, mask):
            plain = tuple(as_expr(as_length(ranges.simplified(each))) for each in indices)
            return ir.Load(buffer, plain, dtype, mask)
        case ir.Unary(op, ir.Load() as load, dtype):
            return ir.Unary(op, _within_loads(ranges, load), dtype)
    return index


def launch_levels(nest: Nest) -> dict[Path, tuple[Level, ...]]:
    """The blocks and threads of each kernel, by the loop that launches it."""
    found = {}
    for launch in launches(nest):
        kernel = kernel_of(nest.schedule, launch)
        found[launch.loop] = tuple(
            Level(var, size if isinstance(size, int) else None, None, "bound", tag)
            for (tag, var), size in zip(INDEX_OF.items(), kernel.grid + kernel.block, strict=True)
        )
    return found


def below(value: Length, limit: Length) -> ir.Expr:
    return ir.Binary("LT", as_expr(value), as_expr(limit), "bool")


def with_lanes(
    context: Context, indices: tuple[ir.Expr, ...]
) -> tuple[Context, tuple[ir.Expr, ...]]:
    """Vector indices as those of one more vectorized loop."""
    ramps = [expr for expr in walk(*indices) if isinstance(expr, ir.Ramp)]
    if not ramps:
        return context, indices
    level = Level(LANE, constant(ramps[0].lanes), None, "vectorized")
    return replace(context, levels=(*context.levels, level)), tuple(map(_by_lane, indices))


def _by_lane(index: ir.Expr) -> ir.Expr:
    match index:
        case ir.Ramp(base, stride):
            return as_expr(combined("Add", base, combined("Mul", LANE, stride)))
        case ir.Call("broadcast", [value, *_]):
            return value
        case ir.Binary(op, a, b, dtype) if "x" in dtype:
            return ir.Binary(op, _by_lane(a), _by_lane(b), dtype.partition("x")[0])
    return index


def loads_of(*exprs: ir.Expr) -> Iterator[tuple[ir.Load, tuple[ir.Expr, ...]]]:
    """Each load in reading order, with the conditions under which it is evaluated."""
    seen = set()
    pending: list[tuple[ir.Expr, tuple[ir.Expr, ...]]] = [(e, ()) for e in reversed(exprs)]
    while pending:
        expr, tests = item = pending.pop()
        if item in seen:
            continue
        seen.add(item)
        match expr:
            case ir.Call("if_then_else", [test, then, otherwise]):
                pending += (otherwise, (*tests, negated(test))), (then, (*tests, test))
                pending.append((test, tests))
                continue
            case ir.Call("address_of"):
                continue
            case ir.Load(mask=mask):
                yield expr, tests if mask is None else (*tests, mask)
        pending += [(part, tests) for part in reversed(expr.operands)]


def branches_of(*exprs: ir.Expr) -> list[ir.Expr]:
    return [e.args[0] for e in walk(*exprs) if isinstance(e, ir.Call) and e.name == "if_then_else"]


def operations_in(*values: ir.Expr) -> int:
    """Arithmetic on what is loaded. Tests, casts and sums of indices alone do not count."""
    count = 0
    is_data: dict[ir.Expr, bool] = {}
    for expr in bottom_up(values, _value_operands):
        is_float = "float" in getattr(expr, "dtype", "") and not isinstance(expr, ir.Float)
        parts = _value_operands(expr)
        is_data[expr] = is_float or isinstance(expr, ir.Load) or any(map(is_data.get, parts))
        if isinstance(expr, ir.Binary):
            count += is_data[expr] and not is_boolean(expr.dtype)
        elif isinstance(expr, ir.Call) and expr.name not in _MOVES:
            count += is_data[expr] * (2 if expr.name == "fma" else 1)
    return count


_MOVES = ("if_then_else", "likely", "broadcast", "shuffle", "reinterpret", "let")


def _value_operands(expr: ir.Expr) -> Sequence[ir.Expr]:
    return () if isinstance(expr, ir.Load) else expr.operands
