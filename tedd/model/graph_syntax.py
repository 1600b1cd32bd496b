"""How a Relay program was written, where its Graph does not say. Only printing needs this."""

import math
import struct
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from tedd.model.graph_type import Type
from tedd.model.schedule import Size

_FLOAT32_MAX = 3.4028234663852886e38

ARRAY_HEAD = struct.Struct("<Q8xi4xiBBH")
"""How an array in the metadata starts: magic number, device, rank, type code, bits and lanes.
Its shape, its size in bytes and its data follow."""
TYPE_CODES = {0: "int", 1: "uint", 2: "float", 4: "bfloat"}
PACKING = {
    "bool": "?",
    **{f"int{8 * 2**n}": code for n, code in enumerate("bhiq")},
    **{f"uint{8 * 2**n}": code for n, code in enumerate("BHIQ")},
    **{f"float{16 * 2**n}": code for n, code in enumerate("efd")},
}
"""The `struct` code of each dtype whose scalars we hold."""

ATTRS_CLASS = "attrs_type_key"
"""Among a call's literals, the class of its attributes, if its op registers none."""

Use = int | tuple[Literal["variable", "let", "function"], int]
"""An expression: a node; a variable, or the let that binds it, by its position in
`Syntax.variables`; or the function that the group with this node index calls."""


@dataclass(frozen=True, slots=True)
class Variable:
    """One that a let binds, or (with no `body`) a parameter of a group's function."""

    value: Use
    body: Use | None = None


@dataclass(frozen=True, slots=True)
class Spelling:
    """What is special in how one node was written."""

    node: int
    inputs: tuple[Use, ...] = ()
    """One for each of the node's inputs, or none if they are all plain nodes."""
    results: tuple[Use, ...] = ()
    """Likewise for the results of its bodies."""
    function: Use | None = None
    """For a group, the local function that it calls. Several groups may share one."""
    parameters: tuple[int, ...] = ()
    """For a group, the variables that are its function's parameters."""
    literals: Mapping[str, str] = field(default_factory=dict, hash=False)
    """The text of attributes whose value does not tell it, such as "[1i64]", or "box(3)" for a
    boxed integer; empty for one that Relay text cannot hold."""


@dataclass(frozen=True, slots=True)
class Syntax:
    result: Use
    variables: tuple[Variable, ...] = ()
    spellings: tuple[Spelling, ...] = ()
    type_definitions: tuple[str, ...] = ()
    """The text of each algebraic data type that the program uses."""


def _plain_size(size: Size) -> str:
    return "?" if size is None else str(size)


def type_text(type: Type, size_text: Callable[[Size], str] = _plain_size) -> str:
    """A type as Relay writes it."""
    if type.kind == "tensor":
        sizes = ", ".join(map(size_text, type.shape or ()))
        return f"Tensor[({sizes}), {type.dtype}]" if sizes else type.dtype
    fields = [type_text(item, size_text) for item in type.fields]
    if type.kind == "function":
        variables = f"[{type.name}]" if type.name else ""
        return f"fn {variables}({', '.join(fields[:-1])}) -> {fields[-1]}"
    if type.kind == "named":
        return f"{type.name}[{', '.join(fields)}]" if fields else type.name
    return f"ref({fields[0]})" if type.kind == "ref" else tuple_text(fields)


def tuple_text(fields: list[str]) -> str:
    return f"({', '.join(fields)}{',' if len(fields) == 1 else ''})"


def attribute_text(value: Any) -> str:
    """An attribute's value as Relay writes it."""
    if isinstance(value, tuple):
        return f"[{', '.join(map(attribute_text, value))}]"
    if isinstance(value, str):
        return f'"{value}"'
    if isinstance(value, float):
        return f"{value!r}f64" if _FLOAT32_MAX < abs(value) < math.inf else f"{value!r}f"
    return str(value)
