"""Unique names for the nodes of a Graph."""

from collections.abc import Iterable


def stem_of(op: str) -> str:
    """An op without its namespace: "conv2d" for "nn.conv2d"."""
    return op.rpartition(".")[2] or "node"


class UniqueNames:
    """Hands out each name once; a repeat gets a counter, as in "conv2d_1"."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._counts = dict.fromkeys(taken, 0)

    def take(self, wanted: str, separator: str = "_") -> str:
        name = wanted
        while name in self._counts:
            self._counts[wanted] += 1
            name = f"{wanted}{separator}{self._counts[wanted]}"
        self._counts[name] = 0
        return name
