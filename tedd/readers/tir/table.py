"""TVM's objects as the lifter sees them: numbered, whether they are live or serialised."""

from typing import Protocol

Ref = int
"""An object's number. 0 is None, and so is a field that this release lacks."""


class Table(Protocol):
    types: list[str]
    """Each object's class, without its namespace."""

    def ref(self, node: Ref, field: str) -> Ref:
        """The object in a field."""

    def binary(self, node: Ref) -> tuple[Ref, Ref, str]:
        """The operands and the dtype of a binary operation, the commonest node."""

    def select(self, node: Ref) -> tuple[Ref, Ref, Ref, str]:
        """The like for a Select, of which TVM makes its tables of constants."""

    def refs(self, node: Ref, field: str) -> list[Ref]:
        """The items of the array in a field."""

    def text(self, node: Ref, field: str) -> str:
        """The string in a field."""

    def number(self, node: Ref, field: str) -> int:
        """The integer in a field."""

    def real(self, node: Ref, field: str) -> float:
        """The float in a field."""

    def dtype(self, node: Ref) -> str:
        """The dtype of an expression or a buffer; "handle" for a pointer."""

    def plain(self, node: Ref) -> str | float | None:
        """The value of a bare string or number, or the name of an intrinsic; else None."""

    def contents(self, node: Ref) -> list[tuple[str, Ref]]:
        """What an array, a map or an unfamiliar object holds, by key. An array's keys are empty."""
