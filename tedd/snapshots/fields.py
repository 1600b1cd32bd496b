"""Moving plain data into the subclass that users get."""

import dataclasses
from typing import Any


def fields_of(data: Any) -> dict[str, Any]:
    """The arguments that make `data` again. Nothing is copied."""
    return {each.name: getattr(data, each.name) for each in dataclasses.fields(data) if each.init}
