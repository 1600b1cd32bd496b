"""A program as every graph reader hands it to `graph_builder`: expressions that may be shared."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from tedd.ir.dtypes import shortest
from tedd.model.graph import NodeKind
from tedd.model.graph_syntax import PACKING, attribute_text, type_text
from tedd.model.graph_type import Type

TermKind = NodeKind | Literal["variable", "let", "literal"]


@dataclass(eq=False, slots=True)
class GraphTerm:
    """One expression, with the fields of the Node that it may become. Identity is sharing.

    A "call" has what it calls as its first argument. A "let" has its variable, value and body.
    A "literal" is a Relax argument that is no tensor, and becomes an attribute of its user.
    """

    kind: TermKind
    op: str = ""
    args: Sequence["GraphTerm"] = ()
    type: Type | None = None
    attrs: Mapping[str, Any] = field(default_factory=dict)
    literals: Mapping[str, str] = field(default_factory=dict)
    name: str = ""
    callee: str = ""
    blocks: Sequence["GraphBlock"] = ()
    span: str = ""
    source: Any = None
    """For a constant, the TVM array that holds its data, or its text in Relay's metadata."""
    block: int = 0
    """For a Relax variable, a number for the dataflow block that binds it."""
    is_output: bool = False
    """That block hands it on."""


@dataclass(eq=False, slots=True)
class GraphBlock:
    """A branch, or the body of a function."""

    result: GraphTerm
    parameters: Sequence[GraphTerm] = ()
    label: str = ""


class Spelled(NamedTuple):
    """An attribute value whose Relay text does not follow from it; empty if it has none."""

    value: Any
    text: str


def with_attributes(term: GraphTerm, attrs: Mapping[str, Any]) -> GraphTerm:
    """Give `term` attributes that may be `Spelled`."""
    if attrs:
        term.attrs = {k: v.value if type(v) is Spelled else v for k, v in attrs.items()}
        term.literals = {k: v.text for k, v in attrs.items() if type(v) is Spelled}
    return term


def list_value(items: Sequence[Any]) -> Any:
    """The attribute value that is a list of `items`."""
    if Spelled not in map(type, items):
        return tuple(items)
    parts = [i if type(i) is Spelled else Spelled(i, attribute_text(i)) for i in items]
    texts = [part.text for part in parts]
    return Spelled(tuple(p.value for p in parts), f"[{', '.join(texts)}]" if all(texts) else "")


def dict_value(items: Mapping[str, Any]) -> Spelled:
    return Spelled({k: v.value if type(v) is Spelled else v for k, v in items.items()}, "")


def number_value(value: float, dtype: str) -> Any:
    """The attribute value that is a number of this type."""
    if dtype in ("int16", "int64", "float16", "float64"):
        return Spelled(comparable(value), f"{value!r}{dtype[0]}{dtype[-2:]}")
    return bool(value) if dtype in ("bool", "uint1") else comparable(value)


def comparable(value: Any) -> Any:
    """Containers compare their items by identity first, so one shared NaN equals itself."""
    return math.nan if value != value else value


def scalar(value: float, dtype: str) -> GraphTerm:
    """A constant of rank 0. A narrow float is held as its shortest decimal: 0.1, not 0.10000001."""
    value = shortest(value, dtype)
    return GraphTerm(
        "constant", "constant", (), Type("tensor", (), dtype), {"value": comparable(value)}
    )


def constant(array: Any) -> GraphTerm:
    """The constant that a live TVM array holds. Only a scalar's data is read."""
    shape, dtype = tuple(map(int, array.shape)), str(array.dtype)
    if not shape and dtype in PACKING:
        term = scalar(array.numpy().item(), dtype)
    else:
        term = GraphTerm("constant", "constant", type=Type("tensor", shape, dtype))
    term.source = array
    return term


def item(of: GraphTerm, index: int) -> GraphTerm:
    return GraphTerm("item", "get_item", (of,), attrs={"index": index})


def branch(condition: GraphTerm, then: GraphTerm, otherwise: GraphTerm) -> GraphTerm:
    return GraphTerm(
        "if",
        "if",
        (condition,),
        blocks=(GraphBlock(then, (), "then"), GraphBlock(otherwise, (), "else")),
    )


def function(body: GraphTerm, parameters: Sequence[GraphTerm], returned: Type | None) -> GraphTerm:
    """Before type inference, the declared return type is all that tells the body's."""
    if body.kind not in ("variable", "global"):
        body.type = body.type or returned
    return GraphTerm("function", blocks=(GraphBlock(body, parameters),))


def lets(bindings: Sequence[tuple[GraphTerm, GraphTerm]], result: GraphTerm) -> GraphTerm:
    """`result` under a let for each variable and value, the first outermost."""
    for variable, value in reversed(bindings):
        result = GraphTerm("let", args=(variable, value, result))
    return result


def type_definition(
    name: str, variables: Sequence[str], constructors: Iterable[tuple[str, Sequence[Type]]]
) -> str:
    """The text of an algebraic data type."""
    head = f"{name}[{', '.join(variables)}]" if variables else name
    cases = [f"{c}({', '.join(map(type_text, of))})" if of else c for c, of in constructors]
    return f"type {head} {{ {''.join(f'{case}, ' for case in cases)}}}"
