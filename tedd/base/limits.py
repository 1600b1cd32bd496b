"""Sizes past which tedd refuses at once, rather than hang or run out of memory."""

from tedd.errors import Keyword, LimitError

FILE_BYTES = 256 * 2**20
JSON_VALUES = 10_000_000
NODES = 200_000
NESTING = 200
TEXT_LINES = 2_000_000
SCRIPT_TOKENS = 1_500_000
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


def limit_json(text: str) -> None:
    """Refuse it unparsed. A value takes up to a hundred times the memory of its text."""
    if len(text) > JSON_VALUES and sum(map(text.count, ",[{:")) > JSON_VALUES:
        raise LimitError(
            f"it has more than {JSON_VALUES:,} JSON values, which is the limit; "
            "save one function, or a shorter trace"
        )
