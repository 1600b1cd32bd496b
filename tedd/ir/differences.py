"""Where two programs differ, names aside."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from tedd.ir import grammar as ir
from tedd.ir.node import IrNode


class Counterparts(NamedTuple):
    """Two nodes that stand in the same place."""

    old: IrNode
    new: IrNode
    field: str
    """That of `outer` in which they stand."""
    outer: "Counterparts | None"


class Difference(NamedTuple):
    """A field that has other values in two counterparts."""

    holders: Counterparts
    field: str
    old: Any
    new: Any

    def outward(self) -> Iterator[tuple[Counterparts, str]]:
        """What it is in, innermost first, each with the field that leads to it."""
        pair: Counterparts | None = self.holders
        field = self.field
        while pair:
            yield pair, field
            field, pair = pair.field, pair.outer


def differences(before: IrNode, after: IrNode) -> Iterator[Difference]:
    """Outermost first. There is none exactly when the two are equal but for their names.

    Nothing is reported from inside two parts of different kinds, or two lists of different lengths.
    """
    became: dict[IrNode, IrNode] = {}
    was: dict[IrNode, IrNode] = {}

    def correspond(a: IrNode, b: IrNode) -> bool:
        if type(a) is not type(b):
            return False
        return not isinstance(a, ir.Var) or (became.setdefault(a, b), was.setdefault(b, a)) == (
            b,
            a,
        )

    seen: set[tuple[IrNode, IrNode]] = set()
    pending = [] if before is after else [Counterparts(before, after, "", None)]
    while pending:
        pair = pending.pop()
        a, b = pair.old, pair.new
        if (a, b) in seen:
            continue
        seen.add((a, b))
        inner = []
        for field, old, new in zip(a.__match_args__, a.values, b.values, strict=True):
            if isinstance(a, ir.Var | ir.Buffer | ir.Block) and field in ("name", "number"):
                continue
            olds, news = (each if isinstance(each, tuple) else (each,) for each in (old, new))
            if len(olds) != len(news):
                yield Difference(pair, field, old, new)
                continue
            for p, q in zip(olds, news, strict=True):
                if isinstance(p, IrNode) and isinstance(q, IrNode) and correspond(p, q):
                    inner.append(Counterparts(p, q, field, pair))
                elif isinstance(p, IrNode) or p != q:
                    yield Difference(pair, field, p, q)
        pending += reversed(inner)
