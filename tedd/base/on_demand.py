"""A mapping whose values are costly, and often not looked at."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

_Value = TypeVar("_Value")
_Other = TypeVar("_Other")


class OnDemand(Mapping[str, _Value]):
    """Each value is made when it is first asked for."""

    def __init__(self, names: Iterable[str], make: Callable[[str], _Value]) -> None:
        self._names, self._make = dict.fromkeys(names), make
        self._made: dict[str, _Value] = {}

    def __getitem__(self, name: str) -> _Value:
        if name in self._names and name not in self._made:
            self._made[name] = self._make(name)
        return self._made[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def derived(
    source: Mapping[str, _Other], names: Iterable[str], make: Callable[[str], _Value]
) -> Mapping[str, _Value]:
    """Values that `make` takes from `source`: on demand if its own are, and else in a dict."""
    found = OnDemand(names, make)
    return found if isinstance(source, OnDemand) else dict(found)
