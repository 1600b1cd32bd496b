"""A live PrimFunc as the loop nests that stand side by side in its root block."""

from collections.abc import Sequence
from typing import Any

from tedd.readers.failure import refusals

LONG = 9
"""Nests. A function that has so many is worth taking apart."""
_REALIZES = ("BlockRealize", "SBlockRealize")


def nests_of(func: Any) -> list[Any]:
    """None at all if anything else stands there, which might bear on the nests after it."""
    if type(func.body).__name__ not in _REALIZES:
        return []
    body = func.body.block.body
    found = list(body.seq) if type(body).__name__ == "SeqStmt" else []
    return found if all(type(each).__name__ in ("For", *_REALIZES) for each in found) else []


def cut_down(func: Any, nests: Sequence[int], allocations: Sequence[int]) -> Any:
    """`func` with only the nests, and the buffers of its root block, at these positions."""
    realize = func.body
    root = realize.block
    whole, buffers = root.body, root.alloc_buffers
    kept = [whole.seq[n] for n in nests]
    with refusals():
        block = type(root)(
            root.iter_vars,
            root.reads,
            root.writes,
            root.name_hint,
            type(whole)(kept) if len(kept) > 1 else kept[0],
            init=root.init,
            alloc_buffers=[buffers[n] for n in allocations],
            match_buffers=root.match_buffers,
            annotations=root.annotations,
        )
        return func.with_body(type(realize)(realize.iter_values, realize.predicate, block))
