"""How a Relay program was written, where its Graph does not say. Only printing needs this."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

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
    """The text of attributes whose value does not tell it, such as "[1i64]"; empty for one that
    Relay text cannot hold."""


@dataclass(frozen=True, slots=True)
class Syntax:
    result: Use
    variables: tuple[Variable, ...] = ()
    spellings: tuple[Spelling, ...] = ()
    type_definitions: tuple[str, ...] = ()
    """The text of each algebraic data type that the program uses."""
