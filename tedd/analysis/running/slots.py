"""What a program takes, and the sizes that its symbolic shapes come to."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from tedd.ir import grammar as ir
from tedd.ir.printer import text_of
from tedd.ir.values import Values
from tedd.ir.walks import variables


@dataclass(frozen=True)
class Slot:
    """A parameter, or an item of one that is a tuple."""

    name: str
    kind: Literal["tensor", "shape", "scalar", "tuple", "object"]
    shape: tuple[ir.Expr | None, ...] | None = None
    """With None for a size that has no name. A scalar that is a size has that size here."""
    dtype: str = ""
    fields: tuple["Slot", ...] = ()

    def __str__(self) -> str:
        if self.kind != "tensor" or self.shape is None:
            return f"{self.name}: {self.dtype or self.kind}"
        sizes = ("?" if size is None else text_of(size) for size in self.shape)
        return f"{self.name}: {self.dtype}[{', '.join(sizes)}]"


def leaves(slots: Sequence[Slot]) -> Iterator[Slot]:
    for slot in slots:
        yield from leaves(slot.fields) if slot.kind == "tuple" else [slot]


def symbols_of(slots: Sequence[Slot]) -> list[str]:
    sizes = (size for slot in leaves(slots) for size in slot.shape or () if size is not None)
    return list(dict.fromkeys(var.name for var in variables(*sizes)))


def evaluated_size(size: ir.Expr | None, sizes: Mapping[str, int]) -> int | None:
    if size is None:
        return None
    found = Values({var: sizes[var.name] for var in variables(size) if var.name in sizes}).of(size)
    return None if found is None else int(found)


def slots_of_kernel(program: ir.Function) -> list[Slot]:
    return [
        Slot(each.name, "tensor", each.shape, each.dtype)
        if isinstance(each, ir.Buffer)
        else Slot(each.name, "object")
        if each.dtype == "handle"
        else Slot(each.name, "scalar", (each,) if "int" in each.dtype else None, each.dtype)
        for each in program.parameters
    ]
