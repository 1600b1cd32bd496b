"""The whole grammar of a loop program. It is the same for every TVM release, and for TE."""

from collections.abc import Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, Literal

from tedd.ir.node import IrNode

if TYPE_CHECKING:
    from dataclasses import dataclass as node
else:
    from tedd.ir.node import shared as node

# fmt: off
BinaryOp = Literal[
    "Add", "Sub", "Mul", "Div", "Mod", "FloorDiv", "FloorMod", "Min", "Max",
    "EQ", "NE", "LT", "LE", "GT", "GE", "And", "Or",
    "BitwiseAnd", "BitwiseOr", "BitwiseXor", "LShift", "RShift",
]
# fmt: on
UnaryOp = Literal["Not", "BitwiseNot", "Cast"]
Style = Literal["range", "parallel", "vectorized", "unrolled", "bound", "launched"]
ThreadGroup = Literal["thread", "warp", "warpgroup", "block", "pair", "cluster", "grid"]
"""A group of threads on a GPU. A "pair" is two blocks of a cluster."""
TileLanguage = Literal["tirx", "tilelang"]


class Expr(IrNode):
    """A value: a scalar, a vector, a pointer, or what an annotation holds."""

    __slots__ = ()

    if TYPE_CHECKING:

        @property
        def operands(self) -> Sequence["Expr"]:
            """What is evaluated to give it. A buffer's shape is not."""

    else:
        operands = ()  # Walks ask every node, so the commonest answer with no call into Python.


@node
class Int(Expr):
    value: int
    dtype: str


@node
class Float(Expr):
    text: str
    """The shortest that gives its value in `dtype`. As a number, NaN would not equal itself."""
    dtype: str


@node
class Text(Expr):
    value: str
    quoted: bool = True
    """It is a string in the program, and not the word of an annotation."""


@node
class Var(Expr):
    name: str
    dtype: str
    number: int = 0
    """Tells apart the variables of one name in a function."""


@node
class Unary(Expr):
    op: UnaryOp
    a: Expr
    dtype: str

    @property
    def operands(self) -> Sequence[Expr]:
        return (self.a,)


@node
class Binary(Expr):
    op: BinaryOp
    a: Expr
    b: Expr
    dtype: str

    operands = property(attrgetter("a", "b"))


@node
class Select(Expr):
    condition: Expr
    then: Expr
    otherwise: Expr
    dtype: str

    operands = property(attrgetter("condition", "then", "otherwise"))


@node
class Ramp(Expr):
    base: Expr
    stride: Expr
    lanes: Expr
    dtype: str

    operands = property(attrgetter("base", "stride", "lanes"))


@node
class Entry(Expr):
    """An annotation, an attribute, or a field of something unfamiliar."""

    key: str
    value: Expr

    @property
    def operands(self) -> Sequence[Expr]:
        return (self.value,)


@node
class Items(Expr):
    """A list, or a map if its items are entries."""

    items: tuple[Expr, ...]

    operands = property(attrgetter("items"))


@node
class Call(Expr):
    name: str
    """An intrinsic without TVM's namespace, such as "exp"; also "broadcast", "shuffle", "let"."""
    args: tuple[Expr, ...]
    dtype: str
    is_function: bool = False
    """It calls a function of the module."""
    attributes: Expr | None = None

    operands = property(attrgetter("args"))


@node
class Opaque(Expr):
    """What tedd has no node for. It is kept whole, so that it is still compared."""

    kind: str
    text: str = ""
    """What to print, if there is more to say than its kind."""
    contents: tuple[Expr, ...] = ()

    operands = property(attrgetter("contents"))


@node
class Buffer(Expr):
    """A view of some memory. A TE tensor is one too."""

    name: str
    data: Var
    """The pointer to its memory."""
    dtype: str
    shape: tuple[Expr, ...]
    scope: str = "global"
    strides: tuple[Expr, ...] = ()
    """None at all for row-major order with no padding."""
    offset: Expr | None = None
    """In elements; None for a zero of the dtype of its shape."""
    alignment: int = 0
    """Of its memory, in bytes; 0 if it is not stated."""
    offset_factor: int = 0
    separators: tuple[Expr, ...] = ()
    """The axes at which it will not be flattened."""
    layout: Expr | None = None
    address: tuple[Expr, ...] = ()
    """Where it lies in a memory that the program divides up itself, such as tensor memory."""


@node
class Load(Expr):
    buffer: Buffer
    indices: tuple[Expr, ...]
    dtype: str
    mask: Expr | None = None

    @property
    def operands(self) -> Sequence[Expr]:
        return self.indices if self.mask is None else (*self.indices, self.mask)


@node
class Span(IrNode):
    start: Expr
    extent: Expr


@node
class Region(Expr):
    buffer: Buffer
    spans: tuple[Span, ...]

    @property
    def operands(self) -> Sequence[Expr]:
        return [end for span in self.spans for end in (span.start, span.extent)]


@node
class Domain(IrNode):
    """A block's iterator, or an axis of a TE op or of a reduction."""

    var: Var
    span: Span
    kind: Literal[0, 1, 2, 3, 4, 5, 6, 7, 8]
    """TVM's IterVarType: 0 is spatial and 2 a reduction."""
    value: Expr | None = None
    """What it is bound to. In TE it is None: the schedule decides."""


@node
class Reduce(Expr):
    """Output `index` of a TE reduction, which combines `lhs` and `rhs` into `result`."""

    axes: tuple[Domain, ...]
    sources: tuple[Expr, ...]
    init: tuple[Expr, ...]
    condition: Expr
    lhs: tuple[Expr, ...]
    rhs: tuple[Expr, ...]
    result: tuple[Expr, ...]
    identity: tuple[Expr, ...]
    index: int
    dtype: str

    @property
    def operands(self) -> Sequence[Expr]:
        # An axis's range may load from a tensor, as in sparse kernels.
        ends = [end for axis in self.axes for end in (axis.span.start, axis.span.extent)]
        return *ends, *self.sources, *self.init, self.condition


class Stmt(IrNode):
    """A let, an allocation or a declaration holds to the end of the body that it stands in."""

    __slots__ = ()


Statements = tuple[Stmt, ...]


@node
class Store(Stmt):
    buffer: Buffer
    indices: tuple[Expr, ...]
    value: Expr
    mask: Expr | None = None


@node
class Evaluate(Stmt):
    value: Expr


@node
class Let(Stmt):
    var: Var
    value: Expr


@node
class Allocate(Stmt):
    buffer: Buffer
    spans: tuple[Span, ...] = ()
    """The part that is held, where TE realizes less than the whole."""
    annotations: tuple[Entry, ...] = ()


@node
class Declare(Stmt):
    """A further view of memory that exists."""

    buffer: Buffer
    data: Expr
    """Where that memory is."""


@node
class Ids(Stmt):
    """Variables that number each `level` in a `within`. Their extents hold for the whole kernel."""

    vars: tuple[Var, ...]
    level: ThreadGroup
    within: ThreadGroup
    extents: tuple[Expr, ...] = ()
    """None at all where they follow from the kernel's other ids."""
    preferred: tuple[Expr, ...] = ()


@node
class TileOp(Stmt):
    """An operation on whole tiles, which the threads of a `level` carry out together."""

    language: TileLanguage
    name: str
    args: tuple[Expr, ...]
    """In the language's order, with a Region for each tile. `tiles.py` says what they mean."""
    level: ThreadGroup
    settings: tuple[Entry, ...] = ()


@node
class Assert(Stmt):
    condition: Expr
    message: tuple[Expr, ...] = ()


@node
class Jump(Stmt):
    word: Literal["return", "break", "continue"]
    value: Expr | None = None


@node
class Scope(Stmt):
    """Statements whose lets and allocations end before the body around them does."""

    body: Statements


@node
class For(Stmt):
    var: Var
    span: Span
    body: Statements
    style: Style = "range"
    """A thread's loop is "bound" in a schedule, and "launched" once it is lowered."""
    thread: str | None = None
    step: Expr | None = None
    """None for 1."""
    annotations: tuple[Entry, ...] = ()


@node
class While(Stmt):
    condition: Expr
    body: Statements


@node
class Else(Stmt):
    body: Statements


@node
class If(Stmt):
    condition: Expr
    body: Statements
    otherwise: Else | None = None


@node
class Attr(Stmt):
    key: str
    subject: Expr
    value: Expr
    body: Statements


@node
class Match(IrNode):
    """A buffer that stands for a region of another, inside one block."""

    buffer: Buffer
    source: Region


@node
class Block(Stmt):
    """A TensorIR block with its bindings, or the op of a TE stage."""

    name: str
    iterators: tuple[Domain, ...]
    body: Statements
    matches: tuple[Match, ...] = ()
    init: Statements = ()
    predicate: Expr | None = None
    reads: tuple[Region, ...] = ()
    writes: tuple[Region, ...] = ()
    allocations: tuple[Buffer, ...] = ()
    annotations: tuple[Entry, ...] = ()


@node
class Unknown(Stmt):
    """A statement that tedd has no node for, around whatever it holds."""

    what: Opaque
    body: Statements = ()


@node
class Function(IrNode):
    parameters: tuple[Buffer | Var, ...]
    body: Statements
    attributes: tuple[Entry, ...] = ()
    returns: str = ""
    """The dtype of its result, if it has one."""


@node
class Arrangement(IrNode):
    """Where the element at `axes` of a tile is kept, by its language's own layout."""

    buffer: Buffer
    axes: tuple[Var, ...]
    cell: Expr
    """Its place in the memory, or among the registers of its thread, counted in elements."""
    copy: Var
    """Where several threads hold the element, `thread` tells them apart by this."""
    copies: int
    among: ThreadGroup
    thread: Expr | None = None
    """The thread that holds it, counted in an `among`. None for a tile in memory."""
