"""Sizes past which tedd refuses at once, rather than hang or run out of memory."""

from tedd.errors import Keyword, LimitError

FILE_BYTES = 256 * 2**20
NODES = 200_000
NESTING = 200
LAYOUT_SECONDS = 60.0

_NARROW = ("pass one function (", Keyword("function"), ") or a smaller part of the program")


def limit_nodes(count: int, what: str) -> None:
    """Refuse `what` (such as "the graph") once it has grown to `count` nodes, if too many."""
    if count > NODES:
        raise LimitError(f"{what} has more than {NODES:,} nodes, which is the limit; ", *_NARROW)


def limit_nesting(depth: int, what: str) -> None:
    """Refuse `what` once it has reached `depth` levels of nesting, if too deep."""
    if depth > NESTING:
        raise LimitError(
            f"{what} is nested more than {NESTING} levels deep, which is the limit; ", *_NARROW
        )
