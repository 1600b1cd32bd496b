"""Moving plain data into the subclass that users get."""

import dataclasses
import functools
from typing import Any


def fields_of(data: Any) -> dict[str, Any]:
    """The arguments that make `data` again. Nothing is copied."""
    return {name: getattr(data, name) for name in _names(data.__class__)}


@functools.cache
def _names(kind: Any) -> list[str]:
    return [each.name for each in dataclasses.fields(kind) if each.init]
