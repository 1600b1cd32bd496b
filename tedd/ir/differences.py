"""Where two programs differ, names aside."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from tedd.ir import grammar as ir
from tedd.ir.node import IrNode


class Difference(NamedTuple):
    """A field that has other values in two nodes which stand in the same place."""

    node: IrNode
    """The later of the two."""
    field: str
    old: Any
    new: Any
    statement: ir.Stmt | None
    """The innermost one of the later program that it is in, or is."""
    block: ir.Block | None


_Pair = tuple[IrNode, IrNode, ir.Stmt | None, ir.Block | None]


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
    pending: list[_Pair] = [] if before is after else [(before, after, None, None)]
    while pending:
        a, b, statement, block = pending.pop()
        if (a, b) in seen:
            continue
        seen.add((a, b))
        statement = b if isinstance(b, ir.Stmt) else statement
        block = b if isinstance(b, ir.Block) else block
        inner: list[_Pair] = []
        for field, old, new in zip(a.__match_args__, a.values, b.values, strict=True):
            if isinstance(a, ir.Var | ir.Buffer | ir.Block) and field in ("name", "number"):
                continue
            olds, news = (each if isinstance(each, tuple) else (each,) for each in (old, new))
            if len(olds) != len(news):
                yield Difference(b, field, old, new, statement, block)
                continue
            for p, q in zip(olds, news, strict=True):
                if isinstance(p, IrNode) and isinstance(q, IrNode) and correspond(p, q):
                    inner.append((p, q, statement, block))
                elif isinstance(p, IrNode) or p != q:
                    yield Difference(b, field, p, q, statement, block)
        pending += reversed(inner)
