"""Making many instances of a frozen dataclass."""

import dataclasses
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

_Fields = ParamSpec("_Fields")
_Frozen = TypeVar("_Frozen")


def maker(frozen: Callable[_Fields, _Frozen]) -> Callable[_Fields, _Frozen]:
    """What calling a frozen dataclass with slots gives, in a third of the time.

    Its own `__init__` has to go around its `__setattr__` for each field. So a twin that is not
    frozen is filled in, and then given the real class.
    """
    kind: Any = frozen
    fields = [
        (f.name, f.type, dataclasses.field(default=f.default)) for f in dataclasses.fields(kind)
    ]

    def freeze(made: Any) -> None:
        made.__class__ = kind

    return dataclasses.make_dataclass(
        kind.__name__, fields, namespace={"__post_init__": freeze}, slots=True, eq=False, repr=False
    )
